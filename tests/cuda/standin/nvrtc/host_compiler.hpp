#pragma once

#include <map>
#include <string>
#include <vector>

namespace standin {

struct Sources {
  std::string main;
  std::map<std::string, std::string> headers;  // By the name that includes them.
};

struct Compiled {
  std::string library;  // Empty after an error.
  std::string log;
};

// Makes a shared library of CUDA source, with GCC.
Compiled compile_for_host(const Sources& sources, const std::vector<std::string>& flags);

}  // namespace standin
