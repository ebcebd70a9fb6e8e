#pragma once

#include "compiler/precision/layers.hpp"

namespace wootz::precision {

// Needs no data. Where a norm's weight makes a few channels far larger than the rest, and an int8 layer's
// weights for them hardly vary, the layer reads those channels scaled down and its weights take the scale on.
// A table that is tied to them follows.
void shrink_outliers(const ir::Graph& graph, std::vector<Layer>& layers);

}  // namespace wootz::precision
