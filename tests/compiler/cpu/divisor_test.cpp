#include <gtest/gtest.h>

#include <random>

#include "compiler/cpu/variants.hpp"

namespace wootz::test {
namespace {

using abi::Index;

TEST(Divisor, IsExactForEveryPosition) {
  const std::string unit = kernel("divide",
                                  "const Divisor by(call.sizes[1]);"
                                  "buffer<Index>(call, 0)[0] = call.sizes[0] / by;"
                                  "buffer<Index>(call, 0)[1] = call.sizes[0] % by;");
  for (const Variant& variant : build_variants({unit})) {
    std::mt19937_64 random(1);
    const auto any = [&] { return static_cast<Index>(random() >> 1 >> random() % 63); };
    for (int i = 0; i < 2000; ++i) {
      const Index size = std::max<Index>(any(), 1);
      const Index multiple = any() / size * size;
      for (const Index position : {any(), multiple, std::max<Index>(multiple - 1, 0), INT64_MAX}) {
        Index results[2];
        variant.run("divide", {results}, {position, size});
        ASSERT_EQ(results[0], position / size) << variant.name;
        ASSERT_EQ(results[1], position % size) << variant.name;
      }
    }
  }
}

}  // namespace
}  // namespace wootz::test
