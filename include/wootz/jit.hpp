#pragma once

#include <functional>
#include <tuple>

#include "wootz/keep_intermediate.hpp"
#include "wootz/ops.hpp"
#include "wootz/precision.hpp"

// Tracing: operations are recorded and then run together, as fused kernels. Most programs need only jit().

namespace wootz {

namespace trace {
class Function;
class Replay;
}  // namespace trace

struct JitOptions {
  KeepIntermediate keep_intermediate = KeepIntermediate::none;
  std::string dump_dir = {};  // Each dump is a new folder in it. Empty: "wootz-dumps".
  // "auto" is where the tensors are. "cuda" or "cuda:N" takes those on the CPU to a GPU, and the results
  // back.
  std::string device = "auto";
  // bfloat16 or float16. int8 is refused, since it needs weights that never change.
  Precision precision = Precision::none;
};

// While it lives, this thread's work on a GPU goes on this CUstream or cudaStream_t, and not on the default
// stream. Calls may return before that work is done, so borrowed memory must last until the stream is past
// it.
class WOOTZ_API StreamScope {
 public:
  explicit StreamScope(void* stream);
  StreamScope(const StreamScope&) = delete;
  StreamScope& operator=(const StreamScope&) = delete;
  ~StreamScope();

 private:
  void* outer_;
};

class TraceHandle;

// These concern the calling thread alone. Traces do not nest.
WOOTZ_API void begin_trace(SourceLine line = SourceLine::here());
// Compiles the trace, unless the cache has it, and runs it once. Every tensor that the caller still holds
// then has the value that it would have had without a trace. The trace is over even if this throws.
WOOTZ_API TraceHandle end_trace(const JitOptions& options = {});
// Discards the trace, if there is one. Its updates never happen, and the tensors that it made cannot be used.
WOOTZ_API void abort_trace() noexcept;
WOOTZ_API bool is_tracing() noexcept;

// A finished trace, which keeps its code and its tensors alive. One thread at a time may use it.
class WOOTZ_API TraceHandle {
 public:
  // Empty, as one is after a move. Everything but empty() then throws Error.
  TraceHandle();
  TraceHandle(TraceHandle&& other) noexcept;
  TraceHandle& operator=(TraceHandle&& other) noexcept;
  ~TraceHandle();

  bool empty() const { return replay_ == nullptr; }

  // Runs the trace again, on what its inputs hold now, into the same outputs.
  void execute();
  // Replaces inputs and outputs, all at once, with tensors of the same dtypes, shapes, strides and devices:
  // rebind({{x, next_x}, {y, next_y}}). After an Error nothing has changed.
  void rebind(const std::vector<std::pair<Tensor, Tensor>>& replacements);

  // The tensors from outside that it reads or updates, in the order of first use.
  std::vector<Tensor> inputs() const;
  // Those that it computes and that the caller still held when it ended, in the order of their making.
  std::vector<Tensor> outputs() const;

  // Of its operations, dtypes, shapes, strides, aliasing and device. The same in every process.
  uint64_t signature_hash() const;
  Device device() const;
  // Its operations, not counting views.
  int64_t node_count() const;
  int64_t launch_count() const;
  // Its first operations, as in "silu_mul_add".
  std::string fusion_name() const;
  // Whether the trace cache had its code.
  bool is_cache_hit() const;
  // These two are zero and empty after a hit.
  double compile_us() const;
  const std::string& compile_reason() const;
  // Of the last run, which at first is that of end_trace(). It leaves out what is still on a stream.
  double last_duration_us() const;
  // Where keep_intermediate put its files, or empty.
  const std::string& dump_folder() const;

 private:
  friend TraceHandle end_trace(const JitOptions& options);

  explicit TraceHandle(std::unique_ptr<trace::Replay> replay);
  trace::Replay& replay() const;

  std::unique_ptr<trace::Replay> replay_;
};

// Begins a trace, and discards it unless it has ended before the scope does.
class WOOTZ_API TraceScope {
 public:
  explicit TraceScope(SourceLine line = SourceLine::here());
  TraceScope(const TraceScope&) = delete;
  TraceScope& operator=(const TraceScope&) = delete;
  ~TraceScope();

 private:
  uint64_t trace_;
};

// The code of recent traces, shared by the whole process. Any thread may call these at any time.
namespace trace_cache {

struct Stats {
  int64_t hits = 0;
  int64_t misses = 0;
  int64_t evictions = 0;
  int64_t entries = 0;
  int64_t capacity = 0;
};
WOOTZ_API Stats stats();
// At least 1. It starts at 256.
WOOTZ_API void set_capacity(int64_t entries);
// Drops every entry, and the memory kept for reuse. Handles and running calls keep their code.
WOOTZ_API void clear();

struct Miss {
  std::string place;   // Of the trace's first operation: "model.cpp:12".
  std::string reason;  // "input 1 (first used at model.cpp:12) was [32] and is now [48]"
  double compile_us = 0;
};
// Why the last 64 traces that needed a compile did, oldest first.
WOOTZ_API std::vector<Miss> recent_misses();

}  // namespace trace_cache

// What the templates below are made of. It is not for programs to use, and may change.
namespace detail {

WOOTZ_API std::shared_ptr<trace::Function> make_function(const JitOptions& options);
WOOTZ_API void begin_call(const trace::Function& function);
WOOTZ_API void finish_call(trace::Function& function);
WOOTZ_API Tensor package_input(const Tensor& example);
WOOTZ_API void save_trace(const trace::Function& function, const std::vector<Tensor>& outputs,
                          const std::string& path);

template <class T>
decltype(auto) stand_in(T&& argument) {
  if constexpr (std::same_as<std::remove_cvref_t<T>, Tensor>) {
    return package_input(argument);
  } else if constexpr (std::same_as<std::remove_cvref_t<T>, std::vector<Tensor>>) {
    std::vector<Tensor> inputs;
    for (const Tensor& example : argument) inputs.push_back(package_input(example));
    return inputs;
  } else {
    return std::forward<T>(argument);
  }
}

template <class Result>
void collect(const Result& result, std::vector<Tensor>& tensors) {
  if constexpr (std::same_as<Result, Tensor>) {
    tensors.push_back(result);
  } else if constexpr (requires { result.begin(); }) {
    for (const auto& part : result) collect(part, tensors);
  } else {
    std::apply([&](const auto&... parts) { (collect(parts, tensors), ...); }, result);
  }
}

}  // namespace detail

// What jit() gives. Any number of threads may call it, if they may call the function.
template <class Function>
class Jitted {
 public:
  Jitted(Function function, const JitOptions& options)
      : function_(std::move(function)), state_(detail::make_function(options)) {}

  template <class... Arguments>
  std::invoke_result_t<Function&, Arguments...> operator()(Arguments&&... arguments) const {
    if (is_tracing()) return std::invoke(function_, std::forward<Arguments>(arguments)...);
    const TraceScope scope;
    detail::begin_call(*state_);
    if constexpr (std::is_void_v<std::invoke_result_t<Function&, Arguments...>>) {
      std::invoke(function_, std::forward<Arguments>(arguments)...);
      detail::finish_call(*state_);
    } else {
      decltype(auto) result = std::invoke(function_, std::forward<Arguments>(arguments)...);
      detail::finish_call(*state_);
      return result;
    }
  }

  // Writes a package, without running anything. Its inputs are the arguments that are tensors or vectors of
  // them, at the shapes of these examples, and its outputs are the result: a tensor, or a tuple or container
  // of them. Other tensors become its weights, or its state if the function updates them.
  template <class... Arguments>
  void save(const std::string& path, Arguments&&... examples) const {
    const TraceScope scope;
    // Braces, so that the inputs are made in order.
    std::tuple<decltype(detail::stand_in(examples))...> arguments{detail::stand_in(examples)...};
    std::vector<Tensor> outputs;
    if constexpr (std::is_void_v<decltype(std::apply(function_, arguments))>) {
      std::apply(function_, arguments);
    } else {
      detail::collect(std::apply(function_, arguments), outputs);
    }
    detail::save_trace(*state_, outputs, path);
  }

 private:
  mutable Function function_;
  std::shared_ptr<trace::Function> state_;
};

// Makes each call of a function one trace. The function runs every time, so it may branch on shapes, capture
// tensors and take any arguments; only its operations are put off and fused. Inside a trace it is just
// called.
template <class Function>
Jitted<Function> jit(Function function, const JitOptions& options = {}) {
  return {std::move(function), options};
}

}  // namespace wootz
