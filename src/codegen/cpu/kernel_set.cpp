#include "codegen/cpu/kernel_set.hpp"

#include <algorithm>
#include <set>

namespace wootz::codegen::cpu {
namespace {

// Few enough to keep several cores busy, and enough that starting the compiler is a small part.
constexpr size_t kernels_per_unit = 12;
// That a comment names.
constexpr size_t most_other_uses = 3;

// The same for every model, so it is compiled once on a machine.
constexpr std::string_view tile_unit = R"(#include "kernels/cpu/tile_loops.hpp"

const wootz::kernels::TileLoops wootz::kernels::tile_loops = all_tile_loops();
)";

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

uint32_t KernelSet::add(const GeneratedKernel& kernel) {
  const auto [found, added] = by_body_.try_emplace(kernel.body, entries_.size());
  if (added) entries_.push_back({symbol_of(entries_.size(), kernel), kernel.header, kernel.body});
  Entry& entry = entries_[found->second];
  if (added) {
    for (const std::string& line : kernel.sources) entry.comment += fmt::format("// {}\n", line);
  } else if (entry.uses <= most_other_uses && !kernel.module.empty()) {
    entry.comment += fmt::format("// Also in '{}'{}\n", escaped(kernel.module),
                                 entry.uses == most_other_uses ? ", and perhaps more" : "");
  }
  ++entry.uses;
  multiplies_bytes_ |= kernel.multiplies_bytes;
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

std::vector<std::string> KernelSet::units() const {
  std::vector<std::string> units;
  const size_t count = (entries_.size() + kernels_per_unit - 1) / kernels_per_unit;
  for (size_t unit = 0; unit < count; ++unit) {
    std::set<std::string> headers = {"checks.hpp"};
    std::string functions;
    for (size_t i = unit; i < entries_.size(); i += count) {
      const Entry& entry = entries_[i];
      headers.insert(entry.header);
      functions += fmt::format("\n{}WOOTZ_KERNEL void {}(const Call& call, Index task) {{\n{}}}\n",
                               entry.comment, entry.symbol, entry.body);
    }
    std::string& text = units.emplace_back();
    for (const std::string& header : headers) text += fmt::format("#include \"kernels/cpu/{}\"\n", header);
    text += "\nnamespace wootz::kernels {\n" + functions + "\n}  // namespace wootz::kernels\n";
  }
  const auto uses_tiles = [](const Entry& entry) {
    return entry.header == "contraction.hpp" || entry.header == "attention.hpp" ||
           entry.header == "cached_attention.hpp";
  };
  if (std::ranges::any_of(entries_, uses_tiles)) units.emplace_back(tile_unit);
  return units;
}

}  // namespace wootz::codegen::cpu
