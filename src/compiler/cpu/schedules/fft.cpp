#include "compiler/cpu/kernels/tiling.hpp"
#include "compiler/cpu/schedules/schedules.hpp"

namespace wootz::codegen::cpu {

using namespace ir;

void write_step(Writer& writer, const Graph& graph, const fusion::Kernel& fused, const Fft& /*op*/) {
  // Rows that are transformed together fill the lanes, so long as they fit the second-level cache.
  constexpr int64_t elements_per_group = 1 << 17;
  constexpr int64_t elements_per_task = 1 << 12;
  const NodeId id = fused.shape.leader();
  const NodeId signal = graph[id].operands[0];
  const auto& [dtype, shape] = graph[signal].type;
  const Size length = max(shape.back(), 1);
  const Size rows = product(without_last(shape, 2));
  const Size group = max(min(min(floor_divide(elements_per_group, length), kernels::granule), rows), 1);
  const Size rows_per_task = group * ceil_divide(elements_per_task, length * kernels::granule);

  GeneratedKernel& kernel = writer.kernel();
  kernel.header = "fft.hpp";
  kernel.tasks = ceil_divide(rows, max(rows_per_task, 1));
  // See fourier::Transform. Bluestein's algorithm works on fewer than three times as many points.
  kernel.scratch_bytes = ((3 * length + 1) * (4 * group + 6) + 24 * kernels::granule) * byte_size(dtype);
  const std::string source = writer.start_of(signal);
  writer.line("transform_rows(call, task, {}, {}, {{", source, writer.buffer(id));
  writer.size_fields({{"rows", rows}, {"parts", shape.end()[-2]}, {"length", shape.back()}});
  writer.size_fields({{"group", group}, {"rows_per_task", rows_per_task}});
  writer.line("}});");
}

}  // namespace wootz::codegen::cpu
