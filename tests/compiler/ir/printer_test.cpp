#include "compiler/ir/text/printer.hpp"

#include <gmock/gmock.h>

#include <bit>
#include <cmath>

#include "compiler/ir/arrays.hpp"

namespace wootz::ir {
namespace {

// What lies between "%0 = " and the type.
std::string text_of(Op op, DType dtype = DType::f32) {
  const std::string text = print(Graph{.nodes = {{std::move(op), {}, {dtype, {}}}}});
  const size_t start = text.find(" = ") + 3;
  return text.substr(start, text.rfind(" : ") - start);
}

Module small_module() {
  const Size n = Size::symbol("s0", {1, INT64_MAX});
  Graph graph{.inputs = {0}, .outputs = {{"y", 2}}, .writes = {{0, 2}}, .call_structure = R"({"a":1})"};
  const Origin transpose = graph.provenance->add({"t", "aten.t.default"});
  const Origin linear = graph.provenance->add(
      {"linear", "aten.linear.default", "head", graph.provenance->intern({{"app/model.py", 12, "forward"}})});
  graph.nodes = {{Input{"x"}, {}, {DType::f32, {n, 4}}},
                 {Constant{"weight", test::counting({1, 4, 16})}, {}, {DType::f32, {1, 4, 16}}},
                 {Matmul{true}, {0, 1}, {DType::f32, {n, 4}}, graph.provenance->merge(linear, transpose), 2}};
  graph.guards = {{less(n, 9), "at most 8 rows"}};
  graph.values = {{0, 0, {ValueStatus::folded}}, {1, 2, {ValueStatus::held, 2, Region{{n}, {{4}, 1}}}}};
  return {{graph, Graph{.name = "empty"}}, "fuse"};
}

TEST(Printer, PrintsAWholeModule) {
  EXPECT_EQ(print(small_module()), R"(wootz-ir 2
stage "fuse"

graph "forward" {
  symbol s0 in [1, inf]
  signature {
    input "x" : float32[s0, 4]
    output "y" : float32[s0, 4]
    writes input "x" : float32[s0, 4]
  }
  structure "{\"a\":1}"
  guard s0 < 9 "at most 8 rows"

  %0 = input "x" : float32[s0, 4]
  %1 = constant "weight" hash )" + to_string(hash128(test::counting({64}).bytes.text())) +
                                       R"( : float32[1, 4, 16]
  %2 = matmul %0, %1 packed : float32[s0, 4] kernel %2 from #1, #0  ; linear in head at model.py:12
  write %0 = %2
  output "y" = %2

  values {
    #0 = folded
    #1 result 2 = %2 shape [s0] strides [4] offset 1
  }
}

graph "empty" {
  signature {
  }

}

sources {
  #0 = "t" target "aten.t.default"
  #1 = "linear" target "aten.linear.default" module "head" stack 0
  stack 0 {
    "app/model.py" line 12 in "forward"
  }
}
)");
}

TEST(Printer, AListingKnowsItsLinesAndReadsNoWeights) {
  Module module = small_module();
  std::get<Constant>(module.entries[0].nodes[1].op).data.bytes = Bytes(nullptr, nullptr, 256);
  const auto [text, lines] = listing(module);
  EXPECT_EQ(lines, (std::vector<std::vector<uint32_t>>{{14, 15, 16}, {}}));
  const size_t weight = text.find("  %1 = constant \"weight\" : float32[1, 4, 16]\n");
  ASSERT_NE(weight, std::string::npos);
  EXPECT_EQ(std::ranges::count(text.substr(0, weight), '\n') + 1, 15);
}

TEST(Printer, ShowsEveryAttribute) {
  EXPECT_EQ(text_of(View{{{1, -4}, 8}}), "view strides [1, -4] offset 8");
  EXPECT_EQ(text_of(Gather{{{0}}, {{5, 2, true}}}), "gather strides [0] index (extent 5, stride 2, wraps)");
  EXPECT_EQ(text_of(Update{{{0}}, {{5, 2}}, true}),
            "update strides [0] index (extent 5, stride 2) accumulates");
  EXPECT_EQ(text_of(Update{{{0}}, {{5, 2}}, true, ScalarOp::max}),
            "update strides [0] index (extent 5, stride 2) accumulates with max");
  EXPECT_EQ(text_of(Concat{1}), "concat axis 1");
  EXPECT_EQ(text_of(Pad{{1}, {2}, {.real = -HUGE_VAL}}), "pad before [1] after [2] value -inf");
  EXPECT_EQ(text_of(Reduce{ScalarOp::max, 2}), "reduce max axes 2");
  EXPECT_EQ(text_of(Scan{ScalarOp::mul}), "scan mul");
  EXPECT_EQ(text_of(Conv{}), "conv window [1, 1]");
  EXPECT_EQ(text_of(Conv{{{3, 3}, {2, 1}, {1, 2}, {1, 0}}, 4, true}),
            "conv window [3, 3] stride [2, 1] dilation [1, 2] padding [1, 0] groups 4 packed");
  EXPECT_EQ(text_of(Attention{0.125F, true}), "attention scale 0.125 causal");
}

TEST(Printer, LiteralsAreExact) {
  EXPECT_EQ(text_of(Fill{{.real = 1.0F / 3}}), "fill 0.33333334");
  EXPECT_EQ(text_of(Fill{{.real = 1.0 / 3}}, DType::f64), "fill 0.3333333333333333");
  EXPECT_EQ(text_of(Fill{{.real = -0.0}}), "fill -0");
  EXPECT_EQ(text_of(Fill{{.real = NAN}}), "fill nan");
  EXPECT_EQ(text_of(Fill{{.real = std::bit_cast<double>(0xfff8000000000005)}}, DType::f64),
            "fill -nan(0x8000000000005)");
  EXPECT_EQ(text_of(Fill{{.integer = INT64_MAX}}, DType::i64), "fill 9223372036854775807");
  EXPECT_EQ(text_of(Fill{{.integer = 1}}, DType::boolean), "fill true");
}

TEST(Printer, NamesCannotBreakOutOfTheirQuotes) {
  EXPECT_EQ(text_of(Input{"a\"\\\n\x1b"}), R"(input "a\"\x5c\x0a\x1b")");
}

}  // namespace
}  // namespace wootz::ir
