#pragma once

#include <string_view>

namespace wootz::cli {

bool can_redraw_stderr();

// One line on stderr that each activity overwrites, erased at the end. Silent unless stderr is a terminal.
class ProgressLine {
 public:
  ProgressLine();
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine();

  void operator()(std::string_view activity) const;
  // Prints a line that stays, terminal or not, unless it is empty.
  void note(std::string_view text) const;

 private:
  bool visible_;
};

}  // namespace wootz::cli
