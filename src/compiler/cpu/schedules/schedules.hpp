#pragma once

#include "compiler/codegen/writer.hpp"
#include "compiler/fusion/kernel_shape.hpp"

// The kinds of kernel, apart from those of loop.hpp. Each writes its loops, and says how many tasks they
// make.

namespace wootz::codegen::cpu {

// Those with instructions for the products of bfloat16 pairs, and of 8-bit codes.
inline constexpr runtime::Features pair_features = {runtime::Feature::avx512_bf16,
                                                    runtime::Feature::neon_bf16};
inline constexpr runtime::Features quad_features = {runtime::Feature::avx_vnni, runtime::Feature::avx512_vnni,
                                                    runtime::Feature::dotprod};

// Leaves each part of a task a microsecond or two of work, which is more than handing it out costs.
inline void limit_parts(GeneratedKernel& kernel, const ir::Size& multiplications_per_task) {
  kernel.most_parts = max(min(kernel.most_parts, floor_divide(multiplications_per_task, 1 << 16)), 1);
}

// How finely a step's division may be cut, for work that takes as long as so many float32 multiplications.
// Less than a microsecond of it would not repay a second thread. Once threads are at work, each further one
// costs less.
inline ir::Size most_parts_for(const ir::Size& units, const ir::Size& multiplications) {
  return max(min(units, floor_divide(multiplications, 1 << 17) * 8), 1);
}

// These take a product, with the rest of the kernel as its epilogue.
void write_contraction(Writer& writer, const ir::Graph& graph, const fusion::Kernel& fused);
void write_plain_matmul(Writer& writer, const ir::Graph& graph, const fusion::Kernel& fused);
void write_depthwise(Writer& writer, const ir::Graph& graph, const fusion::Kernel& fused);
void write_winograd(Writer& writer, const ir::Graph& graph, const fusion::Kernel& fused);

// The step that a primitive leads. generate.cpp has those that choose among the schedules above.
void write_step(Writer& writer, const ir::Graph& graph, const fusion::Kernel& fused,
                const ir::Attention& attention);
void write_step(Writer& writer, const ir::Graph& graph, const fusion::Kernel& fused,
                const ir::QuantizedProduct& op);
void write_step(Writer& writer, const ir::Graph& graph, const fusion::Kernel& fused,
                const ir::BlockMatmul& op);
void write_step(Writer& writer, const ir::Graph& graph, const fusion::Kernel& fused, const ir::BlockRows& op);
void write_step(Writer& writer, const ir::Graph& graph, const fusion::Kernel& fused,
                const ir::CachedAttention& attention);
void write_step(Writer& writer, const ir::Graph& graph, const fusion::Kernel& fused,
                const ir::PagedAttention& attention);
void write_step(Writer& writer, const ir::Graph& graph, const fusion::Kernel& fused, const ir::ShortConv& op);
void write_step(Writer& writer, const ir::Graph& graph, const fusion::Kernel& fused,
                const ir::LinearAttention& op);
void write_step(Writer& writer, const ir::Graph& graph, const fusion::Kernel& fused, const ir::Sort& op);
void write_step(Writer& writer, const ir::Graph& graph, const fusion::Kernel& fused, const ir::Fft& op);

}  // namespace wootz::codegen::cpu
