#include "compiler/precision/weights.hpp"

#include <algorithm>
#include <bit>
#include <cfloat>

#include "base/dtype_limits.hpp"
#include "base/half.hpp"
#include "compiler/ir/access.hpp"

namespace wootz::precision {

using namespace ir;

namespace {

// Calls visit(element), where element(position) is that weight as a float.
template <class Visit>
void with_elements(const Array& weights, const Visit& visit) {
  if (weights.dtype == DType::f32) {
    visit([floats = weights.elements<float>().data()](int64_t at) { return floats[at]; });
  } else {
    visit([dtype = weights.dtype, bits = weights.elements<uint16_t>().data()](int64_t at) {
      return from_half_bits(dtype, bits[at]);
    });
  }
}

// Ties go to even. Unlike nearbyint(), it is vectorised for every x86-64.
float round_small(float x) {
  constexpr float no_fraction = 0x1.8p23F;
  return x + no_fraction - no_fraction;
}

// The taps of a window see alike pixels, which multiply the sum of their errors. So in each channel, the taps
// nearest to halfway are rounded the other way until that sum is at most half a step.
void cancel_errors(std::span<const float> exact, std::span<int8_t> codes, int64_t taps) {
  const size_t channels = exact.size() / taps;
  const auto error = [&](size_t k) { return exact[k] - static_cast<float>(codes[k]); };
  for (size_t channel = 0; channel < channels; ++channel) {
    float sum = 0;
    for (size_t k = channel; k < exact.size(); k += channels) sum += error(k);
    const float direction = std::copysign(1.0F, sum);
    for (auto left = static_cast<int>(round_small(std::abs(sum))); left > 0; --left) {
      size_t worst = channel;
      for (size_t k = channel; k < exact.size(); k += channels)
        worst = error(k) * direction > error(worst) * direction ? k : worst;
      // This cannot overflow: no weight lies beyond the last code, so none is rounded past it.
      codes[worst] = static_cast<int8_t>(static_cast<float>(codes[worst]) + direction);
    }
  }
}

}  // namespace

const Array& weights_of(const Graph& graph, NodeId weight) {
  return graph[source_of(graph, weight)].as<Constant>()->data;
}

std::optional<Matrices> matrices_of(const Array& data, const Shape& shape, const Access& access) {
  if (!is_static(shape) || !is_static(access.strides) || !access.offset.is_static() || product(shape) == 0)
    return std::nullopt;
  const bool has_groups = shape.size() == 3;
  return Matrices{&data,
                  has_groups ? shape[0].value() : 1,
                  shape.end()[-2].value(),
                  shape.back().value(),
                  {has_groups ? access.strides[0].value() : 0, access.strides.end()[-2].value(),
                   access.strides.back().value()},
                  access.offset.value()};
}

void for_each_column(const Matrices& matrices,
                     const std::function<void(int64_t group, std::span<float> column)>& visit) {
  // If columns lie side by side, these share a cache line.
  constexpr int64_t together = 16;
  const int64_t depth = matrices.depth;
  const int64_t down = matrices.strides[1];
  const int64_t across = matrices.strides[2];
  std::vector<float> columns(together * depth);
  for (int64_t group = 0; group < matrices.groups; ++group) {
    for (int64_t first = 0; first < matrices.columns; first += together) {
      const int64_t count = std::min(together, matrices.columns - first);
      const int64_t start = matrices.offset + group * matrices.strides[0] + first * across;
      with_elements(*matrices.data, [&](const auto& element) {
        if (down == 1) {
          for (int64_t j = 0; j < count; ++j) {
            for (int64_t k = 0; k < depth; ++k) columns[j * depth + k] = element(start + j * across + k);
          }
          return;
        }
        for (int64_t k = 0; k < depth; ++k) {
          for (int64_t j = 0; j < count; ++j) columns[j * depth + k] = element(start + j * across + k * down);
        }
      });
      for (int64_t j = 0; j < count; ++j) visit(group, std::span(columns).subspan(j * depth, depth));
    }
  }
}

float largest_magnitude(std::span<const float> values) {
  int32_t largest = 0;  // Magnitudes order as their bits do.
  for (const float x : values) largest = std::max(largest, std::bit_cast<int32_t>(x) & INT32_MAX);
  return std::bit_cast<float>(largest);
}

std::optional<Int8Weights> to_int8(const Matrices& matrices, const InputFacts& inputs, float sum_unit) {
  const int64_t outputs = matrices.groups * matrices.columns;
  Int8Weights result{Array::allocate(DType::i8, {outputs, matrices.depth}),
                     Array::allocate(DType::f32, {outputs})};
  if (!inputs.means.empty()) result.corrections = Array::allocate(DType::f32, {outputs});
  bool is_finite = true;
  int64_t output = 0;
  for_each_column(matrices, [&](int64_t group, std::span<float> column) {
    const size_t first = group * column.size();
    if (!inputs.centers.empty())
      std::ranges::transform(column, std::span(inputs.centers).subspan(first), column.begin(), std::minus());
    if (!inputs.scales.empty())
      std::ranges::transform(column, std::span(inputs.scales).subspan(first), column.begin(),
                             std::multiplies());
    const float reach = largest_magnitude(column);
    is_finite = is_finite && std::isfinite(reach / INT8_MAX * sum_unit);
    if (!is_finite) return;

    const float scale = std::max(reach / INT8_MAX, FLT_MIN);
    const std::span codes = result.codes.mutable_elements<int8_t>().subspan(output * column.size());
    for (float& x : column) x /= scale;
    std::ranges::transform(column, codes.begin(),
                           [](float x) { return static_cast<int8_t>(round_small(x)); });
    if (inputs.taps > 1) cancel_errors(column, codes, inputs.taps);
    result.scales.mutable_elements<float>()[output] = scale * sum_unit;
    if (result.corrections) {
      float lost = 0;
      for (size_t k = 0; k < column.size(); ++k)
        lost += (column[k] - static_cast<float>(codes[k])) * inputs.means[first + k];
      result.corrections->mutable_elements<float>()[output] = lost * scale;
    }
    ++output;
  });
  return is_finite ? std::optional(std::move(result)) : std::nullopt;
}

std::optional<Array> to_16_bits(const Array& weights, DType dtype) {
  Array result = Array::allocate(dtype, weights.shape);
  const std::span bits = result.mutable_elements<uint16_t>();
  const auto largest_bfloat16 = static_cast<float>(largest_finite(DType::bf16));
  int32_t largest = 0;  // The bits of the largest finite magnitude.
  with_elements(weights, [&](const auto& element) {
    for (int64_t at = 0; dtype == DType::bf16 && at < std::ssize(bits); ++at) {
      const float x = element(at);
      const bool overflows = std::abs(x) > largest_bfloat16 && std::abs(x) <= FLT_MAX;
      bits[at] = to_half_bits(DType::bf16, overflows ? std::copysign(largest_bfloat16, x) : x);
    }
    for (int64_t at = 0; dtype == DType::f16 && at < std::ssize(bits); ++at) {
      const float x = element(at);
      if (std::isfinite(x)) largest = std::max(largest, std::bit_cast<int32_t>(std::abs(x)));
      bits[at] = to_half_bits(DType::f16, x);
    }
  });
  // Below this, even the largest weight is subnormal, and the rest have few bits left.
  constexpr float smallest_float16 = 0x1p-14F;
  constexpr float rounds_to_infinity = 65520;
  const auto reach = std::bit_cast<float>(largest);
  if (reach >= rounds_to_infinity || (reach != 0 && reach < smallest_float16)) return std::nullopt;
  return result;
}

}  // namespace wootz::precision
