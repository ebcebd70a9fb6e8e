#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace wootz::runtime {

// Where a model is wanted to run.
struct DeviceRequest {
  enum class Kind : uint8_t {
    cpu,
    cuda,       // It is an error if the GPU can take no part.
    automatic,  // Then the CPU takes it all, and Model::notice() says why.
  };
  Kind kind = Kind::cpu;
  int gpu = 0;
  // For the weights, and the state and working memory of one context. Without it: most of what is free.
  std::optional<int64_t> gpu_bytes;
  // Only this many of the model's last numbered blocks, and what follows them.
  std::optional<int64_t> gpu_layers;
  // Lets cuBLASLt round the operands of float32 matmuls to 10 bits of fraction.
  bool tf32 = false;
  // Lets a kernel start while the one before it ends, on sm_90 and later.
  bool dependent_launch = false;

  bool operator==(const DeviceRequest&) const = default;
};

// Takes "cpu", "cuda", "cuda:1" and "auto". The error lists them.
DeviceRequest parse_device(std::string_view name);

// What `auto` says when an error keeps it from a GPU.
std::string fallback_notice(std::string_view error);

}  // namespace wootz::runtime
