#pragma once

#include <cstddef>
#include <cstdint>

// What Wootz refuses, far above real use. They bound the time, memory and stack that a short file can ask
// for. docs/reference/files.md lists them.

namespace wootz::limits {

inline constexpr size_t rank = 64;      // As in NumPy.
inline constexpr size_t ir_rank = 256;  // Lowering adds axes.
// Of a tensor in an export. Sums of its offsets in bytes then stay far from overflow.
inline constexpr int64_t tensor_elements = int64_t{1} << 48;
// What the arrays of a .npz file may take beyond the size of the file.
inline constexpr size_t npz_growth_bytes = size_t{1} << 31;

// Loops and branches within each other.
inline constexpr int loop_nesting = 32;

// A symbolic size, multiplied out.
inline constexpr size_t size_terms = 4096;
inline constexpr size_t size_degree = 64;
// A size in IR text.
inline constexpr int size_nesting = 250;
// A size or a guard in an export.
inline constexpr int formula_nesting = 200;
inline constexpr int formula_factors = 500;

// Each JSON document in an export.
inline constexpr size_t json_bytes = size_t{1} << 30;
inline constexpr size_t json_nesting = 1024;
// The list of an export's example inputs, without their elements.
inline constexpr size_t sample_pickle_bytes = size_t{1} << 22;

// The tokens of a vocabulary, and its merges.
inline constexpr size_t tokens = (size_t{1} << 24) - 1;
// Bounds the work for each byte of a text. The longest in real vocabularies have about 256.
inline constexpr size_t token_bytes = 2048;

}  // namespace wootz::limits
