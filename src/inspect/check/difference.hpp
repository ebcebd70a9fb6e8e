#pragma once

#include "base/array.hpp"

namespace wootz::inspect {

// How a tensor differs from what it should be.
struct Difference {
  // The relative L2 error, which is infinite if they differ in a NaN or an infinity. For integers and
  // booleans, the share of elements that differ.
  double error = 0;
  // The same among only the elements that differ. A mask of -1e38 cannot drown this one.
  double strict_error = 0;
  // The element that is furthest off.
  std::vector<int64_t> worst;
  double actual = 0;
  double expected = 0;
  bool actual_is_finite = true;  // All of it.
};

// They have one dtype and shape.
Difference measure(const Array& actual, const Array& expected);
// Difference::error, or infinity if their shapes differ, as those that depend on data may.
double error_between(const Array& actual, const Array& expected);

// The largest Difference::error that counts as agreement. Integers and booleans have none.
double default_tolerance(DType dtype);

// An element, by its row-major position.
double number_at(const Array& array, int64_t position);
// Between two arrays' elements: 0 for two NaNs, and infinite if only one is NaN.
double distance_at(const Array& a, const Array& b, int64_t position);
std::vector<int64_t> coordinates_of(int64_t position, const std::vector<int64_t>& shape);

}  // namespace wootz::inspect
