#pragma once

#include "wootz/precision_report.hpp"

namespace wootz::inspect {

// Both end with a newline and are safe to show on a terminal. The text leaves out all but the first of a long
// list of layers.
std::string describe(const PrecisionReport& report);
std::string describe_as_json(const PrecisionReport& report);

}  // namespace wootz::inspect
