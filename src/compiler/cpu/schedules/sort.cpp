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
  kernel.scratch_bytes = shape.back() * kernels::sort_bytes_per_element;

  const std::string length = writer.size(shape.back());
  const std::string count = writer.size(node.type.shape.back());
  const std::string keys = writer.start_of(node.operands[0]);
  const std::string extent = writer.size(rows);
  writer.line("for_each_row({{{}}}, {}, task, [&](const auto& i) WOOTZ_INLINE_LAMBDA {{", extent,
              writer.size(rows_per_task));
  writer.line("sort_row<{0}>(call, {1} + i[0] * {2}, {2}, {3} + i[0] * {4}, {4});", op.descending, keys,
              length, writer.buffer(id), count);
  writer.line("}});");
}

}  // namespace wootz::codegen::cpu
