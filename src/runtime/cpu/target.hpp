#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace wootz::runtime {

// An instruction set that kernels are built for. Within a family, later is faster.
enum class Target : uint8_t {
  x86_64,           // "x86-64": the portable vector variant, on SSE2.
  x86_64_v3,        // "x86-64-v3": AVX2 and FMA.
  x86_64_v4,        // "x86-64-v4": AVX-512.
  x86_64_v4_vnni,   // "x86-64-v4-vnni": AVX-512 with dot products of bytes.
  aarch64,          // "aarch64": NEON.
  aarch64_dotprod,  // "aarch64-dotprod": NEON with dot products of bytes.
};

std::string_view to_string(Target target);
std::optional<Target> find_target(std::string_view name);
// Takes the names above and "native". The error lists them.
Target parse_target(std::string_view name);

constexpr bool is_aarch64(Target target) { return target >= Target::aarch64; }
// The target that serves as well for kernels that multiply no bytes.
constexpr Target without_dot_products(Target target) {
  if (target == Target::x86_64_v4_vnni) return Target::x86_64_v4;
  return is_aarch64(target) ? Target::aarch64 : target;
}

// Whether this CPU and its operating system can run the target.
bool host_runs(Target target);
// The fastest target that the host runs.
Target native_target();
// Every target of the host's CPU family, slowest first, whether or not this CPU runs it.
std::vector<Target> host_family_targets();

}  // namespace wootz::runtime
