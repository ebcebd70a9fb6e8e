#include "compiler/ir/provenance.hpp"

#include <algorithm>
#include <unordered_set>

#include "base/format.hpp"

namespace wootz::ir {

std::optional<LayerMark> outermost_list_item(std::string_view module) {
  for (size_t start = 0; start < module.size();) {
    const size_t end = std::min(module.find('.', start), module.size());
    if (end > start && module.find_first_not_of("0123456789", start) >= end)
      return LayerMark{std::string(module.substr(0, end))};
    start = end + 1;
  }
  return std::nullopt;
}

uint32_t Provenance::intern(Stack stack) {
  std::string key;
  for (const Frame& frame : stack) key += fmt::format("{}\n{}\n{}\n", frame.file, frame.line, frame.function);
  const auto [entry, added] = stack_ids_.emplace(std::move(key), stacks_.size());
  if (added) stacks_.push_back(std::move(stack));
  return entry->second;
}

Origin Provenance::add(SourceOp source) {
  sets_.push_back({.source = static_cast<SourceId>(sources_.size())});
  sources_.push_back(std::move(source));
  return static_cast<Origin>(sets_.size() - 1);
}

Origin Provenance::merge(Origin a, Origin b) {
  if (a == Origin::none || a == b) return b;
  if (b == Origin::none) return a;
  sets_.push_back({sets_[static_cast<size_t>(a)].source, a, b});
  return static_cast<Origin>(sets_.size() - 1);
}

std::pair<Origin, Origin> Provenance::parts_of(Origin origin) const {
  const Set& set = sets_[static_cast<size_t>(origin)];
  return {set.left, set.right};
}

void Provenance::forget_since(const Mark& mark) {
  sources_.resize(mark.sources);
  sets_.resize(mark.sets);
  remarks_.resize(mark.remarks);
}

std::vector<SourceId> Provenance::sources_of(const std::vector<Origin>& origins) const {
  std::vector<SourceId> found;
  std::unordered_set<Origin> seen{Origin::none};
  for (std::vector<Origin> pending = origins; !pending.empty();) {
    const Origin origin = pending.back();
    pending.pop_back();
    if (!seen.insert(origin).second) continue;
    const Set& set = sets_[static_cast<size_t>(origin)];
    if (set.left == Origin::none) found.push_back(set.source);
    pending.insert(pending.end(), {set.left, set.right});
  }
  std::ranges::sort(found);
  return found;
}

std::optional<SourceId> Provenance::main_source(Origin origin) const {
  if (origin == Origin::none) return std::nullopt;
  return sets_[static_cast<size_t>(origin)].source;
}

std::string Provenance::location(const SourceOp& source) const {
  const Stack& frames = stack(source);
  if (frames.empty()) return "";
  const auto users_own = std::find_if(frames.rbegin(), frames.rend(), [](const Frame& frame) {
    return frame.file.find("-packages/torch/") == std::string::npos && !frame.file.starts_with("torch/");
  });
  const Frame& frame = users_own == frames.rend() ? frames.back() : *users_own;
  return fmt::format("{}:{}", frame.file, frame.line);
}

std::string Provenance::describe(Origin origin) const {
  const std::optional<SourceId> id = main_source(origin);
  if (!id) return "";
  const SourceOp& source = sources_[*id];
  const std::string where = location(source);
  return escaped(
      fmt::format("#{} {} ({}){}{}", *id, source.name, source.target, where.empty() ? "" : " at ", where));
}

}  // namespace wootz::ir
