#include "frontends/trace/number.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "base/dtype_limits.hpp"
#include "base/half.hpp"
#include "compiler/ir/scalar.hpp"
#include "compiler/ops/builder.hpp"
#include "frontends/trace/recorder.hpp"

namespace wootz::trace {
namespace {

// An unsigned number may have wrapped on its way into `integer`.
bool has_wrapped(const Operand& number) { return number.real > 0 && number.integer < 0; }

// An integer is not rounded to float64 first.
double rounded_to(DType dtype, const Operand& number) {
  const bool is_whole = !number.is_real && !has_wrapped(number);
  return (is_whole ? ir::make_integer_scalar(dtype, number.integer) : ir::make_scalar(dtype, number.real))
      .real;
}

// The first bytes are the element.
uint64_t bits_of(const Operand& number, DType dtype) {
  static_assert(std::endian::native == std::endian::little);
  if (dtype == DType::f32) return std::bit_cast<uint32_t>(static_cast<float>(rounded_to(dtype, number)));
  if (dtype == DType::f64) return std::bit_cast<uint64_t>(number.real);
  if (is_half(dtype)) return to_half_bits(dtype, rounded_to(dtype, number));
  if (number.is_real) {
    fail_at(number.line, "the floating-point number {} cannot be used as {}; convert the tensor with to()",
            number.real, dtype);
  }
  if (has_wrapped(number))
    fail_at(number.line, "the number {} does not fit {}; convert the tensor with to()",
            static_cast<uint64_t>(number.integer), dtype);
  if (ir::make_integer_scalar(dtype, number.integer).integer != number.integer)
    fail_at(number.line, "the number {} does not fit {}; convert the tensor with to()", number.integer,
            dtype);
  return static_cast<uint64_t>(number.integer);
}

}  // namespace

Tensor number_as(const Operand& number, DType dtype) {
  const uint64_t bits = bits_of(number, dtype);
  Tensor tensor = Body::make(dtype, {});
  Body& body = Body::of(tensor);
  body.is_number = true;
  body.allocate();
  std::memcpy(body.start, &bits, byte_size(dtype));
  return tensor;
}

void check_no_overflow(const Operand& number, DType dtype) {
  if (number.tensor == nullptr && is_float(dtype) && !fits(dtype, number.real))
    fail_at(number.line, "the number {} does not fit {}; convert the tensor with to()", number.real, dtype);
}

Operand as_bound(const Operand& limit, DType dtype, bool is_lower) {
  if (limit.tensor != nullptr || dtype == DType::boolean) return limit;
  if (is_float(dtype)) {
    if ((limit.real > 0) == is_lower) check_no_overflow(limit, dtype);
    return limit;
  }
  if (limit.is_real) return limit;
  if (has_wrapped(limit)) return is_lower ? limit : Operand(largest_integer(dtype), limit.line);
  return {is_lower ? std::max(limit.integer, smallest_integer(dtype))
                   : std::min(limit.integer, largest_integer(dtype)),
          limit.line};
}

Tensor number_for_arithmetic(const Operand& number, DType dtype, NumberRule rule) {
  if (is_half(dtype)) return number_as({rounded_to(rule.rounds ? dtype : DType::f32, number)}, DType::f32);
  if (is_float(dtype) || dtype == DType::boolean || number.is_real || !rule.wraps)
    return number_as(number, dtype);
  return number_as({ir::make_integer_scalar(dtype, number.integer).integer, number.line}, dtype);
}

Tensor tensor_beside(const Operand& operand, const Tensor& beside) {
  const DType dtype = check_usable(beside, operand.line).dtype;
  if (operand.tensor == nullptr) return number_as(operand, dtype);
  if (check_usable(*operand.tensor, operand.line).dtype != dtype)
    fail_at(operand.line, "{} and {} differ in dtype; convert one with to()", beside, *operand.tensor);
  return *operand.tensor;
}

}  // namespace wootz::trace
