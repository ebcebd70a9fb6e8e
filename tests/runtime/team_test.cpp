#include "runtime/cpu/team.hpp"

#include <gmock/gmock.h>

#include <atomic>
#include <random>
#include <thread>

#include "programs.hpp"
#include "runtime/cpu/thread_count.hpp"
#include "support/error_message.hpp"
#include "support/scratch_folder.hpp"

namespace wootz::runtime {
namespace {

using testing::Each;
using testing::HasSubstr;

class EachTask final : public Work {
 public:
  explicit EachTask(std::function<void(int thread, int64_t task)> action) : action_(std::move(action)) {}
  void run(const Claim& claim) const noexcept override {
    for (int64_t task = claim.begin; task < claim.end; ++task) action_(claim.thread, task);
  }

 private:
  std::function<void(int, int64_t)> action_;
};

// Ends only if `threads` tasks run at once. Returns the first task of each thread.
std::vector<int64_t> meet(int threads, int64_t tasks) {
  std::vector<int64_t> first(threads, -1);
  std::atomic<int> arrived = 0;
  TeamLease(true).run(EachTask([&](int thread, int64_t task) {
                        if (first[thread] >= 0) return;
                        first[thread] = task;
                        for (++arrived; arrived < threads;) std::this_thread::yield();
                      }),
                      tasks);
  return first;
}

TEST(Team, RunsEveryTaskOnceBeforeTheStepEnds) {
  std::mt19937 random(1);
  for (const int threads : {2, 3, 8}) {
    const ThreadCount count(threads);
    const TeamLease team(true);
    for (int step = 0; step < 5000; ++step) {
      std::vector<int> runs(random() % 40);
      team.run(EachTask([&](int /*thread*/, int64_t task) { ++runs[task]; }), std::ssize(runs));
      ASSERT_THAT(runs, Each(1)) << threads << " threads, step " << step;
    }
  }
}

TEST(Team, SaysThatAClaimFollowsOnlyIfItsThreadJustRanTheTaskBefore) {
  struct Watcher final : Work {
    void run(const Claim& claim) const noexcept override {
      if (claim.follows) (last_end[claim.thread] == claim.begin ? right : wrong) += 1;
      last_end[claim.thread] = claim.end;
    }
    mutable std::vector<int64_t> last_end;
    mutable std::atomic<int> right = 0, wrong = 0;
  };
  const ThreadCount count(3);
  const TeamLease team(true);
  Watcher watcher;
  for (int step = 0; step < 5000; ++step) {
    watcher.last_end.assign(3, -1);
    team.run(watcher, step % 40);
  }
  EXPECT_GT(watcher.right, 0);
  EXPECT_EQ(watcher.wrong, 0);
}

TEST(Team, StartsEachThreadOnItsOwnShare) {
  const ThreadCount count(3);
  EXPECT_THAT(meet(3, 31), testing::ElementsAre(0, 11, 21));
}

TEST(Team, TakesOverTheShareOfAThreadThatIsHeldUp) {
  const ThreadCount count(2);
  std::atomic<int> done = 0;
  TeamLease(true).run(EachTask([&](int /*thread*/, int64_t task) {
                        while (task == 50 && done < 99) std::this_thread::yield();
                        ++done;
                      }),
                      100);
  EXPECT_EQ(done, 100);
}

TEST(Team, LetsASecondCallerWorkAlone) {
  const ThreadCount count(2);
  const TeamLease first(true);
  EXPECT_EQ(first.threads(), 2);
  EXPECT_EQ(TeamLease(true).threads(), 1);
}

TEST(Team, SleepsWhenIdleAndWakesAgain) {
  const ThreadCount count(3);
  const auto sleeping_workers = [] {
    int sleeping = 0;
    for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task")) {
      std::string status;
      std::getline(std::ifstream(thread.path() / "stat"), status);
      sleeping += status.find("(wootz-worker) S") != std::string::npos ? 1 : 0;
    }
    return sleeping;
  };
  meet(3, 3);
  for (int look = 0; look < 10000 && sleeping_workers() != 2; ++look) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  EXPECT_EQ(sleeping_workers(), 2);
  EXPECT_THAT(meet(3, 3), testing::ElementsAre(0, 1, 2));
}

TEST(Team, SurvivesAForkWhileInUse) {
  const ThreadCount count(2);
  const TeamLease held(true);
  EXPECT_EXIT(_exit(static_cast<int>(meet(2, 10)[1])), testing::ExitedWithCode(5), "");
}

TEST(ThreadCount, RefusesNonsense) {
  EXPECT_THAT(test::error_message([] { set_thread_count(0); }), HasSubstr("from 1 to 1024, not 0"));
}

TEST(ThreadCount, FindsTheTightestQuota) {
  const test::ScratchFolder root;
  std::filesystem::create_directories(root / "pod/job");
  std::filesystem::create_directories(root / "cpu,cpuacct");
  root.add("cpu.max", "max 100000\n");
  root.add("pod/cpu.max", "250000 100000\n");
  root.add("pod/job/cpu.max", "800000 100000\n");
  root.add("cpu,cpuacct/cpu.cfs_quota_us", "50000\n");
  root.add("cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(cgroup_cpu_quota("0::/\n", root.path()), std::nullopt);
  EXPECT_EQ(cgroup_cpu_quota("0::/pod/job\n", root.path()), 3);
  EXPECT_EQ(cgroup_cpu_quota("3:cpuset:/pod\n2:cpu,cpuacct:/seen/from/outside\n", root.path()), 1);
}

// The files are those of Documentation/ABI/stable/sysfs-devices-system-cpu in Linux.
class Topology : public testing::Test {
 protected:
  void add_core(const std::vector<int>& cpus, const std::string& list, int capacity = 0) const {
    for (const int cpu : cpus) {
      const std::string folder = "system/cpu/cpu" + std::to_string(cpu);
      std::filesystem::create_directories(devices / (folder + "/topology"));
      devices.add(folder + "/topology/thread_siblings_list", list + "\n");
      if (capacity > 0) devices.add(folder + "/cpu_capacity", std::to_string(capacity) + "\n");
    }
  }
  int cores(const std::vector<int>& cpus) const { return performance_cores(cpus, devices.path()); }

  test::ScratchFolder devices;
};

TEST_F(Topology, ThreadsOfOneCoreCountOnce) {
  EXPECT_EQ(cores({0, 1, 2}), 3) << "nothing is known of them";
  add_core({0, 2}, "0,2");
  add_core({1, 3}, "1,3");
  EXPECT_EQ(cores({0, 1, 2, 3}), 2);
  EXPECT_EQ(cores({0, 2}), 1);
  EXPECT_EQ(cores({2, 3}), 2);
}

TEST_F(Topology, IntelsEfficiencyCoresCountOnlyWhereThereAreNoOthers) {
  add_core({0, 1}, "0-1");
  for (const int cpu : {2, 3, 4}) add_core({cpu}, std::to_string(cpu));
  add_core({10, 11}, "10-11");
  add_core({12}, "12");
  std::filesystem::create_directory(devices / "cpu_core");
  devices.add("cpu_core/cpus", "0-1,10-11,12\n");
  EXPECT_EQ(cores({0, 1, 2, 3, 4, 10, 11, 12}), 3);
  EXPECT_EQ(cores({2, 3, 11}), 1);
  EXPECT_EQ(cores({2, 3, 4}), 3);
}

TEST_F(Topology, ArmsLittleCoresCountOnlyWhereThereAreNoOthers) {
  int cpu = 0;
  for (const int capacity : {280, 280, 280, 855, 855, 855, 855, 1024}) {
    add_core({cpu}, std::to_string(cpu), capacity);
    ++cpu;
  }
  EXPECT_EQ(cores({0, 1, 2, 3, 4, 5, 6, 7}), 5);
  EXPECT_EQ(cores({0, 1, 2}), 3);
}

}  // namespace
}  // namespace wootz::runtime
