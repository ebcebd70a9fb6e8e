// A quantised model puts a dequantisation before every operator and a quantisation after it, even if the
// operator only moves elements. Both are functions of one number, and there are only 256 codes. So what they
// do together is found by trying them all, however a framework spells them.

#include <algorithm>
#include <numeric>

#include "compiler/ir/access.hpp"
#include "compiler/ir/interpreter.hpp"
#include "compiler/ir/node_traits.hpp"
#include "compiler/ops/affine_quantization.hpp"
#include "compiler/ops/window.hpp"
#include "compiler/passes/constant_values.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/passes/quantized_constants.hpp"
#include "compiler/passes/rewriter.hpp"
#include "compiler/passes/widening.hpp"
#include "runtime/cpu/float_mode.hpp"

namespace wootz::passes {

using namespace ops;

namespace {

// Pointwise nodes, each of which reads the one before and single constants.
struct Chain {
  NodeId start = no_node;  // What the first reads.
  std::vector<NodeId> nodes;
};

Array every_code(DType dtype) {
  const Array codes = Array::allocate(dtype, {UINT8_MAX + 1});
  std::iota(codes.mutable_elements<uint8_t>().begin(), codes.mutable_elements<uint8_t>().end(), 0);
  return codes;
}

class CodeMover {
 public:
  explicit CodeMover(const Graph& graph) : graph_(graph), constants_(graph), rewriter_(graph) {}

  std::optional<Graph> run() && {
    rewriter_.apply([&](NodeId id, const Node& node) -> std::optional<Value> {
      if (constants_.is_known(id)) return std::nullopt;
      if (node.is<Pad>()) return padded_codes(node);
      return node.is(ScalarOp::convert) && is_byte(node.type.dtype) ? without_round_trip(id) : std::nullopt;
    });
    return with_merged_views(graph_, std::move(rewriter_).finish());
  }

 private:
  // What is found on the way from a quantisation back to the codes that it comes from.
  struct Search {
    Chain quantization;
    int visits_left = 128;
    bool takes_maximum = false;
    std::vector<std::pair<double, double>> samples;  // Each value that can be moved, with its new code.
  };

  bool is_single_constant(NodeId id) const {
    const NodeId source = source_of(graph_, id);
    return graph_[id].is<Fill>() || (constants_.is_known(source) && product(graph_[source].type.shape) == 1);
  }

  // The longest that ends in a node, and goes no further back than codes.
  Chain chain_to(NodeId id) const {
    constexpr size_t longest = 24;
    Chain chain{id};
    while (chain.nodes.size() < longest &&
           (chain.nodes.empty() || !is_byte(graph_[chain.start].type.dtype))) {
      const Node& node = graph_[chain.start];
      if (!node.is<Pointwise>() || node.is(ScalarOp::copy) || checks_divisor(node)) break;
      const auto varies = [&](NodeId operand) { return !is_single_constant(operand); };
      if (std::ranges::count_if(node.operands, varies) != 1) break;
      chain.nodes.insert(chain.nodes.begin(), chain.start);
      chain.start = *std::ranges::find_if(node.operands, varies);
    }
    return chain;
  }

  // With arrays at compile time, or with values in the new graph. `single` gives a constant in the shape of
  // `x`.
  template <class T, class Single, class Apply>
  T through(const Chain& chain, T x, const Single& single, const Apply& apply) const {
    for (const NodeId id : chain.nodes) {
      std::vector<T> operands;
      for (const NodeId operand : graph_[id].operands)
        operands.push_back(is_single_constant(operand) ? single(source_of(graph_, operand)) : x);
      x = apply(graph_[id], operands);
    }
    return x;
  }

  Array evaluated(const Chain& chain, const Array& x) const {
    const Shape shape = type_of(x).shape;
    const auto single = [&](NodeId id) {
      const Type type{graph_[id].type.dtype, shape};
      if (graph_[id].is<Fill>()) return evaluate({.op = graph_[id].op, .type = type}, {});
      return evaluate({.op = View{{Shape(shape.size()), 0}}, .type = type}, {constant_value(graph_, id)});
    };
    return through(chain, x, single, [&](const Node& node, const std::vector<Array>& operands) {
      return evaluate({.op = node.op, .type = {node.type.dtype, shape}}, operands);
    });
  }

  Value applied(const Chain& chain, Value x) {
    Builder& builder = rewriter_.builder();
    const auto single = [&](NodeId id) {
      if (graph_[id].is<Fill>()) return builder.add(graph_[id].op, {}, {graph_[id].type.dtype, x.shape()});
      return view(rewriter_[id], x.shape(), {Shape(x.rank()), 0});
    };
    return through(chain, x, single, [&](const Node& node, const std::vector<Value>& operands) {
      return builder.add(node.op, operands, {node.type.dtype, x.shape()});
    });
  }

  static bool changes_no_code(const Array& before, const Array& after) {
    return before.dtype == after.dtype &&
           std::ranges::equal(before.elements<uint8_t>(), after.elements<uint8_t>());
  }

  // Gives the codes of these values.
  Array sample(Search& search, const Array& values) const {
    const auto as_doubles = [](const Array& x) {
      const auto converted = [](const Array& from, DType dtype) {
        return from.dtype == dtype
                   ? from
                   : evaluate({.op = Pointwise{ScalarOp::convert}, .type = {dtype, type_of(from).shape}},
                              {from});
      };
      return converted(converted(x, wide_dtype(x.dtype)), DType::f64);
    };
    Array codes = evaluated(search.quantization, values);
    const Array pair[] = {as_doubles(values), as_doubles(codes)};
    for (int64_t i = 0; i < values.element_count(); ++i)
      search.samples.emplace_back(pair[0].elements<double>()[i], pair[1].elements<double>()[i]);
    return codes;
  }

  std::optional<Value> without_round_trip(NodeId id) {
    Search search{chain_to(id)};
    const NodeId start = search.quantization.start;
    if (start == id) return std::nullopt;  // It converts one constant, repeated to a symbolic size.
    if (is_byte(graph_[start].type.dtype)) {
      const Array codes = every_code(graph_[start].type.dtype);
      return changes_no_code(codes, evaluated(search.quantization, codes)) ? std::optional(rewriter_[start])
                                                                           : std::nullopt;
    }
    const std::optional<Value> codes = quantized_first(search, start, false);
    if (!codes || !search.takes_maximum) return codes;
    // A maximum may come after a function that keeps the order.
    if (std::ranges::any_of(search.samples, [](const auto& pair) { return std::isnan(pair.first); }))
      return std::nullopt;
    std::ranges::sort(search.samples);
    return std::ranges::is_sorted(search.samples, {}, &std::pair<double, double>::second) ? codes
                                                                                          : std::nullopt;
  }

  // The quantisation of a node that only moves dequantised codes, done before they are moved. `is_part` says
  // that only some of them are wanted, so that it would be more work to change them all.
  std::optional<Value> quantized_first(Search& search, NodeId id, bool is_part) {
    const Node& node = graph_[id];
    if (--search.visits_left < 0) return std::nullopt;
    const auto* reduction = node.as<Reduce>();
    const bool is_maximum =
        reduction != nullptr && reduction->op == ScalarOp::max &&
        product(spatial(graph_[node.operands[0]].type.shape, reduction->axes)).range().min > 0;
    const bool moves = node.is<View>() || node.is(ScalarOp::copy) || node.is<Pad>() || node.is<Concat>();
    if (!moves && !is_maximum) return requantized(search, id, is_part);
    search.takes_maximum |= is_maximum;

    std::vector<Value> operands;
    for (const NodeId operand : node.operands) {
      const bool shrinks = node.is<View>() &&
                           estimate(product(node.type.shape)) < estimate(product(graph_[operand].type.shape));
      const std::optional<Value> codes = quantized_first(search, operand, is_part || shrinks);
      if (!codes) return std::nullopt;
      operands.push_back(*codes);
    }
    Op op = node.op;
    if (auto* pad = std::get_if<Pad>(&op))
      pad->value = first_element(
          sample(search, evaluate({.op = Fill{pad->value}, .type = {node.type.dtype, {}}}, {})));
    return rewriter_.builder().add(op, operands, {operands[0].dtype(), node.type.shape});
  }

  std::optional<Value> requantized(Search& search, NodeId id, bool is_part) {
    const Chain dequantization = chain_to(id);
    const DType dtype = graph_[dequantization.start].type.dtype;
    if (!is_byte(dtype)) return std::nullopt;
    const Array before = every_code(dtype);
    const Value codes = rewriter_[dequantization.start];
    if (changes_no_code(before, sample(search, evaluated(dequantization, before)))) return codes;
    return is_part ? std::nullopt
                   : std::optional(applied(search.quantization, applied(dequantization, codes)));
  }

  // Zeros around dequantised codes are the same as zero points around the codes.
  std::optional<Value> padded_codes(const Node& node) {
    const Pad& padding = *node.as<Pad>();
    const DType dtype = node.type.dtype;
    if (padding.value != Scalar{} || (dtype != DType::f32 && dtype != DType::i32)) return std::nullopt;
    const Shape& shape = graph_[node.operands[0]].type.shape;
    const auto x = find_dequantized(graph_, shape, {node.operands[0], {dense_strides(shape), 0}}, 0);
    if (!x || x->offset || x->dtype != DType::f32) return std::nullopt;
    const double scale = x->scale ? constants_.number(x->scale->node).value_or(0) : 1;
    const std::optional<int64_t> zero = x->zero_point ? constants_.fixed_code(*x->zero_point, *x) : 0;
    if (!(scale > 0 && std::isfinite(scale)) || !(zero || constants_.is_one_code(*x->zero_point, *x)))
      return std::nullopt;

    const auto number = [&](const Elements& parameter) {
      return convert(view(rewriter_[parameter.node], {}, {{}, parameter.access.offset}), dtype);
    };
    const Value codes = view(rewriter_[x->codes.node], shape, x->codes.access);
    Value padded = convert(zero ? pad(codes, padding.before, padding.after, {.integer = *zero})
                                : pad_codes(codes, padding.before, padding.after, number(*x->zero_point)),
                           dtype);
    if (x->zero_point) padded = padded - number(*x->zero_point);
    return x->scale ? padded * number(*x->scale) : padded;
  }

  const Graph& graph_;
  QuantizedConstants constants_;
  Rewriter rewriter_;
};

}  // namespace

std::optional<Graph> move_codes(const Graph& graph) {
  if (std::ranges::none_of(graph.nodes, [](const Node& node) { return is_byte(node.type.dtype); }))
    return std::nullopt;
  const runtime::DefaultFloatMode float_mode;
  return CodeMover(graph).run();
}

}  // namespace wootz::passes
