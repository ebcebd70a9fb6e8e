// Kernels for the programs in programs.hpp. Each task handles one row of sizes[0] elements.

#include "runtime/cpu/kernel_abi.hpp"

using Call = wootz::abi::CpuCall;
using wootz::abi::Index;

namespace {

float* row(const Call& call, int buffer, Index task) {
  return static_cast<float*>(call.buffers[buffer]) + task * call.sizes[0];
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

// buffers[2] = buffers[0] + buffers[1], by way of the scratch memory.
void add(const Call& call, Index task) {
  volatile float* sums = static_cast<float*>(call.scratch);
  for (Index i = 0; i < call.sizes[0]; ++i) sums[i] = row(call, 0, task)[i] + row(call, 1, task)[i];
  for (Index i = 0; i < call.sizes[0]; ++i) row(call, 2, task)[i] = sums[i];
}

// buffers[1] = buffers[0] * buffers[2][0] * MARK
void scale(const Call& call, Index task) {
  for (Index i = 0; i < call.sizes[0]; ++i)
    row(call, 1, task)[i] = row(call, 0, task)[i] * *row(call, 2, 0) * MARK;
}

// Faults at the first element of buffers[0] that is 10 or more.
void check_below_ten(const Call& call, Index task) {
  for (Index i = 0; i < call.sizes[0]; ++i) {
    const auto value = static_cast<Index>(row(call, 0, task)[i]);
    if (value >= 10 && call.fault->check < 0) *call.fault = {0, value, 10};
  }
}

// Counts itself in the int64 buffers[0][0], and then waits until buffers[0][1] is set.
void wait_at_gate(const Call& call, Index /*task*/) {
  auto* gate = static_cast<Index*>(call.buffers[0]);
  __atomic_add_fetch(&gate[0], 1, __ATOMIC_SEQ_CST);
  while (__atomic_load_n(&gate[1], __ATOMIC_SEQ_CST) == 0) {
  }
}
}
#pragma GCC visibility pop
