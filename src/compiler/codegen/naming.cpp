#include "compiler/codegen/naming.hpp"

#include <algorithm>

#include "compiler/codegen/writer.hpp"

namespace wootz::codegen {

using namespace ir;

namespace {

// The first few different operations, for people reading a profile.
std::string label_of(const Graph& graph, const fusion::Kernel& kernel) {
  constexpr size_t most_names = 5;
  std::vector<std::string_view> names;
  if (kernel.shape.leader() != no_node) names.push_back(name_of(graph[kernel.shape.leader()].op));
  for (const NodeId member : kernel.members) {
    const std::string_view name = name_of(graph[member].op);
    if (names.size() < most_names && std::ranges::count(names, name) == 0) names.push_back(name);
  }
  return joined(names, "_");
}

// "a.b" for "a.b.c" and "a.b.d".
std::string_view common_module(std::string_view a, std::string_view b) {
  while (!a.empty() && b != a && !(b.starts_with(a) && b[a.size()] == '.')) {
    const size_t dot = a.rfind('.');
    a = a.substr(0, dot == std::string_view::npos ? 0 : dot);
  }
  return a;
}

void name_sources(const Graph& graph, const fusion::Kernel& kernel, GeneratedKernel& generated) {
  constexpr size_t most_lines = 8;
  const Provenance& provenance = *graph.provenance;
  std::vector<SourceId> sources;
  for (const NodeId member : kernel.members) {
    const std::optional<SourceId> source = provenance.main_source(graph[member].origin);
    if (source && std::ranges::count(sources, *source) == 0) sources.push_back(*source);
  }
  // A leader is most of its kernel's work, so the kernel is named after its module alone.
  const NodeId leader = kernel.shape.leader();
  const std::optional<SourceId> leading_source =
      leader == no_node ? std::nullopt : provenance.main_source(graph[leader].origin);
  for (const SourceId id : sources) {
    const SourceOp& source = provenance.sources()[id];
    generated.module =
        id == sources.front() ? source.module : std::string(common_module(generated.module, source.module));
    // Without its folder, so that the same model compiles from the cache wherever it was exported.
    const std::string location = provenance.location(source);
    if (generated.sources.size() == most_lines) continue;
    generated.sources.push_back(escaped(fmt::format("#{} {} in '{}' at {}", id, source.target, source.module,
                                                    location.substr(location.find_last_of("/\\") + 1))));
  }
  if (leading_source) generated.module = provenance.sources()[*leading_source].module;
}

}  // namespace

void name_kernel(const Graph& graph, const fusion::Kernel& kernel, GeneratedKernel& generated) {
  generated.label = label_of(graph, kernel);
  name_sources(graph, kernel, generated);
}

}  // namespace wootz::codegen
