#pragma once

#include "compiler/ops/builder.hpp"

// Elementary functions of float32 and float64, composed of primitives. Special cases are those of C, and
// docs/accuracy.md has the error bounds.

namespace wootz::ops {

Value atan(Value x);
Value atan2(Value y, Value x);
Value asin(Value x);
Value acos(Value x);
Value sinh(Value x);
Value cosh(Value x);
Value asinh(Value x);
Value acosh(Value x);
Value atanh(Value x);
Value hypot(Value a, Value b);
// log(exp(a) + exp(b)), and the same in base 2.
Value log_add_exp(Value a, Value b);
Value log_add_exp2(Value a, Value b);

}  // namespace wootz::ops
