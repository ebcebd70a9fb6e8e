#pragma once

#include "frontends/pt2/schema.hpp"

namespace wootz::pt2 {

// What to do about a node of this graph whose operator has no lowering, in whole sentences.
std::string_view advice_for(const FxNode& node, const FxGraph& graph);

}  // namespace wootz::pt2
