#include "base/huge_page_faults.hpp"

#include <gmock/gmock.h>

#include <bit>
#include <fstream>

namespace wootz {
namespace {

using testing::HasSubstr;

// The kernel's flags for the mapping that holds this address: "hg" asks for huge pages, and "nh" for none.
std::string flags_of_mapping(const void* address) {
  std::ifstream mappings("/proc/self/smaps");
  bool holds_it = false;
  for (std::string line; std::getline(mappings, line);) {
    if (holds_it && line.starts_with("VmFlags:")) return line;
    if (line.find(':') > line.find(' '))  // A range of addresses, whose end follows a dash.
      holds_it =
          std::stoull(line.substr(line.find('-') + 1), nullptr, 16) > std::bit_cast<uintptr_t>(address);
  }
  return "";
}

TEST(HugePageFaults, TakesSmallPagesOnlyAfterSlowFaults) {
  using namespace std::chrono_literals;
  const Bytes memory = Bytes::allocate(8 * huge_page_bytes);
  const auto flags_after = [&](int count, std::chrono::microseconds slow) {
    HugePageFaults faults(memory, slow);
    for (int i = 0; i < count; ++i) faults.touch(i * huge_page_bytes);
    return flags_of_mapping(memory.data());
  };
  EXPECT_THAT(flags_after(8, 1h), HasSubstr(" hg"));
  EXPECT_THAT(flags_after(HugePageFaults::slow_faults_allowed, 0s), HasSubstr(" hg"));
  EXPECT_THAT(flags_after(HugePageFaults::slow_faults_allowed + 1, 0s), HasSubstr(" nh"));
  EXPECT_THAT(flags_of_mapping(memory.data()), HasSubstr(" hg"));
}

}  // namespace
}  // namespace wootz
