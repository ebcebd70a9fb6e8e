#include "base/error.hpp"
#include "compiler/ops/shape.hpp"
#include "frontends/pt2/lowering.hpp"
#include "frontends/pt2/ops/axis.hpp"
#include "frontends/pt2/ops/scalar.hpp"

namespace wootz::pt2 {
namespace {

using ir::Size;
using ops::Value;

// One amount for each axis. A negative one crops.
struct Margins {
  std::vector<Size> before;
  std::vector<Size> after;
};

Margins margins_of(AtenCall& c, AtenCall::Name name, int rank) {
  const std::vector<Size> amounts = c.sizes(name);  // In pairs, from the last axis.
  require(amounts.size() % 2 == 0 && std::ssize(amounts) / 2 <= rank, "the padding does not fit the axes");
  Margins margins{std::vector<Size>(rank), std::vector<Size>(rank)};
  for (size_t i = 0; i < amounts.size(); ++i)
    (i % 2 == 0 ? margins.before : margins.after)[rank - 1 - i / 2] = amounts[i];
  return margins;
}

Margins positive_part(Margins margins) {
  for (Size& amount : margins.before) amount = ir::max(amount, 0);
  for (Size& amount : margins.after) amount = ir::max(amount, 0);
  return margins;
}

Value cropped(Value x, const Margins& margins) {
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Size start = ir::max(-margins.before[axis], 0);
    const Size count = x.extent(axis) - start + ir::min(margins.after[axis], 0);
    x.builder().guard(ir::less_equal(0, count), "negative padding removes no more than there is");
    if (count != x.extent(axis)) x = ops::slice(x, axis, start, count);
  }
  return x;
}

// `count` elements to put before or after an axis.
Value border(Value x, int axis, const Size& count, bool before, const std::string& mode) {
  const Size& extent = x.extent(axis);
  if (mode == "replicate") {
    x.builder().guard(ir::less(0, extent), "an axis to replicate is not empty");
    return ops::slice(x, axis, before ? Size(0) : extent - 1, count, 0);
  }
  guard_within(x.builder(), count, 0, mode == "reflect" ? extent - 1 : extent, "the padding");
  if (mode == "reflect") return ops::slice(x, axis, before ? count : ir::max(extent - 2, 0), count, -1);
  require(mode == "circular", "mode='{}' is not supported", escaped(mode));
  return ops::slice(x, axis, before ? extent - count : Size(0), count);
}

Value bordered(Value x, const Margins& margins, const std::string& mode) {
  for (int axis = 0; axis < x.rank(); ++axis) {
    std::vector<Value> parts{x};
    if (margins.before[axis] != 0)
      parts.insert(parts.begin(), border(x, axis, margins.before[axis], true, mode));
    if (margins.after[axis] != 0) parts.push_back(border(x, axis, margins.after[axis], false, mode));
    if (parts.size() > 1) x = ops::concat(parts, axis);
  }
  return x;
}

ir::Scalar padding_value(AtenCall& c) {
  require(c.literal("value").has_value(), "`value` is dynamic, and only a fixed value is supported");
  return scalar(c, "value", c.dtype()).node().as<ir::Fill>()->value;
}

Value padded(AtenCall& c, AtenCall::Name amounts, const std::string& mode) {
  const Value x = c.value("self");
  const Margins margins = margins_of(c, amounts, x.rank());
  const Margins added = positive_part(margins);
  if (mode == "constant") {
    c.ignore({"value"});  // Unless something is added.
    const std::vector<Size> none(x.rank());
    const bool fills = c.has("value") && (added.before != none || added.after != none);
    return ops::pad(cropped(x, margins), added.before, added.after, fills ? padding_value(c) : ir::Scalar());
  }
  require(c.real("value", 0) == 0, "mode='{}' takes no value", escaped(mode));
  // A circle closes on what is left, but a mirror also shows what is cropped.
  return mode == "circular" ? bordered(cropped(x, margins), added, mode)
                            : cropped(bordered(x, added, mode), margins);
}

constexpr Lowering padding_table[] = {
    {"pad constant_pad_nd", [](AtenCall& c) { return padded(c, "pad", c.text("mode", "constant")); }},
    {"_pad_circular", [](AtenCall& c) { return padded(c, "pad", "circular"); }},
    {"reflection_pad1d reflection_pad2d reflection_pad3d",
     [](AtenCall& c) { return padded(c, "padding", "reflect"); }},
    {"replication_pad1d replication_pad2d replication_pad3d",
     [](AtenCall& c) { return padded(c, "padding", "replicate"); }},
};

}  // namespace

std::span<const Lowering> padding_lowerings() { return padding_table; }

}  // namespace wootz::pt2
