#include "runtime/cpu/target.hpp"

#include "base/error.hpp"
#include "runtime/cpu/cpu_features.hpp"

namespace wootz::runtime {
namespace {

constexpr std::string_view names[] = {"x86-64",         "x86-64-v3", "x86-64-v4",
                                      "x86-64-v4-vnni", "aarch64",   "aarch64-dotprod"};

#ifdef __x86_64__
constexpr Target host_family[] = {Target::x86_64, Target::x86_64_v3, Target::x86_64_v4,
                                  Target::x86_64_v4_vnni};
#elif defined(__aarch64__)
constexpr Target host_family[] = {Target::aarch64, Target::aarch64_dotprod};
#else
#error "Wootz runs on x86-64 and aarch64"
#endif

Target detect_native_target() {
  Target best = host_family[0];
  for (const Target target : host_family) {
    if (missing_features(target).empty()) best = target;
  }
  return best;
}

}  // namespace

std::string_view to_string(Target target) { return names[static_cast<size_t>(target)]; }

std::optional<Target> find_target(std::string_view name) {
  for (size_t i = 0; i < std::size(names); ++i) {
    if (names[i] == name) return static_cast<Target>(i);
  }
  return std::nullopt;
}

Target parse_target(std::string_view name) {
  if (name == "native") return native_target();
  if (const std::optional<Target> target = find_target(name)) return *target;
  std::string known = "native";
  for (const std::string_view other : names) known += fmt::format(", {}", other);
  fail("unknown target '{}'; the targets are {}, and for GPUs cuda or one chip as in cuda:sm_90",
       escaped(name), known);
}

bool host_runs(Target target) { return host_family[0] <= target && target <= native_target(); }

Target native_target() {
  static const Target target = detect_native_target();
  return target;
}

std::vector<Target> host_family_targets() { return {std::begin(host_family), std::end(host_family)}; }

}  // namespace wootz::runtime
