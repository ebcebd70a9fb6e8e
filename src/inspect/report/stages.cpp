#include "inspect/report/stages.hpp"

#include <algorithm>
#include <charconv>

#include "compiler/ir/text/printer.hpp"

namespace wootz::inspect {
namespace {

struct SplitLine {
  std::string pattern;
  std::vector<ir::NodeId> nodes;
};

// Leaves out what the line says of its sources, which the page shows in its own way.
SplitLine split(std::string_view line) {
  SplitLine parts;
  bool quoted = false;
  for (const char* next = line.begin(); next != line.end();) {
    if (!quoted && std::string_view(next, line.end()).starts_with(" from #")) break;
    const char c = *next++;
    parts.pattern += c;
    if (c == '"') quoted = !quoted;
    if (c == '\\' && next != line.end()) parts.pattern += *next++;
    if (c != '%' || quoted) continue;
    ir::NodeId node = 0;
    const auto [end, error] = std::from_chars(next, line.end(), node);
    if (error != std::errc()) continue;
    parts.pattern += Stages::blank;
    parts.nodes.push_back(node);
    next = end;
  }
  return parts;
}

}  // namespace

void Stages::add(const ir::Module& module) {
  const ir::Graph& graph = module.entries.front();
  const ir::Listing printed = ir::listing(module);
  std::vector<int64_t> listing;
  ir::NodeId node = 0;
  std::string_view rest = printed.text;
  int64_t index = 0;
  for (uint32_t number = 1; !rest.empty(); ++number) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
    if (index == 0 && !line.starts_with("graph"))
      continue;  // The heading names the stage, so it always differs.
    const bool is_node = node < graph.size() && printed.lines[0][node] == number;
    add_line(listing, index++, line, is_node ? source_set(*graph.provenance, graph[node++].origin) : 0);
  }
  if (listings_.empty() || listing != listings_.back()) listings_.push_back(std::move(listing));
  listing_of_stage_.push_back(listings_.size() - 1);
}

void Stages::add_line(std::vector<int64_t>& listing, int64_t index, std::string_view line, uint32_t sources) {
  SplitLine parts = split(line);
  const auto [found, added] = pattern_ids_.try_emplace(parts.pattern, patterns_.size());
  if (added) patterns_.push_back(std::move(parts.pattern));
  listing.insert(listing.end(), {found->second, sources});
  for (const ir::NodeId node : parts.nodes) listing.push_back(index - node);  // Usually one digit.
}

uint32_t Stages::source_set(const ir::Provenance& provenance, ir::Origin origin) {
  const auto [found, added] = source_set_ids_.try_emplace(origin, source_sets_.size());
  if (added) {
    std::vector<ir::SourceId>& set = source_sets_.emplace_back(provenance.sources_of({origin}));
    const auto main = std::ranges::find(set, provenance.main_source(origin).value());
    std::rotate(set.begin(), main, main + 1);
  }
  return found->second;
}

}  // namespace wootz::inspect
