#include "frontends/pt2/dropped_copies.hpp"

#include <algorithm>
#include <cctype>

#include "compiler/ir/traceback.hpp"

namespace wootz::pt2 {
namespace {

bool mentions(std::string_view code, std::string_view name) {
  const auto is_in_name = [&](size_t at) {
    return at < code.size() && (std::isalnum(static_cast<unsigned char>(code[at])) != 0 || code[at] == '_');
  };
  for (size_t at = code.find(name); at != code.npos; at = code.find(name, at + 1)) {
    if (!is_in_name(at - 1) && !is_in_name(at + name.size())) return true;
  }
  return false;
}

// A statement may go on over more lines, and may pass arguments on without naming them.
bool shows_all_operands(std::string_view code) {
  const auto count = [&](char c) { return std::ranges::count(code, c); };
  return !code.empty() && count('(') == count(')') && count('[') == count(']') && !mentions(code, "kwargs");
}

// The export names the items of *args "args_0", "args_1"...
bool is_named_parameter(const ExportedProgram& program, const std::string& name) {
  const size_t last = name.find_last_not_of("0123456789");
  return std::ranges::count(program.argument_names, name) != 0 && last != name.npos && name[last] != '_';
}

}  // namespace

bool may_hide_copy(const ExportedProgram& program, const std::string& input) {
  if (!is_named_parameter(program, input)) return false;
  return std::ranges::any_of(program.graph.nodes, [&](const FxNode& node) {
    // These two are a contiguous() that was kept.
    if (node.target == "aten.alias.default" || node.target == "aten.contiguous.default") return false;
    if (node.inputs.empty() || node.inputs[0].value.name != input) return false;
    const ir::Stack stack = ir::parse_stack(node.stack_trace);
    if (stack.empty() || node.outputs.empty() || node.outputs[0].kind != Argument::Kind::tensor) return false;
    const std::string& code = stack.front().code;
    return mentions(code, input + ".contiguous") || (shows_all_operands(code) && !mentions(code, input));
  });
}

}  // namespace wootz::pt2
