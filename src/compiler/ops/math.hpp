#pragma once

#include "compiler/ops/builder.hpp"

// Elementwise arithmetic and reductions. Operands broadcast, but must have one dtype: promotion is the front
// end's business. 16-bit floats are computed in float32 and rounded once for each function.

namespace wootz::ops {

Value convert(Value x, DType dtype);
// float32 for a 16-bit float, otherwise unchanged. A composite widens its operands and converts back once.
Value widen(Value x);
inline DType wide_dtype(DType dtype) { return is_half(dtype) ? DType::f32 : dtype; }
// In which PyTorch's CPU kernels carry a running sum or a variance.
inline DType accumulation_dtype(DType dtype) { return dtype == DType::f32 ? DType::f64 : wide_dtype(dtype); }
Value pointwise(ScalarOp op, std::vector<Value> operands);
// A literal with the dtype and shape of `x`.
Value like(Value x, double value);
// A size as a number of rank 0.
inline Value size_as(Builder& builder, const Size& size, DType dtype) {
  return convert(builder.fill_size({}, size), dtype);
}

inline Value operator-(Value x) { return pointwise(ScalarOp::neg, {x}); }
inline Value operator+(Value a, Value b) { return pointwise(ScalarOp::add, {a, b}); }
inline Value operator-(Value a, Value b) { return pointwise(ScalarOp::sub, {a, b}); }
inline Value operator*(Value a, Value b) { return pointwise(ScalarOp::mul, {a, b}); }
inline Value operator/(Value a, Value b) { return pointwise(ScalarOp::div, {a, b}); }
inline Value operator+(Value a, double b) { return a + like(a, b); }
inline Value operator*(Value a, double b) { return a * like(a, b); }
inline Value select(Value condition, Value a, Value b) {
  return pointwise(ScalarOp::select, {condition, a, b});
}
inline Value copy(Value x) { return pointwise(ScalarOp::copy, {x}); }

// Division that rounds down, and its remainder, as in Python.
Value floor_divide(Value a, Value b);
Value remainder(Value a, Value b);

// With add, mul, min or max, in the dtype of `x`. An empty list of axes reduces nothing.
Value reduce(ScalarOp op, Value x, const std::vector<int>& axes, bool keep_axes);
Value reduce_all(ScalarOp op, Value x);
Value mean(Value x, const std::vector<int>& axes, bool keep_axes);
// The sum of squared deviations over (count - correction), computed in the accumulation dtype.
Value variance(Value x, const std::vector<int>& axes, double correction, bool keep_axes);
// The first position of the min or max along an axis, as int64. NaN beats everything.
Value arg_reduce(ScalarOp op, Value x, int axis, bool keep_axis);
// A running sum or product is carried in the accumulation dtype.
Value scan(ScalarOp op, Value x, int axis);
// The positions of the first `count` elements along the last axis, in sorted order, as int64. Equal elements
// keep their order, and NaN is the largest.
Value sorted_positions(Value keys, const Size& count, bool descending);
// The same for the elements at some int64 ranks in each row, from the smallest up. The rows must not be
// empty.
Value ranked_positions(Value keys, Value ranks);

}  // namespace wootz::ops
