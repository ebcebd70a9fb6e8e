#include "compiler/ops/selection.hpp"
#include "compiler/ops/counting.hpp"
#include "compiler/ops/reduction.hpp"
#include "compiler/ops/sorting.hpp"
#include "frontends/onnx/ops/elementwise.hpp"
#include "frontends/onnx/ops/movement.hpp"

// Keeping the elements that data chooses.

namespace wootz::onnx {
namespace {

using ir::Size;
using ops::Value;

// ops::nonzero, without measuring what is known.
Value nonzero_coordinates(OnnxCall& c, Value mask) {
  // Before opset 11, exporters wrote a range as the positions of a vector of ones.
  if (mask.rank() == 1 && fill_value(mask).value_or(0) != 0) return c.builder().iota({mask.extent(0), 1});
  const std::optional<Size> count = c.known().known_sizes(count_nonzero(flattened(mask), {0}, false))[0];
  return count ? first_nonzero(mask, *count, 0) : nonzero(mask);
}

Results lower_compress(OnnxCall& c) {
  const Value x = c.has("axis") ? moved_input(c) : flattened(moved_input(c));
  require(c.value(1).rank() == 1, "its condition must be a vector, not {}", c.value(1).type());
  return moved_result(
      c, slices_at(x, c.axis("axis", x.rank(), 0), flattened(nonzero_coordinates(c, c.value(1)))));
}

Results lower_top_k(OnnxCall& c) {
  c.ignore({"sorted"});  // If not, any order will do.
  const Value x = c.value(0);
  const Size k = c.has("k") ? c.integer("k") : c.extent(1);
  return top_k(x, c.axis("axis", x.rank(), -1), k, c.flag("largest", true)).both();
}

Results lower_unique(OnnxCall& c) {
  const Value x = c.has("axis") ? c.value(0) : flattened(c.value(0));
  const int axis = c.axis("axis", x.rank(), 0);
  ops::Unique found = unique(x, axis, true);
  if (!c.flag("sorted", true)) found = by_first_appearance(found, axis);
  return std::vector{found.slices, found.firsts, found.inverse, found.counts};
}

constexpr Lowering selection_table[] = {
    {"NonZero", [](OnnxCall& c) { return transpose(nonzero_coordinates(c, c.value(0)), 0, 1); }},
    {"Compress", lower_compress},
    {"TopK", lower_top_k},
    {"Unique", lower_unique},
};

}  // namespace

std::span<const Lowering> selection_lowerings() { return selection_table; }

}  // namespace wootz::onnx
