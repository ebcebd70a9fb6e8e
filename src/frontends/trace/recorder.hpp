#pragma once

#include "frontends/trace/apply.hpp"
#include "wootz/jit.hpp"

// The calling thread's trace.

namespace wootz::trace {

// Its id() is zero if there is no trace.
Recording& thread_recording();
// Throws Error if the thread has a trace already.
TraceId begin_recording(const SourceLine& line);
// Throws Error if it has none.
Recording& active_recording();

// Function::finish_call() with the default options.
void finish_plain_call();

// Runs what `action` does as one trace, unless it is part of one already.
template <class Action>
Tensor fused(const SourceLine& line, const Action& action) {
  if (is_tracing()) return action();
  const TraceScope scope(line);
  thread_recording().watch().set_level(Watch::Level::off);
  Tensor result = action();
  finish_plain_call();
  return result;
}

}  // namespace wootz::trace
