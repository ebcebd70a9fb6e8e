#include "compiler/ir/assertion.hpp"

namespace wootz::ir {

std::optional<std::string_view> assertion_message(const Node& node) {
  const auto* state = node.as<State>();
  if (state == nullptr || !state->name.starts_with(assertion_prefix) || node.type.shape != Shape{1})
    return std::nullopt;
  const std::string_view name = state->name;
  const size_t end = name.find(assertion_separator);
  return end == std::string_view::npos ? "" : name.substr(end + assertion_separator.size());
}

}  // namespace wootz::ir
