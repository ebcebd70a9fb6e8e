#pragma once

#include <string>
#include <vector>

#include "runtime/cpu/target.hpp"

// How generated code must be compiled, whether by our toolchain or by the build of an emitted folder.

namespace wootz::codegen {

inline std::vector<std::string> kernel_flags() {
  return {"-std=c++20", "-O2", "-w", "-fvisibility=hidden",
          // Rounds as written, and fuses only where the source asks.
          "-fno-fast-math", "-ffp-contract=off", "-fno-math-errno",
          // Nothing that needs a run-time library, whatever the distribution's defaults are.
          "-ffreestanding", "-fno-exceptions", "-fno-rtti", "-fno-stack-protector",
          "-fno-threadsafe-statics"};
}

inline std::vector<std::string> target_flags(runtime::Target target) {
  if (target == runtime::Target::aarch64) return {"-march=armv8-a"};
  if (target == runtime::Target::aarch64_dotprod) return {"-march=armv8.2-a+dotprod"};
  std::vector<std::string> flags = {"-march=" + std::string(to_string(without_dot_products(target))),
                                    "-mprefer-vector-width=512"};
  // The few CPUs with AVX2 that lack this prefetch ignore it.
  if (target != runtime::Target::x86_64) flags.emplace_back("-mprfchw");
  if (target == runtime::Target::x86_64_v4_vnni) flags.emplace_back("-mavx512vnni");
  return flags;
}

// On aarch64, GCC's early scheduling hoists a tile's loads until its sums no longer fit in registers.
inline std::vector<std::string> gcc_flags() { return {"-fno-schedule-insns"}; }

}  // namespace wootz::codegen
