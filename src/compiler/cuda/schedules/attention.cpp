// Each kernel is one call of a template. An epilogue is a second kernel.

#include <algorithm>
#include <functional>

#include "compiler/codegen/elementwise.hpp"
#include "compiler/cuda/kernels/attention_tiling.hpp"
#include "compiler/cuda/schedules/attention_shapes.hpp"
#include "compiler/cuda/schedules/cudnn_attention.hpp"
#include "compiler/cuda/schedules/launch_sizes.hpp"
#include "compiler/cuda/schedules/schedules.hpp"
#include "compiler/ops/builder.hpp"

namespace wootz::codegen::cuda {

using namespace ops;
namespace sizes = kernels::attention_tiling;

namespace {

// [batch, heads, rows, columns]
struct Heads {
  NodeId node;
  Shape shape;
  Sizes strides;
};

Heads heads_of(const Graph& graph, NodeId id) {
  return {id, graph[id].type.shape, access_of(graph[id]).strides};
}

Heads with_batch(Heads heads) {
  heads.shape.insert(heads.shape.begin(), 1);
  heads.strides.insert(heads.strides.begin(), 0);
  return heads;
}

Heads swap_heads_and_rows(Heads heads) {
  std::swap(heads.shape[1], heads.shape[2]);
  std::swap(heads.strides[1], heads.strides[2]);
  return heads;
}

bool has_whole_vectors(const Graph& graph, const Heads& heads, int64_t lanes) {
  return heads.strides.back() == 1 && exact_quotient(heads.shape.back(), lanes) &&
         is_aligned(access_of(graph[heads.node]).offset, heads.strides, heads.strides.size() - 1, lanes);
}

std::string strides_text(Writer& writer, const Heads& heads) {
  std::vector<std::string> strides;
  strides.reserve(heads.strides.size());
  for (const Size& stride : heads.strides) strides.push_back(writer.size(stride));
  return joined(strides);
}

std::string text_of(Writer& writer, const Graph& graph, const Heads& heads,
                    std::string_view qualifier = "const ") {
  const std::string strides = strides_text(writer, heads);
  return fmt::format("Heads<{}{}, {}>{{{}, {{{}}}}}", qualifier, type_name(graph[heads.node].type.dtype),
                     has_whole_vectors(graph, heads, 4), writer.start_of(heads.node), strides);
}

// The result of an Attention, which goes through scratch memory if it has an epilogue.
std::string result_text(Writer& writer, const Graph& graph, Heads result, const Sums& sums) {
  const Matrix& matrix = sums.matrix;
  const std::string_view type =
      type_name(graph[sums.member == no_node ? result.node : sums.member].type.dtype);
  result.strides = dense_strides({result.shape[0], result.shape[1], result.shape[2], matrix.stride});
  const std::string data =
      matrix.memory != no_node
          ? writer.buffer(matrix.memory)
          : writer.address(fmt::format("static_cast<{}*>(call.scratch)", type), matrix.offset, {}, {});
  return fmt::format("Heads<{}, {}>{{{}, {{{}}}}}", type,
                     matrix.memory == no_node || has_whole_vectors(graph, result, 4), data,
                     strides_text(writer, swap_heads_and_rows(result)));
}

std::string float_text(float number) { return literal(DType::f32, {.real = number}) + "[0]"; }

std::string ring_text(const Graph& graph, const Node& node) {
  return fmt::format("Ring{{{}, {}}}", graph[node.operands[1]].type.shape[1],
                     node.as<CachedAttention>()->window);
}

// Declares `operands`.
Tiling write_tiled_operands(Writer& writer, const Graph& graph, float scale, const Heads& q, const Heads& k,
                            const Heads& v, const std::function<std::string()>& result) {
  const Size group = floor_divide(q.shape[1], k.shape[1]);
  writer.line("const AttentionOperands operands{{");
  std::vector<std::string> extents;
  for (const Size& size : {q.shape[0], k.shape[1], group, q.shape[2], q.shape[3], v.shape[3]})
    extents.push_back(writer.size(size));
  writer.line("{}, {},", joined(extents), float_text(scale));
  for (const Heads* operand : {&q, &k, &v}) writer.line("{},", text_of(writer, graph, *operand));
  writer.line("{},", result());
  writer.line("}};");
  return choose_tiling(q.shape[0] * k.shape[1], q.shape[2] * group, v.shape[3]);
}

std::string_view ring_form(const Node& node) {
  return node.type.shape.size() == 4 ? "RowForm::with_logarithm" : "RowForm::mean";
}

void write_cached_tokens(StepWriter& step, const Graph& graph, NodeId id) {
  const Node& node = graph[id];
  const auto operand = [&](size_t i) { return with_batch(heads_of(graph, node.operands[i])); };
  // The result, without the logarithms that it has if it is one part.
  const Sizes strides = access_of(node).strides;
  const Heads result = {id, graph[node.operands[0]].type.shape, {strides[0], strides[1], strides.back()}};
  Writer writer = step.new_kernel();
  const Tiling tiling = write_tiled_operands(
      writer, graph, node.as<CachedAttention>()->scale, swap_heads_and_rows(operand(0)), operand(1),
      operand(2), [&] { return text_of(writer, graph, swap_heads_and_rows(with_batch(result)), ""); });
  writer.line("attend_cache<{}, {}, {}>(operands, {}, {});", tiling.rows, tiling.value_tiles, ring_form(node),
              ring_text(graph, node), writer.start_of(node.operands[3]));
  step.launch(std::move(writer), "attention.hpp", tiling.grid);
}

// How many elements of a cache's row one instruction loads, or zero if TokenAttention cannot take it.
int64_t token_lanes(const Graph& graph, const Node& node) {
  constexpr int64_t most_slots = 1 << 29;
  const Type& cache = graph[node.operands[1]].type;
  const auto suits = [&](int64_t lanes) {
    return has_whole_vectors(graph, heads_of(graph, node.operands[1]), lanes) &&
           has_whole_vectors(graph, heads_of(graph, node.operands[2]), lanes);
  };
  int64_t lanes = 16 / byte_size(cache.dtype);
  while (lanes > 1 && !suits(lanes)) lanes /= 2;
  return TokenShape::fits(cache.shape[2].value(), lanes) && cache.shape[1].value() <= most_slots ? lanes : 0;
}

void write_cached_token(StepWriter& step, const Graph& graph, NodeId id, int64_t lanes) {
  const Node& node = graph[id];
  const CachedAttention& attention = *node.as<CachedAttention>();
  const Type& cache = graph[node.operands[1]].type;
  const int64_t all_heads = node.type.shape[1].value();
  const int64_t depth = cache.shape[2].value();
  const int64_t group = all_heads / cache.shape[0].value();
  const int64_t parts = node.type.shape.size() == 4 ? node.type.shape[2].value() : 1;
  if (group == 0) return;

  const TokenShape shape(depth, lanes, group);
  const int64_t tasks = cache.shape[0].value() * shape.blocks_per_group * parts;
  const int64_t splits =
      std::clamp<int64_t>(multiprocessors / tasks, 1, divide_up(attention.window, parts * shape.tile));
  const int64_t rows = all_heads * parts;
  if (splits > 1) step.reserve_scratch(rows * splits * (depth + 2) * int64_t{sizeof(float)});
  const std::string partial = "static_cast<f32*>(call.scratch)";

  Writer writer = step.new_kernel();
  std::vector<std::string> arguments = {ring_text(graph, node), float_text(attention.scale)};
  for (const NodeId operand : node.operands) arguments.push_back(writer.start_of(operand));
  arguments.push_back(splits > 1 ? partial : writer.start_of(id));
  writer.line("attend_ring<{}, {}, {}, {}, {}>(",
              shape.type_text(fmt::format("KeysAndValues<{}>", type_name(cache.dtype))), depth, parts, splits,
              splits > 1 ? "RowForm::unscaled" : ring_form(node));
  writer.line("    {});", joined(arguments));
  step.launch(std::move(writer), "token_attention.hpp", {tasks * splits, sizes::threads});
  if (splits == 1) return;

  Writer merge = step.new_kernel();
  const std::string position = merge.start_of(node.operands[3]);
  merge.line("merge_ring_splits<{}, {}, {}, {}, {}>({}, {}, {}, {}, {});", depth, parts, splits, shape.tile,
             ring_form(node), ring_text(graph, node), rows, position, partial, merge.start_of(id));
  step.launch(std::move(merge), "token_attention.hpp",
              {divide_up(rows * depth, sizes::merge_threads), sizes::merge_threads}, "merge");
}

// `function` is one of attention.hpp.
void write_attention_kernel(StepWriter& step, const Graph& graph, NodeId id, const Sums& sums,
                            std::string_view function, std::string_view role = {}) {
  const Node& node = graph[id];
  const Attention& attention = *node.as<Attention>();
  const auto operand = [&](size_t i) { return heads_of(graph, node.operands[i]); };
  Writer writer = step.new_kernel();
  const Tiling tiling =
      write_tiled_operands(writer, graph, attention.scale, operand(0), operand(1), operand(2),
                           [&] { return result_text(writer, graph, heads_of(graph, id), sums); });
  const std::string keys = writer.size(operand(1).shape[2]);
  if (attention.ranged) {
    const std::string strides = strides_text(writer, operand(3));
    writer.line("attend_ranges<{}, {}>(operands, {}, {}, {});", tiling.rows, tiling.value_tiles, keys,
                writer.start_of(node.operands[3]), strides);
  } else {
    const std::string mask = node.operands.size() > 3 ? text_of(writer, graph, operand(3)) : "NoMask{}";
    const std::string_view nan = attention.keeps_nan   ? ", NanWeights::kept"
                                 : attention.drops_nan ? ", NanWeights::dropped"
                                                       : "";
    const std::string limit =
        attention.replaces_below == -HUGE_VALF ? "" : ", " + float_text(attention.replaces_below);
    writer.line("{}<{}, {}, {}{}>(operands, {}, {}{});", function, tiling.rows, tiling.value_tiles,
                attention.causal, nan, keys, mask, limit);
  }
  step.launch(std::move(writer), "attention.hpp", tiling.grid, role);
}

}  // namespace

void write_step(StepWriter& step, const Graph& graph, const fusion::Kernel& fused, const Attention& /*op*/) {
  const NodeId id = fused.shape.leader();
  const std::string refusal = cudnn_attention_refusal(graph, fused);
  const Sums sums =
      refusal.empty() ? place_cudnn_attention(step, graph, fused) : place_sums(step, graph, fused);
  const auto write_kernel = [&] { write_attention_kernel(step, graph, id, sums, "attend"); };
  if (refusal.empty()) {
    step.add_alternative({.name = "cudnn"}, [&] {
      write_cudnn_attention(step, graph, fused, sums);
      if (graph[id].operands.size() > 3)
        write_attention_kernel(step, graph, id, sums, "mend_hidden_queries", "mend");
    });
    step.add_alternative({.name = "kernel", .is_fallback = true}, write_kernel);
  } else {
    step.decline_cudnn(refusal);
    write_kernel();
  }
  write_epilogue_kernel(step, graph, fused, sums);
}

void write_step(StepWriter& step, const Graph& graph, const fusion::Kernel& fused,
                const CachedAttention& /*op*/) {
  const NodeId id = fused.shape.leader();
  const Node& node = graph[id];
  if (const int64_t lanes = node.type.shape[0] == 1 ? token_lanes(graph, node) : 0; lanes > 0) {
    write_cached_token(step, graph, id, lanes);
  } else if (node.type.shape.size() == 3 || node.type.shape[2] == 1) {
    write_cached_tokens(step, graph, id);
  } else {
    step.refuse("its cache's rows are too deep, or too many, for the kernel of one token");
  }
}

}  // namespace wootz::codegen::cuda
