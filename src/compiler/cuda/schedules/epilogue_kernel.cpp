#include "compiler/cuda/schedules/epilogue_kernel.hpp"

#include "compiler/codegen/epilogue.hpp"

namespace wootz::codegen::cuda {

using namespace ir;

namespace {

constexpr int sums_per_access = 4;

Size rows_of(const Shape& shape) { return product(without_last(shape)); }

}  // namespace

Sums place_sums(StepWriter& step, const Graph& graph, const fusion::Kernel& fused, const Size& parts,
                const Size& least_elements) {
  const NodeId leader = fused.shape.leader();
  const Shape& shape = graph[leader].type.shape;
  if (fused.members.size() == 1 && parts == 1) return {{.memory = leader, .stride = shape.back()}, 1};
  const Size stride = ceil_divide(shape.back(), sums_per_access) * sums_per_access;
  const Size elements = rows_of(shape) * stride;
  const Size offset_bytes = step.reserve_scratch(max(parts * elements, least_elements) * sizeof(float));
  return {{.offset = floor_divide(offset_bytes, sizeof(float)), .stride = stride, .batch_stride = elements},
          parts};
}

void write_epilogue_kernel(StepWriter& step, const Graph& graph, const fusion::Kernel& fused,
                           const Sums& sums) {
  if (sums.matrix.memory != no_node) return;
  const Shape& shape = graph[fused.shape.leader()].type.shape;
  const Size rows = rows_of(shape);
  Writer writer = step.new_kernel();
  writer.line("const Index extents[] = {{{}}};",
              joined(std::vector{writer.size(rows), writer.size(shape.back())}));
  writer.line("for_each_vector<{}>(extents, [&](const auto& i, auto n) {{",
              count_type(shape.back(), sums_per_access));
  writer.line("const Index row = i[0];");
  writer.line("const Index column = i[1];");
  const std::string first =
      writer.address("scratch_sums(call)", sums.matrix.offset, {"row", "column"}, {sums.matrix.stride, 1});
  writer.line("const auto sums = total_of_parts({});",
              joined<std::string>({first, writer.size(sums.parts),
                                   writer.size(sums.parts == 1 ? 0 : sums.matrix.batch_stride), "n"}));
  write_epilogue(writer, graph, fused, sums_per_access);
  writer.line("}});");
  const Size threads = min(sums.parts, 1) * rows * ceil_divide(shape.back(), sums_per_access);
  const int block_threads = estimate(threads) < 32768 ? 64 : 256;  // So that few still spread out.
  step.launch(std::move(writer), "sums.hpp", {ceil_divide(threads, block_threads), block_threads},
              "epilogue");
}

}  // namespace wootz::codegen::cuda
