#pragma once

// What the executor and generated code agree on. Generated code includes this file, so it includes nothing.

namespace wootz::abi {

// Code in released packages must go on running. So CpuCall may only grow at its end, and a runtime that
// raises this must still load the versions before.
inline constexpr int version = 1;

using Index = __INT64_TYPE__;

// The first failed check that a thread met. The kernel carries on with a harmless value, and the executor
// stops after the step.
struct Fault {
  Index check = -1;  // Which of the step's checks, or -1.
  Index value = 0;
  Index limit = 0;
};

struct CpuCall {
  void* const* buffers;
  const Index* sizes;
  void* scratch;  // This thread's own, aligned to 64 bytes.
  Fault* fault;   // This thread's own.
  // 1 for whole tasks. Otherwise into how many parts each task is cut: a power of two, up to the step's
  // most_parts. Or if the step has a division, into how many the whole step is cut: any number.
  Index parts;
  // Whether scratch is as the part numbered one less left it. Otherwise it holds nothing.
  bool follows;
  // Whether this CPU reads memory fastest in order. Most do better with several distant streams at once.
  bool likes_one_stream;
  // In a thread's last part, the weights that it will probably start on in a later step. Otherwise null.
  const void* upcoming;
};

// The parts of a division are equal, but that each may start earlier by up to one unit in this many, so that
// a kernel need not cut a row of its tiles.
inline constexpr int division_tolerance = 32;

// Runs one of a step's tasks or parts, which are numbered from 0 and are independent. Their results depend
// neither on who runs them nor on the number of parts. A kernel prefetches for the next, so a thread should
// take consecutive ones.
using Kernel = void (*)(const CpuCall& call, Index task);

}  // namespace wootz::abi
