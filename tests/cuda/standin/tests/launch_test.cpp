// From source to a launch.

#include <array>
#include <thread>

#include "fixture.hpp"

namespace standin {
namespace {

using testing::HasSubstr;

TEST_F(Standin, HoldsLaunchesToTheirLimits) {
  const Scaling scaling{allocate(64 * sizeof(int)), 1};
  EXPECT_OK(run({"scale", 1, 64}, scaling));
  EXPECT_THAT(launch({"scale", 1, 65}, scaling), fails_with(CUDA_ERROR_INVALID_VALUE, "1 to 64"));
  EXPECT_THAT(launch({"exit_before_barrier", 1, 1025}), fails_with(CUDA_ERROR_INVALID_VALUE, "1 to 1024"));
  EXPECT_THAT(launch({"scale", 0, 1}, scaling), fails_with(CUDA_ERROR_INVALID_VALUE, "gridDim.x"));
  EXPECT_THAT(launch({"take_huge"}, std::array<char, 4100>{}), fails_with(CUDA_ERROR_INVALID_VALUE, "4096"));
  const CUlaunchConfig tall{1, 65536, 1, 1, 1, 1};
  EXPECT_THAT(cuLaunchKernelEx(&tall, function("exit_before_barrier"), nullptr, nullptr),
              fails_with(CUDA_ERROR_INVALID_VALUE, "gridDim.y"));
}

TEST_F(Standin, MuchSharedMemoryTakesOptingIn) {
  const CUdeviceptr to = allocate(sizeof(int));
  const auto opt_in = [&](int bytes) {
    return cuFuncSetAttribute(function("store_dynamic_shared"),
                              CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, bytes);
  };
  EXPECT_OK(run({"store_dynamic_shared", 1, 1, 48 << 10}, to, 0));
  EXPECT_EQ(launch({"store_dynamic_shared", 1, 1, 49 << 10}, to, 0), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(opt_in(228 << 10), CUDA_ERROR_INVALID_VALUE);
  EXPECT_OK(opt_in(227 << 10));
  EXPECT_OK(run({"store_dynamic_shared", 1, 1, 227 << 10}, to, 50000));
  EXPECT_THAT(run({"store_static_shared", 1, 1, 45 << 10}, to, 0),
              fails_with(CUDA_ERROR_LAUNCH_FAILED, "static shared"));
}

TEST_F(Standin, AKernelThatMayStartEarlyMustWait) {
  EXPECT_OK(run({.kernel = "wait_for_earlier_grids", .early = true}));
  EXPECT_THAT(run({.kernel = "exit_before_barrier", .early = true}),
              fails_with(CUDA_ERROR_LAUNCH_FAILED, "griddepcontrol.wait"));
}

TEST_F(Standin, EachThreadNeedsACurrentContext) {
  std::thread([&] { EXPECT_EQ(finish(), CUDA_ERROR_INVALID_CONTEXT); }).join();
}

TEST_F(Standin, LoadsOnlyCodeThatSuitsTheChipAndDriver) {
  const std::string cubin = compile("", "sm_86").image;
  const std::string ptx = compile("", "compute_86").image;
  EXPECT_EQ(ptx.find('\0'), ptx.size() - 1);
  const auto load = [&](const std::string& image, int chip) {
    standin_machine()->chip = chip;
    return cuModuleLoadData(&kernels, image.data());
  };
  EXPECT_OK(load(cubin, 89));
  EXPECT_EQ(load(cubin, 80), CUDA_ERROR_NO_BINARY_FOR_GPU);
  EXPECT_EQ(load(cubin, 90), CUDA_ERROR_NO_BINARY_FOR_GPU);
  EXPECT_OK(load(ptx, 120));
  EXPECT_EQ(load(ptx, 80), CUDA_ERROR_INVALID_PTX);
  EXPECT_EQ(load("not an image", 86), CUDA_ERROR_INVALID_IMAGE);
  standin_machine()->driver_version = 12080;
  EXPECT_EQ(load(ptx, 86), CUDA_ERROR_UNSUPPORTED_PTX_VERSION);
}

TEST(StandinNvrtc, NamesWhatItCannotCompileAndWhere) {
  const Compilation failed = compile(R"(__device__ void f(float x) {
    asm("tanh.approx.f32 %0, %0;"
        : "+f"(x));
    asm volatile("griddepcontrol.wait;");
    asm("trap; trap;");
  })",
                                     "sm_80");
  EXPECT_EQ(failed.result, NVRTC_ERROR_COMPILATION);
  for (const char* part : {"tanh_approx_f32", "program.cu:4:", "device/ptx.hpp", "must be one instruction"}) {
    EXPECT_THAT(failed.log, HasSubstr(part));
  }
  EXPECT_EQ(compile("", "sm_70").result, NVRTC_ERROR_INVALID_OPTION);
}

}  // namespace
}  // namespace standin
