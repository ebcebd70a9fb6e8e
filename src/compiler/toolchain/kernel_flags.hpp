#pragma once

#include <string>
#include <vector>

#include "base/split.hpp"
#include "runtime/cpu/target.hpp"

// How generated code must be compiled, whether by our toolchain or by the build of an emitted folder.

namespace wootz::toolchain {

inline std::vector<std::string> kernel_flags() {
  return {"-std=c++20", "-O2", "-w", "-fvisibility=hidden",
          // Rounds as written, and fuses only where the source asks.
          "-fno-fast-math", "-ffp-contract=off", "-fno-math-errno",
          // Nothing that needs a run-time library, whatever the distribution's defaults are.
          "-ffreestanding", "-fno-exceptions", "-fno-rtti", "-fno-stack-protector",
          "-fno-threadsafe-statics"};
}

inline std::vector<std::string> target_flags(runtime::Target target) {
  std::string_view march = is_aarch64(target) ? "armv8-a" : "x86-64";
  std::string extensions;
  std::vector<std::string> flags;
  if (!is_aarch64(target)) flags.emplace_back("-mprefer-vector-width=512");
  for (const runtime::FeatureTraits& row : runtime::feature_table()) {
    if (!target.features.has(row.feature)) continue;
    if (!row.march.empty()) march = row.march;
    for (const std::string_view flag : split_words(row.flags)) {
      if (flag.starts_with('+')) {
        extensions += flag;
      } else {
        flags.emplace_back(flag);
      }
    }
  }
  flags.insert(flags.begin(), "-march=" + std::string(march) + extensions);
  return flags;
}

// On aarch64, GCC's early scheduling hoists a tile's loads until its sums no longer fit in registers.
inline std::vector<std::string> gcc_flags() { return {"-fno-schedule-insns"}; }

}  // namespace wootz::toolchain
