#include "api/c/served_model.hpp"

#include <thread>

#include "api/c/status.hpp"
#include "runtime/replacement.hpp"

namespace wootz::capi {

std::shared_ptr<const ModelVersion> ServedModel::current() const {
  const std::scoped_lock lock(mutex_);
  return current_;
}

void ServedModel::replace(std::shared_ptr<const ModelVersion> next) {
  runtime::check_replacement(*current()->model, next->model);
  std::vector<std::unique_ptr<runtime::Context>> retired;
  const std::scoped_lock lock(mutex_);
  retired.resize(contexts_.size());
  current_.swap(next);
  for (size_t i = 0; i < contexts_.size(); ++i) {
    contexts_[i]->is_stale_ = true;
    retired[i] = contexts_[i]->take_if_stale_and_idle();
  }
}

ServedContext::ServedContext(std::shared_ptr<ServedModel> model) : model_(std::move(model)) {
  const std::scoped_lock lock(model_->mutex_);
  model_->contexts_.push_back(this);
}

ServedContext::~ServedContext() {
  std::unique_ptr<runtime::Context> retired;
  const std::scoped_lock lock(model_->mutex_);
  std::erase(model_->contexts_, this);
  retired = take();
}

runtime::Context& ServedContext::enter() {
  require_call(!is_in_use_.exchange(true),
               "the context is in use by another call; give each thread a context of its own");
  try {
    if (is_stale_) renew();
  } catch (...) {
    is_stale_ = true;
    leave();
    throw;
  }
  return *context_;
}

void ServedContext::leave() noexcept {
  // A fence would add a tenth to the quickest calls. Without one, this and a replacement in the same few
  // nanoseconds may miss each other, which only leaves the old version for the next call to free.
  is_in_use_.store(false, std::memory_order_release);
  if (!is_stale_) return;
  std::unique_ptr<runtime::Context> retired;
  const std::scoped_lock lock(model_->mutex_);
  retired = take_if_stale_and_idle();
}

void ServedContext::cancel() noexcept {
  ++cancellers_;
  is_cancelled_ = true;
  if (runtime::Context* context = context_) context->cancel();
  --cancellers_;
}

void ServedContext::withdraw_cancel() {
  await_cancellers();  // One that renew() has already passed on would otherwise be answered twice.
  // In the reverse of cancel()'s order, so that no request is left for a later context alone.
  context_.load()->withdraw_cancel();
  is_cancelled_ = false;
}

void ServedContext::renew() {
  std::shared_ptr<const runtime::Model> model;
  {
    std::unique_ptr<runtime::Context> retired;
    const std::scoped_lock lock(model_->mutex_);
    retired = take();
    model = model_->current_->model;
    is_stale_ = false;
  }
  context_ = new runtime::Context(std::move(model));
  if (is_cancelled_) context_.load()->cancel();
}

std::unique_ptr<runtime::Context> ServedContext::take() {
  std::unique_ptr<runtime::Context> taken(context_.exchange(nullptr));
  await_cancellers();
  return taken;
}

std::unique_ptr<runtime::Context> ServedContext::take_if_stale_and_idle() {
  return is_stale_ && !is_in_use_ ? take() : nullptr;
}

void ServedContext::await_cancellers() const {
  while (cancellers_ > 0) std::this_thread::yield();
}

}  // namespace wootz::capi
