#include "compiler/ir/verifier.hpp"

#include <gmock/gmock.h>

#include <functional>

#include "compiler/ir/arrays.hpp"
#include "support/error_message.hpp"

namespace wootz::ir {
namespace {

using namespace test;
using testing::HasSubstr;

Type f32(Shape shape) { return {DType::f32, std::move(shape)}; }
Type i64(Shape shape) { return {DType::i64, std::move(shape)}; }

// One node, with an input for each operand.
Graph graph_of(Op op, const std::vector<Type>& operands, Type type) {
  Graph graph;
  for (const Type& operand : operands) {
    graph.inputs.push_back(graph.size());
    graph.nodes.push_back({Input{"x"}, {}, operand});
  }
  graph.outputs.push_back({"y", graph.size()});
  graph.nodes.push_back({std::move(op), {graph.inputs.begin(), graph.inputs.end()}, std::move(type)});
  return graph;
}

std::string complaint(const Graph& graph) {
  return error_message([&] { verify(graph); });
}

TEST(Verifier, AcceptsEachPrimitiveAndNoOtherResultOrArity) {
  const Size n = Size::symbol("n", {1, 64});
  const Graph graphs[] = {
      graph_of(Constant{"w", counting({2})}, {}, f32({2})),
      graph_of(State{"s", counting({2})}, {}, f32({2})),
      graph_of(View{{{1, 3}}}, {f32({n, 3})}, f32({3, n})),
      graph_of(Gather{{{0}}, {{n, 1}}}, {f32({n}), i64({5})}, f32({5})),
      graph_of(Update{{{0}}, {{n, 1}}, true}, {f32({n}), f32({5}), i64({5})}, f32({n})),
      graph_of(Concat{1}, {f32({2, n}), f32({2, 3})}, f32({2, n + 3})),
      graph_of(Pad{{1}, {n}}, {f32({n})}, f32({2 * n + 1})),
      graph_of(Pointwise{ScalarOp::select}, {{DType::boolean, {n}}, f32({n}), f32({n})}, f32({n})),
      graph_of(Reduce{ScalarOp::max, 2}, {f32({n, 2, 3})}, f32({n})),
      graph_of(Scan{}, {f32({n})}, f32({n})),
      graph_of(Matmul{true}, {f32({2, n, 5}), f32({2, 2, 5, 16})}, f32({2, n, 17})),
      graph_of(Matmul{}, {{DType::f16, {n, 5}}, {DType::bf16, {5, 3}}}, f32({n, 3})),
      graph_of(Conv{{{3, 2}, {2, 1}, {1, 2}, {1, 0}}, 2}, {f32({n, 7, 7, 4}), f32({2, 12, 3})},
               f32({n, 4, 5, 6})),
      graph_of(Attention{}, {f32({1, 4, n, 8}), f32({1, 2, 9, 8}), f32({1, 2, 9, 3}), f32({1, 4, n, 9})},
               f32({1, n, 4, 3})),
  };
  for (const Graph& graph : graphs) {
    SCOPED_TRACE(name_of(graph.nodes.back().op));
    EXPECT_EQ(complaint(graph), "(no error)");
    const auto changed = [&](const std::function<void(Node&)>& change) {
      Graph copy = graph;
      change(copy.nodes.back());
      return complaint(copy);
    };
    EXPECT_THAT(changed([](Node& node) { node.type.dtype = DType::i32; }), HasSubstr("invalid graph"));
    EXPECT_THAT(changed([](Node& node) { node.type.shape.back() = 1000; }), HasSubstr("invalid graph"));
    EXPECT_THAT(changed([](Node& node) { node.type.shape.clear(); }), HasSubstr("invalid graph"));
    EXPECT_THAT(changed([](Node& node) { node.operands.push_back(0); }), HasSubstr("invalid graph"));
  }
}

TEST(Verifier, GivesTheReason) {
  const Type half{DType::f16, {}};
  const std::pair<Graph, const char*> cases[] = {
      {graph_of(Undefined{}, {}, f32({-1})), "a size is negative"},
      {graph_of(Iota{}, {}, f32({2})), "must be int64[2]"},
      {graph_of(Fill{{.real = 0.1}}, {}, f32({})), "its literal is not a value of float32"},
      {graph_of(FillSize{Size::symbol("m", {1, 2})}, {}, i64({})), "no input gives the symbol m"},
      {graph_of(Scan{}, {f32({Size::symbol("m", {1, 2})})}, f32({Size::symbol("m", {1, 3})})), "two ranges"},
      {graph_of(View{{{-1}, 1}}, {f32({4})}, f32({3})), "position -1 is outside float32[4]"},
      {graph_of(Gather{{{}}, {{5, 1}}}, {f32({4}), i64({})}, f32({})), "position 4 is outside"},
      {graph_of(Update{{{0}}}, {f32({4}), f32({2})}, f32({4})), "axis 0 repeats a position"},
      {graph_of(Update{{{1}}, {}, true}, {f32({4}), f32({2})}, f32({4})), "accumulates without indices"},
      {graph_of(Pad{{-1}, {1}}, {f32({4})}, f32({4})), "an amount is negative"},
      {graph_of(Pointwise{ScalarOp::exp}, {i64({})}, i64({})), "exp does not take int64"},
      {graph_of(Pointwise{ScalarOp::add}, {half, half}, half), "add does not take float16"},
      {graph_of(Pointwise{ScalarOp::convert}, {half}, i64({})), "only through float32"},
      {graph_of(Pointwise{ScalarOp::lt}, {f32({}), f32({})}, f32({})), "must be bool[]"},
      {graph_of(Reduce{ScalarOp::sub, 1}, {f32({2})}, f32({})), "cannot combine with sub"},
      {graph_of(Scan{}, {f32({})}, f32({})), "cannot combine 1 axes"},
      {graph_of(Matmul{}, {f32({2, 3}), f32({4, 5})}, f32({2, 5})),
       "operand 1 is float32[4, 5], but must be float32[3, 5]"},
      {graph_of(Matmul{}, {{DType::f64, {2, 3}}, {DType::f16, {3, 5}}}, {DType::f64, {2, 5}}),
       "operand 1 is float16[3, 5], but must be float64[3, 5]"},
      {graph_of(Conv{.groups = 2}, {f32({1, 1, 1, 3}), f32({2, 1, 1})}, f32({1, 1, 1, 2})),
       "3 channels do not make 2 groups"},
      {graph_of(Attention{}, {f32({1, 3, 1, 1}), f32({1, 2, 1, 1}), f32({1, 2, 1, 1})}, f32({1, 1, 3, 1})),
       "3 heads cannot share 2"},
  };
  for (const auto& [graph, reason] : cases) EXPECT_THAT(complaint(graph), HasSubstr(reason));
}

TEST(Verifier, AcceptsSizesThatAGuardMayMakeEqual) {
  const Size a = Size::symbol("a", {1, 8});
  const auto sum = [&](const Size& b) {
    return graph_of(Pointwise{ScalarOp::add}, {f32({a}), f32({b})}, f32({a}));
  };
  EXPECT_EQ(complaint(sum(Size::symbol("b", {1, 8}))), "(no error)");
  EXPECT_THAT(complaint(sum(a + 1)), HasSubstr("operand 1 is float32[a + 1]"));
}

TEST(Verifier, ChecksHowNodesAreConnected) {
  const std::pair<void (*)(Graph&), const char*> cases[] = {
      {[](Graph& g) { g.nodes[1].operands = {1}; }, "its operand %1 does not come before it"},
      {[](Graph& g) { g.inputs = {}; }, "not in the list of inputs"},
      {[](Graph& g) { g.inputs = {0, 0}; }, "listed as an input twice"},
      {[](Graph& g) { g.inputs = {0, 1}; }, "%1 is listed as an input, but is not one"},
      {[](Graph& g) { g.outputs[0].value = 2; }, "the output 'y' has no node"},
      {[](Graph& g) { g.writes = {{1, 0}}; }, "neither state nor an input"},
      {[](Graph& g) { g.writes = {{0, 0}, {0, 0}}; }, "written twice"},
      {[](Graph& g) { g.writes = {{0, 1}}; }, "the value written to %0 is float32[], but must be float32[2]"},
      {[](Graph& g) { g.nodes[0].kernel = 1; }, "%1 is not the last node of its kernel"},
      {[](Graph& g) { g.guards = {{0, "never"}}; }, "can never hold"},
  };
  for (const auto& [change, reason] : cases) {
    Graph graph = graph_of(Reduce{}, {f32({2})}, f32({}));
    change(graph);
    EXPECT_THAT(complaint(graph), HasSubstr(reason));
  }
}

TEST(Verifier, NamesTheNodeAndItsSourceLine) {
  Graph graph = graph_of(Iota{}, {}, f32({2}));
  graph.nodes[0].origin =
      graph.provenance->add({"arange", "aten.arange", "", graph.provenance->intern({{"model.py", 3}})});
  EXPECT_EQ(complaint(graph),
            "invalid graph 'forward': %0 = iota : float32[2], from #0 arange (aten.arange) at model.py:3: "
            "its result is float32[2], but must be int64[2]");
}

TEST(Verifier, EntryPointsHaveDistinctNamesAndAgreeOnState) {
  Module module{
      {graph_of(State{"s", counting({2})}, {}, f32({2})), graph_of(State{"s", counting({3})}, {}, f32({3}))}};
  EXPECT_THAT(error_message([&] { verify(module); }), HasSubstr("two entry points are named 'forward'"));
  module.entries[1].name = "decode";
  EXPECT_THAT(error_message([&] { verify(module); }), HasSubstr("the state 's' is float32[2] elsewhere"));
}

}  // namespace
}  // namespace wootz::ir
