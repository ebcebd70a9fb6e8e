#pragma once

#include "frontends/pt2/schema.hpp"

namespace wootz::pt2 {

inline constexpr std::string_view quantization_advice =
    "Wootz reads only some quantised operators, all for integers: quantise that layer with pt2e, with "
    "torchao's "
    "Int8DynamicActivationInt8WeightConfig, Int8DynamicActivationIntxWeightConfig, Int8WeightOnlyConfig or "
    "IntxWeightOnlyConfig, or not at all.";

// Whether an operator's name says that it is for quantised models.
bool is_quantized(std::string_view target);

// What to do about a node of this graph whose operator has no lowering, in whole sentences.
std::string_view advice_for(const FxNode& node, const FxGraph& graph);

}  // namespace wootz::pt2
