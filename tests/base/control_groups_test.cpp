#include "base/control_groups.hpp"

#include <gmock/gmock.h>

#include <sstream>

namespace wootz {
namespace {

using testing::ElementsAre;

std::vector<std::string> folders(std::string_view controller, const std::string& membership) {
  std::vector<std::string> found;
  std::istringstream lines(membership);
  for_each_control_group(controller, lines, "/root",
                         [&](const std::string& folder) { found.push_back(folder); });
  return found;
}

// The lines are as cgroups(7) describes them.
TEST(ControlGroups, AreAGroupAndItsParentsInEitherVersion) {
  EXPECT_THAT(folders("memory", "0::/pod/job\n"), ElementsAre("/root//pod/job", "/root//pod", "/root/"));
  const std::string version1 = "5:cpuset:/a\n4:memory:/slurm/job\n2:cpu,cpuacct:/b\n";
  EXPECT_THAT(folders("memory", version1),
              ElementsAre("/root/memory/slurm/job", "/root/memory/slurm", "/root/memory"));
  EXPECT_THAT(folders("cpu", version1), ElementsAre("/root/cpu,cpuacct/b", "/root/cpu,cpuacct"));
}

}  // namespace
}  // namespace wootz
