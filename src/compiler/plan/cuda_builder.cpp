#include "compiler/plan/cuda_builder.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace wootz::plan {

namespace cuda = runtime::cuda;
using Kind = cuda::Argument::Kind;

class CudaBuilder::CommandBuilder {
 public:
  CommandBuilder(CudaBuilder& program, const Buffers& buffers, SizeTable& sizes, const SourceOf& source_of,
                 const codegen::cuda::PlainWeight& plain)
      : program_(program), buffers_(buffers), sizes_(sizes), source_of_(source_of), plain_(plain) {}

  cuda::Command operator()(const codegen::cuda::GeneratedLaunch& generated) const {
    const codegen::GeneratedKernel& kernel = generated.kernel;
    cuda::KernelLaunch launch = {generated.symbol, sizes_[kernel.tasks],
                                 static_cast<uint32_t>(generated.threads),
                                 static_cast<uint32_t>(generated.shared_bytes)};
    for (const ir::NodeId node : kernel.buffers) launch.arguments.push_back(memory_of(node));
    for (const ir::Size& size : kernel.sizes) launch.arguments.push_back({Kind::size, sizes_[size]});
    for (const auto& [kind, origin, text] : kernel.checks)
      launch.checks.push_back({kind, source_of_(origin), text});
    return launch;
  }

  cuda::Command operator()(const codegen::cuda::Matmul& m) const {
    return cuda::Matmul{m.dtype,           sizes_[m.batch],   sizes_[m.rows],     sizes_[m.depth],
                        sizes_[m.columns], matrix_of(m.left), matrix_of(m.right), matrix_of(m.result)};
  }

 private:
  cuda::Argument memory_of(ir::NodeId node) const {
    if (node == ir::no_node) return {Kind::scratch};
    invariant(buffers_.of_node[node] < buffers_.list.size(), "both devices touch the same buffers");
    const runtime::Buffer& buffer = buffers_.list[buffers_.of_node[node]];
    const auto [constant, panels, depth, has_16_bits] =
        node == plain_.constant ? plain_ : codegen::cuda::PlainWeight{};
    if (buffer.space == runtime::Buffer::Space::weight)
      return {Kind::weight, program_.weight({buffer.index, panels, depth, has_16_bits})};
    invariant(panels == 0, "only a weight is held without its panels");
    return {Kind::buffer, buffers_.of_node[node]};
  }

  cuda::Matrix matrix_of(const codegen::cuda::Matrix& matrix) const {
    return {memory_of(matrix.memory), sizes_[matrix.offset], sizes_[matrix.stride],
            sizes_[matrix.batch_stride], matrix.has_dense_columns};
  }

  CudaBuilder& program_;
  const Buffers& buffers_;
  SizeTable& sizes_;
  const SourceOf& source_of_;
  codegen::cuda::PlainWeight plain_;
};

void CudaBuilder::add_entry(const ir::Graph& graph, const std::vector<CpuStep>& launches,
                            const Buffers& buffers, SizeTable& sizes, const SourceOf& source_of) {
  cuda::Entry& entry = program_.entries.emplace_back();
  for (const ir::NodeId owner : buffers.owners)
    entry.buffer_bytes.push_back(
        sizes[product(graph[owner].type.shape) * byte_size(graph[owner].type.dtype)]);
  for (const CpuStep& launch : launches) {
    const CommandBuilder builder(*this, buffers, sizes, source_of, launch.on_gpu.plain_weight);
    cuda::Step step = {.refusal = launch.on_gpu.refusal,
                       .scratch_bytes = sizes[launch.on_gpu.scratch_bytes],
                       .layer = layer_of(launch.kernel.module)};
    for (const auto& command : launch.on_gpu.commands) step.commands.push_back(std::visit(builder, command));
    for (const ir::NodeId result : launch.fused.results) step.results.push_back(buffers.of_node[result]);
    entry.steps.push_back(std::move(step));
  }
}

uint32_t CudaBuilder::weight(const cuda::Weight& weight) {
  const auto [found, added] = weights_.try_emplace(
      {weight.source, weight.panels, weight.depth, weight.has_16_bits}, program_.weights.size());
  if (added) program_.weights.push_back(weight);
  return found->second;
}

// A layer is a module whose name ends in its first number, such as "encoder.layer.3". They count as they
// come.
int32_t CudaBuilder::layer_of(std::string_view module) {
  for (size_t start = 0; start < module.size();) {
    const size_t end = std::min(module.find('.', start), module.size());
    if (end > start && module.find_first_not_of("0123456789", start) >= end)
      return layers_.try_emplace(std::string(module.substr(0, end)), layers_.size()).first->second;
    start = end + 1;
  }
  return -1;
}

}  // namespace wootz::plan
