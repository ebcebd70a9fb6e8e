#pragma once

#include "api/open/devices.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/progress_line.hpp"

// --device, and the options that go with it.

namespace wootz::cli {

// Throws UsageError if they are wrong, or if they are for a GPU and the device is the CPU.
runtime::DeviceRequest device_request(const DeviceArguments& arguments);

// Says on stderr if any of the model is on the CPU although a GPU was asked for.
void report_placement(const api::LoadedModel& loaded, const ProgressLine& progress);

}  // namespace wootz::cli
