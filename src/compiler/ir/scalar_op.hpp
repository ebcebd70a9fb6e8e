#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "base/dtype.hpp"

namespace wootz::ir {

// What Pointwise does to each element. Floats follow IEEE 754, and integers wrap in their own type.
enum class ScalarOp : uint8_t {
  copy,
  // To the node's dtype. To bool is "not zero". A float truncates to int32, or to int64 for int64 and uint8,
  // and then wraps; NaN and values out of range give the smallest. base/half.hpp limits 16-bit floats.
  convert,
  neg,
  abs,
  sqrt,
  exp,
  expm1,
  log,
  log1p,
  erf,
  tanh,
  sin,
  cos,
  floor,
  ceil,
  round,  // Halves go to the even neighbour.
  trunc,
  bit_not,  // Logical on bool, as are the other bit operations.
  add,
  sub,
  mul,
  div,   // Integers truncate, and a zero divisor is an error.
  fmod,  // Has the sign of the dividend. An integer zero divisor is an error.
  pow,
  min,  // NaN if either operand is.
  max,
  bit_and,
  bit_or,
  bit_xor,
  eq,
  ne,
  lt,
  le,
  select,  // (bool condition, if true, if false)
};

// The dtypes that an operation takes. Only `any` includes the 16-bit floats, which are just for storage.
enum class Domain : uint8_t { any, ordered, numeric, floating, bits };

struct ScalarOpInfo {
  ScalarOp op;
  std::string_view name;  // Also the name of its function in generated code.
  int arity;
  Domain domain;
  bool compares = false;  // The result is bool.
};

std::span<const ScalarOpInfo> scalar_ops();
const ScalarOpInfo& info(ScalarOp op);
bool contains(Domain domain, DType dtype);

}  // namespace wootz::ir
