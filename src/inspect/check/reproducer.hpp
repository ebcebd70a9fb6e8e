#pragma once

#include "inspect/check/check.hpp"

namespace wootz::inspect {

// Checks a call. Unless `folder` is empty, it names one that is missing or empty, which gets a minimized
// model if there is a finding that shows without the recording.
Verdict check_with_reproducer(const Checker& checker, const EntryCall& call, const Recording* recording,
                              const std::string& folder);

}  // namespace wootz::inspect
