#pragma once

#include "compiler/ops/math.hpp"
#include "compiler/ops/slicing.hpp"

// Padding with a constant or with a tensor's own elements, and cropping.
namespace wootz::ops {

// One amount for each axis. A negative one crops.
struct Margins {
  Sizes before;
  Sizes after;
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

// One axis of bordered(), for a circle that may go round more than once.
inline Value wound_round(Value x, int axis, const Size& before, const Size& after) {
  Builder& builder = x.builder();
  const Value positions = builder.iota({before + x.extent(axis) + after}) - builder.fill_size({}, before);
  return slices_at(x, axis, remainder(positions, builder.fill_size({}, max(x.extent(axis), 1))));
}

}  // namespace detail

// Whether anything may be added.
inline bool adds_elements(const Margins& margins) {
  const Margins added = detail::positive_part(margins);
  const Sizes none(added.before.size());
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

// As pad_with_constant(), with a tensor of rank 0, but what one end crops may reach into what the other adds.
inline Value pad_with_value(Value x, const Margins& margins, Value value) {
  Layout kept = Layout::dense(x.shape());
  Margins added = margins;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Size end = x.extent(axis) + margins.after[axis];
    const Size total = margins.before[axis] + end;
    x.builder().guard(less_equal(0, total), "negative padding removes no more than there is");
    kept = sliced(kept, axis, -margins.before[axis], end, 1);
    added.before[axis] = min(max(margins.before[axis], 0), total);
    added.after[axis] = total - added.before[axis] - kept.shape[axis];
  }
  x = read_view(x, kept);
  if (const auto* fill = value.node().as<Fill>()) return pad(x, added.before, added.after, fill->value);
  const Value inside = pad(x.builder().fill({DType::boolean, x.shape()}, 1), added.before, added.after);
  return select(inside, pad(x, added.before, added.after), value);
}

// As pad_with_border(), but it always crops first, and a circle goes round as often as it takes.
inline Value crop_and_continue(Value x, const Margins& margins, Border mode) {
  x = detail::cropped(x, margins);
  Margins added = detail::positive_part(margins);
  for (int axis = 0; mode == Border::circular && axis < x.rank(); ++axis) {
    if (always(less_equal(max(added.before[axis], added.after[axis]), x.extent(axis)))) continue;
    x = detail::wound_round(x, axis, added.before[axis], added.after[axis]);
    added.before[axis] = added.after[axis] = 0;
  }
  return detail::bordered(x, added, mode);
}

}  // namespace wootz::ops
