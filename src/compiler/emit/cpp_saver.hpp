#pragma once

#include "api/open/model_file.hpp"

namespace wootz::api {

// Writes the model as a folder of C++ and weights, whole or not at all, and runs no C++ compiler. The
// folder's name goes into the names of its files, function and CMake targets. With no target named, it gets
// them all.
compiler::Log emit_cpp(const std::vector<EntryFile>& entries, compiler::Options options,
                       const std::string& path);

}  // namespace wootz::api
