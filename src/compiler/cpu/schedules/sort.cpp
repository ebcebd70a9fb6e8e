#include "compiler/cpu/kernels/tiling.hpp"
#include "compiler/cpu/schedules/schedules.hpp"

namespace wootz::codegen::cpu {

using namespace ir;

void write_step(Writer& writer, const Graph& graph, const fusion::Kernel& fused, const Sort& op) {
  constexpr int64_t elements_per_task = 2048;
  const NodeId id = fused.shape.leader();
  const Node& node = graph[id];
  const Shape& shape = graph[node.operands[0]].type.shape;
  const Size rows = product(without_last(shape));
  const Size rows_per_task = ceil_divide(elements_per_task, max(shape.back(), 1));
  GeneratedKernel& kernel = writer.kernel();
  kernel.header = "sort.hpp";
  kernel.tasks = ceil_divide(rows, rows_per_task);
  const bool has_ranks = node.operands.size() > 1;
  const bool only_lists = !has_ranks && graph[node.operands[0]].type.dtype == DType::boolean;
  if (!only_lists) kernel.scratch_bytes = (shape.back() * 2 + kernels::sort_counters) * byte_size(DType::i64);
  // Each part of a row sweeps all of it, so more parts would gain little.
  constexpr int64_t most_parts = 32;
  constexpr int64_t shortest_part = 4096;
  if (!has_ranks && !only_lists && node.type.shape == shape)
    kernel.most_parts = max(min(floor_divide(shape.back(), shortest_part), most_parts), 1);

  const std::string length = writer.size(shape.back());
  const std::string count = writer.size(node.type.shape.back());
  const std::string keys = writer.start_of(node.operands[0]);
  const std::string extent = writer.size(rows);
  writer.line("const Part part(call.parts, task);");
  writer.line("for_each_row({{{}}}, {}, part.task, [&](const auto& i) WOOTZ_INLINE_LAMBDA {{", extent,
              writer.size(rows_per_task));
  writer.line("const RowSorter row(call, {0} + i[0] * {1}, {1}, {2});", keys, length, op.descending);
  const std::string positions = fmt::format("{0} + i[0] * {1}, {1}", writer.buffer(id), count);
  if (has_ranks) {
    writer.line("row.take_ranks({}, {} + i[0] * {});", positions, writer.start_of(node.operands[1]), count);
  } else {
    writer.line("row.take_first({}, part);", positions);
  }
  writer.line("}});");
}

}  // namespace wootz::codegen::cpu
