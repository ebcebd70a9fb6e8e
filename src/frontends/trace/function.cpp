#include "frontends/trace/function.hpp"

#include "compiler/compile.hpp"
#include "frontends/trace/gpu_runner.hpp"
#include "frontends/trace/recorder.hpp"
#include "runtime/package/package.hpp"

namespace wootz {
namespace trace {

void Function::begin_call() const {
  Recording& recording = active_recording();
  recording.stay_on_thread();
  if (is_settled_.load(std::memory_order_relaxed)) recording.watch().set_level(Watch::Level::quick);
}

int64_t Function::finish_call(const std::function<void()>& before_compile) {
  Recording& recording = active_recording();
  recording.watch().verify();
  if (device_.kind != runtime::DeviceRequest::Kind::automatic) recording.run_on(device_);
  if (options_.precision != Precision::none) recording.narrow_to(options_.precision);
  recording.choose_outputs();
  recording.gather_arguments();
  Cache::Reference executable = Cache::instance().find(recording);
  if (!executable || recording.watch().level() == Watch::Level::thorough)
    is_settled_.store(static_cast<bool>(executable), std::memory_order_relaxed);
  if (!executable || options_.keep_intermediate != KeepIntermediate::none) {
    if (before_compile) before_compile();
    compile_and_dump(recording, executable);
  }
  executable->run_first(recording, executable.turn());
  return executable->launch_count();
}

[[gnu::noinline]] void Function::compile_and_dump(const Recording& recording, Cache::Reference& executable) {
  if (!executable) {
    executable = Cache::instance().find_or_compile(recording);
    const std::scoped_lock lock(mutex_);
    notice_ = executable->notice();
  }
  if (options_.keep_intermediate == KeepIntermediate::none) return;
  const std::scoped_lock lock(mutex_);
  if (!dumped_.contains(executable->serial())) dump_folder_ = executable->dump(recording, options_);
  dumped_.insert(executable->serial());
}

void Function::save(const std::vector<Tensor>& outputs, const Interface& interface,
                    const std::string& path) const {
  runtime::require_package_name(path);
  AtomicFile file(path);  // First, so that a bad path costs no wait.
  Recording& recording = active_recording();
  const SourceLine line = recording.lines().empty() ? SourceLine() : recording.lines().back();
  std::vector<NodeIndex> nodes;
  for (const Tensor& output : outputs) {
    check_usable(output, line);
    nodes.push_back(recording.node_of(output, line));
  }
  recording.watch().verify();
  recording.run_on(device_);
  recording.narrow_to(options_.precision);
  recording.gather_arguments();

  ir::Module module;
  module.entries.push_back(lower_for_package(recording, nodes, interface));
  const compiler::Compiled compiled =
      compiler::compile(std::move(module), {.targets = runtime::host_family_targets(),
                                            .cuda_chips = chips_for(recording.signature().gpu),
                                            .precision = options_.precision,
                                            .keep_intermediate = options_.keep_intermediate,
                                            .dump_dir = options_.dump_dir});
  runtime::write_package(compiled.program, file);
  file.commit_durably();
  const std::scoped_lock lock(mutex_);
  dump_folder_ = compiled.log.dump_folder;
}

std::string Function::dump_folder() const {
  const std::scoped_lock lock(mutex_);
  return dump_folder_;
}

std::string Function::take_notice() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(notice_, {});
}

}  // namespace trace

namespace detail {

std::shared_ptr<trace::Function> make_function(const JitOptions& options) {
  return std::make_shared<trace::Function>(options);
}

void begin_call(const trace::Function& function) { function.begin_call(); }
void finish_call(trace::Function& function) { function.finish_call(); }

Tensor package_input(const Tensor& example) {
  if (!example.defined()) return {};
  const SourceLine line("argument", 0);
  trace::Recording& recording = trace::active_recording();
  if (example.device() == Device::cuda) recording.note_gpu(example, line);
  return recording.add_placeholder(example.dtype(), example.shape(), line);
}

void save_trace(const trace::Function& function, const std::vector<Tensor>& outputs,
                const std::string& path) {
  function.save(outputs, {}, path);
}

}  // namespace detail
}  // namespace wootz
