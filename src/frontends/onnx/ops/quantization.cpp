// To codes and back. The products of quantized_layers.cpp and block_quantized.cpp are built on these.

#include "frontends/onnx/ops/quantization.hpp"

#include "compiler/ops/affine_quantization.hpp"
#include "compiler/ops/bit_packing.hpp"
#include "frontends/onnx/narrow_types.hpp"

namespace wootz::onnx {

using ops::OptionalValue;
using ops::Value;

Value parameter(OnnxCall& c, int input, DType dtype) {
  const Value given = c.tensor(input).value;
  const Value converted = convert(given, dtype);
  const std::optional<Array> number = given.node().is<ir::Fill>() && product(given.shape()) == 1
                                          ? c.known().constant(converted)
                                          : std::nullopt;
  return number ? c.builder().constant(c.node().inputs[input], *number) : converted;
}

OptionalValue zero_point(OnnxCall& c, int input, ElementType codes, DType dtype) {
  if (!c.has(input)) return std::nullopt;
  const Tensor& given = c.tensor(input);
  require(given.type == codes, "its codes are of {}, but their zero point is of {}", codes, given.type);
  const auto* fill = given.value.node().as<ir::Fill>();
  if (fill != nullptr && fill->value == ir::Scalar{}) return std::nullopt;
  // The passes know the range of an integer zero point by its conversion.
  return is_float(dtype) ? parameter(c, input, dtype)
                         : convert(parameter(c, input, given.value.dtype()), dtype);
}

Value per_tensor(Value parameter) {
  require(equal(product(parameter.shape()), 1) != 0, "it takes one scale or zero point where it has {}",
          parameter.type());
  return reshape(parameter, {});
}

Value per_axis_of(Value x, int64_t axis, Value parameter) {
  if (product(parameter.shape()) == 1) return per_tensor(parameter);
  require(parameter.rank() == 1, "its scales and zero points must be one number or a vector, not {}",
          parameter.type());
  const int along = OnnxCall::to_axis(axis, x.rank());
  ir::Shape shape(x.rank() - along, 1);
  shape[0] = x.extent(along);
  return reshape(
      assume_shape(parameter, {shape[0]}, "the number of scales or zero points, and the size of their axis"),
      shape);
}

Value per_block_of(Value x, int axis, int64_t block, Value parameter) {
  require(block > 0 && parameter.rank() == x.rank(),
          "{} is not the scales or zero points of {} in blocks of {}", parameter.type(), x.type(), block);
  const ir::Size& extent = x.extent(axis);
  const int64_t length = std::clamp<int64_t>(extent.range().max, 1, block);
  ir::Shape shape = x.shape();
  shape[axis] = ceil_divide(extent, length);
  const Value blocks = unsqueeze(
      assume_shape(parameter, shape, "the shape of the scales or zero points, and that of the blocks"),
      axis + 1);
  ir::Shape repeated = blocks.shape();
  repeated[axis + 1] = length;
  shape[axis] = shape[axis] * length;
  return slice(reshape(broadcast_to(blocks, repeated), shape), axis, 0, extent);
}

Tensor nearest_codes(Value scaled, OptionalValue zero_point, ElementType type, bool saturates) {
  require(bit_size(type) <= 16 && type != ElementType::boolean &&
              !(is_native(type) && is_float(storage_dtype(type))) && type != ElementType::float8e8m0,
          "it cannot quantise to {}", type);
  scaled = widen(scaled);
  const std::optional<IntegerRange> range = integer_range(type);
  if (!range)
    return cast(zero_point ? scaled + convert(*zero_point, scaled.dtype()) : scaled, type, {saturates});
  const auto bound = [&](int64_t code) { return like(scaled, static_cast<double>(code)); };
  return {ops::quantize(scaled, zero_point, bound(range->lowest), bound(range->highest), storage_dtype(type)),
          type};
}

DynamicCodes quantize_dynamically(Value x) {
  require(x.dtype() == DType::f32, "it is supported only for float32, not {}", x.dtype());
  // The extremes of each row or pixel come first, since the kernel that computes `x` can often find those.
  int axis = x.rank() - 1;
  while (axis >= 0 && !(x.extent(axis).is_static() && x.extent(axis).value() > 1)) --axis;
  const std::vector<int> axes = axis < 0 ? std::vector<int>() : std::vector{axis};
  const Value lows = reduce(ir::ScalarOp::min, x, axes, true);
  // Reading the minimum changes no maximum, but puts both in one kernel.
  const Value highs = reduce(ir::ScalarOp::max, maximum(x, lows), axes, true);
  const Value zero = x.builder().fill({DType::f32, {}}, 0);
  const Value low = minimum(reduce_all(ir::ScalarOp::min, lows), zero);
  const Value high = maximum(reduce_all(ir::ScalarOp::max, highs), zero);
  const Value scale = select(equals(high, low), 1, (high - low) / UINT8_MAX);
  const Value zero_point =
      convert(convert(ops::zero_point_from(low, scale, {0, UINT8_MAX}), DType::u8), DType::f32);
  return {nearest_codes(x / scale, zero_point, ElementType::uint8).value, scale, zero_point};
}

namespace {

// As the attributes axis and block_size say.
Value spread_over(OnnxCall& c, Value x, Value parameter) {
  const int64_t axis = c.integer("axis", 1);
  const int64_t block = c.integer("block_size", 0);
  if (block == 0 || product(parameter.shape()) == 1) return per_axis_of(x, axis, parameter);
  return per_block_of(x, OnnxCall::to_axis(axis, x.rank()), block, parameter);
}

// Of an attribute that may be 0.
ElementType type_or(OnnxCall& c, OnnxCall::Name name, ElementType fallback) {
  return c.integer(name, 0) == 0 ? fallback : c.element_type(name);
}

DType float_dtype_for(ElementType type) {
  require(is_native(type) && is_float(storage_dtype(type)), "it cannot compute in {}", type);
  return storage_dtype(type);
}

Results quantize_linear(OnnxCall& c) {
  const Value x = c.value(0);
  const ElementType type = type_or(c, "output_dtype", c.has(2) ? c.tensor(2).type : ElementType::uint8);
  const DType of_scale = c.tensor(1).value.dtype();
  const DType precision =
      float_dtype_for(type_or(c, "precision", element_type(is_float(of_scale) ? of_scale : DType::f64)));
  const Value scaled = convert(x, precision) / spread_over(c, x, parameter(c, 1, precision));
  OptionalValue zero = zero_point(c, 2, type);
  if (zero) zero = spread_over(c, x, *zero);
  return nearest_codes(scaled, zero, type, c.flag("saturate", true));
}

Results dequantize_linear(OnnxCall& c) {
  const auto& [codes, type] = c.tensor(0);
  const DType dtype = float_dtype_for(type_or(c, "output_dtype", c.tensor(1).type));
  // int32 is for biases, and has more bits than float32.
  OptionalValue zero = zero_point(c, 2, type, type == ElementType::int32 ? DType::i64 : DType::f32);
  if (zero) zero = spread_over(c, codes, *zero);
  return convert(ops::dequantize(codes, zero, spread_over(c, codes, parameter(c, 1))), dtype);
}

Results dynamic_quantize_linear(OnnxCall& c) {
  const DynamicCodes x = quantize_dynamically(c.value(0));
  return std::vector{x.codes, x.scale, x.zero_point.operand(0)};
}

ops::Packing read_packing(OnnxCall& c, ElementType word) {
  require(word == ElementType::uint8 || word == ElementType::uint32,
          "its words must be of uint8 or uint32, not {}", word);
  if (!c.has("bits")) return ops::packing_of(c.integer("radix"), c.integer("group_size"), bit_size(word));
  const int64_t bits = c.integer("bits");
  require(bits >= 1 && bits <= 8, "its codes must have 1 to 8 bits, not {}", bits);
  return ops::packing_of(int64_t{1} << bits, 1, bit_size(word));
}

Results lower_pack(OnnxCall& c) {
  const Value codes = c.value(0);
  require(codes.dtype() == DType::u8, "its codes must be of uint8, not {}", codes.dtype());
  const int axis = c.axis("axis", codes.rank(), -1);
  const ElementType word = c.element_type("output_type", ElementType::uint8);
  const Value words = ops::pack_codes(move_axis(codes, axis, -1), read_packing(c, word));
  return Tensor(move_axis(convert(words, storage_dtype(word)), -1, axis), word);
}

Results lower_unpack(OnnxCall& c) {
  const auto& [words, word] = c.tensor(0);
  const int axis = c.axis("axis", words.rank(), -1);
  const Value codes = ops::unpack_codes(move_axis(words, axis, -1), read_packing(c, word), c.extent(1));
  return move_axis(convert(codes, DType::u8), -1, axis);
}

constexpr Lowering quantization_table[] = {
    {"QuantizeLinear com.microsoft.QuantizeLinear", quantize_linear},
    {"DequantizeLinear com.microsoft.DequantizeLinear", dequantize_linear},
    {"DynamicQuantizeLinear", dynamic_quantize_linear},
    {"Pack", lower_pack},
    {"Unpack", lower_unpack},
};

}  // namespace

std::span<const Lowering> quantization_lowerings() { return quantization_table; }

}  // namespace wootz::onnx
