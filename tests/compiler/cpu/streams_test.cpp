#include <gtest/gtest.h>

#include "compiler/cpu/variants.hpp"

namespace wootz::test {
namespace {

using abi::Index;

// A host takes only one of the two ways, so the tests of products cannot show that both are right.
TEST(Streams, EitherWayReadsEachPanelsBlocksOnceAndInOrder) {
  const std::string unit = kernel("read", R"(
      Call chosen = call;
      chosen.likes_one_stream = call.sizes[0] != 0;
      Index* const next = buffer<Index>(call, 0);
      stream_panels<BlockFormat{Code::integer, 4}, 256, 2>(
          chosen, buffer<u8>(call, 0), call.sizes[1], call.sizes[2], [&](Index panel, Index block, auto& prefetch) {
            prefetch();
            next[panel] = next[panel] == block ? block + 1 : -1;
          });)");
  for (const Variant& variant : build_variants({unit}, "blocks/streams.hpp")) {
    for (const Index in_one : {0, 1}) {
      for (Index panels = 1; panels <= 9; ++panels) {
        std::vector<Index> blocks(16);
        variant.run("read", {blocks.data()}, {in_one, panels, 600});
        std::vector<Index> expected(panels, 3);
        expected.resize(blocks.size());
        ASSERT_EQ(blocks, expected) << variant.name << ", " << in_one;
      }
    }
  }
}

}  // namespace
}  // namespace wootz::test
