#include "language/chat/jinja/template.hpp"

#include "base/error.hpp"
#include "language/chat/jinja/interpreter.hpp"
#include "language/chat/jinja/names.hpp"
#include "language/chat/jinja/parser.hpp"

namespace wootz::jinja {
namespace {

uint64_t steps_allowed_for(const Value& value) {
  uint64_t steps = limits::template_steps_per_value;
  if (value.is_string()) steps += limits::template_steps_per_byte * value.text().size();
  if (value.is_list_or_tuple()) {
    for (const Value& item : value.items()) steps += steps_allowed_for(item);
  }
  if (value.is_dict()) {
    for (const auto& [key, item] : value.dict()) steps += steps_allowed_for(item);
  }
  return steps;
}

std::vector<Rendering::Span> spans_of(const Text& text) {
  std::vector<Rendering::Span> spans;
  Allocation allocation;
  const std::span<const Origin> origins = text.origins();
  for (size_t begin = 0, end = 0; begin < origins.size(); begin = end) {
    while (end < origins.size() && origins[end] == origins[begin]) ++end;
    allocation.add(2 * sizeof(Rendering::Span));
    spans.push_back({begin, end, origins[begin]});
  }
  return spans;
}

}  // namespace

Template::Template(std::string_view source) {
  require(source.size() <= limits::template_source_bytes,
          "the template has {} bytes, more than the limit of {}", source.size(),
          limits::template_source_bytes);
  Node root = parse(source);
  resolve_names(root);
  program_ = std::make_shared<const Program>(Program{std::move(root)});
}

Rendering Template::render(const Dict& variables, const RenderOptions& options) const {
  uint64_t steps = options.steps;
  for (const auto& [name, value] : variables) steps += steps_allowed_for(value);
  const Budget budget(steps, options.memory_bytes);
  const Text text =
      interpret(program_->root, variables, options.now.value_or(std::chrono::system_clock::now()));
  return {std::string(text.bytes()), spans_of(text), budget.steps_taken()};
}

}  // namespace wootz::jinja
