#pragma once

#include <optional>

#include "compiler/ops/blocks.hpp"

// The weights of a layer that another framework has quantised, and the forms in which kernels take them.

namespace wootz::ops {

// Each output's depth is cut into equal groups. A weight is (code - zero point) * scale + offset, with the
// numbers of its group, rounded to `dtype`.
struct QuantizedMatrix {
  std::string name;
  Array codes;  // int8 or uint8 [outputs, depth]
  // These three are float32 [outputs, groups].
  Array zero_points;
  Array scales;
  Array offsets;
  DType dtype = DType::f32;

  int64_t outputs() const { return codes.shape[0]; }
  int64_t depth() const { return codes.shape[1]; }
  int64_t groups() const { return scales.shape[1]; }
};

// Weights that are (code - zero point) * scale, for a matrix with one group.
struct SignedCodes {
  Array codes;                       // int8 [outputs, depth]
  std::optional<Array> zero_points;  // float32 [outputs], unless they can all be 0.
};
std::optional<SignedCodes> signed_codes(const QuantizedMatrix& matrix);
bool fits_four_bits(const QuantizedMatrix& matrix);

// Whether its groups can be cut into the blocks of a BlockFormat.
bool suits_blocks(const QuantizedMatrix& matrix);
// The same weights as a constant of floats that are stored as codes, of 4 bits if those are enough.
BlockMatrix in_blocks(Builder& builder, const QuantizedMatrix& matrix);

// [rows, depth] to [rows, outputs], for a model that lets its activations be rounded to int8. The scales are
// rounded too, to 11 significant bits, which adds a twentieth of that error. Nothing if no kernel suits.
std::optional<Value> linear_in_int8(Value x, const QuantizedMatrix& matrix, int bits);

}  // namespace wootz::ops
