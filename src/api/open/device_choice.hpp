#pragma once

#include "compiler/compile.hpp"
#include "runtime/device_text.hpp"

// From what a user says of targets and devices to a model that runs there.

namespace wootz::api {

// Each name may be a list with commas, as in "x86-64-v3,cuda:sm_90". Repeats are dropped.
// The first gives the CPUs among them, and the second the GPUs, where "cuda" stands for portable_chips().
std::vector<runtime::Target> parse_targets(const std::vector<std::string>& names);
std::vector<int> parse_chips(const std::vector<std::string>& names);

// With the PTX of the last, their code runs on every GPU that Wootz supports.
inline std::vector<int> portable_chips() { return {80, 90}; }

// Takes "1048576", "512M" and "1.5GiB". kB, MB, GB and TB are powers of 1000, and the other units of 1024.
int64_t parse_byte_size(std::string_view text);

struct LoadedModel {
  std::shared_ptr<const runtime::Model> model;
  std::string notice;  // Why `auto` has fallen back to the CPU, or empty.
};

// Carries a request through a compile and a load, in either of which `auto` may fall back.
class DeviceChoice {
 public:
  DeviceChoice(const runtime::DeviceRequest& request = {})  // NOLINT(google-explicit-constructor)
      : request_(request) {}

  // Adds the chip of the GPU, if one is wanted. Throws a Failure if `cuda` has no GPU or no NVRTC.
  compiler::Options aim(compiler::Options options);
  LoadedModel load(runtime::Program program) const;
  // For a model that someone else has loaded with request().
  LoadedModel adopt(std::shared_ptr<const runtime::Model> model) const;

  // For the CPU once aim() has fallen back, and then obstacle() is the error that made it.
  const runtime::DeviceRequest& request() const { return request_; }
  const std::string& obstacle() const { return obstacle_; }

 private:
  runtime::DeviceRequest request_;
  std::string obstacle_;
};

}  // namespace wootz::api
