#include "tools/serve/models.hpp"

#include <malloc.h>

#include "tools/serve/backend.hpp"
#include "tools/serve/limits.hpp"

namespace wootz::serve {

Models::Models(ModelSource source)
    : source_(std::move(source)),
      current_(start(source_.load({}))),
      unloader_([this](const std::stop_token& stop) { unload_unused(stop); }),
      loader_([this](const std::stop_token& stop) { serve_reloads(stop); }) {}

Models::~Models() {
  loader_ = {};
  unloader_ = {};
  for (Slot& slot : slots_) slot.running.stop();
  current_.replace(nullptr);
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return std::ranges::none_of(slots_, &Slot::is_used); });
}

void Models::reload(const std::weak_ptr<OnReload>& on_reload) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(waiting_, [](const std::weak_ptr<OnReload>& each) { return each.expired(); });
  waiting_.push_back(on_reload);
  wants_reload_ = true;
  changed_.notify_all();
}

ModelMetrics Models::metrics() const {
  const std::scoped_lock lock(mutex_);
  ModelMetrics metrics = metrics_;
  for (const Slot& slot : slots_) metrics.add_loaded(slot.running.metrics());
  return metrics;
}

// The last user only marks the model. It may be the I/O thread, which must not wait, or the model's own.
std::shared_ptr<RunningModel> Models::start(NamedModel loaded) {
  std::list<Slot> started;
  Slot& slot = started.emplace_back(std::move(loaded));
  {
    const std::scoped_lock lock(mutex_);
    slots_.splice(slots_.end(), started);
    ++metrics_.loaded;
  }
  const auto mark_unused = [this, &slot](RunningModel*) {
    const std::scoped_lock lock(mutex_);
    slot.is_used = false;
    changed_.notify_all();
  };
  return {&slot.running, mark_unused};
}

void Models::serve_reloads(const std::stop_token& stop) {
  const auto may_load = [&] { return wants_reload_ && metrics_.loaded < limits::loaded_models; };
  for (std::unique_lock lock(mutex_); changed_.wait(lock, stop, may_load) && !stop.stop_requested();) {
    wants_reload_ = false;
    const std::vector<std::weak_ptr<OnReload>> waiting = std::exchange(waiting_, {});
    lock.unlock();
    const std::optional<std::string> failure = replace_current(stop);
    source_.log(failure ? "the reload failed, and the old model is still served: " + *failure
                        : "reloaded " + escaped(current()->name()));
    lock.lock();
    ++(failure ? metrics_.failed_reloads : metrics_.reloads);
    metrics_.has_last_reload_failed = failure.has_value();
    for (const std::weak_ptr<OnReload>& each : waiting) {
      if (const std::shared_ptr on_reload = each.lock()) (*on_reload)(failure);
    }
  }
}

std::optional<std::string> Models::replace_current(const std::stop_token& stop) {
  try {
    const language::Role role(current()->model());
    current_.replace(start(role.load_replacement([&] { return source_.load(stop); })));
    return std::nullopt;
  } catch (const std::exception&) {
    return current_refusal(500).what();
  }
}

void Models::unload_unused(const std::stop_token& stop) {
  const auto find_unused = [&] { return std::ranges::find(slots_, false, &Slot::is_used); };
  for (std::unique_lock lock(mutex_);
       changed_.wait(lock, stop, [&] { return find_unused() != slots_.end(); });) {
    const auto slot = find_unused();
    lock.unlock();
    slot->running.stop();  // Its totals are final only now.
    lock.lock();
    metrics_.add_totals(slot->running.metrics());
    std::list<Slot> unused;
    unused.splice(unused.end(), slots_, slot);
    lock.unlock();
    unused.clear();
    malloc_trim(0);
    lock.lock();
    --metrics_.loaded;
    changed_.notify_all();
  }
}

}  // namespace wootz::serve
