#include "runtime/cpu/target.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/split.hpp"

namespace wootz::runtime {
namespace {

struct NamedTarget {
  std::string_view name;
  Target target;
};

constexpr NamedTarget target_names[] = {
    {"x86-64", Target::x86_64},       {"x86-64-v3", Target::x86_64_v3},
    {"x86-64-v4", Target::x86_64_v4}, {"x86-64-v4-vnni", Target::x86_64_v4_vnni},
    {"aarch64", Target::aarch64},     {"aarch64-dotprod", Target::aarch64_dotprod},
};

bool includes(Target whole, Target part) {
  return whole.architecture == part.architecture && whole.features.includes(part.features);
}

Target find_named_target(std::string_view name) {
  std::string known = "native";
  for (const NamedTarget& named : target_names) {
    if (named.name == name) return named.target;
    known += fmt::format(", {}", named.name);
  }
  fail("unknown target '{}'; the targets are {}, and for GPUs cuda or one chip as in cuda:sm_90",
       escaped(name), known);
}

Feature find_feature(Architecture architecture, std::string_view name, std::string_view target) {
  std::string known;
  for (const FeatureTraits& row : feature_table()) {
    if (row.architecture != architecture) continue;
    if (row.name == name) return row.feature;
    known += fmt::format("{}{}", known.empty() ? "" : ", ", row.name);
  }
  fail("unknown feature '{}' in the target '{}'; the features of {} are {}", escaped(name), escaped(target),
       Target{architecture}, known);
}

Target parse_feature_set(std::string_view text) {
  const std::vector<std::string_view> words = split(text, '+');
  Target target = find_named_target(words[0]);
  for (const std::string_view name : std::span(words).subspan(1))
    target = target.with({find_feature(target.architecture, name, text)});
  // To add what is missing would make code that the CPU which the user has in mind may not run.
  for (const FeatureTraits& row : feature_table()) {
    if (!target.features.has(row.feature) || !row.needs || target.features.has(*row.needs)) continue;
    fail("the target '{}' has {} without {}, which that needs", escaped(text), row.name,
         traits_of(*row.needs).name);
  }
  return target;
}

}  // namespace

std::string to_string(Target target) {
  NamedTarget base;
  for (const NamedTarget& named : target_names) {
    if (includes(target, named.target)) base = named;
  }
  std::string text(base.name);
  for (const FeatureTraits& row : feature_table()) {
    if (target.features.has(row.feature) && !base.target.features.has(row.feature))
      text += fmt::format("+{}", row.name);
  }
  return text;
}

std::optional<Target> find_target(std::string_view text) {
  try {
    return parse_feature_set(text);
  } catch (const Error&) {
    return std::nullopt;
  }
}

Target parse_target(std::string_view text) {
  if (text == "native") return native_target();
  require(!text.starts_with("native+"),
          "the target native has every feature of this CPU, so it takes no more");
  return parse_feature_set(text);
}

Target without_unused_features(Target target, Features used) {
  Features kept = target.features & (used | Features{Feature::avx2, Feature::avx512});
  // AVX-512 VNNI has the same instructions, and many CPUs have only that form of them.
  if (kept.has(Feature::avx512_vnni)) kept = kept.without(Feature::avx_vnni);
  return {target.architecture, kept};
}

std::vector<Target> named_targets() {
  std::vector<Target> targets;
  for (const NamedTarget& named : target_names) targets.push_back(named.target);
  return targets;
}

std::vector<Target> host_family_targets() {
  std::vector<Target> targets = named_targets();
  std::erase_if(targets, [](Target target) { return target.architecture != host_architecture; });
  return targets;
}

Target native_target() { return {host_architecture, host_features()}; }

bool host_runs(Target target) { return includes(native_target(), target); }

}  // namespace wootz::runtime
