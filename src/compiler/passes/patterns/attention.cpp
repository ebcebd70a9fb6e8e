#include <algorithm>

#include "compiler/ops/shape.hpp"
#include "compiler/passes/patterns/patterns.hpp"
#include "compiler/passes/patterns/scores.hpp"
#include "compiler/passes/patterns/softmax.hpp"

namespace wootz::passes::patterns {

using namespace ops;

namespace {

// Attention as a model spells it out. Its matrices are the operands of its two products.
struct Spelled {
  Softmax softmax;
  Scores scores;
  NodeId q;
  NodeId transposed_k;
  NodeId v;
  std::vector<NodeId> inside;  // The nodes that the primitive makes needless.
};

// A batch of matrices as [batch, heads, rows, columns].
struct Split {
  Size batch;
  Size heads;

  Shape of(const Node& matrices) const {
    return {batch, heads, matrices.type.shape.end()[-2], matrices.type.shape.back()};
  }
};

struct Scaled {
  Term term;
  double scale = 1;
};

// Exporters give q and k each the square root of the scale.
Scaled without_scale(const Term& term) {
  const auto literal_factor = [&](const Term& x, const Term& factor) -> std::optional<Scaled> {
    const ScalarOp op = term.node().as<Pointwise>()->op;
    const std::optional<double> number = factor.literal();
    // Nor may it be tiny, or the product of two could vanish.
    if (!number || !is_moderate_factor(ScalarOp::mul, {*number, *number}) ||
        !is_moderate_factor(ScalarOp::div, {*number, *number}))
      return std::nullopt;
    return Scaled{x, op == ScalarOp::mul ? *number : 1 / *number};
  };
  return (term.is(ScalarOp::div) ? literal_factor(term[0], term[1])
                                 : term.either_way(ScalarOp::mul, literal_factor))
      .value_or(Scaled{term});
}

std::vector<NodeId> operands_of(const Spelled& spelled) {
  std::vector<NodeId> operands = {spelled.q, spelled.transposed_k, spelled.v};
  for (const Adjustment& adjustment : spelled.scores.adjustments) {
    operands.push_back(adjustment.operand);
    if (adjustment.condition != no_node) operands.push_back(adjustment.condition);
  }
  return operands;
}

// The views that would have to be copied.
std::vector<NodeId> obstacles_to(const Split& split, const Graph& graph, const Spelled& spelled) {
  std::vector<NodeId> obstacles;
  for (const NodeId id : operands_of(spelled)) {
    const bool is_matrix = id == spelled.q || id == spelled.transposed_k || id == spelled.v;
    const Term term(graph, id, split.of(graph[is_matrix ? id : spelled.scores.product]));
    const NodeId obstacle = (is_matrix ? without_scale(term).term : term).obstacle();
    if (obstacle != no_node) obstacles.push_back(obstacle);
  }
  return obstacles;
}

// The model's own heads if its softmax has four axes. Otherwise those that take the fewest copies.
Split choose_split(const Graph& graph, const Spelled& spelled) {
  const Shape& scores = graph[spelled.scores.product].type.shape;
  const Shape& own = spelled.softmax.exponentials.node().type.shape;
  const Size count = product(without_last(scores, 2));
  if (own.size() == 4 && own[0] * own[1] == count) return {own[0], own[1]};

  // The primitive writes each query's heads side by side, which suits a model that has its values so.
  const Split all_heads = {1, count};
  const Sizes strides = Term(graph, spelled.v, all_heads.of(graph[spelled.v])).access().strides;
  std::vector<Split> splits = {estimate(strides[1]) < estimate(strides[2]) ? all_heads : Split{count, 1}};
  for (const NodeId obstacle : obstacles_to(all_heads, graph, spelled)) {
    Size batch = 1;
    for (const Size& extent : graph[obstacle].type.shape) {
      batch = batch * extent;
      if (const std::optional<Size> heads = exact_quotient(count, batch)) splits.push_back({batch, *heads});
    }
  }
  return std::ranges::min(splits, {},
                          [&](const Split& split) { return obstacles_to(split, graph, spelled).size(); });
}

// Each head is a task of the primitive, where tiny products become loops over the whole batch. Those are
// twice as quick at 4 x 4 scores, and slower from 8 x 8 on.
bool has_tiny_heads(const Shape& scores) {
  constexpr int64_t most_scores = 16;
  constexpr int64_t fewest_heads = 64;
  return (scores.end()[-2] * scores.back()).range().max <= most_scores &&
         estimate(product(without_last(scores, 2))) >= fewest_heads;
}

std::variant<Spelled, Declined> check_attention(Context& context, NodeId id, const Softmax& softmax) {
  const Graph& graph = context.graph();
  const Shape& weights = softmax.logits.shape();
  if (softmax.sums.broadcast_axes() != std::vector{static_cast<int>(weights.size()) - 1})
    return Declined{"its softmax is not along the keys"};
  const Node& product = graph[context.product_in(softmax.logits.id())];
  if (!softmax.logits.is_whole() ||
      !std::equal(weights.end() - 2, weights.end(), product.type.shape.end() - 2))
    return Declined{"its scores are rearranged between the two products"};
  if (has_tiny_heads(weights)) return Declined{"its heads are too small to repay a task each"};
  std::variant<Scores, Declined> scores = find_scores(context, softmax.logits.id());
  if (const auto* declined = std::get_if<Declined>(&scores)) return *declined;

  Spelled spelled{softmax, std::get<Scores>(std::move(scores)), product.operands[0], product.operands[1],
                  graph[id].operands[1]};
  if (context.is_fixed(spelled.transposed_k) || context.is_fixed(spelled.v))
    return Declined{"its keys or values are weights, which a matmul reads packed"};
  const std::optional<std::vector<NodeId>> inside = context.private_stretch(spelled.scores.product, id);
  if (!inside || std::ranges::find_first_of(*inside, operands_of(spelled)) != inside->end())
    return Declined{"its scores or weights are read elsewhere too"};
  spelled.inside = *inside;
  return spelled;
}

Value build_attention(Context& context, const Spelled& spelled) {
  const Graph& graph = context.graph();
  const Split split = choose_split(graph, spelled);
  const auto heads_of = [&](NodeId id) { return Term(graph, id, split.of(graph[id])); };
  const Scaled q = without_scale(heads_of(spelled.q));
  const Scaled k = without_scale(heads_of(spelled.transposed_k));
  for (const NodeId id : spelled.inside) context.absorb(id);

  const auto [scale, queries, mask] = build_adjustments(context, spelled.scores, context.value_of(q.term),
                                                        split.of(graph[spelled.scores.product]));
  std::vector<Value> operands = {queries, transpose(context.value_of(k.term), 2, 3),
                                 context.value_of(heads_of(spelled.v))};
  if (mask) operands.push_back(*mask);
  const Attention op{.scale = static_cast<float>(scale * q.scale * k.scale),
                     .keeps_nan = spelled.softmax.zeroes == Softmax::Zeroes::nothing,
                     .drops_nan = spelled.softmax.zeroes == Softmax::Zeroes::nan,
                     .replaces_below = spelled.scores.replaces_below};
  const Shape shape = {split.batch, queries.extent(2), split.heads, operands[2].extent(3)};
  return transpose(context.builder().add(op, operands, {DType::f32, shape}), 1, 2);
}

}  // namespace

Replacement attention(Context& context, NodeId id) {
  const Graph& graph = context.graph();
  const auto is_plain_product = [&](NodeId product) {
    return product != no_node && graph[product].op == Op(Matmul{}) && graph[product].type.dtype == DType::f32;
  };
  if (!graph[id].is<Matmul>() || !is_plain_product(id)) return std::nullopt;
  Term weights(graph, graph[id].operands[0]);
  const bool is_rounded = weights.is(ScalarOp::convert) && weights[0].is(ScalarOp::convert);
  if (is_rounded) weights = weights[0][0];
  const std::optional<Softmax> softmax = as_guarded_softmax(weights);
  if (!softmax || !is_plain_product(context.product_in(softmax->logits.id()))) return std::nullopt;

  // Each operator on 16-bit floats rounds its result, and the primitive would not.
  const std::variant<Spelled, Declined> found =
      is_rounded ? Declined{"its weights are rounded to 16 bits"} : check_attention(context, id, *softmax);
  if (const auto* spelled = std::get_if<Spelled>(&found)) return build_attention(context, *spelled);
  context.builder().remark("it does not become one step of attention, since " +
                           std::get<Declined>(found).reason);
  return std::nullopt;
}

}  // namespace wootz::passes::patterns
