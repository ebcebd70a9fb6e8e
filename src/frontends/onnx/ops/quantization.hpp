#pragma once

#include "compiler/ops/nn.hpp"
#include "frontends/onnx/lowering.hpp"

// What the tables of quantised operators share.

namespace wootz::onnx {

// A scale or a zero point in a dtype to compute with. A constant one is a weight and never a literal, so that
// layers of one shape share their kernels.
ops::Value parameter(OnnxCall& c, int input, DType dtype = DType::f32);
// The same for one of these, which must have the type of its codes. Nothing if it is left out, or a constant
// 0.
ops::OptionalValue zero_point(OnnxCall& c, int input, ElementType codes, DType dtype = DType::f32);

// These shape a parameter to broadcast to `x`. It is one number; or also one for each position along an axis;
// or one for each block of positions along it.
ops::Value per_tensor(ops::Value parameter);
ops::Value per_axis_of(ops::Value x, int64_t axis, ops::Value parameter);
ops::Value per_block_of(ops::Value x, int axis, int64_t block, ops::Value parameter);

// The codes of a type that are nearest to values which have been divided by their scale.
Tensor nearest_codes(ops::Value scaled, ops::OptionalValue zero_point, ElementType type,
                     bool saturates = true);

// uint8 codes whose range just covers 0 and all of a tensor. The scale and the zero point are float32 of rank
// 0.
struct DynamicCodes {
  ops::Value codes;
  ops::Value scale;
  ops::Value zero_point;
};
DynamicCodes quantize_dynamically(ops::Value x);

}  // namespace wootz::onnx
