#include <algorithm>
#include <chrono>

#include "frontends/trace/cache.hpp"
#include "frontends/trace/recorder.hpp"

namespace wootz {
namespace trace {

// What a TraceHandle holds.
class Replay {
 public:
  Recording recording;
  Cache::Reference executable;
  bool is_cache_hit = true;
  trace_cache::Miss miss;
  std::string dump_folder;
  double last_duration_us = 0;

  void find_code() {
    std::optional<trace_cache::Miss> why;
    recording.gather_arguments();
    executable = Cache::instance().find_or_compile(recording, &why);
    is_cache_hit = !why;
    miss = why.value_or(trace_cache::Miss());
  }

  void run_timed(void (Executable::*run)(Recording&, Turn) const) {
    const auto start = std::chrono::steady_clock::now();
    (*executable.*run)(recording, executable.turn());
    last_duration_us =
        std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count();
  }
};

namespace {

bool same_layout(const Body& a, const Body& b) {
  return a.dtype == b.dtype && a.shape == b.shape &&
         ((a.contiguous && b.contiguous) || a.strides == b.strides);
}

// The tensors of a recording that a rebind may replace.
struct Binding {
  Tensor* tensor;
  bool is_written;
};

std::vector<Binding> bindings_of(Recording& recording) {
  std::vector<Binding> bindings;
  for (Recording::Input& input : recording.inputs())
    bindings.push_back({&input.tensor, recording.signature().nodes[input.node].is_written});
  for (Recording::Result& result : recording.results()) bindings.push_back({&result.tensor, true});
  return bindings;
}

// Gives what each binding is to hold.
std::vector<Tensor> replaced(const std::vector<Binding>& bindings,
                             const std::vector<std::pair<Tensor, Tensor>>& replacements) {
  std::vector<Tensor> tensors;
  for (const Binding& binding : bindings) tensors.push_back(*binding.tensor);
  for (const auto& [old_tensor, new_tensor] : replacements) {
    const Body& old_body = Body::of(old_tensor);
    const Body& new_body = Body::of(new_tensor);
    require(new_body.root().state == Body::State::ready, "cannot rebind to {}, which has no value",
            new_tensor);
    require(old_tensor.gpu() == new_tensor.gpu(),
            "cannot rebind {} on {} to one on {}; trace again, or use jit()", old_tensor,
            device_text(old_tensor.gpu()), device_text(new_tensor.gpu()));
    if (!same_layout(old_body, new_body)) {
      fail("cannot rebind {} with strides {} to {} with strides {}; trace again, or use jit()", old_tensor,
           dims_text(old_body.strides), new_tensor, dims_text(new_body.strides));
    }
    const auto is_old = [&](const Body& body) {
      return &body == &old_body || (body.data() == old_body.data() && same_layout(body, old_body));
    };
    bool found = false;
    for (size_t i = 0; i < bindings.size(); ++i) {
      if (!is_old(Body::of(*bindings[i].tensor))) continue;
      require(new_body.writable || !bindings[i].is_written,
              "cannot rebind to {}: the trace writes to it, and it is over read-only memory", new_tensor);
      tensors[i] = new_tensor;
      found = true;
    }
    require(found, "cannot rebind {}, which is not among the handle's inputs() or outputs()", old_tensor);
  }
  return tensors;
}

void check_outputs_apart(const std::vector<Tensor>& tensors, size_t first_output) {
  for (size_t i = first_output; i < tensors.size(); ++i) {
    const TensorView output = Body::of(tensors[i]).elements();
    require(reinterpret_cast<intptr_t>(output.data) % byte_size(output.dtype) == 0,
            "cannot rebind an output to {}, which is not aligned to the size of its elements", tensors[i]);
    for (size_t other = 0; other < i; ++other) {
      require(!may_overlap(output, Body::of(tensors[other]).elements()),
              "cannot rebind: the output {} would share memory with {}; trace an update in place instead",
              tensors[i], tensors[other]);
    }
  }
}

}  // namespace
}  // namespace trace

TraceHandle end_trace(const JitOptions& options) {
  trace::Recording& active = trace::active_recording();
  std::unique_ptr<trace::Replay> replay;
  try {
    require(!active.stays_on_thread(),
            "end_trace() cannot end the trace of a jitted function, which ends when that returns");
    replay = std::make_unique<trace::Replay>();
    std::swap(replay->recording, active);
    replay->recording.watch().verify();
    replay->recording.run_on(runtime::parse_device(options.device));
    replay->recording.narrow_to(options.precision);
    replay->recording.choose_outputs();
    replay->find_code();
    if (options.keep_intermediate != KeepIntermediate::none)
      replay->dump_folder = replay->executable->dump(replay->recording, options);
    replay->run_timed(&trace::Executable::run_first);
  } catch (...) {
    (replay ? replay->recording : active).reset();
    throw;
  }
  return TraceHandle(std::move(replay));
}

TraceHandle::TraceHandle() = default;
TraceHandle::TraceHandle(std::unique_ptr<trace::Replay> replay) : replay_(std::move(replay)) {}
TraceHandle::TraceHandle(TraceHandle&& other) noexcept = default;
TraceHandle& TraceHandle::operator=(TraceHandle&& other) noexcept = default;
TraceHandle::~TraceHandle() = default;

trace::Replay& TraceHandle::replay() const {
  require(!empty(),
          "the TraceHandle is empty: it was default-constructed or moved from; get one from end_trace()");
  return *replay_;
}

void TraceHandle::execute() {
  trace::Replay& state = replay();
  require(!is_tracing(), "a handle cannot be executed inside a trace, which would not record it; use jit()");
  state.run_timed(&trace::Executable::run);
}

void TraceHandle::rebind(const std::vector<std::pair<Tensor, Tensor>>& replacements) {
  trace::Replay& state = replay();
  const std::vector<trace::Binding> bindings = trace::bindings_of(state.recording);
  std::vector<Tensor> tensors = replaced(bindings, replacements);
  trace::check_outputs_apart(tensors, state.recording.inputs().size());
  const auto exchange = [&] {
    for (size_t i = 0; i < bindings.size(); ++i) std::swap(*bindings[i].tensor, tensors[i]);
    state.recording.gather_arguments();
  };
  try {
    exchange();
    // Inputs that now share memory, or no longer do, need other code.
    if (!state.executable->serves(state.recording.signature())) state.find_code();
  } catch (...) {
    exchange();
    throw;
  }
}

std::vector<Tensor> TraceHandle::inputs() const {
  std::vector<Tensor> tensors;
  for (const trace::Recording::Input& input : replay().recording.inputs()) {
    if (!trace::Body::of(input.tensor).is_number) tensors.push_back(input.tensor);
  }
  return tensors;
}

std::vector<Tensor> TraceHandle::outputs() const {
  std::vector<Tensor> tensors;
  for (const trace::Recording::Result& result : replay().recording.results())
    tensors.push_back(result.tensor);
  return tensors;
}

std::string TraceHandle::fusion_name() const {
  constexpr int most_names = 8;
  std::string name;
  int count = 0;
  for (const trace::Node& node : replay().recording.signature().nodes) {
    if (node.is_operation() && ++count <= most_names)
      name += (count > 1 ? "_" : "") + std::string(node.operation.name);
  }
  return count > most_names ? fmt::format("{}_and_{}_more", name, count - most_names) : name;
}

int64_t TraceHandle::node_count() const {
  return std::ranges::count_if(replay().recording.signature().nodes, &trace::Node::is_operation);
}

uint64_t TraceHandle::signature_hash() const { return stable_hash(replay().recording.signature()); }
Device TraceHandle::device() const { return trace::device_of(replay().recording.signature().gpu); }
int64_t TraceHandle::launch_count() const { return replay().executable->launch_count(); }
bool TraceHandle::is_cache_hit() const { return replay().is_cache_hit; }
double TraceHandle::compile_us() const { return replay().miss.compile_us; }
const std::string& TraceHandle::compile_reason() const { return replay().miss.reason; }
double TraceHandle::last_duration_us() const { return replay().last_duration_us; }
const std::string& TraceHandle::dump_folder() const { return replay().dump_folder; }

}  // namespace wootz
