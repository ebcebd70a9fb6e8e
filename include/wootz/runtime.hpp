#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "wootz/error.hpp"
#include "wootz/wootz.h"

// <wootz/wootz.h> with destructors and exceptions. Each function follows the rules of the one that it calls.

namespace wootz {

class WOOTZ_API StatusError : public Error {
 public:
  StatusError(wootz_status status, const char* message) : Error(message), status_(status) {}
  wootz_status status() const { return status_; }

 private:
  wootz_status status_;
};

inline void throw_on_failure(wootz_status status) {
  if (status != WOOTZ_OK) throw StatusError(status, wootz_error_message());
}

// Copies share the loaded package, and are replaced together.
class Model {
 public:
  // Takes ownership of the handle.
  explicit Model(wootz_model* handle) : handle_(handle, wootz_model_release) {}

  static Model load(const std::string& path) {
    wootz_model* handle = nullptr;
    throw_on_failure(wootz_model_load(path.c_str(), &handle));
    return Model(handle);
  }

  static Model load_mapped(const std::string& path) {
    wootz_model* handle = nullptr;
    throw_on_failure(wootz_model_load_mapped(path.c_str(), &handle));
    return Model(handle);
  }

  // The bytes are aligned to 64. They must outlive the model and its contexts, which keep `owner` alive.
  static Model load_memory(std::span<const std::byte> package, std::shared_ptr<const void> owner = nullptr) {
    using Owner = std::shared_ptr<const void>;
    auto kept = std::make_unique<Owner>(std::move(owner));
    const auto release = [](void* argument) { delete static_cast<Owner*>(argument); };
    wootz_model* handle = nullptr;
    throw_on_failure(wootz_model_load_memory(package.data(), package.size(), release, kept.get(), &handle));
    [[maybe_unused]] const Owner* now_the_models = kept.release();
    return Model(handle);
  }

  Model to_device(const wootz_device& device) const {
    wootz_model* placed = nullptr;
    throw_on_failure(wootz_model_to_device(handle(), &device, &placed));
    return Model(placed);
  }

  void replace(const std::string& path) {
    throw_on_failure(wootz_model_replace(handle_.get(), path.c_str()));
  }
  void replace_with(const Model& replacement) {
    throw_on_failure(wootz_model_replace_with(handle_.get(), replacement.handle()));
  }

  std::string device() const {
    const char* name = nullptr;
    throw_on_failure(wootz_model_device(handle(), &name, nullptr));
    return name;
  }

  std::string notice() const {
    const char* notice = nullptr;
    throw_on_failure(wootz_model_device(handle(), nullptr, &notice));
    return notice;
  }

  void verify() const { throw_on_failure(wootz_model_verify(handle())); }

  std::span<const wootz_entry> entries() const { return list(wootz_model_entries); }
  std::span<const wootz_state> states() const { return list(wootz_model_states); }
  uint32_t find_entry(const std::string& name) const { return find(wootz_model_find_entry, name); }
  uint32_t find_state(const std::string& name) const { return find(wootz_model_find_state, name); }

  const wootz_model* handle() const { return handle_.get(); }

 private:
  template <class Item>
  std::span<const Item> list(wootz_status (*function)(const wootz_model*, const Item**, uint32_t*)) const {
    const Item* items = nullptr;
    uint32_t count = 0;
    throw_on_failure(function(handle(), &items, &count));
    return {items, count};
  }

  uint32_t find(decltype(wootz_model_find_entry)* function, const std::string& name) const {
    uint32_t index = 0;
    throw_on_failure(function(handle(), name.c_str(), &index));
    return index;
  }

  std::shared_ptr<wootz_model> handle_;
};

class Context {
 public:
  explicit Context(const Model& model) : model_(model) {
    wootz_context* handle = nullptr;
    throw_on_failure(wootz_context_create(model.handle(), &handle));
    handle_.reset(handle);
  }

  const Model& model() const { return model_; }

  std::vector<wootz_layout> output_layouts(uint32_t entry, std::span<const wootz_input> inputs) {
    std::vector<wootz_layout> layouts(output_count(entry));
    throw_on_failure(wootz_context_output_layouts(handle(), entry, inputs.data(), count(inputs),
                                                  layouts.data(), count(layouts)));
    return layouts;
  }

  std::vector<wootz_layout> last_output_layouts(uint32_t entry) {
    std::vector<wootz_layout> layouts(output_count(entry));
    throw_on_failure(wootz_context_last_output_layouts(handle(), entry, layouts.data(), count(layouts)));
    return layouts;
  }

  void run(uint32_t entry, std::span<const wootz_input> inputs, std::span<const wootz_output> outputs) {
    throw_on_failure(
        wootz_context_run(handle(), entry, inputs.data(), count(inputs), outputs.data(), count(outputs)));
  }

  void run_on_stream(uint32_t entry, std::span<const wootz_input> inputs,
                     std::span<const wootz_output> outputs, void* stream) {
    throw_on_failure(wootz_context_run_on_stream(handle(), entry, inputs.data(), count(inputs),
                                                 outputs.data(), count(outputs), stream));
  }

  void cancel() noexcept { wootz_context_cancel(handle()); }
  void withdraw_cancel() { throw_on_failure(wootz_context_withdraw_cancel(handle())); }

  void read_state(uint32_t state, std::span<std::byte> data, uint64_t offset = 0) {
    throw_on_failure(wootz_context_read_state(handle(), state, offset, data.data(), data.size()));
  }
  void write_state(uint32_t state, std::span<const std::byte> data, uint64_t offset = 0) {
    throw_on_failure(wootz_context_write_state(handle(), state, offset, data.data(), data.size()));
  }
  void reset_state() { throw_on_failure(wootz_context_reset_state(handle())); }
  void copy_state_from(Context& other) {
    throw_on_failure(wootz_context_copy_state(handle(), other.handle()));
  }

  wootz_context* handle() noexcept { return handle_.get(); }

 private:
  struct Release {
    void operator()(wootz_context* handle) const { wootz_context_release(handle); }
  };

  uint32_t output_count(uint32_t entry) const {
    const std::span<const wootz_entry> entries = model_.entries();
    return entry < entries.size() ? entries[entry].output_count : 0;
  }

  template <class Items>
  static uint32_t count(const Items& items) {
    return static_cast<uint32_t>(items.size());
  }

  Model model_;
  std::unique_ptr<wootz_context, Release> handle_;
};

}  // namespace wootz
