#include "compiler/ops/math.hpp"
#include "compiler/ops/shape.hpp"
#include "frontends/onnx/lowering.hpp"
#include "frontends/onnx/narrow_types.hpp"

namespace wootz::onnx {
namespace {

Tensor cast_input_to(OnnxCall& c, ElementType type) {
  using enum CastRules::Rounding;
  const auto rounding =
      c.named<CastRules::Rounding>("round_mode", {{"up", up}, {"down", down}, {"nearest", nearest}});
  const CastRules rules = {c.flag("saturate", true), rounding};
  return c.tensor(0).type == type ? c.tensor(0) : cast(c.tensor(0).value, type, rules);
}

Results lower_bit_cast(OnnxCall& c) {
  const ops::Value x = c.value(0);
  const DType dtype = c.native_dtype("to", ElementType::undefined);
  require(byte_size(dtype) == byte_size(x.dtype()), "{} and {} differ in width", x.dtype(), dtype);
  // Kernels rely on a bool being 0 or 1.
  return dtype == DType::boolean ? ops::convert(x, dtype) : ops::reinterpret(x, {dtype, x.shape()});
}

constexpr Lowering cast_table[] = {
    {"Cast", [](OnnxCall& c) { return cast_input_to(c, c.element_type("to")); }},
    {"CastLike", [](OnnxCall& c) { return cast_input_to(c, c.tensor(1).type); }},
    {"BitCast", lower_bit_cast},
};

}  // namespace

std::span<const Lowering> cast_lowerings() { return cast_table; }

}  // namespace wootz::onnx
