#pragma once

#include <cstdint>
#include <span>

namespace wootz {

// Whether two elements of a view may have one address. Axes that interleave count as overlapping.
bool overlaps_itself(std::span<const int64_t> shape, std::span<const int64_t> strides);

}  // namespace wootz
