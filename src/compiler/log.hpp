#pragma once

#include "compiler/ir/provenance.hpp"

namespace wootz::compiler {

struct Phase {
  std::string name;
  double seconds = 0;
  size_t nodes = 0;      // Afterwards, in all entry points.
  bool changed = false;  // Only a pass can.
  std::vector<ir::Remark> remarks;
};

// What a compile did. The first phase is "verify-input", which has the front end's remarks.
struct Log {
  std::vector<Phase> phases;
  std::string dump_folder;  // Empty if nothing was kept.
};

// A table of the phases, with their times and the size of the IR.
std::string describe_times(const Log& log);
// A line for each fusion or fast path that was declined.
std::string describe_remarks(const Log& log);

}  // namespace wootz::compiler
