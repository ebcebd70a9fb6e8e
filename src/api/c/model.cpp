#include "api/c/model.hpp"

#include "api/c/device.hpp"
#include "api/c/status.hpp"
#include "base/tensor_view.hpp"
#include "runtime/replacement.hpp"

using namespace wootz;
using namespace wootz::capi;

namespace {

constexpr bool same(wootz_dtype number, DType dtype) { return number == static_cast<wootz_dtype>(dtype); }
static_assert(same(WOOTZ_BOOL, DType::boolean) && same(WOOTZ_UINT8, DType::u8) &&
              same(WOOTZ_INT8, DType::i8) && same(WOOTZ_INT16, DType::i16) && same(WOOTZ_INT32, DType::i32) &&
              same(WOOTZ_INT64, DType::i64) && same(WOOTZ_FLOAT16, DType::f16) &&
              same(WOOTZ_BFLOAT16, DType::bf16) && same(WOOTZ_FLOAT32, DType::f32) &&
              same(WOOTZ_FLOAT64, DType::f64));

// A model in the caller's memory, which is handed back after the model is unloaded.
struct BorrowingModel {
  std::optional<runtime::Model> model;
  void (*release)(void*) = nullptr;
  void* argument = nullptr;

  ~BorrowingModel() {
    model.reset();
    if (release != nullptr) release(argument);
  }
};

// A model whose program points into that of another, which may be in the caller's memory.
struct PlacedModel {
  std::shared_ptr<const runtime::Model> source;
  runtime::Model model;

  PlacedModel(std::shared_ptr<const runtime::Model> from, const runtime::DeviceRequest& request)
      : source(std::move(from)), model(source->program(), request) {}
};

template <class Item>
void list(const std::vector<Item>& items, const Item** first, uint32_t* count) {
  *not_null(count, "count") = static_cast<uint32_t>(items.size());
  *first = items.data();
}

template <class Item>
uint32_t find(const std::vector<Item>& items, std::string_view name, std::string_view kind) {
  for (uint32_t i = 0; i < items.size(); ++i) {
    if (items[i].name == name) return i;
  }
  std::string known;
  for (const Item& item : items)
    known += fmt::format("{}'{}'", known.empty() ? "" : ", ", escaped(item.name));
  fail(Failure::Kind::bad_call, "the model has no {} '{}'; it has {}", kind, escaped(name),
       known.empty() ? "none" : known);
}

// With a fingerprint, the file holds only weights, for the kernels in `code`.
std::shared_ptr<const ModelVersion> read_version(const char* path, runtime::Loading loading,
                                                 const std::optional<std::string>& fingerprint = {},
                                                 std::span<const runtime::LinkedCode> code = {}) {
  auto [bytes, program] = runtime::load_package(ReadOnlyFile(not_null(path, "path")), loading);
  const auto version = std::make_shared<ModelVersion>();
  version->model = version->unplaced =
      fingerprint ? std::make_shared<const runtime::Model>(std::move(program), *fingerprint, code)
                  : std::make_shared<const runtime::Model>(std::move(program));
  version->package = bytes;
  version->loading = loading;
  version->fingerprint = fingerprint;
  return version;
}

std::shared_ptr<const ModelVersion> place_version(const ModelVersion& source,
                                                  const runtime::DeviceRequest& request) {
  const auto owner = std::make_shared<const PlacedModel>(source.unplaced, request);
  const auto version = std::make_shared<ModelVersion>(source);
  version->model = {owner, &owner->model};
  version->device = request;
  return version;
}

std::shared_ptr<const ModelVersion> read_replacement(const char* path, const ModelVersion& served) {
  const runtime::LeaveWorkersToCalls alone;
  // The caller's table of linked kernels was only borrowed, but the model has a copy.
  std::vector<wootz::abi::Kernel> kernels(served.model->program().kernels.size());
  for (uint32_t i = 0; i < kernels.size(); ++i) kernels[i] = served.model->kernel(i);
  const runtime::LinkedCode code = {served.model->target().value_or(runtime::Target()), kernels};
  const auto version = read_version(path, served.loading, served.fingerprint, {&code, 1});
  return served.device ? place_version(*version, *served.device) : version;
}

std::shared_ptr<const ModelVersion> version_of(const wootz_model* model, const char* name = "model") {
  return not_null(model, name)->served->current();
}

wootz_status load(const char* path, runtime::Loading loading, wootz_model** model) {
  return guarded(WOOTZ_DAMAGED_PACKAGE, [&] {
    *not_null(model, "model") = nullptr;
    *model = new wootz_model(read_version(path, loading));
  });
}

wootz_status load_linked(const char* path, runtime::Loading loading, const char* fingerprint,
                         const wootz_linked_kernels* targets, uint32_t target_count, wootz_model** model) {
  return guarded(WOOTZ_DAMAGED_PACKAGE, [&] {
    *not_null(model, "model") = nullptr;
    not_null(fingerprint, "fingerprint");
    if (target_count > 0) not_null(targets, "targets");
    std::vector<runtime::LinkedCode> code;
    for (const auto& [name, count, table] : std::span(targets, target_count)) {
      if (count > 0) not_null(table, "table");
      // A later release may emit targets that this one cannot judge.
      if (const std::optional<runtime::Target> target = runtime::find_target(not_null(name, "target")))
        code.push_back({*target, {static_cast<const wootz::abi::Kernel*>(table), count}});
    }
    *model = new wootz_model(read_version(path, loading, fingerprint, code));
  });
}

}  // namespace

wootz_layout capi::layout_of(DType dtype, std::span<const int64_t> shape) {
  return {static_cast<wootz_dtype>(dtype), static_cast<uint32_t>(shape.size()), shape.data(),
          runtime::is_known(shape) ? dense_bytes({dtype, nullptr, shape}) : 0};
}

wootz_model::wootz_model(const std::shared_ptr<const ModelVersion>& first)
    : served(std::make_shared<ServedModel>(first)) {
  const runtime::Program& program = first->model->program();
  for (const runtime::Entry& entry : program.entries) {
    entries.push_back({texts.intern(entry.name).c_str(), static_cast<uint32_t>(entry.inputs.size()),
                       static_cast<uint32_t>(entry.outputs.size()), describe(entry.inputs),
                       describe(entry.outputs)});
  }
  for (const runtime::State& state : program.states) {
    states.push_back(
        {texts.intern(state.name).c_str(), layout_of(state.dtype, state_shapes_.emplace_back(state.shape))});
  }
}

const wootz_port* wootz_model::describe(const std::vector<runtime::Port>& ports) {
  std::vector<wootz_port>& described = ports_.emplace_back();
  for (const runtime::Port& port : ports) {
    std::vector<wootz_axis>& axes = axes_.emplace_back();
    for (const runtime::Axis& axis : port.axes)
      axes.push_back({axis.min, axis.max, texts.intern(axis.text).c_str()});
    described.push_back({texts.intern(port.name).c_str(), static_cast<wootz_dtype>(port.dtype),
                         static_cast<uint32_t>(axes.size()), axes.data(),
                         port.mutated ? uint64_t{WOOTZ_MUTABLE} : 0});
  }
  return described.data();
}

wootz_status wootz_model_load(const char* path, wootz_model** model) {
  return load(path, runtime::Loading::copy, model);
}

wootz_status wootz_model_load_mapped(const char* path, wootz_model** model) {
  return load(path, runtime::Loading::map, model);
}

wootz_status wootz_model_load_memory(const void* data, uint64_t bytes, void (*release)(void*), void* argument,
                                     wootz_model** model) {
  return guarded(WOOTZ_DAMAGED_PACKAGE, [&] {
    *not_null(model, "model") = nullptr;
    if (bytes > 0) not_null(data, "data");
    require_call(
        reinterpret_cast<uintptr_t>(data) % cache_line_bytes == 0,
        "a package in memory must be aligned to {0} bytes; copy it to memory from aligned_alloc({0}, ...)",
        cache_line_bytes);
    const auto borrower = std::make_shared<BorrowingModel>();
    const auto version = std::make_shared<ModelVersion>();
    version->package = Bytes(nullptr, data, bytes);
    version->model =
        version->unplaced = {borrower, &borrower->model.emplace(runtime::read_package(version->package))};
    *model = new wootz_model(version);
    borrower->release = release;
    borrower->argument = argument;
  });
}

wootz_status wootz_model_load_linked(const char* path, const char* fingerprint,
                                     const wootz_linked_kernels* targets, uint32_t target_count,
                                     wootz_model** model) {
  return load_linked(path, runtime::Loading::copy, fingerprint, targets, target_count, model);
}

wootz_status wootz_model_load_linked_mapped(const char* path, const char* fingerprint,
                                            const wootz_linked_kernels* targets, uint32_t target_count,
                                            wootz_model** model) {
  return load_linked(path, runtime::Loading::map, fingerprint, targets, target_count, model);
}

wootz_status wootz_model_to_device(const wootz_model* model, const wootz_device* device,
                                   wootz_model** placed) {
  return guarded(WOOTZ_DAMAGED_PACKAGE, [&] {
    *not_null(placed, "placed") = nullptr;
    const std::shared_ptr version = version_of(model);
    const runtime::Program& program = version->model->program();
    require_call(program.kernels.empty() || !program.code.empty(),
                 "a model that was emitted as C++ stays on the CPU; load a package");
    *placed = new wootz_model(place_version(*version, request_of(device)));
  });
}

wootz_status wootz_model_replace(wootz_model* model, const char* path) {
  std::shared_ptr<const ModelVersion> next;
  const wootz_status status =
      guarded(WOOTZ_DAMAGED_PACKAGE, [&] { next = read_replacement(path, *version_of(model)); });
  return status != WOOTZ_OK ? status : guarded(WOOTZ_BAD_INPUT, [&] { model->served->replace(next); });
}

wootz_status wootz_model_replace_with(wootz_model* model, const wootz_model* replacement) {
  return guarded(WOOTZ_BAD_INPUT,
                 [&] { not_null(model, "model")->served->replace(version_of(replacement, "replacement")); });
}

wootz_status wootz_model_device(const wootz_model* model, const char** name, const char** notice) {
  return guarded(WOOTZ_BAD_CALL, [&] {
    const DeviceTexts device(*version_of(model)->model);
    device.give(model->texts, name, notice);
  });
}

void wootz_model_release(wootz_model* model) { delete model; }

wootz_status wootz_model_verify(const wootz_model* model) {
  return guarded(WOOTZ_DAMAGED_PACKAGE, [&] { runtime::verify_package(version_of(model)->package); });
}

wootz_status wootz_model_entries(const wootz_model* model, const wootz_entry** entries, uint32_t* count) {
  return guarded(WOOTZ_BAD_CALL,
                 [&] { list(not_null(model, "model")->entries, not_null(entries, "entries"), count); });
}

wootz_status wootz_model_states(const wootz_model* model, const wootz_state** states, uint32_t* count) {
  return guarded(WOOTZ_BAD_CALL,
                 [&] { list(not_null(model, "model")->states, not_null(states, "states"), count); });
}

wootz_status wootz_model_find_entry(const wootz_model* model, const char* name, uint32_t* entry) {
  return guarded(WOOTZ_BAD_CALL, [&] {
    *not_null(entry, "entry") =
        find(not_null(model, "model")->entries, not_null(name, "name"), "entry point");
  });
}

wootz_status wootz_model_find_state(const wootz_model* model, const char* name, uint32_t* state) {
  return guarded(WOOTZ_BAD_CALL, [&] {
    *not_null(state, "state") = find(not_null(model, "model")->states, not_null(name, "name"), "state");
  });
}
