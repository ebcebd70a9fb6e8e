#pragma once

#include "api/open/model_file.hpp"
#include "inspect/check/check.hpp"

namespace wootz::api {

// Imports and compiles for this machine. Throws Error for a package, which has no graph to compare with.
// Afterwards `device` can adopt the checker's model.
inspect::Checker open_checker(const std::vector<EntryFile>& entries, compiler::Options options,
                              std::optional<double> tolerance, DeviceChoice& device,
                              const ReadSamples& calibration);

}  // namespace wootz::api
