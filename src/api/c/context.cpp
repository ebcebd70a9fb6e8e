#include "runtime/context.hpp"

#include <algorithm>

#include "api/c/model.hpp"
#include "api/c/status.hpp"

using namespace wootz;
using namespace wootz::capi;

struct wootz_context {  // NOLINT(readability-identifier-naming)
  explicit wootz_context(const wootz_model& model) : context(model.served), shapes(model.entries.size()) {
    for (size_t i = 0; i < shapes.size(); ++i) {
      for (const wootz_port& port : std::span(model.entries[i].outputs, model.entries[i].output_count))
        shapes[i].emplace_back(port.rank, -1);
    }
  }

  ServedContext context;
  // The latest of each entry point's outputs. The caller's layouts point here, so they outlive a replacement.
  std::vector<std::vector<std::vector<int64_t>>> shapes;
  // The arguments of the current call, kept so that a warm one allocates nothing.
  std::vector<TensorView> inputs;
  std::vector<void*> outputs;
  std::vector<AddressRange> taken;
};

namespace {

// The one call that may be using a context.
class ExclusiveContext {
 public:
  explicit ExclusiveContext(wootz_context* handle, const char* name = "context")
      : handle_(*not_null(handle, name)), context_(handle_.context.enter()) {}
  ExclusiveContext(const ExclusiveContext&) = delete;
  ExclusiveContext& operator=(const ExclusiveContext&) = delete;
  ~ExclusiveContext() { handle_.context.leave(); }

  runtime::Context& context() const { return context_; }
  void withdraw_cancel() const { handle_.context.withdraw_cancel(); }

  const runtime::Entry& entry(uint32_t index, const void* outputs, uint32_t output_count) const {
    const std::vector<runtime::Entry>& entries = context().model().program().entries;
    require_call(index < entries.size(), "there is no entry point {}: the model has {}", index,
                 entries.size());
    const runtime::Entry& entry = entries[index];
    if (output_count != entry.outputs.size()) {
      fail(Failure::Kind::bad_call, "the output count of '{}' is {}, not {}", escaped(entry.name),
           entry.outputs.size(), output_count);
    }
    require_call(outputs != nullptr || output_count == 0, "the array for the outputs must not be NULL");
    return entry;
  }

  std::span<const TensorView> views(const wootz_input* inputs, uint32_t count) const {
    if (count > 0) not_null(inputs, "inputs");
    handle_.inputs.resize(count);
    for (uint32_t i = 0; i < count; ++i) {
      const wootz_input& input = inputs[i];
      require_call(input.dtype < std::size(all_dtypes), "input {} has the unknown dtype {}", i, input.dtype);
      require_call(input.flags <= (WOOTZ_MUTABLE | WOOTZ_ON_GPU), "input {} has unknown flags: {:#x}", i,
                   input.flags);
      require_call(input.shape != nullptr || input.rank == 0, "the shape of input {} must not be NULL", i);
      handle_.inputs[i] = {
          static_cast<DType>(input.dtype),    const_cast<void*>(input.data),
          {input.shape, input.rank},          {input.strides, input.strides != nullptr ? input.rank : 0},
          (input.flags & WOOTZ_MUTABLE) != 0, (input.flags & WOOTZ_ON_GPU) != 0 ? Device::cuda : Device::cpu};
    }
    return handle_.inputs;
  }

  // Checks all that can be known of the caller's memory. Needs views().
  std::span<void* const> addresses(const runtime::Entry& entry, std::span<const std::vector<int64_t>> shapes,
                                   const wootz_output* outputs) const {
    handle_.taken.clear();
    handle_.taken.reserve(entry.inputs.size() + entry.outputs.size());
    for (size_t i = 0; i < entry.inputs.size(); ++i) {
      const TensorView& input = handle_.inputs[i];
      if (input.data == nullptr && dense_bytes(input) > 0) refuse("input", entry.inputs[i], "has no data");
      // An output may lie in the gaps of a strided input, and kernels read a copy of that.
      if (is_dense(input)) handle_.taken.push_back(address_range(input));
    }
    handle_.outputs.resize(shapes.size());
    for (size_t i = 0; i < shapes.size(); ++i) {
      if (runtime::is_known(shapes[i])) check_output(entry.outputs[i], shapes[i], outputs[i]);
      handle_.outputs[i] = outputs[i].data;
    }
    return handle_.outputs;
  }

  void keep_shapes(uint32_t entry) const {
    const std::span<const std::vector<int64_t>> shapes = context_.last_output_shapes(entry);
    for (size_t i = 0; i < shapes.size(); ++i) {
      for (size_t axis = 0; axis < shapes[i].size(); ++axis) handle_.shapes[entry][i][axis] = shapes[i][axis];
    }
  }

  void check_state_range(uint32_t index, uint64_t offset, const void* data, uint64_t bytes) const {
    const std::vector<runtime::State>& states = context().model().program().states;
    require_call(index < states.size(), "there is no state {}: the model has {}", index, states.size());
    if (bytes > 0) not_null(data, "data");
    const size_t size = states[index].bytes();
    if (offset > size || bytes > size - offset) {
      fail(Failure::Kind::bad_call, "{} bytes from offset {} do not fit in state '{}', which has {}", bytes,
           offset, escaped(states[index].name), size);
    }
  }

  void check_output(const runtime::Port& port, std::span<const int64_t> shape,
                    const wootz_output& output) const {
    const size_t bytes = dense_bytes({port.dtype, nullptr, shape});
    if (bytes == 0) return;
    if (output.data == nullptr) refuse("output", port, "has no data");
    if (output.bytes < bytes) {
      refuse("output", port, fmt::format("needs {} bytes, but its buffer has {}", bytes, output.bytes));
    }
    const auto begin = reinterpret_cast<intptr_t>(output.data);
    if ((begin & (byte_size(port.dtype) - 1)) != 0) {
      refuse("output", port, fmt::format("must be aligned to {} bytes", byte_size(port.dtype)));
    }
    const AddressRange range = {begin, begin + static_cast<intptr_t>(bytes)};
    for (const AddressRange& other : handle_.taken) {
      if (range.overlaps(other))
        refuse("output", port, "overlaps an input or another output; give it its own memory");
    }
    handle_.taken.push_back(range);
  }

 private:
  [[noreturn]] static void refuse(std::string_view side, const runtime::Port& port, std::string_view fault) {
    fail(Failure::Kind::bad_call, "{} '{}' {}", side, escaped(port.name), fault);
  }

  wootz_context& handle_;
  runtime::Context& context_;
};

void describe(const runtime::Entry& entry, std::span<const std::vector<int64_t>> shapes,
              wootz_layout* layouts) {
  for (size_t i = 0; i < shapes.size(); ++i) layouts[i] = layout_of(entry.outputs[i].dtype, shapes[i]);
}

wootz_status run(wootz_context* context, uint32_t entry, const wootz_input* inputs, uint32_t input_count,
                 const wootz_output* outputs, uint32_t output_count, Device output_device,
                 std::optional<void*> stream) {
  return guarded(WOOTZ_BAD_INPUT, [&] {
    const ExclusiveContext call(context);
    const runtime::Entry& signature = call.entry(entry, outputs, output_count);
    const auto views = call.views(inputs, input_count);
    const auto shapes = call.context().output_shapes(entry, views);
    const auto allocate = [&](size_t output, std::span<const int64_t> shape) {
      call.check_output(signature.outputs[output], shape, outputs[output]);
      return outputs[output].data;
    };
    const auto keep_shapes = [entry](const ExclusiveContext* ended) { ended->keep_shapes(entry); };
    const std::unique_ptr<const ExclusiveContext, decltype(keep_shapes)> at_exit(&call, keep_shapes);
    try {
      call.context().execute(entry, views, call.addresses(signature, shapes, outputs),
                             {output_device, stream, std::ref(allocate)});
    } catch (const Failure& failure) {
      if (failure.kind() == Failure::Kind::cancelled) call.withdraw_cancel();
      throw;
    }
  });
}

}  // namespace

wootz_status wootz_context_create(const wootz_model* model, wootz_context** context) {
  return guarded(WOOTZ_BAD_CALL, [&] {
    *not_null(context, "context") = nullptr;
    auto created = std::make_unique<wootz_context>(*not_null(model, "model"));
    const ExclusiveContext first_call(created.get());  // It allocates the state.
    *context = created.release();
  });
}

void wootz_context_release(wootz_context* context) { delete context; }

wootz_status wootz_context_output_layouts(wootz_context* context, uint32_t entry, const wootz_input* inputs,
                                          uint32_t input_count, wootz_layout* layouts,
                                          uint32_t output_count) {
  return guarded(WOOTZ_BAD_INPUT, [&] {
    const ExclusiveContext call(context);
    const runtime::Entry& signature = call.entry(entry, layouts, output_count);
    call.context().output_shapes(entry, call.views(inputs, input_count));
    call.keep_shapes(entry);
    describe(signature, context->shapes[entry], layouts);
  });
}

wootz_status wootz_context_last_output_layouts(wootz_context* context, uint32_t entry, wootz_layout* layouts,
                                               uint32_t output_count) {
  return guarded(WOOTZ_BAD_CALL, [&] {
    const ExclusiveContext call(context);
    const runtime::Entry& signature = call.entry(entry, layouts, output_count);
    describe(signature, context->shapes[entry], layouts);
  });
}

wootz_status wootz_context_run(wootz_context* context, uint32_t entry, const wootz_input* inputs,
                               uint32_t input_count, const wootz_output* outputs, uint32_t output_count) {
  return run(context, entry, inputs, input_count, outputs, output_count, Device::cpu, {});
}

wootz_status wootz_context_run_on_stream(wootz_context* context, uint32_t entry, const wootz_input* inputs,
                                         uint32_t input_count, const wootz_output* outputs,
                                         uint32_t output_count, void* stream) {
  return run(context, entry, inputs, input_count, outputs, output_count, Device::cuda, stream);
}

void wootz_context_cancel(wootz_context* context) {
  if (context != nullptr) context->context.cancel();
}

wootz_status wootz_context_withdraw_cancel(wootz_context* context) {
  return guarded(WOOTZ_BAD_CALL, [&] { ExclusiveContext(context).withdraw_cancel(); });
}

wootz_status wootz_context_read_state(wootz_context* context, uint32_t state, uint64_t offset, void* data,
                                      uint64_t bytes) {
  return guarded(WOOTZ_BAD_CALL, [&] {
    const ExclusiveContext call(context);
    call.check_state_range(state, offset, data, bytes);
    call.context().read_state(state, offset, {static_cast<std::byte*>(data), bytes});
  });
}

wootz_status wootz_context_write_state(wootz_context* context, uint32_t state, uint64_t offset,
                                       const void* data, uint64_t bytes) {
  return guarded(WOOTZ_BAD_CALL, [&] {
    const ExclusiveContext call(context);
    call.check_state_range(state, offset, data, bytes);
    call.context().write_state(state, offset, {static_cast<const std::byte*>(data), bytes});
  });
}

wootz_status wootz_context_reset_state(wootz_context* context) {
  return guarded(WOOTZ_BAD_CALL, [&] { ExclusiveContext(context).context().reset_state(); });
}

wootz_status wootz_context_copy_state(wootz_context* to, wootz_context* from) {
  return guarded(WOOTZ_BAD_CALL, [&] {
    const ExclusiveContext target(to, "to");
    if (to != from) target.context().copy_state_from(ExclusiveContext(from, "from").context());
  });
}
