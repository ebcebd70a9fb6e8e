#include "tools/cli/devices.hpp"

#include "runtime/device_text.hpp"
#include "tools/cli/arguments.hpp"

namespace wootz::cli {

runtime::DeviceRequest device_request(const DeviceArguments& arguments) {
  runtime::DeviceRequest request =
      as_usage([&] { return runtime::parse_device(arguments.name.value_or("cpu")); });
  if (arguments.gpu_memory)
    request.gpu_bytes = as_usage([&] { return api::parse_byte_size(*arguments.gpu_memory); });
  request.gpu_layers = arguments.gpu_layers;
  request.tf32 = arguments.tf32;
  request.dependent_launch = arguments.dependent_launch;
  if (request.kind == runtime::DeviceRequest::Kind::cpu && request != runtime::DeviceRequest()) {
    throw UsageError(
        "--gpu-memory, --gpu-layers, --tf32 and --dependent-launch are for a GPU; add --device cuda or "
        "--device auto");
  }
  return request;
}

void report_placement(const api::LoadedModel& loaded, const ProgressLine& progress) {
  progress.note(loaded.notice);
  progress.note(split_notice(*loaded.model));
}

}  // namespace wootz::cli
