#include "compiler/ir/scalar.hpp"

#include <cmath>

#include "base/dtype_limits.hpp"
#include "base/error.hpp"
#include "base/half.hpp"

namespace wootz::ir {

Scalar make_scalar(DType dtype, double value) {
  if (dtype == DType::f64) return {.real = value};
  if (dtype == DType::f32) return {.real = static_cast<float>(value)};
  if (is_half(dtype)) return {.real = from_half_bits(dtype, to_half_bits(dtype, value))};
  if (dtype == DType::boolean) return {.integer = value != 0 ? 1 : 0};
  const double limit = dtype == DType::i64 || dtype == DType::u8 ? 0x1p63 : 0x1p31;
  return make_integer_scalar(dtype, static_cast<int64_t>(std::abs(value) < limit ? value : -limit));
}

Scalar make_integer_scalar(DType dtype, int64_t value) {
  switch (dtype) {
    case DType::boolean: return {.integer = value != 0 ? 1 : 0};
    case DType::u8: return {.integer = static_cast<uint8_t>(value)};
    case DType::i8: return {.integer = static_cast<int8_t>(value)};
    case DType::i16: return {.integer = static_cast<int16_t>(value)};
    case DType::i32: return {.integer = static_cast<int32_t>(value)};
    case DType::i64: return {.integer = value};
    case DType::f16:
    case DType::bf16:
    case DType::f32: return make_scalar(dtype, static_cast<float>(value));
    case DType::f64: return {.real = static_cast<double>(value)};
  }
  unreachable();
}

Scalar identity_of(ScalarOp op, DType dtype) {
  if (op == ScalarOp::add || op == ScalarOp::mul) return make_scalar(dtype, op == ScalarOp::add ? 0 : 1);
  if (is_float(dtype)) return make_scalar(dtype, op == ScalarOp::min ? HUGE_VAL : -HUGE_VAL);
  if (dtype == DType::boolean) return {.integer = op == ScalarOp::min ? 1 : 0};
  return {.integer = op == ScalarOp::min ? largest_integer(dtype) : smallest_integer(dtype)};
}

}  // namespace wootz::ir
