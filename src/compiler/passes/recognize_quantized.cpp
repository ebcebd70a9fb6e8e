// A quantised model dequantises its weights, and perhaps its activations, and then multiplies floats. Here
// the products get the codes instead:
//
//   Weights                                Activations   Product
//   8 bits, with a scale for each output   codes         QuantizedProduct, with the scales in its epilogue
//   the same                               floats        Matmul or Conv of int8 weights, likewise
//   4 bits, or any other of a matrix       any           BlockMatmul, which expands the weights to floats
//
// Zero points become corrections: that of the activations times the sum of each output's weights, and those
// of the weights times the sum of each row or window. What is left dequantises in each call, since folding
// does not widen a large constant.

#include <algorithm>
#include <numeric>

#include "base/joined.hpp"
#include "compiler/ir/access.hpp"
#include "compiler/ops/affine_quantization.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/ops/quantized.hpp"
#include "compiler/ops/shape.hpp"
#include "compiler/ops/window.hpp"
#include "compiler/passes/depthwise.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/passes/quantized_constants.hpp"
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
    if (!(takes_blocks && fits_four_bits(*weights))) {
      const std::optional<SignedCodes> codes = signed_codes(*weights);
      if (const auto product = codes ? with_int8_weights(node, *weights, *codes) : std::nullopt)
        return product;
    }
    if (takes_blocks)
      return block_linear(convert(rewriter_[node.operands[0]], DType::f32), in_blocks(builder(), *weights));
    builder().remark("its weights are dequantised in each call, since no kernel takes their kind of scales");
    return std::nullopt;
  }

  std::optional<Value> with_int8_weights(const Node& node, const QuantizedMatrix& weights,
                                         const SignedCodes& codes) {
    const std::optional<Dequantized> x = activations(node);
    const std::optional<Value> sums = x ? sums_of_differences(node, *x, weights.name, codes) : std::nullopt;
    if (!sums && codes.zero_points) return std::nullopt;
    // A model may apply the scales itself, after the product.
    const bool has_scales = std::ranges::count(weights.scales.elements<float>(), 1.0F) != weights.outputs();
    const Value scales = has_scales
                             ? reshape(builder().constant(weights.name, weights.scales), {weights.outputs()})
                             : builder().fill({DType::f32, {}}, 1);
    if (!sums) return widening_product(node, rewriter_[node.operands[0]], weights.name, codes.codes) * scales;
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

  // Of (code - zero point) * (weight - zero point), if a kernel can take these activations.
  std::optional<Value> sums_of_differences(const Node& node, const Dequantized& x, const std::string& name,
                                           const SignedCodes& weights) {
    if (!weights.zero_points) return sums_of_codes(node, x, name, weights.codes);
    // These come first, so that the product is first to be offered the epilogue.
    const Value totals = window_sums(node, x);
    const std::optional<Value> sums = sums_of_codes(node, x, name, weights.codes);
    return sums ? std::optional(*sums - totals * builder().constant(name, *weights.zero_points))
                : std::nullopt;
  }

  // Of code - zero point over each row or window, as float32 that broadcasts to the product's result.
  Value window_sums(const Node& node, const Dequantized& x) {
    const auto* conv = node.as<Conv>();
    const int64_t groups = conv != nullptr ? conv->groups : 1;
    const Size channels = floor_divide(x.shape.back(), groups);
    const Value codes = reshape(view(rewriter_[x.codes.node], x.shape, x.codes.access),
                                joined(without_last(x.shape), {groups, channels}));
    Value sums = convert(reduce(ScalarOp::add, convert(codes, DType::i32), {-1}, false), DType::f32);
    if (x.zero_point) sums = sums - for_each_row(x, *x.zero_point) * size_as(builder(), channels, DType::f32);
    if (conv == nullptr) return sums;
    const Slides slides = {slide_of(conv->window, 0), slide_of(conv->window, 1)};
    sums = move_axis(reduce(ScalarOp::add, sliding_windows(move_axis(sums, 3, 1), slides), {-2, -1}, false),
                     1, 3);
    if (groups == 1) return sums;
    const Shape each_filter = joined(sums.shape(), {floor_divide(node.type.shape[3], groups)});
    return reshape(broadcast_to(unsqueeze(sums, 4), each_filter), node.type.shape);
  }

  // Of (code - zero point) * weight, if a kernel can take these activations.
  std::optional<Value> sums_of_codes(Node node, const Dequantized& x, const std::string& name,
                                     const Array& weights) {
    auto* conv = std::get_if<Conv>(&node.op);
    const bool pads = conv != nullptr && conv->window.padding != Window().padding;
    const std::optional<int64_t> zero = fixed_zero_point(x);
    const bool is_by_channel = conv != nullptr && is_depthwise(node, graph_[node.operands[0]]);
    // That kernel pads with a code of 0.
    if (is_by_channel && (zero == 0 || zero == sign_shift))
      return widening_product(node, codes_as(x, zero == 0 ? DType::u8 : DType::i8), name, weights);
    Value codes = codes_as(x, DType::u8);
    if (!x.zero_point || (pads && zero && !is_by_channel))
      return integer_product(node, codes, zero.value(), name, weights);

    // Where the zero point is data and not code, layers of one shape share a kernel.
    const Value zero_point = for_each_row(x, *x.zero_point) + static_cast<double>(shift_of(x));
    if (pads) {
      if (!zero && !constants_.is_one_code(*x.zero_point, x)) return std::nullopt;
      const Shape border = {0, conv->window.padding[0], conv->window.padding[1], 0};
      codes = zero ? pad(codes, border, border, {.integer = *zero})
                   : pad_codes(codes, border, border, zero_point);
      conv->window.padding = {};
    }
    const Value weight_sums = builder().constant(name, sums_along_depth(weights));
    if (is_by_channel) return widening_product(node, codes, name, weights) - zero_point * weight_sums;
    return integer_product(node, codes, sign_shift, name, weights) - (zero_point - sign_shift) * weight_sums;
  }

  Value integer_product(const Node& node, Value codes, int64_t zero_point, const std::string& name,
                        const Array& weights) {
    const auto* conv = node.as<Conv>();
    const auto [panels, layout] =
        pack_quantized(weights, conv != nullptr ? conv->groups : 1, Activations::codes);
    const Value right = builder().constant(name, panels);
    const Value sums = conv != nullptr ? quantized_conv(codes, right, layout, zero_point, conv->window)
                                       : quantized_linear(codes, right, layout, zero_point);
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
    const std::optional<SignedCodes> right = signed_codes(*weights);
    if (!right || right->zero_points) return std::nullopt;
    if (subtracts && !(shift_of(*x) == 0 && undoes_sign_shift(source.operands[1], right->codes)))
      return std::nullopt;
    const Value sums = integer_product(node, codes_as(*x, DType::u8), subtracts ? sign_shift : shift_of(*x),
                                       weights->name, right->codes);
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
    const bool wraps = !gather.indexed.empty() && gather.indexed[0].wraps;
    if (gather != Gather{along_row, {{table[0], table[1], wraps}}} || node.type.shape.back() != table[1] ||
        !is_broadcast(index, index.rank() - 1))
      return std::nullopt;
    const std::optional<QuantizedMatrix> weights =
        constants_.matrix(node.operands[0], table[0], table[1], table[1], 1);
    if (!weights || !suits_blocks(*weights)) return std::nullopt;
    Value indices = reshape(pick(index, -1, 0), {product(without_last(node.type.shape))});
    if (wraps) {
      const auto rows = static_cast<double>(weights->outputs());
      indices = select((indices < 0) & (indices > -rows - 1), indices + rows, indices);
    }
    return convert(reshape(block_rows(in_blocks(builder(), *weights), indices), node.type.shape),
                   node.type.dtype);
  }

  int64_t shift_of(const Dequantized& x) const {
    return graph_[x.codes.node].type.dtype == DType::i8 ? sign_shift : 0;
  }

  // That of the codes as uint8, if it is one constant for all of them.
  std::optional<int64_t> fixed_zero_point(const Dequantized& x) const {
    if (!x.zero_point) return shift_of(x);
    const std::optional<int64_t> zero = constants_.fixed_code(*x.zero_point, x);
    return zero ? std::optional(*zero + shift_of(x)) : std::nullopt;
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
