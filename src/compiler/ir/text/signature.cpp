#include "compiler/ir/text/signature.hpp"

namespace wootz::ir::text {

bool PortOrder::operator()(const Port& a, const Port& b) const {
  if (a.role != b.role) return a.role < b.role;
  return a.role >= Role::written_input && a.name < b.name;
}

Signature signature_of(const Graph& graph) {
  Signature ports;
  for (const NodeId id : graph.inputs)
    ports.insert({Role::input, graph[id].as<Input>()->name, graph[id].type});
  for (const auto& [name, value] : graph.outputs) ports.insert({Role::output, name, graph[value].type});
  for (const Write& write : graph.writes) {
    const Node& target = graph[write.target];
    ports.insert(target.is<Input>() ? Port{Role::written_input, target.as<Input>()->name, target.type}
                                    : Port{Role::written_state, target.as<State>()->name, target.type});
  }
  return ports;
}

std::string to_string(const Port& port) {
  constexpr std::string_view roles[] = {"input", "output", "writes input", "writes state"};
  return fmt::format("{} {} : {}", roles[static_cast<size_t>(port.role)], quote(port.name), port.type);
}

std::string quote(std::string_view text) {
  std::string result = "\"";
  for (const char c : escaped(text)) {
    if (c == '"') result += '\\';
    result += c;
  }
  return result + '"';
}

}  // namespace wootz::ir::text
