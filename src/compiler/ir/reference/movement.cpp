#include "compiler/ir/reference/movement.hpp"

#include <algorithm>
#include <cstring>

#include "base/error.hpp"
#include "base/size_op.hpp"
#include "compiler/ir/reference/scalar.hpp"

namespace wootz::ir::reference {
namespace {

bool is_empty(const Extents& shape) { return std::ranges::find(shape, 0) != shape.end(); }

Layout dense(const Extents& shape) {
  Extents strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis > 1; --axis) {
    strides[axis - 2] = apply(SizeOp::multiply, strides[axis - 1], shape[axis - 1]);
  }
  return {strides, 0};
}

int64_t advance(int64_t position, int64_t steps, int64_t stride) {
  return apply(SizeOp::add, position, apply(SizeOp::multiply, steps, stride));
}

void check_position(int64_t position, const Array& array) {
  require(position >= 0 && position < array.element_count(), "position {} is outside a tensor of {} elements",
          position, array.element_count());
}

void check_bounds(const Array& array, const Extents& shape, const Layout& layout) {
  int64_t lowest = layout.offset;
  int64_t highest = layout.offset;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    int64_t& end = layout.strides[axis] < 0 ? lowest : highest;
    end = advance(end, shape[axis] - 1, layout.strides[axis]);
  }
  check_position(lowest, array);
  check_position(highest, array);
}

// One loop of a copy, with the strides of the target and the source.
struct Loop {
  int64_t count = 1;
  int64_t to = 1;
  int64_t from = 1;
};

// As few loops as possible, but at least two. The innermost is last.
std::vector<Loop> coalesce(const Extents& shape, const Layout& to, const Layout& from) {
  std::vector<Loop> loops(2);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const Loop loop{shape[axis], to.strides[axis], from.strides[axis]};
    if (loop.count == 1) continue;
    Loop& outer = loops.back();
    if (outer.count == 1 || (outer.to == loop.count * loop.to && outer.from == loop.count * loop.from)) {
      outer = {outer.count * loop.count, loop.to, loop.from};
    } else {
      loops.push_back(loop);
    }
  }
  return loops;
}

template <int64_t Width>
void copy_plane(std::byte* to, const std::byte* from, Loop rows, Loop columns) {
  if (columns.to == 1 && columns.from == 1) {
    for (int64_t row = 0; row < rows.count; ++row) {
      std::memcpy(to + row * rows.to * Width, from + row * rows.from * Width, columns.count * Width);
    }
    return;
  }
  // A transposition goes in narrow strips, so that it uses all of each cache line that it reads.
  const int64_t strip = std::abs(rows.from) < std::abs(columns.from) ? 16 : columns.count;
  for (int64_t first = 0; first < columns.count; first += strip) {
    const int64_t last = std::min(first + strip, columns.count);
    for (int64_t row = 0; row < rows.count; ++row) {
      for (int64_t column = first; column < last; ++column) {
        std::memcpy(to + (row * rows.to + column * columns.to) * Width,
                    from + (row * rows.from + column * columns.from) * Width, Width);
      }
    }
  }
}

void copy_loops(std::byte* to, const std::byte* from, std::span<const Loop> loops, int64_t width) {
  if (loops.size() > 2) {
    for (int64_t i = 0; i < loops[0].count; ++i) {
      copy_loops(to + i * loops[0].to * width, from + i * loops[0].from * width, loops.subspan(1), width);
    }
    return;
  }
  switch (width) {
    case 1: return copy_plane<1>(to, from, loops[0], loops[1]);
    case 2: return copy_plane<2>(to, from, loops[0], loops[1]);
    case 4: return copy_plane<4>(to, from, loops[0], loops[1]);
    case 8: return copy_plane<8>(to, from, loops[0], loops[1]);
    default: unreachable();
  }
}

// target[to(c)] = source[from(c)] for each coordinate c of `shape`.
void copy(const Array& target, const Layout& to, const Array& source, const Layout& from,
          const Extents& shape) {
  if (is_empty(shape)) return;
  check_bounds(target, shape, to);
  check_bounds(source, shape, from);
  const int64_t width = byte_size(source.dtype);
  copy_loops(target.bytes.mutable_data() + to.offset * width, source.bytes.data() + from.offset * width,
             coalesce(shape, to, from), width);
}

void copy_element(const Array& target, int64_t to, const Array& source, int64_t from) {
  const int64_t width = byte_size(source.dtype);
  std::memcpy(target.bytes.mutable_data() + to * width, source.bytes.data() + from * width, width);
}

// Where in `array` the element with row-major number `element` of a selection lies.
int64_t locate(int64_t element, const Extents& shape, const Layout& layout, const std::vector<Index>& indices,
               const Array& array) {
  int64_t position = layout.offset;
  for (const Index& index : indices) {
    const int64_t value = index.values.elements<int64_t>()[element];
    require(value >= (index.wraps ? -index.extent : 0) && value < index.extent,
            "index {} is out of range for an axis of size {}", value, index.extent);
    position = advance(position, value < 0 ? value + index.extent : value, index.stride);
  }
  for (size_t axis = shape.size(); axis-- > 0; element /= shape[axis]) {
    position = advance(position, element % shape[axis], layout.strides[axis]);
  }
  check_position(position, array);
  return position;
}

}  // namespace

Array fill(const Array& element, const Extents& shape) {
  return view(element, shape, {Extents(shape.size())});
}

Array view(const Array& source, const Extents& shape, const Layout& layout) {
  if (is_empty(shape)) return Array::allocate(source.dtype, shape);
  check_bounds(source, shape, layout);
  const std::vector<Loop> loops = coalesce(shape, dense(shape), layout);
  if (loops.size() == 2 && loops[1].from == 1) {
    const int64_t width = byte_size(source.dtype);
    return {source.dtype, shape, source.bytes.slice(layout.offset * width, loops[1].count * width)};
  }
  Array result = Array::allocate(source.dtype, shape);
  copy(result, dense(shape), source, layout, shape);
  return result;
}

Array gather(const Array& source, const Extents& shape, const Layout& layout,
             const std::vector<Index>& indices) {
  Array result = Array::allocate(source.dtype, shape);
  for (int64_t i = 0; i < result.element_count(); ++i) {
    copy_element(result, i, source, locate(i, shape, layout, indices, source));
  }
  return result;
}

Array update(const Array& base, const Array& values, const Layout& layout, const std::vector<Index>& indices,
             std::optional<ScalarOp> combiner) {
  Array result{base.dtype, base.shape, Bytes::copy_of(base.bytes.text())};
  if (indices.empty()) {
    copy(result, layout, values, dense(values.shape), values.shape);
    return result;
  }
  for (int64_t i = 0; i < values.element_count(); ++i) {
    const int64_t position = locate(i, values.shape, layout, indices, base);
    if (combiner) {
      combine_element(*combiner, result, position, values, i);
    } else {
      copy_element(result, position, values, i);
    }
  }
  return result;
}

Array concat(const std::vector<Array>& parts, const Extents& shape, int axis) {
  Array result = Array::allocate(parts.front().dtype, shape);
  Layout place = dense(shape);
  for (const Array& part : parts) {
    copy(result, place, part, dense(part.shape), part.shape);
    place.offset += part.shape[axis] * place.strides[axis];
  }
  return result;
}

Array pad(const Array& source, const Extents& shape, const Extents& before, const Array& element) {
  Array result = Array::allocate(source.dtype, shape);
  Layout place = dense(shape);
  copy(result, place, element, {Extents(shape.size())}, shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    place.offset = advance(place.offset, before[axis], place.strides[axis]);
  }
  copy(result, place, source, dense(source.shape), source.shape);
  return result;
}

}  // namespace wootz::ir::reference
