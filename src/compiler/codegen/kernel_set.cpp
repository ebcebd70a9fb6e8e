#include "compiler/codegen/kernel_set.hpp"

#include <algorithm>
#include <set>
#include <utility>

namespace wootz::codegen {
namespace {

// Few enough to keep several cores busy, and enough that starting the compiler is a small part.
constexpr size_t kernels_per_unit = 12;
// How many other users of a kernel its comment names.
constexpr size_t most_other_uses = 3;

// Only letters and digits of a module's name get through.
std::string symbol_of(size_t index, const GeneratedKernel& kernel) {
  constexpr size_t longest = 96;
  std::string symbol = fmt::format("k{}_{}", index, kernel.label);
  if (!kernel.module.empty()) symbol += "_in_";
  for (const char c : kernel.module.substr(0, longest)) {
    const bool plain = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9');
    if (plain || !symbol.ends_with('_')) symbol += plain ? c : '_';
  }
  return symbol;
}

}  // namespace

uint32_t KernelSet::take(GeneratedKernel& kernel) {
  std::string qualifiers = std::exchange(kernel.qualifiers, {});
  std::string definition =
      fmt::format("({}) {{\n{}}}\n", std::exchange(kernel.parameters, {}), std::exchange(kernel.body, {}));
  const auto [found, added] = by_text_.try_emplace(qualifiers + definition, entries_.size());
  if (added)
    entries_.push_back(
        {symbol_of(entries_.size(), kernel), kernel.header, std::move(qualifiers), std::move(definition)});
  Entry& entry = entries_[found->second];
  if (added) {
    for (const std::string& line : kernel.sources) entry.comment += fmt::format("// {}\n", line);
  } else if (entry.uses <= most_other_uses && !kernel.module.empty()) {
    entry.comment += fmt::format("// Also in '{}'{}\n", escaped(kernel.module),
                                 entry.uses == most_other_uses ? ", and perhaps more" : "");
  }
  ++entry.uses;
  features_ = features_ | kernel.features;
  tile_loops_.insert(kernel.tile_loops.begin(), kernel.tile_loops.end());
  return found->second;
}

void KernelSet::strip() {
  for (size_t i = 0; i < entries_.size(); ++i) {
    entries_[i].symbol = fmt::format("k{}", i);
    entries_[i].comment.clear();
  }
}

std::vector<std::string> KernelSet::symbols() const {
  std::vector<std::string> symbols;
  for (const Entry& entry : entries_) symbols.push_back(entry.symbol);
  return symbols;
}

size_t KernelSet::unit_count() const {
  // Nearly every machine has a second core, so half a unit is enough to start another, and they come in
  // pairs.
  if (entries_.size() <= kernels_per_unit / 2) return entries_.empty() ? 0 : 1;
  return std::max<size_t>((entries_.size() + kernels_per_unit / 2) / (2 * kernels_per_unit), 1) * 2;
}

std::vector<std::string> KernelSet::units(std::string_view folder, const std::string& common_header) const {
  std::vector<std::string> units(unit_count());
  for (size_t unit = 0; unit < units.size(); ++unit) {
    std::set<std::string> headers = {common_header};
    std::string functions;
    for (size_t i = unit; i < entries_.size(); i += units.size()) {
      const Entry& entry = entries_[i];
      headers.insert(entry.header);
      functions +=
          fmt::format("\n{}{} {}{}", entry.comment, entry.qualifiers, entry.symbol, entry.definition);
    }
    for (const std::string& header : headers)
      units[unit] += fmt::format("#include \"{}{}\"\n", folder, header);
    units[unit] += "\nnamespace wootz::kernels {\n" + functions + "\n}  // namespace wootz::kernels\n";
  }
  return units;
}

}  // namespace wootz::codegen
