#include "support/random_graph.hpp"

#include "base/error.hpp"
#include "compiler/differential.hpp"

#include "ir/text/printer.hpp"
#include "ir/verifier.hpp"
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
  for (uint32_t seed = 0; seed < random_graph_count(500); ++seed) {
    ir::Graph graph = random_graph(seed);
    std::mt19937 random(seed);
    const std::vector<Array> inputs = random_inputs(graph, {{"n", 1 + seed % 7}}, random);
    ir::StateValues state;
    for (const ir::Node& node : graph.nodes) {
      if (const auto* op = node.as<ir::State>()) state[op->name] = op->initial;
    }
    const std::vector<Array> expected = effects(graph, inputs, state);
    for (const compiler::Pass& pass : compiler::standard_pass_table()) {
      const ir::Graph before = graph;
      const auto context = [&] { return fmt::format("{}, on\n{}", pass.name, print(before)); };
      ASSERT_NO_THROW(ir::verify(graph = pass.run(before).value_or(before))) << context();
      ASSERT_TRUE(agree(effects(graph, inputs, state), expected)) << context();
    }
  }
}

TEST(RandomGraphs, CompiledCodeAgreesWithTheInterpreter) {
  constexpr uint32_t batch = 100;
  for (uint32_t first = 0; first < random_graph_count(batch); first += batch) {
    std::vector<Case> cases;
    for (uint32_t seed = first; seed < first + batch; ++seed)
      cases.push_back({random_graph(seed), {19, 1, 4}});
    expect_agreement(cases, {});
  }
}

}  // namespace
}  // namespace wootz::test
