#include "fixture.hpp"

#include <fstream>
#include <sstream>

namespace standin {
namespace {

const Compilation& compiled_kernels() {
  static const Compilation compilation = [] {
    std::ostringstream source;
    source << std::ifstream(KERNELS).rdbuf();
    return compile(source.str());
  }();
  return compilation;
}

}  // namespace

Compilation compile(const std::string& source, const std::string& architecture) {
  const char* header = "constexpr unsigned all_lanes = 0xffffffff;";
  const char* header_name = "some/header.hpp";
  nvrtcProgram program = nullptr;
  EXPECT_EQ(nvrtcCreateProgram(&program, source.c_str(), nullptr, 1, &header, &header_name), NVRTC_SUCCESS);
  const std::string target = "--gpu-architecture=" + architecture;
  const char* options[] = {target.c_str(), "--std=c++20", "-default-device"};
  const nvrtcResult result = nvrtcCompileProgram(program, 3, options);
  const auto read = [&](auto get_size, auto get) {
    size_t size = 0;
    get_size(program, &size);
    std::string bytes(size, 'x');
    get(program, bytes.data());
    return bytes;
  };
  Compilation compilation{result, read(nvrtcGetProgramLogSize, nvrtcGetProgramLog),
                          architecture.starts_with("sm_") ? read(nvrtcGetCUBINSize, nvrtcGetCUBIN)
                                                          : read(nvrtcGetPTXSize, nvrtcGetPTX)};
  nvrtcDestroyProgram(&program);
  return compilation;
}

std::string explain(CUresult result) {
  const char* name = "?";
  const char* reason = "?";
  cuGetErrorName(result, &name);
  cuGetErrorString(result, &reason);
  return std::string(name) + ": " + reason;
}

void Standin::SetUp() {
  *standin_machine() = {};
  *standin_counts() = {};
  ASSERT_EQ(compiled_kernels().result, NVRTC_SUCCESS) << compiled_kernels().log;
  EXPECT_OK(cuInit(0));
  EXPECT_OK(cuDevicePrimaryCtxRetain(&context, 0));
  EXPECT_OK(cuCtxPushCurrent(context));
  EXPECT_OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  ASSERT_THAT(cuModuleLoadData(&kernels, compiled_kernels().image.data()), succeeds());
}

void Standin::TearDown() {
  EXPECT_OK(cuCtxPopCurrent(nullptr));
  EXPECT_OK(cuDevicePrimaryCtxRelease(0));
}

CUfunction Standin::function(const char* name) const {
  CUfunction found = nullptr;
  EXPECT_OK(cuModuleGetFunction(&found, kernels, name));
  return found;
}

CUdeviceptr Standin::allocate(size_t bytes) {
  CUdeviceptr start = 0;
  EXPECT_OK(cuMemAlloc(&start, bytes));
  return start;
}

CUresult Standin::launch_with(const Launch& shape, void** arguments) const {
  CUlaunchAttribute early{.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION};
  early.value.programmaticStreamSerializationAllowed = shape.early ? 1 : 0;
  const CUlaunchConfig config{shape.blocks, 1, 1, shape.threads, 1, 1, shape.shared_bytes, stream, &early, 1};
  return cuLaunchKernelEx(&config, function(shape.kernel), arguments, nullptr);
}

}  // namespace standin
