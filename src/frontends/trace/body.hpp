#pragma once

#include <algorithm>
#include <atomic>

#include "base/bytes.hpp"
#include "base/error.hpp"
#include "base/tensor_view.hpp"
#include "wootz/tensor.hpp"

namespace wootz::trace {

inline constexpr size_t max_rank = 64;

// In place of a GPU's number.
inline constexpr int no_gpu = -1;
constexpr Device device_of(int gpu) { return gpu == no_gpu ? Device::cpu : Device::cuda; }
// "the CPU", "cuda:1"
std::string device_text(int gpu);

class GpuBlock;

// Numbers the traces of a process, from 1.
using TraceId = uint64_t;
// An index into Signature::nodes.
using NodeIndex = uint32_t;

// It has no destructor, since a static Tensor may be released after this thread's objects are gone.
struct SpareBodies {
  Body* bodies[64];
  size_t count;
  size_t limit;
};
constinit inline thread_local SpareBodies spares = {};

// Tells running threads apart, and is never null.
using ThreadTag = const void*;
inline ThreadTag this_thread_tag() { return &spares; }

// What a Tensor points to. A root has memory, or waits for a trace to give it some; a view lies in a root's.
// Bodies are recycled with their vectors and small memory, so that a warm call allocates nothing.
struct Body {
  enum class State : uint8_t {
    ready,
    pending,    // The trace `trace` will compute it.
    discarded,  // That trace was aborted, or failed.
  };

  // A dense root with no memory yet.
  [[gnu::always_inline]] static Tensor make(DType dtype, Dims shape) {
    Body* body = take_spare();
    Tensor tensor = adopt(body);
    body->dtype = dtype;
    if (body->shape.size() != shape.size() || body->strides.size() != shape.size())
      body->set_rank(shape.size());
    body->set_dense_shape(shape);
    return tensor;
  }
  // A view of all of `tensor`, for the caller to reshape.
  static Tensor view_of(const Tensor& tensor);
  static Body& of(const Tensor& tensor) {
    if (tensor.body_ == nullptr) fail_undefined();
    return *tensor.body_;
  }

  // As a copy, but inline.
  static Tensor share(const Tensor& tensor) {
    tensor.body_->references.fetch_add(1, std::memory_order_relaxed);
    return adopt(tensor.body_);
  }

  // For a Hold, which does its own counting.
  static Body*& pointer_in(Tensor& tensor) { return tensor.body_; }
  // Once nothing keeps it alive.
  static void recycle(Body* body) noexcept;
  // The same for one that has been nothing but a pending result on this thread.
  static void recycle_unused(Body* body) noexcept {
    SpareBodies& mine = spares;
    if (mine.count == mine.limit) return destroy(body);
    body->is_abandoned = false;
    body->state = State::ready;
    body->trace = 0;
    mine.bodies[mine.count++] = body;
  }

  bool can_be_pinned_by(ThreadTag thread) const {
    return maker == thread && !is_pinned.load(std::memory_order_relaxed);
  }
  const Body& root() const { return base.defined() ? of(base) : *this; }
  std::byte* data() const { return root().start + offset * byte_size(dtype); }
  TensorView elements() const { return {dtype, data(), shape, strides, writable, device_of(root().gpu)}; }
  int64_t element_count() const;
  void set_dense_strides();
  // Gives a root memory of its own, and makes it ready.
  void allocate();
  // The same on a GPU, for the thread's stream, or on none. Memory that it was lent there will do.
  void allocate_on(int wanted_gpu);

  std::atomic<uint32_t> references = 1;
  // See pin.hpp.
  std::atomic<bool> is_pinned = false;
  bool is_abandoned = false;  // Its maker dropped the last reference while it was pinned.
  ThreadTag maker = this_thread_tag();
  Body* next_orphan = nullptr;

  DType dtype = DType::f32;
  bool contiguous = true;
  bool writable = true;
  bool is_number = false;  // It carries a number that an operation was given.
  std::vector<int64_t> shape;
  std::vector<int64_t> strides;

  // Of a view.
  Tensor base;
  int64_t offset = 0;  // In elements, from the root's first.

  // Of a root.
  State state = State::ready;
  int gpu = no_gpu;
  std::byte* start = nullptr;
  Bytes small_memory;  // It stays with a recycled body.
  Bytes large_memory;
  std::shared_ptr<const void> owner;  // Of borrowed memory.
  size_t watched_bytes = 0;           // Of borrowed memory: up to what size a quick Watch reads all of it.
  std::shared_ptr<GpuBlock> gpu_block;

  // If it was made inside a trace: which, and the node in whose memory it lies.
  TraceId trace = 0;
  NodeIndex node = 0;

 private:
  [[noreturn]] static void fail_undefined();
  static Body* create();
  static void destroy(Body* body) noexcept;
  static Body* take_spare() { return spares.count > 0 ? spares.bodies[--spares.count] : create(); }
  void set_rank(size_t rank);
  // The rank must be right already.
  void set_dense_shape(Dims extents) {
    int64_t stride = 1;
#pragma GCC unroll 1
    for (size_t axis = extents.size(); axis-- > 0;) {
      const int64_t extent = shape[axis] = extents[axis];
      strides[axis] = stride;
      stride *= std::max<int64_t>(extent, 1);
    }
  }
  static Tensor adopt(Body* body) {
    Tensor tensor;
    tensor.body_ = body;
    return tensor;
  }
};

// "model.cpp:12"
std::string place_of(SourceLine line);

[[noreturn]] void throw_at(SourceLine line, fmt::string_view format, fmt::format_args arguments);
// As fail(), with the user's line in front.
template <class... Args>
[[noreturn]] void fail_at(SourceLine line, fmt::format_string<const Args&...> format,
                          const Args&... arguments) {
  throw_at(line, format, fmt::make_format_args(arguments...));
}

// "[2, 3]"
std::string dims_text(Dims dims);
// Throws Error unless a tensor can have this shape.
void check_shape(Dims shape, DType dtype, SourceLine line);
// Counts from the start. `rank` is the number of places that the axis may name.
size_t axis_of(int64_t axis, int64_t rank, const Tensor& tensor, SourceLine line);

}  // namespace wootz::trace
