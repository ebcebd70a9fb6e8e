#pragma once

#include <cuda.h>
#include <gmock/gmock.h>
#include <nvrtc.h>

#include <string>
#include <vector>

#include "cuda/standin/standin.hpp"

namespace standin {

struct Compilation {
  nvrtcResult result;
  std::string log;
  std::string image;  // A cubin for sm_N, PTX for compute_N.
};

Compilation compile(const std::string& source, const std::string& architecture = "sm_90");

// The error's name and the reason for it.
std::string explain(CUresult result);

MATCHER(succeeds, "") {
  *result_listener << explain(arg);
  return arg == CUDA_SUCCESS;
}

MATCHER_P2(fails_with, result, reason, "") {
  *result_listener << explain(arg);
  return arg == result && explain(arg).find(reason) != std::string::npos;
}

#define EXPECT_OK(call) EXPECT_THAT(call, succeeds())

// The parameter of the kernel `scale`.
struct Scaling {
  CUdeviceptr values;
  long long factor;
};

struct Launch {
  const char* kernel;
  unsigned blocks = 1;
  unsigned threads = 1;
  unsigned shared_bytes = 0;
  bool early = false;
};

// A fresh machine and context, with a non-blocking stream and the kernels of kernels.cu.
class Standin : public testing::Test {
 protected:
  void SetUp() override;
  void TearDown() override;

  CUfunction function(const char* name) const;
  CUresult finish() const { return cuStreamSynchronize(stream); }

  template <class... Arguments>
  CUresult launch(const Launch& shape, Arguments... arguments) const {
    void* pointers[] = {&arguments..., nullptr};
    return launch_with(shape, pointers);
  }

  template <class... Arguments>
  CUresult run(const Launch& shape, Arguments... arguments) const {
    const CUresult result = launch(shape, arguments...);
    return result == CUDA_SUCCESS ? finish() : result;
  }

  static CUdeviceptr allocate(size_t bytes);

  template <class T>
  CUdeviceptr upload(const std::vector<T>& values) const {
    const CUdeviceptr start = allocate(values.size() * sizeof(T));
    EXPECT_OK(cuMemcpyHtoDAsync(start, values.data(), values.size() * sizeof(T), stream));
    EXPECT_OK(finish());
    return start;
  }

  template <class T = int>
  std::vector<T> download(CUdeviceptr start, size_t count) const {
    std::vector<T> values(count);
    EXPECT_OK(cuMemcpyDtoHAsync(values.data(), start, count * sizeof(T), stream));
    EXPECT_OK(finish());
    return values;
  }

  CUcontext context = nullptr;
  CUstream stream = nullptr;
  CUmodule kernels = nullptr;

 private:
  CUresult launch_with(const Launch& shape, void** arguments) const;
};

inline constexpr int garbage = 0x7fff7fff;

}  // namespace standin
