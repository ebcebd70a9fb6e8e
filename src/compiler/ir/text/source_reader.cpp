#include "compiler/ir/text/source_reader.hpp"

namespace wootz::ir::text {
namespace {

constexpr std::string_view a_source = "a source such as #7";

}  // namespace

SourceReader::List SourceReader::list() {
  List references;
  for (bool more = true; more; more = in_.take(",")) {
    const bool is_set = in_.at("@");
    references.push_back({in_.here(), in_.number(is_set ? '@' : '#', a_source), is_set});
  }
  return references;
}

Origin SourceReader::origin() {
  origins_.push_back(list());
  return static_cast<Origin>(origins_.size());
}

SourceId SourceReader::source() {
  mentioned_.push_back({in_.here(), in_.number('#', a_source)});
  return mentioned_.back().number;
}

void SourceReader::table() {
  in_.block([&] {
    if (in_.at("#")) return read_source();
    if (!in_.at("@")) return read_stack();
    const Place place = in_.here();
    expect_next(place, "@", in_.number('@', "a set such as @0"), sets_.size());
    in_.expect("=");
    sets_.push_back(list());
  });
}

void SourceReader::expect_next(Place place, std::string_view prefix, int64_t number, size_t next) const {
  if (static_cast<size_t>(number) == next) return;
  in_.fail_at(place, fmt::format("expected {}{}: these are numbered in order, from 0", prefix, next));
}

void SourceReader::read_source() {
  const Place place = in_.here();
  expect_next(place, "#", in_.number('#', a_source), sources_.size());
  in_.expect("=");
  Source source{{.name = in_.quoted("the source's name")}, {}};
  while (!in_.at_line_end()) {
    switch (in_.choice("an attribute of a source", {"target", "module", "layer", "stack"})) {
      case 0: source.op.target = in_.quoted("an operator"); break;
      case 1: source.op.module = in_.quoted("a module's path"); break;
      case 2: source.op.layer = LayerMark{in_.quoted("a layer's name")}; break;
      default: source.stack = {in_.here(), static_cast<uint32_t>(in_.integer(0, UINT32_MAX))};
    }
  }
  sources_.push_back(std::move(source));
}

void SourceReader::read_stack() {
  in_.choice("a source, a set or a stack", {"stack"});
  const Place place = in_.here();
  expect_next(place, "stack ", in_.integer(), stacks_.size());
  Stack stack;
  in_.block([&] { stack.push_back(frame()); });
  stacks_.push_back(provenance_->intern(std::move(stack)));
}

Frame SourceReader::frame() {
  Frame frame{.file = in_.quoted("a file's name")};
  while (!in_.at_line_end()) {
    switch (in_.choice("an attribute of a frame", {"line", "in", "code"})) {
      case 0: frame.line = static_cast<int>(in_.integer(INT32_MIN, INT32_MAX)); break;
      case 1: frame.function = in_.quoted("a function's name"); break;
      default: frame.code = in_.quoted("the line's code");
    }
  }
  return frame;
}

Origin SourceReader::origin_of(const Reference& reference) const {
  const std::vector<Origin>& known = reference.is_set ? set_origins_ : source_origins_;
  if (reference.number < known.size()) return known[reference.number];
  in_.fail_at(reference.place,
              fmt::format("the 'sources' block has no {}{}{}", reference.is_set ? '@' : '#', reference.number,
                          reference.is_set && known.size() < sets_.size() ? " before this" : ""));
}

Origin SourceReader::merged(const List& list) {
  Origin origin = Origin::none;
  for (const Reference& reference : list) origin = provenance_->merge(origin, origin_of(reference));
  return origin;
}

void SourceReader::mark_layers_by_module() {
  for (auto& [op, stack] : sources_) {
    if (!op.layer) op.layer = outermost_list_item(op.module);
  }
}

void SourceReader::resolve(const std::vector<Graph*>& graphs) {
  for (auto& [op, stack] : sources_) {
    if (stack && stack->number >= stacks_.size())
      in_.fail_at(stack->place, fmt::format("there is no stack {}", stack->number));
    op.stack = stack ? stacks_[stack->number] : 0;
    source_origins_.push_back(provenance_->add(std::move(op)));
  }
  for (const List& set : sets_) set_origins_.push_back(merged(set));
  std::vector<Origin> origins{Origin::none};
  for (const List& origin : origins_) origins.push_back(merged(origin));
  for (const Reference& reference : mentioned_) origin_of(reference);

  for (Graph* const each : graphs) {
    Graph& graph = *each;
    graph.provenance = provenance_;
    const auto replace = [&](Origin& stand_in) { stand_in = origins[static_cast<size_t>(stand_in)]; };
    for (const NodeId id : graph.forwards()) replace(graph.nodes[id].origin);
    for (Guard& guard : graph.guards) replace(guard.origin);
  }
}

}  // namespace wootz::ir::text
