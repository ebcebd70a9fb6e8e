#include "runtime/device_request.hpp"

#include <charconv>

#include "base/error.hpp"

namespace wootz::runtime {

DeviceRequest parse_device(std::string_view name) {
  using enum DeviceRequest::Kind;
  if (name == "cpu") return {cpu};
  if (name == "cuda") return {DeviceRequest::Kind::cuda};
  if (name == "auto") return {automatic};
  constexpr std::string_view prefix = "cuda:";
  if (name.starts_with(prefix)) {
    int gpu = -1;
    const char* last = name.data() + name.size();
    const auto [end, error] = std::from_chars(name.data() + prefix.size(), last, gpu);
    if (error == std::errc() && end == last && gpu >= 0) return {DeviceRequest::Kind::cuda, gpu};
  }
  fail("unknown device '{}'; the devices are cpu, cuda, cuda:N for the GPU numbered N, and auto",
       escaped(name));
}

std::string fallback_notice(std::string_view error) { return fmt::format("running on the CPU: {}", error); }

}  // namespace wootz::runtime
