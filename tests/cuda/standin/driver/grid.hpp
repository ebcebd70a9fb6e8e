#pragma once

#include <cstddef>

#include "device/abi.hpp"
#include "driver/call.hpp"

namespace standin {

struct Grid {
  const Kernel* kernel;
  void* const* arguments;
  Index size;
  Index block_size;
  size_t dynamic_shared_bytes;
  size_t max_static_shared_bytes;
  bool may_start_early;  // By programmatic dependent launch.
  bool reversed;         // Whether blocks, warps and lanes take their turns from the last to the first.
};

// Runs one block after another, and each warp as far as it can get before the next has a turn, which is the
// order that a missing barrier is least likely to survive. Throws a Failure if a thread faults.
void run_grid(const Grid& grid);

// Abandons the running grid, from within one of its threads.
[[noreturn]] void fault(CUresult result, const std::string& reason);

}  // namespace standin
