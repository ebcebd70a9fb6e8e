// Exporters write slices and windows as gathers and scatters whose indices count along an axis.

#include "base/error.hpp"
#include "compiler/ir/access.hpp"
#include "compiler/ops/shape.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/passes/rewriter.hpp"

namespace wootz::passes {

using namespace ops;

namespace {

Access plus_multiple(Access sum, const Access& term, const Size& factor) {
  for (size_t axis = 0; axis < sum.strides.size(); ++axis)
    sum.strides[axis] = sum.strides[axis] + term.strides[axis] * factor;
  sum.offset = sum.offset + term.offset * factor;
  return sum;
}

// The access whose positions are the elements of an int64 tensor, if that is made of few enough iotas.
std::optional<Access> as_positions(Value x, int depth = 5) {
  const Node& node = x.node();
  const Access zeros = {Sizes(x.rank(), 0), 0};
  if (node.is<Iota>()) return Access{dense_strides(x.shape()), 0};
  if (const auto* fill = node.as<Fill>()) return Access{zeros.strides, fill->value.integer};
  if (const auto* fill = node.as<FillSize>()) return Access{zeros.strides, fill->value};
  const bool is_linear = node.is<View>() || node.is(ScalarOp::copy) || node.is(ScalarOp::add) ||
                         node.is(ScalarOp::sub) || node.is(ScalarOp::mul);
  if (!is_linear || depth == 0) return std::nullopt;

  std::optional<Access> a = as_positions(x.operand(0), depth - 1);
  if (!a || node.is(ScalarOp::copy)) return a;
  if (node.is<View>()) return compose(x.shape(), access_of(node), x.operand(0).shape(), *a);
  const std::optional<Access> b = as_positions(x.operand(1), depth - 1);
  if (!b) return std::nullopt;
  if (!node.is(ScalarOp::mul)) return plus_multiple(*a, *b, node.is(ScalarOp::add) ? 1 : -1);
  if (b->strides == zeros.strides) return plus_multiple(zeros, *a, b->offset);
  return a->strides == zeros.strides ? std::optional(plus_multiple(zeros, *b, a->offset)) : std::nullopt;
}

std::optional<Access> safe_positions(Value index, const Size& extent) {
  try {
    const std::optional<Access> positions = as_positions(index);
    return positions && stays_within(index.shape(), *positions, extent) ? positions : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;  // The arithmetic overflows, which tensors do by wrapping.
  }
}

// Moves what it can from the indices, which are the last operands, into the access.
template <class Indexing>
Indexing with_fewer_indices(Indexing op, std::vector<Value>& operands) {
  const size_t first = operands.size() - op.indexed.size();
  for (size_t i = op.indexed.size(); i-- > 0;) {
    const std::optional<Access> positions = safe_positions(operands[first + i], op.indexed[i].extent);
    if (!positions) continue;
    op.access = plus_multiple(op.access, *positions, op.indexed[i].stride);
    op.indexed.erase(op.indexed.begin() + static_cast<ptrdiff_t>(i));
    operands.erase(operands.begin() + static_cast<ptrdiff_t>(first + i));
  }
  return op;
}

// Only if no index is left, since kernels share out a scatter by its indices.
std::optional<Value> resolve_update(const Update& update, std::vector<Value> operands) {
  const Update plain = with_fewer_indices(update, operands);
  if (update.indexed.empty() || !plain.indexed.empty() || plain.accumulates) return std::nullopt;
  std::vector<StridedAxis> axes;
  for (size_t axis = 0; axis < plain.access.strides.size(); ++axis)
    axes.push_back({operands[1].shape()[axis], plain.access.strides[axis]});
  if (!is_one_to_one(axes)) return std::nullopt;
  return ops::update(operands[0], operands[1], plain.access);
}

std::optional<Value> resolve_node(Builder& builder, const Node& node, const std::vector<Value>& operands) {
  if (const auto* update = node.as<Update>()) return resolve_update(*update, operands);
  const auto* gather = node.as<Gather>();
  // Later passes narrow, share and tie the tables that are looked up.
  if (gather == nullptr || operands[0].node().is<Constant>()) return std::nullopt;
  std::vector<Value> kept = operands;
  const Gather fewer = with_fewer_indices(*gather, kept);
  if (kept.size() == operands.size()) return std::nullopt;
  return fewer.indexed.empty() ? view(kept[0], node.type.shape, fewer.access)
                               : builder.add(fewer, kept, node.type);
}

}  // namespace

std::optional<Graph> resolve_indices(const Graph& graph) { return rewrite(graph, resolve_node); }

}  // namespace wootz::passes
