#pragma once

#include "frontends/trace/recording.hpp"
#include "wootz/jit.hpp"

// The calling thread's trace, and how operations get into it. One outside a trace is a trace of its own.

namespace wootz::trace {

// Its id() is zero if there is no trace.
Recording& thread_recording();
// Throws Error if the thread has a trace already.
TraceId begin_recording(const SourceLine& line);
// Throws Error if it has none.
Recording& active_recording();

// Throws Error for a tensor that is undefined, or that another trace was to compute.
const Body& check_usable(const Tensor& tensor, const SourceLine& line);
// The same, and if its elements have yet to be computed or updated.
const Body& check_readable(const Tensor& tensor, const SourceLine& line);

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

// Checks the operands, and then runs the operation or records it.
Tensor apply(const Operation& operation, Operands operands, Dims settings, Dims sizes,
             const SourceLine& line);
inline Tensor apply(const Operation& operation, std::initializer_list<const Tensor*> operands, Dims settings,
                    const SourceLine& line) {
  return apply(operation, operands, settings, {}, line);
}
// The same for one that works element by element and keeps the dtype of `like`, which is its only setting.
// It is quicker, since floats of one shape need no inference.
Tensor map(const Operation& operation, std::initializer_list<const Tensor*> operands, const Tensor& like,
           const SourceLine& line);
// `source` has the dtype of `target`.
void assign(const Tensor& target, const Tensor& source, const SourceLine& line);

}  // namespace wootz::trace
