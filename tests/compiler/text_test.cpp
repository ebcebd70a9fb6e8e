#include <gmock/gmock.h>

#include "base/error.hpp"
#include "compiler/compile.hpp"
#include "compiler/ir/assumptions.hpp"
#include "compiler/ir/input_symbols.hpp"
#include "compiler/ir/text/parser.hpp"
#include "compiler/ir/text/printer.hpp"
#include "support/mutation.hpp"
#include "support/oracle.hpp"
#include "support/random_graph.hpp"
#include "support/scratch_folder.hpp"

namespace wootz::test {
namespace {

using namespace ir;

// With a source operation and an entry in the output map for each node.
Module random_module(uint32_t seed) {
  Graph graph = random_graph(seed);
  for (const NodeId id : graph.forwards()) {
    const uint32_t stack =
        graph.provenance->intern({{"model.py", static_cast<int>(id % 5), "forward", "f(x)"}});
    graph.nodes[id].origin = graph.provenance->add({fmt::format("op_{}", id), "aten.op", "layer", stack});
    graph.values.push_back({*graph.provenance->main_source(graph[id].origin), id % 2, {.node = id}});
  }
  return {{std::move(graph)}};
}

template <class Observe>
void at_every_stage(Module module, const Observe& observe) {
  const compiler::Options options{.observe = observe};
  run_passes(module, compiler::remaining_passes(options.passes, module, {}), options);
}

void expect_same_node(const Graph& a, Graph& b, NodeId id) {
  EXPECT_EQ(a.provenance->main_source(a[id].origin), b.provenance->main_source(b[id].origin));
  EXPECT_EQ(a.provenance->sources_of({a[id].origin}), b.provenance->sources_of({b[id].origin}));
  if (const auto* state = a[id].as<State>()) {
    EXPECT_EQ(state->initial.bytes.text(), b[id].as<State>()->initial.bytes.text());
  }
  if (const auto* loop = a[id].as<Loop>()) {
    Graph body = *b[id].as<Loop>()->body;
    for (const NodeId inner : body.forwards()) expect_same_node(*loop->body, body, inner);
    std::get<Loop>(b.nodes[id].op).body = std::make_shared<const Graph>(std::move(body));
  }
  if (const auto* constant = a[id].as<Constant>()) {
    EXPECT_EQ(constant->data.bytes.text(), b[id].as<Constant>()->data.bytes.text());
    // Constants are the same computation only if they are the same memory.
    std::get<Constant>(b.nodes[id].op).data.bytes = constant->data.bytes;
  }
}

bool same_value(const SourceValue& a, const SourceValue& b) {
  const std::optional<Region>& x = a.place.region;
  const std::optional<Region>& y = b.place.region;
  return a.source == b.source && a.result == b.result && a.place.status == b.place.status &&
         a.place.node == b.place.node && (x && y ? x->shape == y->shape && x->access == y->access : !x && !y);
}

TEST(Text, RoundTripsAtEveryStage) {
  const ScratchFolder folder;
  WeightStore weights(folder.path());
  for (const uint32_t seed : random_graph_seeds(100)) {
    if (HasFailure()) break;
    at_every_stage(random_module(seed), [&](const Module& module) {
      const std::string text = print(module, weights);
      SCOPED_TRACE(text);
      Module again = parse(text, "a.wir", weights);
      ASSERT_EQ(print(again), text);
      EXPECT_EQ(again.stage, module.stage);
      compiler::verify_stage(compiler::standard_pass_table(), again);

      const Graph& before = module.entries[0];
      Graph& after = again.entries[0];
      for (const NodeId id : before.forwards()) expect_same_node(before, after, id);
      EXPECT_TRUE(same_computation(before, after));
      EXPECT_TRUE(std::ranges::equal(before.values, after.values, same_value));

      // Unedited text takes every call that its model did.
      guard_assumptions(again);
      for (const Guard& guard : after.guards) {
        for (const int64_t n : {1, 2, 40}) {
          if (!is_bound(guard.condition, {{"n", n}})) continue;  // It is about data.
          EXPECT_NE(evaluate(guard.condition, {{"n", n}}), 0) << guard.text;
        }
      }
    });
  }
}

bool is_small(const Graph& graph, const std::vector<Binding>& sizes) {
  return std::ranges::all_of(graph.nodes, [&](const Node& node) {
    Size elements = 1;
    for (const Size& extent : node.type.shape)
      elements = elements * std::max<int64_t>(evaluate(extent, sizes), 1);
    return elements.value() < 100000;
  });
}

// The interpreter checks each access itself, so it shows whether the guards have missed one.
TEST(Text, EditedTextIsRefusedOrStaysInBounds) {
  const ScratchFolder folder;
  WeightStore weights(folder.path());
  int ran = 0;
  for (const uint32_t seed : random_graph_seeds(20)) {
    std::mt19937 random(seed);
    at_every_stage({{random_graph(seed)}}, [&](const Module& original) {
      const std::string text = print(original, weights);
      for (int trial = 0; trial < 20; ++trial) {
        const std::string edited = mutated(text, random());
        const std::vector<Binding> sizes{{"n", 1 + trial % 7}};
        try {
          Module module = parse(edited, "a.wir", weights);
          guard_assumptions(module);
          if (!is_small(module.entries[0], sizes)) continue;
          interpret(module.entries[0], random_inputs(module.entries[0], sizes, random));
          ++ran;
          at_every_stage(std::move(module), [](const Module&) {});
        } catch (const Error& error) {
          const std::string_view message = error.what();
          EXPECT_FALSE(message.starts_with("position ")) << message << '\n' << edited;
        }
      }
    });
  }
  EXPECT_GT(ran, 100);
}

}  // namespace
}  // namespace wootz::test
