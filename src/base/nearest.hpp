#pragma once

#include <string_view>
#include <vector>

namespace wootz {

// The candidate that takes the fewest edits to reach from a mistyped name, or empty if there is none.
std::string_view nearest(std::string_view name, const std::vector<std::string_view>& candidates);

}  // namespace wootz
