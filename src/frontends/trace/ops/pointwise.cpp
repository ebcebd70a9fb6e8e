// The elementwise operations that have promotion rules of their own.

#include "compiler/ops/activation.hpp"
#include "compiler/ops/arithmetic.hpp"
#include "frontends/trace/ops/elementwise.hpp"
#include "frontends/trace/recorder.hpp"

namespace wootz {

using namespace trace;

namespace {

using ops::Value;
using Op = ir::ScalarOp;

constexpr NumberRule wrapping = {.wraps = true};
constexpr NumberRule unrounded = {.rounds = false};
constexpr NumberRule unrounded_wrapping = {.rounds = false, .wraps = true};

template <Op op>
Value primitive(Value x) {
  return ops::pointwise(op, {x});
}

template <Op op>
Value combined(Value a, Value b) {
  return ops::pointwise(op, {a, b});
}

Value cube(Value x) { return ops::multiplied_out(x, 3); }

Value quotient(Value a, Value b) {
  require(is_float(a.dtype()), "only floats can be divided; use floor_divide, or convert with to()");
  return a / b;
}

// For one whose result is not simply of its operands' type, or that floats do not have.
template <Op op>
Tensor inferred(const char* name, const Operand& a, const Operand& b, NumberRule rule = {}) {
  const auto lower = [](const Application& on) {
    return ops::pointwise(op, {ops::widen(on[0]), ops::widen(on[1])});
  };
  return with_tensors(name, a, b, rule, [&](const Tensor& x, const Tensor& y, const Tensor& /*like*/) {
    return apply({name, lower}, {&x, &y}, {}, b.line);
  });
}

DType dtype_for_numbers(const Operand& a, const Operand& b) {
  if (a.is_real || b.is_real) return DType::f32;
  return a.is_bool && b.is_bool ? DType::boolean : DType::i64;
}

const Tensor& only_tensor(const Operand& x) {
  if (x.tensor == nullptr) fail_at(x.line, "a tensor is needed, but this is a number");
  return *x.tensor;
}

}  // namespace

Tensor operator-(const Operand& x) { return unary<primitive<Op::neg>>("neg", only_tensor(x), x.line); }

Tensor operator~(const Operand& x) {
  return apply({"not", [](const Application& a) { return primitive<Op::bit_not>(a[0]); }}, {&only_tensor(x)},
               {}, x.line);
}

Tensor operator+(const Operand& a, const Operand& b) {
  return binary<combined<Op::add>, wrapping>("add", a, b);
}
Tensor operator-(const Operand& a, const Operand& b) {
  return binary<combined<Op::sub>, wrapping>("sub", a, b);
}
Tensor operator*(const Operand& a, const Operand& b) {
  return binary<combined<Op::mul>, unrounded_wrapping>("mul", a, b);
}
Tensor operator/(const Operand& a, const Operand& b) { return binary<quotient, unrounded>("div", a, b); }
Tensor operator%(const Operand& a, const Operand& b) { return binary<ops::remainder>("remainder", a, b); }
Tensor floor_divide(const Operand& a, const Operand& b) {
  return binary<ops::floor_divide, unrounded>("floor_divide", a, b);
}
Tensor fmod(const Operand& a, const Operand& b) { return binary<combined<Op::fmod>>("fmod", a, b); }

Tensor operator&(const Operand& a, const Operand& b) { return inferred<Op::bit_and>("and", a, b, wrapping); }
Tensor operator|(const Operand& a, const Operand& b) { return inferred<Op::bit_or>("or", a, b, wrapping); }
Tensor operator^(const Operand& a, const Operand& b) { return inferred<Op::bit_xor>("xor", a, b, wrapping); }
Tensor operator==(const Operand& a, const Operand& b) { return inferred<Op::eq>("eq", a, b); }
Tensor operator!=(const Operand& a, const Operand& b) { return inferred<Op::ne>("ne", a, b); }
Tensor operator<(const Operand& a, const Operand& b) { return inferred<Op::lt>("lt", a, b); }
Tensor operator<=(const Operand& a, const Operand& b) { return inferred<Op::le>("le", a, b); }
Tensor operator>(const Operand& a, const Operand& b) { return inferred<Op::lt>("gt", b, a); }
Tensor operator>=(const Operand& a, const Operand& b) { return inferred<Op::le>("ge", b, a); }

// The special exponents are PyTorch's own. They are quicker, and differ from pow() at -0 and -inf.
Tensor pow(const Operand& a, const Operand& b) {
  if (a.tensor != nullptr && b.tensor == nullptr) {
    const bool is_real = is_float(check_usable(*a.tensor, b.line).dtype);
    if (b.real == 2 && (is_real || !b.is_real)) return unary<ops::square>("square", *a.tensor, b.line);
    if (b.real == 3 && (is_real || !b.is_real)) return unary<cube>("cube", *a.tensor, b.line);
    if (b.real == -1 && is_real) return unary<ops::reciprocal>("reciprocal", *a.tensor, b.line);
    if (b.real == 0.5) return sqrt(*a.tensor, b.line);
    if (b.real == -0.5) return rsqrt(*a.tensor, b.line);
  }
  return binary<combined<Op::pow>>("pow", a, b);
}

Tensor clamp(const Tensor& x, const Operand& low, const Operand& high) {
  const DType dtype = check_usable(x, low.line).dtype;
  return fused(low.line,
               [&] { return minimum(maximum(x, as_bound(low, dtype, true)), as_bound(high, dtype, false)); });
}

Tensor where(const Tensor& condition, const Operand& a, const Operand& b) {
  const Tensor first = a.tensor != nullptr   ? *a.tensor
                       : b.tensor != nullptr ? tensor_beside(a, *b.tensor)
                                             : number_as(a, dtype_for_numbers(a, b));
  const Tensor second = tensor_beside(b, first);
  return apply({"where", [](const Application& on) { return ops::select(on[0], on[1], on[2]); }},
               {&condition, &first, &second}, {}, b.line);
}

Tensor leaky_relu(const Tensor& x, double slope, SourceLine line) {
  return binary<ops::leaky_relu, unrounded>("leaky_relu", {x, line}, {slope, line});
}

}  // namespace wootz
