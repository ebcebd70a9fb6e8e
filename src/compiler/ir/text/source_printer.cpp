#include "compiler/ir/text/source_printer.hpp"

#include <algorithm>
#include <set>
#include <unordered_set>

#include "compiler/ir/text/signature.hpp"

namespace wootz::ir::text {
namespace {

constexpr size_t most_in_small_set = 8;

std::string attribute(std::string_view keyword, const std::string& value) {
  return value.empty() ? "" : fmt::format(" {} {}", keyword, quote(value));
}

std::string stack_block(size_t number, const Stack& stack) {
  std::string text = fmt::format("  stack {} {{\n", number);
  for (const Frame& frame : stack) {
    text += fmt::format("    {} line {}{}{}\n", quote(frame.file), frame.line,
                        attribute("in", frame.function), attribute("code", frame.code));
  }
  return text + "  }\n";
}

}  // namespace

SourcePrinter::SourcePrinter(const Provenance& provenance, const std::vector<Origin>& uses)
    : provenance_(provenance), sets_(uses.empty() ? 1 : static_cast<size_t>(std::ranges::max(uses)) + 1) {
  find_small_sets();
  name_shared_sets(uses);
}

void SourcePrinter::find_small_sets() {
  for (size_t i = 1; i < sets_.size(); ++i) {
    std::vector<SourceId>& few = sets_[i].few;
    const auto [left, right] = provenance_.parts_of(static_cast<Origin>(i));
    if (left == Origin::none) {
      few = {*provenance_.main_source(static_cast<Origin>(i))};
    } else if (!(*this)[left].few.empty() && !(*this)[right].few.empty()) {
      std::ranges::set_union((*this)[left].few, (*this)[right].few, std::back_inserter(few));
      if (few.size() > most_in_small_set) few = {};
    }
  }
}

// A set is shared if two lists would have to write it out. That does not depend on the order in which its
// users were merged, so text that is parsed and printed again has the same names.
void SourcePrinter::name_shared_sets(const std::vector<Origin>& uses) {
  const auto use = [&](Origin origin, size_t user) {
    Set& set = sets_[static_cast<size_t>(origin)];
    set.shared = set.shared || (set.user != 0 && set.user != user);
    set.user = user;
  };
  for (size_t i = 0; i < uses.size(); ++i) use(uses[i], sets_.size() + i);
  for (size_t i = sets_.size(); --i > 0;) {
    if (sets_[i].user == 0 || !sets_[i].few.empty()) continue;
    const auto [left, right] = provenance_.parts_of(static_cast<Origin>(i));
    for (const Origin part : {left, right}) use(part, sets_[i].shared ? i : sets_[i].user);
  }
  uint32_t count = 0;
  for (size_t i = 1; i < sets_.size(); ++i) {
    if (sets_[i].shared && sets_[i].few.empty()) sets_[i].name = count++;
  }
}

std::string SourcePrinter::items(std::vector<Origin> pending, std::optional<SourceId> first) const {
  std::set<SourceId> sources;
  std::set<uint32_t> names;
  std::unordered_set<Origin> opened;
  while (!pending.empty()) {
    const Origin origin = pending.back();
    pending.pop_back();
    const Set& set = (*this)[origin];
    sources.insert(set.few.begin(), set.few.end());
    if (set.name) {
      names.insert(*set.name);
    } else if (set.few.empty() && opened.insert(origin).second) {
      const auto [left, right] = provenance_.parts_of(origin);
      pending.insert(pending.end(), {left, right});
    }
  }
  std::string text = first ? fmt::format(", #{}", *first) : "";
  for (const SourceId source : sources) {
    if (source != first) text += fmt::format(", #{}", source);
  }
  for (const uint32_t name : names) text += fmt::format(", @{}", name);
  return text.substr(2);
}

std::string SourcePrinter::spell(Origin origin) const {
  return items({origin}, provenance_.main_source(origin));
}

std::string SourcePrinter::table() const {
  if (provenance_.sources().empty()) return "";
  std::string text = "\nsources {\n";
  std::string stacks;
  std::unordered_map<uint32_t, size_t> stack_numbers;  // In the order of their first use.
  for (size_t id = 0; const SourceOp& source : provenance_.sources()) {
    text += fmt::format("  #{} = {}{}{}", id++, quote(source.name), attribute("target", source.target),
                        attribute("module", source.module));
    if (source.layer) text += " layer " + quote(source.layer->name);
    if (source.stack != 0) {
      const auto [entry, added] = stack_numbers.try_emplace(source.stack, stack_numbers.size());
      if (added) stacks += stack_block(entry->second, provenance_.stack(source));
      text += fmt::format(" stack {}", entry->second);
    }
    text += '\n';
  }
  for (size_t i = 1; i < sets_.size(); ++i) {
    if (!sets_[i].name) continue;
    const auto [left, right] = provenance_.parts_of(static_cast<Origin>(i));
    text += fmt::format("  @{} = {}\n", *sets_[i].name, items({left, right}, std::nullopt));
  }
  return text + stacks + "}\n";
}

}  // namespace wootz::ir::text
