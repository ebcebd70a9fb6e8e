#include <gmock/gmock.h>

#include <random>

#include "base/array.hpp"
#include "base/format.hpp"
#include "base/hash.hpp"
#include "base/size_op.hpp"
#include "support/error_message.hpp"

namespace wootz {
namespace {

using test::error_message;
using testing::HasSubstr;

TEST(Escaped, KeepsTextAndHidesControls) {
  EXPECT_EQ(escaped("layer.0 é€"), "layer.0 é€");
  EXPECT_EQ(escaped("a\n\x1b[0m\\"), R"(a\x0a\x1b[0m\x5c)");
  EXPECT_EQ(escaped("\xc0\xaf\xe2\x82"), R"(\xc0\xaf\xe2\x82)");  // Overlong, then cut short.
}

TEST(SizeOp, DividesAsPythonDoes) {
  std::mt19937 random(1);
  std::uniform_int_distribution<int64_t> number(-50, 50);
  for (int i = 0; i < 1000; ++i) {
    const int64_t a = number(random);
    const int64_t b = number(random);
    if (b == 0) continue;
    const int64_t remainder = apply(SizeOp::remainder, a, b);
    EXPECT_EQ(apply(SizeOp::floor_divide, a, b) * b + remainder, a);
    EXPECT_TRUE(b > 0 ? remainder >= 0 && remainder < b : remainder <= 0 && remainder > b) << a << " % " << b;
  }
}

TEST(SizeOp, RefusesOverflowAndDivisionByZero) {
  EXPECT_THAT(error_message([] { apply(SizeOp::add, INT64_MAX, 1); }), HasSubstr("64 bits"));
  EXPECT_THAT(error_message([] { apply(SizeOp::floor_divide, INT64_MIN, -1); }), HasSubstr("64 bits"));
  EXPECT_THAT(error_message([] { apply(SizeOp::remainder, 1, 0); }), HasSubstr("zero"));
}

TEST(Array, RefusesImpossibleShapes) {
  EXPECT_EQ(Array::allocate(DType::bf16, {3, 5}).bytes.size(), 30U);
  EXPECT_THAT(error_message([] { Array::allocate(DType::f32, {2, -1}); }), HasSubstr("negative"));
  EXPECT_THAT(error_message([] { Array::allocate(DType::f32, {INT64_MAX / 2}); }), HasSubstr("too large"));
}

TEST(DType, ParsesItsOwnNames) {
  for (const DType dtype : all_dtypes) EXPECT_EQ(parse_dtype(to_string(dtype)), dtype);
  EXPECT_EQ(parse_dtype("complex64"), std::nullopt);
}

TEST(Hash, IsXxh3) { EXPECT_EQ(to_string(hash128("")), "99aa06d3014798d86001c324468d497f"); }

}  // namespace
}  // namespace wootz
