#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace wootz::runtime {

inline constexpr int max_threads = 1024;

// The CPUs that the process's affinity and control group allow.
int usable_cpus();

// How many threads a call may use, the caller included. Until it is set, this is WOOTZ_THREADS, or else one
// for each performance core that the process's affinity and control group allow.
int thread_count();
// For the whole process, from the next call on. Any thread may set it at any time.
void set_thread_count(int64_t count);
// Throws Error unless it is a number of threads that can be set.
void check_thread_count(int64_t count);

// While it lives, this thread's calls use a number of their own. With 0, they use the process's.
class OwnThreadCount {
 public:
  explicit OwnThreadCount(int count);
  OwnThreadCount(const OwnThreadCount&) = delete;
  OwnThreadCount& operator=(const OwnThreadCount&) = delete;
  ~OwnThreadCount();

 private:
  int previous_;
};

// How many physical cores these logical CPUs are, not counting efficiency cores unless there are no others.
// `devices` is laid out as /sys/devices is.
int performance_cores(const std::vector<int>& cpus, const std::string& devices);

// The tightest CPU quota, rounded up, on the control groups that `membership` lists in the form of
// /proc/self/cgroup. `root` is where they are mounted.
std::optional<int> cgroup_cpu_quota(const std::string& membership, const std::string& root);

}  // namespace wootz::runtime
