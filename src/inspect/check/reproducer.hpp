#pragma once

#include "api/open/session.hpp"
#include "inspect/check/check.hpp"

namespace wootz::api {

// Imports and compiles for this machine. Throws Error for a package, which has no graph to compare with.
// `notice`, unless it is null, gets LoadedModel::notice.
inspect::Checker open_checker(const std::vector<EntryFile>& entries, std::optional<double> tolerance,
                              const std::vector<std::string>& skipped_passes, const Progress& progress,
                              DeviceChoice device = {}, std::string* notice = nullptr);

// Checks a call. Unless `reproducer` is empty, it names a folder that is missing or empty, which gets a
// cut-down model if there is a finding that shows without the recording.
inspect::Verdict check(const inspect::Checker& checker, const inspect::EntryCall& call,
                       const inspect::Recording* recording, const std::string& reproducer);

}  // namespace wootz::api
