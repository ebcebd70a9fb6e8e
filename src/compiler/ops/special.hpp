#pragma once

#include "compiler/ops/builder.hpp"

// Special functions of float64, composed of primitives. docs/accuracy.md has the error bounds.

namespace wootz::ops {

Value erfc(Value x);
// exp(x * x) * erfc(x)
Value erfcx(Value x);
Value erfinv(Value x);
// The logarithm and the inverse of the standard normal distribution function.
Value log_normal_cdf(Value x);
Value normal_quantile(Value p);
// log |gamma(x)|, and its derivative.
Value lgamma(Value x);
Value digamma(Value x);
// sin(pi * x) / (pi * x)
Value sinc(Value x);

}  // namespace wootz::ops
