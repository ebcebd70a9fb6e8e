#pragma once

#include "compiler/options.hpp"
#include "wootz/precision_report.hpp"

// What a precision makes of each layer, and the error that each adds.

namespace wootz::inspect {

// The CPU's pass that applies the precision. A GPU's makes the same choices.
inline constexpr std::string_view narrowing_pass = "narrow-precision";

// Options with which a compile lists its choices in `layers`, which must outlive them.
compiler::Options listing_layers(compiler::Options options, std::vector<LayerPrecision>& layers);

// The layers of an entry point, the greatest error first. A compile with these options had the IR `wide` just
// before it narrowed it, and listed `chosen`. The entry point is interpreted twice, whatever its layers.
std::vector<LayerPrecision> rank_layers(const ir::Module& wide, size_t entry,
                                        const std::vector<Array>& inputs, const compiler::Options& options,
                                        const std::vector<LayerPrecision>& chosen);

// The modules of the few layers that add far more error than the others, from ranked layers.
std::vector<std::string> worth_keeping_wide(const std::vector<LayerPrecision>& ranked);

}  // namespace wootz::inspect
