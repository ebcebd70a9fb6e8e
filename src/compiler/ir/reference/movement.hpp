#pragma once

#include <optional>

#include "base/array.hpp"
#include "compiler/ir/scalar_op.hpp"

// The primitives that move elements, with every size known. They throw Error for a position outside a tensor.

namespace wootz::ir::reference {

using Extents = std::vector<int64_t>;

// An ir::Access with its sizes evaluated.
struct Layout {
  Extents strides;
  int64_t offset = 0;
};

// An ir::IndexedAxis with its sizes evaluated, and its operand.
struct Index {
  Array values;
  int64_t extent = 0;
  int64_t stride = 0;
  bool wraps = false;
};

// `element` has one element.
Array fill(const Array& element, const Extents& shape);
// A dense range of `source` shares its memory.
Array view(const Array& source, const Extents& shape, const Layout& layout);
Array gather(const Array& source, const Extents& shape, const Layout& layout,
             const std::vector<Index>& indices);
Array update(const Array& base, const Array& values, const Layout& layout, const std::vector<Index>& indices,
             std::optional<ScalarOp> combiner);
Array concat(const std::vector<Array>& parts, const Extents& shape, int axis);
Array pad(const Array& source, const Extents& shape, const Extents& before, const Array& element);

}  // namespace wootz::ir::reference
