#include "runtime/cpu/thread_count.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <cstdlib>
#include <fstream>
#include <map>
#include <sstream>

#include "base/control_groups.hpp"
#include "base/failure.hpp"

namespace wootz::runtime {
namespace {

std::atomic<int> chosen_count = 0;  // 0 until it is first needed or set.
thread_local int own_count = 0;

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

int within_quota(int count) {
  const std::optional<int> quota = cgroup_cpu_quota(read_text(control_group_membership), control_group_root);
  return std::clamp(count, 1, quota.value_or(max_threads));
}

std::vector<int> allowed_cpus() {
  cpu_set_t affinity;
  const bool is_known = sched_getaffinity(0, sizeof affinity, &affinity) == 0;
  const int end = is_known ? CPU_SETSIZE : static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN));
  std::vector<int> cpus;
  for (int cpu = 0; cpu < end; ++cpu) {
    if (!is_known || CPU_ISSET(cpu, &affinity)) cpus.push_back(cpu);
  }
  return cpus;
}

// Whether a list such as "0-3,8" has the CPU.
bool lists(const std::string& list, int cpu) {
  std::istringstream ranges(list);
  for (int first = 0; ranges >> first; ranges.ignore()) {
    int last = first;
    if (ranges.peek() == '-') ranges.ignore() >> last;
    if (first <= cpu && cpu <= last) return true;
  }
  return false;
}

int default_count() {
  const char* variable = std::getenv("WOOTZ_THREADS");
  const std::string_view text = variable != nullptr ? variable : "";
  // Threads of one core share its vector units, and every step waits for its slowest thread.
  if (text.empty()) return within_quota(performance_cores(allowed_cpus(), "/sys/devices"));

  int count = 0;
  const char* end = std::from_chars(text.data(), text.data() + text.size(), count).ptr;
  if (end == text.data() + text.size() && count >= 1 && count <= max_threads) return count;
  fail(Failure::Kind::bad_call, "WOOTZ_THREADS must be a number from 1 to {}, but is '{}'", max_threads,
       escaped(text));
}

}  // namespace

int usable_cpus() { return within_quota(static_cast<int>(allowed_cpus().size())); }

int performance_cores(const std::vector<int>& cpus, const std::string& devices) {
  const std::string intel_performance_cpus = read_text(devices + "/cpu_core/cpus");  // Only if it is hybrid.
  const auto is_performance = [&](int cpu) { return lists(intel_performance_cpus, cpu); };
  const bool has_performance = std::ranges::any_of(cpus, is_performance);

  // A core goes by the list of its CPUs. Its capacity is its speed, where cores differ as in big.LITTLE.
  std::map<std::string, int64_t> capacities;
  int64_t highest = 0;
  for (const int cpu : cpus) {
    if (has_performance && !is_performance(cpu)) continue;
    const std::string folder = fmt::format("{}/system/cpu/cpu{}", devices, cpu);
    const std::string siblings = read_text(folder + "/topology/thread_siblings_list");
    int64_t& capacity = capacities[siblings.empty() ? folder : siblings];
    std::ifstream(folder + "/cpu_capacity") >> capacity;
    highest = std::max(highest, capacity);
  }
  return static_cast<int>(
      std::ranges::count_if(capacities, [&](const auto& core) { return 4 * core.second >= 3 * highest; }));
}

int thread_count() {
  if (own_count != 0) return own_count;
  if (int unset = 0; chosen_count == unset) chosen_count.compare_exchange_strong(unset, default_count());
  return chosen_count;
}

void check_thread_count(int64_t count) {
  require(count >= 1 && count <= max_threads, "the number of threads must be from 1 to {}, not {}",
          max_threads, count);
}

void set_thread_count(int64_t count) {
  check_thread_count(count);
  chosen_count = static_cast<int>(count);
}

OwnThreadCount::OwnThreadCount(int count) : previous_(own_count) {
  if (count != 0) check_thread_count(count);
  own_count = count;
}

OwnThreadCount::~OwnThreadCount() { own_count = previous_; }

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
