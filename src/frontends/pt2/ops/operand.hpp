#pragma once

#include "compiler/ops/math.hpp"
#include "frontends/pt2/lowering.hpp"

// The dtypes in which elementwise operators read, compute and give their results.

namespace wootz::pt2 {

// An in-place operation computes as its functional form does, and only then narrows to the dtype of `self`.
inline DType common_dtype(AtenCall& c) {
  return c.in_place() ? c.promoted({"self", "other", "exponent", "min", "max", "tensor1", "tensor2"})
                      : c.dtype();
}

// In the dtype that the operation computes in.
inline ops::Value operand(AtenCall& c, AtenCall::Name name) {
  return ops::widen(c.value_as(name, common_dtype(c)));
}
inline ops::Value result(AtenCall& c, ops::Value value) { return ops::convert(value, common_dtype(c)); }

// The lowering of an operator that is a function of `self`, or of `self` and `other`.
template <ops::Value (*function)(ops::Value)>
Results map(AtenCall& c) {
  return result(c, function(operand(c, "self")));
}

template <ops::Value (*function)(ops::Value, ops::Value)>
Results combine(AtenCall& c) {
  const ops::Value self = operand(c, "self");
  return result(c, function(self, operand(c, "other")));
}

}  // namespace wootz::pt2
