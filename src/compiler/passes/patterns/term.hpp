#pragma once

#include <optional>

#include "compiler/ir/graph.hpp"

namespace wootz::passes::patterns {

// A node's elements as a loop over some shape reads them, seen through views and copies. So a pattern is
// written like its formula, however the model reshapes and broadcasts in between.
class Term {
 public:
  Term(const ir::Graph& graph, ir::NodeId id) : Term(graph, id, graph[id].type.shape) {}
  // The node, reshaped.
  Term(const ir::Graph& graph, ir::NodeId id, const ir::Shape& shape)
      : Term(graph, id, shape, {dense_strides(shape), 0}) {}

  ir::NodeId id() const { return id_; }
  const ir::Node& node() const { return (*graph_)[id_]; }
  const ir::Shape& shape() const { return shape_; }
  const ir::Access& access() const { return access_; }
  // The view at which it stopped because strides cannot follow it, or no_node.
  ir::NodeId obstacle() const { return obstacle_; }

  bool is(ir::ScalarOp op) const { return node().is(op); }
  // Whether it is a literal float, and the nearest to `number` in its dtype.
  bool is(double number) const;
  std::optional<double> literal() const;
  // Whether it has all of its node's elements, in their order.
  bool is_whole() const;
  // Those along which it repeats one element.
  std::vector<int> broadcast_axes() const;

  // An operand of a Pointwise.
  Term operator[](size_t index) const { return {*graph_, node().operands[index], shape_, access_}; }
  // x, if this is x reduced by `op` along the broadcast axes.
  std::optional<Term> reduced(ir::ScalarOp op) const;
  // Gives the first result of match(a, b), for both orders of the operands of `op`.
  template <class Match>
  std::invoke_result_t<Match, Term, Term> either_way(ir::ScalarOp op, const Match& match) const {
    if (!is(op)) return {};
    const Term a = (*this)[0];
    const Term b = (*this)[1];
    if (auto found = match(a, b)) return found;
    return match(b, a);
  }

  // Whether they are the same elements.
  bool operator==(const Term& other) const;

 private:
  Term(const ir::Graph& graph, ir::NodeId id, ir::Shape shape, ir::Access access);

  const ir::Graph* graph_;
  ir::NodeId id_;
  ir::NodeId obstacle_ = ir::no_node;
  ir::Shape shape_;
  ir::Access access_;
};

struct Quotient {
  Term dividend;
  Term divisor;
};
// a / b, or a times 1 / b.
std::optional<Quotient> as_quotient(const Term& term);

}  // namespace wootz::passes::patterns
