#include "codegen/cpu/elementwise.hpp"
#include "codegen/cpu/schedules.hpp"
#include "kernels/cpu/tiling.hpp"

namespace wootz::codegen::cpu {

using namespace ir;

void write_attention(Writer& writer, const Graph& graph, NodeId id) {
  const Node& node = graph[id];
  const Attention& attention = *node.as<Attention>();
  const Shape& q = graph[node.operands[0]].type.shape;
  const Shape& v = graph[node.operands[2]].type.shape;
  GeneratedKernel& kernel = writer.kernel();
  kernel.header = "attention.hpp";
  kernel.tasks = q[0] * q[1] * ceil_divide(q[2], kernels::block_width);
  kernel.scratch_bytes = (q[3] + v[3] + kernels::block_keys + 2) * kernels::block_width * sizeof(float);
  kernel.flops = q[0] * q[1] * q[2] * v[2] * (q[3] + v[3]) * (attention.causal ? 1 : 2);

  const auto write_size = [&](std::string_view name, const Size& size) {
    writer.line(".{} = {},", name, writer.size(size));
  };
  const auto write_tensor = [&](std::string_view name, NodeId tensor, const std::vector<Size>& strides) {
    std::vector<std::string> fields = {writer.start_of(tensor)};
    for (const Size& stride : strides) fields.push_back(writer.size(stride));
    writer.line(".{} = {{{}}},", name, joined(fields));
  };
  writer.line("attend(call, task, {{");
  write_size("heads", q[1]);
  write_size("kv_heads", v[1]);
  write_size("queries", q[2]);
  write_size("keys", v[2]);
  write_size("depth", q[3]);
  write_size("value_depth", v[3]);
  writer.line(".scale = {}[0],", literal(DType::f32, {.real = attention.scale}));
  writer.line(".causal = {},", attention.causal);
  writer.line(".masked = {},", node.operands.size() > 3);
  constexpr std::string_view names[] = {"q", "k", "v", "mask"};
  for (size_t i = 0; i < node.operands.size(); ++i) {
    write_tensor(names[i], node.operands[i], access_of(graph[node.operands[i]]).strides);
  }
  std::vector<Size> strides = dense_strides(node.type.shape);
  std::swap(strides[1], strides[2]);
  write_tensor("result", id, strides);
  writer.line("}});");
}

}  // namespace wootz::codegen::cpu
