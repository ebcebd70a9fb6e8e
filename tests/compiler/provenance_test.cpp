#include <gmock/gmock.h>

#include "compiler/differential.hpp"
#include "compiler/ops/math.hpp"
#include "compiler/ops/nn.hpp"
#include "compiler/ops/shape.hpp"
#include "support/error_message.hpp"
#include "support/oracle.hpp"
#include "support/random_graph.hpp"

namespace wootz::test {
namespace {

using namespace ops;
using testing::HasSubstr;

// The same graph, with an output for each value that it holds and whose ID `wanted` has.
Graph exposing(Graph graph, const std::vector<SourceValue>& wanted) {
  graph.outputs.clear();
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (wanted[i].place.status != ValueStatus::held) continue;
    const auto& [status, node, region] = graph.values[i].place;
    graph.outputs.push_back({"", region ? graph.size() : node});
    if (region)
      graph.nodes.push_back({View{region->access}, {node}, {graph[node].type.dtype, region->shape}});
  }
  return graph;
}

TEST(Provenance, OutputMapsHoldTheSourceValuesAtEveryStage) {
  size_t regions = 0;
  for (const uint32_t seed : random_graph_seeds(200)) {
    const Graph source = with_sources(random_graph(seed));
    std::mt19937 random(seed);
    const std::vector<Array> inputs = random_inputs(source, {{"n", 3}}, random);
    const auto check = [&](const Module& module) {
      const Graph& graph = module.entries[0];
      ASSERT_EQ(graph.values.size(), source.values.size());
      for (const SourceValue& value : graph.values) regions += value.place.region ? 1 : 0;
      // A loop's bytes hold floats, which may round otherwise. They are compared where they are unpacked.
      std::vector<SourceValue> compared = graph.values;
      for (size_t i = 0; i < compared.size(); ++i) {
        if (source[source.values[i].place.node].is<Loop>()) compared[i].place.status = ValueStatus::unused;
      }
      EXPECT_TRUE(
          agree(interpret(exposing(graph, compared), inputs), interpret(exposing(source, compared), inputs)))
          << "seed " << seed << " after " << module.stage;
      for (const NodeId id : graph.forwards())
        EXPECT_NE(graph[id].origin, Origin::none) << seed << " " << module.stage;
    };
    Module module{{source}};
    const compiler::PassTable table = compiler::standard_pass_table();
    compiler::run_passes(module, {table.begin(), table.end()}, {.observe = check});
  }
  EXPECT_GT(regions, 100);
}

TEST(Provenance, AnyPassWithoutAGuaranteeCanBeSkipped) {
  const compiler::PassTable table = compiler::standard_pass_table();
  for (const uint32_t seed : random_graph_seeds(300)) {
    std::mt19937 random(seed);
    std::vector<compiler::Pass> passes;
    std::ranges::copy_if(table, std::back_inserter(passes), [&](const compiler::Pass& pass) {
      return pass.guarantee != nullptr || random() % 2 == 0;
    });
    const Graph source = random_graph(seed);
    Module module{{source}};
    compiler::run_passes(module, passes, {});
    EXPECT_EQ(module.stage, "fuse");
    EXPECT_EQ(error_message([&] { compiler::verify_stage(table, module); }), "(no error)") << seed;
    const std::vector<Array> inputs = random_inputs(source, {{"n", 3}}, random);
    EXPECT_TRUE(agree(interpret(module.entries[0], inputs), interpret(source, inputs))) << seed;
  }
}

class Layers : public testing::Test {
 protected:
  Value layer(const std::string& module, const std::function<Value()>& build) {
    builder.set_origin(builder.provenance().add({.name = "op", .target = "aten.op", .module = module}));
    const Value value = build();
    builder.record_result(0, value);
    return value;
  }

  compiler::Compiled compile(Value result) {
    builder.output("y", result);
    return compiler::compile({{std::move(builder).finish()}});
  }

  Builder builder;
};

TEST_F(Layers, ValuesSayWhatBecameOfThemAndStepsKnowTheirSources) {
  const Value x = input(builder, {5, 8});
  const Value scale = layer("scale", [&] { return sigmoid(weight(builder, {4})); });
  const Value sums = layer("block.dense", [&] { return linear(x, weight(builder, {4, 8}), {}); });
  layer("spare", [&] { return relu(x); });
  const Value scaled = layer("block.norm", [&] { return sums * scale; });
  const compiler::Compiled compiled = compile(layer("block.act", [&] { return relu(scaled); }));

  std::vector<ValueStatus> statuses;
  for (const SourceValue& value : compiled.lowering.module.entries[0].values)
    statuses.push_back(value.place.status);
  EXPECT_EQ(statuses, (std::vector{ValueStatus::folded, ValueStatus::fused, ValueStatus::unused,
                                   ValueStatus::held, ValueStatus::held}));
  ASSERT_EQ(compiled.program.entries[0].steps.size(), 1);
  EXPECT_EQ(compiled.program.entries[0].steps[0].sources, (std::vector<uint32_t>{1, 3, 4}));
  EXPECT_EQ(compiled.program.kernels[0], "k0_matmul_max_in_block_dense");
}

TEST_F(Layers, ARecomputedValueIsARegionOfItsCopy) {
  const Value x = input(builder, {2, 5, 8});
  const Value scale = input(builder, {2, 1, 8});
  const Value shifted = layer("shift", [&] { return scale + 1; });
  const compiler::Compiled compiled = compile(layer("scale", [&] { return x * shifted; }));
  ASSERT_EQ(compiled.program.entries[0].steps.size(), 1);
  EXPECT_EQ(compiled.program.entries[0].steps[0].sources, (std::vector<uint32_t>{0, 1}));

  const Graph& graph = compiled.lowering.module.entries[0];
  ASSERT_EQ(graph.values[0].place.status, ValueStatus::held);
  std::mt19937 random(1);
  const std::vector<Array> inputs = random_inputs(graph, {}, random);
  const Array held = interpret(exposing(graph, graph.values), inputs)[0];
  ASSERT_EQ(held.shape, inputs[1].shape);
  for (size_t i = 0; i < 16; ++i) EXPECT_EQ(held.elements<float>()[i], inputs[1].elements<float>()[i] + 1);
}

TEST_F(Layers, AModulesNameStaysTextInGeneratedSource) {
  const Value x = input(builder, {5});
  const compiler::Compiled compiled = compile(layer("a\n#error */ \"(\\", [&] { return relu(x); }));
  EXPECT_EQ(compiled.program.kernels[0], "k0_max_in_a_error_");
  EXPECT_THAT(compiled.units[0], HasSubstr("a\\x0a#error"));
}

TEST_F(Layers, EditedKernelMarksAreHeldToWhatFusionCanDo) {
  const Value x = input(builder, {5, 8});
  const Value sums = layer("dense", [&] { return linear(x, weight(builder, {4, 8}), {}); });
  const Module fused = compile(layer("softmax", [&] { return softmax(sums, 1); })).lowering.module;
  const auto verdict = [&](const auto& mark) {
    Module module = fused;
    Graph& graph = module.entries[0];
    for (const NodeId id : graph.forwards()) {
      if (graph[id].kernel != no_node) graph.nodes[id].kernel = mark(id, graph.size() - 1);
    }
    return error_message([&] { compiler::verify_stage(compiler::standard_pass_table(), module); });
  };
  EXPECT_EQ(verdict([](NodeId id, NodeId) { return id; }), "(no error)");
  EXPECT_THAT(verdict([](NodeId, NodeId last) { return last; }), HasSubstr("do not hold whole rows"));
  EXPECT_THAT(verdict([](NodeId, NodeId) { return no_node; }), HasSubstr("in no kernel"));
}

}  // namespace
}  // namespace wootz::test
