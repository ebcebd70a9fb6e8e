#include "driver/fiber.hpp"

#include <sys/mman.h>

#include <algorithm>

#include "driver/call.hpp"
#include "driver/machine.hpp"

#if defined(__x86_64__)
asm(R"(
  .pushsection .text
  .globl standin_switch
  .hidden standin_switch
standin_switch:
  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
  ret
  .popsection
)");
constexpr size_t frame_words = 8;  // One more than it pops, as a function expects a call to have pushed.
constexpr size_t return_word = 6;
#elif defined(__aarch64__)
asm(R"(
  .pushsection .text
  .balign 4
  .globl standin_switch
  .hidden standin_switch
standin_switch:
  stp x29, x30, [sp, -160]!
  stp x19, x20, [sp, 16]; stp x21, x22, [sp, 32]; stp x23, x24, [sp, 48]
  stp x25, x26, [sp, 64]; stp x27, x28, [sp, 80]
  stp d8, d9, [sp, 96]; stp d10, d11, [sp, 112]; stp d12, d13, [sp, 128]; stp d14, d15, [sp, 144]
  mov x2, sp
  str x2, [x0]
  mov sp, x1
  ldp x19, x20, [sp, 16]; ldp x21, x22, [sp, 32]; ldp x23, x24, [sp, 48]
  ldp x25, x26, [sp, 64]; ldp x27, x28, [sp, 80]
  ldp d8, d9, [sp, 96]; ldp d10, d11, [sp, 112]; ldp d12, d13, [sp, 128]; ldp d14, d15, [sp, 144]
  ldp x29, x30, [sp], 160
  ret
  .popsection
)");
constexpr size_t frame_words = 20;
constexpr size_t return_word = 1;
#else
#error "The stand-in for CUDA runs on x86-64 and aarch64."
#endif

namespace standin {
namespace {

constexpr size_t guard_bytes = 64 << 10;
constexpr size_t stack_bytes = 256 << 10;

std::byte* map_stack() {
  void* start = mmap(nullptr, guard_bytes + stack_bytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  require(start != MAP_FAILED, CUDA_ERROR_OUT_OF_MEMORY, "the host is out of memory");
  mprotect(start, guard_bytes, PROT_NONE);
  return static_cast<std::byte*>(start) + guard_bytes + stack_bytes;
}

}  // namespace

Resumption prepare_fiber(size_t stack, void (*entry)()) {
  static std::byte* tops[max_block_threads];
  if (tops[stack] == nullptr) tops[stack] = map_stack();
  // Staggered, or the tops of all stacks would compete for the same few cache sets.
  auto* frame = reinterpret_cast<uintptr_t*>(tops[stack] - stack % 128 * 448) - frame_words;
  std::fill_n(frame, frame_words, 0);
  frame[return_word] = reinterpret_cast<uintptr_t>(entry);
  return frame;
}

}  // namespace standin
