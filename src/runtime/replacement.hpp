#pragma once

#include "runtime/cpu/thread_count.hpp"
#include "runtime/model.hpp"

// What it takes for one model to replace another while calls go on.

namespace wootz::runtime {

// While it lives, this thread loads without the workers. A call that finds them taken runs on one thread, and
// a load would keep them for seconds.
struct LeaveWorkersToCalls : OwnThreadCount {
  LeaveWorkersToCalls() : OwnThreadCount(1) {}
};

// Throws Error unless `next` has the same entry points, ports and states, in the same order, is on the served
// model's GPU, and can be given a context.
void check_replacement(const Model& served, const std::shared_ptr<const Model>& next);

// Takes the names of two devices. A model may not leave its GPU, since its callers' tensors may be there, and
// `auto` would otherwise fall back to the CPU only because the old model fills the GPU.
void require_same_gpu(std::string_view served, std::string_view next);

}  // namespace wootz::runtime
