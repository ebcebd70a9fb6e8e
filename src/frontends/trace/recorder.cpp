#include "frontends/trace/recorder.hpp"

#include <algorithm>

#include "base/dtype.hpp"
#include "base/per_thread.hpp"
#include "base/self_overlap.hpp"
#include "frontends/trace/function.hpp"
#include "frontends/trace/inference.hpp"

namespace wootz::trace {
namespace {

// Threads take numbers in batches, so that they share no counter on a warm call.
TraceId new_id(TracingThread& thread) {
  constexpr TraceId batch = 1 << 16;
  static std::atomic<TraceId> next_batch = 1;
  if (thread.next_id == thread.end_id) {
    thread.next_id = next_batch.fetch_add(batch, std::memory_order_relaxed);
    thread.end_id = thread.next_id + batch;
  }
  return thread.next_id++;
}

[[noreturn, gnu::cold]] void check_unready(const Tensor& tensor, const SourceLine& line) {
  if (!tensor.defined()) fail_at(line, "a tensor is undefined: it was default-constructed or moved from");
  const Body& root = Body::of(tensor).root();
  if (root.state == Body::State::discarded)
    fail_at(line, "{} has no value, since the trace that made it was aborted or failed; compute it again",
            tensor);
  fail_at(line, "{} belongs to another thread's trace; use it after that has ended", tensor);
}

inline const Body& usable(const Tensor& tensor, const Recording& recording, const SourceLine& line) {
  if (!tensor.defined()) check_unready(tensor, line);
  const Body& body = Body::of(tensor);
  const Body& root = body.root();
  if (root.state != Body::State::ready &&
      (root.state == Body::State::discarded || root.trace != recording.id()))
    check_unready(tensor, line);
  return body;
}

// Not ==, which would call memcmp for a few numbers.
inline bool maps_with(Dims shape, Dims result) {
  if (shape.size() != result.size()) return shape.empty();
#pragma GCC unroll 1
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != result[axis]) return false;
  }
  return true;
}

template <size_t count>
[[gnu::noinline]] Tensor map_at_once(Operation operation, std::array<const Tensor*, count> operands,
                                     const Tensor& like, const SourceLine& line) {
  return fused(line, [&] { return map(operation, operands, like, line); });
}

template <size_t count>
[[gnu::noinline]] Tensor map_with_inference(Operation operation, std::array<const Tensor*, count> operands,
                                            DType dtype, const SourceLine& line) {
  return apply(operation, Operands(operands), {static_cast<int64_t>(dtype)}, {}, line);
}

bool broadcasts_to(Dims shape, Dims wanted) {
  return shape.size() <= wanted.size() &&
         std::equal(shape.rbegin(), shape.rend(), wanted.rbegin(),
                    [](int64_t extent, int64_t other) { return extent == 1 || extent == other; });
}

}  // namespace

TraceId begin_recording(const SourceLine& line) {
  TracingThread& thread = PerThread<TracingThread>::get();
  if (thread.recording.id() != 0) {
    fail_at(line, "traces do not nest, and this thread began one at {}; end or abort it first, or use jit()",
            place_of(thread.begun_at));
  }
  thread.begun_at = line;
  thread.recording.begin(new_id(thread));
  return thread.recording.id();
}

const Body& check_usable(const Tensor& tensor, const SourceLine& line) {
  return usable(tensor, thread_recording(), line);
}

const Body& check_readable(const Tensor& tensor, const SourceLine& line) {
  const Recording& recording = thread_recording();
  const Body& body = usable(tensor, recording, line);
  if (body.root().state == Body::State::pending || recording.writes_to(body)) {
    fail_at(line,
            "the elements of {} cannot be read, since the trace has yet to compute them; read them after it "
            "ends, and choose between tensors with where()",
            tensor);
  }
  return body;
}

void finish_plain_call() {
  static Function& plain = *new Function({});  // Never destroyed, since static destructors may use tensors.
  plain.finish_call();
}

Tensor apply(const Operation& operation, Operands operands, Dims attributes, Dims sizes,
             const SourceLine& line) {
  Recording& recording = thread_recording();
  if (recording.id() == 0)
    return fused(line, [=] { return apply(operation, operands, attributes, sizes, line); });
  for (const Tensor* operand : operands) usable(*operand, recording, line);
  const ResultType& type = infer(operation, operands, attributes, sizes, line);
  return recording.add(operation, operands, attributes, sizes, type.dtype, type.shape, line);
}

template <size_t count>
Tensor map(Operation operation, std::array<const Tensor*, count> operands, const Tensor& like,
           const SourceLine& line) {
  Recording& recording = thread_recording();
  if (recording.id() == 0) return map_at_once(operation, operands, like, line);
  const Body& type = usable(like, recording, line);
  bool is_plain = is_float(type.dtype);
#pragma GCC unroll 2
  for (const Tensor* operand : operands) {
    if (count > 1 && operand != &like)
      is_plain &= maps_with(usable(*operand, recording, line).shape, type.shape);
  }
  if (is_plain) return recording.add_map(operation, operands, type, line);
  return map_with_inference(operation, operands, type.dtype, line);
}
template Tensor map(Operation, std::array<const Tensor*, 1>, const Tensor&, const SourceLine&);
template Tensor map(Operation, std::array<const Tensor*, 2>, const Tensor&, const SourceLine&);

void assign(const Tensor& target, const Tensor& source, const SourceLine& line) {
  const Body& body = check_usable(target, line);
  if (!broadcasts_to(check_usable(source, line).shape, body.shape))
    fail_at(line, "cannot write {} to {}: it does not broadcast to that shape", source, target);
  if (!body.writable)
    fail_at(line, "cannot write to {}, which is over read-only memory; clone it first", target);
  if (!body.contiguous && overlaps_itself(body.shape, body.strides))
    fail_at(line, "cannot write to {}, whose elements may share memory; clone it first", target);
  fused(line, [&] {
    thread_recording().add_assignment(target, source, line);
    return Tensor();
  });
}

}  // namespace wootz::trace
