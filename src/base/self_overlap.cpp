#include "base/self_overlap.hpp"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "base/size_op.hpp"

namespace wootz {

// Each stride must clear all that the smaller ones reach. A call checks this, so it allocates nothing.
bool overlaps_itself(std::span<const int64_t> shape, std::span<const int64_t> strides) {
  if (std::ranges::count(shape, 0) != 0) return false;
  const auto order = [&](size_t axis) { return std::pair(std::abs(strides[axis]), axis); };
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    int64_t reach = 0;
    for (size_t inner = 0; inner < shape.size(); ++inner) {
      if (order(inner) < order(axis))
        reach =
            apply(SizeOp::add, reach, apply(SizeOp::multiply, std::abs(strides[inner]), shape[inner] - 1));
    }
    if (shape[axis] > 1 && std::abs(strides[axis]) <= reach) return true;
  }
  return false;
}

}  // namespace wootz
