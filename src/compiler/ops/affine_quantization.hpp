#pragma once

#include "base/error.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/ops/nn.hpp"
#include "compiler/ops/shape.hpp"

// Integer codes that stand for (code - zero point) * scale, as quantised models spell them out. Each step
// rounds in its operands' dtype, as a framework's separate operators do. The pass recognize_quantized finds
// products of dequantize(), and gives them the codes.
namespace wootz::ops {

// The codes nearest to values that have been divided by their scale. Ties go to even before the zero point is
// added.
inline Value quantize(Value scaled, OptionalValue zero_point, Value lowest, Value highest, DType dtype) {
  const auto alike = [&](Value x) { return convert(x, scaled.dtype()); };
  const Value shifted = zero_point ? round(scaled) + alike(*zero_point) : round(scaled);
  return convert(minimum(maximum(shifted, alike(lowest)), alike(highest)), dtype);
}

// It subtracts in the dtype of the zero point, and multiplies in that of the scale.
inline Value dequantize(Value codes, OptionalValue zero_point, Value scale) {
  if (zero_point) codes = convert(codes, zero_point->dtype()) - *zero_point;
  return convert(codes, scale.dtype()) * scale;
}

// Pads codes with their zero point, which is one number and need not be constant.
inline Value pad_codes(Value codes, const Shape& before, const Shape& after, Value zero_point) {
  zero_point = convert(reshape(zero_point, {}), codes.dtype());
  for (int axis = codes.rank() - 1; axis >= 0; --axis) {
    const auto border = [&](const Size& width) {
      Shape shape = codes.shape();
      shape[axis] = width;
      return broadcast_to(zero_point, shape);
    };
    codes = concat({border(before[axis]), codes, border(after[axis])}, axis);
  }
  return codes;
}

// A tensor's elements, in blocks that share a scale.
struct ScaleBlocks {
  Shape elements;         // The tensor's shape, with each axis that has several longer blocks split in two.
  Shape parameters;       // The same, with size 1 within a block.
  std::vector<int> axes;  // Those that run within a block.
};

// `block` has a length for each axis, which divides its size.
inline ScaleBlocks scale_blocks(const Shape& shape, const Shape& block) {
  require(block.size() == shape.size(), "blocks of shape {} do not fit a tensor of shape {}", block, shape);
  ScaleBlocks blocks;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const Size& length = block[axis];
    if (length == 1 || length != shape[axis]) {
      require(length.range().min > 0 && remainder(shape[axis], length) == 0,
              "blocks of shape {} do not divide a tensor of shape {}", block, shape);
      blocks.elements.push_back(floor_divide(shape[axis], length));
      blocks.parameters.push_back(blocks.elements.back());
    }
    if (length == 1) continue;
    blocks.axes.push_back(static_cast<int>(blocks.elements.size()));
    blocks.elements.push_back(length);
    blocks.parameters.emplace_back(1);
  }
  return blocks;
}

// Choosing scales from data.

// The codes that may be used.
struct CodeRange {
  double lowest = 0;
  double highest = 0;
};

// The least and the greatest of 0 and the elements along some axes, which are kept.
struct Extremes {
  Value low;
  Value high;
};

inline Extremes extremes_around_zero(Value x, const std::vector<int>& axes) {
  const Value low = reduce(ScalarOp::min, x, axes, true);
  return {minimum(low, like(low, 0)), maximum(reduce(ScalarOp::max, x, axes, true), like(low, 0))};
}

inline Value largest_magnitude(Value x, const std::vector<int>& axes) {
  return reduce(ScalarOp::max, abs(x), axes, true);
}

// The scale that divides `span` into so many steps, but at least `least`. It is computed in the dtype of
// `span`, and has that of `least`.
inline Value scale_of_steps(Value span, double steps, Value least) {
  return maximum(convert(convert(widen(span) / steps, span.dtype()), least.dtype()), least);
}

// The zero point that gives the value `low` the lowest code.
inline Value zero_point_from(Value low, Value scale, const CodeRange& codes) {
  const Value zero_point = codes.lowest - round(convert(low, scale.dtype()) / scale);
  return minimum(maximum(zero_point, like(scale, codes.lowest)), like(scale, codes.highest));
}

}  // namespace wootz::ops
