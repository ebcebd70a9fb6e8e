#include "support/random_graph.hpp"

#include "base/error.hpp"
#include "compiler/differential.hpp"

#include "compiler/ir/text/printer.hpp"
#include "compiler/ir/verifier.hpp"
#include "support/oracle.hpp"

namespace wootz::test {
namespace {

// The outputs, and then all that the call could have written.
std::vector<Array> effects(const ir::Graph& graph, std::vector<Array> inputs, ir::StateValues state) {
  std::vector<Array> all = ir::interpret(graph, inputs, state);
  all.insert(all.end(), inputs.begin(), inputs.end());
  for (const auto& [name, value] : state) all.push_back(value);
  return all;
}

TEST(RandomGraphs, EachPassKeepsTheMeaning) {
  for (const uint32_t seed : random_graph_seeds(500)) {
    ir::Graph graph = random_graph(seed);
    std::mt19937 random(seed);
    const std::vector<Array> inputs = random_inputs(graph, {{"n", 1 + seed % 7}}, random);
    ir::StateValues state;
    for (const ir::Node& node : graph.nodes) {
      if (const auto* op = node.as<ir::State>()) state[op->name] = op->initial;
    }
    const std::vector<Array> expected = effects(graph, inputs, state);
    for (const compiler::Pass& pass : compiler::standard_pass_table()) {
      const ir::Module module = {{graph}};
      const ir::Graph& before = module.entries[0];
      const auto context = [&] { return fmt::format("{}, on\n{}", pass.name, print(before)); };
      ASSERT_NO_THROW(ir::verify(graph = compiler::run(pass, before, {module}).value_or(before)))
          << context();
      ASSERT_TRUE(agree(effects(graph, inputs, state), expected)) << context();
    }
  }
}

const std::vector<int64_t> sizes = {19, 1, 4};

// Compiled alone. An error is a failure too.
bool fails(const ir::Graph& graph, uint32_t seed) {
  try {
    return std::ranges::any_of(variants_of({{graph}}, {}), [&](const Variant& variant) {
      runtime::Context context(variant.model);
      return !agrees(context, 0, {graph, sizes}, seed);
    });
  } catch (const Error&) {
    return true;
  }
}

ir::Graph shrunk(uint32_t seed) {
  return shrunk_graph(seed, [&](const ir::Graph& graph) { return fails(graph, seed); });
}

TEST(RandomGraphs, CompiledCodeAgreesWithTheInterpreter) {
  constexpr uint32_t batch = 100;
  for (const uint32_t first : random_graph_seeds(batch, batch)) {
    ir::Module module;
    for (uint32_t seed = first; seed < first + batch; ++seed) module.entries.push_back(random_graph(seed));
    for (const Variant& variant : variants_of(module, {})) {
      runtime::Context context(variant.model);
      for (uint32_t entry = 0; entry < batch; ++entry) {
        EXPECT_TRUE(agrees(context, entry, {module.entries[entry], sizes}, first + entry))
            << "It shrinks to\n"
            << print(shrunk(first + entry));
      }
    }
  }
}

TEST(RandomGraphs, StateKeepsAnInputThatIsThenOverwritten) {
  ops::Builder builder;
  const ops::Value x = builder.input("x", {DType::f32, {1}});
  const ops::Value y = builder.input("y", {DType::f32, {1}});
  std::mt19937 random(1);
  const ops::Value last = builder.state("last", random_array(DType::f32, {1}, random));
  builder.write(y, x);
  builder.write(last, y);
  builder.output("before", last);
  EXPECT_FALSE(fails(std::move(builder).finish(), 1));
}

TEST(RandomGraphs, AFailureShrinksToItsCause) {
  const auto has_sine = [](const ir::Graph& graph) {
    return std::ranges::any_of(graph.nodes, [](const ir::Node& node) { return node.is(ir::ScalarOp::sin); });
  };
  int shrunk_graphs = 0;
  for (uint32_t seed = 0; seed < 100; ++seed) {
    if (const ir::Graph graph = random_graph(seed); graph.size() < 40 || !has_sine(graph)) continue;
    const ir::Graph small = shrunk_graph(seed, has_sine);
    EXPECT_TRUE(has_sine(small));
    EXPECT_LE(small.size(), 10U) << print(small);
    ++shrunk_graphs;
  }
  EXPECT_GT(shrunk_graphs, 0);
}

}  // namespace
}  // namespace wootz::test
