#pragma once

#include <map>

#include "compiler/ir/provenance.hpp"

namespace wootz::inspect {

struct SourceFile {
  std::map<int, std::string> lines;  // By number, from 1.
  bool whole = false;                // Otherwise just the lines that the stacks recorded.
};

// The user's code, by path. A model's paths are not trusted, so a file is taken from disk only if it is a
// regular .py file of moderate size that has every recorded line at its place.
std::map<std::string, SourceFile> source_files(const ir::Provenance& provenance);

}  // namespace wootz::inspect
