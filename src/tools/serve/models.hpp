#pragma once

#include <list>

#include "base/replaceable.hpp"
#include "tools/serve/metrics.hpp"
#include "tools/serve/running_model.hpp"

namespace wootz::serve {

// Where the server's model comes from. Nothing that a client sends reaches it.
struct ModelSource {
  // Called at the start, and on a thread of its own for each reload. It may throw once the server is
  // stopping.
  std::function<NamedModel(const std::stop_token& stop)> load;
  // Is told the outcome of each reload, on that thread.
  std::function<void(std::string_view message)> log;
};

// The model that new requests get, and the replaced ones that earlier requests still use. Models are loaded
// and unloaded on threads of their own, so no request waits for either. Any number of threads may use it.
class Models {
 public:
  // Is given the cause of a failure, or nothing. It must be quick.
  using OnReload = std::function<void(const std::optional<std::string>& failure)>;

  explicit Models(ModelSource source);
  // Waits for all requests to let go of their models.
  ~Models();

  std::shared_ptr<RunningModel> current() const { return current_.current(); }
  // Asks for a load that begins after this call. All who ask during one load share the next.
  void reload(const std::weak_ptr<OnReload>& on_reload = {});
  ModelMetrics metrics() const;

 private:
  struct Slot {
    explicit Slot(NamedModel loaded) : running(std::move(loaded)) {}

    RunningModel running;
    bool is_used = true;
  };

  std::shared_ptr<RunningModel> start(NamedModel loaded);
  void serve_reloads(const std::stop_token& stop);
  // Gives the cause of a failure.
  std::optional<std::string> replace_current(const std::stop_token& stop);
  void unload_unused(const std::stop_token& stop);

  ModelSource source_;
  mutable std::mutex mutex_;  // Guards the members down to `waiting_`.
  std::condition_variable_any changed_;
  std::list<Slot> slots_;
  ModelMetrics metrics_;  // Its engine's totals are those of the unloaded models.
  bool wants_reload_ = false;
  std::vector<std::weak_ptr<OnReload>> waiting_;

  Replaceable<RunningModel> current_;
  std::jthread unloader_;
  std::jthread loader_;
};

}  // namespace wootz::serve
