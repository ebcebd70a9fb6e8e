#include "base/half.hpp"

#include <gtest/gtest.h>

namespace wootz {
namespace {

TEST(Half, HasTheValuesOfItsFormat) {
  EXPECT_EQ(from_half_bits(DType::f16, 0x0001), 0x1p-24F);
  EXPECT_EQ(from_half_bits(DType::f16, 0x0400), 0x1p-14F);
  EXPECT_EQ(from_half_bits(DType::f16, 0xbe00), -1.5F);
  EXPECT_EQ(from_half_bits(DType::f16, 0x7bff), 65504.0F);
  EXPECT_EQ(from_half_bits(DType::f16, 0x7c00), INFINITY);
  EXPECT_EQ(from_half_bits(DType::bf16, 0xbfc0), -1.5F);
  EXPECT_EQ(to_half_bits(DType::f16, 65519.0F), 0x7bff);
  EXPECT_EQ(to_half_bits(DType::f16, 65520.0F), 0x7c00);
  EXPECT_EQ(to_half_bits(DType::bf16, -INFINITY), 0xff80);
}

TEST(Half, EveryValueRoundsToTheNearestAndHalvesToEven) {
  for (const DType dtype : {DType::f16, DType::bf16}) {
    for (uint16_t bits = 0; std::isfinite(from_half_bits(dtype, bits + 1)); ++bits) {
      const float low = from_half_bits(dtype, bits);
      const float middle = low + (from_half_bits(dtype, bits + 1) - low) / 2;
      ASSERT_EQ(to_half_bits(dtype, -low), bits | 0x8000);
      ASSERT_EQ(to_half_bits(dtype, std::nextafter(middle, 0.0F)), bits);
      ASSERT_EQ(to_half_bits(dtype, middle), bits + bits % 2);
      ASSERT_EQ(to_half_bits(dtype, std::nextafter(middle, INFINITY)), bits + 1);
    }
    EXPECT_TRUE(std::isnan(from_half_bits(dtype, to_half_bits(dtype, std::bit_cast<float>(0x7f800001)))));
  }
}

}  // namespace
}  // namespace wootz
