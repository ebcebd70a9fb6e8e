#include <algorithm>
#include <cmath>

#include "compiler/ir/access.hpp"
#include "compiler/ops/math.hpp"
#include "compiler/ops/shape.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/passes/rewriter.hpp"
#include "compiler/passes/tied_weights.hpp"
#include "compiler/passes/views.hpp"

namespace wootz::passes {

using namespace ops;

namespace {

// A value that is contraction * scale + shift, column by column.
struct Affine {
  NodeId contraction = no_node;
  std::optional<Value> scale;
  std::optional<Value> shift;
  Origin origin = Origin::none;
};

// Folding must not make an infinity or a NaN that the model would not have had, nor hide one.
bool is_moderate(const Graph& graph, NodeId id) {
  const auto moderate = [](double value) { return std::abs(value) < 0x1p32; };
  const Node& source = graph[source_of(graph, id)];
  if (const auto* fill = source.as<Fill>()) return moderate(fill->value.real);
  return std::ranges::all_of(source.as<Constant>()->data.elements<float>(), moderate);
}

bool has_foldable_weights(const Graph& graph, const Node& node) {
  if (const auto* conv = node.as<Conv>()) return !conv->packed && is_weight(graph, node.operands[1]);
  const auto* matmul = node.as<Matmul>();
  return matmul != nullptr && !matmul->packed && node.type.shape.size() == 2 &&
         node.type.dtype == DType::f32 && is_weight(graph, node.operands[1]);
}

// The values that go on to be scaled column by column, through nothing but shifts and views.
std::vector<bool> find_scaled(const Graph& graph) {
  std::vector<bool> scaled(graph.size());
  for (const NodeId id : graph.backwards()) {
    const Node& node = graph[id];
    if (node.is<View>() && scaled[id]) scaled[node.operands[0]] = true;
    if (!node.is(ScalarOp::mul) && !(node.is(ScalarOp::add) && scaled[id])) continue;
    for (const size_t i : {0, 1}) {
      if (is_per_column(graph, node.operands[1 - i])) scaled[node.operands[i]] = true;
    }
  }
  return scaled;
}

class ScaleFolder {
 public:
  explicit ScaleFolder(const Graph& graph)
      : graph_(graph), rewriter_(graph), uses_(count_uses(graph)), affine_(graph.size()) {}

  std::optional<Graph> run(const TiedWeights& tied) && {
    const std::vector<bool> scaled = find_scaled(graph_);
    rewriter_.apply([&](NodeId id, const Node& node) {
      if (scaled[id] && has_foldable_weights(graph_, node) && tied.find(graph_, node) == nullptr)
        affine_[id] = {.contraction = id, .origin = node.origin};
      for (size_t i = 0; i < node.operands.size() && affine_[id].contraction == no_node; ++i) {
        affine_[id] = extended(node, i);
      }
      return merged(affine_[id].scale ? rebuilt(affine_[id], node.type.shape) : rewriter_.clone(node));
    });
    return std::move(rewriter_).finish();
  }

 private:
  // What `node` makes of its operand, if that is affine and has no other use.
  Affine extended(const Node& node, size_t operand) {
    const NodeId from = node.operands[operand];
    Affine affine = affine_[from];
    if (affine.contraction == no_node) return {};
    const auto declined = [&](std::string_view reason) {
      if (node.is(ScalarOp::mul) && is_per_column(graph_, node.operands[1 - operand])) {
        rewriter_.builder().remark(fmt::format("its scale is not folded into the weights, since {}", reason));
      }
      return Affine{};
    };
    if (uses_[from] != 1) return declined("the unscaled result is used too");
    if (is_reshape(node, graph_[from])) {
      const bool keeps_columns =
          !node.type.shape.empty() && node.type.shape.back() == graph_[from].type.shape.back();
      return keeps_columns ? affine : Affine{};
    }
    if (!node.is(ScalarOp::add) && !node.is(ScalarOp::mul)) return {};
    const NodeId other = node.operands[1 - operand];
    if (!is_per_column(graph_, other)) return {};
    if (!is_moderate(graph_, other)) return declined("it is huge or not finite");
    affine.origin = graph_.provenance->merge(affine.origin, node.origin);

    const Value row = first_row(rewriter_[other]);
    if (node.is(ScalarOp::add)) {
      affine.shift = affine.shift ? *affine.shift + row : row;
      return affine;
    }
    const NodeId weights = graph_[affine.contraction].operands[1];
    const DType dtype = graph_[weights].type.dtype;
    if (dtype != DType::f32)
      return declined(fmt::format("they have {} bits, and would be rounded again", 8 * byte_size(dtype)));
    if (!affine.scale && !is_moderate(graph_, weights)) return declined("they are huge or not finite");
    affine.scale = affine.scale ? *affine.scale * row : row;
    if (affine.shift) affine.shift = *affine.shift * row;
    return affine;
  }

  Value rebuilt(const Affine& affine, const Shape& shape) {
    const Node& node = graph_[affine.contraction];
    Builder& builder = rewriter_.builder();
    builder.set_origin(affine.origin);
    Value weights = rewriter_[node.operands[1]];
    Shape columns = weights.shape();
    columns[columns.size() - 2] = 1;
    weights = weights * reshape(affine.scale.value(), columns);
    const Value sums = builder.add(node.op, {rewriter_[node.operands[0]], weights}, node.type);
    return reshape(affine.shift ? sums + *affine.shift : sums, shape);
  }

  const Graph& graph_;
  Rewriter rewriter_;
  std::vector<uint32_t> uses_;
  std::vector<Affine> affine_;
};

}  // namespace

std::optional<Graph> fold_scales(const Graph& graph, const PassContext& context) {
  return with_merged_views(graph, ScaleFolder(graph).run(TiedWeights(context.module)));
}

}  // namespace wootz::passes
