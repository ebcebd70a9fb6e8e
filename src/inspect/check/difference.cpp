#include "inspect/check/difference.hpp"

#include <cmath>
#include <tuple>

#include "base/error.hpp"
#include "base/half.hpp"

namespace wootz::inspect {

double number_at(const Array& array, int64_t position) {
  switch (array.dtype) {
    case DType::boolean:
    case DType::u8: return array.elements<uint8_t>()[position];
    case DType::i8: return array.elements<int8_t>()[position];
    case DType::i16: return array.elements<int16_t>()[position];
    case DType::i32: return array.elements<int32_t>()[position];
    case DType::i64: return static_cast<double>(array.elements<int64_t>()[position]);
    case DType::f16:
    case DType::bf16: return from_half_bits(array.dtype, array.elements<uint16_t>()[position]);
    case DType::f32: return array.elements<float>()[position];
    case DType::f64: return array.elements<double>()[position];
  }
  unreachable();
}

double distance_at(const Array& a, const Array& b, int64_t position) {
  const double x = number_at(a, position);
  const double y = number_at(b, position);
  // Large integers that differ may be the same double.
  if (x == y)
    return a.dtype == DType::i64 && a.elements<int64_t>()[position] != b.elements<int64_t>()[position];
  if (std::isnan(x) || std::isnan(y)) return std::isnan(x) && std::isnan(y) ? 0 : HUGE_VAL;
  return std::abs(x - y);
}

std::vector<int64_t> coordinates_of(int64_t position, const std::vector<int64_t>& shape) {
  std::vector<int64_t> coordinates(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; position /= shape[axis])
    coordinates[axis] = position % shape[axis];
  return coordinates;
}

Difference measure(const Array& actual, const Array& expected) {
  if (actual.bytes.text() == expected.bytes.text()) return {};
  // Sums of squares, which a double could not hold.
  long double of_errors = 0;
  long double of_equal = 0;
  long double of_differing = 0;
  int64_t differing = 0;
  int64_t worst = 0;
  double furthest = 0;
  bool is_finite = true;
  const int64_t count = expected.element_count();
  for (int64_t i = 0; i < count; ++i) {
    const double distance = distance_at(actual, expected, i);
    const double right = number_at(expected, i);
    if (std::isfinite(right))
      (distance == 0 ? of_equal : of_differing) += static_cast<long double>(right) * right;
    if (std::isfinite(distance)) of_errors += static_cast<long double>(distance) * distance;
    is_finite = is_finite && std::isfinite(number_at(actual, i));
    if (distance > 0) ++differing;
    if (distance > furthest) std::tie(furthest, worst) = std::pair(distance, i);
  }
  if (differing == 0) return {};

  const auto relative_to = [&](long double squares) {
    if (!is_float(expected.dtype)) return static_cast<double>(differing) / static_cast<double>(count);
    return std::isinf(furthest) ? furthest : static_cast<double>(std::sqrt(of_errors / squares));
  };
  return {relative_to(of_equal + of_differing),
          relative_to(of_differing),
          coordinates_of(worst, expected.shape),
          number_at(actual, worst),
          number_at(expected, worst),
          is_finite};
}

double error_between(const Array& actual, const Array& expected) {
  return actual.shape == expected.shape ? measure(actual, expected).error : HUGE_VAL;
}

double default_tolerance(DType dtype) {
  // For 16-bit floats, a little over two units in the last place.
  if (dtype == DType::f16) return 2e-3;
  if (dtype == DType::bf16) return 2e-2;
  return is_float(dtype) ? 1e-4 : 0;
}

}  // namespace wootz::inspect
