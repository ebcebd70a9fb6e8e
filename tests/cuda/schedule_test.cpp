#include "compiler/ops/math.hpp"
#include "compiler/ops/shape.hpp"
#include "cuda/programs.hpp"
#include "runtime/cuda/transfers.hpp"
#include "runtime/package/migration.hpp"
#include "support/oracle.hpp"
#include "support/random_graph.hpp"

namespace wootz::test {
namespace {

using namespace ops;
using runtime::cuda::Reason;
using runtime::cuda::Schedule;
using testing::Each;
using testing::ElementsAre;

constexpr int64_t side = 32;
constexpr int64_t tensor_bytes = side * side * sizeof(float);

// Nothing fuses through a flip, so each of these is a step.
Value next_step(Value x) { return slice(x, 0, side - 1, side, -1); }

// Four layers of one step and one weight each. With `has_state`, the second and third read a state, and a
// fifth step replaces it.
Graph layers(bool has_state = false) {
  std::mt19937 random(1);
  Builder b;
  Value x = b.input("x", {DType::f32, {side, side}});

  std::optional<Value> total;
  for (int layer = 0; layer < 4; ++layer) {
    b.set_origin(b.provenance().add({.name = "mul", .layer = LayerMark{fmt::format("block {}", layer)}}));
    x = next_step(x) * b.constant("weight", random_array(DType::f32, {side, side}, random));
    if (!has_state || layer == 0 || layer == 3) continue;
    if (!total) total = b.state("total", random_array(DType::f32, {side, side}, random));
    x = x + *total;
  }
  if (total) b.write(*total, x);
  b.output("y", x);
  return std::move(b).finish();
}

Schedule with_room_for(const runtime::Program& program, int64_t tensors) {
  const int64_t working = runtime::cuda::schedule(program, {INT64_MAX}).working_bytes;
  return runtime::cuda::schedule(program, {working + tensors * tensor_bytes});
}

std::vector<size_t> copies_of(const runtime::Program& program, const Schedule& schedule,
                              Device caller = Device::cpu) {
  const runtime::Entry& entry = program.entries[0];
  std::vector<size_t> counts;
  for (const auto& copies : plan_transfers(entry, program.cuda->entries[0], schedule.entries[0].splits,
                                           {std::vector(entry.inputs.size(), caller), caller})) {
    counts.push_back(copies.size());
  }
  return counts;
}

TEST(Schedule, TheGpuTakesTheLastLayersThatFit) {
  const runtime::Program program = compile_for_both({layers()});
  for (int64_t room = 0; room <= 4; ++room) {
    const Schedule schedule = with_room_for(program, room);
    EXPECT_EQ(devices_of(schedule.entries[0]), std::string(4 - room, 'c') + std::string(room, 'g'));
    EXPECT_EQ(schedule.weight_bytes, room * tensor_bytes);
  }
  EXPECT_THAT(with_room_for(program, 3).entries[0].reasons,
              ElementsAre(Reason::no_room, Reason::on_gpu, Reason::on_gpu, Reason::on_gpu));
  EXPECT_THAT(runtime::cuda::schedule(program, {100}).entries[0].reasons, Each(Reason::no_workspace));
  EXPECT_THAT(copies_of(program, with_room_for(program, 4)), ElementsAre(1, 1));
  EXPECT_THAT(copies_of(program, with_room_for(program, 4), Device::cuda), ElementsAre(0, 0));
  EXPECT_THAT(copies_of(program, with_room_for(program, 2)), ElementsAre(0, 1, 1));
  EXPECT_THAT(copies_of(program, with_room_for(program, 2), Device::cuda), ElementsAre(1, 1, 0));
}

TEST(Schedule, LayersAreCountedFromTheEnd) {
  const runtime::Program program = compile_for_both({layers()});
  for (const auto& [count, devices] :
       {std::pair{0, "cccc"}, {1, "cccg"}, {3, "cggg"}, {4, "gggg"}, {99, "gggg"}})
    EXPECT_EQ(devices_of(runtime::cuda::schedule(program, {.bytes = INT64_MAX, .layers = count}).entries[0]),
              devices);
}

TEST(Schedule, MemoryOnTheGpuStaysWithinTheBudget) {
  const Graph graph = layers(true);
  const runtime::Program program = compile_for_both({graph});
  for (int64_t room = 4; room <= 5; ++room) {
    const int64_t budget = with_room_for(program, 0).working_bytes + room * tensor_bytes;
    standin_counts()->peak_bytes = 0;
    expect_right(graph, on_gpu(program, budget));
    EXPECT_GT(standin_counts()->peak_bytes, room * tensor_bytes);
    EXPECT_LE(standin_counts()->peak_bytes, budget);
    EXPECT_EQ(standin_counts()->live_bytes, 0);
  }
}

TEST(Schedule, StateIsOnOneDeviceWithEveryStepThatUsesIt) {
  const Graph graph = layers(true);
  const runtime::Program program = compile_for_both({graph, graph});
  const auto users_are_on = [&](const Schedule& schedule, Device device) {
    for (size_t entry = 0; entry < 2; ++entry) {
      const runtime::Entry& steps = program.entries[entry];
      for (size_t step = 0; step < steps.steps.size(); ++step) {
        for (const uint32_t buffer : steps.steps[step].buffers) {
          if (steps.buffers[buffer].space == runtime::Buffer::Space::state &&
              schedule.entries[entry].device(step) != device)
            return false;
        }
      }
    }
    return true;
  };
  for (int64_t room = 0; room <= 5; ++room) {
    const Schedule schedule = with_room_for(program, room);
    EXPECT_EQ(schedule.holds_state[0], room >= 4)
        << room;  // With the weights of the steps that use it, and of the one between.
    EXPECT_TRUE(users_are_on(schedule, room >= 4 ? Device::cuda : Device::cpu)) << room;
  }
  const Schedule schedule = with_room_for(refusing(program, [](size_t step) { return step == 1; }), 5);
  EXPECT_TRUE(users_are_on(schedule, Device::cpu));
  EXPECT_EQ(schedule.entries[0].reasons[1], Reason::refused);
  EXPECT_EQ(schedule.entries[0].reasons[2], Reason::state_on_cpu);
}

TEST(Schedule, EachStepOfAnOlderPackageIsAStretch) {
  const Graph graph = layers(true);
  runtime::Program program = compile_for_both({graph});
  runtime::cuda::Program older = *program.cuda;
  older.entries[0].stretches.clear();
  older.entries[0].slots.clear();
  for (runtime::cuda::Step& step : older.entries[0].steps) step.buffers.clear();
  runtime::add_stretches(older, program.entries);
  program.cuda = std::make_shared<const runtime::cuda::Program>(std::move(older));
  const std::shared_ptr model = on_gpu(program, with_room_for(program, 0).working_bytes + 4 * tensor_bytes);
  EXPECT_EQ(devices_of(model->gpu()->schedule().entries[0]), "cggg");
  expect_right(graph, model);
}

TEST(Schedule, AValueCrossesOnceAndACheapStepDoesNotCrossAtAll) {
  std::mt19937 random(1);
  Builder b;
  Value x = b.input("x", {DType::f32, {side, side}});
  const Value first = x = x * b.constant("weight", random_array(DType::f32, {side, side}, random));
  for (int step = 1; step < 7; ++step) {
    x = next_step(x) + next_step(first);
    if (step % 2 == 0 && step != 4)
      x = x * b.constant("weight", random_array(DType::f32, {side, side}, random));
  }
  b.output("y", x);
  const Graph graph = std::move(b).finish();
  const runtime::Program program =
      refusing(compile_for_both({graph}), [](size_t step) { return step % 2 == 1; });
  const Schedule schedule = with_room_for(program, 3);
  EXPECT_EQ(devices_of(schedule.entries[0]), "gcgcccg");
  EXPECT_EQ(schedule.entries[0].reasons[4], Reason::saves_copies);
  // Every step reads `first`, but only the first on the CPU needs it copied.
  EXPECT_THAT(copies_of(program, schedule), ElementsAre(1, 1, 1, 1, 1, 1));
  expect_right(graph, on_gpu(program));
}

TEST(Schedule, RandomGraphsAgreeHoweverTheyAreSplit) {
  constexpr uint32_t batch = 40;
  size_t splits = 0;
  for (const uint32_t first : random_graph_seeds(batch, batch)) {
    std::vector<Graph> graphs;
    for (uint32_t seed = first; seed < first + batch; ++seed) graphs.push_back(random_graph(seed));
    const runtime::Program whole = compile_for_both(graphs);
    std::mt19937 random(first);
    const std::function<bool(size_t)> refusals[] = {[](size_t) { return false; },
                                                    [&](size_t) { return random() % 2 == 0; },
                                                    [](size_t step) { return step % 2 == 0; }};
    for (const auto& is_refused : refusals) {
      const std::shared_ptr model = on_gpu(with_costly_steps(refusing(whole, is_refused)));
      for (size_t entry = 0; entry < batch; ++entry) {
        SCOPED_TRACE(fmt::format("seed {}", first + entry));
        expect_right(graphs[entry], model, entry);
        splits += model->gpu()->schedule().entries[entry].splits.size();
      }
    }
  }
  EXPECT_GT(splits, 2 * 3 * batch);
}

class ManyConstants : public testing::TestWithParam<int> {};
INSTANTIATE_TEST_SUITE_P(Schedule, ManyConstants, testing::Values(2100, 100000));

TEST_P(ManyConstants, RunOnOneDeviceAndOnTwo) {
  const int64_t count = GetParam();
  Builder b;
  Value x = b.input("x", {DType::i64, {2}});
  for (int64_t i = 1; i <= count; ++i) {
    const Array constant = Array::allocate(DType::i64, {2});
    constant.mutable_elements<int64_t>()[0] = i;
    constant.mutable_elements<int64_t>()[1] = -2 * i;
    x = x + b.constant("constant", constant);
  }
  b.output("y", x);
  const runtime::Program program = compile_for_both({std::move(b).finish()});
  ASSERT_EQ(std::ssize(program.weights), count);

  const Array input = Array::allocate(DType::i64, {2});
  std::ranges::fill(input.mutable_elements<int64_t>(), 7);
  const auto expect_sum = [&](const std::shared_ptr<runtime::Model>& model) {
    const int64_t sum = count * (count + 1) / 2;
    EXPECT_THAT(runtime::Context(model).run(0, {input})[0].elements<int64_t>(),
                ElementsAre(7 + sum, 7 - 2 * sum));
  };
  expect_sum(std::make_shared<runtime::Model>(program));
  const int64_t working = with_room_for(program, 0).working_bytes;
  for (const int64_t share : {1, 2}) {
    std::shared_ptr<runtime::Model> model;
    const int64_t budget = working + count / share * runtime::cuda::allocation_bytes;
    // Small weights go up a megabyte at a time.
    EXPECT_LE(counted(&standin::Counts::copies_to_device, [&] { model = on_gpu(program, budget); }),
              1 + count / 4096);
    EXPECT_EQ(std::ssize(model->gpu()->schedule().entries[0].splits), share);
    EXPECT_EQ(counted(&standin::Counts::copies_to_device, [&] { expect_sum(model); }), 1);
  }
}

}  // namespace
}  // namespace wootz::test
