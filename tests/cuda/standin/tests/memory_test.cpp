#include "fixture.hpp"

namespace standin {
namespace {

using testing::Each;
using testing::ElementsAre;

TEST_F(Standin, MemoryStartsAsGarbage) { EXPECT_THAT(download(allocate(20000), 5000), Each(garbage)); }

TEST_F(Standin, TheHostCannotTouchDeviceMemory) {
  const CUdeviceptr values = upload<int>({1});
  EXPECT_OK(run({"store"}, values, 0LL, 2));
  EXPECT_EXIT(*reinterpret_cast<volatile int*>(values) = 3, testing::KilledBySignal(SIGSEGV), "");
}

TEST_F(Standin, AnAccessOutsideAnAllocationIsAFaultThatStays) {
  const CUdeviceptr values = allocate(10 * sizeof(int));
  EXPECT_OK(run({"store"}, values, 9LL, 1));
  for (const long long index : {10, -1, 64, -100000}) {
    EXPECT_OK(launch({"store"}, values, index, 1));
    EXPECT_THAT(finish(), fails_with(CUDA_ERROR_ILLEGAL_ADDRESS, "kernel store")) << index;
    EXPECT_EQ(cuMemsetD8Async(values, 0, 1, stream), CUDA_ERROR_ILLEGAL_ADDRESS);
    standin_recover();
  }
  EXPECT_OK(run({"load"}, values, values, 10LL));
  EXPECT_THAT(download(values, 1), ElementsAre(garbage));
  EXPECT_THAT(run({"load"}, values, values, 64LL), fails_with(CUDA_ERROR_ILLEGAL_ADDRESS, "outside"));
}

TEST_F(Standin, NoticesAUseAfterFree) {
  const CUdeviceptr values = allocate(sizeof(int));
  EXPECT_OK(cuMemFree(values));
  allocate(sizeof(int));
  EXPECT_EQ(cuMemFree(values), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(run({"store"}, values, 0LL, 1), CUDA_ERROR_ILLEGAL_ADDRESS);
}

TEST_F(Standin, NoticesMisalignedAccesses) {
  const CUdeviceptr values = allocate(64);
  EXPECT_OK(run({"copy_vector"}, values, values + 16));
  EXPECT_THAT(run({"copy_vector"}, values, values + 24),
              fails_with(CUDA_ERROR_MISALIGNED_ADDRESS, "program.cu:"));
  standin_recover();
  EXPECT_EQ(run({"copy_vector"}, values + 24, values), CUDA_ERROR_MISALIGNED_ADDRESS);
  standin_recover();
  EXPECT_EQ(run({"store"}, values + 2, 0LL, 1), CUDA_ERROR_MISALIGNED_ADDRESS);
}

TEST_F(Standin, NoticesAHostPointerInAKernel) {
  int value = 1;
  EXPECT_THAT(run({"scale"}, Scaling{reinterpret_cast<CUdeviceptr>(&value), 2}),
              fails_with(CUDA_ERROR_ILLEGAL_ADDRESS, "host memory"));
  EXPECT_EQ(value, 1);
}

TEST_F(Standin, EachDeviceHasItsOwnMemoryAndHandles) {
  standin_machine()->devices = 2;
  CUcontext other = nullptr;
  EXPECT_EQ(cuDevicePrimaryCtxRetain(&other, 2), CUDA_ERROR_INVALID_DEVICE);
  EXPECT_OK(cuDevicePrimaryCtxRetain(&other, 1));
  EXPECT_OK(cuCtxPushCurrent(other));
  const CUdeviceptr elsewhere = allocate(sizeof(int));
  EXPECT_THAT(finish(), fails_with(CUDA_ERROR_INVALID_HANDLE, "another context"));
  EXPECT_OK(cuCtxPopCurrent(nullptr));
  EXPECT_EQ(run({"store"}, elsewhere, 0LL, 1), CUDA_ERROR_ILLEGAL_ADDRESS);
  EXPECT_OK(cuDevicePrimaryCtxRelease(1));
}

TEST_F(Standin, ChecksTheRangesOfCopies) {
  const CUdeviceptr values = allocate(8);
  char host[9] = {};
  EXPECT_EQ(cuMemcpyHtoDAsync(values, host, 9, stream), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(cuMemcpyDtoHAsync(host, values + 1, 8, stream), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(cuMemcpyDtoHAsync(reinterpret_cast<void*>(values), values, 1, stream), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(cuMemcpyDtoDAsync(values, values + 2, 4, stream), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(cuMemsetD8Async(values - 1, 0, 2, stream), CUDA_ERROR_INVALID_VALUE);
  EXPECT_OK(cuMemsetD8Async(values, 1, 4, stream));
  EXPECT_OK(cuMemcpyDtoDAsync(values + 4, values, 4, stream));
  EXPECT_THAT(download(values, 2), Each(0x01010101));
}

TEST_F(Standin, CountsMemoryAndRunsOutOfIt) {
  standin_machine()->memory_bytes = 1000;
  CUdeviceptr values = upload(std::vector<char>(600));
  download<char>(values, 50);
  size_t free = 0;
  size_t total = 0;
  EXPECT_OK(cuMemGetInfo(&free, &total));
  EXPECT_EQ(free, 400U);
  EXPECT_EQ(cuMemAlloc(&values, 401), CUDA_ERROR_OUT_OF_MEMORY);
  EXPECT_OK(cuMemFree(values));
  allocate(401);

  const Counts& counts = *standin_counts();
  EXPECT_EQ(counts.allocations, 2);
  EXPECT_EQ(counts.live_bytes, 401);
  EXPECT_EQ(counts.peak_bytes, 600);
  EXPECT_EQ(counts.bytes_to_device, 600);
  EXPECT_EQ(counts.bytes_to_host, 50);
  EXPECT_EQ(counts.synchronisations, 2);
}

}  // namespace
}  // namespace standin
