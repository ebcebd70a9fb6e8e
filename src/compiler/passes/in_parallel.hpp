#pragma once

#include <cstddef>
#include <functional>

namespace wootz::passes {

// Calls `run` for each task, starting them in order, on threads of its own: a compile must not take the
// runtime's team from a model. If some throw, those that have not started are dropped, and this throws what
// the first did, which is the same with any number of threads.
void in_parallel(size_t tasks, const std::function<void(size_t task)>& run, bool repays_threads = true);

}  // namespace wootz::passes
