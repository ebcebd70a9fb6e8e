// Apart from target.cpp, so that libwootz_runtime does not carry these errors.

#include "base/error.hpp"
#include "base/split.hpp"
#include "runtime/cpu/target.hpp"

namespace wootz::runtime {
namespace {

[[noreturn]] void refuse_name(std::string_view name) {
  std::string known = "native";
  for (const Target target : named_targets()) known += fmt::format(", {}", target);
  fail("unknown target '{}'; the targets are {}, and for GPUs cuda or one chip as in cuda:sm_90",
       escaped(name), known);
}

[[noreturn]] void refuse_feature(Architecture architecture, std::string_view name, std::string_view target) {
  std::string known;
  for (const FeatureTraits& row : feature_table()) {
    if (row.architecture == architecture) known += fmt::format("{}{}", known.empty() ? "" : ", ", row.name);
  }
  fail("unknown feature '{}' in the target '{}'; the features of {} are {}", escaped(name), escaped(target),
       Target{architecture}, known);
}

}  // namespace

Target parse_target(std::string_view text) {
  if (text == "native") return native_target();
  if (const std::optional<Target> target = find_target(text)) return *target;

  const std::vector<std::string_view> words = split(text, '+');
  require(words[0] != "native", "the target native has every feature of this CPU, so it takes no more");
  std::optional<Target> target = find_target(words[0]);
  if (!target) refuse_name(words[0]);
  for (const std::string_view word : std::span(words).subspan(1)) {
    const FeatureTraits* row = find_feature(target->architecture, word);
    if (row == nullptr) refuse_feature(target->architecture, word, text);
    target = target->with({row->feature});
  }
  // To add what is missing could make code that the user's CPU does not run.
  const FeatureTraits& needy = *with_unmet_need(target->features);
  fail("the target '{}' has {} without {}, which that needs", escaped(text), needy.name,
       traits_of(*needy.needs).name);
}

}  // namespace wootz::runtime
