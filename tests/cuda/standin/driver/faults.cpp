#include "driver/faults.hpp"

#include <pthread.h>

#include "driver/grid.hpp"

namespace standin {
namespace {

constexpr int signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP};

struct sigaction earlier_actions[NSIG];
pthread_t device_thread;
char handler_stack[256 << 10];  // The fault may be that a thread's own stack overflowed.

void handle(int signal, siginfo_t* info, void*) {
  if (pthread_equal(pthread_self(), device_thread) == 0) {
    // A real crash elsewhere, which repeats on return and meets its usual handler.
    sigaction(signal, &earlier_actions[signal], nullptr);
  } else if (signal == SIGSEGV || signal == SIGBUS) {
    fault(CUDA_ERROR_ILLEGAL_ADDRESS,
          fmt::format("an access at {}, outside this device's memory", info->si_addr));
  } else {
    standin_fail(signal == SIGFPE ? "an integer division by zero, or one that overflows" : "a trap");
  }
}

// What the compiler passes to the handlers below starts with this.
struct Location {
  const char* file;
  unsigned line;
};

}  // namespace

FaultHandlers::FaultHandlers() {
  device_thread = pthread_self();
  stack_t stack{};
  stack.ss_sp = handler_stack;
  stack.ss_size = sizeof handler_stack;
  sigaltstack(&stack, &earlier_stack_);
  struct sigaction action{};
  action.sa_sigaction = handle;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER;  // The handler never returns to unblock its signal.
  for (const int signal : signals) sigaction(signal, &action, &earlier_actions[signal]);
}

FaultHandlers::~FaultHandlers() {
  for (const int signal : signals) sigaction(signal, &earlier_actions[signal], nullptr);
  sigaltstack(&earlier_stack_, nullptr);
}

// Kernels are compiled with -fsanitize=alignment,bounds, and these are all the runtime that it needs.
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" void __ubsan_handle_type_mismatch_v1_abort(const Location* at, const void* address) {
  fault(CUDA_ERROR_MISALIGNED_ADDRESS, fmt::format("a misaligned access at {} by {}:{}", address,
                                                   at->file != nullptr ? at->file : "?", at->line));
}

extern "C" void __ubsan_handle_out_of_bounds_abort(const Location* at, intptr_t index) {
  fault(CUDA_ERROR_ILLEGAL_ADDRESS, fmt::format("index {} is outside its array at {}:{}", index,
                                                at->file != nullptr ? at->file : "?", at->line));
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

}  // namespace standin
