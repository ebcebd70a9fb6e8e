#include "frontends/pt2/source.hpp"

#include <charconv>

#include "base/split.hpp"

namespace wootz::pt2 {
namespace {

// From `File "model.py", line 12, in forward`.
std::optional<ir::Frame> parse_frame(std::string_view line) {
  constexpr std::string_view before_file = "File \"";
  constexpr std::string_view before_line = "\", line ";
  constexpr std::string_view before_function = ", in ";
  if (!line.starts_with(before_file)) return std::nullopt;
  line.remove_prefix(before_file.size());
  const size_t file_end = line.rfind(before_line);
  if (file_end == line.npos) return std::nullopt;

  ir::Frame frame{.file = std::string(line.substr(0, file_end))};
  line.remove_prefix(file_end + before_line.size());
  std::from_chars(line.data(), line.data() + line.size(), frame.line);
  if (const size_t at = line.find(before_function); at != line.npos) {
    frame.function = line.substr(at + before_function.size());
  }
  return frame;
}

// From "key,path,class;key,path,class", outermost first.
std::string innermost_module(std::string_view modules) {
  const std::string_view last = modules.substr(modules.rfind(';') + 1);
  const size_t start = last.find(',');
  const size_t end = last.rfind(',');
  return start == end ? "" : std::string(last.substr(start + 1, end - start - 1));
}

}  // namespace

ir::Stack parse_stack(std::string_view trace) {
  ir::Stack stack;
  for (std::string_view line : split_words(trace, '\n')) {
    line.remove_prefix(std::min(line.find_first_not_of(' '), line.size()));
    if (std::optional<ir::Frame> frame = parse_frame(line)) {
      stack.push_back(std::move(*frame));
    } else if (!stack.empty() && stack.back().code.empty()) {
      stack.back().code = line;
    }
  }
  // The code that PyTorch generates for a subgraph is in no file.
  std::erase_if(stack, [](const ir::Frame& frame) { return frame.file.starts_with("<eval_with_key>"); });
  return stack;
}

ir::Origin add_source(ir::Provenance& provenance, const FxNode& node, ir::Origin caller) {
  const ir::Stack own = parse_stack(node.stack_trace);
  const std::optional<ir::SourceId> around = own.empty() ? provenance.main_source(caller) : std::nullopt;
  const std::string module = innermost_module(node.module_stack);
  return provenance.add({.name = node.name,
                         .target = node.target,
                         .module = module,
                         .stack = around ? provenance.sources()[*around].stack : provenance.intern(own),
                         .layer = ir::outermost_list_item(module)});
}

}  // namespace wootz::pt2
