#pragma once

#include "runtime/program.hpp"

namespace wootz::runtime {

// For a package, which goes to other people. Each absolute path becomes relative to the first of these that
// lies above its file: a folder of installed Python packages, a project's root, the current folder, or else
// the file's own folder.
std::vector<Source> with_relative_paths(std::vector<Source> sources);

}  // namespace wootz::runtime
