#pragma once

// What the executor and generated code agree on. Generated code includes this file, so it includes nothing.

namespace wootz::abi {

// Raise it with any change to this file.
inline constexpr int version = 1;

using Index = __INT64_TYPE__;

// The first failed check that a thread met. The kernel carries on with a harmless value, and the executor
// stops after the step.
struct Fault {
  Index check = -1;  // Which of the step's checks, or -1.
  Index value = 0;
  Index limit = 0;
};

struct Call {
  void* const* buffers;
  const Index* sizes;
  void* scratch;  // This thread's own, aligned to 64 bytes, with no contents kept between tasks.
  Fault* fault;   // This thread's own.
};

// Runs one of a step's tasks. Tasks are independent, and their results do not depend on who runs them.
// A kernel prefetches for the next task, so a thread should take consecutive ones.
using Kernel = void (*)(const Call& call, Index task);

}  // namespace wootz::abi
