#pragma once

#include "compiler/codegen/writer.hpp"

namespace wootz::codegen {

struct Axes {
  ir::Shape extents;
  ir::Sizes strides;
};

// The fewest axes that walk the same positions in the same order.
Axes coalesced(const Axes& axes);
// `base`, moved to a position along some axes.
std::string moved(Writer& writer, std::string base, const std::string& position, const Axes& axes);

// A batch of matrix products, as strides through the operands.
struct Product {
  Axes left_batch;
  Axes right_batch;
  Axes rows;
  Axes depth;
  ir::Size columns;
  bool batch_moves_columns = false;  // The groups of a convolution lie side by side in its result.
};

// Whether a node is a Conv that pads its image as it reads it.
bool has_padding(const ir::Node& node);

// Of a lowered Matmul, or of a direct Conv with packed weights. The strides know nothing of padding.
Product product_of(const ir::Graph& graph, ir::NodeId id);

// The element types of a node's operands, as template arguments: "f32, bf16". It is empty if all are float32,
// which the templates take by default.
std::string operand_types(const ir::Graph& graph, const ir::Node& node);

}  // namespace wootz::codegen
