#pragma once

#include <cstdint>

namespace wootz::runtime {

// Independent tasks, numbered from 0.
class Work {
 public:
  // Runs tasks [begin, end). Calls that overlap in time have different values of `thread`. If `follows`, the
  // last that this thread ran was task `begin - 1` of this run.
  virtual void run(int thread, int64_t begin, int64_t end, bool follows) const noexcept = 0;

 protected:
  ~Work() = default;
};

class Team;

// The use of the process's worker threads for one model call. They spin while a lease exists, so that handing
// them work costs a few cache misses, and fall asleep shortly after it ends. The child of a fork starts its
// own.
class TeamLease {
 public:
  // Never waits: when the workers are in use or not wanted, the calling thread works alone.
  explicit TeamLease(bool wants_workers);
  TeamLease(const TeamLease&) = delete;
  TeamLease& operator=(const TeamLease&) = delete;
  ~TeamLease();

  // Including the calling thread, which is number 0.
  int threads() const;

  // Returns when every task is done. Each thread starts on its own equal, contiguous share, in increasing
  // order, and then helps the others from the far end of theirs.
  void run(const Work& work, int64_t tasks) const;

 private:
  Team* team_ = nullptr;
};

}  // namespace wootz::runtime
