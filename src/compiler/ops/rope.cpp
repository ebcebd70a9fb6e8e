#include "compiler/ops/rope.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/error.hpp"
#include "compiler/ops/activation.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/ops/nn.hpp"
#include "compiler/ops/shape.hpp"

namespace wootz::ops {
namespace {

// A negative angle for the first half negates its sine and leaves its cosine.
Value rope_angles(const RopeFrequencies& frequencies, Value positions) {
  const auto pairs = std::ssize(frequencies.radians);
  const Array table = Array::allocate(DType::f32, {2, pairs});
  for (int64_t pair = 0; pair < pairs; ++pair) {
    table.mutable_elements<float>()[pair] = -static_cast<float>(frequencies.radians[pair]);
    table.mutable_elements<float>()[pairs + pair] = static_cast<float>(frequencies.radians[pair]);
  }
  return reshape(convert(positions, DType::f32), {positions.extent(0), 1, 1, 1}) *
         positions.builder().constant("rope", table);
}

// [..., size] to [..., 2, size / 2] or to [..., size / 2, 2]. `pair_axis`, -2 or -1, has the size 2.
Value head_halves(Value x, int pair_axis = -2) {
  Shape shape = x.shape();
  shape.back() = floor_divide(x.extent(-1), 2);
  shape.insert(shape.end() + pair_axis + 1, 2);
  return reshape(x, shape);
}

Value swapped_head_halves(Value x, int pair_axis = -2) { return flip(head_halves(x, pair_axis), pair_axis); }

// The cosines and sines line up with head_halves(), and the first sine of each pair is negated.
Value rotated_heads(Value heads, Value cosines, Value sines, int pair_axis) {
  const Size rotated = sines.extent(-1) * sines.extent(-2);
  if (const Size rest = heads.extent(-1) - rotated; rest != 0) {
    const Value start = rotated_heads(slice(heads, -1, 0, rotated), cosines, sines, pair_axis);
    return concat({start, slice(heads, -1, rotated, rest)}, -1);
  }
  const Value straight = head_halves(heads, pair_axis) * cosines;
  return reshape(straight + swapped_head_halves(heads, pair_axis) * sines, heads.shape());
}

}  // namespace

RopeFrequencies rope_frequencies(int64_t head_size, double base) {
  constexpr int64_t largest_head = 1 << 16;
  require(head_size % 2 == 0 && head_size <= largest_head, "RoPE cannot rotate heads of size {}", head_size);
  require(base > 1 && std::isfinite(base), "the base of RoPE cannot be {}", base);
  RopeFrequencies frequencies;
  for (int64_t pair = 0; pair < head_size / 2; ++pair)
    frequencies.radians.push_back(
        std::pow(base, -2.0 * static_cast<double>(pair) / static_cast<double>(head_size)));
  return frequencies;
}

RopeFrequencies with_yarn(RopeFrequencies frequencies, double base, const Yarn& yarn) {
  const auto pairs = static_cast<double>(frequencies.radians.size());
  const auto context = static_cast<double>(yarn.original_context);
  const auto pair_that_makes = [&](double rotations) {
    return pairs * std::log(context / (2 * std::numbers::pi * rotations)) / std::log(base);
  };
  const double fast = pair_that_makes(yarn.beta_fast);
  const double slow = pair_that_makes(yarn.beta_slow);
  const double first = std::max(yarn.truncates ? std::floor(fast) : fast, 0.0);
  const double last = std::min(yarn.truncates ? std::ceil(slow) : slow, 2 * pairs - 1);
  for (size_t pair = 0; pair < frequencies.radians.size(); ++pair) {
    const double ramp =
        std::clamp((static_cast<double>(pair) - first) / std::max(last - first, 0.001), 0.0, 1.0);
    frequencies.radians[pair] *= std::lerp(1, 1 / yarn.factor, ramp);
  }
  return frequencies;
}

Value rotate_heads(Value heads, Value cosines, Value sines, RopePairs pairs) {
  const int pair_axis = pairs == RopePairs::halves ? -2 : -1;
  const Value x = widen(heads);
  const auto for_pairs = [&](Value table) { return unsqueeze(convert(table, x.dtype()), pair_axis); };
  const Value signs = convert(iota_along(x.builder(), 2, 2 + pair_axis, 2), x.dtype()) * 2 - 1;
  return convert(rotated_heads(x, for_pairs(cosines), for_pairs(sines) * signs, pair_axis), heads.dtype());
}

Rope::Rope(const RopeFrequencies& frequencies, Value positions)
    : Rope(rope_angles(frequencies, positions), frequencies.magnitude) {}

Rope::Rope(Value angles, double magnitude)
    : cosines_(scaled(cos(angles), magnitude)), sines_(scaled(sin(angles), magnitude)) {}

Value Rope::operator()(Value heads) const { return rotated_heads(heads, cosines_, sines_, -2); }

Value Rope::after_rms_norm(Value heads, Value weight, double epsilon) const {
  if (heads.extent(2) != cosines_.extent(-1) * 2) return (*this)(rms_norm(heads, 1, weight, epsilon));
  const Value scale = rsqrt(mean(heads * heads, {2}, true) + epsilon);
  const Value straight = head_halves(heads) * head_halves(weight) * cosines_;
  const Value crossed = swapped_head_halves(heads) * swapped_head_halves(weight) * sines_;
  return reshape(straight + crossed, heads.shape()) * scale;
}

}  // namespace wootz::ops
