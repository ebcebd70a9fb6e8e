#include "compiler/options.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include "base/error.hpp"
#include "base/split.hpp"
#include "compiler/chosen_passes.hpp"
#include "compiler/toolchain/cuda/toolchain.hpp"

namespace wootz::compiler {
namespace {

// In the order of the enumeration.
constexpr std::array<std::string_view, 4> precision_names{"none", "bfloat16", "float16", "int8"};

int parse_chip(std::string_view target) {
  constexpr std::string_view prefix = "cuda:sm_";
  const std::string_view digits = target.starts_with(prefix) ? target.substr(prefix.size()) : "";
  int chip = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), chip);
  require(error == std::errc() && end == digits.end() && chip > 0,
          "unknown target '{}'; for a GPU, give cuda, or one chip as in cuda:sm_90", escaped(target));
  return chip;
}

template <class T>
void sort_without_repeats(std::vector<T>& items) {
  std::sort(items.begin(), items.end());
  items.erase(std::unique(items.begin(), items.end()), items.end());
}

}  // namespace

KeepIntermediate parse_keep_intermediate(std::string_view text) {
  if (text == "none" || text == "0" || text == "false" || text == "False" || text == "None")
    return KeepIntermediate::none;
  if (text == "pipeline" || text == "1" || text == "true" || text == "True")
    return KeepIntermediate::pipeline;
  if (text == "pass" || text == "2") return KeepIntermediate::pass;
  if (text == "changed") return KeepIntermediate::changed;
  fail(
      "keep_intermediate cannot be {}; it takes 'none' (or False, 0, None), 'pipeline' (or True, 1), 'pass' "
      "(or 2) or 'changed'",
      escaped(text));
}

Precision parse_precision(std::string_view text) {
  const auto* const found = std::ranges::find(precision_names, text);
  require(found != precision_names.end(), "unknown precision '{}'; give 'bfloat16', 'float16' or 'int8'",
          escaped(text));
  return static_cast<Precision>(found - precision_names.begin());
}

std::string_view precision_name(Precision precision) {
  return precision_names.at(static_cast<size_t>(precision));
}

void add_named_targets(Options& options, const std::vector<std::string>& names) {
  for (const std::string& name : split_lists(names)) {
    if (name == "cuda") {
      for (const int chip : portable_chips()) options.cuda_chips.push_back(chip);
    } else if (name.starts_with("cuda") || name.starts_with("sm_")) {
      options.cuda_chips.push_back(parse_chip(name));
    } else {
      options.targets.push_back(runtime::parse_target(name));
    }
  }
  sort_without_repeats(options.targets);
  sort_without_repeats(options.cuda_chips);
}

void check_options(const Options& options) {
  for (const int chip : options.cuda_chips) {
    require(chip >= toolchain::cuda::oldest_chip, "sm_{} is too old: Wootz needs sm_{} (Ampere) or later",
            chip, toolchain::cuda::oldest_chip);
  }
  require(options.precision <= Precision::int8, "there is no precision {}",
          static_cast<int>(options.precision));
  require(options.keep_wide.empty() || options.precision != Precision::none,
          "keep_wide names modules that a precision is to leave alone, but no precision was given; choose "
          "one, or leave keep_wide out");
  choose_passes({}, {}, options.skipped_passes);  // Refuses those that are unknown or cannot be skipped.
  require(options.precision == Precision::none ||
              has_pass(remaining_passes(options.passes, {}, options.skipped_passes), "narrow-precision"),
          "a precision needs the pass narrow-precision; do not skip it, or leave out the precision");
}

}  // namespace wootz::compiler
