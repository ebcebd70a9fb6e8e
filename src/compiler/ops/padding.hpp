#pragma once

#include "compiler/ops/shape.hpp"

// Padding with a constant or with a tensor's own elements, and cropping.
namespace wootz::ops {

// One amount for each axis. A negative one crops.
struct Margins {
  std::vector<Size> before;
  std::vector<Size> after;
};

// What continues an axis.
enum class Border : uint8_t {
  reflect,    // Its mirror image, without the last element.
  replicate,  // Its last element.
  circular,   // Its other end.
};

namespace detail {

inline Margins positive_part(Margins margins) {
  for (Size& amount : margins.before) amount = max(amount, 0);
  for (Size& amount : margins.after) amount = max(amount, 0);
  return margins;
}

inline Value cropped(Value x, const Margins& margins) {
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Size start = max(-margins.before[axis], 0);
    const Size count = x.extent(axis) - start + min(margins.after[axis], 0);
    x.builder().guard(less_equal(0, count), "negative padding removes no more than there is");
    if (count != x.extent(axis)) x = slice(x, axis, start, count);
  }
  return x;
}

// `count` elements to put before or after an axis.
inline Value border(Value x, int axis, const Size& count, bool before, Border mode) {
  const Size& extent = x.extent(axis);
  if (mode == Border::replicate) {
    x.builder().guard(less(0, extent), "an axis to replicate is not empty");
    return slice(x, axis, before ? Size(0) : extent - 1, count, 0);
  }
  guard_within(x.builder(), count, 0, mode == Border::reflect ? extent - 1 : extent, "the padding");
  if (mode == Border::reflect) return slice(x, axis, before ? count : max(extent - 2, 0), count, -1);
  return slice(x, axis, before ? extent - count : Size(0), count);
}

// From `axis` on. Each region comes straight from `x`, so the result is written in one pass.
inline Value bordered(Value x, const Margins& margins, Border mode, int axis = 0) {
  if (axis == x.rank()) return x;
  std::vector<Value> parts{x};
  if (margins.before[axis] != 0)
    parts.insert(parts.begin(), border(x, axis, margins.before[axis], true, mode));
  if (margins.after[axis] != 0) parts.push_back(border(x, axis, margins.after[axis], false, mode));
  for (Value& part : parts) part = bordered(part, margins, mode, axis + 1);
  return parts.size() > 1 ? concat(parts, axis) : parts[0];
}

}  // namespace detail

// Whether anything may be added.
inline bool adds_elements(const Margins& margins) {
  const Margins added = detail::positive_part(margins);
  const std::vector<Size> none(added.before.size());
  return added.before != none || added.after != none;
}

inline Value pad_with_constant(Value x, const Margins& margins, Scalar value) {
  const Margins added = detail::positive_part(margins);
  return pad(detail::cropped(x, margins), added.before, added.after, value);
}

inline Value pad_with_border(Value x, const Margins& margins, Border mode) {
  const Margins added = detail::positive_part(margins);
  // A circle closes on what is left, but a mirror also shows what is cropped.
  return mode == Border::circular ? detail::bordered(detail::cropped(x, margins), added, mode)
                                  : detail::cropped(detail::bordered(x, added, mode), margins);
}

}  // namespace wootz::ops
