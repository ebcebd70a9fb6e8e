#include "codegen/cpu/generate.hpp"

#include <algorithm>

#include "codegen/cpu/schedules.hpp"

namespace wootz::codegen::cpu {

using namespace ir;

namespace {

// The first few different operations, for people reading a profile.
std::string label_of(const Graph& graph, const Kernel& kernel) {
  constexpr size_t most_names = 5;
  std::vector<std::string_view> names;
  if (kernel.shape.contraction() != no_node) names.push_back(name_of(graph[kernel.shape.contraction()].op));
  for (const NodeId member : kernel.members) {
    const std::string_view name = name_of(graph[member].op);
    if (names.size() < most_names && std::ranges::count(names, name) == 0) names.push_back(name);
  }
  return joined(names, "_");
}

}  // namespace

GeneratedKernel generate(const Graph& graph, const Kernel& kernel) {
  Writer writer(graph, kernel.results);
  const NodeId contraction = kernel.shape.contraction();
  if (contraction == no_node) {
    write_loops(writer, graph, kernel);
  } else if (graph[contraction].is<Attention>()) {
    write_attention(writer, graph, contraction);
  } else {
    write_contraction(writer, graph, kernel);
  }
  writer.kernel().label = label_of(graph, kernel);
  return std::move(writer).finish();
}

}  // namespace wootz::codegen::cpu
