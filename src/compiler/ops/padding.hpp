#pragma once

#include "compiler/ops/formula.hpp"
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

// One axis of bordered(), for a mirror or a circle that may go round more than once.
inline Value bordered_repeatedly(Value x, int axis, const Size& before, const Size& after, Border mode) {
  Builder& builder = x.builder();
  const Size& extent = x.extent(axis);
  const Value period = builder.fill_size({}, max(mode == Border::reflect ? 2 * extent - 2 : extent, 1));
  const Value phase =
      remainder(builder.iota({before + extent + after}) - builder.fill_size({}, before), period);
  return slices_at(x, axis, mode == Border::reflect ? minimum(phase, period - phase) : phase);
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

// pad_with_constant(), with a tensor of rank 0.
inline Value pad_with_value(Value x, const Margins& margins, Value value) {
  if (const auto* fill = value.node().as<Fill>()) return pad_with_constant(x, margins, fill->value);
  const Value inside = pad_with_constant(x.builder().fill({DType::boolean, x.shape()}, 1), margins, {});
  return select(inside, pad_with_constant(x, margins, {}), value);
}

// As NumPy pads, after cropping: a mirror or a circle repeats as often as it takes. Only a mirror of fixed
// width must fit an axis whose size is not fixed, since copying regions is much quicker than looking up each
// element.
inline Value crop_and_continue(Value x, const Margins& margins, Border mode) {
  x = detail::cropped(x, margins);
  Margins added = detail::positive_part(margins);
  for (int axis = 0; mode != Border::replicate && axis < x.rank(); ++axis) {
    const Size widest = max(added.before[axis], added.after[axis]);
    const Size fits = less_equal(widest + (mode == Border::reflect ? 1 : 0), x.extent(axis));
    if (widest == 0 || always(fits) || (mode == Border::reflect && widest.is_static() && fits != 0)) continue;
    x = detail::bordered_repeatedly(x, axis, added.before[axis], added.after[axis], mode);
    added.before[axis] = added.after[axis] = 0;
  }
  return detail::bordered(x, added, mode);
}

}  // namespace wootz::ops
