#pragma once

#include "compiler/ir/graph.hpp"
#include "frontends/onnx/dimensions.hpp"

namespace wootz::onnx {

// The symbols of the inputs at one end of whose range some guard always fails, each with the rest of its
// range.
//
// A file states no ranges, so a first import cannot tell that max(height - 1, 0) is height - 1, or that
// min(length, 512) is length. Imported again with these, a model takes the same calls, and a size that it
// computes in two ways has one formula.
DimensionRanges implied_ranges(const ir::Graph& graph);

}  // namespace wootz::onnx
