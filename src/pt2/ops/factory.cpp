#include "base/error.hpp"
#include "ir/math_ops.hpp"
#include "ir/shape_ops.hpp"
#include "pt2/lowering.hpp"
#include "pt2/ops/axis.hpp"

// Tensors made from nothing.

namespace wootz::pt2 {
namespace {

using ir::Value;

// From `size`, or like `self`.
ir::Type requested_type(Call& c) {
  c.ignore({"self", "stride", "physical_layout"});
  return {c.dtype(), c.has("size") ? c.sizes("size") : c.tensor("self").shape()};
}

template <int value>
Results constant(Call& c) {
  return c.builder().fill_integer(requested_type(c), value);
}

Results full(Call& c) {
  return ir::broadcast_to(c.value_as("fill_value", c.dtype()), requested_type(c).shape);
}

// The export has worked out the length.
Results arange(Call& c) {
  c.ignore({"end"});
  const DType dtype =
      is_float(c.promoted({"start", "step"})) && is_float(c.dtype()) ? DType::f64 : DType::i64;
  Value x = ir::convert(c.builder().iota(c.type().shape), dtype);
  if (c.has("step") && c.literal("step") != 1) x = x * c.value_as("step", dtype);
  if (c.has("start") && c.literal("start") != 0) x = x + c.value_as("start", dtype);
  return ir::convert(x, c.dtype());
}

// From the nearer end, so that both ends are exact.
Results linspace(Call& c) {
  const Value start = c.value_as("start", DType::f64);
  const Value end = c.value_as("end", DType::f64);
  const ir::Size steps = c.size("steps");
  require(is_float(c.dtype()), "dtype={} is not supported", c.dtype());

  const Value position = ir::convert(c.builder().iota({steps}), DType::f64);
  const Value last = ir::convert(c.builder().fill_size({}, ir::max(steps - 1, 1)), DType::f64);
  const Value step = (end - start) / last;
  const Value near_start = ir::pointwise(ir::ScalarOp::lt, {position * 2, last});
  return ir::convert(ir::select(near_start, start + step * position, end - step * (last - position)),
                     c.dtype());
}

Results eye(Call& c) {
  const Value rows = positions(c.builder(), c.size("n"), 0, 2);
  const Value columns = positions(c.builder(), c.size("m", c.size("n")), 1, 2);
  return ir::convert(ir::pointwise(ir::ScalarOp::eq, {rows, columns}), c.dtype());
}

constexpr Lowering table[] = {
    // An empty tensor gets zeros too, so that the same input gives the same bits.
    {"zeros zeros_like new_zeros zero empty empty_like new_empty empty_strided empty_permuted", constant<0>},
    {"ones ones_like new_ones", constant<1>},
    {"full full_like new_full", full},
    {"scalar_tensor", [](Call& c) { return c.value_as("s", c.dtype()); }},
    {"arange", arange},
    {"linspace", linspace},
    {"eye", eye},
};

}  // namespace

std::span<const Lowering> factory_lowerings() { return table; }

}  // namespace wootz::pt2
