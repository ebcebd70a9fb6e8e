#pragma once

#include <string_view>

namespace wootz::ir::text {

// The first line of the text is these two. Every release reads all earlier versions.
inline constexpr std::string_view magic = "wootz-ir";
inline constexpr int version = 2;

}  // namespace wootz::ir::text
