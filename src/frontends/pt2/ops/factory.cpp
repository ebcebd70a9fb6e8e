#include "compiler/ops/factory.hpp"
#include "base/error.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/ops/shape.hpp"
#include "frontends/pt2/lowering.hpp"
#include "frontends/pt2/ops/scalar.hpp"

// Tensors made from nothing.

namespace wootz::pt2 {
namespace {

using ops::Value;

// From `size`, or like `self`.
ir::Type requested_type(AtenCall& c) {
  c.ignore({"self", "stride", "physical_layout"});
  return {c.dtype(), c.has("size") ? c.sizes("size") : c.tensor("self").shape()};
}

template <int value>
Results constant(AtenCall& c) {
  return c.builder().fill_integer(requested_type(c), value);
}

Results full(AtenCall& c) {
  const ir::Type type = requested_type(c);
  return ops::broadcast_to(fill_value(c, "fill_value", type), type.shape);
}

// The export has worked out the length.
Results arange(AtenCall& c) {
  c.ignore({"end"});
  const DType dtype =
      is_float(c.promoted({"start", "step"})) && is_float(c.dtype()) ? DType::f64 : DType::i64;
  Value x = ops::convert(c.builder().iota(c.type().shape), dtype);
  if (c.has("step") && c.literal("step") != 1) x = x * c.value_as("step", dtype);
  if (c.has("start") && c.literal("start") != 0) x = x + c.value_as("start", dtype);
  return ops::convert(ops::convert(x, ops::wide_dtype(c.dtype())), c.dtype());
}

// PyTorch converts the ends to the result's dtype first.
Value from_start_to_end(AtenCall& c) {
  const auto end = [&](AtenCall::Name name) { return convert(scalar(c, name, c.dtype()), DType::f64); };
  const Value start = end("start");
  return ops::evenly_spaced(start, end("end"), c.size("steps"));
}

// Of integers, a power that is off in its last bit would be off by one.
Results logspace(AtenCall& c) {
  require(is_float(c.dtype()), "dtype={} is not supported", c.dtype());
  c.ignore({"end"});  // One step is `start` as it was given.
  const Value exponent =
      c.size("steps") == 1 ? reshape(c.value_as("start", DType::f64), {1}) : from_start_to_end(c);
  return convert(pow(like(exponent, c.real("base", 10)), exponent), c.dtype());
}

Results eye(AtenCall& c) {
  return ops::identity_matrix(c.builder(), c.dtype(), c.size("n"), c.size("m", c.size("n")));
}

constexpr Lowering factory_table[] = {
    // An empty tensor gets zeros too, so that the same input gives the same bits.
    {"zeros zeros_like new_zeros zero empty empty_like new_empty "
     "new_empty_strided empty_strided empty_permuted",
     constant<0>},
    {"ones ones_like new_ones", constant<1>},
    {"full full_like new_full", full},
    {"scalar_tensor", [](AtenCall& c) { return scalar_tensor(c, "s", c.dtype()); }},
    {"arange", arange},
    {"linspace", [](AtenCall& c) -> Results { return convert(from_start_to_end(c), c.dtype()); }},
    {"logspace", logspace},
    {"eye", eye},
};

}  // namespace

std::span<const Lowering> factory_lowerings() { return factory_table; }

}  // namespace wootz::pt2
