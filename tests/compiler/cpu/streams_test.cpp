#include <gtest/gtest.h>

#include "compiler/cpu/variants.hpp"

namespace wootz::test {
namespace {

using abi::Index;

// Kernels that count how often a product with packed weights reads them.
const std::vector<Variant>& counting_kernels() {
  static const std::vector<Variant> variants = build_variants({kernel("read", R"(
      struct Block { u8 bytes[256]; };
      Call chosen = call;
      chosen.likes_one_stream = call.sizes[0] != 0;
      Index* const next = buffer<Index>(call, 0);
      const BlockPanels panels{buffer<u8>(call, 1), call.sizes[1], 600, call.sizes[2], buffer<PanelSums>(call, 1)};
      stream_blocks<Block, 2>(chosen, panels, [&](const auto& tile, Index block, auto& prefetch) {
        prefetch();
        for (int v = 0; v < tile.vectors; v += panel_vectors) {
          const Index offset = tile.block(v).bytes - panels.first;
          Index& expected = next[offset / panels.bytes];
          expected = expected == block && offset % panels.bytes == block * 256 ? block + 1 : -1;
        }
      });)") + kernel("group", R"(
      const BlockMatmul shape{
          .rows = call.sizes[0], .rows_per_task = 16, .chosen = buffer<i64>(call, 0), .experts = 8};
      for (Index index = 0; index < least(shape.rows, shape.experts); ++index) {
        RowGroup group(call, shape, index);
        Index rows[16];
        while (const Index count = group.take(rows)) {
          ++buffer<Index>(call, 1)[group.expert()];
          for (Index i = 0; i < count; ++i) buffer<Index>(call, 2)[rows[i]] += group.expert();
        }
      })")},
                                                              "block_matmul.hpp");
  return variants;
}

// A host takes only one of the two ways, so the tests of products cannot show that both are right.
TEST(Streams, EitherWayReadsEachPanelsBlocksOnceAndInOrder) {
  const std::vector<std::byte> memory(1 << 16);
  for (const Variant& variant : counting_kernels()) {
    for (const Index in_one : {0, 1}) {
      for (Index panels = 1; panels <= 9; ++panels) {
        for (const Index rows : {1, 8, 9}) {
          std::vector<Index> blocks(16);
          variant.run("read", {blocks.data(), memory.data()}, {in_one, panels, rows});
          std::vector<Index> expected(panels, 3);
          expected.resize(blocks.size());
          ASSERT_EQ(blocks, expected) << variant.name << ", " << in_one << ", " << rows;
        }
      }
    }
  }
}

TEST(Streams, EachChosenExpertIsReadOnce) {
  for (const Variant& variant : counting_kernels()) {
    std::vector<Index> chosen;
    std::vector<Index> expected(8);
    for (const Index expert : {5, 5, 2, 7, 2, 5, 1, 7, 3, 5}) {
      chosen.push_back(expert);
      expected[expert] = 1;
      std::vector<Index> reads(8);
      std::vector<Index> applied(chosen.size());
      variant.run("group", {chosen.data(), reads.data(), applied.data()}, {std::ssize(chosen)});
      EXPECT_EQ(reads, expected) << variant.name;
      EXPECT_EQ(applied, chosen) << variant.name;
    }
  }
}

}  // namespace
}  // namespace wootz::test
