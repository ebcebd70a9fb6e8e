#pragma once

#include <map>
#include <string>
#include <vector>

#include "runtime/program.hpp"

namespace wootz::emit {

struct EmittedModel {
  std::string name;  // Letters, digits and underscores.
  const runtime::Program& program;
  const std::vector<std::string>& units;
  std::vector<runtime::Target> targets;  // Without repeats.
};

// A hash of all that the kernels compute: their source without its comments, and the headers.
std::string kernel_fingerprint(const std::vector<std::string>& units);

// The text of each file but the weights, by its relative path.
std::map<std::string, std::string> source_files(const EmittedModel& model);

}  // namespace wootz::emit
