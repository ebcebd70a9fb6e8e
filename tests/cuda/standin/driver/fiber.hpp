// Stacks, and switching between them in a few instructions. ucontext would make a system call each time.
#pragma once

#include <cstddef>

namespace standin {

// Where a suspended fiber goes on: its stack pointer, with its registers pushed.
using Resumption = void*;

// Takes a stack's number, below max_block_threads, and sets it up to call `entry`, which must never return.
Resumption prepare_fiber(size_t stack, void (*entry)());

// Saves this fiber in `from`, and goes on with another.
extern "C" [[gnu::visibility("hidden")]] void standin_switch(Resumption* from, Resumption to);

}  // namespace standin
