// A quantised model dequantises its weights, and perhaps its activations, and then multiplies floats. Here
// the products get the codes instead:
//
//   Weights                                Activations   Product
//   8 bits, with a scale for each output   codes         QuantizedProduct, with the scales in its epilogue
//   the same                               floats        Matmul or Conv of int8 weights, likewise
//   4 bits, or any other of a matrix       any           BlockMatmul, which expands the weights to floats
//
// What is left dequantises in each call, since folding does not widen a large constant.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "compiler/ir/access.hpp"
#include "compiler/ir/interpreter.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/ops/quantized.hpp"
#include "compiler/ops/quantized_matrix.hpp"
#include "compiler/ops/shape.hpp"
#include "compiler/passes/constant_values.hpp"
#include "compiler/passes/depthwise.hpp"
#include "compiler/passes/dequantized.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/passes/rewriter.hpp"
#include "compiler/passes/views.hpp"
#include "compiler/passes/widening.hpp"
#include "runtime/cpu/float_mode.hpp"

namespace wootz::passes {

using namespace ops;

namespace {

// What makes an int8 code a uint8 one.
constexpr int64_t sign_shift = 128;

// float32 [outputs], from int8 [outputs, depth].
Array sums_along_depth(const Array& codes) {
  const Array sums = Array::allocate(DType::f32, {codes.shape[0]});
  const int8_t* row = codes.elements<int8_t>().data();
  for (float& sum : sums.mutable_elements<float>()) {
    sum = static_cast<float>(std::accumulate(row, row + codes.shape[1], int64_t{0}));
    row += codes.shape[1];
  }
  return sums;
}

// Reads the quantised weights of a graph's nodes, at compile time.
class QuantizedConstants {
 public:
  explicit QuantizedConstants(const Graph& graph) : graph_(graph), is_known_(graph.size()) {
    for (const NodeId id : graph.forwards()) {
      is_known_[id] = could_fold(graph[id]) && std::ranges::all_of(graph[id].operands, [&](NodeId operand) {
                        return is_known_[operand];
                      });
    }
  }

  bool is_known(NodeId id) const { return is_known_[id]; }

  // Dense, in float32, with the first `axes` axes of the shape.
  Array floats(const Elements& x, Shape shape, size_t axes) const {
    std::fill(shape.begin() + static_cast<ptrdiff_t>(axes), shape.end(), 1);
    Array array = elements(x, shape);
    if (array.dtype == DType::f32) return array;
    return evaluate({.op = Pointwise{ScalarOp::convert}, .type = {DType::f32, shape}}, {array});
  }

  // The matrix [outputs, depth] that these strides read from a node, in its longest groups.
  std::optional<QuantizedMatrix> matrix(NodeId id, const Size& outputs, const Size& depth,
                                        const Size& output_stride, const Size& depth_stride) const {
    if (!may_be_weights(id)) return std::nullopt;
    for (int64_t length = depth.value(); length > 1; --length) {
      if (depth.value() % length != 0) continue;
      const Shape shape = {outputs, depth.value() / length, length};
      const Access access{{output_stride, depth_stride * length, depth_stride}, 0};
      if (const auto found = find_dequantized(graph_, shape, {id, access}, 2))
        return read(*found, outputs, 2);
    }
    return std::nullopt;
  }

  std::optional<QuantizedMatrix> of_matmul(const Node& matmul) const {
    const Shape& shape = graph_[matmul.operands[1]].type.shape;
    if (matmul.as<Matmul>()->packed || shape.size() != 2) return std::nullopt;
    return matrix(matmul.operands[1], shape[1], shape[0], 1, shape[1]);
  }

  // With one group for each filter.
  std::optional<QuantizedMatrix> of_conv(const Node& node) const {
    const Conv& conv = *node.as<Conv>();
    const NodeId id = node.operands[1];
    if (conv.packed || conv.winograd != 0 || !may_be_weights(id)) return std::nullopt;
    const Size& depth = graph_[id].type.shape[1];
    const Size& filters = graph_[id].type.shape[2];
    const auto [height, width] = conv.window.extent;
    const Size channels = floor_divide(depth, height * width);
    // With the axes that the filters had in the model, strides can follow them through their permutation.
    const Access access{{depth * filters, 1, channels * filters * width, channels * filters, filters}, 0};
    const auto found =
        find_dequantized(graph_, {conv.groups, filters, height, width, channels}, {id, access}, 2);
    return found ? std::optional(read(*found, filters * conv.groups, 2)) : std::nullopt;
  }

 private:
  bool may_be_weights(NodeId id) const {
    return is_known_[id] && !is_weight(graph_, id) && product(graph_[id].type.shape) != 0;
  }

  Array elements(const Elements& x, const Shape& shape) const {
    const Array whole = constant_value(graph_, x.node);
    return evaluate({.op = View{x.access}, .type = {whole.dtype, shape}}, {whole});
  }

  // The parameters vary along the first `axes` axes, of which the outputs come first.
  QuantizedMatrix read(const Dequantized& weights, const Size& outputs, size_t axes) const {
    const int64_t count =
        product({weights.shape.begin(), weights.shape.begin() + static_cast<ptrdiff_t>(axes)}).value();
    const auto as_rows = [&](Array array) {
      array.shape = {outputs.value(), array.element_count() / outputs.value()};
      return array;
    };
    const auto parameter = [&](const std::optional<Elements>& x, float neutral) {
      if (x) return as_rows(floats(*x, weights.shape, axes));
      const Array array = Array::allocate(DType::f32, {count});
      std::ranges::fill(array.mutable_elements<float>(), neutral);
      return as_rows(array);
    };
    NodeId source = weights.codes.node;
    while (!graph_[source].operands.empty()) source = graph_[source].operands[0];
    return {.name = graph_[source].is<Constant>() ? graph_[source].as<Constant>()->name : "",
            .codes = as_rows(elements(weights.codes, weights.shape)),
            .zero_points = parameter(weights.zero_point, 0),
            .scales = parameter(weights.scale, 1),
            .offsets = parameter(weights.offset, 0),
            .dtype = weights.dtype};
  }

  const Graph& graph_;
  std::vector<bool> is_known_;
};

class QuantizedRecognizer {
 public:
  explicit QuantizedRecognizer(const Graph& graph) : graph_(graph), constants_(graph), rewriter_(graph) {}

  std::optional<Graph> run() && {
    rewriter_.apply([&](NodeId, const Node& node) -> std::optional<Value> {
      if (node.is<Gather>()) return lookup(node);
      if (node.type.dtype != DType::f32) return std::nullopt;
      if (node.is(ScalarOp::convert)) return integer_matmul(node);
      if (node.is<Matmul>() || node.is<Conv>()) return float_product(node);
      return std::nullopt;
    });
    return with_merged_views(graph_, std::move(rewriter_).finish());
  }

 private:
  Builder& builder() { return rewriter_.builder(); }

  std::optional<Value> float_product(const Node& node) {
    const std::optional<QuantizedMatrix> weights =
        node.is<Conv>() ? constants_.of_conv(node) : constants_.of_matmul(node);
    if (!weights) return std::nullopt;
    const bool takes_blocks = node.is<Matmul>() && suits_blocks(*weights);
    if (weights->groups() == 1 && !(takes_blocks && fits_four_bits(*weights))) {
      if (const std::optional<Array> codes = signed_codes(*weights))
        return with_int8_weights(node, *weights, *codes);
    }
    if (takes_blocks)
      return block_linear(convert(rewriter_[node.operands[0]], DType::f32), in_blocks(builder(), *weights));
    builder().remark("its weights are dequantised in each call, since no kernel takes their kind of scales");
    return std::nullopt;
  }

  Value with_int8_weights(const Node& node, const QuantizedMatrix& weights, const Array& codes) {
    // A model may apply the scales itself, after the product.
    const bool has_scales = std::ranges::count(weights.scales.elements<float>(), 1.0F) != weights.outputs();
    const Value scales = has_scales
                             ? reshape(builder().constant(weights.name, weights.scales), {weights.outputs()})
                             : builder().fill({DType::f32, {}}, 1);
    const std::optional<Dequantized> x = activations(node);
    const std::optional<Value> sums = x ? sums_of_codes(node, *x, weights.name, codes) : std::nullopt;
    if (!sums) return widening_product(node, rewriter_[node.operands[0]], weights.name, codes) * scales;
    if (!x->scale) return *sums * scales;
    // Scales that are constant fold into one.
    const Value scale = for_each_row(*x, *x->scale);
    return constants_.is_known(x->scale->node) ? *sums * (scale * scales) : *sums * scale * scales;
  }

  // The left operand, if it is codes with one scale for each row of a matrix, or for each image.
  std::optional<Dequantized> activations(const Node& node) const {
    const Shape& shape = graph_[node.operands[0]].type.shape;
    const auto found = find_dequantized(graph_, shape, {node.operands[0], {dense_strides(shape), 0}}, 1);
    return found && !found->offset && found->dtype == DType::f32 ? found : std::nullopt;
  }

  // Of (code - zero point) * weight, if a kernel can take these activations.
  std::optional<Value> sums_of_codes(const Node& node, const Dequantized& x, const std::string& name,
                                     const Array& weights) {
    const auto* conv = node.as<Conv>();
    const std::optional<int64_t> zero = fixed_zero_point(x);
    if (conv != nullptr && is_depthwise(node, graph_[node.operands[0]])) {
      if (zero != 0 && zero != sign_shift) return std::nullopt;  // It pads with a code of 0.
      return widening_product(node, codes_as(x, zero == 0 ? DType::u8 : DType::i8), name, weights);
    }
    const bool pads = conv != nullptr && conv->window.padding != Window().padding;
    if (pads || !x.zero_point)
      return zero ? std::optional(integer_product(node, x, *zero, name, weights)) : std::nullopt;
    // Where the zero point is data and not code, layers of one shape share a kernel.
    const Value shifted = for_each_row(x, *x.zero_point) + static_cast<double>(shift_of(x) - sign_shift);
    return integer_product(node, x, sign_shift, name, weights) -
           shifted * builder().constant(name, sums_along_depth(weights));
  }

  Value integer_product(const Node& node, const Dequantized& x, int64_t zero_point, const std::string& name,
                        const Array& weights) {
    const auto* conv = node.as<Conv>();
    const auto [panels, layout] =
        pack_quantized(weights, conv != nullptr ? conv->groups : 1, Activations::codes);
    const Value left = codes_as(x, DType::u8);
    const Value right = builder().constant(name, panels);
    const Value sums = conv != nullptr ? quantized_conv(left, right, layout, zero_point, conv->window)
                                       : quantized_linear(left, right, layout, zero_point);
    return reshape(sums, node.type.shape);
  }

  // The product as it was, but with int8 weights that its kernel widens.
  Value widening_product(const Node& node, Value left, const std::string& name, const Array& weights) {
    Shape shape = graph_[node.operands[1]].type.shape;
    std::swap(shape.end()[-2], shape.end()[-1]);
    return builder().add(
        node.op, {left, transpose(reshape(builder().constant(name, weights), shape), -2, -1)}, node.type);
  }

  // An integer matmul whose sums become floats. To multiply int8 activations with an instruction for uint8,
  // torchao adds 128 to them, and then subtracts 128 times the sum of each output's weights.
  std::optional<Value> integer_matmul(const Node& conversion) {
    const Node& read = graph_[conversion.operands[0]];
    const Node& source = graph_[source_of(graph_, conversion.operands[0])];
    const bool subtracts = source.is(ScalarOp::sub);
    const Node& node = subtracts ? graph_[source.operands[0]] : source;
    constexpr int64_t deepest_without_overflow = 1 << 16;
    if (!node.is<Matmul>() || !is_integer(node.type.dtype) || byte_size(node.type.dtype) < 4)
      return std::nullopt;
    const std::optional<Dequantized> x = activations(node);
    const std::optional<QuantizedMatrix> weights =
        x && !x->zero_point ? constants_.of_matmul(node) : std::nullopt;
    if (!weights || weights->depth() > deepest_without_overflow) return std::nullopt;
    const std::optional<Array> codes = signed_codes(*weights);
    if (!codes || (subtracts && !(shift_of(*x) == 0 && undoes_sign_shift(source.operands[1], *codes))))
      return std::nullopt;
    const Value sums =
        integer_product(node, *x, subtracts ? sign_shift : shift_of(*x), weights->name, *codes);
    return read.is<View>() ? view(sums, read.type.shape, access_of(read)) : sums;
  }

  bool undoes_sign_shift(NodeId id, const Array& weights) const {
    const Node& node = graph_[id];
    const Access access = access_of(node);
    const NodeId source = source_of(graph_, id);
    if (!constants_.is_known(source) || (node.type.shape[0] != 1 && access.strides[0] != 0)) return false;
    const Array given =
        constants_.floats({source, {{access.strides[1]}, access.offset}}, {node.type.shape[1]}, 1);
    const Array sums = sums_along_depth(weights);
    return std::ranges::equal(given.elements<float>(), sums.elements<float>(), {}, {},
                              [](float sum) { return sum * sign_shift; });
  }

  // Whole rows of a table, as in an embedding.
  std::optional<Value> lookup(const Node& node) {
    const Gather& gather = *node.as<Gather>();
    const Shape& table = graph_[node.operands[0]].type.shape;
    if (!is_float(node.type.dtype) || node.type.dtype == DType::f64 || table.size() != 2 ||
        node.type.shape.empty())
      return std::nullopt;
    Access along_row{Shape(node.type.shape.size()), 0};
    along_row.strides.back() = 1;
    const Value index = rewriter_[node.operands[1]];
    if (gather != Gather{along_row, {{table[0], table[1]}}} || node.type.shape.back() != table[1] ||
        !is_broadcast(index, index.rank() - 1))
      return std::nullopt;
    const std::optional<QuantizedMatrix> weights =
        constants_.matrix(node.operands[0], table[0], table[1], table[1], 1);
    if (!weights || !suits_blocks(*weights)) return std::nullopt;
    const Value indices = reshape(pick(index, -1, 0), {product(without_last(node.type.shape))});
    return convert(reshape(block_rows(in_blocks(builder(), *weights), indices), node.type.shape),
                   node.type.dtype);
  }

  int64_t shift_of(const Dequantized& x) const {
    return graph_[x.codes.node].type.dtype == DType::i8 ? sign_shift : 0;
  }

  // That of the codes as uint8, if it is one constant for all of them.
  std::optional<int64_t> fixed_zero_point(const Dequantized& x) const {
    if (!x.zero_point) return shift_of(x);
    const Node& node = graph_[x.zero_point->node];
    double zero = shift_of(x);
    if (const auto* fill = node.as<Fill>()) {
      zero += is_float(node.type.dtype) ? fill->value.real : static_cast<double>(fill->value.integer);
    } else if (constants_.is_known(x.zero_point->node) && product(node.type.shape) == 1) {
      zero += constants_.floats({x.zero_point->node, {}}, {}, 0).elements<float>()[0];
    } else {
      return std::nullopt;
    }
    return zero == std::trunc(zero) && zero >= 0 && zero <= UINT8_MAX
               ? std::optional(static_cast<int64_t>(zero))
               : std::nullopt;
  }

  // With 128 added or taken away, if they have the other 8-bit dtype. That fuses with their producer.
  Value codes_as(const Dequantized& x, DType dtype) {
    Value codes = rewriter_[x.codes.node];
    if (codes.dtype() != dtype) {
      const Value sign_bit =
          builder().fill_integer({dtype, {}}, dtype == DType::u8 ? sign_shift : -sign_shift);
      codes = pointwise(ScalarOp::bit_xor, {convert(codes, dtype), sign_bit});
    }
    return view(codes, x.shape, x.codes.access);
  }

  // A scale or a zero point of the activations, as float32 that broadcasts to the product's result.
  Value for_each_row(const Dequantized& x, const Elements& parameter) {
    Shape shape(x.shape.size(), 1);
    if (parameter.access.strides[0] != 0) shape[0] = x.shape[0];
    return view(convert(rewriter_[parameter.node], DType::f32), shape, parameter.access);
  }

  const Graph& graph_;
  QuantizedConstants constants_;
  Rewriter rewriter_;
};

}  // namespace

std::optional<Graph> recognize_quantized(const Graph& graph) {
  if (std::ranges::none_of(graph.nodes, [](const Node& node) { return is_byte(node.type.dtype); }))
    return std::nullopt;
  const runtime::DefaultFloatMode float_mode;
  return QuantizedRecognizer(graph).run();
}

}  // namespace wootz::passes
