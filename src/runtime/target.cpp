#include "runtime/target.hpp"

#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "base/error.hpp"

namespace wootz::runtime {
namespace {

constexpr std::string_view names[] = {"x86-64", "x86-64-v3", "x86-64-v4", "aarch64"};

#ifdef __x86_64__

constexpr Target host_family[] = {Target::x86_64, Target::x86_64_v3, Target::x86_64_v4};

constexpr bool has_all(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

// The levels are those of the x86-64 psABI. XCR0 says which registers the operating system saves.
Target detect_native_target() {
  unsigned unused = 0;
  unsigned basic = 0;
  unsigned extended = 0;
  unsigned structured = 0;
  __get_cpuid(1, &unused, &unused, &basic, &unused);
  __get_cpuid(0x80000001, &unused, &unused, &extended, &unused);
  __get_cpuid_count(7, 0, &unused, &structured, &unused, &unused);

  constexpr unsigned v2 = bit_SSE3 | bit_SSSE3 | bit_SSE4_1 | bit_SSE4_2 | bit_POPCNT | bit_CMPXCHG16B;
  if (!has_all(basic, v2 | bit_AVX | bit_FMA | bit_F16C | bit_MOVBE | bit_OSXSAVE) ||
      !has_all(extended, bit_LAHF_LM | bit_LZCNT) || !has_all(structured, bit_AVX2 | bit_BMI | bit_BMI2)) {
    return Target::x86_64;
  }

  constexpr unsigned ymm_state = 0x06;
  constexpr unsigned zmm_state = 0xe0;
  unsigned xcr0 = 0;
  asm volatile("xgetbv" : "=a"(xcr0), "=d"(unused) : "c"(0));
  if (!has_all(xcr0, ymm_state)) return Target::x86_64;

  constexpr unsigned v4 = bit_AVX512F | bit_AVX512BW | bit_AVX512CD | bit_AVX512DQ | bit_AVX512VL;
  return has_all(xcr0, zmm_state) && has_all(structured, v4) ? Target::x86_64_v4 : Target::x86_64_v3;
}

#elif defined(__aarch64__)

constexpr Target host_family[] = {Target::aarch64};

Target detect_native_target() { return Target::aarch64; }

#else
#error "Wootz runs on x86-64 and aarch64"
#endif

}  // namespace

std::string_view to_string(Target target) { return names[static_cast<size_t>(target)]; }

Target parse_target(std::string_view name) {
  if (name == "native") return native_target();
  std::string known = "native";
  for (size_t i = 0; i < std::size(names); ++i) {
    if (names[i] == name) return static_cast<Target>(i);
    known += fmt::format(", {}", names[i]);
  }
  fail("unknown target '{}'; the targets are {}", escaped(name), known);
}

bool host_runs(Target target) { return host_family[0] <= target && target <= native_target(); }

Target native_target() {
  static const Target target = detect_native_target();
  return target;
}

std::vector<Target> host_family_targets() { return {std::begin(host_family), std::end(host_family)}; }

}  // namespace wootz::runtime
