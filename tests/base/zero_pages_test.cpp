#include "base/zero_pages.hpp"

#include <gtest/gtest.h>

namespace wootz {
namespace {

TEST(ZeroPages, ReadAsZerosToTheirEnd) {
  for (const size_t size : {1, 4096, 4097, 8192, 5000})
    EXPECT_EQ(zero_pages(size).text(), std::string(size, '\0'));
}

// Reading these would take minutes.
TEST(ZeroPages, AreKnownWithoutReadingThem) { EXPECT_TRUE(is_zero(zero_pages(size_t{1} << 38))); }

TEST(ZeroPages, OtherBytesAreRead) {
  const Bytes bytes = Bytes::copy_of(std::string(5000, '\0'));
  EXPECT_TRUE(is_zero(bytes));
  bytes.mutable_data()[4999] = std::byte{1};
  EXPECT_FALSE(is_zero(bytes));
}

}  // namespace
}  // namespace wootz
