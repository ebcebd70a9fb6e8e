#pragma once

#include <set>

#include "base/fork_safe_mutex.hpp"
#include "frontends/trace/cache.hpp"
#include "frontends/trace/lowering.hpp"
#include "wootz/jit.hpp"

namespace wootz::trace {

// What a jitted function keeps between calls. Any number of threads may use it.
class Function {
 public:
  explicit Function(JitOptions options)
      : options_(std::move(options)), device_(runtime::parse_device(options_.device)) {}

  // For a trace that has just begun. Whether a function changes what it has used is nearly always a matter of
  // its code, so it is watched thoroughly only until a call has passed that and found its code in the cache.
  void begin_call() const;
  // Runs the calling thread's trace, which the caller's TraceScope then ends. Gives the number of launches.
  // It calls `before_compile`, if there is one, when it is about to take long.
  int64_t finish_call(const std::function<void()>& before_compile = {});
  // Compiles the calling thread's trace into a package for every CPU of this family, and its GPU if it has
  // one.
  void save(const std::vector<Tensor>& outputs, const Interface& interface, const std::string& path) const;
  // Of the last dump, or empty.
  std::string dump_folder() const;
  // Executable::notice() of the last compile, which is given only once.
  std::string take_notice();
  bool names_gpu() const { return device_.kind == runtime::DeviceRequest::Kind::cuda; }

 private:
  // Compiles if `executable` is null, and dumps if the options say so.
  void compile_and_dump(const Recording& recording, Cache::Reference& executable);

  JitOptions options_;
  runtime::DeviceRequest device_;
  std::atomic<bool> is_settled_ = false;
  mutable ForkSafeMutex mutex_;
  std::set<uint64_t> dumped_;  // The serials of executables.
  mutable std::string dump_folder_;
  std::string notice_;
};

}  // namespace wootz::trace
