#include "base/byte_size.hpp"

#include <gmock/gmock.h>

#include "support/error_message.hpp"

namespace wootz {
namespace {

TEST(ByteSizes, HaveBinaryOrDecimalUnits) {
  EXPECT_EQ(parse_byte_size("12345"), 12345);
  EXPECT_EQ(parse_byte_size("512M"), 536'870'912);
  EXPECT_EQ(parse_byte_size("20GiB"), 21'474'836'480);
  EXPECT_EQ(parse_byte_size("1.5 gb"), 1'500'000'000);
  for (const char* wrong : {"", "G", "-1", "1X", "1Gi", "1e3", "nan", "inf", "1G ", "9000000T"})
    EXPECT_THAT(test::error_message([&] { parse_byte_size(wrong); }), testing::HasSubstr("is not a size"))
        << wrong;
}

}  // namespace
}  // namespace wootz
