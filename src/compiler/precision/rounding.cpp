#include "compiler/precision/rounding.hpp"

#include <algorithm>
#include <cfloat>

#include "base/dtype_limits.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/ops/quantized.hpp"
#include "compiler/ops/shape.hpp"
#include "compiler/passes/views.hpp"
#include "compiler/passes/widening.hpp"
#include "compiler/precision/weights.hpp"

namespace wootz::precision {

using namespace ops;

namespace {

// `row`, with its one axis at the format's.
Value along_channels(Value row, const Format& format, int rank) {
  Shape shape(rank - format.axis, 1);
  shape[0] = row.extent(0);
  return reshape(row, shape);
}

// The row of a constant that varies only along its last axis.
std::optional<Value> constant_row(Value x) {
  x = passes::merged(x);
  const Value source = x.node().is<View>() ? x.operand(0) : x;
  if (!source.node().is<Constant>() && !source.node().is<Fill>()) return std::nullopt;
  if (product(passes::without_broadcasts(x, x.rank() - 1).shape()) != x.extent(-1)) return std::nullopt;
  return passes::first_row(x);
}

// Multiplies a value by a factor for each column, by changing the constants that it is made from. So a
// layer's epilogue stays one multiplication and one addition, and another pair for a residual.
class Rescaler {
 public:
  explicit Rescaler(const std::vector<bool>& is_shared) : is_shared_(is_shared) {}

  bool is_own(Value x) const { return x.id() >= is_shared_.size() || !is_shared_[x.id()]; }

  Value times(Value x, Value factors) const {
    constexpr int deepest = 5;
    const auto [varying, constant] = terms_of(x, factors, deepest);
    return constant ? varying + *constant : varying;
  }

 private:
  struct Terms {
    Value varying;
    std::optional<Value> constant;
  };

  Terms terms_of(Value x, Value factors, int depth) const {
    const Node& node = x.node();
    if (depth == 0 || !is_own(x) || !(node.is(ScalarOp::add) || node.is(ScalarOp::mul))) return {x * factors};
    const auto sum = [](std::optional<Value> a, std::optional<Value> b) {
      return a && b ? *a + *b : a ? a : b;
    };
    for (const size_t i : {1, 0}) {
      const std::optional<Value> row = constant_row(x.operand(i));
      if (!row) continue;
      if (node.is(ScalarOp::mul)) return {x.operand(1 - i) * (*row * factors)};
      const Terms rest = terms_of(x.operand(1 - i), factors, depth - 1);
      return {rest.varying, sum(rest.constant, *row * factors)};
    }
    if (node.is(ScalarOp::mul)) return {x * factors};
    const Terms a = terms_of(x.operand(0), factors, depth - 1);
    const Terms b = terms_of(x.operand(1), factors, depth - 1);
    return {a.varying + b.varying, sum(a.constant, b.constant)};
  }

  const std::vector<bool>& is_shared_;
};

// Whether a node is a ReLU or another limit that the range of the codes enforces anyway.
bool is_redundant_limit(Value x, const Format& format) {
  const bool is_lower = x.node().is(ScalarOp::max);
  if (!is_lower && !x.node().is(ScalarOp::min)) return false;
  const auto* limit = x.operand(1).node().as<Fill>();
  return limit != nullptr && std::ranges::all_of(format.scales, [&](float scale) {
           const double code = std::round(limit->value.real / scale) + static_cast<double>(format.zero_point);
           return is_lower ? code <= static_cast<double>(smallest_integer(format.dtype))
                           : code >= static_cast<double>(largest_integer(format.dtype));
         });
}

Value to_finite_bfloat16(Value x, const Bounds& bounds) {
  if (x.node().is(ScalarOp::convert) && x.operand(0).dtype() == DType::bf16) return x.operand(0);
  if (std::max(-bounds.lowest, bounds.highest) <= largest_finite(DType::bf16)) return convert(x, DType::bf16);
  // The last 0.2% of float32's range would round to infinity. Unlike a clamp, this keeps true infinities.
  constexpr double just_inside = 1 - 0x1p-8;
  constexpr double first_to_overflow = 0x1.ffp127;
  return convert(select((bounds.lowest >= 0 ? x : abs(x)) < first_to_overflow, x, x * just_inside),
                 DType::bf16);
}

// A bound on the magnitudes of what an epilogue makes of codes and constants. It is infinite for anything
// else, and wherever a step could overflow. So a value with a finite one has no NaN.
double magnitude_bound(Value x, int depth = 10) {
  const Node& node = x.node();
  const auto is_codes = [](Value codes) { return passes::is_byte(codes.dtype()); };
  const auto of = [&](size_t i) { return depth == 0 ? HUGE_VAL : magnitude_bound(x.operand(i), depth - 1); };
  if (is_codes(x)) return UINT8_MAX;
  if (x.dtype() != DType::f32) return HUGE_VAL;
  if (traits_of(node.op).sums_products && is_codes(x.operand(0)) && is_codes(x.operand(1))) return 0x1p48;

  double bound = HUGE_VAL;
  if (const auto* fill = node.as<Fill>()) bound = std::abs(fill->value.real);
  if (const auto* constant = node.as<Constant>()) bound = largest_magnitude(constant->data.elements<float>());
  if (node.is<View>() || node.is(ScalarOp::copy) || node.is(ScalarOp::convert)) bound = of(0);
  if (node.is(ScalarOp::min) || node.is(ScalarOp::max)) bound = std::max(of(0), of(1));
  if (node.is(ScalarOp::add) || node.is(ScalarOp::sub)) bound = of(0) + of(1);
  if (node.is(ScalarOp::mul)) bound = of(0) * of(1);
  return bound < FLT_MAX / 2 ? bound : HUGE_VAL;
}

// The input whose numbers these are, in whatever order and padding. Null if they are computed.
const Input* input_behind(Value x) {
  const auto only_moves = [](const Node& node) {
    return node.is<View>() || node.is<Pad>() || node.is(ScalarOp::copy) || node.is(ScalarOp::convert);
  };
  while (only_moves(x.node())) x = x.operand(0);
  return x.node().as<Input>();
}

// The select makes the check a part of the kernel that rounds. `original` is the value before it was scaled.
Value refusing_nan(Value x, Value original) {
  if (std::isfinite(magnitude_bound(x))) return x;
  const Input* input = input_behind(original);
  const Assert check{
      fmt::format("{} has a NaN, which int8 with fixed scales cannot represent",
                  input != nullptr ? fmt::format("input '{}'", escaped(input->name)) : "the result")};
  const Value is_number = equals(x, x);
  return select(x.builder().add(check, {is_number}, is_number.type()), x, like(x, 0));
}

}  // namespace

Value rounded(Value x, const Format& format, const Bounds& bounds, const std::vector<bool>& is_shared) {
  if (format.scales.empty()) return x.dtype() == format.dtype ? x : to_finite_bfloat16(widen(x), bounds);
  const Value original = x;
  x = widen(x);
  const Rescaler rescaler(is_shared);
  while (format.has_codes() && rescaler.is_own(x) && is_redundant_limit(x, format)) x = x.operand(0);

  std::vector<float> inverses;
  for (const float scale : format.scales) inverses.push_back(1 / scale);
  const Value factors = vector_constant(x.builder(), inverses);
  x = format.axis == x.rank() - 1 ? rescaler.times(x, factors)
                                  : x * along_channels(factors, format, x.rank());
  return format.has_codes() ? to_codes(refusing_nan(x, original), format.dtype, format.zero_point)
                            : to_finite_bfloat16(x, {});
}

Value restored(Value stored, const Format& format) {
  if (format.scales.empty()) return widen(stored);
  const Value scales =
      along_channels(vector_constant(stored.builder(), format.scales), format, stored.rank());
  const Value numbers = convert(stored, DType::f32);
  return (format.zero_point == 0 ? numbers : numbers - static_cast<double>(format.zero_point)) * scales;
}

}  // namespace wootz::precision
