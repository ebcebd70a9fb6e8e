#pragma once

#include "compiler/ir/graph.hpp"
#include "frontends/onnx/dimensions.hpp"

namespace wootz::onnx {

// A file does not say how small a dimension can be, but the guards of its graph may. This gives a range to
// each symbol whose lowest values they rule out. With those, formulas such as max(height - 1, 0) come out
// simpler.
DimensionRanges raised_ranges(const ir::Graph& graph);

}  // namespace wootz::onnx
