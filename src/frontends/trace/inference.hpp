#pragma once

#include "frontends/trace/recording.hpp"

namespace wootz::trace {

struct ResultType {
  DType dtype = DType::f32;
  std::vector<int64_t> shape;
};

// Lowers the operation on its own to learn what it gives, and remembers the answer. Throws Error, with the
// line and the operands' types, if the lowering refuses them. The result is valid until this thread's next
// call.
const ResultType& infer(const Operation& operation, Operands operands, Dims attributes, Dims sizes,
                        SourceLine line);

}  // namespace wootz::trace
