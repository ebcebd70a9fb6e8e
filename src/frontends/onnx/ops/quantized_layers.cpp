// The operators that take 8-bit codes. Each is written as the arithmetic that it stands for, from which the
// passes take the codes again. ONNX Runtime's quantiser writes those of com.microsoft.

#include <algorithm>

#include "compiler/ops/affine_quantization.hpp"
#include "frontends/onnx/ops/convolution.hpp"
#include "frontends/onnx/ops/matmul.hpp"
#include "frontends/onnx/ops/quantization.hpp"

namespace wootz::onnx {
namespace {

using ops::OptionalValue;
using ops::Value;

// How the scales and zero points of an operand may vary.
enum class Varying : uint8_t { not_at_all, by_row, by_column, by_filter };

Value shaped_for(Value x, Varying varying, Value parameter) {
  if (varying == Varying::not_at_all) return per_tensor(parameter);
  if (varying == Varying::by_filter) return per_axis_of(x, 0, parameter);
  const int axis = varying == Varying::by_row ? -2 : -1;
  if (parameter.rank() <= 1) return per_axis_of(x, axis, parameter);
  require(parameter.rank() <= x.rank() && parameter.extent(-3 - axis) == 1,
          "{} does not have a scale or zero point for each row or column of {}", parameter.type(), x.type());
  return parameter;
}

Value bytes_at(OnnxCall& c, int input) {
  const Value codes = c.value(input);
  require(codes.dtype() == DType::u8 || codes.dtype() == DType::i8,
          "its input {} must be of uint8 or int8, not {}", input, codes.dtype());
  return codes;
}

Value less_zero_point(OnnxCall& c, Value codes, int zero_input, Varying varying, DType dtype = DType::f32) {
  const OptionalValue zero = zero_point(c, zero_input, element_type(codes.dtype()), dtype);
  const Value numbers = convert(codes, dtype);
  return zero ? numbers - broadcast_to(shaped_for(codes, varying, *zero), codes.shape()) : numbers;
}

// The positions of three inputs. Mostly they follow each other.
struct CodedInputs {
  int codes = 0;
  int scale = codes + 1;
  int zero_point = codes + 2;
};

Value dequantized_input(OnnxCall& c, const CodedInputs& at, Varying varying = Varying::not_at_all) {
  const Value codes = bytes_at(c, at.codes);
  return less_zero_point(c, codes, at.zero_point, varying) *
         broadcast_to(shaped_for(codes, varying, parameter(c, at.scale)), codes.shape());
}

// With the zero point at an input, or else in the type of the input `like`.
Tensor result_codes(OnnxCall& c, Value scaled, int zero_input, int like = 0) {
  const ElementType type = c.tensor(c.has(zero_input) ? zero_input : like).type;
  const OptionalValue zero = zero_point(c, zero_input, type);
  return nearest_codes(scaled, zero ? per_tensor(*zero) : zero, type);
}

Tensor quantized_result(OnnxCall& c, Value y, int scale_input, int like = 0) {
  return result_codes(c, y / per_tensor(parameter(c, scale_input)), scale_input + 1, like);
}

// What a float operator gives for these inputs, and for the node's own attributes but those that are
// excepted.
std::vector<Entry> as_float_operator(OnnxCall& c, const std::string& domain, const std::string& op_type,
                                     int64_t opset, const std::vector<OptionalValue>& inputs,
                                     std::initializer_list<OnnxCall::Name> except = {}) {
  NodeProto node = {.op_type = op_type, .domain = domain, .outputs = c.node().outputs};
  for (const AttributeProto& attribute : c.node().attributes) {
    c.ignore({attribute.name});
    if (std::ranges::count(except, attribute.name) == 0) node.attributes.push_back(attribute);
  }
  for (const OptionalValue& input : inputs)
    node.inputs.push_back(input ? std::to_string(node.inputs.size()) : "");
  const Opsets opsets = {{domain, opset}};
  Scope scope = {.opsets = &opsets, .attributes = c.scope().attributes};
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (const OptionalValue& input = inputs[i]) scope.define(node.inputs[i], Tensor(*input));
  }
  const Lowering* lowering = find_lowering(node);
  require(lowering != nullptr, "Wootz does not have {}", op_type);
  OnnxCall call(node, scope, c.importer());
  Results results = lowering->lower(call);
  call.require_all_read();
  return std::move(results.entries);
}

Value only_result(const std::vector<Entry>& results) { return std::get<Tensor>(results.at(0)).value; }

// Products.

Results matmul_integer(OnnxCall& c) {
  return broadcast_matmul(c, less_zero_point(c, bytes_at(c, 0), 2, Varying::by_row, DType::i32),
                          less_zero_point(c, bytes_at(c, 1), 3, Varying::by_column, DType::i32));
}

Results conv_integer(OnnxCall& c) {
  const Value x = less_zero_point(c, bytes_at(c, 0), 2, Varying::not_at_all, DType::i32);
  return ops::convolve(
      read_convolution(c, x, less_zero_point(c, bytes_at(c, 1), 3, Varying::by_filter, DType::i32), {}));
}

// The scales are applied to the sums, as the specification has it.
struct ScaledSums {
  Value sums;
  Value scales;
};

ScaledSums scaled_matmul(OnnxCall& c, Value a, const CodedInputs& left, Value b, const CodedInputs& right) {
  const Value sums = broadcast_matmul(c, less_zero_point(c, a, left.zero_point, Varying::by_row),
                                      less_zero_point(c, b, right.zero_point, Varying::by_column));
  const Value rows = shaped_for(a, Varying::by_row, parameter(c, left.scale));
  const Value columns = shaped_for(b, Varying::by_column, parameter(c, right.scale));
  require((a.rank() > 1 && b.rank() > 1) || rows.rank() + columns.rank() <= (b.rank() > 1 ? 1 : 0),
          "a product with a vector cannot have the scales {} and {}", rows.type(), columns.type());
  return {sums, rows * columns};
}

Results qlinear_matmul(OnnxCall& c) {
  const auto [sums, scales] = scaled_matmul(c, bytes_at(c, 0), {0}, bytes_at(c, 3), {3});
  return result_codes(c, sums * (scales / per_tensor(parameter(c, 6))), 7);
}

Results qgemm(OnnxCall& c) {
  const auto matrix = [&](int input, OnnxCall::Name transposes) {
    const Value codes = bytes_at(c, input);
    require(codes.rank() == 2, "its input {} must be a matrix, not {}", input, codes.type());
    return c.flag(transposes) ? transpose(codes, 0, 1) : codes;
  };
  auto [sums, scales] = scaled_matmul(c, matrix(0, "transA"), {0}, matrix(3, "transB"), {3});
  if (c.has(6)) sums = sums + broadcast_to(parameter(c, 6), sums.shape());
  scales = scales * c.real("alpha", 1);
  if (!c.has(7)) return sums * scales;
  return result_codes(c, sums * (scales / per_tensor(parameter(c, 7))), 8);
}

Value with_float_bias(OnnxCall& c, Value y, int input) {
  return c.has(input) ? y + broadcast_to(parameter(c, input), y.shape()) : y;
}

Results matmul_integer_to_float(OnnxCall& c) {
  const auto [sums, scales] = scaled_matmul(c, bytes_at(c, 0), {0, 2, 4}, bytes_at(c, 1), {1, 3, 5});
  return convert(with_float_bias(c, sums * scales, 6), c.value(2).dtype());
}

Value rounded_dynamically(Value x) {
  const DynamicCodes rounded = quantize_dynamically(x);
  return ops::dequantize(rounded.codes, rounded.zero_point, rounded.scale);
}

Results dynamic_quantize_matmul(OnnxCall& c) {
  return with_float_bias(
      c, broadcast_matmul(c, rounded_dynamically(c.value(0)), dequantized_input(c, {1}, Varying::by_column)),
      4);
}

// Calls `layer` with the channels second, wherever the node has them.
template <class Layer>
Value with_channels_second(OnnxCall& c, Value x, const Layer& layer) {
  require(x.rank() >= 3, "its input must have a batch, channels and more axes, not {}", x.type());
  return c.flag("channels_last") ? move_axis(layer(move_axis(x, -1, 1)), 1, -1) : layer(x);
}

Results qlinear_conv(OnnxCall& c) {
  const Value weights = less_zero_point(c, bytes_at(c, 3), 5, Varying::by_filter);
  const OptionalValue bias = c.has(8) ? parameter(c, 8) : OptionalValue();
  const Value scaled =
      with_channels_second(c, less_zero_point(c, bytes_at(c, 0), 2, Varying::not_at_all), [&](Value x) {
        const Value sums = ops::convolve(read_convolution(c, x, weights, bias));
        return sums * (per_tensor(parameter(c, 1)) * per_axis_of(sums, 1, parameter(c, 4)) /
                       per_tensor(parameter(c, 6)));
      });
  return result_codes(c, scaled, 7);
}

// The hidden state is not rounded, as it is in ONNX Runtime.
Results dynamic_quantize_lstm(OnnxCall& c) {
  const auto weights = [&](int input, int scale_input) {
    const Value codes = bytes_at(c, input);  // [directions, depth, 4 * hidden]
    require(codes.rank() == 3, "its input {} must have 3 axes, not {}", input, codes.type());
    const auto by_direction = [&](Value x) {
      require(x.rank() == 1 || x.rank() == 2, "{} is not scales or zero points for each direction", x.type());
      return broadcast_to(reshape(x, {x.extent(0), 1, x.rank() == 2 ? x.extent(1) : 1}), codes.shape());
    };
    const OptionalValue zero = zero_point(c, scale_input + 1, c.tensor(input).type);
    return transpose(
        ops::dequantize(codes, zero ? by_direction(*zero) : zero, by_direction(parameter(c, scale_input))), 1,
        2);
  };
  std::vector<OptionalValue> inputs = {rounded_dynamically(c.value(0)), weights(1, 8), weights(2, 10)};
  for (int input = 3; input < 8; ++input) inputs.push_back(c.optional_value(input));
  return as_float_operator(c, "", "LSTM", 14, inputs);
}

Results qattention(OnnxCall& c) {
  const DType dtype = c.value(2).dtype();
  return as_float_operator(c, "com.microsoft", "Attention", 1,
                           {convert(dequantized_input(c, {0, 3, 6}), dtype),
                            convert(dequantized_input(c, {1, 4, 7}, Varying::by_column), dtype), c.value(2),
                            c.optional_value(5), c.optional_value(8)});
}

Results qembed_layer_normalization(OnnxCall& c) {
  std::vector<OptionalValue> inputs = {c.value(0), c.optional_value(1)};
  for (int input = 2; input < 7; ++input)
    inputs.push_back(c.has(input) ? dequantized_input(c, {input, input + 6, input + 11}) : OptionalValue());
  inputs.push_back(c.optional_value(7));
  return as_float_operator(c, "com.microsoft", "EmbedLayerNormalization", 1, inputs);
}

// The rest are a float operator between a dequantisation and a quantisation.

template <ir::ScalarOp op>
Results qlinear_binary(OnnxCall& c) {
  return quantized_result(
      c, pointwise(op, c.broadcaster().together({dequantized_input(c, {0}), dequantized_input(c, {3})})), 6);
}

Results qlinear_unary(OnnxCall& c) {
  const std::string op_type = c.node().op_type.substr(std::string_view("QLinear").size());
  // QLinearSoftmax's axis is the last by default, whatever opset it names.
  const int64_t opset = c.has("axis") ? c.integer("opset", 17) : 17;
  return quantized_result(
      c, only_result(as_float_operator(c, "", op_type, opset, {dequantized_input(c, {0})}, {"opset"})), 3);
}

Results qlinear_pool(OnnxCall& c) {
  // ONNX Runtime then has another divisor than in its float pool.
  require(!c.flag("ceil_mode") || !c.flag("count_include_pad"),
          "ceil_mode with count_include_pad is not supported");
  const std::string op_type = c.node().op_type.substr(std::string_view("QLinear").size());
  const auto pool = [&](Value x) {
    return only_result(as_float_operator(c, "", op_type, 19, {x}, {"channels_last"}));
  };
  return quantized_result(c, with_channels_second(c, dequantized_input(c, {0}), pool), 3);
}

Results qlinear_concat(OnnxCall& c) {
  std::vector<Value> parts = {dequantized_input(c, {2})};
  for (int input = 5; input < c.input_count(); input += 3) parts.push_back(dequantized_input(c, {input}));
  return quantized_result(c, concat(parts, c.axis("axis", parts[0].rank())), 0, 2);
}

Results qlinear_where(OnnxCall& c) {
  const std::vector<Value> operands =
      c.broadcaster().together({c.value(0), dequantized_input(c, {1}), dequantized_input(c, {4})});
  return quantized_result(c, pointwise(ir::ScalarOp::select, operands), 7, 1);
}

constexpr Lowering quantized_layer_table[] = {
    {"MatMulInteger", matmul_integer},
    {"ConvInteger", conv_integer},
    {"QLinearMatMul", qlinear_matmul},
    {"QLinearConv com.microsoft.QLinearConv", qlinear_conv},
    {"com.microsoft.QGemm", qgemm},
    {"com.microsoft.MatMulIntegerToFloat", matmul_integer_to_float},
    {"com.microsoft.DynamicQuantizeMatMul", dynamic_quantize_matmul},
    {"com.microsoft.DynamicQuantizeLSTM", dynamic_quantize_lstm},
    {"com.microsoft.QAttention", qattention},
    {"com.microsoft.QEmbedLayerNormalization", qembed_layer_normalization},

    {"com.microsoft.QLinearAdd", qlinear_binary<ir::ScalarOp::add>},
    {"com.microsoft.QLinearMul", qlinear_binary<ir::ScalarOp::mul>},
    {"com.microsoft.QLinearSigmoid com.microsoft.QLinearLeakyRelu com.microsoft.QLinearSoftmax "
     "com.microsoft.QLinearReduceMean",
     qlinear_unary},
    {"com.microsoft.QLinearAveragePool com.microsoft.QLinearGlobalAveragePool", qlinear_pool},
    {"com.microsoft.QLinearConcat", qlinear_concat},
    {"com.microsoft.QLinearWhere", qlinear_where},
};

}  // namespace

std::span<const Lowering> quantized_layer_lowerings() { return quantized_layer_table; }

}  // namespace wootz::onnx
