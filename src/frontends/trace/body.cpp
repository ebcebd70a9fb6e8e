#include "frontends/trace/body.hpp"

#include <fmt/format.h>

#include "base/limits.hpp"
#include "frontends/trace/gpu_runner.hpp"
#include "frontends/trace/memory_pool.hpp"
#include "frontends/trace/pin.hpp"

namespace wootz {
namespace trace {
namespace {

// What a spare body may keep.
constexpr size_t small_bytes = 4096;

class SparesOwner {
 public:
  SparesOwner() { spares.limit = std::size(spares.bodies); }
  SparesOwner(const SparesOwner&) = delete;
  SparesOwner& operator=(const SparesOwner&) = delete;
  ~SparesOwner() {
    spares.limit = 0;
    while (spares.count > 0) delete spares.bodies[--spares.count];
  }
};

}  // namespace

void Body::recycle(Body* body) noexcept {
  if (body->base.defined()) body->base = {};
  if (body->owner) body->owner.reset();
  if (body->large_memory.size() > 0) give_back(std::exchange(body->large_memory, {}));
  if (std::exchange(body->gpu, no_gpu) != no_gpu) body->gpu_block.reset();
  body->references.store(1, std::memory_order_relaxed);
  body->maker = this_thread_tag();
  body->contiguous = body->writable = true;
  body->is_number = false;
  body->offset = 0;
  body->watched_bytes = 0;
  recycle_unused(body);
}

Body* Body::create() {
  thread_local const SparesOwner owner;
  return new Body;
}

void Body::destroy(Body* body) noexcept { delete body; }

void Body::set_rank(size_t rank) {
  shape.resize(rank);
  strides.resize(rank);
}

void Body::set_dense_strides() {
  strides.resize(shape.size());
  set_dense_shape(shape);
}

Tensor Body::view_of(const Tensor& tensor) {
  const Body& whole = of(tensor);
  Tensor view = adopt(take_spare());
  Body& body = *view.body_;
  body.dtype = whole.dtype;
  body.writable = whole.writable;
  body.shape = whole.shape;
  body.strides = whole.strides;
  body.base = whole.base.defined() ? whole.base : tensor;
  body.offset = whole.offset;
  return view;
}

int64_t Body::element_count() const {
  int64_t count = 1;
#pragma GCC unroll 1
  for (const int64_t extent : shape) count *= extent;
  return count;
}

void Body::allocate() {
  const auto bytes = static_cast<size_t>(element_count() * byte_size(dtype));
  Bytes& memory = bytes <= small_bytes ? small_memory : large_memory;
  if (memory.data() == nullptr || memory.size() < bytes) memory = take_memory(bytes);
  start = memory.mutable_data();
  state = State::ready;
}

void Body::allocate_on(int wanted_gpu) {
  if (wanted_gpu == no_gpu) return allocate();
  if (gpu == no_gpu) {
    gpu_block = GpuBlock::take(wanted_gpu, thread_stream(), element_count() * byte_size(dtype));
    gpu = wanted_gpu;
    start = gpu_block->data();
  }
  state = State::ready;
}

std::string device_text(int gpu) { return gpu == no_gpu ? "the CPU" : fmt::format("cuda:{}", gpu); }

void Body::fail_undefined() { fail("the tensor is undefined: it was default-constructed or moved from"); }

std::string place_of(SourceLine line) { return fmt::format("{}:{}", escaped(line.file), line.line); }

void throw_at(SourceLine line, fmt::string_view format, fmt::format_args arguments) {
  fail("{}: {}", place_of(line), fmt::vformat(format, arguments));
}

std::string dims_text(Dims dims) { return fmt::format("[{}]", fmt::to_string(fmt::join(dims, ", "))); }

void check_shape(Dims shape, DType dtype, SourceLine line) {
  static_assert(max_rank == limits::rank);
  if (shape.size() > max_rank) fail_at(line, "a tensor has at most {} axes, not {}", max_rank, shape.size());
  int64_t bytes = byte_size(dtype);
  if (bytes == 0) fail_at(line, "{} is not a dtype", static_cast<int>(dtype));
  for (const int64_t extent : shape) {
    if (extent < 0) fail_at(line, "the shape {} has a negative size", dims_text(shape));
    if (__builtin_mul_overflow(bytes, std::max<int64_t>(extent, 1), &bytes))
      fail_at(line, "the shape {} is too large", dims_text(shape));
  }
}

size_t axis_of(int64_t axis, int64_t rank, const Tensor& tensor, SourceLine line) {
  if (axis < -rank || axis >= rank) fail_at(line, "axis {} is out of range for {}", axis, tensor);
  return static_cast<size_t>(axis < 0 ? axis + rank : axis);
}

}  // namespace trace

Tensor::Tensor(const Tensor& other) noexcept : body_(other.body_) {
  if (body_ != nullptr) body_->references.fetch_add(1, std::memory_order_relaxed);
}

void Tensor::release(trace::Body* body) noexcept {
  // The only holder needs no atomic write.
  if (body->references.load(std::memory_order_acquire) != 1 &&
      body->references.fetch_sub(1, std::memory_order_acq_rel) != 1)
    return;
  if (!body->is_pinned.load(std::memory_order_acquire)) return trace::Body::recycle(body);
  if (body->maker != trace::this_thread_tag()) return trace::add_orphan(body);
  body->references.store(1, std::memory_order_relaxed);
  body->is_abandoned = true;
}

}  // namespace wootz
