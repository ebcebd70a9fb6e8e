#pragma once

#include <functional>

#include "ir/graph.hpp"
#include "runtime/program.hpp"

namespace wootz::compiler {

struct Options {
  std::vector<runtime::Target> targets;  // Empty: this CPU.
  std::string cxx;                       // Empty: WOOTZ_CXX, or else the best C++ compiler on PATH.
  // Told what is under way, as in "fold-constants" or "compiling kernels (2 of 5)".
  std::function<void(std::string_view activity)> progress;
};

struct PhaseTime {
  std::string name;
  double seconds = 0;
};

struct Compiled {
  runtime::Program program;
  // The generated translation units, the same for every target.
  std::vector<std::string> units;
  size_t compiled_units = 0;  // How many the disk cache did not have.
  std::vector<PhaseTime> phases;
};

Compiled compile(ir::Module module, const Options& options = {});

// Builds code for those of options.targets that the program lacks, as saving a model that ran here does.
void add_targets(Compiled& compiled, const Options& options);

}  // namespace wootz::compiler
