#include "compiler/ops/quantized.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "base/dtype_limits.hpp"
#include "base/error.hpp"
#include "compiler/ops/affine_quantization.hpp"
#include "compiler/ops/shape.hpp"
#include "compiler/ops/window.hpp"

namespace wootz::ops {
namespace {

constexpr int64_t quad = QuantizedPanels::quad;

int64_t equal_blocks(int64_t depth, int64_t longest) {
  const int64_t blocks = (depth + longest - 1) / longest;
  return (depth + blocks * quad - 1) / (blocks * quad) * quad;
}

// Transformers have a few channels far larger than the rest, which short blocks confine. Scaling a block's
// sums takes as long as a dozen more steps of depth, so the length near 128 that wastes least is taken.
int64_t rounding_block(int64_t depth) {
  constexpr int64_t longest = 160;
  if (depth <= longest) return equal_blocks(depth, longest);
  const auto cost = [&](int64_t block) { return (depth + block - 1) / block * (block + 12); };
  if (depth % 128 == 0) return 128;
  return std::ranges::min({128, 144, 112, 160, 96}, {}, cost);
}

// Blocks that lie within one pixel have the same codes in every window, so a kernel can round them once.
int64_t rounding_block(int64_t depth, int64_t taps) {
  constexpr int64_t shortest = 64;
  const int64_t channels = depth / taps;
  const int64_t usual = rounding_block(depth);
  const int64_t within_pixel = rounding_block(channels);
  const bool suits = channels % within_pixel == 0 && within_pixel % 16 == 0;
  return suits && shortest <= within_pixel && within_pixel <= usual ? within_pixel : usual;
}

}  // namespace

QuantizedWeights pack_quantized(const Array& codes, int64_t groups, Activations activations, int64_t taps) {
  require(codes.dtype == DType::i8 && codes.shape.size() == 2 && codes.element_count() > 0 && groups > 0 &&
              codes.shape[0] % groups == 0,
          "{} is not a matrix of int8 weights in {} groups", type_of(codes), groups);
  const int64_t depth = codes.shape[1];
  const int64_t block = activations == Activations::floats
                            ? rounding_block(depth, taps)
                            : equal_blocks(depth, QuantizedPanels::longest_block);
  const QuantizedPanels layout{groups, codes.shape[0] / groups, depth, block};
  const Array panels = Array::allocate(DType::i8, layout.shape());
  const std::span<int8_t> packed = panels.mutable_elements<int8_t>();
  std::ranges::fill(packed, 0);
  for (int64_t output = 0; output < codes.shape[0]; ++output) {
    for (int64_t index = 0; index < layout.blocks(); ++index) {
      const std::span<const int8_t> weights = codes.elements<int8_t>().subspan(
          output * depth + index * block, std::min(block, depth - index * block));
      int8_t* line = &packed[layout.position(output / layout.columns, output % layout.columns, index)];
      const int32_t sum = std::accumulate(weights.begin(), weights.end(), 0);
      std::memcpy(line - QuantizedPanels::line_bytes, &sum, sizeof(sum));
      size_t at = 0;
      for (; at + quad <= weights.size(); at += quad, line += QuantizedPanels::line_bytes)
        std::memcpy(line, &weights[at], quad);
      std::ranges::copy(weights.subspan(at), line);
    }
  }
  return {panels, layout};
}

Value quantized_linear(Value x, Value panels, const QuantizedPanels& layout, int64_t zero_point) {
  require(x.rank() == 2, "a quantised linear layer cannot be applied to {}", x.type());
  const Value sums = quantized_conv(unsqueeze(unsqueeze(x, 0), 0), panels, layout, zero_point, {});
  return reshape(sums, {x.extent(0), sums.extent(3)});
}

Value quantized_conv(Value image, Value panels, const QuantizedPanels& layout, int64_t zero_point,
                     const Window& window) {
  require(image.rank() == 4, "a quantised convolution cannot be applied to {}", image.type());
  const int64_t channels = layout.depth / (window.extent[0] * window.extent[1]) * layout.groups;
  image = assume_shape(image, {image.extent(0), image.extent(1), image.extent(2), channels},
                       "the channels of a quantised layer's input and weight");
  const auto positions = [&](int axis) { return slide_of(window, axis).positions(image.extent(1 + axis)); };
  return image.builder().add(
      QuantizedProduct{window, layout.groups, layout.block, zero_point}, {image, panels},
      {DType::f32, {image.extent(0), positions(0), positions(1), layout.groups * layout.columns}});
}

Value to_codes(Value x, DType dtype, int64_t zero_point) {
  const auto number = [&](int64_t value) { return like(x, static_cast<double>(value)); };
  OptionalValue shift;
  if (zero_point != 0) {  // As a weight, since it differs between checkpoints.
    const Array weight = Array::allocate(DType::f32, {});
    weight.mutable_elements<float>()[0] = static_cast<float>(zero_point);
    shift = x.builder().constant("", weight);
  }
  return quantize(x, shift, number(smallest_integer(dtype)), number(largest_integer(dtype)), dtype);
}

}  // namespace wootz::ops
