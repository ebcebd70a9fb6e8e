// Threads, barriers, shuffles, shared memory and intrinsics.

#include <cmath>
#include <numeric>

#include "fixture.hpp"

namespace standin {
namespace {

using testing::Contains;
using testing::Each;
using testing::ElementsAre;

TEST_F(Standin, SumsAcrossLanesWarpsAndBlocksInBothOrders) {
  std::vector<int> values(3 * 1024);
  std::iota(values.begin(), values.end(), 1);
  for (int order = 0; order < 2; ++order) {
    const CUdeviceptr total = upload<int>({0});
    EXPECT_OK(run({"sum", 3, 1024}, total, upload(values)));
    EXPECT_THAT(download(total, 1), ElementsAre(3072 * 3073 / 2));
  }
}

TEST_F(Standin, AMissingBarrierGivesGarbageWithinTwoRuns) {
  const CUdeviceptr to = allocate(128 * sizeof(int));
  for (const bool with_barrier : {true, false}) {
    EXPECT_OK(run({"broadcast", 1, 64}, to, with_barrier));
    EXPECT_OK(run({"broadcast", 1, 64}, to + 64 * sizeof(int), with_barrier));
    if (with_barrier) {
      EXPECT_THAT(download(to, 128), Each(7));
    } else {
      EXPECT_THAT(download(to, 128), Contains(garbage));
    }
  }
}

TEST_F(Standin, SharedMemoryStartsAsGarbageInEveryBlock) {
  const CUdeviceptr to = allocate(sizeof(int));
  for (const char* kernel : {"store_static_shared", "store_dynamic_shared"}) {
    EXPECT_OK(run({kernel, 1, 1, 8}, to, 0));
    EXPECT_THAT(download(to, 1), ElementsAre(1));
    EXPECT_OK(run({kernel, 1, 1, 8}, to, 1));
    EXPECT_THAT(download(to, 1), ElementsAre(garbage));
  }
}

TEST_F(Standin, NoticesOverrunsOfSharedMemory) {
  const CUdeviceptr to = allocate(sizeof(int));
  EXPECT_THAT(run({"store_static_shared"}, to, 1024), fails_with(CUDA_ERROR_ILLEGAL_ADDRESS, "index 1024"));
  standin_recover();
  EXPECT_THAT(run({"store_dynamic_shared", 1, 1, 8}, to, 2),
              fails_with(CUDA_ERROR_ILLEGAL_ADDRESS, "past the 8 bytes"));
}

TEST_F(Standin, LanesExchangeAsTheProgrammingGuideSays) {
  const CUdeviceptr to = allocate(192 * sizeof(int));
  EXPECT_OK(run({"exchange", 1, 32}, to));
  const std::vector<int> got = download(to, 192);
  for (int lane = 0; lane < 32; ++lane) {
    EXPECT_EQ(got[lane], lane / 8 * 8 + 1);
    EXPECT_EQ(got[32 + lane], lane % 8 < 2 ? lane : lane - 2);
    EXPECT_EQ(got[64 + lane], lane % 8 >= 6 ? lane : lane + 2);
    EXPECT_EQ(static_cast<unsigned>(got[96 + lane]), lane < 16 ? 0xaaaaU : 0xaaaa0000U);
    EXPECT_EQ(got[128 + lane], 5);
    EXPECT_EQ(got[160 + lane], lane < 30 ? lane + 1 : garbage);  // Lane 31 has exited.
  }
}

TEST_F(Standin, NoticesDivergentBarriers) {
  EXPECT_THAT(run({"exit_before_barrier", 1, 64}), fails_with(CUDA_ERROR_LAUNCH_FAILED, "only 40 of 64"));
  standin_recover();
  EXPECT_THAT(run({"diverge_to_barriers", 1, 64}), fails_with(CUDA_ERROR_LAUNCH_FAILED, "diverge"));
}

TEST_F(Standin, NoticesWrongMasks) {
  EXPECT_OK(run({"shuffle_in_lanes", 1, 32}, 16, 0xffff));
  EXPECT_THAT(run({"shuffle_in_lanes", 1, 32}, 16, 0x1ffff),
              fails_with(CUDA_ERROR_LAUNCH_FAILED, "deadlock"));
  standin_recover();
  EXPECT_THAT(run({"shuffle_in_lanes", 1, 32}, 16, 0x7fff),
              fails_with(CUDA_ERROR_LAUNCH_FAILED, "its own mask"));
}

TEST_F(Standin, RoundsNarrowFloatsToNearestEven) {
  const CUdeviceptr values =
      upload<float>({1 + 0x1p-11F, 1 + 0x3p-11F, -0x3p-25F, 65519, 65520, 1 + 0x3p-8F});
  const CUdeviceptr halves = allocate(12);
  const CUdeviceptr brains = allocate(12);
  EXPECT_OK(run({"narrow", 1, 6}, halves, brains, values));
  EXPECT_THAT(download<uint16_t>(halves, 6), ElementsAre(0x3c00, 0x3c02, 0x8002, 0x7bff, 0x7c00, 0x3c0c));
  EXPECT_THAT(download<uint16_t>(brains, 6), ElementsAre(0x3f80, 0x3f80, 0xb3c0, 0x4780, 0x4780, 0x3f82));
  EXPECT_THAT(download<float>(values, 6),
              ElementsAre(1, 1 + 0x1p-9F, -0x1p-23F, 65504, INFINITY, 1 + 0x3p-8F));
}

TEST_F(Standin, ComputesIntrinsics) {
  const CUdeviceptr to = allocate(6 * sizeof(int));
  EXPECT_OK(run({"work_on_bytes"}, to, 1.0F));
  EXPECT_THAT(download<unsigned>(to, 6), ElementsAre(10 + 4 - 3 + 4 - 2, 10 + 4 + 255 * 3 + 4 + 254,
                                                     0x00552277, 0xff0f7f04, 0xff0f8004, 841));
}

}  // namespace
}  // namespace standin
