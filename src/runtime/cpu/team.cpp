#include "runtime/cpu/team.hpp"

#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <chrono>
#include <climits>
#include <csignal>
#include <thread>
#include <utility>
#include <vector>

#include "runtime/cpu/thread_count.hpp"

namespace wootz::runtime {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto spin_between_yields = 15us;
constexpr auto spin_before_sleep = 80us;
constexpr size_t unshared_bytes = 128;  // CPUs fetch cache lines in pairs.

// Paces a busy wait. A long one offers the core to others, since the awaited thread may be among them.
class Spinner {
 public:
  void pause() {
#ifdef __x86_64__
    __builtin_ia32_pause();
#else
    asm volatile("isb");
#endif
    if (++spins_ % spins_per_clock_read != 0) return;
    now_ = Clock::now();
    if (start_ == Clock::time_point()) start_ = last_yield_ = now_;
    if (now_ - last_yield_ > spin_between_yields) {
      std::this_thread::yield();
      last_yield_ = Clock::now();
    }
  }

  Clock::duration waited() const { return now_ - start_; }

 private:
  static constexpr unsigned spins_per_clock_read = 64;
  unsigned spins_ = 0;
  Clock::time_point start_, last_yield_, now_;
};

// One thread's part of the current work, on a cache line of its own.
//
// The leader assigns a share only when all of its earlier tasks are finished, and others read `work_` and
// `first_` only while they hold an unfinished task. So a thread that was held up needs no notion of which
// step is current: whatever it claims is.
class alignas(unshared_bytes) TaskShare {
 public:
  static constexpr int64_t capacity = UINT32_MAX;

  void assign(const Work& work, int64_t first, uint32_t count) {
    work_ = &work;
    first_ = first;
    unfinished_.store(count, std::memory_order_relaxed);
    unclaimed_.store({0, count}, std::memory_order_release);
  }

  // The owner's side: claims tasks one by one from the front. Returns whether there were any.
  bool run_own(int thread) {
    uint32_t finished = 0;
    for (Range range = unclaimed_.load(std::memory_order_relaxed); range.begin < range.end;) {
      if (!claim(range, {range.begin + 1, range.end})) continue;
      const int64_t task = first_ + range.begin;
      work_->run({thread, task, task + 1, finished > 0, range.begin + 1 == range.end});
      ++finished;
      ++range.begin;
    }
    if (finished > 0) unfinished_.fetch_sub(finished, std::memory_order_release);
    return finished > 0;
  }

  // A helper's side: claims from the back, so few that no one is left waiting long for them.
  bool run_stolen(int thread, uint32_t threads) {
    for (Range range = unclaimed_.load(std::memory_order_relaxed); range.begin < range.end;) {
      const uint32_t count = std::max((range.end - range.begin) / (2 * threads), 1U);
      if (!claim(range, {range.begin, range.end - count})) continue;
      work_->run({thread, first_ + range.end - count, first_ + range.end});
      unfinished_.fetch_sub(count, std::memory_order_release);
      return true;
    }
    return false;
  }

  bool finished() const { return unfinished_.load(std::memory_order_acquire) == 0; }

 private:
  struct alignas(8) Range {
    uint32_t begin;
    uint32_t end;
  };

  // On failure, `seen` becomes what is unclaimed now.
  bool claim(Range& seen, Range rest) {
    return unclaimed_.compare_exchange_weak(seen, rest, std::memory_order_acquire, std::memory_order_relaxed);
  }

  std::atomic<Range> unclaimed_ = Range{0, 0};
  std::atomic<uint32_t> unfinished_ = 0;
  const Work* work_ = nullptr;
  int64_t first_ = 0;
};

// Threads inherit the mask of their creator. Ours must not receive signals meant for the host program.
class SignalsBlocked {
 public:
  SignalsBlocked() {
    sigset_t blocked;
    sigfillset(&blocked);
    for (const int synchronous : {SIGSEGV, SIGBUS, SIGILL, SIGFPE}) sigdelset(&blocked, synchronous);
    pthread_sigmask(SIG_BLOCK, &blocked, &previous_);
  }
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &previous_, nullptr); }

 private:
  sigset_t previous_ = {};
};

}  // namespace

class Team {
 public:
  explicit Team(int threads) : shares_(threads) {
    const SignalsBlocked blocked;
    workers_.reserve(threads - 1);
    try {
      for (int thread = 1; thread < threads; ++thread)
        workers_.emplace_back([this, thread] { serve(thread); });
    } catch (const std::exception&) {
      return;  // The system has no more threads or memory. The shares of the missing ones get stolen.
    }
  }
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;

  ~Team() {
    enter(Phase::dismissed);
    for (std::thread& worker : workers_) worker.join();
  }

  int size() const { return static_cast<int>(shares_.size()); }
  void wake() { enter(Phase::leased); }
  void rest() { phase_.store(Phase::idle, std::memory_order_release); }

  void run(const Work& work, int64_t first, int64_t tasks) {
    const int64_t each = tasks / size();
    const int64_t extra = tasks % size();
    for (int64_t thread = 0; thread < std::min<int64_t>(size(), tasks); ++thread) {
      shares_[thread].assign(work, first + thread * each + std::min(thread, extra),
                             static_cast<uint32_t>(thread < extra ? each + 1 : each));
    }
    shares_[0].run_own(0);
    while (help_another(0)) {
    }
    Spinner spinner;
    for (const TaskShare& share : shares_) {
      while (!share.finished()) spinner.pause();
    }
  }

 private:
  enum class Phase : uint32_t { idle, leased, dismissed };

  bool help_another(int thread) {
    for (int distance = 1; distance < size(); ++distance) {
      if (shares_[(thread + distance) % size()].run_stolen(thread, size())) return true;
    }
    return false;
  }

  void serve(int thread) {
    pthread_setname_np(pthread_self(), "wootz-worker");
    fesetmode(FE_DFL_MODE);
    do {
      // Its own share comes first each time round, because the next step may have begun.
      while (shares_[thread].run_own(thread) || help_another(thread)) {
      }
    } while (await_work(thread));
  }

  // Watches only the thread's own share, to leave the other cache lines with their owners.
  bool await_work(int thread) {
    Spinner spinner;
    Clock::duration last_leased = {};
    while (!shares_[thread].run_own(thread)) {
      const Phase phase = phase_.load(std::memory_order_relaxed);
      if (phase == Phase::dismissed) return false;
      if (phase == Phase::leased) last_leased = spinner.waited();
      if (spinner.waited() - last_leased > spin_before_sleep) {
        sleep_while_idle();
        break;
      }
      spinner.pause();
    }
    return true;
  }

  void sleep_while_idle() {
    ++sleepers_;
    syscall(SYS_futex, &phase_, FUTEX_WAIT_PRIVATE, static_cast<uint32_t>(Phase::idle), nullptr);
    --sleepers_;
  }

  void enter(Phase phase) {
    phase_ = phase;
    if (sleepers_ > 0) syscall(SYS_futex, &phase_, FUTEX_WAKE_PRIVATE, INT_MAX);
  }

  std::vector<TaskShare> shares_;
  std::vector<std::thread> workers_;
  std::atomic<Phase> phase_ = Phase::idle;
  std::atomic<int> sleepers_ = 0;
};

namespace {

std::atomic<bool> team_in_use = false;
// Guarded by team_in_use. Never destroyed at exit, when another thread may still be in a call.
Team* shared_team = nullptr;

// The child of a fork has none of the workers, and not the thread that may have been using them.
[[maybe_unused]] const int fork_handler = pthread_atfork(nullptr, nullptr, [] {
  shared_team = nullptr;
  team_in_use = false;
});

}  // namespace

TeamLease::TeamLease(bool wants_workers) {
  const int count = wants_workers ? thread_count() : 1;
  if (count == 1 || team_in_use.exchange(true, std::memory_order_acquire)) return;
  try {
    if (shared_team == nullptr || shared_team->size() != count) {
      delete std::exchange(shared_team, nullptr);
      shared_team = new Team(count);
    }
  } catch (...) {
    team_in_use = false;
    throw;
  }
  team_ = shared_team;
  team_->wake();
}

TeamLease::~TeamLease() {
  if (team_ == nullptr) return;
  team_->rest();
  team_in_use.store(false, std::memory_order_release);
}

int TeamLease::threads() const { return team_ != nullptr ? team_->size() : 1; }

void TeamLease::run(const Work& work, int64_t tasks) const {
  if (team_ == nullptr || tasks <= 1) return work.run({.end = tasks, .ends_share = true});
  for (int64_t first = 0; first < tasks; first += TaskShare::capacity) {
    team_->run(work, first, std::min(tasks - first, TaskShare::capacity));
  }
}

}  // namespace wootz::runtime
