#include "frontends/pt2/expression.hpp"

#include <gmock/gmock.h>

#include <random>

#include "base/error.hpp"
#include "frontends/pt2/exact_rounding.hpp"
#include "support/error_message.hpp"

namespace wootz::pt2 {
namespace {

using testing::HasSubstr;

// The input L['x'] has the shape [s0, 5], and L['d']['k'][1].field has the shape [s1].
ir::Size parse(std::string_view text) {
  const auto symbol = [](const std::string& name) {
    require(name == "s0" || name == "s1", "unknown name {}", name);
    return ir::Size::symbol(name, {0, 1000});
  };
  const auto shape = [&](const InputPath& path) -> ir::Shape {
    if (path == InputPath{"x"}) return {symbol("s0"), 5};
    require(path == InputPath{"d", "k", "1", "field"}, "unknown input");
    return {symbol("s1")};
  };
  return parse_expression(text, {symbol, shape});
}

int64_t value_of(std::string_view text) { return ir::evaluate(parse(text), {{"s0", 7}, {"s1", 12}}); }

std::string refusal(std::string_view text) {
  return test::error_message([&] { parse(text); });
}

TEST(Expression, ReadsSympy) {
  const std::string s0 = "Symbol('s0', positive=True, integer=True)";
  EXPECT_EQ(parse("Add(Mul(Integer(2), " + s0 + "), Integer(-1))"), 2 * parse("s0") - 1);
  EXPECT_EQ(value_of("FloorDiv(Add(" + s0 + ", Integer(-10)), Integer(2))"), -2);
  EXPECT_EQ(value_of("PythonMod(Integer(-1), " + s0 + ")"), 6);
  EXPECT_EQ(value_of("Max(Integer(1), " + s0 + ", Symbol('s1'))"), 12);
  EXPECT_EQ(value_of("Pow(" + s0 + ", Integer(2))"), 49);
  EXPECT_EQ(value_of("CeilToInt(IntTrueDiv(" + s0 + ", Integer(3)))"), 3);
  EXPECT_EQ(value_of("TruncToInt(Mul(Float('-0.5', precision=53), ToFloat(" + s0 + ")))"), -3);
  EXPECT_EQ(value_of("And(true, StrictLessThan(" + s0 + ", Integer(7)))"), 0);
}

// The expected values are Python's, with s0 = 7 and s1 = 12.
TEST(Expression, FollowsPythonsPrecedence) {
  const std::pair<const char*, int64_t> cases[] = {
      {"s1 - s0 - 2", 3},
      {"s1 // 5 * 5 + s1 % 5", 12},
      {"-s0 // 2", -4},
      {"-s0 ** 2", -49},
      {"2 ** 3 ** 2", 512},
      {"2 * s0 ** 2", 98},
      {"not s0 == 7 or s1 > 3 and s0 <= 6", 0},
      {"s0 == 7 or s1 > 3 and s0 <= 6", 1},
      {"1 + s0 if s1 < 3 else 2 if s0 != 7 else 3", 3},
      {"s0 / 2 >= 3.5", 1},
      {"s0 / 10 > 0.7", 0},
      {"s0 * 0.1 > 0.7", 1},
      {"math.floor((s0 + 83) * 0.7)", 62},
      {"1e-07*s1 < 1.3e-6 and s1 < 1e+20 and s0 < math.inf", 1},
      {"round(s0 / 2) + round(s0 / 14) + round(s1 * 0.375)", 8},
      {"math.trunc(round(2.675 * (s1 - 11), 2) * 1000)", 2670},
      {"math.trunc(torch.sym_float(s1) ** 0.5 * 1000) + 2 ** s0", 3592},
      {"s0 / (3 - s1) < -0.75", 1},
      {"math.floor(s1 / 5) + abs(s0 - s1) + min(s0, s1, 9)", 14},
  };
  for (const auto& [text, expected] : cases) EXPECT_EQ(value_of(text), expected) << text;
}

TEST(Expression, FindsTheSizesOfInputs) {
  EXPECT_EQ(value_of("L['x'].size()[0] * L[\"x\"].shape[1]"), 35);
  EXPECT_EQ(value_of("(L['d']['k'][1].field.size()[0] % 4) == 0"), 1);
  EXPECT_THAT(refusal("L['x'].size()[2]"), HasSubstr("no axis 2"));
  EXPECT_THAT(refusal("L['y'].size()[0]"), HasSubstr("unknown input"));
}

TEST(Expression, RefusesWhatItCannotMean) {
  EXPECT_THAT(refusal("L['x'].stride()[0] == 1"), HasSubstr("cannot be read at `()[0] == 1`"));
  EXPECT_THAT(refusal("__import__('os')"), HasSubstr("not a number"));
  EXPECT_THAT(refusal("math.cos(s0)"), HasSubstr("math.cos is not supported"));
  EXPECT_THAT(refusal("1 < s0 < 9"), HasSubstr("chained"));
  EXPECT_THAT(refusal("s0 / 2"), HasSubstr("a float stands"));
  EXPECT_THAT(refusal("s0 and s1"), HasSubstr("conditions"));
  EXPECT_THAT(refusal("s0 +"), HasSubstr("ends too early"));
  EXPECT_THAT(refusal("s0 s1"), HasSubstr("at `s1`"));
  EXPECT_THAT(refusal("99999999999999999999"), HasSubstr("not a number"));
  EXPECT_THAT(refusal("2 ** 63"), HasSubstr("64 bits"));
}

TEST(Expression, DividesIntegersOnlyWhereFloatsAreExact) {
  const auto always_small = [](const ir::Size& /*integer*/) { return true; };
  const std::pair<const char*, bool> cases[] = {
      {"math.ceil(s0 / 3)", true},     {"int(s0 * 0.75)", true},       {"floor(0.5 - s0 * 1.25)", true},
      {"floor(s0 * 0.5 / 1.5)", true}, {"int(s0 * 0.7)", false},       {"floor(s0 / 49 * 49.0)", false},
      {"int((s0 - 500) / 4)", false},  {"floor(s0 / 3 + 1.0)", false},
  };
  for (const auto& [text, is_exact] : cases) {
    const ir::Size rounded = parse(text);
    const ir::Size divided = as_integer_division(rounded, always_small);
    EXPECT_EQ(divided != rounded, is_exact) << text;
    for (int64_t n = 0; n <= 1000; ++n)
      ASSERT_EQ(ir::evaluate(divided, {{"s0", n}}), ir::evaluate(rounded, {{"s0", n}}))
          << text << " at " << n;
  }
}

TEST(Expression, BoundsItsWork) {
  EXPECT_THAT(refusal(std::string(100000, '(')), HasSubstr("nested too deeply"));
  EXPECT_THAT(refusal("((s0 + s1 + 1) ** 8) ** 8"), HasSubstr("too large"));
  std::string chain = "s0";
  for (int i = 0; i < 100000; ++i) chain += " % s1 * 3";
  EXPECT_THAT(refusal(chain), HasSubstr("too large"));
}

TEST(Expression, AgreesWithIntegerArithmetic) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 300; ++trial) {
    std::string text = "s0";
    int64_t expected = 7;
    for (int step = 0; step < 5; ++step) {
      const bool symbolic = random() % 3 == 0;
      const int64_t operand = symbolic ? 12 : static_cast<int64_t>(random() % 9) + 1;
      const int64_t rest = (expected % operand + operand) % operand;
      const std::pair<const char*, int64_t> results[] = {
          {"+", expected + operand},
          {"-", expected - operand},
          {"*", expected * operand},
          {"//", (expected - rest) / operand},
          {"%", rest},
      };
      const auto [op, result] = results[random() % std::size(results)];
      text = fmt::format("({} {} {})", text, op, symbolic ? "s1" : std::to_string(operand));
      expected = result;
    }
    EXPECT_EQ(value_of(text), expected) << text;
  }
}

}  // namespace
}  // namespace wootz::pt2
