#pragma once

#include "compiler/precision/layers.hpp"

namespace wootz::precision {

// Runs the calibration samples through an entry point, and estimates what rounding would cost each int8
// layer. It then reads codes with fixed scales, keeps rounding its operand at run time, or falls back to
// bfloat16.
void apply_calibration(const ir::Graph& entry, std::vector<Layer>& layers, const Request& request);

}  // namespace wootz::precision
