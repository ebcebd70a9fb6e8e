// ONNX's MatMulInteger and ConvInteger give int32, to which a model may add a bias before it converts the
// sums and scales them. The kernels for codes sum in int32 too, but hand float32 to their epilogues.

#include <algorithm>

#include "base/dtype_limits.hpp"
#include "compiler/ir/access.hpp"
#include "compiler/ir/interpreter.hpp"
#include "compiler/ops/conv_as_matmul.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/ops/shape.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/passes/rewriter.hpp"
#include "compiler/passes/views.hpp"
#include "compiler/passes/widening.hpp"

namespace wootz::passes {

using namespace ops;

namespace {

constexpr int64_t largest_term = int64_t{UINT8_MAX} * UINT8_MAX;

bool is_int32_product(const Node& node) {
  return node.type.dtype == DType::i32 &&
         (node.is<Conv>() || (node.is<Matmul>() && !node.as<Matmul>()->packed));
}

// The most that anything does with an integer value.
enum class IntegerUse : uint8_t { as_float, after_addition, exact };

std::vector<IntegerUse> find_integer_uses(const Graph& graph) {
  std::vector<IntegerUse> uses(graph.size());
  for (const Output& output : graph.outputs) uses[output.value] = IntegerUse::exact;
  for (const Write& write : graph.writes) uses[write.value] = IntegerUse::exact;
  for (const NodeId id : graph.backwards()) {
    const Node& node = graph[id];
    if (node.is(ScalarOp::convert) && node.type.dtype == DType::f32) continue;
    const IntegerUse own = only_moves(node)         ? IntegerUse::as_float
                           : node.is(ScalarOp::add) ? IntegerUse::after_addition
                                                    : IntegerUse::exact;
    for (const NodeId operand : node.operands) uses[operand] = std::max({uses[operand], uses[id], own});
  }
  return uses;
}

class IntegerProductLowerer {
 public:
  explicit IntegerProductLowerer(const Graph& graph)
      : graph_(graph),
        uses_(find_integer_uses(graph)),
        is_fixed_(find_fixed(graph)),
        floats_(graph.size()),
        rewriter_(graph) {}

  std::optional<Graph> run() && {
    rewriter_.apply([&](NodeId id, const Node& node) -> std::optional<Value> {
      if (is_int32_product(node)) return lowered(id, node);
      if (node.is(ScalarOp::mul)) return with_scale_as_weight(node);
      if (node.operands.size() != 1 || !floats_[node.operands[0]]) return std::nullopt;
      const Value sums = floats_[node.operands[0]].value();
      if (node.is(ScalarOp::convert) && node.type.dtype == DType::f32) return sums;
      if (node.is<View>()) floats_[id] = view(sums, node.type.shape, access_of(node));
      return std::nullopt;
    });
    return with_merged_views(graph_, std::move(rewriter_).finish());
  }

 private:
  std::optional<Value> lowered(NodeId id, const Node& node) {
    const std::vector<Value> operands = rewriter_.operands_of(node);
    const int64_t deepest = (must_be_exact(id) ? 1 << 24 : INT32_MAX) / largest_term;
    const bool has_codes =
        std::ranges::all_of(node.operands, [&](NodeId x) { return is_difference_of_codes(x); });
    if (has_codes && operands[1].extent(-2).range().max <= deepest) {
      const Value sums = rewriter_.builder().add(
          node.op, {convert(operands[0], DType::f32), convert(operands[1], DType::f32)},
          {DType::f32, node.type.shape});
      floats_[id] = sums;
      return convert(round(sums), DType::i32);
    }
    if (const auto* conv = node.as<Conv>()) return conv_as_matmul(operands[0], operands[1], conv->window);
    return std::nullopt;
  }

  const Node& beneath_moves(NodeId id) const {
    while (only_moves(graph_[id])) id = graph_[id].operands[0];
    return graph_[id];
  }

  DType dtype_behind(const Node& node) const {
    return node.is(ScalarOp::convert) ? graph_[node.operands[0]].type.dtype : DType::i32;
  }

  // A matmul of bare int8, as `_int_mm` is, has its zero points added afterwards. They cancel most of a sum,
  // which would leave its rounding.
  bool must_be_exact(NodeId id) const {
    const Node& node = graph_[id];
    const auto is_bare = [&](NodeId x) { return dtype_behind(beneath_moves(x)) == DType::i8; };
    const bool may_cancel = node.is<Matmul>() && std::ranges::all_of(node.operands, is_bare);
    return uses_[id] >= (may_cancel ? IntegerUse::after_addition : IntegerUse::exact);
  }

  // Whether each element is an 8-bit integer, or one less another of the same dtype.
  bool is_difference_of_codes(NodeId id) const {
    const Node& node = beneath_moves(id);
    if (!node.is(ScalarOp::sub)) return is_byte(dtype_behind(node));
    const DType codes = dtype_behind(beneath_moves(node.operands[0]));
    const Node& zero_point = beneath_moves(node.operands[1]);
    if (!is_byte(codes)) return false;
    return zero_point.is<Fill>() ? fits(codes, static_cast<double>(zero_point.as<Fill>()->value.integer))
                                 : dtype_behind(zero_point) == codes;
  }

  // The literal that scales a layer's sums, or the scale of its activations, differs in every layer. As a
  // weight it stays out of the code, so layers of one shape share their kernels.
  std::optional<Value> with_scale_as_weight(const Node& node) {
    if (node.type.dtype != DType::f32) return std::nullopt;
    for (const size_t i : {0, 1}) {
      const NodeId scaled = node.operands[i];
      const Node& scale = graph_[node.operands[1 - i]];
      const bool is_sums =
          graph_[scaled].is(ScalarOp::convert) && graph_[graph_[scaled].operands[0]].type.dtype == DType::i32;
      if (!scale.is<Fill>() || is_fixed_[scaled] || !(is_sums || product(node.type.shape) == 1)) continue;
      return rewriter_[scaled] *
             rewriter_.builder().constant("", evaluate({.op = scale.op, .type = {DType::f32, {}}}, {}));
    }
    return std::nullopt;
  }

  const Graph& graph_;
  std::vector<IntegerUse> uses_;
  std::vector<bool> is_fixed_;
  std::vector<std::optional<Value>> floats_;  // For sums, and views of them: the same as float32.
  Rewriter rewriter_;
};

}  // namespace

std::optional<Graph> lower_integer_products(const Graph& graph) {
  if (std::ranges::none_of(graph.nodes, is_int32_product)) return std::nullopt;
  return IntegerProductLowerer(graph).run();
}

}  // namespace wootz::passes
