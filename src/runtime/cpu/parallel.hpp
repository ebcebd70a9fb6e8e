#pragma once

#include <functional>

#include "base/file.hpp"

// The worker threads, for work that is not a kernel and may fail.

namespace wootz::runtime {

// Calls `run` for each task, shared out as by TeamLease::run(). If one throws, tasks that have not started
// are dropped, and this throws the same.
void for_each_task(int64_t tasks, const std::function<void(int64_t task)>& run);

// A task that reads a file fills one huge page, so that no two threads fault on the same one.
inline constexpr size_t read_task_bytes = huge_page_bytes;

// As read_file(), on all threads.
Bytes read_in_parallel(const ReadOnlyFile& file);

}  // namespace wootz::runtime
