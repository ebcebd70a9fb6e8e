#pragma once

#include <cstdint>

namespace wootz::runtime {

// Tasks [begin, end), which one thread has taken. Claims that overlap in time have different threads.
struct Claim {
  int thread = 0;
  int64_t begin = 0;
  int64_t end = 0;
  bool follows = false;     // The last that this thread ran was task `begin - 1` of the same run.
  bool ends_share = false;  // Nothing of its own is left after these.
};

// Independent tasks, numbered from 0.
class Work {
 public:
  virtual void run(const Claim& claim) const noexcept = 0;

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
