#include "compiler/ops/assertion.hpp"

#include <algorithm>

#include "base/format.hpp"
#include "compiler/ops/math.hpp"
#include "compiler/ops/shape.hpp"

namespace wootz::ir {
namespace {

// No buffer's name starts with a dot.
constexpr std::string_view prefix = ".assert#";
constexpr std::string_view separator = ": ";

}  // namespace

void add_assertion(Value holds, std::optional<Value> subject, std::string_view message) {
  Builder& builder = holds.builder();
  const Value reported =
      subject ? convert(*subject, is_float(subject->dtype()) ? DType::f64 : DType::i64) : holds;
  const Array zero = Array::allocate(reported.dtype(), {1});
  std::ranges::fill(zero.mutable_elements<std::byte>(), std::byte{0});

  const SourceId source = builder.provenance().main_source(builder.origin()).value_or(0);
  const Value state = builder.state(fmt::format("{}{}{}{}", prefix, source, separator, message), zero);
  const Value index = convert(pointwise(ScalarOp::bit_not, {holds}), DType::i64);
  const Update store{.indexed = {{.extent = 1, .stride = 1}}};
  builder.write(state, builder.add(store, {state, reported, index}, state.type()));
}

std::optional<std::string_view> assertion_message(const Node& node) {
  const auto* state = node.as<State>();
  if (state == nullptr || !state->name.starts_with(prefix) || node.type.shape != Shape{1})
    return std::nullopt;
  const std::string_view name = state->name;
  const size_t end = name.find(separator);
  return end == std::string_view::npos ? "" : name.substr(end + separator.size());
}

}  // namespace wootz::ir
