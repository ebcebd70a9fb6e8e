#pragma once

#include "compiler/ops/formula.hpp"
#include "compiler/ops/shape.hpp"

namespace wootz::ops {

// A graph has no complex tensors, so they are pairs of real ones of one type.
struct Complex {
  Value real;
  Value imag;
};

inline Complex conjugate(Complex z) { return {z.real, -z.imag}; }
inline Complex operator+(Complex a, Complex b) { return {a.real + b.real, a.imag + b.imag}; }
inline Complex operator-(Complex a, Complex b) { return {a.real - b.real, a.imag - b.imag}; }
inline Complex operator*(Complex a, Complex b) {
  return {a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real};
}
inline Complex operator*(Complex z, Value x) { return {z.real * x, z.imag * x}; }
inline Complex operator/(Complex z, Value x) { return {z.real / x, z.imag / x}; }

// The parts along a new last axis.
inline Value side_by_side(Complex z) {
  return concat({unsqueeze(z.real, z.real.rank()), unsqueeze(z.imag, z.imag.rank())}, -1);
}

}  // namespace wootz::ops
