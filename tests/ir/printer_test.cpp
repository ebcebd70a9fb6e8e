#include "ir/text/printer.hpp"

#include <gmock/gmock.h>

#include <bit>
#include <cmath>

#include "ir/arrays.hpp"

namespace wootz::ir {
namespace {

// What lies between "%0 = " and the type.
std::string text_of(Op op, DType dtype = DType::f32) {
  const std::string text = print(Graph{.nodes = {{std::move(op), {}, {dtype, {}}}}});
  const size_t start = text.find(" = ") + 3;
  return text.substr(start, text.rfind(" : ") - start);
}

TEST(Printer, PrintsAWholeModule) {
  const Size n = Size::symbol("s0", {1, INT64_MAX});
  Graph graph{.inputs = {0}, .outputs = {{"y", 2}}, .writes = {{0, 2}}, .call_structure = R"({"a":1})"};
  const Origin origin = graph.provenance->add(
      {"linear", "aten.linear.default", "", graph.provenance->intern({{"model.py", 12}})});
  graph.nodes = {{Input{"x"}, {}, {DType::f32, {n, 4}}},
                 {Constant{"weight", test::counting({1, 4, 16})}, {}, {DType::f32, {1, 4, 16}}},
                 {Matmul{true}, {0, 1}, {DType::f32, {n, 4}}, origin, 2}};
  graph.guards = {{less(n, 9), "at most 8 rows"}};
  EXPECT_EQ(print(Module{{graph, Graph{.name = "empty"}}}), R"(graph "forward" (%0) {
  structure "{\"a\":1}"
  symbol s0 in [1, inf]
  guard )" + to_string(less(n, 9)) + R"( "at most 8 rows"
  %0 = input "x" : float32[s0, 4]
  %1 = constant "weight" : float32[1, 4, 16]
  %2 = matmul %0, %1 packed : float32[s0, 4] kernel %2  # linear (aten.linear.default) at model.py:12
  write %0 = %2
  output "y" = %2
}

graph "empty" () {
}
)");
}

TEST(Printer, ShowsEveryAttribute) {
  EXPECT_EQ(text_of(View{{{1, -4}, 8}}), "view strides [1, -4] offset 8");
  EXPECT_EQ(text_of(Gather{{{0}}, {{5, 2, true}}}), "gather strides [0] index (extent 5, stride 2, wraps)");
  EXPECT_EQ(text_of(Update{{{0}}, {{5, 2}}, true}),
            "update strides [0] index (extent 5, stride 2) accumulates");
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
  EXPECT_EQ(text_of(Fill{{.real = std::bit_cast<double>(0xfff8000000000005)}}, DType::f64), "fill -nan(0x5)");
  EXPECT_EQ(text_of(Fill{{.integer = INT64_MAX}}, DType::i64), "fill 9223372036854775807");
  EXPECT_EQ(text_of(Fill{{.integer = 1}}, DType::boolean), "fill true");
}

TEST(Printer, NamesCannotBreakOutOfTheirQuotes) {
  EXPECT_EQ(text_of(Input{"a\"\\\n\x1b"}), R"(input "a\"\x5c\x0a\x1b")");
}

}  // namespace
}  // namespace wootz::ir
