#include "frontends/llm/rope.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/error.hpp"
#include "compiler/ops/activation.hpp"
#include "compiler/ops/math.hpp"
#include "compiler/ops/shape.hpp"

namespace wootz::llm {

using namespace ops;

namespace {

// How much longer YaRN makes queries and keys.
double yarn_magnitude(const Keys& keys, double factor) {
  const double growth = 0.1 * std::log(std::max(factor, 1.0));
  const double usual = (1 + growth) / (1 + growth * keys.real("rope.scaling.yarn_log_multiplier", 0));
  // Converters write this key for two settings. `attention_factor` is the magnitude. `attn_factor`, which
  // transformers does not read, is known by its value: the reciprocal of the usual one.
  const double given = keys.real("rope.scaling.yarn_attn_factor", usual);
  return std::abs(given * usual - 1) < 1e-6 ? usual : given;
}

// Pairs that turn many times within the original context keep their speed, and those that turn less than once
// are slowed by the whole factor.
void apply_yarn(const Keys& keys, double base, double factor, Frequencies& frequencies) {
  const auto pairs = static_cast<double>(frequencies.radians.size());
  const auto context =
      static_cast<double>(keys.size("rope.scaling.original_context_length", keys.size("context_length")));
  const auto pair_turning = [&](double times) {
    return pairs * std::log(context / (2 * std::numbers::pi * times)) / std::log(base);
  };
  const bool truncates = keys.flag("rope.scaling.yarn_truncate", true);
  const double fast = pair_turning(keys.real("rope.scaling.yarn_beta_fast", 32));
  const double slow = pair_turning(keys.real("rope.scaling.yarn_beta_slow", 1));
  const double first = std::max(truncates ? std::floor(fast) : fast, 0.0);
  const double last = std::min(truncates ? std::ceil(slow) : slow, 2 * pairs - 1);
  for (size_t pair = 0; pair < frequencies.radians.size(); ++pair) {
    const double slowed =
        std::clamp((static_cast<double>(pair) - first) / std::max(last - first, 0.001), 0.0, 1.0);
    frequencies.radians[pair] *= std::lerp(1, 1 / factor, slowed);
  }
  frequencies.magnitude = yarn_magnitude(keys, factor);
}

// A negative angle for the first half negates its sine and leaves its cosine.
Value angles_of(const Frequencies& frequencies, Value positions) {
  const auto pairs = std::ssize(frequencies.radians);
  const Array table = Array::allocate(DType::f32, {2, pairs});
  for (int64_t pair = 0; pair < pairs; ++pair) {
    table.mutable_elements<float>()[pair] = -static_cast<float>(frequencies.radians[pair]);
    table.mutable_elements<float>()[pairs + pair] = static_cast<float>(frequencies.radians[pair]);
  }
  return reshape(convert(positions, DType::f32), {positions.extent(0), 1, 1, 1}) *
         positions.builder().constant("rope", table);
}

// [..., size] to [..., 2, size / 2].
Value halves_of(Value x) {
  Shape shape = x.shape();
  shape.back() = 2;
  shape.push_back(floor_divide(x.extent(-1), 2));
  return reshape(x, shape);
}

Value swapped_halves_of(Value x) { return slice(halves_of(x), x.rank() - 1, 1, 2, -1); }

}  // namespace

Frequencies plain_frequencies(int64_t head_size, double base) {
  constexpr int64_t largest_head = 1 << 16;
  require(head_size % 2 == 0 && head_size <= largest_head, "rope cannot turn heads of size {}", head_size);
  require(base > 1 && std::isfinite(base), "the base of rope cannot be {}", base);
  Frequencies frequencies;
  for (int64_t pair = 0; pair < head_size / 2; ++pair)
    frequencies.radians.push_back(
        std::pow(base, -2.0 * static_cast<double>(pair) / static_cast<double>(head_size)));
  return frequencies;
}

Frequencies scaled_frequencies(const Keys& keys, int64_t head_size, double default_base) {
  const int64_t turned = keys.size("rope.dimension_count", head_size);
  require(turned == head_size, "rope on {} of a head's {} elements is not supported", turned, head_size);
  const double base = keys.real("rope.freq_base", default_base);
  Frequencies frequencies = plain_frequencies(head_size, base);

  const std::string_view scaling = keys.text("rope.scaling.type", "linear");
  const double factor = keys.real("rope.scaling.factor", keys.real("rope.scale_linear", 0));
  require(scaling == "none" || scaling == "linear" || scaling == "yarn",
          "the rope scaling '{}' is not supported; Wootz has none, linear and yarn", escaped(scaling));
  require(factor >= 0, "the factor of rope's scaling cannot be {}", factor);
  if (scaling == "yarn" && factor > 0) apply_yarn(keys, base, factor, frequencies);
  if (scaling == "linear" && factor > 0) {
    for (double& radians : frequencies.radians) radians /= factor;
  }
  frequencies.magnitude *= keys.real("rope.scaling.attn_factor", 1);
  return frequencies;
}

Rope::Rope(const Frequencies& frequencies, Value positions)
    : Rope(angles_of(frequencies, positions), frequencies.magnitude) {}

Rope::Rope(Value angles, double magnitude)
    : cosines_(scaled(pointwise(ScalarOp::cos, {angles}), magnitude)),
      sines_(scaled(pointwise(ScalarOp::sin, {angles}), magnitude)) {}

Value Rope::operator()(Value heads) const {
  const Value straight = halves_of(heads) * cosines_;
  return reshape(straight + swapped_halves_of(heads) * sines_, heads.shape());
}

Value Rope::operator()(Value heads, Value weights) const {
  const Value straight = halves_of(heads) * halves_of(weights) * cosines_;
  return reshape(straight + swapped_halves_of(heads) * swapped_halves_of(weights) * sines_, heads.shape());
}

}  // namespace wootz::llm
