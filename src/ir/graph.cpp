#include "ir/graph.hpp"

namespace wootz::ir {

std::string to_string(const Type& type) { return fmt::format("{}{}", type.dtype, type.shape); }

std::vector<uint32_t> count_uses(const Graph& graph) {
  std::vector<uint32_t> uses(graph.size());
  for (const Node& node : graph.nodes) {
    for (const NodeId operand : node.operands) ++uses[operand];
  }
  for (const Output& output : graph.outputs) ++uses[output.value];
  for (const Write& write : graph.writes) ++uses[write.value];
  return uses;
}

}  // namespace wootz::ir
