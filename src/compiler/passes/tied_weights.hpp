#pragma once

#include <functional>
#include <optional>

#include "compiler/ops/builder.hpp"

// A language model's output projection is often its embedding table, transposed. A product reads its weights
// only in panels, so the lookup reads those too: a row of the table is one column of one panel.

namespace wootz::passes {

// The weights of a matmul, as a view of a constant.
struct Projection {
  const Array* data;
  ir::Shape shape;  // [depth, columns]
  ir::Access access;
  bool is_paired = false;  // Once it is packed.
};

// The matrix whose whole columns a node picks by index, if it is a Gather from a constant.
std::optional<Projection> looked_up_columns(const ir::Graph& graph, const ir::Node& node);

// The projections that some graph of a module also looks up. They must be neither scaled nor merged with
// others, or they would be stored twice.
class TiedWeights {
 public:
  explicit TiedWeights(const ir::Module& module) : module_(module) {}
  // The one that a Matmul multiplies by or a Gather looks up, or null.
  const Projection* find(const ir::Graph& graph, const ir::Node& node) const;

 private:
  const ir::Module& module_;
  mutable std::optional<std::vector<Projection>> projections_;  // Found at the first question.
};

// What such a Gather reads, from the projection's dense panels. Within a panel, columns are `column_stride`
// apart, and the element at each depth is position(depth) further on.
ops::Value lookup_in_panels(const ir::Node& node, ops::Value panels, ops::Value index, int64_t column_stride,
                            const std::function<int64_t(int64_t depth)>& position);

}  // namespace wootz::passes
