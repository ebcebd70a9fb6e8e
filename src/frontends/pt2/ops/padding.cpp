#include "compiler/ops/padding.hpp"
#include "base/error.hpp"
#include "frontends/pt2/lowering.hpp"
#include "frontends/pt2/ops/scalar.hpp"

namespace wootz::pt2 {
namespace {

using ir::Size;
using ir::Sizes;
using ops::Border;
using ops::Value;

ops::Margins margins_of(AtenCall& c, AtenCall::Name name) {
  const int rank = c.tensor("self").rank();
  const Sizes amounts = c.sizes(name);  // In pairs, from the last axis.
  require(amounts.size() % 2 == 0 && std::ssize(amounts) / 2 <= rank, "the padding does not fit the axes");
  ops::Margins margins{Sizes(rank), Sizes(rank)};
  for (size_t i = 0; i < amounts.size(); ++i)
    (i % 2 == 0 ? margins.before : margins.after)[rank - 1 - i / 2] = amounts[i];
  return margins;
}

ir::Scalar padding_value(AtenCall& c) {
  require(c.literal("value").has_value(), "`value` is dynamic, and only a fixed value is supported");
  return scalar(c, "value", c.dtype()).node().as<ir::Fill>()->value;
}

Value bordered(AtenCall& c, AtenCall::Name amounts, Border mode) {
  return ops::pad_with_border(c.value("self"), margins_of(c, amounts), mode);
}

Results padded(AtenCall& c) {
  if (const std::string mode = c.text("mode", "constant"); mode != "constant") {
    require(c.real("value", 0) == 0, "mode='{}' takes no value", escaped(mode));
    return bordered(c, "pad",
                    c.named<Border>("mode", {{"reflect", Border::reflect},
                                             {"replicate", Border::replicate},
                                             {"circular", Border::circular}}));
  }
  c.ignore({"value"});  // Unless something is added.
  const ops::Margins margins = margins_of(c, "pad");
  const bool fills = c.has("value") && ops::adds_elements(margins);
  return ops::pad_with_constant(c.value("self"), margins, fills ? padding_value(c) : ir::Scalar());
}

constexpr Lowering padding_table[] = {
    {"pad constant_pad_nd", padded},
    {"_pad_circular", [](AtenCall& c) { return bordered(c, "pad", Border::circular); }},
    {"reflection_pad1d reflection_pad2d reflection_pad3d",
     [](AtenCall& c) { return bordered(c, "padding", Border::reflect); }},
    {"replication_pad1d replication_pad2d replication_pad3d",
     [](AtenCall& c) { return bordered(c, "padding", Border::replicate); }},
};

}  // namespace

std::span<const Lowering> padding_lowerings() { return padding_table; }

}  // namespace wootz::pt2
