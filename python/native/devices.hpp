#pragma once

#include <nanobind/nanobind.h>

#include "api/open/device_choice.hpp"

namespace wootz::python {

// The device's name, why `auto` has fallen back, and which steps a GPU leaves to the CPU.
nanobind::tuple describe_placement(const api::LoadedModel& loaded);

}  // namespace wootz::python
