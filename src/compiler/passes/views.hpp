#pragma once

#include "compiler/ops/builder.hpp"

// What several passes do with views.

namespace wootz::passes {

// `x`, in the form that merge_views promises.
ops::Value merged(ops::Value x);

// `x`, copied if its elements are not consecutive in memory.
ops::Value dense(ops::Value x);

// Whether all elements along an axis are the same one.
bool is_broadcast(ops::Value x, int axis);
// Whether a node is a view with such an axis.
bool repeats_elements(const ir::Node& node);
// `x` in a shape that has size 1 along some of the axes that are broadcast.
ops::Value with_fewer_repeats(ops::Value x, const ir::Shape& shape);
// `x` with size 1 along those of its first `axes` axes that are broadcast.
ops::Value without_broadcasts(ops::Value x, int axes);

// [batch..., k, n] to [batch..., panels, k, panel_width]. A matrix that the batch shares is packed once.
ops::Value in_panels(ops::Value matrices);
// The same for an even k, to the paired [batch..., panels, k / 2, 2 * panel_width].
ops::Value in_paired_panels(ops::Value matrices);
// Whether the right operand of a Matmul is packed that way.
bool takes_pairs(const ir::Type& left, DType right);

// For each node, whether it depends on no input or state.
std::vector<bool> find_fixed(const ir::Graph& graph);
// Whether a node is a Constant or a view of one.
bool is_weight(const ir::Graph& graph, ir::NodeId id);
// Whether a node is a Fill, or a weight that varies only along its last axis.
bool is_per_column(const ir::Graph& graph, ir::NodeId id);
// The first row of such a tensor.
ops::Value first_row(ops::Value x);

}  // namespace wootz::passes
