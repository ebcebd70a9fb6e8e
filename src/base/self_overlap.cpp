#include "base/self_overlap.hpp"

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "base/size_op.hpp"

namespace wootz {

// Each stride, from the smallest, must clear all that the smaller ones reach.
bool overlaps_itself(std::span<const int64_t> shape, std::span<const int64_t> strides) {
  std::vector<std::pair<int64_t, int64_t>> axes;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 0) return false;
    if (shape[axis] > 1) axes.emplace_back(std::abs(strides[axis]), shape[axis]);
  }
  std::ranges::sort(axes);
  int64_t reach = 0;
  for (const auto& [stride, extent] : axes) {
    if (stride <= reach) return true;
    reach = apply(SizeOp::add, reach, apply(SizeOp::multiply, stride, extent - 1));
  }
  return false;
}

}  // namespace wootz
