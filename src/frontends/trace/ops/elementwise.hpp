#pragma once

#include "compiler/ops/math.hpp"
#include "frontends/trace/apply.hpp"
#include "frontends/trace/number.hpp"

// Records a function that works element by element and keeps its operands' dtype.

namespace wootz::trace {

inline DType dtype_attribute(const Application& a) { return static_cast<DType>(a.attributes[0]); }

// 16-bit floats are computed in float32, which is what a number beside them already is.
template <auto function>
Tensor unary(const char* name, const Tensor& x, SourceLine line) {
  const auto lower = [](const Application& a) {
    return ops::convert(function(ops::widen(a[0])), a[0].dtype());
  };
  return map<1>({name, lower}, {&x}, x, line);
}

// Calls action(a, b, the one of them that is not a number), with tensors of agreeing dtypes.
template <class Action>
Tensor with_tensors(const char* name, const Operand& a, const Operand& b, NumberRule rule,
                    const Action& action) {
  const SourceLine& line = b.line;
  if (a.tensor != nullptr && b.tensor != nullptr) {
    if (a.tensor->defined() && b.tensor->defined() && Body::of(*a.tensor).dtype != Body::of(*b.tensor).dtype)
      fail_at(line, "{} of {} and {}: the dtypes differ; convert one with to()", name, *a.tensor, *b.tensor);
    return action(*a.tensor, *b.tensor, *a.tensor);
  }
  if (a.tensor == nullptr && b.tensor == nullptr)
    fail_at(line, "{} needs a tensor, but got two numbers", name);
  const Tensor& tensor = a.tensor != nullptr ? *a.tensor : *b.tensor;
  const Tensor number =
      number_for_arithmetic(a.tensor != nullptr ? b : a, check_usable(tensor, line).dtype, rule);
  return a.tensor != nullptr ? action(tensor, number, tensor) : action(number, tensor, tensor);
}

template <auto function, NumberRule rule = NumberRule{}>
Tensor binary(const char* name, const Operand& a, const Operand& b) {
  const auto lower = [](const Application& on) {
    const ops::Value first = ops::widen(on[0]);
    return ops::convert(function(first, ops::widen(on[1])), dtype_attribute(on));
  };
  return with_tensors(name, a, b, rule, [&](const Tensor& x, const Tensor& y, const Tensor& like) {
    return map<2>({name, lower}, {&x, &y}, like, b.line);
  });
}

}  // namespace wootz::trace
