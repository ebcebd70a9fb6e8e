#include "runtime/thread_count.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <cstdlib>
#include <fstream>
#include <sstream>

#include "base/control_groups.hpp"
#include "base/failure.hpp"

namespace wootz::runtime {
namespace {

std::atomic<int> chosen_count = 0;  // 0 until it is first needed or set.

// Empty when the file is missing.
std::string read_text(const std::string& path) {
  std::string text;
  std::getline(std::ifstream(path), text, '\0');
  return text;
}

// Version 2 keeps quota and period in one file, version 1 in two. They spell "no limit" as "max" and -1.
std::optional<int> quota_of_group(const std::string& folder) {
  std::istringstream text(read_text(folder + "/cpu.max") + read_text(folder + "/cpu.cfs_quota_us") +
                          read_text(folder + "/cpu.cfs_period_us"));
  int64_t quota = 0;
  int64_t period = 0;
  if (!(text >> quota >> period) || quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(std::min<int64_t>((quota - 1) / period + 1, max_threads));
}

int default_count() {
  const char* variable = std::getenv("WOOTZ_THREADS");
  const std::string_view text = variable != nullptr ? variable : "";
  if (text.empty()) return usable_cpus();

  int count = 0;
  const char* end = std::from_chars(text.data(), text.data() + text.size(), count).ptr;
  if (end == text.data() + text.size() && count >= 1 && count <= max_threads) return count;
  fail(Failure::Kind::bad_call, "WOOTZ_THREADS must be a number from 1 to {}, but is '{}'", max_threads,
       escaped(text));
}

}  // namespace

int usable_cpus() {
  cpu_set_t affinity;
  const int cpus = sched_getaffinity(0, sizeof affinity, &affinity) == 0
                       ? CPU_COUNT(&affinity)
                       : static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN));
  const std::optional<int> quota = cgroup_cpu_quota(read_text(control_group_membership), control_group_root);
  return std::clamp(cpus, 1, quota.value_or(max_threads));
}

int thread_count() {
  if (int unset = 0; chosen_count == unset) chosen_count.compare_exchange_strong(unset, default_count());
  return chosen_count;
}

void set_thread_count(int64_t count) {
  require(count >= 1 && count <= max_threads, "the number of threads must be from 1 to {}, not {}",
          max_threads, count);
  chosen_count = static_cast<int>(count);
}

std::optional<int> cgroup_cpu_quota(const std::string& membership, const std::string& root) {
  std::optional<int> tightest;
  std::istringstream lines(membership);
  for_each_control_group("cpu", lines, root, [&](const std::string& folder) {
    const std::optional<int> quota = quota_of_group(folder);
    if (quota && (!tightest || quota < tightest)) tightest = quota;
  });
  return tightest;
}

}  // namespace wootz::runtime
