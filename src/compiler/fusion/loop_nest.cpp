#include "compiler/fusion/loop_nest.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace wootz::fusion {

using namespace ir;

bool LoopNest::cut(const Size& outside) {
  if (std::ranges::find(cuts_, outside) != cuts_.end()) return true;
  const auto next =
      std::ranges::find_if(cuts_, [&](const Size& cut) { return !exact_quotient(outside, cut); });
  if (next != cuts_.end() && !exact_quotient(*next, outside)) return false;
  cuts_.insert(next, outside);
  return true;
}

bool LoopNest::admit(const Shape& shape, const Sizes& strides) {
  Size outside = 1;
  for (const StridedAxis& axis : coalesce(shape, strides)) {
    outside = outside * axis.extent;
    if (!cut(outside)) return false;
  }
  return true;
}

Shape LoopNest::extents() const {
  Shape extents;
  for (size_t i = 1; i < cuts_.size(); ++i) extents.push_back(divisible_part(cuts_[i], cuts_[i - 1]));
  return extents;
}

size_t LoopNest::axes_outside(const Size& cut) const {
  const auto found = std::ranges::find(cuts_, cut);
  invariant(found != cuts_.end(), "the loop nest has this cut");
  return found - cuts_.begin();
}

Sizes LoopNest::strides_of(const Shape& shape, const Sizes& strides) const {
  Sizes result;
  Size outside = 1;
  for (const StridedAxis& axis : coalesce(shape, strides)) {
    outside = outside * axis.extent;
    while (result.size() < axes_outside(outside)) {
      result.push_back(axis.stride * divisible_part(outside, cuts_[result.size() + 1]));
    }
  }
  result.resize(cuts_.size() - 1);
  return result;
}

}  // namespace wootz::fusion
