#pragma once

#include <deque>
#include <mutex>

#include "language/engine/engine.hpp"

namespace wootz::language {

// The mailbox between a request's reader and whichever thread runs the steps.
class Job {
 public:
  explicit Job(size_t choices) : unfinished_(choices) {}

  // For the reader. The request stalls while `run_ahead` parts are unread.
  void listen(size_t run_ahead, std::function<void()> notify);
  // Empty if there is none now. It throws the failure, after the parts that came before it.
  std::optional<Reply> pop();
  std::vector<Reply> pop_all();
  // Whether all parts have come.
  bool is_complete() const;
  void abandon();

  // For the scheduler.
  void push(Reply part);
  void fail(std::exception_ptr failure);
  bool is_stalled() const;
  bool is_dropped() const;  // Abandoned or failed.

 private:
  mutable std::mutex mutex_;
  std::deque<Reply> parts_;
  size_t unfinished_;
  size_t run_ahead_ = SIZE_MAX;
  std::function<void()> notify_;
  std::exception_ptr failure_;
  bool is_abandoned_ = false;
};

}  // namespace wootz::language
