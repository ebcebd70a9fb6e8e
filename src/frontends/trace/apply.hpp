#pragma once

#include "frontends/trace/recording.hpp"

// How operations get into the calling thread's trace. One outside a trace is a trace of its own.
// recorder.cpp defines these, so that they reach the thread's recording without a call.

namespace wootz::trace {

// Throws Error for a tensor that is undefined, or that another trace was to compute.
const Body& check_usable(const Tensor& tensor, const SourceLine& line);
// The same, and if its elements have yet to be computed or updated.
const Body& check_readable(const Tensor& tensor, const SourceLine& line);

// Checks the operands, and then runs the operation or records it.
Tensor apply(const Operation& operation, Operands operands, Dims attributes, Dims sizes,
             const SourceLine& line);
inline Tensor apply(const Operation& operation, std::initializer_list<const Tensor*> operands,
                    Dims attributes, const SourceLine& line) {
  return apply(operation, operands, attributes, {}, line);
}
// The same for one that works element by element and keeps the dtype of `like`, which is one of its one or
// two operands. That dtype is its only attribute. It is quicker, since floats of one shape need no inference.
template <size_t count>
Tensor map(Operation operation, std::array<const Tensor*, count> operands, const Tensor& like,
           const SourceLine& line);
// `source` has the dtype of `target`.
void assign(const Tensor& target, const Tensor& source, const SourceLine& line);

}  // namespace wootz::trace
