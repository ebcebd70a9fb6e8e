#pragma once

#include <cmath>
#include <numbers>
#include <span>

#include "compiler/ops/math.hpp"

// More notation, with which a composite reads like its formula. A comparison gives a bool tensor.

namespace wootz::ops {

using std::numbers::ln2;
using std::numbers::pi;
using std::numbers::sqrt2;

inline Value operator+(double a, Value b) { return b + a; }
inline Value operator-(Value a, double b) { return a - like(a, b); }
inline Value operator-(double a, Value b) { return like(b, a) - b; }
inline Value operator*(double a, Value b) { return b * a; }
inline Value operator/(Value a, double b) { return a / like(a, b); }
inline Value operator/(double a, Value b) { return like(b, a) / b; }

inline Value operator<(Value a, Value b) { return pointwise(ScalarOp::lt, {a, b}); }
inline Value operator<=(Value a, Value b) { return pointwise(ScalarOp::le, {a, b}); }
inline Value operator<(Value a, double b) { return a < like(a, b); }
inline Value operator>(Value a, double b) { return like(a, b) < a; }
inline Value equals(Value a, Value b) { return pointwise(ScalarOp::eq, {a, b}); }
inline Value equals(Value a, double b) { return equals(a, like(a, b)); }

inline Value operator~(Value x) { return pointwise(ScalarOp::bit_not, {x}); }
inline Value operator&(Value a, Value b) { return pointwise(ScalarOp::bit_and, {a, b}); }
inline Value operator|(Value a, Value b) { return pointwise(ScalarOp::bit_or, {a, b}); }

inline Value select(Value condition, double a, Value b) { return select(condition, like(b, a), b); }
inline Value select(Value condition, Value a, double b) { return select(condition, a, like(a, b)); }
inline Value minimum(Value a, Value b) { return pointwise(ScalarOp::min, {a, b}); }
inline Value maximum(Value a, Value b) { return pointwise(ScalarOp::max, {a, b}); }
inline Value pow(Value a, Value b) { return pointwise(ScalarOp::pow, {a, b}); }

inline Value abs(Value x) { return pointwise(ScalarOp::abs, {x}); }
inline Value sqrt(Value x) { return pointwise(ScalarOp::sqrt, {x}); }
inline Value rsqrt(Value x) { return 1 / sqrt(x); }
inline Value tanh(Value x) { return pointwise(ScalarOp::tanh, {x}); }
inline Value exp(Value x) { return pointwise(ScalarOp::exp, {x}); }
inline Value exp2(Value x) { return pointwise(ScalarOp::exp2, {x}); }
inline Value expm1(Value x) { return pointwise(ScalarOp::expm1, {x}); }
inline Value log(Value x) { return pointwise(ScalarOp::log, {x}); }
inline Value log1p(Value x) { return pointwise(ScalarOp::log1p, {x}); }
inline Value erf(Value x) { return pointwise(ScalarOp::erf, {x}); }
inline Value sin(Value x) { return pointwise(ScalarOp::sin, {x}); }
inline Value cos(Value x) { return pointwise(ScalarOp::cos, {x}); }
inline Value round(Value x) { return pointwise(ScalarOp::round, {x}); }
inline Value trunc(Value x) { return pointwise(ScalarOp::trunc, {x}); }

inline Value is_nan(Value x) { return pointwise(ScalarOp::ne, {x, x}); }
inline Value is_infinite(Value x) { return equals(abs(x), INFINITY); }

// f(x) for an odd function, from f(|x|). Zeros keep their sign.
inline Value odd_extension(Value x, Value of_magnitude) {
  return select(x < 0, -of_magnitude, select(x > 0, of_magnitude, x));
}

// The coefficients start with the constant term.
inline Value polynomial(Value x, std::span<const double> coefficients) {
  Value sum = like(x, coefficients.back());
  for (size_t i = coefficients.size() - 1; i-- > 0;) sum = sum * x + coefficients[i];
  return sum;
}

}  // namespace wootz::ops
