#include "compiler/codegen/epilogue.hpp"
#include "compiler/codegen/product.hpp"
#include "compiler/cpu/kernels/tiling.hpp"
#include "compiler/cpu/schedules/schedules.hpp"

namespace wootz::codegen::cpu {

using namespace ir;

namespace {

Size query_block_floats(const Size& depth, const Size& value_depth, bool copies_keys) {
  const Size copied_row =
      (ceil_divide(copies_keys ? max(depth, value_depth) : value_depth, kernels::granule) + 1) *
      kernels::granule;
  return (depth + value_depth + kernels::block_keys + 2) * kernels::block_width +
         kernels::block_keys * copied_row;
}

}  // namespace

void write_step(Writer& writer, const Graph& graph, const fusion::Kernel& fused, const Attention& attention) {
  const NodeId id = fused.shape.leader();
  const Node& node = graph[id];
  const Shape& q = graph[node.operands[0]].type.shape;
  const Shape& v = graph[node.operands[2]].type.shape;
  GeneratedKernel& kernel = writer.kernel();
  kernel.header = "attention.hpp";
  kernel.tile_loops = {"f32"};
  kernel.tasks = q[0] * q[1] * ceil_divide(q[2], kernels::block_width);
  kernel.scratch_bytes =
      query_block_floats(q[3], v[3], is_half(graph[node.operands[1]].type.dtype)) * sizeof(float);
  kernel.most_parts = min(ceil_divide(q[2], kernels::panel_width), kernels::block_panels);
  limit_parts(kernel, min(q[2], kernels::block_width) * v[2] * (q[3] + v[3]));

  const auto write_tensor = [&](std::string_view name, NodeId tensor, const std::vector<Size>& strides) {
    std::vector<std::string> fields = {writer.start_of(tensor)};
    for (const Size& stride : strides) fields.push_back(writer.size(stride));
    writer.line(".{} = {{{}}},", name, joined(fields));
  };
  write_epilogue_lambdas(writer, graph, fused);
  const std::string types = operand_types(graph, node);
  writer.line("attend{}(call, task, {{", types.empty() ? "" : "<" + types + ">");
  writer.size_fields({{"heads", q[1]},
                      {"kv_heads", v[1]},
                      {"queries", q[2]},
                      {"keys", v[2]},
                      {"depth", q[3]},
                      {"value_depth", v[3]}});
  writer.line(".scale = {}[0],", literal(DType::f32, {.real = attention.scale}));
  writer.line(".causal = {},", attention.causal);
  writer.line(".masked = {},", node.operands.size() > 3);
  constexpr std::string_view names[] = {"q", "k", "v", "mask"};
  for (size_t i = 0; i < node.operands.size(); ++i) {
    write_tensor(names[i], node.operands[i], access_of(graph[node.operands[i]]).strides);
  }
  writer.line("}}, prepare, epilogue);");
}

void write_step(Writer& writer, const Graph& graph, const fusion::Kernel& fused,
                const CachedAttention& attention) {
  const NodeId id = fused.shape.leader();
  const Node& node = graph[id];
  const Shape& q = graph[node.operands[0]].type.shape;
  const Type& cache = graph[node.operands[1]].type;
  const Size& kv_heads = cache.shape[0];
  const Size group = floor_divide(q[1], kv_heads);
  const Size padded_depth = ceil_divide(q[2], kernels::granule) * kernels::granule;
  GeneratedKernel& kernel = writer.kernel();
  if (q[0] == 1) {
    const bool in_parts = node.type.shape.size() == 4;
    const Size parts = in_parts ? node.type.shape[2] : 1;
    kernel.header = "token_attention.hpp";
    kernel.tasks = kv_heads * parts;
    kernel.scratch_bytes =
        group * (padded_depth + kernels::block_keys + 3 * kernels::granule) * sizeof(float);
    writer.line("attend_token<{}, {}, {}>(call, task, {}, {}, {{", type_name(cache.dtype), group, q[2], parts,
                in_parts);
  } else {
    kernel.header = "cached_attention.hpp";
    kernel.tile_loops = {"f32"};
    kernel.tasks = kv_heads * ceil_divide(q[0] * group, kernels::block_width);
    kernel.scratch_bytes = query_block_floats(q[2], q[2], true) * sizeof(float);
    writer.line("attend_tokens<{}, {}, {}>(call, task, {}, {}, {{", type_name(cache.dtype), group, q[2],
                writer.size(q[0]), kv_heads);
  }
  writer.line(".slots = {},", cache.shape[1]);
  writer.line(".window = {},", attention.window);
  writer.line(".scale = {}[0],", literal(DType::f32, {.real = attention.scale}));
  constexpr std::string_view names[] = {"q", "keys", "values", "positions"};
  for (size_t i = 0; i < node.operands.size(); ++i)
    writer.line(".{} = {},", names[i], writer.start_of(node.operands[i]));
  writer.line(".result = {},", writer.start_of(id));
  writer.line("}});");
}

}  // namespace wootz::codegen::cpu
