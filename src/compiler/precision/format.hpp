#pragma once

#include "compiler/ops/builder.hpp"

namespace wootz::precision {

// A narrow way to store an activation: as bfloat16, or as 8-bit codes. A stored number stands for
// (number - zero_point) * scale.
struct Format {
  DType dtype = DType::bf16;
  std::vector<float> scales;  // One for each position along `axis`. bfloat16 may have none.
  int axis = 0;
  int64_t zero_point = 0;

  bool has_codes() const { return is_integer(dtype); }
  bool operator==(const Format&) const = default;
};

// A constant of one axis.
inline ops::Value vector_constant(ops::Builder& builder, std::span<const float> values) {
  const Array array = Array::allocate(DType::f32, {std::ssize(values)});
  std::ranges::copy(values, array.mutable_elements<float>().begin());
  return builder.constant("", array);
}

}  // namespace wootz::precision
