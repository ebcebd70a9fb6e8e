#pragma once

#include "compiler/ir/op.hpp"

// The spelling of one element. It gives back the same bits, even those of a NaN.

namespace wootz::ir::text {

// The bytes of an element as they lie in memory, with zeros after them.
using Bits = uint64_t;

// The fewest digits that identify the value: for 16-bit floats, among those of float32.
std::string spell_literal(DType dtype, Bits bits);
// Rounds a float to the nearest. Throws Error for what is not a number of this dtype, or is out of its range.
Bits read_literal(DType dtype, std::string_view token);

Bits bits_of(DType dtype, const Scalar& value);
Scalar scalar_of(DType dtype, Bits bits);

}  // namespace wootz::ir::text
