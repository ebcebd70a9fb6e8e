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
  int64_t parts() const { return parts_; }  // As abi::CpuCall has them.
  int64_t calls() const { return calls_; }  // Of the kernel.
  // The average thread's share over the largest.
  double balance() const { return balance_; }

 private:
  void cut_tasks(int64_t most_parts);
  void divide(const Division& division, std::span<const int64_t> sizes);

  int64_t threads_;
  int64_t parts_ = 1;
  int64_t calls_;
  double balance_ = 1;
};

}  // namespace wootz::runtime
