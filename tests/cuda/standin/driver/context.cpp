#include "driver/context.hpp"

#include "driver/machine.hpp"
#include "driver/stream.hpp"

namespace standin {
namespace {

// The stack is plain data so that it outlives the thread's destructors.
thread_local Context* stack[64];
thread_local size_t depth = 0;

auto& primaries() { return immortal<std::map<CUdevice, CUcontext>>(); }
auto& contexts() { return immortal<Handles<CUcontext, Context>>(); }

CUcontext handle_of(const Context& context) { return primaries()[context.device]; }

CUcontext create_context(CUdevice device) {
  const auto context = std::make_shared<Context>();
  context->device = device;
  for (int i = 0; i < 2; ++i) context->streams.push_back(std::make_shared<Stream>(*context, true));
  return contexts().add(context);
}

}  // namespace

Context& current_context() {
  require(depth > 0, CUDA_ERROR_INVALID_CONTEXT, "this thread has no current context");
  Context& context = *stack[depth - 1];
  require(context.users > 0, CUDA_ERROR_CONTEXT_IS_DESTROYED, "the current context was released");
  if (context.fault) throw Failure(*context.fault);
  return context;
}

void require_current(const Context& owner) {
  require(&owner == &current_context(), CUDA_ERROR_INVALID_HANDLE, "the handle belongs to another context");
}

}  // namespace standin

using namespace standin;

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  return call([&] {
    require_device(device);
    if (!primaries().contains(device) || contexts().at(primaries()[device])->users == 0) {
      primaries()[device] = create_context(device);
    }
    *context = primaries()[device];
    ++contexts().at(*context)->users;
  });
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  return call([&] {
    require(primaries().contains(device) && contexts().at(primaries()[device])->users > 0,
            CUDA_ERROR_INVALID_CONTEXT, "the context is not retained");
    Context& context = *contexts().at(primaries()[device]);
    if (--context.users > 0) return;
    context.streams.clear();
    context.memory.free_all();
  });
}

CUresult cuCtxPushCurrent(CUcontext context) {
  return call([&] {
    require(depth < std::size(stack), CUDA_ERROR_INVALID_VALUE, "contexts are pushed and never popped");
    stack[depth] = contexts().at(context).get();
    ++depth;
  });
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  return call([&] {
    require(depth > 0, CUDA_ERROR_INVALID_CONTEXT, "this thread has no current context");
    --depth;
    if (context != nullptr) *context = handle_of(*stack[depth]);
  });
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  return call([&] { *context = depth > 0 ? handle_of(*stack[depth - 1]) : nullptr; });
}

CUresult cuCtxSynchronize() {
  return call([&] {
    ++counts().synchronisations;
    synchronise(current_context(), "synchronising the context");
  });
}

void standin_recover() {
  call([] {
    for (const auto& [device, context] : primaries()) contexts().at(context)->fault.reset();
  });
}
