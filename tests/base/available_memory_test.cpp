#include "base/available_memory.hpp"

#include <gtest/gtest.h>

#include <sstream>

#include "support/scratch_folder.hpp"

namespace wootz {
namespace {

// The files are those of Documentation/admin-guide/cgroup-v2.rst and cgroup-v1/memory.rst in Linux.
TEST(AvailableMemory, IsAGroupsLimitLessWhatItUsesBesideCachedFiles) {
  const test::ScratchFolder root;
  const auto available = [&](const std::string& membership) {
    std::istringstream lines(membership);
    return available_in_control_groups(lines, root.path());
  };
  std::filesystem::create_directories(root / "pod/job");
  root.add("pod/job/memory.max", "max\n");
  root.add("pod/job/memory.current", "100\n");
  EXPECT_EQ(available("0::/pod/job\n"), UINT64_MAX);
  root.add("pod/memory.max", "8000\n");
  root.add("pod/memory.current", "7000\n");
  root.add("pod/memory.stat", "anon 3000\nfile 4000\nshmem 1500\ninactive_file 2000\nactive_file 500\n");
  EXPECT_EQ(available("0::/pod/job\n"), 3500);
  root.add("pod/job/memory.max", "50\n");
  EXPECT_EQ(available("0::/pod/job\n"), 0);

  std::filesystem::create_directory(root / "memory");
  root.add("memory/memory.limit_in_bytes", "8000\n");
  root.add("memory/memory.usage_in_bytes", "6000\n");
  root.add("memory/memory.stat", "inactive_file 7\ntotal_inactive_file 1000\ntotal_active_file 200\n");
  EXPECT_EQ(available("4:memory:/\n"), 3200);
}

}  // namespace
}  // namespace wootz
