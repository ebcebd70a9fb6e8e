#include <algorithm>

#include "compiler/codegen/block_text.hpp"
#include "compiler/codegen/epilogue.hpp"
#include "compiler/codegen/product.hpp"
#include "compiler/cpu/kernels/tiling.hpp"
#include "compiler/cpu/schedules/schedules.hpp"

namespace wootz::codegen::cpu {

using namespace ir;

namespace {

Size copied_row_floats(const Size& columns) {
  return (ceil_divide(columns, kernels::granule) + 1) * kernels::granule;
}

Size query_block_floats(const Size& depth, const Size& value_depth, bool copies_keys) {
  const Size copied_row = copied_row_floats(copies_keys ? max(depth, value_depth) : value_depth);
  return (depth + value_depth + kernels::block_keys + 2) * kernels::block_width +
         kernels::block_keys * copied_row;
}

Size token_attention_floats(const Size& rows, const Size& value_depth) {
  return rows * (ceil_divide(value_depth, kernels::granule) * kernels::granule + kernels::block_keys +
                 3 * kernels::granule);
}

bool has_dense_rows(const Node& tensor) { return access_of(tensor).strides[3] == 1; }

// How many heads a task of attend_few_queries takes, or 0 if that kernel does not suit.
int64_t heads_of_few_queries(const Node& q, const Node& k, const Node& v) {
  constexpr int64_t most_queries = 8;  // With more, a QueryBlock is quicker even with idle lanes.
  constexpr int64_t rows_in_registers = 4;
  const Size& queries = q.type.shape[2];
  const Size group = q.type.shape[1] == k.type.shape[1] ? 1 : floor_divide(q.type.shape[1], k.type.shape[1]);
  if (!is_static(Shape{queries, group, q.type.shape[3], v.type.shape[3]}) || queries.value() > most_queries ||
      k.type.dtype != v.type.dtype || !has_dense_rows(k) || !has_dense_rows(v))
    return 0;
  int64_t heads = rows_in_registers;
  while (heads > 1 && (heads * queries.value() > rows_in_registers || group.value() % heads != 0)) --heads;
  return heads;
}

bool can_pair(const Node& q, const Node& k, const Node& v, float scale) {
  const auto has_pairs = [](const Node& tensor) {
    const Access access = access_of(tensor);
    return exact_quotient(tensor.type.shape[3], 2) && is_aligned(access.offset, access.strides, 3, 2);
  };
  const auto is_dense_bf16 = [](const Node* tensor) {
    return tensor->type.dtype == DType::bf16 && has_dense_rows(*tensor);
  };
  return std::ranges::all_of(std::array{&q, &k, &v}, is_dense_bf16) && has_pairs(q) && has_pairs(k) &&
         scale >= 0x1p-64F && scale <= 0x1p64F;
}

// See kernels::Attention. Where all queries see the same keys, all of a head's tasks cut them into the same
// blocks. What is kept must stay in the second-level cache.
Size kept_blocks_of(const Graph& graph, const Node& node) {
  constexpr int64_t cached_bytes = 256 << 10;
  const Attention& attention = *node.as<Attention>();
  const Node& values = graph[node.operands[2]];
  if (attention.causal || node.operands.size() > 3 ||
      !can_pair(graph[node.operands[0]], graph[node.operands[1]], values, attention.scale))
    return 0;
  const Size block_bytes = kernels::block_keys / 2 * copied_row_floats(values.type.shape[3]) * sizeof(float);
  return min(ceil_divide(values.type.shape[2], kernels::block_keys), floor_divide(cached_bytes, block_bytes));
}

// Chooses a kernel and counts its tasks. Gives the start of its call, up to the operands' types.
std::string schedule_attention(GeneratedKernel& kernel, const Graph& graph, const Node& node) {
  const Node& queries = graph[node.operands[0]];
  const Node& keys = graph[node.operands[1]];
  const Node& values = graph[node.operands[2]];
  const Shape& q = queries.type.shape;
  const Shape& v = values.type.shape;
  const bool ranged = node.as<Attention>()->ranged;
  if (const int64_t heads = ranged ? 0 : heads_of_few_queries(queries, keys, values); heads > 0) {
    kernel.header = "few_queries.hpp";
    kernel.tasks = q[0] * floor_divide(q[1], heads);
    kernel.scratch_bytes =
        (token_attention_floats(q[2] * heads, v[3]) + q[2] * heads * q[3] + kernels::granule) * sizeof(float);
    return fmt::format("attend_few_queries<{}, {}, {}, {}", heads, q[2], q[3], v[3]);
  }
  kernel.header = ranged ? "ranged_attention.hpp" : "attention.hpp";
  kernel.tile_loops = {"f32"};
  kernel.tasks = q[0] * q[1] * ceil_divide(q[2], kernels::block_width);
  kernel.scratch_bytes = query_block_floats(q[3], v[3], keys.type.dtype != DType::f32) * sizeof(float);
  if (ranged) return "attend_ranges<";
  const bool pairs = can_pair(queries, keys, values, node.as<Attention>()->scale);
  if (pairs) {
    kernel.tile_loops.emplace_back("Pair");
    kernel.features = pair_features;
    kernel.scratch_bytes = kernel.scratch_bytes + kept_blocks_of(graph, node) * (kernels::block_keys / 2) *
                                                      copied_row_floats(v[3]) * sizeof(float);
  }
  kernel.most_parts = min(ceil_divide(q[2], kernels::panel_width), kernels::block_panels);
  limit_parts(kernel, min(q[2], kernels::block_width) * v[2] * (q[3] + v[3]));
  return fmt::format("attend<{}", pairs);
}

}  // namespace

void write_step(Writer& writer, const Graph& graph, const fusion::Kernel& fused, const Attention& attention) {
  const Node& node = graph[fused.shape.leader()];
  const Shape& q = graph[node.operands[0]].type.shape;
  const Shape& v = graph[node.operands[2]].type.shape;
  const std::string function = schedule_attention(writer.kernel(), graph, node);

  const auto write_tensor = [&](std::string_view name, NodeId tensor, const Sizes& strides) {
    std::vector<std::string> fields = {writer.start_of(tensor)};
    for (const Size& stride : strides) fields.push_back(writer.size(stride));
    writer.line(".{} = {{{}}},", name, joined(fields));
  };
  write_epilogue_lambdas(writer, graph, fused);
  const std::string types = operand_types(graph, node);
  writer.line("{}{}>(call, task, {{", function,
              types.empty() || function.ends_with('<') ? types : ", " + types);
  writer.size_fields({{"heads", q[1]},
                      {"kv_heads", v[1]},
                      {"queries", q[2]},
                      {"keys", v[2]},
                      {"depth", q[3]},
                      {"value_depth", v[3]},
                      {"kept_blocks", kept_blocks_of(graph, node)}});
  writer.line(".scale = {}[0],", literal(DType::f32, {.real = attention.scale}));
  writer.line(".causal = {},", attention.causal);
  writer.line(".masked = {},", node.operands.size() > 3);
  if (attention.keeps_nan) writer.line(".keeps_nan = true,");
  if (attention.drops_nan) writer.line(".drops_nan = true,");
  if (attention.replaces_below != -HUGE_VALF)
    writer.line(".replaces_below = {}[0],", literal(DType::f32, {.real = attention.replaces_below}));
  constexpr std::string_view names[] = {"q", "k", "v", "mask"};
  for (size_t i = 0; i < node.operands.size(); ++i) {
    Sizes strides = access_of(graph[node.operands[i]]).strides;
    strides.insert(strides.begin(), 4 - strides.size(), 0);  // All heads have the same ranges.
    write_tensor(names[i], node.operands[i], strides);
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
  GeneratedKernel& kernel = writer.kernel();
  const bool in_parts = node.type.shape.size() == 4;
  if (q[0] == 1) {
    const Size parts = in_parts ? node.type.shape[2] : 1;
    kernel.header = "token_attention.hpp";
    kernel.tasks = kv_heads * parts;
    kernel.scratch_bytes = token_attention_floats(group, q[2]) * sizeof(float);
    writer.line("attend_token<{}, {}, {}>(call, task, {}, {}, {{", type_name(cache.dtype), group, q[2], parts,
                in_parts);
  } else {
    kernel.header = "cached_attention.hpp";
    kernel.tile_loops = {"f32"};
    kernel.tasks = kv_heads * ceil_divide(q[0] * group, kernels::block_width);
    kernel.scratch_bytes = query_block_floats(q[2], q[2], true) * sizeof(float);
    writer.line("attend_tokens<{}, {}, {}, {}>(call, task, {}, {}, {{", type_name(cache.dtype), group, q[2],
                in_parts, writer.size(q[0]), kv_heads);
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

void write_step(Writer& writer, const Graph& graph, const fusion::Kernel& fused,
                const PagedAttention& attention) {
  using enum PagedAttention::Operand;
  const NodeId id = fused.shape.leader();
  const Node& node = graph[id];
  const auto type_of = [&](size_t operand) -> const Type& { return graph[node.operands[operand]].type; };
  const Shape& pool = type_of(values).shape;
  const int64_t group = type_of(q).shape[1].value() / pool[1].value();
  const size_t usual = PagedAttention::usual_operands(type_of(values).dtype);
  const bool in_parts = node.type.shape.size() == 4;
  // So many queries repay fetching a page, and leave tasks for the threads.
  const int64_t longest_run = std::max<int64_t>(kernels::block_width / group, 1);

  GeneratedKernel& kernel = writer.kernel();
  kernel.header = "paged_attention.hpp";
  kernel.tasks = node.type.shape[0] * pool[1] * (in_parts ? attention.parts : 1);
  kernel.scratch_bytes = longest_run * group * (3 * ceil_divide(pool[3], kernels::granule) + 7) *
                         kernels::granule * sizeof(float);
  const bool keys_in_rows = type_of(keys).shape == pool;
  if (keys_in_rows) kernel.scratch_bytes = kernel.scratch_bytes + page_tokens * pool[3] * sizeof(float);
  writer.line("attend_pages{}<{}, {}, {}, {}, {}>(call, task, {{", in_parts ? "_in_parts" : "",
              type_name(type_of(values).dtype), group, pool[3], attention.parts, keys_in_rows);
  writer.size_fields({{"tokens", node.type.shape[0]},
                      {"kv_heads", pool[1]},
                      {"pool_pages", pool[0]},
                      {"table_rows", type_of(table).shape[0]},
                      {"table_columns", type_of(table).shape[1]},
                      {"window", attention.window > 0 ? attention.window : INT64_MAX},
                      {"longest_run", longest_run},
                      {"tokens_in_parts", node.operands.size() > usual ? type_of(usual).shape[0] : 0}});
  writer.line(".check = {},", index_check(writer, graph, id));
  writer.line(".scale = {}[0],", literal(DType::f32, {.real = attention.scale}));
  constexpr std::string_view names[] = {"q",    "positions", "sequences",  "table",
                                        "keys", "values",    "key_scales", "value_scales"};
  for (size_t i = 0; i < node.operands.size(); ++i)
    writer.line(".{} = {},", i < usual ? names[i] : "parts", writer.start_of(node.operands[i]));
  writer.line(".result = {},", writer.start_of(id));
  writer.line("}});");
}

}  // namespace wootz::codegen::cpu
