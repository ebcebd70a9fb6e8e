#include "frontends/trace/fingerprint.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "base/dtype.hpp"
#include "base/hash.hpp"
#include "base/limits.hpp"

namespace wootz::trace {
namespace {

struct Axis {
  size_t extent;
  size_t stride_bytes;
};

uint64_t hash_of(const std::byte* start, size_t bytes) {
  uint64_t word = 0;
  if (bytes > sizeof word) return hash128({reinterpret_cast<const char*>(start), bytes}).low;
  std::memcpy(&word, start, bytes);
  return word;
}

// A tensor's elements as equally long runs of memory, in the order of their addresses. Each comes once,
// however often it is broadcast.
class Runs {
 public:
  explicit Runs(const TensorView& view)
      : start_(static_cast<const std::byte*>(view.data)), bytes_(byte_size(view.dtype)) {
    for (size_t axis = 0; axis < view.shape.size(); ++axis) {
      const int64_t stride = view.strides[axis] * byte_size(view.dtype);
      if (view.shape[axis] == 1 || stride == 0) continue;
      start_ += std::min<int64_t>(stride, 0) * (view.shape[axis] - 1);
      storage_[axes_.size()] = {static_cast<size_t>(view.shape[axis]), static_cast<size_t>(std::abs(stride))};
      axes_ = std::span(storage_).first(axes_.size() + 1);
    }
    std::ranges::sort(axes_, {}, &Axis::stride_bytes);
    for (; !axes_.empty() && axes_[0].stride_bytes == bytes_; axes_ = axes_.subspan(1))
      bytes_ *= axes_[0].extent;
    for (const Axis& axis : axes_) count_ *= axis.extent;
  }

  size_t count() const { return count_; }
  size_t bytes_each() const { return bytes_; }
  const std::byte* operator[](size_t index) const {
    const std::byte* run = start_;
    for (const Axis& axis : axes_) {
      run += index % axis.extent * axis.stride_bytes;
      index /= axis.extent;
    }
    return run;
  }

 private:
  const std::byte* start_;
  size_t bytes_;
  size_t count_ = 1;
  std::array<Axis, limits::rank> storage_;
  std::span<Axis> axes_;
};

}  // namespace

uint64_t fingerprint(std::span<const std::byte> memory, Coverage coverage) {
  uint64_t word = 0;
  if (memory.empty()) return 0;
  if (memory.size() <= std::max(coverage.exact_bytes, sizeof word))
    return hash_of(memory.data(), memory.size());
  const size_t last = memory.size() - sizeof word;
  const size_t step = last / (coverage.samples - 1);
  uint64_t hash = hash_of(memory.data() + last, sizeof word);
  for (size_t i = 0; i + 1 < coverage.samples; ++i) {
    std::memcpy(&word, memory.data() + i * step, sizeof word);
    hash = hash_combine(hash, word);
  }
  return hash;
}

uint64_t fingerprint(const TensorView& view, Coverage coverage) {
  if (is_dense(view))
    return fingerprint({static_cast<const std::byte*>(view.data), dense_bytes(view)}, coverage);
  const Runs runs(view);
  const size_t bytes = runs.bytes_each();
  if (runs.count() == 1) return fingerprint({runs[0], bytes}, coverage);
  uint64_t hash = 0;
  if (runs.count() * bytes <= coverage.exact_bytes) {
    for (size_t i = 0; i < runs.count(); ++i) hash = hash_combine(hash, hash_of(runs[i], bytes));
    return hash;
  }
  const auto element = static_cast<size_t>(byte_size(view.dtype));
  const size_t last = runs.count() * bytes / element - 1;
  for (size_t i = 0; i < coverage.samples; ++i) {
    const size_t place = i * last / (coverage.samples - 1) * element;
    hash = hash_combine(hash, hash_of(runs[place / bytes] + place % bytes, element));
  }
  return hash;
}

}  // namespace wootz::trace
