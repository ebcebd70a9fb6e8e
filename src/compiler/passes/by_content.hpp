#pragma once

#include <string_view>

namespace wootz::passes {

// Orders weights by their bytes. Those that differ do so early, so this reads less of them than a hash would.
struct ByContent {
  bool operator()(std::string_view a, std::string_view b) const {
    return a.size() != b.size() ? a.size() < b.size() : a.data() != b.data() && a < b;
  }
};

}  // namespace wootz::passes
