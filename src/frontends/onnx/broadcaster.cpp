#include "frontends/onnx/broadcaster.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/limits.hpp"
#include "compiler/ops/shape.hpp"
#include "frontends/onnx/size_formula.hpp"

namespace wootz::onnx {
namespace {

using ir::Size;

// The work on a common size grows much faster than the number of its parts.
constexpr size_t most_broadcast_parts = 8;

// Whether `size` is 1 for some small value of its one symbol, while `other` need not be.
bool is_one_alone(const Size& size, const Size& other) {
  constexpr int64_t values_to_try = 64;
  const Ingredients own(size);
  if (own.symbols.size() != 1 || own.divides) return false;
  const auto& [symbol, range] = *own.symbols.begin();
  const Ingredients others(other);
  const bool is_tied = others.symbols.size() == 1 && others.symbols.contains(symbol);
  for (int64_t value = range.min; value <= std::min(range.max, range.min + values_to_try); ++value) {
    const std::vector<ir::Binding> bindings = {{symbol, value}};
    try {
      if (evaluate(size, bindings) == 1 && (!is_tied || evaluate(other, bindings) != 1)) return true;
    } catch (const Error&) {
      continue;  // It divides by zero, so no call has this value.
    }
  }
  return false;
}

// Whether `size` may be 1 through a number that is measured with a sign, as the end of a slice is. Such a
// symbol is shifted past all extents. No other compile could serve a call that this one left out.
bool may_be_cut_to_one(const Size& size) {
  const auto is_shifted = [](const auto& symbol) { return symbol.second.max > limits::tensor_elements; };
  return size.range().min <= 1 && std::ranges::any_of(Ingredients(size).symbols, is_shifted);
}

}  // namespace

std::vector<Size> Broadcaster::parts_of(const Size& size) const {
  const auto found = parts_.find(size);
  return found == parts_.end() ? std::vector{size} : found->second;
}

bool Broadcaster::may_stretch(const Size& size, const Size& other) const {
  return size != other && (size.range().max <= 1 || parts_.contains(size) || is_one_alone(size, other) ||
                           may_be_cut_to_one(size));
}

Size Broadcaster::common_size(const Size& a, const Size& b) {
  if (a == b || b == 1) return a;
  if (a == 1) return b;
  if (a.is_static() || b.is_static()) return a.is_static() ? a : b;
  const bool a_stretches = may_stretch(a, b);
  if (a_stretches != may_stretch(b, a)) return a_stretches ? b : a;
  if (!a_stretches) return Ingredients(b).operations < Ingredients(a).operations ? b : a;

  std::vector<Size> parts = parts_of(a);
  for (const Size& part : parts_of(b)) {
    if (std::ranges::count(parts, part) == 0) parts.push_back(part);
  }
  if (parts.size() > most_broadcast_parts) return parts_of(a).size() < parts_of(b).size() ? b : a;
  std::ranges::sort(parts, {}, [](const Size& part) { return to_string(part); });
  Size largest = parts[0];
  Size least = parts[0];
  for (const Size& part : parts) {
    largest = max(largest, part);
    least = min(least, part);
  }
  const Size common = min(largest, largest * least);  // 1 stretches to 0 too.
  parts_.emplace(common, std::move(parts));
  return common;
}

ir::Shape Broadcaster::common_shape(const ir::Shape& a, const ir::Shape& b) {
  ir::Shape shape = a.size() < b.size() ? b : a;
  for (size_t i = 1; i <= std::min(a.size(), b.size()); ++i) {
    const Size& left = a[a.size() - i];
    const Size& right = b[b.size() - i];
    require(!left.is_static() || !right.is_static() || left == right || left == 1 || right == 1,
            "the shapes {} and {} do not broadcast", a, b);
    shape[shape.size() - i] = common_size(left, right);
  }
  return shape;
}

ops::Value Broadcaster::stretch(ops::Value x, const ir::Shape& shape) const {
  require(x.rank() <= std::ssize(shape), "cannot broadcast {} to {}", x.shape(), shape);
  const size_t added = shape.size() - x.shape().size();
  ir::Shape stretched = x.shape();
  ir::Access access = {ir::dense_strides(x.shape()), 0};
  for (size_t axis = 0; axis < stretched.size(); ++axis) {
    const Size& extent = x.shape()[axis];
    const Size& wanted = shape[added + axis];
    if (extent.is_static() || wanted == 1 || !may_stretch(extent, wanted)) continue;
    const Size is_one = equal(extent, 1);
    x.builder().guard(max(is_one, equal(extent, wanted)), fmt::format("{} is 1 or {}", extent, wanted));
    access.strides[axis] = extent.range().max <= 1 ? 0 : access.strides[axis] * (1 - is_one);
    stretched[axis] = wanted;
  }
  return ops::broadcast_to(stretched == x.shape() ? x : ops::view(x, stretched, access), shape);
}

ops::Value Broadcaster::fit(ops::Value x, const ir::Shape& shape) const {
  require(x.rank() <= std::ssize(shape), "cannot broadcast {} to {}", x.shape(), shape);
  ir::Shape fitted(shape.end() - x.rank(), shape.end());
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (x.extent(axis) == 1) fitted[axis] = 1;
  }
  return stretch(x, fitted);
}

std::vector<ops::Value> Broadcaster::together(std::vector<ops::Value> values) {
  ir::Shape shape;
  for (const ops::Value value : values) shape = common_shape(shape, value.shape());
  for (ops::Value& value : values) value = stretch(value, shape);
  return values;
}

}  // namespace wootz::onnx
