#pragma once

#include "base/per_thread.hpp"
#include "frontends/trace/apply.hpp"
#include "wootz/jit.hpp"

// The calling thread's trace.

namespace wootz::trace {

struct TracingThread {
  ~TracingThread() { recording.reset(); }  // A trace that outlives its thread is aborted.

  Recording recording;
  SourceLine begun_at;
  TraceId next_id = 0;
  TraceId end_id = 0;
};

// Its id() is zero if there is no trace.
inline Recording& thread_recording() { return PerThread<TracingThread>::get().recording; }
// Throws Error if the thread has a trace already.
TraceId begin_recording(const SourceLine& line);
// Throws Error if it has none.
inline Recording& active_recording() {
  Recording& recording = thread_recording();
  if (recording.id() == 0) fail("this thread has no trace to end; call begin_trace() first");
  return recording;
}

// Function::finish_call() with the default options.
void finish_plain_call();

// Runs what `action` does as one trace, unless it is part of one already.
template <class Action>
Tensor fused(const SourceLine& line, const Action& action) {
  if (is_tracing()) return action();
  const TraceScope scope(line);
  Recording& recording = thread_recording();
  recording.stay_on_thread();
  recording.watch().set_level(Watch::Level::off);
  Tensor result = action();
  finish_plain_call();
  return result;
}

}  // namespace wootz::trace
