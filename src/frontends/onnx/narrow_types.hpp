#pragma once

#include "frontends/onnx/tensor.hpp"

// The element types that Wootz has no dtype for. A tensor of one holds the same values in a wider dtype.

namespace wootz::onnx {

// Nothing for a native type, and for one that no dtype can hold.
std::optional<DType> wider_dtype(ElementType type);
// The elements of a tensor of such a type, in that dtype.
Array widened_elements(const TensorProto& tensor);
// Takes bytes apart into uint8 fields of up to 8 bits, the low bits first. There must be enough bytes.
Array unpack_fields(const Bytes& bytes, int bits, std::vector<int64_t> shape);

// The least and the greatest value of an integer type, native or not.
struct IntegerRange {
  int64_t lowest = 0;
  int64_t highest = 0;
};
std::optional<IntegerRange> integer_range(ElementType type);

// How a number becomes a float of 8 bits.
struct CastRules {
  enum class Rounding : uint8_t { up, down, nearest };

  bool saturates = true;
  Rounding rounding = Rounding::up;  // Only for float8e8m0.
};
// What Cast does, to any type. An integer keeps its low bits.
Tensor cast(ops::Value x, ElementType type, const CastRules& rules = {});

}  // namespace wootz::onnx
