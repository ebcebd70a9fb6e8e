// All that compiled kernels and the driver know of each other.
#pragma once

namespace standin {

inline constexpr int warp_size = 32;

struct Index {
  unsigned x, y, z;
};

struct Place {
  Index thread, block, block_size, grid_size;
};

struct Parameter {
  unsigned long size, alignment;
};

// A module exports one for each kernel, as standin_kernel_NAME.
struct Kernel {
  void (*call)(void* const* arguments);
  const Parameter* parameters;  // Up to one of size zero.
  unsigned max_threads;
};

// Computes a warp-wide operation from and into the records of its lanes. Those of absent lanes are null.
using Combine = void (*)(void* const* records);

}  // namespace standin

#pragma GCC visibility push(default)
extern "C" {
extern standin::Place standin_place;  // Of the running thread.
extern unsigned char standin_dynamic_shared[];

void standin_declare_shared(const volatile void* variable, unsigned long bytes);

// Waits for the whole block, and returns how many of its threads voted yes.
int standin_barrier(int line, bool vote);

// Waits for the lanes in the mask, and has the operation computed once for them all.
void standin_collective(unsigned mask, standin::Combine combine, void* record);

void standin_wait_for_earlier_grids();

[[noreturn]] void standin_fail(const char* reason);
}
#pragma GCC visibility pop
