#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "compiler/ir/arrays.hpp"
#include "compiler/ir/interpreter.hpp"
#include "support/error_message.hpp"

namespace wootz::ir {
namespace {

using namespace test;
using testing::Each;
using testing::ElementsAre;
using testing::FloatEq;
using testing::HasSubstr;
using testing::IsNan;

constexpr float inf = INFINITY;

Array run(Op op, DType dtype, Shape shape, const std::vector<Array>& operands) {
  return evaluate(Node{.op = std::move(op), .type = {dtype, std::move(shape)}}, operands);
}

std::vector<float> run(Op op, Shape shape, const std::vector<Array>& operands) {
  return values_of(run(std::move(op), DType::f32, std::move(shape), operands));
}

template <class Result, class T = Result>
std::vector<Result> pointwise(ScalarOp op, DType to, DType from, const std::vector<std::vector<T>>& columns) {
  const int64_t count = std::ssize(columns[0]);
  std::vector<Array> operands(columns.size());
  std::ranges::transform(columns, operands.begin(),
                         [&](const auto& x) { return array_of(from, {count}, x); });
  return values_of<Result>(run(Pointwise{op}, to, {count}, operands));
}

std::vector<float> on_floats(ScalarOp op, const std::vector<std::vector<float>>& columns) {
  return pointwise<float>(op, DType::f32, DType::f32, columns);
}

TEST(Evaluate, MakesTensorsFromNothing) {
  EXPECT_THAT(run(Undefined{}, {2}, {}), ElementsAre(IsNan(), IsNan()));
  EXPECT_THAT(run(Fill{{.real = 1.5}}, {2}, {}), ElementsAre(1.5, 1.5));
  EXPECT_THAT(values_of<uint16_t>(run(Fill{{.real = -2}}, DType::f16, {}, {})), ElementsAre(0xc000));
  EXPECT_THAT(values_of<int64_t>(run(FillSize{7}, DType::i64, {2}, {})), ElementsAre(7, 7));
  EXPECT_THAT(values_of<int64_t>(run(Iota{}, DType::i64, {2, 2}, {})), ElementsAre(0, 1, 2, 3));
}

TEST(Evaluate, AnyViewReadsThePositionsOfItsDefinition) {
  const Array source = counting({4000});
  for (unsigned seed = 0; seed < 500; ++seed) {
    std::mt19937 random(seed);
    Shape shape(random() % 4);
    Access access{.offset = 2000};
    std::vector<float> expected = {2000};
    for (Size& extent : shape) {
      extent = std::array{0, 1, 2, 3, 3, 17}[random() % 6];
      access.strides.emplace_back(std::array{-3, 0, 1, 1, 2, 3, 17}[random() % 7]);
      std::vector<float> longer;
      for (const float position : expected) {
        for (int64_t i = 0; i < extent.value(); ++i) {
          longer.push_back(position + static_cast<float>(i * access.strides.back().value()));
        }
      }
      expected = longer;
    }
    ASSERT_EQ(run(View{access}, shape, {source}), expected) << "seed " << seed;
  }
}

TEST(Evaluate, ViewsMoveElementsOfEveryWidth) {
  const View flip{{{-1}, 1}};
  EXPECT_THAT(values_of<int8_t>(run(flip, DType::i8, {2}, {array_of<int8_t>(DType::i8, {2}, {1, 2})})),
              ElementsAre(2, 1));
  EXPECT_THAT(values_of<int16_t>(run(flip, DType::i16, {2}, {array_of<int16_t>(DType::i16, {2}, {-1, 2})})),
              ElementsAre(2, -1));
  EXPECT_THAT(values_of<int64_t>(run(flip, DType::i64, {2}, {int64s({2}, {-1, 2})})), ElementsAre(2, -1));
}

TEST(Evaluate, ADenseRangeSharesMemory) {
  const Array source = counting({4, 6});
  const Array rows = run(View{{{6, 99, 3, 1}, 6}}, DType::f32, {2, 1, 2, 3}, {source});
  EXPECT_EQ(rows.elements<float>().data(), &source.elements<float>()[6]);
  EXPECT_EQ(rows.element_count(), 12);
}

TEST(Evaluate, RefusesPositionsOutsideTheSource) {
  const auto message = [](Access access) {
    return error_message([&] { run(View{access}, {3}, {counting({4})}); });
  };
  EXPECT_THAT(message({{2}, 0}), HasSubstr("position 4 is outside a tensor of 4 elements"));
  EXPECT_THAT(message({{-1}, 1}), HasSubstr("position -1 is outside"));
}

TEST(Evaluate, GatherChecksAndWrapsIndices) {
  const auto row = [](int64_t index, bool wraps) {
    return run(Gather{{{1}}, {{3, 2, wraps}}}, {2}, {counting({3, 2}), int64s({2}, {index, index})});
  };
  EXPECT_THAT(row(1, false), ElementsAre(2, 3));
  EXPECT_THAT(row(-1, true), ElementsAre(4, 5));
  EXPECT_THAT(error_message([&] { row(-1, false); }),
              HasSubstr("index -1 is out of range for an axis of size 3"));
  EXPECT_THAT(error_message([&] { row(-4, true); }), HasSubstr("index -4 is out of range"));
  EXPECT_THAT(error_message([&] { row(3, true); }), HasSubstr("index 3 is out of range"));
}

TEST(Evaluate, UpdateLeavesItsBaseAlone) {
  const Array base = counting({4});
  const Array values = floats({2}, {10, 20});
  const Array twice = int64s({2}, {1, 1});
  EXPECT_THAT(run(Update{{{-2}, 3}}, {4}, {base, values}), ElementsAre(0, 20, 2, 10));
  EXPECT_THAT(run(Update{{{0}}, {{4, 1}}}, {4}, {base, values, twice}), ElementsAre(0, 20, 2, 3));
  EXPECT_THAT(run(Update{{{0}}, {{4, 1}}, true}, {4}, {base, values, twice}), ElementsAre(0, 31, 2, 3));
  EXPECT_THAT(run(Update{{{0}}, {{4, 1}}, true, ScalarOp::mul}, {4}, {base, values, twice}),
              ElementsAre(0, 200, 2, 3));
  EXPECT_THAT(values_of(base), ElementsAre(0, 1, 2, 3));
}

TEST(Evaluate, ConcatAndPad) {
  EXPECT_THAT(run(Concat{1}, {2, 3}, {counting({2, 2}), counting({2, 0}), floats({2, 1}, {8, 9})}),
              ElementsAre(0, 1, 8, 2, 3, 9));
  EXPECT_THAT(run(Pad{{1, 0}, {0, 1}, {.real = 7}}, {3, 3}, {counting({2, 2})}),
              ElementsAre(7, 7, 7, 0, 1, 7, 2, 3, 7));
}

TEST(Evaluate, FloatFunctions) {
  using enum ScalarOp;
  const std::pair<ScalarOp, float> of_minus_half[] = {
      {copy, -0.5F},       {neg, 0.5F},           {abs, 0.5F},
      {exp, 0.60653066F},  {expm1, -0.39346934F}, {log1p, -0.69314718F},
      {erf, -0.52049988F}, {tanh, -0.46211716F},  {sin, -0.47942554F},
      {cos, 0.87758256F},  {floor, -1},           {ceil, 0},
      {trunc, 0}};
  for (const auto& [op, expected] : of_minus_half) {
    EXPECT_THAT(on_floats(op, {{-0.5F}}), ElementsAre(FloatEq(expected))) << info(op).name;
  }
  const std::pair<ScalarOp, float> of_minus_seven_and_two[] = {
      {add, -5}, {sub, -9}, {mul, -14}, {div, -3.5F}, {fmod, -1}, {pow, 49}, {min, -7}, {max, 2}};
  for (const auto& [op, expected] : of_minus_seven_and_two) {
    EXPECT_THAT(on_floats(op, {{-7}, {2}}), ElementsAre(expected)) << info(op).name;
  }
  EXPECT_THAT(on_floats(sqrt, {{9, -1}}), ElementsAre(3, IsNan()));
  EXPECT_THAT(on_floats(log, {{2, 0}}), ElementsAre(FloatEq(0.69314718F), -inf));
  EXPECT_THAT(on_floats(round, {{0.5F, 1.5F, 2.5F, -2.6F}}), ElementsAre(0, 2, 2, -3));
  EXPECT_THAT(on_floats(max, {{NAN, 3}, {3, NAN}}), Each(IsNan()));
  EXPECT_THAT(on_floats(min, {{NAN, 3}, {3, NAN}}), Each(IsNan()));
}

TEST(Evaluate, IntegersWrapAndTruncate) {
  const auto on_int64s = [](ScalarOp op, const std::vector<std::vector<int64_t>>& columns) {
    return pointwise<int64_t>(op, DType::i64, DType::i64, columns);
  };
  EXPECT_THAT(pointwise<int8_t>(ScalarOp::mul, DType::i8, DType::i8, {{100}, {2}}), ElementsAre(-56));
  EXPECT_THAT(pointwise<uint8_t>(ScalarOp::sub, DType::u8, DType::u8, {{1}, {2}}), ElementsAre(255));
  EXPECT_THAT(on_int64s(ScalarOp::add, {{INT64_MAX}, {1}}), ElementsAre(INT64_MIN));
  EXPECT_THAT(on_int64s(ScalarOp::abs, {{-3, INT64_MIN}}), ElementsAre(3, INT64_MIN));
  EXPECT_THAT(on_int64s(ScalarOp::div, {{-9, INT64_MIN}, {4, -1}}), ElementsAre(-2, INT64_MIN));
  EXPECT_THAT(on_int64s(ScalarOp::fmod, {{-9, INT64_MIN}, {4, -1}}), ElementsAre(-1, 0));
  EXPECT_THAT(on_int64s(ScalarOp::bit_and, {{12}, {10}}), ElementsAre(8));
  EXPECT_THAT(on_int64s(ScalarOp::bit_or, {{12}, {10}}), ElementsAre(14));
  EXPECT_THAT(on_int64s(ScalarOp::bit_xor, {{12}, {10}}), ElementsAre(6));
  EXPECT_THAT(on_int64s(ScalarOp::bit_not, {{12}}), ElementsAre(-13));
  EXPECT_THAT(error_message([&] { on_int64s(ScalarOp::fmod, {{1}, {0}}); }), HasSubstr("division by zero"));
}

TEST(Evaluate, Conditions) {
  const auto compare = [](ScalarOp op) {
    return pointwise<uint8_t, float>(op, DType::boolean, DType::f32, {{1, 2, 3, NAN}, {2, 2, 2, NAN}});
  };
  EXPECT_THAT(compare(ScalarOp::eq), ElementsAre(0, 1, 0, 0));
  EXPECT_THAT(compare(ScalarOp::ne), ElementsAre(1, 0, 1, 1));
  EXPECT_THAT(compare(ScalarOp::lt), ElementsAre(1, 0, 0, 0));
  EXPECT_THAT(compare(ScalarOp::le), ElementsAre(1, 1, 0, 0));
  EXPECT_THAT(pointwise<uint8_t>(ScalarOp::bit_not, DType::boolean, DType::boolean, {{0, 1}}),
              ElementsAre(1, 0));
  EXPECT_THAT(run(Pointwise{ScalarOp::select}, {2},
                  {array_of<uint8_t>(DType::boolean, {2}, {1, 0}), floats({2}, {1, 2}), floats({2}, {3, 4})}),
              ElementsAre(1, 4));
}

TEST(Evaluate, Conversions) {
  const auto from_floats = []<class T>(T, DType dtype, const std::vector<float>& values) {
    return pointwise<T, float>(ScalarOp::convert, dtype, DType::f32, {values});
  };
  EXPECT_THAT(from_floats(uint8_t{}, DType::boolean, {-0.0F, 0.25F, NAN}), ElementsAre(0, 1, 1));
  EXPECT_THAT(from_floats(uint8_t{}, DType::u8, {-1.9F, 300}), ElementsAre(255, 44));
  EXPECT_THAT(from_floats(int64_t{}, DType::i64, {NAN, 0x1p63F, -inf}), Each(INT64_MIN));
  EXPECT_THAT(from_floats(uint16_t{}, DType::f16, {2049, 1}), ElementsAre(0x6800, 0x3c00));
  EXPECT_THAT((pointwise<float, uint16_t>(ScalarOp::convert, DType::f32, DType::bf16, {{0x4380}})),
              ElementsAre(256));
}

TEST(Evaluate, ReduceAndScan) {
  EXPECT_THAT(run(Reduce{ScalarOp::add, 2}, {2}, {counting({2, 2, 2})}), ElementsAre(6, 22));
  EXPECT_THAT(run(Reduce{ScalarOp::add, 1}, {}, {floats({3}, {0x1p24F, 1, 1})}), ElementsAre(0x1p24F + 2));
  EXPECT_THAT(run(Reduce{ScalarOp::max, 1}, {}, {floats({3}, {5, NAN, 7})}), ElementsAre(IsNan()));
  for (const auto& [op, identity] : {std::pair{ScalarOp::add, 0.0F}, std::pair{ScalarOp::mul, 1.0F},
                                     std::pair{ScalarOp::min, inf}, std::pair{ScalarOp::max, -inf}}) {
    EXPECT_THAT(run(Reduce{op, 1}, {2}, {counting({2, 0})}), ElementsAre(identity, identity));
  }
  EXPECT_THAT(values_of<int64_t>(run(Reduce{ScalarOp::max, 1}, DType::i64, {}, {int64s({2}, {-5, -7})})),
              ElementsAre(-5));
  EXPECT_THAT(run(Scan{ScalarOp::add}, {2, 3}, {counting({2, 3})}), ElementsAre(0, 1, 3, 3, 7, 12));
}

TEST(Evaluate, Matmul) {
  EXPECT_THAT(run(Matmul{}, {2, 1, 2}, {counting({2, 1, 2}), counting({2, 2, 2})}),
              ElementsAre(2, 3, 26, 31));
  EXPECT_THAT(run(Matmul{}, {1, 2}, {counting({1, 0}), counting({0, 2})}), ElementsAre(0, 0));

  // Column 16 is the first of the second panel, whose rows start at elements 32 and 48.
  const std::vector<float> packed =
      run(Matmul{true}, {1, 17}, {floats({1, 2}, {1, 100}), counting({2, 2, 16})});
  EXPECT_EQ(packed[15], 15 + 3100);
  EXPECT_EQ(packed[16], 32 + 4800);
}

TEST(Evaluate, Conv) {
  // Each digit of a result is one pixel under the window.
  const Array digits = floats({1, 4, 1}, {1000, 100, 10, 1});
  const Array image = floats({1, 3, 3, 1}, {1, 2, 3, 4, 5, 6, 7, 8, 9});
  EXPECT_THAT(run(Conv{{.extent = {2, 2}}}, {1, 2, 2, 1}, {image, digits}),
              ElementsAre(1245, 2356, 4578, 5689));
  EXPECT_THAT(run(Conv{{.extent = {2, 2}, .stride = {2, 1}, .dilation = {1, 2}, .padding = {1, 0}}},
                  {1, 2, 1, 1}, {image, digits}),
              ElementsAre(13, 4679));

  const Array pixel = floats({1, 1, 1, 4}, {1, 2, 3, 4});
  EXPECT_THAT(run(Conv{.groups = 2}, {1, 1, 1, 4}, {pixel, counting({2, 2, 2})}), ElementsAre(4, 7, 36, 43));
  EXPECT_THAT(run(Conv{.groups = 2, .packed = true}, {1, 1, 1, 2}, {pixel, counting({2, 1, 2, 16})}),
              ElementsAre(2 * 16, 3 * 32 + 4 * 48));
}

TEST(Evaluate, Attention) {
  const Array q = floats({1, 1, 2, 1}, {1, 1});
  const Array k = floats({1, 1, 2, 1}, {0, 2 * std::log(3.0F)});
  const Array v = floats({1, 1, 2, 1}, {2, 6});
  // The weights are 1/4 and 3/4.
  EXPECT_THAT(run(Attention{0.5F}, {1, 2, 1, 1}, {q, k, v}), ElementsAre(FloatEq(5), FloatEq(5)));
  EXPECT_THAT(run(Attention{0.5F, true}, {1, 2, 1, 1}, {q, k, v}), ElementsAre(2, FloatEq(5)));
  EXPECT_THAT(run(Attention{0}, {1, 2, 1, 1}, {q, k, v, floats({1, 1, 2, 2}, {0, 0, -inf, -inf})}),
              ElementsAre(4, 0));

  // Four heads share two kv heads, and the result has queries before heads.
  EXPECT_THAT(run(Attention{}, {1, 2, 4, 1},
                  {counting({1, 4, 2, 1}), counting({1, 2, 1, 1}), floats({1, 2, 1, 1}, {7, 9})}),
              ElementsAre(7, 7, 9, 9, 7, 7, 9, 9));
}

}  // namespace
}  // namespace wootz::ir
