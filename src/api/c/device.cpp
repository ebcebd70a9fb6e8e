#include "api/c/device.hpp"

#include <algorithm>

#include "api/c/status.hpp"
#include "runtime/device_text.hpp"

namespace wootz::capi {

runtime::DeviceRequest request_of(const wootz_device* device) {
  const auto [name, gpu_memory, gpu_layers, flags] = *not_null(device, "device");
  constexpr uint64_t known_flags =
      WOOTZ_DEVICE_TF32 | WOOTZ_DEVICE_DEPENDENT_LAUNCH | WOOTZ_DEVICE_CPU_EXPERTS;
  require_call((flags & ~known_flags) == 0, "the device has unknown flags: {:#x}", flags & ~known_flags);
  runtime::DeviceRequest request;
  try {
    request = runtime::parse_device(not_null(name, "device->name"));
  } catch (const Error& error) {
    fail(Failure::Kind::bad_call, "{}", error.what());
  }
  // The rest needs no check: it is unsigned, and wootz.h says that a CPU ignores it.
  if (gpu_memory > 0) request.gpu_bytes = std::min<uint64_t>(gpu_memory, INT64_MAX);
  if (gpu_layers > 0) request.gpu_layers = std::min<uint64_t>(gpu_layers, INT64_MAX);
  request.tf32 = (flags & WOOTZ_DEVICE_TF32) != 0;
  request.dependent_launch = (flags & WOOTZ_DEVICE_DEPENDENT_LAUNCH) != 0;
  request.cpu_experts = (flags & WOOTZ_DEVICE_CPU_EXPERTS) != 0;
  return request;
}

DeviceTexts::DeviceTexts(const runtime::Model& model, const std::string& further_notice)
    : name_(device_name(model)), notice_(model.notice() + split_notice(model)) {
  notice_ += (notice_.empty() || further_notice.empty() ? "" : "\n") + further_notice;
}

void DeviceTexts::give(StringPool& pool, const char** name, const char** notice) const {
  if (name != nullptr) *name = pool.intern(name_).c_str();
  if (notice != nullptr) *notice = pool.intern(notice_).c_str();
}

}  // namespace wootz::capi
