#include "frontends/trace/executable.hpp"

#include <algorithm>

#include "compiler/compile.hpp"
#include "frontends/trace/gpu_runner.hpp"
#include "frontends/trace/lowering.hpp"
#include "runtime/cpu/thread_count.hpp"

namespace wootz::trace {
namespace {

std::atomic<uint64_t> executables_made = 0;

ir::Module module_of(ir::Graph graph) {
  ir::Module module;
  module.entries.push_back(std::move(graph));
  return module;
}

}  // namespace

// What one call needs to itself.
struct Executable::Runner {
  runtime::Context context;
  std::vector<void*> outputs;
  std::vector<TensorView> inputs;
  std::vector<int64_t> symbols;  // The shape of the input that carries them, and so after a zero.
  bool is_warm = false;          // Its context has run these symbols, on the CPU.
  GpuRunner on_gpu;
};

Executable::Executable(const Recording& recording, std::vector<Dims> earlier)
    : serial_(++executables_made),
      signature_(recording.signature()),
      place_(place_of(recording)),
      pattern_({Dims(signature_.sizes)}),
      idle_runners_(std::max(runtime::thread_count(), 8)) {
  runtime::DeviceRequest device;
  if (signature_.gpu != no_gpu) {
    device = {runtime::DeviceRequest::Kind::cuda, signature_.gpu};
    refuse_capture(runtime::cuda::Gpu::open(device.gpu), thread_stream(),
                   "it would have to compile, which an earlier call with such tensors avoids");
  }
  compiler::Compiled compiled =
      compiler::compile(module_of(lower(recording, std::move(earlier))),
                        {.cuda_chips = chips_for(signature_.gpu), .precision = signature_.precision});
  model_ = std::make_shared<runtime::Model>(std::move(compiled.program), device);
}

std::string Executable::notice() const { return cpu_steps_notice(*model_); }

Executable::~Executable() {
  for (const std::atomic<Runner*>& slot : idle_runners_) delete slot.load();
}

ir::Graph Executable::lower(const Recording& recording, std::vector<Dims> earlier) {
  std::optional<ir::Graph> graph;
  if (!earlier.empty()) graph = lower_with_symbols(recording, earlier);
  if (!graph) {
    // A size that has to be fixed has changed. The others can still vary among the traces that agree on it.
    std::erase_if(earlier, [&](Dims sizes) { return !lower_with_symbols(recording, {sizes}); });
    if (earlier.size() >= exact_variants) graph = lower_with_symbols(recording, earlier);
  }
  if (graph) return *std::move(graph);
  pattern_ = SizePattern({Dims(signature_.sizes)});
  guards_.clear();
  return lower_for_calls(recording, pattern_);
}

std::optional<ir::Graph> Executable::lower_with_symbols(const Recording& recording,
                                                        std::vector<Dims> earlier) {
  earlier.emplace_back(signature_.sizes);
  pattern_ = SizePattern(earlier);
  guards_.clear();
  try {
    ir::Graph graph = lower_for_calls(recording, pattern_);
    for (const ir::Guard& guard : graph.guards) guards_.push_back(guard.condition);
    if (!guards_hold(signature_.sizes)) return std::nullopt;
    return graph;
  } catch (const Error&) {
    return std::nullopt;  // An operation needs one of the sizes fixed, as a convolution does those of its
                          // window.
  }
}

bool Executable::guards_hold(Dims sizes) const {
  std::vector<ir::Binding> bindings;
  for (const size_t position : pattern_.symbol_positions())
    bindings.push_back({SizePattern::symbol_name(bindings.size()), std::abs(sizes[position])});
  return std::ranges::all_of(guards_, [&](const ir::Size& guard) { return evaluate(guard, bindings) != 0; });
}

bool Executable::serves(const Signature& signature) const {
  return same_structure(signature, signature_) && pattern_.matches(signature.sizes) &&
         (guards_.empty() || guards_hold(signature.sizes));
}

void Executable::run_first(Recording& recording, Turn turn) const {
  try {
    if (signature_.gpu == no_gpu) {
      for (const Recording::Result& result : recording.results()) Body::of(result.tensor).allocate();
    }
    run(recording, turn);
  } catch (...) {
    for (const Recording::Result& result : recording.results())
      Body::of(result.tensor).state = Body::State::discarded;
    throw;
  }
}

Executable::Runner* Executable::take_runner() const {
  for (std::atomic<Runner*>& slot : idle_runners_) {
    if (slot.load(std::memory_order_relaxed) == nullptr) continue;
    if (Runner* idle = slot.exchange(nullptr, std::memory_order_acquire)) return idle;
  }
  return new Runner{.context = runtime::Context(model_),
                    .symbols = std::vector<int64_t>(1 + pattern_.symbol_positions().size())};
}

void Executable::put_back(Runner* runner) const {
  for (std::atomic<Runner*>& slot : idle_runners_) {
    Runner* none = nullptr;
    if (slot.compare_exchange_strong(none, runner, std::memory_order_release, std::memory_order_relaxed))
      return;
  }
  delete runner;
}

void Executable::run(Recording& recording, Turn turn) const {
  if (turn == Turn::yes) {
    if (runner_of_turn_ == nullptr) runner_of_turn_.reset(take_runner());
    return run_with(*runner_of_turn_, recording);
  }
  const auto done = [this](Runner* runner) { put_back(runner); };
  const std::unique_ptr<Runner, decltype(done)> lent(take_runner(), done);
  run_with(*lent, recording);
}

void Executable::run_with(Runner& runner, Recording& recording) const {
  runner.outputs.clear();
  for (const Recording::Result& result : recording.results())
    push(runner.outputs, Body::of(result.tensor).data());

  const std::vector<size_t>& positions = pattern_.symbol_positions();
  for (size_t i = 0; i < positions.size(); ++i) {
    const int64_t value = std::abs(recording.signature().sizes[positions[i]]);
    runner.is_warm &= std::exchange(runner.symbols[i + 1], value) == value;
  }

  try {
    // The signature has settled all that the context would check.
    if (runner.is_warm && recording.arguments_are_aligned())
      return runner.context.run_again(0, recording.arguments(), runner.outputs);
    run_checked(runner, recording);
  } catch (const runtime::CheckFailure& failure) {
    if (failure.source() < 0) throw;
    // The program knows only the lines of the trace that it was compiled for.
    fail_at(recording.lines()[failure.source()], "{}: {}", signature_.nodes[failure.source()].operation.name,
            failure.cause());
  }
}

[[gnu::noinline]] void Executable::run_checked(Runner& runner, Recording& recording) const {
  recording.describe_arguments(runner.inputs);
  if (!pattern_.symbol_positions().empty()) runner.inputs.push_back({DType::u8, nullptr, runner.symbols});
  if (signature_.gpu != no_gpu) return runner.on_gpu.run(runner.context, recording, runner.inputs);
  runner.context.run(0, runner.inputs, runner.outputs);
  runner.is_warm = true;
}

std::string Executable::dump(const Recording& recording, const JitOptions& options) const {
  return compiler::compile(module_of(lower_for_calls(recording, pattern_)),
                           {.cuda_chips = chips_for(signature_.gpu),
                            .precision = signature_.precision,
                            .keep_intermediate = options.keep_intermediate,
                            .dump_dir = options.dump_dir})
      .log.dump_folder;
}

std::string place_of(const Recording& recording) {
  const std::vector<Node>& nodes = recording.signature().nodes;
  const auto first = std::ranges::find_if(nodes, &Node::is_operation);
  return first == nodes.end() ? "" : place_of(recording.lines()[first - nodes.begin()]);
}

}  // namespace wootz::trace
