// How every call into the driver is made: one at a time, with failures turned into results.
#pragma once

#include <cuda.h>
#include <fmt/core.h>

#include <functional>
#include <map>
#include <memory>
#include <string>

namespace standin {

struct Failure {
  CUresult result;
  std::string reason;  // cuGetErrorString tells it.
};

template <class... Values>
void require(bool holds, CUresult otherwise, fmt::format_string<Values...> reason, Values&&... values) {
  if (!holds) throw Failure{otherwise, fmt::format(reason, std::forward<Values>(values)...)};
}

// Runs the body under the driver's lock.
CUresult call(const std::function<void()>& body);

// The objects behind one type of handle. No handle is issued twice, so a stale one is always noticed.
template <class Handle, class Object>
class Handles {
 public:
  Handle add(std::shared_ptr<Object> object) {
    last_ += 16;
    return objects_.emplace(reinterpret_cast<Handle>(last_), std::move(object)).first->first;
  }

  const std::shared_ptr<Object>& at(Handle handle) const {
    const auto found = objects_.find(handle);
    require(found != objects_.end(), CUDA_ERROR_INVALID_HANDLE, "the handle is destroyed or was never valid");
    return found->second;
  }

  void remove(Handle handle) {
    at(handle);
    objects_.erase(handle);
  }

 private:
  std::map<Handle, std::shared_ptr<Object>> objects_;
  uintptr_t last_ = 0;
};

// A program's static destructors may call the driver, so its own state is never destroyed.
template <class T>
T& immortal() {
  static T& object = *new T;
  return object;
}

}  // namespace standin
