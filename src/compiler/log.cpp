#include "compiler/log.hpp"

#include <unordered_set>

#include "base/format.hpp"

namespace wootz::compiler {

std::string describe_times(const Log& log) {
  std::string text = fmt::format("{:>11} {:>9}  {}\n", "time", "nodes", "phase");
  double total = 0;
  for (const Phase& phase : log.phases) {
    text += fmt::format("{:8.2f} ms {:9}  {}{}\n", phase.seconds * 1e3, phase.nodes, phase.name,
                        phase.changed ? " (changed the IR)" : "");
    total += phase.seconds;
  }
  return text + fmt::format("{:8.2f} ms {:9}  total\n", total * 1e3, "");
}

std::string describe_remarks(const Log& log) {
  std::string text;
  std::unordered_set<std::string> seen;  // A pass that runs again declines again.
  for (const Phase& phase : log.phases) {
    for (const ir::Remark& remark : phase.remarks) {
      const std::string line = fmt::format(
          "{}: {}", remark.source.empty() ? "an operation with no source" : remark.source, remark.text);
      if (seen.insert(line).second)
        text += fmt::format("{} [{}]\n", line, &phase == log.phases.data() ? "import" : phase.name);
    }
  }
  return text.empty() ? "No fusion or fast path was declined.\n" : text;
}

}  // namespace wootz::compiler
