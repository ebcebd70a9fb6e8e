#pragma once

#include "compiler/ops/quantized.hpp"
#include "compiler/precision/layers.hpp"

namespace wootz::precision {

// A layer's weights, as its choice wants them.
struct NarrowWeights {
  // For each operand that becomes 16 bits: all of the constant that it is, or is a view of.
  std::array<std::optional<Array>, 3> halves;
  // Its codes are dropped if they are packed. Those of a depthwise layer or an untied table are not.
  std::optional<Int8Weights> int8;
  std::optional<ops::QuantizedWeights> packed;
};

// One for each layer. A layer whose weights do not fit its precision is made wide.
std::vector<NarrowWeights> narrow_weights(const ir::Graph& graph, std::vector<Layer>& layers);

}  // namespace wootz::precision
