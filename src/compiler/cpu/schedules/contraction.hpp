#pragma once

#include "compiler/codegen/product.hpp"
#include "compiler/fusion/kernel_shape.hpp"

// What the kernels that call contract(), in compiler/cpu/kernels/contraction.hpp, have in common.

namespace wootz::codegen::cpu {

struct ContractionSizes {
  ir::Size batch;
  ir::Size rows;
  ir::Size columns;
  ir::Size steps;                    // Of depth: the lines of a panel.
  bool batch_moves_columns = false;  // The groups of a convolution lie side by side in its result.
};

ir::Size choose_rows_per_task(const ContractionSizes& sizes, int64_t tallest);

// Defines `grid`, and counts the kernel's tasks and units. With `keeps_blocks`, no part cuts a task's
// columns. Nor does one if the epilogue has checks, so that must be written first.
void write_grid(Writer& writer, const ContractionSizes& sizes, const ir::Size& rows_per_task,
                bool keeps_blocks = false);

// The scratch memory with which contract() starts.
ir::Size bytes_of_sums(const ir::Size& rows_per_task);

// Has the library include the register tile for panels of this type.
void use_tile_loops(GeneratedKernel& kernel, std::string_view panels);

// Defines `left` and `right`, for operands that are read where they lie.
void write_operand_lambdas(Writer& writer, const ir::Node& node, const Product& product);

// Defines `prepare` and `epilogue`.
void write_contraction_epilogue(Writer& writer, const ir::Graph& graph, const fusion::Kernel& fused,
                                const ContractionSizes& sizes);

// Writes the epilogue, the grid and the call, once `shape`, `left` and `right` are defined.
void call_contract(Writer& writer, const ir::Graph& graph, const fusion::Kernel& fused,
                   const ContractionSizes& sizes, const ir::Size& rows_per_task);

}  // namespace wootz::codegen::cpu
