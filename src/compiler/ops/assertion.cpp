#include "compiler/ops/assertion.hpp"

#include "compiler/ops/math.hpp"

namespace wootz::ops {

void add_assertion(Value holds, std::optional<Value> subject, std::string_view message) {
  std::vector<Value> operands = {holds};
  if (subject) operands.push_back(convert(*subject, is_float(subject->dtype()) ? DType::f64 : DType::i64));
  holds.builder().add(Assert{std::string(message)}, operands, holds.type());
}

}  // namespace wootz::ops
