#pragma once

#include <set>

#include "base/fork_safe_mutex.hpp"
#include "trace/lowering.hpp"
#include "wootz/jit.hpp"

namespace wootz::trace {

// What a jitted function keeps between calls. Any number of threads may use it.
class Function {
 public:
  explicit Function(JitOptions options) : options_(std::move(options)) {}

  // Runs the calling thread's trace, which the caller's TraceScope then ends. Gives the number of launches.
  // It calls `before_compile`, if there is one, when it is about to take long.
  int64_t finish_call(const std::function<void()>& before_compile = {});
  // Compiles the calling thread's trace into a package for every CPU of this family.
  void save(const std::vector<Tensor>& outputs, const Interface& interface, const std::string& path) const;
  // Of the last dump, or empty.
  std::string dump_folder() const;

 private:
  JitOptions options_;
  mutable ForkSafeMutex mutex_;
  std::set<uint64_t> dumped_;  // The serials of executables.
  mutable std::string dump_folder_;
};

}  // namespace wootz::trace
