#include "compiler/ir/size_number.hpp"

#include <gmock/gmock.h>

#include <random>

#include "base/error.hpp"
#include "compiler/ir/text/parser.hpp"
#include "compiler/ir/text/printer.hpp"
#include "compiler/ops/builder.hpp"
#include "support/error_message.hpp"

namespace wootz::ir {
namespace {

using namespace ops;

using enum SizeOp;
using testing::HasSubstr;

double float_of(SizeOp op, const Number& a, const Number& b) {
  return from_ordinal(apply(op, a, b).size.value());
}

// The expected values are Python's.
TEST(Number, RoundsAsPythonDoes) {
  EXPECT_EQ(float_of(true_divide, {9007199254740993}, {3}), 3002399751580331.0);
  EXPECT_EQ(float_of(true_divide, {INT64_MIN}, {-1}), 0x1p63);
  EXPECT_EQ(float_of(floor_divide, {1}, Number::of(0.1)), 9);
  EXPECT_EQ(float_of(remainder, {-7}, Number::of(2.5)), 0.5);
  EXPECT_EQ(float_of(power, {2}, {-2}), 0.25);
  EXPECT_EQ(float_of(round_digits, Number::of(0.125), {2}), 0.12);
  EXPECT_EQ(float_of(round_digits, Number::of(2.675), {2}), 2.67);
  EXPECT_EQ(float_of(round_digits, Number::of(250), {-2}), 200);
  EXPECT_EQ(float_of(round_digits, Number::of(250.001), {-2}), 300);
  EXPECT_EQ(apply(round, Number::of(-2.5)).integer(), -2);
  EXPECT_EQ(apply(power, Number{-1}, Number{1001}).integer(), -1);
}

TEST(Number, FailsWherePythonDoes) {
  EXPECT_THAT(test::error_message([] { float_of(true_divide, {1}, {0}); }), HasSubstr("divided by zero"));
  EXPECT_THAT(test::error_message([] { float_of(sqrt, {-1}, {}); }), HasSubstr("not finite"));
  EXPECT_THAT(test::error_message([] { apply(floor, Number::of(1e19)); }), HasSubstr("64 bits"));
}

// Each formula is made twice: of a symbol, and of its value, which folds at every step.
TEST(Number, KeepsItsValueRangeAndText) {
  constexpr SizeOp ops[] = {add,  multiply, true_divide,  floor_divide, remainder, min,  max,   equal, less,
                            sqrt, log2,     round_digits, power,        floor,     ceil, trunc, round};
  constexpr Range ranges[] = {{0, INT64_MAX}, {1, 50}, {-50, 50}, {-50, -1}};
  std::mt19937 random(1);
  int checked = 0;
  for (int trial = 0; trial < 1000; ++trial) {
    const Range range = ranges[trial % 4];
    const Size n = Size::symbol("n", range);
    const int64_t value = std::clamp(static_cast<int64_t>(random() % 121) - 60, range.min, range.max);
    std::vector<std::pair<Number, Number>> pool(3, {{n}, {value}});
    for (const Number& x : {Number{2}, Number::of(0.7), Number::of(-1e-7), Number::of(3)})
      pool.emplace_back(x, x);
    Builder builder;
    builder.input("x", {DType::f32, {n + 50}});
    for (int step = 0; step < 8; ++step) {
      const SizeOp op = ops[random() % std::size(ops)];
      const auto [a, a_value] = pool[random() % pool.size()];
      const auto [b, b_value] = pool[random() % pool.size()];
      if (op == power && !a.is_float && !b.is_float && b_value.size.value() < 0) continue;
      try {
        const Number folded = apply(op, a_value, b_value);
        const Number x = apply(op, a, b);
        pool.emplace_back(step % 3 == 0 ? -x : x, step % 3 == 0 ? -folded : folded);
      } catch (const Error&) {
        continue;
      }
      const auto& [x, x_value] = pool.back();
      const int64_t expected = x_value.size.value();
      ASSERT_EQ(evaluate(x.size, {{"n", value}}), expected) << to_string(x.size) << " at " << value;
      ASSERT_TRUE(x.size.range().min <= expected && expected <= x.size.range().max) << to_string(x.size);
      const Size condition = apply(less, x, Number::of(1.5)).integer();
      builder.add(FillSize{x.is_float ? condition : x.size}, {}, {DType::i64, {}});
      if (!condition.is_static()) builder.guard(1 - condition, "");
      ++checked;
    }
    const Graph graph = std::move(builder).finish();
    WeightStore weights(".");
    const Graph again = parse(print(graph), "a.wir", weights).entries[0];
    ASSERT_TRUE(same_computation(again, graph)) << print(graph);
    ASSERT_TRUE(std::ranges::equal(again.guards, graph.guards, {}, &Guard::condition, &Guard::condition));
  }
  EXPECT_GT(checked, 5000);
}

}  // namespace
}  // namespace wootz::ir
