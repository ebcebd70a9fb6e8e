#pragma once

#include <istream>
#include <string>

#include "base/format.hpp"

namespace wootz {

inline constexpr const char* control_group_membership = "/proc/self/cgroup";
inline constexpr const char* control_group_root = "/sys/fs/cgroup";

// Calls visit(folder) for each control group, of version 1 or 2, in which a controller such as "cpu" may
// limit this process. `membership` reads as control_group_membership does, and `root` is where the groups are
// mounted. A folder need not exist.
template <class Visit>
void for_each_control_group(std::string_view controller, std::istream& membership, std::string_view root,
                            const Visit& visit) {
  std::string number;
  std::string controllers;  // Empty for version 2.
  std::string group;
  while (std::getline(membership, number, ':') && std::getline(membership, controllers, ':') &&
         std::getline(membership, group)) {
    if (!controllers.empty() &&
        fmt::format(",{},", controllers).find(fmt::format(",{},", controller)) == std::string::npos)
      continue;
    // A parent's limit binds too, and a container sees its own group as the root.
    for (size_t end = group.size(); end != std::string::npos; end = group.rfind('/')) {
      group.resize(end);
      visit(fmt::format("{}/{}{}", root, controllers, group));
    }
  }
}

}  // namespace wootz
