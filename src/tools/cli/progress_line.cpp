#include "tools/cli/progress_line.hpp"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "base/format.hpp"

namespace wootz::cli {
namespace {

constexpr const char* erase_line = "\r\x1b[K";

}  // namespace

bool can_redraw_stderr() {
  const char* terminal = std::getenv("TERM");
  return isatty(STDERR_FILENO) == 1 && (terminal == nullptr || std::string_view(terminal) != "dumb");
}

ProgressLine::ProgressLine() : visible_(can_redraw_stderr()) {}

ProgressLine::~ProgressLine() {
  if (visible_) std::fputs(erase_line, stderr);
}

void ProgressLine::operator()(std::string_view activity) const {
  if (visible_) std::fputs(fmt::format("{}wootz: {}", erase_line, escaped(activity)).c_str(), stderr);
}

void ProgressLine::note(std::string_view text) const {
  if (!text.empty())
    std::fputs(fmt::format("{}wootz: {}\n", visible_ ? erase_line : "", text).c_str(), stderr);
}

}  // namespace wootz::cli
