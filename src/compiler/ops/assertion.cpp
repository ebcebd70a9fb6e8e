#include "compiler/ops/assertion.hpp"

#include <algorithm>

#include "base/format.hpp"
#include "compiler/ir/assertion.hpp"
#include "compiler/ops/math.hpp"
#include "compiler/ops/shape.hpp"

namespace wootz::ops {

void add_assertion(Value holds, std::optional<Value> subject, std::string_view message) {
  Builder& builder = holds.builder();
  const Value reported =
      subject ? convert(*subject, is_float(subject->dtype()) ? DType::f64 : DType::i64) : holds;
  const Array zero = Array::allocate(reported.dtype(), {1});
  std::ranges::fill(zero.mutable_elements<std::byte>(), std::byte{0});

  const SourceId source = builder.provenance().main_source(builder.origin()).value_or(0);
  const Value state =
      builder.state(fmt::format("{}{}{}{}", assertion_prefix, source, assertion_separator, message), zero);
  const Value index = convert(pointwise(ScalarOp::bit_not, {holds}), DType::i64);
  const Update store{.indexed = {{.extent = 1, .stride = 1}}};
  builder.write(state, builder.add(store, {state, reported, index}, state.type()));
}

}  // namespace wootz::ops
