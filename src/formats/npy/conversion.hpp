#pragma once

#include "base/array.hpp"

namespace wootz::npy {

// `array` in another dtype. Floats round to the nearest, and integers and bools stay exactly what they are.
// Throws Error, with the first such element and its place, if an integer does not fit, if a finite float
// would become infinite, or if floats would become integers.
Array converted(const Array& array, DType dtype);

// "[1, 2]": the coordinates of the element at a row-major position.
std::string place_text(std::span<const int64_t> shape, size_t position);

}  // namespace wootz::npy
