#include "codegen/cpu/kernel_set.hpp"

#include <algorithm>
#include <set>

namespace wootz::codegen::cpu {
namespace {

// Few enough to keep several cores busy, and enough that starting the compiler is a small part.
constexpr size_t kernels_per_unit = 12;

// The same for every model, so it is compiled once on a machine.
constexpr std::string_view tile_unit = R"(#include "kernels/cpu/tile_loops.hpp"

const wootz::kernels::TileLoops wootz::kernels::tile_loops = all_tile_loops();
)";

}  // namespace

uint32_t KernelSet::add(const GeneratedKernel& kernel) {
  const auto [found, added] = by_body_.emplace(kernel.body, entries_.size());
  if (added)
    entries_.push_back({fmt::format("k{}_{}", entries_.size(), kernel.label), kernel.header, kernel.body});
  return found->second;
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
      functions += fmt::format("\nWOOTZ_KERNEL void {}(const Call& call, Index task) {{\n{}}}\n",
                               entry.symbol, entry.body);
    }
    std::string& text = units.emplace_back();
    for (const std::string& header : headers) text += fmt::format("#include \"kernels/cpu/{}\"\n", header);
    text += "\nusing namespace wootz::kernels;\n" + functions;
  }
  const auto uses_tiles = [](const Entry& entry) {
    return entry.header == "contraction.hpp" || entry.header == "attention.hpp";
  };
  if (std::ranges::any_of(entries_, uses_tiles)) units.emplace_back(tile_unit);
  return units;
}

}  // namespace wootz::codegen::cpu
