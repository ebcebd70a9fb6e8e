#include "compiler/passes/dequantized.hpp"

#include "compiler/ir/access.hpp"
#include "compiler/passes/widening.hpp"

namespace wootz::passes {

using namespace ir;

namespace {

// Each function goes from a value down to what it is computed from.
class DequantizedFinder {
 public:
  DequantizedFinder(const Graph& graph, const Shape& shape) : graph_(graph), shape_(shape) {}

  std::optional<Dequantized> find(const Elements& value) const {
    const Converted top = beneath_conversions(beneath_moves(value));
    Elements x = top.source;
    std::optional<Elements> offset;
    if (graph_[x.node].is(ScalarOp::add) && !top.is_rounded()) {
      offset = operand(x, 1);
      x = operand(x, 0);
    }
    std::optional<Dequantized> found;
    if (graph_[x.node].is(ScalarOp::mul) && is_float(dtype_of(x))) {
      for (size_t i = 0; i < 2 && !found; ++i) {
        found = find_difference(operand(x, i));
        if (found) found->scale = operand(x, 1 - i);
      }
      if (found) found->dtype = top.dtype;
    } else if (!offset) {
      found = find_difference(beneath_moves(value));
    }
    if (found) found->offset = offset;
    return found;
  }

  bool varies_from(const std::optional<Elements>& x, size_t first_axis) const {
    if (!x || graph_[x->node].is<Fill>()) return false;
    for (size_t axis = first_axis; axis < shape_.size(); ++axis) {
      if (shape_[axis] != 1 && x->access.strides[axis] != 0) return true;
    }
    return false;
  }

 private:
  struct Converted {
    Elements source;
    DType dtype = DType::f32;  // The 16-bit float that it has passed through, if any.

    bool is_rounded() const { return dtype != DType::f32; }
  };

  DType dtype_of(const Elements& x) const { return graph_[x.node].type.dtype; }

  Elements beneath_moves(Elements x) const {
    while (graph_[x.node].is<View>() || graph_[x.node].is(ScalarOp::copy)) {
      const Node& node = graph_[x.node];
      std::optional<Access> both = x.access;
      if (node.is<View>()) both = compose(shape_, x.access, node.type.shape, access_of(node));
      if (!both) break;
      x = {node.operands[0], std::move(*both)};
    }
    return x;
  }

  Elements operand(const Elements& pointwise, size_t index) const {
    return beneath_moves({graph_[pointwise.node].operands[index], pointwise.access});
  }

  // Of those that lose nothing of a small integer, and that round to at most one kind of 16-bit float.
  Converted beneath_conversions(Elements x) const {
    DType half = DType::f32;
    while (graph_[x.node].is(ScalarOp::convert)) {
      const DType to = dtype_of(x);
      const DType from = graph_[graph_[x.node].operands[0]].type.dtype;
      const bool widens_integer = is_integer(from) && byte_size(to) > byte_size(from);
      if (!(is_float(to) || widens_integer) || (is_half(to) && is_half(half) && to != half)) break;
      if (is_half(to)) half = to;
      x = operand(x, 0);
    }
    return {std::move(x), half};
  }

  // Codes, perhaps less a zero point.
  std::optional<Dequantized> find_difference(const Elements& value) const {
    const Converted difference = beneath_conversions(value);
    const Elements& x = difference.source;
    if (is_byte(dtype_of(x))) return Dequantized{shape_, x};
    if (!graph_[x.node].is(ScalarOp::sub)) return std::nullopt;
    const Elements codes = beneath_conversions(operand(x, 0)).source;
    const Elements zero_point = operand(x, 1);
    // A 16-bit float holds the difference of two codes, but not that of a code and any number.
    const bool is_exact =
        !difference.is_rounded() || dtype_of(beneath_conversions(zero_point).source) == dtype_of(codes);
    if (!is_byte(dtype_of(codes)) || !is_exact) return std::nullopt;
    return Dequantized{shape_, codes, zero_point};
  }

  const Graph& graph_;
  const Shape& shape_;
};

}  // namespace

std::optional<Dequantized> find_dequantized(const Graph& graph, const Shape& shape, const Elements& value,
                                            size_t first_shared_axis) {
  const DequantizedFinder finder(graph, shape);
  std::optional<Dequantized> found = finder.find(value);
  const auto varies = [&](const std::optional<Elements>& x) {
    return finder.varies_from(x, first_shared_axis);
  };
  if (!found || varies(found->zero_point) || varies(found->scale) || varies(found->offset))
    return std::nullopt;
  return found;
}

}  // namespace wootz::passes
