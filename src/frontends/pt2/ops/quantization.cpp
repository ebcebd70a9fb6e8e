// The operators of torchao and of pt2e (quantized_decomposed). Each follows its Python definition there, down
// to the dtype of each step, since one rounding can move a value to another code.

#include <cfloat>

#include "base/dtype_limits.hpp"
#include "base/error.hpp"
#include "compiler/ops/affine_quantization.hpp"
#include "frontends/pt2/lowering.hpp"
#include "frontends/pt2/ops/int4_packing.hpp"

namespace wootz::pt2 {
namespace {

using ops::CodeRange;
using ops::OptionalValue;
using ops::Value;

// For tensors that have axes.
Value promoted_with(Value x, Value other) { return convert(x, promote(x.dtype(), other.dtype())); }
Value times_inverse(Value x, Value scale) { return promoted_with(x, scale) * promoted_with(1 / scale, x); }

// torchao's default is the whole of the dtype.
Value code_bound(AtenCall& c, AtenCall::Name name, int64_t fallback) {
  return c.has(name) ? reshape(c.value_as(name, DType::f64), {})
                     : c.builder().fill({DType::f64, {}}, static_cast<double>(fallback));
}

Value rounded_to_codes(AtenCall& c, Value scaled, OptionalValue zero_point) {
  require(is_integer(c.dtype()), "it is supported only for integer codes");
  if (zero_point) scaled = promoted_with(scaled, *zero_point);
  const Value lowest = code_bound(c, "quant_min", smallest_integer(c.dtype()));
  const Value highest = code_bound(c, "quant_max", largest_integer(c.dtype()));
  return reshape(ops::quantize(scaled, zero_point, lowest, highest, c.dtype()), c.tensor("input").shape());
}

// Each step is in the dtype that its operands promote to.
Value restored(AtenCall& c, Value codes, OptionalValue zero_point, Value scale) {
  c.ignore({"quant_min", "quant_max", "input_dtype", "out_dtype", "output_dtype"});
  if (zero_point) zero_point = promoted_with(*zero_point, codes);
  const Value values = ops::dequantize(codes, zero_point, promoted_with(scale, zero_point.value_or(codes)));
  return convert(reshape(values, c.tensor("input").shape()), c.dtype());
}

// In the types that the export recorded.
Results scale_and_zero_point(AtenCall& c, Value scale, Value zero_point) {
  require(c.node().outputs.size() == 2, "the archive is damaged: the operation does not have two results");
  const auto recorded = [&](Value x, size_t result) {
    const ir::Type type = c.symbols().type(c.scope().meta(c.node().outputs[result].name));
    return reshape(convert(x, type.dtype), type.shape);
  };
  return std::vector{recorded(scale, 0), recorded(zero_point, 1)};
}

Results affine_parameters(AtenCall& c, Value x, const std::vector<int>& axes, const CodeRange& codes,
                          Value least) {
  const auto [low, high] = ops::extremes_around_zero(x, axes);
  const Value scale = ops::scale_of_steps(high - low, codes.highest - codes.lowest, least);
  return scale_and_zero_point(c, scale, ops::zero_point_from(low, scale, codes));
}

Value symmetric_scale(Value x, const std::vector<int>& axes, const CodeRange& codes, Value least) {
  return ops::scale_of_steps(ops::largest_magnitude(x, axes), (codes.highest - codes.lowest) / 2, least);
}

DType code_dtype(AtenCall& c, AtenCall::Name name) {
  const std::optional<DType> dtype = c.argument(name).dtype;
  require(dtype && is_integer(*dtype), "it is supported only for integer codes");
  return *dtype;
}

// torchao.

struct InBlocks {
  ops::ScaleBlocks blocks;
  Value input;
  Value scale;
  OptionalValue zero_point;
};

InBlocks in_scale_blocks(AtenCall& c) {
  const ops::ScaleBlocks blocks = ops::scale_blocks(c.tensor("input").shape(), c.sizes("block_size"));
  OptionalValue zero_point = c.optional_value("zero_point");
  if (zero_point) zero_point = reshape(*zero_point, blocks.parameters);
  return {blocks, reshape(c.value("input"), blocks.elements), reshape(c.value("scale"), blocks.parameters),
          zero_point};
}

Results quantize_affine(AtenCall& c) {
  c.ignore({"output_dtype"});
  const InBlocks x = in_scale_blocks(c);
  return rounded_to_codes(c, times_inverse(x.input, x.scale), x.zero_point);
}

Results dequantize_affine(AtenCall& c) {
  InBlocks x = in_scale_blocks(c);
  if (x.zero_point) x.zero_point = convert(*x.zero_point, c.dtype());
  return restored(c, convert(x.input, c.dtype()), x.zero_point, x.scale);
}

double smallest_normal(DType dtype) {
  if (dtype == DType::f16) return 0x1p-14;
  return dtype == DType::f64 ? DBL_MIN : FLT_MIN;
}

Results choose_qparams_affine(AtenCall& c) {
  enum class Mapping : uint8_t { asymmetric, symmetric, symmetric_without_clipping };
  const auto mapping =
      c.named<Mapping>("mapping_type", {{"ASYMMETRIC", Mapping::asymmetric},
                                        {"SYMMETRIC", Mapping::symmetric},
                                        {"SYMMETRIC_NO_CLIPPING_ERR", Mapping::symmetric_without_clipping}});
  c.ignore({"scale_dtype", "zero_point_dtype", "keepdim"});
  const ops::ScaleBlocks blocks = ops::scale_blocks(c.tensor("input").shape(), c.sizes("block_size"));
  require(!blocks.axes.empty(), "blocks of one element are not supported");
  const Value x = reshape(c.value("input"), blocks.elements);
  const DType dtype = code_dtype(c, "target_dtype");
  const CodeRange codes{c.real("quant_min", static_cast<double>(smallest_integer(dtype))),
                        c.real("quant_max", static_cast<double>(largest_integer(dtype)))};
  const Value least = c.builder().fill({x.dtype(), {}}, c.real("eps", smallest_normal(x.dtype())));
  if (mapping == Mapping::asymmetric) return affine_parameters(c, x, blocks.axes, codes, least);

  const Value scale = [&] {
    if (mapping == Mapping::symmetric) return symmetric_scale(x, blocks.axes, codes, least);
    const auto [low, high] = ops::extremes_around_zero(x, blocks.axes);
    return maximum(ops::scale_of_steps(low, codes.lowest, least),
                   ops::scale_of_steps(high, codes.highest, least));
  }();
  return scale_and_zero_point(c, scale, like(scale, std::trunc((codes.lowest + codes.highest + 1) / 2)));
}

// pt2e.

// As the float64 that Python computes with. A literal becomes a weight, so that layers can share a kernel.
Value python_number(AtenCall& c, AtenCall::Name name) {
  const std::optional<double> literal = c.literal(name);
  if (!literal) return reshape(c.value_as(name, DType::f64), {});
  const Array number = Array::allocate(DType::f64, {});
  number.mutable_elements<double>()[0] = *literal;
  return c.builder().constant(fmt::format("{}.{}", c.node().name, name), number);
}

OptionalValue tensor_zero_point(AtenCall& c, DType dtype) {
  if (c.literal("zero_point") == 0) return std::nullopt;
  return convert(python_number(c, "zero_point"), dtype);
}

Results quantize_per_tensor(AtenCall& c) {
  const Value x = widen(c.value("input"));
  const Value scaled = x * convert(1 / python_number(c, "scale"), x.dtype());
  return rounded_to_codes(c, scaled, tensor_zero_point(c, x.dtype()));
}

Results dequantize_per_tensor(AtenCall& c) {
  const Value codes = convert(c.value("input"), c.dtype());
  const Value scale = convert(python_number(c, "scale"), ops::wide_dtype(c.dtype()));
  return restored(c, codes, tensor_zero_point(c, c.dtype()), scale);
}

Value for_each_channel(AtenCall& c, AtenCall::Name name) {
  const int rank = c.tensor("input").rank();
  require(rank > 0, "its input has no channels");
  ir::Shape shape(rank, 1);
  shape[c.axis("axis", rank)] = product(c.tensor(name).shape());
  return reshape(c.value(name), shape);
}

// Unlike the others, these operators add the zero point before they round.
Value rounded_after_shift(AtenCall& c, Value x, Value scales, Value zero_points) {
  const Value scaled = times_inverse(x, scales);
  return rounded_to_codes(c, promoted_with(scaled, zero_points) + promoted_with(zero_points, scaled), {});
}

// Each as a column, beside a row for each group of the input.
struct InGroups {
  Value input;
  Value scales;
  OptionalValue zero_points;
};

InGroups in_groups(AtenCall& c) {
  const Value x = c.value("input");
  const ir::Size length = min(c.size("group_size", 128), x.extent(-1));
  require(length.range().min > 0, "its groups are empty");
  const ir::Size groups = floor_divide(product(x.shape()), length);
  OptionalValue zero_points = c.optional_value("zero_points");
  if (zero_points) zero_points = reshape(*zero_points, {groups, 1});
  return {reshape(x, {groups, length}), reshape(c.value("scales"), {groups, 1}), zero_points};
}

Results choose_qparams(AtenCall& c, bool is_symmetric) {
  const Value x = c.value("input");
  const std::vector<int> axes = ops::all_axes(x.rank());
  const CodeRange codes{c.real("quant_min"), c.real("quant_max")};
  const Value least = convert(c.builder().fill({DType::f32, {}}, c.real("eps")), ops::wide_dtype(x.dtype()));
  if (!is_symmetric) return affine_parameters(c, x, axes, codes, least);
  const Value scale = symmetric_scale(x, axes, codes, least);
  return scale_and_zero_point(c, scale, like(scale, code_dtype(c, "dtype") == DType::u8 ? 128 : 0));
}

Results choose_qparams_per_token(AtenCall& c) {
  Value reach = ops::largest_magnitude(c.value("input"), {-1});
  if (reach.dtype() == DType::f16) reach = widen(reach);
  const Value scale = maximum(reach, like(reach, 1e-5)) / INT8_MAX;
  return scale_and_zero_point(c, scale, like(scale, 0));
}

// The zero point comes from the end of the range that gives the smaller error.
Results choose_qparams_per_token_asymmetric(AtenCall& c) {
  const auto [low, high] = ops::extremes_around_zero(c.value("input"), {-1});
  const Value scale = ops::scale_of_steps(high - low, UINT8_MAX, like(low, FLT_EPSILON));
  const Value below = low / scale;
  const Value above = high / scale;
  const Value zero_point =
      select((below + INT8_MIN) + (above + INT8_MAX) > 0, INT8_MIN - below, INT8_MAX - above);
  const Value bounded = minimum(maximum(zero_point, like(scale, INT8_MIN)), like(scale, INT8_MAX));
  return scale_and_zero_point(c, scale, round(bounded));
}

// ATen's products with quantised weights, which are [outputs, depth].

Results int8_matmul(AtenCall& c) {
  const Value sums = ops::linear(widen(c.value("self")), c.value_as("mat2", DType::f32), {});
  return convert(sums * widen(c.value("scales")), c.dtype());
}

Results int4_matmul(AtenCall& c) {
  const Value codes = unpack_int4(c.value("mat2"));
  const Value parameters = widen(c.value("qScaleAndZeros"));  // [groups, outputs, 2]
  require(parameters.rank() == 3 && parameters.extent(2) == 2, "{} is not scales and zeros",
          parameters.type());
  const auto parameter = [&](int index) { return unsqueeze(pick(parameters, 2, index), 1); };
  const Value groups = reshape(codes, {parameters.extent(0), c.integer("qGroupSize"), codes.extent(1)});
  const Value weights =
      ops::dequantize(groups, c.builder().fill({DType::f32, {}}, 8), parameter(0)) + parameter(1);
  return convert(ops::matmul(widen(c.value("self")), reshape(weights, codes.shape())), c.dtype());
}

constexpr Lowering quantization_table[] = {
    {"torchao.quantize_affine.default", quantize_affine},
    {"torchao.dequantize_affine.default", dequantize_affine},
    {"torchao.choose_qparams_affine.default", choose_qparams_affine},

    {"quantized_decomposed.quantize_per_tensor.default quantized_decomposed.quantize_per_tensor.tensor "
     "quantized_decomposed.quantize_per_tensor.tensor2",
     quantize_per_tensor},
    {"quantized_decomposed.dequantize_per_tensor.default quantized_decomposed.dequantize_per_tensor.tensor "
     "quantized_decomposed.dequantize_per_tensor.tensor2",
     dequantize_per_tensor},
    {"quantized_decomposed.quantize_per_channel.default",
     [](AtenCall& c) {
       const Value scaled = times_inverse(widen(c.value("input")), for_each_channel(c, "scales"));
       return rounded_to_codes(c, scaled, for_each_channel(c, "zero_points"));
     }},
    {"quantized_decomposed.dequantize_per_channel.default",
     [](AtenCall& c) {
       const OptionalValue zero_points =
           c.has("zero_points") ? for_each_channel(c, "zero_points") : OptionalValue();
       return restored(c, c.value("input"), zero_points, for_each_channel(c, "scales"));
     }},
    {"quantized_decomposed.quantize_per_token.default",
     [](AtenCall& c) {
       return rounded_after_shift(c, c.value("input"), c.value("scales"), c.value("zero_points"));
     }},
    {"quantized_decomposed.dequantize_per_token.default",
     [](AtenCall& c) { return restored(c, c.value("input"), c.value("zero_points"), c.value("scales")); }},
    {"quantized_decomposed.quantize_per_channel_group.default",
     [](AtenCall& c) {
       const InGroups x = in_groups(c);
       require(x.zero_points.has_value(), "it is supported only with the argument `zero_points`");
       return rounded_after_shift(c, x.input, x.scales, *x.zero_points);
     }},
    {"quantized_decomposed.dequantize_per_channel_group.default",
     [](AtenCall& c) {
       const InGroups x = in_groups(c);
       return restored(c, x.input, x.zero_points, x.scales);
     }},
    {"quantized_decomposed.choose_qparams.tensor", [](AtenCall& c) { return choose_qparams(c, false); }},
    {"quantized_decomposed.choose_qparams_symmetric.tensor",
     [](AtenCall& c) { return choose_qparams(c, true); }},
    {"quantized_decomposed.choose_qparams_per_token.default", choose_qparams_per_token},
    {"quantized_decomposed.choose_qparams_per_token_asymmetric.default "
     "quantized_decomposed._choose_qparams_per_token_asymmetric_impl.default",
     choose_qparams_per_token_asymmetric},
    {"quantized_decomposed.convert_element_type.no_fuse",
     [](AtenCall& c) { return c.value_as("input", c.dtype()); }},

    {"_weight_int8pack_mm", int8_matmul},
    {"_weight_int4pack_mm_for_cpu", int4_matmul},
};

}  // namespace

std::span<const Lowering> quantization_lowerings() { return quantization_table; }

}  // namespace wootz::pt2
