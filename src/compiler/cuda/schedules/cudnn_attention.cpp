#include "compiler/cuda/schedules/cudnn_attention.hpp"

#include <algorithm>
#include <cmath>

#include "compiler/cuda/schedules/cudnn_tensors.hpp"
#include "compiler/ir/access.hpp"

namespace wootz::codegen::cuda {

using namespace ir;

namespace {

constexpr int64_t deepest_head = 256;
constexpr int64_t attention_workspace_bytes = 64 << 10;

// The mask where it lies, if its rows are dense and aligned, and else a copy in scratch memory. Either has
// only what is not broadcast.
CudnnTensor write_mask(StepWriter& step, const Graph& graph, NodeId id, DType narrow) {
  const Access access = access_of(graph[id]);
  const DType dtype = graph[id].type.dtype;
  Shape shape = graph[id].type.shape;
  for (size_t axis = 0; axis < 3; ++axis) {
    if (access.strides[axis] == 0) shape[axis] = 1;
  }
  const std::optional<CudnnTensor> in_place = cudnn_tensor_of(graph, id, shape);
  if (in_place && has_aligned_rows(*in_place) && (dtype == DType::f32 || dtype == narrow)) return *in_place;

  constexpr int64_t row_multiple = 8;
  constexpr int threads = 256;
  const Shape padded = {shape[0], shape[1], shape[2], ceil_divide(shape[3], row_multiple) * row_multiple};
  const Size offset = floor_divide(step.reserve_scratch(product(padded) * sizeof(float)), sizeof(float));
  Writer writer = step.new_kernel();
  std::vector<std::string> extents;
  for (const Size& extent : shape) extents.push_back(writer.size(extent));
  const std::vector<std::string> at = {"i[0]", "i[1]", "i[2]", "i[3]"};
  writer.line("const Index extents[] = {{{}}};", joined(extents));
  writer.line("for_each_vector<All<1>>(extents, [&](const auto& i, auto n) {{");
  writer.line("const auto added = load({}, n);", writer.address(writer.start_of(id), 0, at, access.strides));
  writer.line("store({}, convert<f32>(added), n);",
              writer.address("scratch_sums(call)", offset, at, dense_strides(padded)));
  writer.line("}});");
  step.launch(std::move(writer), "sums.hpp", {ceil_divide(product(shape), threads), threads}, "mask");
  CudnnTensor copy = dense_tensor(no_node, DType::f32, offset, padded);
  copy.shape[3] = shape[3];
  return copy;
}

}  // namespace

std::string cudnn_attention_refusal(const Graph& graph, const fusion::Kernel& fused) {
  const Node& node = graph[fused.shape.leader()];
  const Attention& attention = *node.as<Attention>();
  const DType dtype = graph[node.operands[0]].type.dtype;
  for (size_t i = 0; i < 3; ++i) {
    const Type& type = graph[node.operands[i]].type;
    if (!is_half(type.dtype) || type.dtype != dtype) return "cuDNN attends only in one 16-bit dtype";
    if (!type.shape[3].is_static() || type.shape[3].value() % 8 != 0 || type.shape[3].value() > deepest_head)
      return fmt::format("cuDNN needs heads whose depth is a multiple of 8, up to {}", deepest_head);
    const std::optional<CudnnTensor> tensor = cudnn_tensor_of(graph, node.operands[i], type.shape);
    if (!tensor || !has_aligned_rows(*tensor)) return "its heads are not laid out as cuDNN needs";
  }
  if (find_cudnn_epilogue(graph, fused, dtype, false).last == fused.shape.leader())
    return fmt::format("cuDNN would round its result to {}", dtype);
  // cuDNN finds the largest score before it scales them.
  if (!std::isnormal(attention.scale) || attention.scale < 0) return "its scale is not positive";
  // What cuDNN gets wrong is mended only where there is a mask, and only for scores that it plainly hides.
  if (attention.drops_nan && node.operands.size() == 3) return "its weights that are NaN must become 0";
  if (attention.replaces_below > -0x1p20F) return "its mask replaces scores with numbers that may count";
  return attention.ranged ? "each query has its own range of keys" : "";
}

Sums place_cudnn_attention(StepWriter& step, const Graph& graph, const fusion::Kernel& fused) {
  const Node& node = graph[fused.shape.leader()];
  const DType dtype = graph[node.operands[0]].type.dtype;
  return place_packed_member(step, graph, fused, find_cudnn_epilogue(graph, fused, dtype, false).last);
}

void write_cudnn_attention(StepWriter& step, const Graph& graph, const fusion::Kernel& fused,
                           const Sums& result) {
  const Node& node = graph[fused.shape.leader()];
  const DType dtype = graph[result.member].type.dtype;
  CudnnCall call = {.operation = {.kind = runtime::cuda::CudnnOperation::Kind::attention,
                                  .scale = node.as<Attention>()->scale,
                                  .causal = node.as<Attention>()->causal}};
  for (const NodeId operand : std::span(node.operands).first(3)) {
    if (const auto tensor = cudnn_tensor_of(graph, operand, graph[operand].type.shape))
      call.tensors.push_back(*tensor);
  }
  if (node.operands.size() > 3) call.tensors.push_back(write_mask(step, graph, node.operands[3], dtype));
  call.tensors.push_back(with_axes(
      dense_tensor(result.matrix.memory, dtype, result.matrix.offset, node.type.shape), {0, 2, 1, 3}));
  step.call_cudnn(std::move(call), attention_workspace_bytes);
}

}  // namespace wootz::codegen::cuda
