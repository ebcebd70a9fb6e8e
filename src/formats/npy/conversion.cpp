#include "formats/npy/conversion.hpp"

#include <cmath>

#include "base/error.hpp"
#include "base/half.hpp"

namespace wootz::npy {
namespace {

int64_t integer_at(const Array& array, size_t i) {
  switch (array.dtype) {
    case DType::i8: return array.elements<int8_t>()[i];
    case DType::i16: return array.elements<int16_t>()[i];
    case DType::i32: return array.elements<int32_t>()[i];
    case DType::i64: return array.elements<int64_t>()[i];
    default: return array.elements<uint8_t>()[i];
  }
}

double float_at(const Array& array, size_t i) {
  if (is_half(array.dtype)) return from_half_bits(array.dtype, array.elements<uint16_t>()[i]);
  return array.dtype == DType::f32 ? array.elements<float>()[i] : array.elements<double>()[i];
}

// It wraps.
void set_integer(const Array& array, size_t i, int64_t value) {
  switch (array.dtype) {
    case DType::boolean: array.mutable_elements<uint8_t>()[i] = value != 0 ? 1 : 0; return;
    case DType::i16: array.mutable_elements<int16_t>()[i] = static_cast<int16_t>(value); return;
    case DType::i32: array.mutable_elements<int32_t>()[i] = static_cast<int32_t>(value); return;
    case DType::i64: array.mutable_elements<int64_t>()[i] = value; return;
    default: array.mutable_elements<uint8_t>()[i] = static_cast<uint8_t>(value);
  }
}

void set_float(const Array& array, size_t i, double value) {
  switch (array.dtype) {
    case DType::f64: array.mutable_elements<double>()[i] = value; return;
    case DType::f32: array.mutable_elements<float>()[i] = static_cast<float>(value); return;
    default: array.mutable_elements<uint16_t>()[i] = to_half_bits(array.dtype, value);
  }
}

// Says whether the element has survived.
bool convert_element(const Array& from, const Array& to, size_t i) {
  if (is_float(from.dtype)) {
    set_float(to, i, float_at(from, i));
    return std::isinf(float_at(to, i)) == std::isinf(float_at(from, i));
  }
  const int64_t value = integer_at(from, i);
  if (!is_float(to.dtype)) {
    set_integer(to, i, value);
    return integer_at(to, i) == value;
  }
  set_float(to, i, static_cast<double>(value));
  const double stored = float_at(to, i);
  return stored >= -0x1p63 && stored < 0x1p63 && static_cast<int64_t>(stored) == value;
}

// "0.5 at [1, 2]"
std::string element_text(const Array& array, size_t i) {
  const std::string value = !is_float(array.dtype) ? std::to_string(integer_at(array, i))
                            : array.dtype == DType::f64
                                ? fmt::format("{}", float_at(array, i))
                                : fmt::format("{}", static_cast<float>(float_at(array, i)));
  return fmt::format("{} at {}", value, place_text(array.shape, i));
}

[[noreturn]] void refuse_floats(const Array& array, DType dtype) {
  const auto count = static_cast<size_t>(array.element_count());
  size_t i = 0;
  while (i < count && float_at(array, i) == std::trunc(float_at(array, i))) ++i;
  fail("it has the float {}; check the order of the inputs, or convert it with astype(numpy.{})",
       element_text(array, i < count ? i : 0), dtype == DType::boolean ? "bool_" : to_string(dtype));
}

}  // namespace

std::string place_text(std::span<const int64_t> shape, size_t position) {
  std::string text;
  for (size_t axis = shape.size(); axis-- > 0; position /= shape[axis])
    text.insert(0, fmt::format("{}{}", axis > 0 ? ", " : "", position % shape[axis]));
  return "[" + text + "]";
}

Array converted(const Array& array, DType dtype) {
  if (array.dtype == dtype) return array;
  const auto count = static_cast<size_t>(array.element_count());
  if (is_float(array.dtype) && !is_float(dtype) && count > 0) refuse_floats(array, dtype);
  Array result = Array::allocate(dtype, array.shape);
  for (size_t i = 0; i < count; ++i) {
    if (convert_element(array, result, i)) continue;
    const bool rounds = !is_float(array.dtype) && is_float(dtype);
    fail("its value {} {} {}; {}, or export the model for {}", element_text(array, i),
         rounds ? "is not exactly a" : "does not fit", dtype,
         rounds ? "save floats, which are rounded" : "clip the array", array.dtype);
  }
  return result;
}

}  // namespace wootz::npy
