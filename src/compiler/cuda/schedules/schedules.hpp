#pragma once

#include "compiler/cuda/schedules/step_writer.hpp"

// The kinds of step, apart from those of loop.hpp. Each writes its kernels and says how they are launched, or
// says why it cannot.

namespace wootz::codegen::cuda {

// A Matmul or a Conv, with its epilogue.
void write_contraction(StepWriter& step, const ir::Graph& graph, const ir::Kernel& fused);

void write_block_matmul(StepWriter& step, const ir::Graph& graph, const ir::Kernel& fused);
void write_block_rows(StepWriter& step, const ir::Graph& graph, const ir::Kernel& fused);
void write_sort(StepWriter& step, const ir::Graph& graph, ir::NodeId id);
void write_attention(StepWriter& step, const ir::Graph& graph, ir::NodeId id);
void write_cached_attention(StepWriter& step, const ir::Graph& graph, ir::NodeId id);

}  // namespace wootz::codegen::cuda
