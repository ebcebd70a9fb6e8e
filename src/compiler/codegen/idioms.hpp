#pragma once

#include "compiler/fusion/kernel_shape.hpp"

namespace wootz::codegen {

// Whether a node takes tens of instructions.
bool is_costly(const ir::Node& node);
// Whether a node allows a rough form, and kernels have one.
bool is_rough(const ir::Node& node);

// A conversion to a byte of a float32 that has been clamped to whole numbers which the byte can hold.
struct Saturation {
  ir::NodeId x = ir::no_node;
  ir::NodeId low = ir::no_node;
  ir::NodeId high = ir::no_node;
  bool rounds = false;  // x is rounded to the nearest whole number, and not truncated.
};

// Recognises the parts of a kernel that have a quicker form. None of these forms changes a result.
class Idioms {
 public:
  Idioms(const ir::Graph& graph, const fusion::Kernel& kernel) : graph_(graph), kernel_(kernel) {}

  // The member that an operand stands for, or else the operand. Within a kernel, a view only reshapes a value
  // or repeats it along a row.
  ir::NodeId resolved(ir::NodeId operand) const;
  bool is_member(ir::NodeId id) const;

  // The members and operands that are the same in every iteration, in an order in which they can be computed.
  std::vector<ir::NodeId> uniform_values() const;
  // Whether a step along one axis of the loop nest leaves a value as it is.
  bool is_constant_along(ir::NodeId id, size_t axis) const;
  // The same for all the indices of a Gather or an Update.
  bool indices_are_constant_along(ir::NodeId id, size_t axis) const;
  // Whether a member has such indices, and the kernel does not compute them. They can then be loaded and
  // checked outside the loop along that axis.
  bool has_invariant_indices(ir::NodeId id, size_t axis) const;
  // x, if the node is exp(-x) + 1.
  std::optional<ir::NodeId> logistic_argument(ir::NodeId id) const;
  // x, if the node is x rounded to bfloat16.
  std::optional<ir::NodeId> rounded_to_bf16(ir::NodeId id) const;
  std::optional<Saturation> saturation(ir::NodeId id) const;
  // Whether any NaN in a float32 value is sure to have zeros in its lower half, as those from bfloat16 have.
  bool has_short_nans(ir::NodeId id) const;
  // x, if the node is a 16-bit float, and a costly function of nothing but the 16-bit float x.
  std::optional<ir::NodeId> table_argument(ir::NodeId id) const;

 private:
  const ir::Node* member(ir::NodeId operand, ir::ScalarOp op) const;
  template <class Visit>
  bool all_upstream(ir::NodeId start, const Visit& visit) const;

  const ir::Graph& graph_;
  const fusion::Kernel& kernel_;
};

}  // namespace wootz::codegen
