#include "language/engine/job.hpp"

namespace wootz::language {

void Job::listen(size_t run_ahead, std::function<void()> notify) {
  const std::scoped_lock lock(mutex_);
  run_ahead_ = run_ahead;
  notify_ = std::move(notify);
}

std::optional<Reply> Job::pop() {
  const std::scoped_lock lock(mutex_);
  if (parts_.empty() && failure_) std::rethrow_exception(failure_);
  if (parts_.empty()) return std::nullopt;
  Reply part = std::move(parts_.front());
  parts_.pop_front();
  return part;
}

std::vector<Reply> Job::pop_all() {
  const std::scoped_lock lock(mutex_);
  if (parts_.empty() && failure_) std::rethrow_exception(failure_);
  std::vector<Reply> parts(std::move_iterator(parts_.begin()), std::move_iterator(parts_.end()));
  parts_.clear();
  if (failure_ && notify_) notify_();  // The failure is still to be taken.
  return parts;
}

bool Job::is_complete() const {
  const std::scoped_lock lock(mutex_);
  return unfinished_ == 0;
}

void Job::abandon() {
  std::function<void()> notify;  // What it owns is destroyed outside the lock.
  const std::scoped_lock lock(mutex_);
  is_abandoned_ = true;
  notify.swap(notify_);
}

void Job::push(Reply part) {
  const std::scoped_lock lock(mutex_);
  if (is_abandoned_ || failure_) return;
  if (part.ending) --unfinished_;
  parts_.push_back(std::move(part));
  if (parts_.size() == 1 && notify_) notify_();
}

void Job::fail(std::exception_ptr failure) {
  const std::scoped_lock lock(mutex_);
  if (failure_) return;
  failure_ = std::move(failure);
  if (notify_) notify_();
}

bool Job::is_stalled() const {
  const std::scoped_lock lock(mutex_);
  return parts_.size() >= run_ahead_;
}

bool Job::is_dropped() const {
  const std::scoped_lock lock(mutex_);
  return is_abandoned_ || failure_;
}

}  // namespace wootz::language
