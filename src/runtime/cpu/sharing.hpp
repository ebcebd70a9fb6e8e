#pragma once

#include <span>

#include "runtime/program.hpp"

namespace wootz::runtime {

// How a step's work goes to a number of threads. Whole tasks use the caches best, so they are cut only as far
// as it takes to give each thread about the same.
class Sharing {
 public:
  // `sizes` are the values of the entry point's rows.
  Sharing(const Step& step, std::span<const int64_t> sizes, int threads);

  int64_t threads() const { return threads_; }
  int64_t parts_per_task() const { return parts_per_task_; }
  int64_t parts() const { return tasks_ * parts_per_task_; }
  // The average thread's share over the largest, if parts are equal.
  double balance() const;

 private:
  int64_t tasks_;
  int64_t threads_;
  int64_t parts_per_task_ = 1;
};

}  // namespace wootz::runtime
