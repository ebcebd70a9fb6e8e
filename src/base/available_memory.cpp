#include "base/available_memory.hpp"

#include <sys/resource.h>

#include <algorithm>
#include <fstream>

#include "base/control_groups.hpp"

namespace wootz {
namespace {

uint64_t of_machine() {
  uint64_t bytes = 0;
  std::ifstream info("/proc/meminfo");
  for (std::string line; std::getline(info, line);) {
    if (line.starts_with("MemAvailable:") || line.starts_with("SwapFree:"))
      bytes += std::stoull(line.substr(line.find(':') + 1)) * 1024;
  }
  return bytes > 0 ? bytes : UINT64_MAX;
}

// What a version of control groups calls its files, and the rows of memory.stat that are cached files.
struct GroupNames {
  const char* limit;
  const char* use;
  std::string_view cached_files[2];
};
constexpr GroupNames group_versions[] = {
    {"/memory.max", "/memory.current", {"active_file", "inactive_file"}},
    {"/memory.limit_in_bytes", "/memory.usage_in_bytes", {"total_active_file", "total_inactive_file"}}};

uint64_t of_group(const std::string& folder, const GroupNames& names) {
  uint64_t limit = 0;
  if (!(std::ifstream(folder + names.limit) >> limit)) return UINT64_MAX;
  uint64_t used = 0;
  std::ifstream(folder + names.use) >> used;
  // Cached files count as used, but the system drops them to make room.
  std::ifstream statistics(folder + "/memory.stat");
  std::string row;
  for (uint64_t bytes = 0; statistics >> row >> bytes;) {
    if (std::ranges::count(names.cached_files, row) > 0) used -= std::min(bytes, used);
  }
  return limit - std::min(used, limit);
}

}  // namespace

uint64_t available_in_control_groups(std::istream& membership, std::string_view root) {
  uint64_t least = UINT64_MAX;
  for_each_control_group("memory", membership, root, [&](const std::string& folder) {
    for (const GroupNames& names : group_versions) least = std::min(least, of_group(folder, names));
  });
  return least;
}

uint64_t available_memory() {
  rlimit data = {RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(RLIMIT_DATA, &data);
  std::ifstream membership(control_group_membership);
  return std::min(
      {of_machine(), available_in_control_groups(membership, control_group_root), uint64_t{data.rlim_cur}});
}

}  // namespace wootz
