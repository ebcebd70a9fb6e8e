#pragma once

#include <nanobind/nanobind.h>

#include "api/open/precision.hpp"

// Samples from Python, and reports for it: see wootz/_precision.py.

namespace wootz::python {

namespace nb = nanobind;

// Null for None. `reader` must outlive the result, which takes the GIL and copies each array as it comes.
api::ReadSamples read_samples_with(nb::handle reader);

// Its text and its JSON, or None if it has no precision.
nb::object describe_for_python(const PrecisionReport& report);

}  // namespace wootz::python
