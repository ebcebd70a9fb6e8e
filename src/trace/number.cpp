#include "trace/number.hpp"

#include <bit>
#include <cstring>

#include "base/half.hpp"
#include "ir/builder.hpp"
#include "trace/recorder.hpp"

namespace wootz::trace {
namespace {

// The first bytes are the element.
uint64_t bits_of(const Operand& number, DType dtype) {
  static_assert(std::endian::native == std::endian::little);
  const auto narrow = static_cast<float>(number.real);
  if (dtype == DType::f32) return std::bit_cast<uint32_t>(narrow);
  if (dtype == DType::f64) return std::bit_cast<uint64_t>(number.real);
  if (is_half(dtype)) return to_half_bits(dtype, narrow);
  if (number.is_real) {
    fail_at(number.line, "the floating-point number {} cannot be used as {}; convert the tensor with to()",
            number.real, dtype);
  }
  // An unsigned number may have wrapped on its way into `integer`.
  if (number.real > 0 && number.integer < 0)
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

Tensor number_for_arithmetic(const Operand& number, DType dtype, bool rounds_first) {
  if (!is_half(dtype)) return number_as(number, dtype);
  return number_as({rounds_first ? ir::make_scalar(dtype, number.real).real : number.real}, DType::f32);
}

Tensor tensor_beside(const Operand& operand, const Tensor& beside) {
  const DType dtype = check_usable(beside, operand.line).dtype;
  if (operand.tensor == nullptr) return number_as(operand, dtype);
  if (check_usable(*operand.tensor, operand.line).dtype != dtype)
    fail_at(operand.line, "{} and {} differ in dtype; convert one with to()", beside, *operand.tensor);
  return *operand.tensor;
}

}  // namespace wootz::trace
