// How each device runs the loops of common patterns. No code is generated.

#include <gmock/gmock.h>

#include <numeric>

#include "compiler/cpu/kernels/tiling.hpp"
#include "compiler/cpu/schedules/loop.hpp"
#include "compiler/cuda/schedules/loop.hpp"
#include "compiler/differential.hpp"
#include "compiler/ops/math.hpp"
#include "compiler/ops/nn.hpp"
#include "compiler/ops/shape.hpp"
#include "support/random_graph.hpp"

namespace wootz::test {
namespace loop_schedule_tests {

using namespace ops;
namespace cpu = codegen::cpu;
namespace cuda = codegen::cuda;
using codegen::LoopOrder;
using Body = cpu::TaskSplit::Body;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::SizeIs;

const Size n = Size::symbol("n", {1, 1 << 20});

// The last kernel of a graph with one output.
struct Loops {
  explicit Loops(const std::function<Value(Builder&)>& build) {
    Builder builder;
    builder.output("y", build(builder));
    graph = lowered(std::move(builder).finish());
    kernel = fusion::kernels_of(graph).back();
  }

  cpu::LoopSchedule on_cpu() const { return cpu::schedule_loops(graph, kernel); }
  cuda::LoopSchedule on_gpu() const { return cuda::schedule_loops(graph, kernel); }
  template <class Form>
  Form on_gpu_as() const {
    return std::get<Form>(on_gpu().form);
  }

  Graph graph;
  fusion::Kernel kernel;
};

Loops map_of(const Shape& shape, DType dtype = DType::f32) {
  return Loops([&](Builder& b) { return silu(input(b, shape, dtype)); });
}

Loops softmax_of(const Shape& shape) {
  return Loops([&](Builder& b) { return softmax(input(b, shape), -1); });
}

Loops sum_of(const Shape& shape, int axis) {
  return Loops([&](Builder& b) { return reduce(ScalarOp::add, input(b, shape), {axis}, false); });
}

Loops scan_of(ScalarOp op, const Shape& shape) {
  return Loops([&](Builder& b) { return scan(op, input(b, shape), -1); });
}

// Writes 100 tokens to the slots of each of 8 heads.
Loops cache_update() {
  return Loops([](Builder& b) {
    const Value cache = input(b, {8, 512, 64});
    return scatter(cache, select_by_index(cache, 1, {input(b, {100}, DType::i64)}, false),
                   input(b, {8, 100, 64}), false);
  });
}

// Windows of 64 elements, which start anywhere.
Loops overlapping_scatter(int64_t windows) {
  return Loops([&](Builder& b) {
    const Value starts = broadcast_to(input(b, {windows, 1}, DType::i64), {windows, 64});
    return scatter(input(b, {1024}), {{windows, 64}, {{0, 1}, 0}, {{960, 1}}, {starts}},
                   input(b, {windows, 64}), true);
  });
}

TEST(LoopAnalysis, NeedsNoMaskedCopyOfTheBodyIfTheLanesAxisIsWholeVectors) {
  EXPECT_TRUE(map_of({6, 8}).on_cpu().has_only_whole_vectors);
  EXPECT_TRUE(map_of({n, 48}).on_cpu().has_only_whole_vectors);
  EXPECT_TRUE(softmax_of({n, 768}).on_cpu().has_only_whole_vectors);
  EXPECT_FALSE(map_of({1000}).on_cpu().has_only_whole_vectors);
  EXPECT_FALSE(map_of({n, 8}).on_cpu().has_only_whole_vectors);
  EXPECT_FALSE(softmax_of({16, 200}).on_cpu().has_only_whole_vectors);
}

TEST(LoopAnalysis, ASoftmaxSweepsForItsMaximumItsSumAndItsResult) {
  const Loops loops = softmax_of({64, 512});
  const codegen::LoopAnalysis analysis = codegen::analyze_loops(loops.graph, loops.kernel);
  EXPECT_EQ(analysis.outer, LoopOrder{0});
  EXPECT_EQ(analysis.inner, LoopOrder{1});
  ASSERT_THAT(analysis.sweeps, SizeIs(3));
  EXPECT_EQ(codegen::combiner_of(loops.graph[analysis.sweeps[0].accumulated.at(0)]), ScalarOp::max);
  EXPECT_EQ(codegen::combiner_of(loops.graph[analysis.sweeps[1].accumulated.at(0)]), ScalarOp::add);
  EXPECT_THAT(analysis.sweeps[2].accumulated, IsEmpty());
  EXPECT_EQ(analysis.sweeps[2].stored, loops.kernel.results);
}

TEST(CpuLoopSchedule, LanesLieAlongTheDenseAxis) {
  const cpu::LoopSchedule along_rows = sum_of({64, 512}, 1).on_cpu();
  EXPECT_EQ(along_rows.tasks.body, Body::row);
  EXPECT_EQ(along_rows.extents[along_rows.lane_axis.value()], 512);

  const cpu::LoopSchedule across_rows = sum_of({64, 512}, 0).on_cpu();
  EXPECT_EQ(across_rows.tasks.body, Body::vector);
  EXPECT_EQ(across_rows.extents[across_rows.lane_axis.value()], 512);
}

TEST(CpuLoopSchedule, LanesCrossShortRowsButNotADynamicBatch) {
  EXPECT_EQ(softmax_of({n, 2}).on_cpu().tasks.body, Body::vector);
  const Loops windowed([](Builder& b) {
    const Value bias = permute(input(b, {49, 49, 3}), {2, 0, 1});
    return softmax(input(b, {n, 64, 3, 49, 49}) + bias + input(b, {64, 1, 49, 49}), 4);
  });
  EXPECT_EQ(windowed.on_cpu().tasks.body, Body::row);
}

TEST(CpuLoopSchedule, TasksGrowInNumberAndThenInLength) {
  EXPECT_EQ(map_of({4096}).on_cpu().tasks.count, 1);
  EXPECT_EQ(map_of({6144 * 10}).on_cpu().tasks.count, 10);
  EXPECT_EQ(map_of({1 << 22}).on_cpu().tasks.count, 256);
  EXPECT_EQ(map_of({1 << 26}).on_cpu().tasks.units_per_task * kernels::granule, 65536);
}

TEST(CpuLoopSchedule, AScatterIsDividedOnlyWhereItsWritesCannotMeet) {
  const cpu::LoopSchedule by_heads = cache_update().on_cpu();
  EXPECT_EQ(by_heads.tasks.count, 8);
  EXPECT_EQ(by_heads.tasks.body, Body::line);
  EXPECT_THAT(by_heads.indexed_per_line, SizeIs(1));
  EXPECT_EQ(overlapping_scatter(1000).on_cpu().tasks.count, 1);
}

TEST(CpuLoopSchedule, OnlyResultsLargerThanTheCacheAreStreamed) {
  EXPECT_FALSE(map_of({1024, 1024}).on_cpu().streaming);
  EXPECT_FALSE(sum_of({4096, 4096}, 1).on_cpu().streaming);

  const cpu::Streaming map = map_of({n, 1024}).on_cpu().streaming.value();
  EXPECT_EQ(map.result_bytes, n * 4096);
  EXPECT_GT(map.prefetch_distance, 0);
  EXPECT_EQ(softmax_of({4096, 4096}).on_cpu().streaming.value().next_row_parts, 3);
  EXPECT_EQ(softmax_of({1 << 24}).on_cpu().streaming.value().next_row_parts, 0);
}

TEST(CpuLoopSchedule, ATableNeedsSixteenBitsAndEnoughElementsToRepayIt) {
  EXPECT_THAT(map_of({1 << 18}, DType::bf16).on_cpu().tabulated, SizeIs(1));
  EXPECT_THAT(map_of({1 << 16}, DType::bf16).on_cpu().tabulated, IsEmpty());
  EXPECT_THAT(map_of({1 << 18}, DType::f32).on_cpu().tabulated, IsEmpty());
}

TEST(CpuLoopSchedule, ASoftmaxKeepsItsExponentialsInScratchMemory) {
  const Loops loops = softmax_of({64, 512});
  const cpu::RowSchedule rows = loops.on_cpu().rows.value();
  ASSERT_THAT(rows.kept, SizeIs(1));
  EXPECT_TRUE(loops.graph[rows.kept[0].id].is(ScalarOp::exp));
  EXPECT_FALSE(rows.kept[0].spans_rows);
  EXPECT_EQ(rows.scratch_bytes, 512 * 4);
  EXPECT_EQ(sum_of({64, 512}, 1).on_cpu().rows.value().scratch_bytes, 0);
}

TEST(CpuLoopSchedule, LongRowsInterleaveTheirSumsAndScansKeepTheirOrder) {
  const auto accumulation = [](const Loops& loops) {
    return loops.on_cpu().rows.value().accumulations.begin()->second;
  };
  EXPECT_EQ(accumulation(sum_of({64, 128}, 1)), cpu::Accumulation::blocked);
  EXPECT_EQ(accumulation(sum_of({64, 512}, 1)), cpu::Accumulation::interleaved);
  EXPECT_EQ(accumulation(scan_of(ScalarOp::mul, {512, 3})), cpu::Accumulation::sequential);
  EXPECT_EQ(accumulation(scan_of(ScalarOp::mul, {512})), cpu::Accumulation::sequential_scan);
  EXPECT_EQ(accumulation(scan_of(ScalarOp::add, {64, 512})), cpu::Accumulation::parallel_scan);
}

TEST(CpuLoopSchedule, ATransposeWorksInTilesUnlessASideIsShort) {
  const auto transposing = [](const Shape& shape) {
    return Loops([&](Builder& b) { return transpose(input(b, shape), 0, 1); }).on_cpu();
  };
  const cpu::LoopSchedule square = transposing({1024, 1000});
  EXPECT_EQ(square.tasks.body, Body::tile);
  EXPECT_THAT(square.transposed, SizeIs(1));
  EXPECT_EQ(square.extents[square.lane_axis.value()], 1024);
  EXPECT_EQ(transposing({4096, 3}).tasks.body, Body::vector);
  EXPECT_THAT(transposing({3, 4096}).tasks.short_axes, ElementsAre(1));
}

// The number of tasks of each kernel, where n is 1 << 20.
std::vector<int64_t> tasks_of(const Loops& loops) {
  std::vector<int64_t> tasks;
  for (const fusion::Kernel& kernel : fusion::kernels_of(loops.graph))
    tasks.push_back(evaluate(cpu::schedule_loops(loops.graph, kernel).tasks.count, {{"n", 1 << 20}}));
  return tasks;
}

TEST(CpuLoopSchedule, OnlyAFewLongRowsAreCutIntoChunks) {
  EXPECT_THAT(tasks_of(sum_of({1 << 20}, 0)), ElementsAre(64, 1));
  EXPECT_THAT(tasks_of(sum_of({3, 1 << 20}, 1)), ElementsAre(192, 1));
  EXPECT_THAT(tasks_of(sum_of({n}, 0)), testing::Contains(64));
  EXPECT_THAT(tasks_of(sum_of({1 << 15}, 0)), SizeIs(1));
  EXPECT_THAT(tasks_of(sum_of({64, 1 << 20}, 1)), SizeIs(1));
}

TEST(CpuLoopSchedule, TermsFuseIntoAReductionAlongAnyAxis) {
  const auto column_dots = [](const Shape& shape) {
    return Loops(
        [&](Builder& b) { return reduce(ScalarOp::add, input(b, shape) * input(b, shape), {0}, false); });
  };
  EXPECT_THAT(tasks_of(column_dots({100, 512})), SizeIs(1));
  EXPECT_THAT(tasks_of(column_dots({1024, 1024})), SizeIs(2));  // Bands of rows, and then their totals.
}

TEST(CpuLoopSchedule, AFewLongColumnsFillWholeVectors) {
  for (const int64_t columns : {2, 3, 8}) {
    const Loops loops = sum_of({1 << 20, columns}, 0);
    const cpu::LoopSchedule bands = cpu::schedule_loops(loops.graph, fusion::kernels_of(loops.graph)[0]);
    EXPECT_EQ(bands.extents[bands.lane_axis.value()], columns == 3 ? 48 : 16);
  }
}

TEST(CpuLoopSchedule, AGatherFusesIntoTheChunksOfASumAndTheirRest) {
  const Loops loops([](Builder& b) {
    return reduce(ScalarOp::add, slices_at(input(b, {9}), 0, input(b, {65537}, DType::i64)), {0}, false);
  });
  for (const Node& node : loops.graph.nodes)
    EXPECT_TRUE(!node.is<Gather>() || node.type.shape != Shape{65537});
}

TEST(CudaLoopSchedule, AThreadTakesSixteenAlignedBytes) {
  EXPECT_EQ(map_of({4096}).on_gpu_as<cuda::MapSchedule>().elements.lanes, 4);
  EXPECT_EQ(map_of({4096}, DType::f16).on_gpu_as<cuda::MapSchedule>().elements.lanes, 8);
  const Loops odd_rows([](Builder& b) { return input(b, {64, 33}) * input(b, {64, 1}); });
  EXPECT_EQ(odd_rows.on_gpu_as<cuda::MapSchedule>().elements.lanes, 1);
}

TEST(CudaLoopSchedule, ATransposeCoalescesItsStores) {
  const Loops loops([](Builder& b) { return transpose(input(b, {64, 128}), 0, 1); });
  EXPECT_EQ(loops.on_gpu().extents[loops.on_gpu_as<cuda::MapSchedule>().elements.axes.back()], 64);
}

TEST(CudaLoopSchedule, ATeamIsAsLargeAsItsRowCanUse) {
  EXPECT_EQ(softmax_of({64, 32}).on_gpu_as<cuda::RowSchedule>().team, 8);
  EXPECT_EQ(sum_of({64, 4096}, 0).on_gpu_as<cuda::RowSchedule>().team, 1);

  const cuda::Grid block_per_row = softmax_of({64, 8192}).on_gpu().grid;
  EXPECT_EQ(block_per_row.blocks, 64);
  EXPECT_EQ(block_per_row.threads, 512);

  const auto scan = scan_of(ScalarOp::add, {64, 8192}).on_gpu_as<cuda::RowSchedule>();
  EXPECT_TRUE(scan.in_lockstep);
  EXPECT_EQ(scan.team, 32);
}

TEST(CudaLoopSchedule, WritesThatCanMeetStayInOneThread) {
  const auto by_slices = cache_update().on_gpu_as<cuda::ScatterSchedule>();
  EXPECT_THAT(by_slices.slices.axes, ElementsAre(0, 2));
  EXPECT_THAT(by_slices.ordered, ElementsAre(1));
  EXPECT_GT(by_slices.index_partitions, 1);

  const auto in_order = overlapping_scatter(10).on_gpu_as<cuda::ScatterSchedule>();
  EXPECT_THAT(in_order.slices.axes, IsEmpty());
  EXPECT_EQ(in_order.index_partitions, 1);
  EXPECT_TRUE(std::holds_alternative<cuda::Declined>(overlapping_scatter(1000).on_gpu().form));
}

TEST(CpuLoopSchedule, RandomKernelsRunEachAxisOnceAndStoreEachResultOnce) {
  for (const uint32_t seed : random_graph_seeds(20)) {
    const Graph graph = lowered(random_graph(seed));
    for (const fusion::Kernel& kernel : fusion::kernels_of(graph)) {
      if (kernel.shape.leader() != no_node) continue;
      const cpu::LoopSchedule schedule = cpu::schedule_loops(graph, kernel);
      LoopOrder axes = schedule.tasks.axes;
      axes.insert(axes.end(), schedule.tasks.short_axes.begin(), schedule.tasks.short_axes.end());
      if (schedule.rows) {
        axes.insert(axes.end(), schedule.rows->axes.begin(), schedule.rows->axes.end());
        std::vector<NodeId> stored;
        for (const codegen::Sweep& sweep : schedule.rows->sweeps) {
          stored.insert(stored.end(), sweep.row_results.begin(), sweep.row_results.end());
          stored.insert(stored.end(), sweep.stored.begin(), sweep.stored.end());
        }
        EXPECT_THAT(stored, testing::UnorderedElementsAreArray(kernel.results)) << seed;
      }
      LoopOrder all(schedule.extents.size());
      std::iota(all.begin(), all.end(), 0);
      EXPECT_THAT(axes, testing::UnorderedElementsAreArray(all)) << seed;
    }
  }
}

}  // namespace loop_schedule_tests
}  // namespace wootz::test
