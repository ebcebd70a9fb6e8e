#include "compiler/passes/patterns/term.hpp"

#include "compiler/ir/access.hpp"
#include "compiler/ir/scalar.hpp"

namespace wootz::passes::patterns {

using namespace ir;

Term::Term(const Graph& graph, NodeId id, Shape shape, Access access)
    : graph_(&graph), id_(id), shape_(std::move(shape)), access_(std::move(access)) {
  constexpr int most_views = 8;  // So that a term takes constant time.
  for (int seen = 0; seen < most_views; ++seen) {
    const NodeId next = is(ScalarOp::copy) ? node().operands[0] : id_;
    const Node& view = graph[next];
    if (!view.is<View>()) return;
    std::optional<Access> both = shape_ == view.type.shape && is_whole()
                                     ? access_of(view)
                                     : compose(shape_, access_, view.type.shape, access_of(view));
    if (!both) {
      obstacle_ = next;
      return;
    }
    id_ = view.operands[0];
    access_ = std::move(*both);
  }
}

std::optional<double> Term::literal() const {
  const auto* fill = node().as<Fill>();
  if (fill == nullptr || !is_float(node().type.dtype)) return std::nullopt;
  return fill->value.real;
}

bool Term::is(double number) const { return literal() == make_scalar(node().type.dtype, number).real; }

bool Term::is_whole() const {
  return access_.offset == 0 && is_dense(shape_, access_.strides) &&
         product(shape_) == product(node().type.shape);
}

std::vector<int> Term::broadcast_axes() const {
  std::vector<int> axes;
  for (int axis = 0; axis < std::ssize(shape_); ++axis) {
    if (access_.strides[axis] == 0 && shape_[axis] != 1) axes.push_back(axis);
  }
  return axes;
}

std::optional<Term> Term::reduced(ScalarOp op) const {
  const auto* reduce = node().as<Reduce>();
  if (reduce == nullptr || reduce->op != op) return std::nullopt;
  const Shape& source = (*graph_)[node().operands[0]].type.shape;
  const Size row = product({source.end() - reduce->axes, source.end()});
  Access access{access_.strides, access_.offset * row};
  Size length = 1;
  for (size_t axis = shape_.size(); axis-- > 0;) {
    Size& stride = access.strides[axis];
    const bool is_in_row = stride == 0;
    stride = is_in_row ? length : stride * row;
    if (is_in_row) length = length * shape_[axis];
  }
  if (length != row) return std::nullopt;
  return Term(*graph_, node().operands[0], shape_, std::move(access));
}

bool Term::operator==(const Term& other) const {
  return id_ == other.id_ && access_.offset == other.access_.offset &&
         coalesce(shape_, access_.strides) == coalesce(other.shape_, other.access_.strides);
}

std::optional<Quotient> as_quotient(const Term& term) {
  if (term.is(ScalarOp::div)) return Quotient{term[0], term[1]};
  return term.either_way(ScalarOp::mul, [](const Term& a, const Term& b) -> std::optional<Quotient> {
    if (!b.is(ScalarOp::div) || !b[0].is(1)) return std::nullopt;
    return Quotient{a, b[1]};
  });
}

}  // namespace wootz::passes::patterns
