#pragma once

#include <nanobind/nanobind.h>

#include "api/open/devices.hpp"

namespace wootz::python {

// The device's name, why `auto` has fallen back, and which steps a GPU leaves to the CPU.
nanobind::tuple outcome_of(const api::LoadedModel& loaded);

}  // namespace wootz::python
