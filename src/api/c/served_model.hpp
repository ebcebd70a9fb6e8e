#pragma once

#include <atomic>

#include "base/fork_safe_mutex.hpp"
#include "runtime/context.hpp"
#include "runtime/package/package.hpp"

// A model that can be replaced, and the contexts that follow it.

namespace wootz::capi {

// One loaded package.
struct ModelVersion {
  std::shared_ptr<const runtime::Model> model;
  Bytes package;
  // As it was loaded. One made by wootz_model_to_device keeps this, and no other's memory on a GPU.
  std::shared_ptr<const runtime::Model> unplaced;

  // How it was loaded, for its replacement.
  runtime::Loading loading = runtime::Loading::copy;
  std::optional<std::string> fingerprint;  // Of linked kernels.
  std::optional<runtime::DeviceRequest> device;
};

class ServedContext;

// Any number of threads may use it.
class ServedModel {
 public:
  explicit ServedModel(std::shared_ptr<const ModelVersion> first) : current_(std::move(first)) {}

  std::shared_ptr<const ModelVersion> current() const;
  // Idle contexts let go of the old version now, and the others as their calls end. After an Error nothing
  // has changed.
  void replace(std::shared_ptr<const ModelVersion> next);

 private:
  friend ServedContext;

  mutable ForkSafeMutex mutex_;
  std::shared_ptr<const ModelVersion> current_;
  std::vector<ServedContext*> contexts_;
};

// A context of whichever version is current when a call begins. Only a call that meets a replacement takes a
// lock.
class ServedContext {
 public:
  explicit ServedContext(std::shared_ptr<ServedModel> model);
  ServedContext(const ServedContext&) = delete;
  ServedContext& operator=(const ServedContext&) = delete;
  ~ServedContext();

  // The result is the caller's until leave(). Throws a Failure if another call has it.
  runtime::Context& enter();
  void leave() noexcept;

  // As those of runtime::Context, but a request outlasts a replacement. The second is for a caller that has
  // entered, who must also call it after a run has answered a request.
  void cancel() noexcept;
  void withdraw_cancel();

 private:
  friend ServedModel;

  void renew();
  // These two need the model's lock. Their results must be destroyed outside it.
  std::unique_ptr<runtime::Context> take();
  std::unique_ptr<runtime::Context> take_if_stale_and_idle();
  void await_cancellers() const;

  std::shared_ptr<ServedModel> model_;
  std::atomic<runtime::Context*> context_ = nullptr;  // Owned.
  // enter() writes the first and then reads the second, and a replacement does the reverse. So at least one
  // of them sees the other.
  std::atomic<bool> is_in_use_ = false;
  std::atomic<bool> is_stale_ = true;
  std::atomic<bool> is_cancelled_ = false;
  std::atomic<int> cancellers_ = 0;  // Within cancel(), which a signal handler may call, so it takes no lock.
};

}  // namespace wootz::capi
