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

ir::Size most_row_parts(const ir::Size& rows_per_task);
ir::Size choose_rows_per_task(const ContractionSizes& sizes, int64_t tallest);

// Counts the kernel's tasks, and opens the initialiser of `shape`. The caller adds the depth and closes it.
void open_contraction(Writer& writer, const ContractionSizes& sizes, const ir::Size& rows_per_task);

// Has the library include the register tile for panels of this type.
void use_tile_loops(GeneratedKernel& kernel, std::string_view panels);

// Defines `left` and `right`, for operands that are read where they lie.
void write_operand_lambdas(Writer& writer, const ir::Node& node, const Product& product);

// Defines `prepare` and `epilogue`.
void write_contraction_epilogue(Writer& writer, const ir::Graph& graph, const fusion::Kernel& fused,
                                const ContractionSizes& sizes, const ir::Size& rows_per_task);

// Writes the epilogue and the call, once `left` and `right` are defined.
void call_contract(Writer& writer, const ir::Graph& graph, const fusion::Kernel& fused,
                   const ContractionSizes& sizes, const ir::Size& rows_per_task);

}  // namespace wootz::codegen::cpu
