#include "compiler/ir/size.hpp"

#include <gmock/gmock.h>

#include <random>

#include "support/error_message.hpp"

namespace wootz::ir {
namespace {

const Size a = Size::symbol("a", {1, 512});
const Size b = Size::symbol("b", {0, INT64_MAX});

TEST(Size, HasOneFormForEachPolynomial) {
  EXPECT_EQ((a + b) * (a - b), a * a - b * b);
  EXPECT_EQ(a * 3 - a - a * 2, 0);
  EXPECT_EQ(to_string((a + 1) * 2 * b - 3), "2*a*b + 2*b - 3");
}

TEST(Size, DividesExactly) {
  EXPECT_EQ(exact_quotient((a + 2) * (b + 2) * 64, b + 2), (a + 2) * 64);
  EXPECT_EQ(exact_quotient(a * 6 + 1, 3), std::nullopt);
  EXPECT_EQ(floor_divide(a * 768 + 5, 64), a * 12);
  EXPECT_EQ(remainder(a * 768 + 5, 64), 5);
}

TEST(Size, HalvingTwiceIsDividingByFour) {
  const auto halved = [](const Size& x) { return floor_divide(x - 1, 2) + 1; };
  EXPECT_EQ(halved(halved(a)), floor_divide(a + 3, 4));
  EXPECT_EQ(halved(halved(halved(a + b))), ceil_divide(a + b, 8));
}

TEST(Size, UsesRangesButDoesNotAssumeMoreThanOne) {
  EXPECT_EQ(min(a, 512), a);
  EXPECT_EQ(min(b, INT64_MAX), b);
  EXPECT_TRUE(always(less(0, a)));
  EXPECT_FALSE(less(1, a).is_static());
  EXPECT_FALSE(equal(b, 0).is_static());
}

TEST(Size, ComparesThroughDivisionsAndExtremes) {
  const Size half = ceil_divide(b, 2);
  EXPECT_TRUE(always(less_equal(floor_divide(half, 2) * 2, half)));
  EXPECT_TRUE(always(less_equal(b, half + max(0, b - half))));
  EXPECT_TRUE(always(less_equal(min(a, b), b)));
  EXPECT_FALSE(less(floor_divide(b, 2) * 2, b).is_static());
}

TEST(Size, ProvesOnlyComparisonsThatHoldForEveryValue) {
  std::mt19937 random(1);
  const auto between = [&](int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random() % static_cast<uint64_t>(high - low + 1));
  };
  const Size n = Size::symbol("n", {-100, 100});
  const auto expression = [&] {
    std::vector<Size> pool = {n};
    const auto any = [&] {
      const Size& chosen = pool[random() % pool.size()];
      const int64_t scale = between(-3, 3);
      return chosen * scale + between(-3, 3);
    };
    for (int step = 0; step < 2; ++step) {
      const Size x = any();
      const int64_t kind = between(0, 4);
      pool.push_back(kind == 0 ? min(x, any()) : kind == 1 ? max(x, any()) : floor_divide(x, kind));
    }
    const Size first = any();
    return first + any();
  };
  int beyond_ranges = 0;
  for (int trial = 0; trial < 5000; ++trial) {
    const Size x = expression();
    const Size y = expression();
    const Size verdict = less(x, y);
    if (!verdict.is_static()) continue;
    beyond_ranges += (x - y).range().min < 0 && (x - y).range().max >= 0;
    for (int64_t value = -12; value <= 12; ++value) {
      ASSERT_EQ(evaluate(x, {{"n", value}}) < evaluate(y, {{"n", value}}), always(verdict))
          << to_string(x) << " < " << to_string(y) << " at " << value;
    }
  }
  EXPECT_GT(beyond_ranges, 20);
}

TEST(Size, HoldsEveryInt64AsOneValue) {
  for (const int64_t value :
       {INT64_MIN + 1, INT64_MIN / 2 - 1, INT64_MIN / 2, INT64_MAX / 2, INT64_MAX / 2 + 1, INT64_MAX - 1}) {
    const Size size = value;
    EXPECT_TRUE(size.is_static());
    EXPECT_EQ(size.value(), value);
    EXPECT_EQ(size + 1, value + 1);
    EXPECT_EQ(size - 1 + 1, size);
    EXPECT_NE(size - 1, size);
    EXPECT_EQ(size + a - a, size);
    EXPECT_EQ((size + a - a).hash(), size.hash());
  }
}

TEST(Size, RecallsNoResultForASymbolWithAnotherRange) {
  for (int64_t most = 2; most < 40; ++most) {
    const Size n = Size::symbol("n", {0, most});
    EXPECT_EQ((n * 3 + 1).range().max, 3 * most + 1);
    EXPECT_EQ((floor_divide(n, 2) * n).range().max, most / 2 * most);
  }
}

TEST(Size, SharesThePolynomialOfRepeatedArithmetic) {
  const Size first = a * 768;
  const Size again = Size::symbol("a", a.range()) * 768;
  EXPECT_EQ(&first.terms(), &again.terms());
}

TEST(Size, KeepsNoLongSizeAlive) {
  std::weak_ptr<const Factor> division;
  {
    Size sum;
    for (int i = 0; i < 200; ++i) sum = sum + Size::symbol("n" + std::to_string(i), {0, 9});
    const Size half = floor_divide(sum, 2);  // One factor, with all the symbols inside it.
    division = half.terms()[0].factors[0];
    EXPECT_EQ((half + 1).range().max, 901);
  }
  EXPECT_TRUE(division.expired());
}

TEST(Size, RefusesOverflowAndExplosion) {
  EXPECT_THAT(test::error_message([] { return Size(INT64_MAX) * 2; }), testing::HasSubstr("64 bits"));
  const auto square_forever = [] {
    for (Size size = a * b;;) size = size * size;
  };
  EXPECT_THAT(test::error_message(square_forever), testing::HasSubstr("more than 64 factors"));
}

TEST(Size, AgreesWithPlainArithmetic) {
  std::mt19937 random(1);
  const auto below = [&](size_t limit) { return static_cast<int64_t>(random() % limit); };
  for (int trial = 0; trial < 3000; ++trial) {
    const std::vector<Binding> bindings = {{"a", 1 + below(9)}, {"b", below(9)}};
    std::vector<std::pair<Size, int64_t>> pool = {{a, bindings[0].value}, {b, bindings[1].value}};
    for (const int64_t constant : {below(9) - 4, below(9)}) pool.emplace_back(constant, constant);
    for (int step = 0; step < 6; ++step) {
      const auto op = static_cast<SizeOp>(below(8));
      const auto [x, x_value] = pool[below(pool.size())];
      const auto [y, y_value] = pool[below(pool.size())];
      if ((y_value == 0 && (op == SizeOp::floor_divide || op == SizeOp::remainder)) ||
          std::abs(x_value) > 1000)
        continue;
      const auto& [size, value] = pool.emplace_back(apply(op, x, y), wootz::apply(op, x_value, y_value));
      ASSERT_EQ(evaluate(size, bindings), value) << to_string(size);
      ASSERT_TRUE(size.range().min <= value && value <= size.range().max) << to_string(size);
    }
  }
}

}  // namespace
}  // namespace wootz::ir
