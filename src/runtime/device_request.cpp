#include "runtime/device_request.hpp"

#include <algorithm>
#include <charconv>

#include "base/error.hpp"

namespace wootz::runtime {

DeviceRequest parse_device(std::string_view name, DeviceRequest request) {
  using Kind = DeviceRequest::Kind;
  const auto on = [&](Kind kind, int gpu = 0) {
    request.kind = kind;
    request.gpu = gpu;
    return request;
  };
  if (name == "cpu") return on(Kind::cpu);
  if (name == "cuda") return on(Kind::cuda);
  if (name == "auto") return on(Kind::automatic);
  constexpr std::string_view prefix = "cuda:";
  if (name.starts_with(prefix)) {
    int gpu = -1;
    const char* last = name.data() + name.size();
    const auto [end, error] = std::from_chars(name.data() + prefix.size(), last, gpu);
    if (error == std::errc() && end == last && gpu >= 0) return on(Kind::cuda, gpu);
  }
  fail("unknown device '{}'; the devices are cpu, cuda, cuda:N for the GPU numbered N, and auto",
       escaped(name));
}

void check_request(const DeviceRequest& request, OptionStyle style) {
  const auto spelled = [&](std::string name) {
    if (style == OptionStyle::keyword) return name;
    std::ranges::replace(name, '_', '-');
    return "--" + name;
  };
  const auto check_limit = [&](const char* name, std::optional<int64_t> limit) {
    require(limit.value_or(0) >= 0, "{} must be a whole number that is not negative, not {}", spelled(name),
            limit.value_or(0));
  };
  check_limit("gpu_memory", request.gpu_bytes);
  check_limit("gpu_layers", request.gpu_layers);
  require(request.kind != DeviceRequest::Kind::cpu || request == DeviceRequest(),
          "{}, {}, {} and {} are for a GPU; {}", spelled("gpu_memory"), spelled("gpu_layers"),
          spelled("tf32"), spelled("dependent_launch"),
          style == OptionStyle::flag ? "add --device cuda or --device auto"
                                     : "set device to 'cuda' or 'auto' too");
}

std::string fallback_notice(std::string_view error) { return fmt::format("running on the CPU: {}", error); }

}  // namespace wootz::runtime
