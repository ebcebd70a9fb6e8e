#pragma once

#include <charconv>

#include "base/split.hpp"
#include "compiler/ir/provenance.hpp"

// Python's tracebacks, as PyTorch stores them with the operations that it exports.

namespace wootz::ir {

// From `File "model.py", line 12, in forward`.
inline std::optional<Frame> parse_frame(std::string_view line) {
  constexpr std::string_view before_file = "File \"";
  constexpr std::string_view before_line = "\", line ";
  constexpr std::string_view before_function = ", in ";
  if (!line.starts_with(before_file)) return std::nullopt;
  line.remove_prefix(before_file.size());
  const size_t file_end = line.rfind(before_line);
  if (file_end == line.npos) return std::nullopt;

  Frame frame{.file = std::string(line.substr(0, file_end))};
  line.remove_prefix(file_end + before_line.size());
  std::from_chars(line.data(), line.data() + line.size(), frame.line);
  if (const size_t at = line.find(before_function); at != line.npos) {
    frame.function = line.substr(at + before_function.size());
  }
  return frame;
}

// Each frame is followed by its line of code.
inline Stack parse_stack(std::string_view trace) {
  Stack stack;
  for (std::string_view line : split_words(trace, '\n')) {
    line.remove_prefix(std::min(line.find_first_not_of(' '), line.size()));
    if (std::optional<Frame> frame = parse_frame(line)) {
      stack.push_back(std::move(*frame));
    } else if (!stack.empty() && stack.back().code.empty()) {
      stack.back().code = line;
    }
  }
  // The code that PyTorch generates for a subgraph is in no file.
  std::erase_if(stack, [](const Frame& frame) { return frame.file.starts_with("<eval_with_key>"); });
  return stack;
}

}  // namespace wootz::ir
