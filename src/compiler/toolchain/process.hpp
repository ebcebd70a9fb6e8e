#pragma once

#include <functional>
#include <string>
#include <vector>

namespace wootz::toolchain {

// The program's path, then its arguments. No shell reads them.
using Command = std::vector<std::string>;

struct Outcome {
  std::string failure;  // Empty on success, or else like "exited with status 1".
  std::string output;   // The start of what it wrote to stdout and stderr.
};

// Runs the commands in `folder`, `at_once` at a time, and calls `finished` on this thread as each one ends.
// If that throws, those still running are stopped. No child outlives the call, and no other child of this
// process is waited for.
void run_commands(const std::vector<Command>& commands, const std::string& folder, size_t at_once,
                  const std::function<void(size_t index, const Outcome&)>& finished);

}  // namespace wootz::toolchain
