#include "api/session/session.hpp"

#include <algorithm>
#include <utility>

#include "api/open/seed.hpp"
#include "base/error.hpp"
#include "base/zero_pages.hpp"
#include "compiler/emit/package_saver.hpp"
#include "compiler/passes/pending_weights.hpp"
#include "inspect/describe/placement.hpp"
#include "runtime/cuda/program.hpp"
#include "runtime/signature.hpp"

namespace wootz::api {
namespace {

// One weight that points into the copy of a file would keep all of that in memory.
void detach(Bytes& bytes, const std::vector<EntryFile>& entries) {
  for (const EntryFile& entry : entries) {
    const Bytes& file = entry.file.bytes;
    if (std::less_equal()(file.data(), bytes.data()) &&
        std::less()(bytes.data(), file.data() + file.size())) {
      bytes = Bytes::copy_of(bytes.text());
    }
  }
}

size_t find_state(const std::vector<runtime::State>& states, const std::string& name) {
  std::string names;
  for (size_t i = 0; i < states.size(); ++i) {
    if (states[i].name == name) return i;
    names += (i > 0 ? ", " : "") + escaped(states[i].name);
  }
  fail("the model has no state '{}'; it has {}", escaped(name), states.empty() ? "none" : names);
}

}  // namespace

// A context that one call has to itself.
class Session::BorrowedContext {
 public:
  explicit BorrowedContext(Session& session) : session_(session) {
    {
      const std::scoped_lock lock(session.mutex_);
      if (!session.idle_contexts_.empty()) {
        context_ = std::move(session.idle_contexts_.back());
        session.idle_contexts_.pop_back();
        return;
      }
      // Room for its return, since a destructor must not throw.
      session.idle_contexts_.reserve(session.idle_contexts_.capacity() + 1);
    }
    context_ = std::make_unique<runtime::Context>(session.model());
  }
  BorrowedContext(const BorrowedContext&) = delete;
  BorrowedContext& operator=(const BorrowedContext&) = delete;

  ~BorrowedContext() {
    const std::scoped_lock lock(session_.mutex_);
    session_.idle_contexts_.push_back(std::move(context_));
  }

  runtime::Context& operator*() const { return *context_; }
  runtime::Context* operator->() const { return context_.get(); }

 private:
  Session& session_;
  std::unique_ptr<runtime::Context> context_;
};

Session::Session(const std::vector<EntryFile>& entries, const compiler::Options& options, DeviceChoice device,
                 const SampleReaders& readers)
    : device_(std::move(device)),
      saves_whole_family_(options.targets.empty()),
      saves_portable_chips_(options.cuda_chips.empty()) {
  passes::PendingWeights pending;
  compiler::Options compiling = device_.add_gpu_target(options);
  compiling.pending_weights = &pending;
  CompiledModel compiled = compile(entries, compiling, readers);
  report_ = std::exchange(compiled.report, {});
  compiled_ = std::move(compiled);
  compiled_.lowering = {};  // It points into the files.
  pending.take_all(compiled_.program.weights);
  for (Bytes& weight : compiled_.program.weights) detach(weight, entries);
  for (runtime::State& state : compiled_.program.states) detach(state.initial, entries);
}

Session Session::open(const ModelFile& file, const LoadOptions& options, const compiler::Options& compiling,
                      const ReadSamples& calibration, const OnnxOptions& onnx) {
  check_precision(file, compiling.precision);
  check_quantization(file, options.quantization);
  if (file.format == ModelFile::Format::package) {
    check_dimensions(onnx.dimensions, {});
    return Session(load_package(file), options.device);
  }
  return {{{.name = default_entry_name,
            .file = file,
            .cache = options.cache,
            .quantization = options.quantization,
            .onnx = onnx}},
          compiling,
          options.device,
          {.calibration = calibration, .measures = false}};
}

size_t Session::find_entry(const std::optional<std::string>& name) const {
  return api::find_entry(program(), name);
}

const LoadedModel& Session::loaded() {
  const std::scoped_lock lock(mutex_);
  if (loaded_.model) return loaded_;
  LoadedModel loaded = device_.load(program());
  if (!dump_folder().empty()) {
    if (const std::optional<inspect::Placement> placement = inspect::Placement::of(*loaded.model))
      write_file(dump_folder() + "/schedule.txt", describe(program(), *placement));
  }
  loaded_ = std::move(loaded);
  return loaded_;
}

std::unique_lock<ForkSafeMutex> Session::lock_state() {
  if (program().states.empty()) return {};
  std::unique_lock state_lock(state_mutex_);
  has_initial_state_ = false;
  return state_lock;
}

bool Session::takes(size_t entry, std::span<const TensorView> inputs) const {
  return inspect::takes(program(), entry, inputs);
}

std::vector<Array> Session::run(size_t entry, std::span<const TensorView> inputs) {
  const std::unique_lock state_lock = lock_state();
  return BorrowedContext(*this)->run(entry, inputs);
}

void Session::run(size_t entry, std::span<const TensorView> inputs, const Allocate& allocate,
                  const runtime::Caller& caller) {
  // The state is unlocked meanwhile: `allocate` may wait for Python's lock, whose holder may want the state.
  const std::vector<void*> outputs = allocate([&] {
    const std::unique_lock state_lock = lock_state();
    const BorrowedContext context(*this);
    const std::span shapes = context->output_shapes(entry, inputs);
    return std::vector(shapes.begin(), shapes.end());
  }());
  const std::unique_lock state_lock = lock_state();
  const BorrowedContext context(*this);
  context->output_shapes(entry, inputs);
  context->execute(entry, inputs, outputs, caller);
}

std::vector<Array> Session::copy_state(const BorrowedContext& context) const {
  std::vector<Array> copies;
  for (const runtime::State& state : program().states) {
    const Array copy = Array::allocate(state.dtype, state.shape);
    context->read_state(copies.size(), 0, {copy.bytes.mutable_data(), copy.bytes.size()});
    copies.push_back(copy);
  }
  return copies;
}

std::vector<Array> Session::read_state() {
  const std::scoped_lock state_lock(state_mutex_);
  return copy_state(BorrowedContext(*this));
}

void Session::write_state(const std::map<std::string, TensorView>& values) {
  const std::vector<runtime::State>& states = program().states;
  for (const auto& [name, value] : values) {
    const runtime::State& state = states[find_state(states, name)];
    require(value.dtype == state.dtype && std::ranges::equal(value.shape, state.shape),
            "state '{}' must be {}, but is {}", escaped(name), runtime::type_text(state.dtype, state.shape),
            runtime::type_text(value.dtype, value.shape));
  }
  const std::scoped_lock state_lock(state_mutex_);
  const BorrowedContext context(*this);
  has_initial_state_ = false;
  if (!values.empty()) was_written_ = true;
  for (const auto& [name, value] : values) {
    const Bytes dense = Bytes::allocate(dense_bytes(value));
    copy_to_dense(value, dense.mutable_data());
    context->write_state(find_state(states, name), 0, {dense.data(), dense.size()});
  }
}

void Session::reset_state() {
  const std::scoped_lock state_lock(state_mutex_);
  BorrowedContext(*this)->reset_state();
  has_initial_state_ = true;
  was_written_ = false;
}

void Session::seed(uint64_t seed) {
  const std::scoped_lock state_lock(state_mutex_);
  if (!seed_generator(*BorrowedContext(*this), seed)) return;
  has_initial_state_ = false;
  was_written_ = true;
}

Session::Snapshot Session::snapshot() {
  const std::scoped_lock state_lock(state_mutex_);
  if (has_initial_state_) return {};
  const BorrowedContext context(*this);
  context->require_whole_state();
  return {copy_state(context), was_written_};
}

void Session::restore(const Snapshot& snapshot) {
  if (snapshot.values.empty()) return reset_state();
  std::map<std::string, TensorView> values;
  for (size_t i = 0; i < snapshot.values.size(); ++i)
    values[program().states.at(i).name] = TensorView::of(snapshot.values[i]);
  write_state(values);
  was_written_ = snapshot.was_written;
}

void Session::save(const std::string& path, const Progress& progress, bool strip, SavedState state) {
  require(
      state != SavedState::unchosen || !was_written_,
      "write_state has changed the model's state; save with state=\"current\" to keep its present values, or "
      "with state=\"initial\" for those that it started with");
  if (package_) runtime::verify_package(*package_);
  compiler::Compiled saved = compiled_;  // Shares the weights.
  if (state == SavedState::current) {
    const std::vector<Array> values = snapshot().values;
    for (size_t i = 0; i < values.size(); ++i)
      saved.program.states[i].initial = is_zero(values[i].bytes) ? Bytes() : values[i].bytes;
  }
  std::vector<runtime::Target> targets;
  for (const runtime::Code& code : saved.program.code) targets.push_back(code.target);
  if (saves_whole_family_) targets = runtime::host_family_targets();
  std::vector<int> chips = saves_portable_chips_ ? compiler::portable_chips() : std::vector<int>();
  if (saved.program.cuda) {  // Stripping drops the code that it has.
    for (const runtime::cuda::Code& code : saved.program.cuda->code) chips.push_back(code.chip);
  }
  emit::PackageSaver saver(path, {.targets = targets, .cuda_chips = chips, .progress = progress});
  if (strip) compiler::strip(saved);
  compiler::add_targets(saved, saver.options());
  saver.write(saved.program);
  saver.commit();
}

}  // namespace wootz::api
