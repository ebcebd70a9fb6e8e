#pragma once

#include <variant>

#include "compiler/passes/patterns/context.hpp"

// What attention does to its scores between q k^T and the softmax.

namespace wootz::passes::patterns {

// Ends the sentence "it does not become one step of attention, since ...".
struct Declined {
  std::string reason;
};

// Its nodes have one element for each score, in the same order.
struct Adjustment {
  ir::ScalarOp op;  // add, sub, mul, div or select.
  ir::NodeId operand;
  // Of a select, which keeps the score where this equals `keeps_if`.
  ir::NodeId condition = ir::no_node;
  bool keeps_if = true;
};

struct Scores {
  ir::NodeId product = ir::no_node;
  std::vector<Adjustment> adjustments;  // In the order in which they apply.
  float replaces_below = -HUGE_VALF;    // For ir::Attention.
};

// Whether a factor can change places in a product without an overflow that the model would not have had.
bool is_moderate_factor(ir::ScalarOp op, Interval factor);

// Needs context.product_in(logits).
std::variant<Scores, Declined> find_scores(Context& context, ir::NodeId logits);

// The adjustments as the primitive takes them.
struct ScalesAndMask {
  double scale = 1;
  ops::Value queries;  // With the factors that are not literals.
  std::optional<ops::Value> mask;
};
// `shape` is that of the scores, [batch, heads, queries, keys].
ScalesAndMask build_adjustments(Context& context, const Scores& scores, ops::Value queries,
                                const ir::Shape& shape);

}  // namespace wootz::passes::patterns
