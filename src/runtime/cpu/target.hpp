#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/cpu/cpu_features.hpp"

namespace wootz::runtime {

// What CPU code is built for. Of two that a CPU runs, the greater is preferred.
struct Target {
  Architecture architecture = Architecture::x86_64;
  Features features;  // All of that architecture, and each with the features that it needs.

  // The sets that have names.
  static const Target x86_64, x86_64_v3, x86_64_v4, x86_64_v4_vnni, aarch64, aarch64_dotprod;

  constexpr Target with(Features more) const { return {architecture, features | more}; }
  auto operator<=>(const Target&) const = default;
};

inline constexpr Target Target::x86_64 = {Architecture::x86_64, {}};
inline constexpr Target Target::x86_64_v3 = x86_64.with({Feature::avx2});
inline constexpr Target Target::x86_64_v4 = x86_64_v3.with({Feature::avx512});
inline constexpr Target Target::x86_64_v4_vnni = x86_64_v4.with({Feature::avx512_vnni});
inline constexpr Target Target::aarch64 = {Architecture::aarch64, {}};
inline constexpr Target Target::aarch64_dotprod = aarch64.with({Feature::dotprod});

constexpr bool is_aarch64(Target target) { return target.architecture == Architecture::aarch64; }

// The name of the largest named set in it, and then its other features: "x86-64-v4-vnni+bf16".
std::string to_string(Target target);
// Takes any name, with any features after it. Gives nothing for what only a later release would know.
std::optional<Target> find_target(std::string_view text);
// The same, and "native". The error lists the names or the features.
Target parse_target(std::string_view text);

// The target without the features that would change nothing in kernels that use only these. Every kernel uses
// the widest vectors, so it need not say so.
Target without_unused_features(Target target, Features used);

// Every named set, in order.
std::vector<Target> named_targets();
// Those of the host's architecture, whether or not this CPU runs them.
std::vector<Target> host_family_targets();

// With every feature that this CPU and its operating system support.
Target native_target();
bool host_runs(Target target);

}  // namespace wootz::runtime
