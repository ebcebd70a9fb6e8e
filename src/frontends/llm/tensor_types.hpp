#pragma once

#include "compiler/ir/primitives/block_packing.hpp"
#include "frontends/llm/checkpoint.hpp"

namespace wootz::llm {

// One of GGUF's ways to store weights, and the format that holds exactly the same values.
struct TensorType {
  uint32_t number;
  std::string_view name;
  int block_bytes;
  BlockFormat format;
  void (*unpack)(const uint8_t* bytes, ir::Block& block) = nullptr;  // Null for a type of floats.
};

// Throws an Error that names the tensor's type, and lists the ones that there are.
const TensorType& type_of(const Tensor& tensor);
// By its name in lower case, such as "q4_k". Null if there is none.
const TensorType* find_quantized_type(std::string_view name);

// Writes a row of whole blocks into one column of a panel.
void pack_row(const TensorType& type, std::span<const std::byte> row, int column, std::byte* panel);

}  // namespace wootz::llm
