#include "runtime/cpu/cpu_features.hpp"

#ifdef __x86_64__
#include <cpuid.h>
#else
#include <sys/auxv.h>
#endif

namespace wootz::runtime {

#ifdef __x86_64__

namespace {

struct FeatureWords {
  unsigned basic = 0;
  unsigned extended = 0;
  unsigned structured = 0;
  unsigned more_structured = 0;
  unsigned saved_state = 0;  // XCR0: the registers that the operating system saves.
};

FeatureWords read_feature_words() {
  FeatureWords words;
  unsigned unused = 0;
  __get_cpuid(1, &unused, &unused, &words.basic, &unused);
  __get_cpuid(0x80000001, &unused, &unused, &words.extended, &unused);
  __get_cpuid_count(7, 0, &unused, &words.structured, &words.more_structured, &unused);
  if ((words.basic & bit_OSXSAVE) != 0) {  // Without it, asking is itself an illegal instruction.
    asm volatile("xgetbv" : "=a"(words.saved_state), "=d"(unused) : "c"(0));
  }
  return words;
}

struct Feature {
  Target needed_from;
  unsigned FeatureWords::* word;
  unsigned bits;
  std::string_view name;
};

// The levels of the x86-64 psABI.
constexpr Feature features[] = {
    {Target::x86_64_v3, &FeatureWords::basic, bit_SSE3, "SSE3"},
    {Target::x86_64_v3, &FeatureWords::basic, bit_SSSE3, "SSSE3"},
    {Target::x86_64_v3, &FeatureWords::basic, bit_SSE4_1, "SSE4.1"},
    {Target::x86_64_v3, &FeatureWords::basic, bit_SSE4_2, "SSE4.2"},
    {Target::x86_64_v3, &FeatureWords::basic, bit_POPCNT, "POPCNT"},
    {Target::x86_64_v3, &FeatureWords::basic, bit_CMPXCHG16B, "CMPXCHG16B"},
    {Target::x86_64_v3, &FeatureWords::extended, bit_LAHF_LM, "LAHF"},
    {Target::x86_64_v3, &FeatureWords::basic, bit_AVX, "AVX"},
    {Target::x86_64_v3, &FeatureWords::structured, bit_AVX2, "AVX2"},
    {Target::x86_64_v3, &FeatureWords::basic, bit_FMA, "FMA"},
    {Target::x86_64_v3, &FeatureWords::basic, bit_F16C, "F16C"},
    {Target::x86_64_v3, &FeatureWords::structured, bit_BMI, "BMI1"},
    {Target::x86_64_v3, &FeatureWords::structured, bit_BMI2, "BMI2"},
    {Target::x86_64_v3, &FeatureWords::extended, bit_LZCNT, "LZCNT"},
    {Target::x86_64_v3, &FeatureWords::basic, bit_MOVBE, "MOVBE"},
    {Target::x86_64_v3, &FeatureWords::saved_state, 0x06, "the operating system's support for AVX"},
    {Target::x86_64_v4, &FeatureWords::structured, bit_AVX512F, "AVX-512F"},
    {Target::x86_64_v4, &FeatureWords::structured, bit_AVX512BW, "AVX-512BW"},
    {Target::x86_64_v4, &FeatureWords::structured, bit_AVX512CD, "AVX-512CD"},
    {Target::x86_64_v4, &FeatureWords::structured, bit_AVX512DQ, "AVX-512DQ"},
    {Target::x86_64_v4, &FeatureWords::structured, bit_AVX512VL, "AVX-512VL"},
    {Target::x86_64_v4, &FeatureWords::saved_state, 0xe0, "the operating system's support for AVX-512"},
    {Target::x86_64_v4_vnni, &FeatureWords::more_structured, bit_AVX512VNNI, "AVX-512 VNNI"},
};

}  // namespace

std::vector<std::string_view> missing_features(Target target) {
  static const FeatureWords words = read_feature_words();
  std::vector<std::string_view> missing;
  for (const auto& [needed_from, word, bits, name] : features) {
    // An operating system is not to blame for registers that the CPU does not have.
    if (word == &FeatureWords::saved_state && !missing.empty()) continue;
    if (needed_from <= target && (words.*word & bits) != bits) missing.push_back(name);
  }
  return missing;
}

// AMD's cores with AVX-512. A Zen 4 decodes a quarter faster that way, and a Zen 2 more slowly.
bool likes_one_stream() {
  static const bool likes = [] {
    unsigned vendor = 0;
    __get_cpuid_max(0, &vendor);
    return vendor == signature_AMD_ebx && host_runs(Target::x86_64_v4);
  }();
  return likes;
}

#else

// Every aarch64 CPU that runs Linux has NEON.
std::vector<std::string_view> missing_features(Target target) {
  if (target == Target::aarch64_dotprod && (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) == 0)
    return {"NEON dot products"};
  return {};
}

bool likes_one_stream() { return false; }

#endif

}  // namespace wootz::runtime
