// What tells the torch.compile backend that a frozen weight has changed.

#include "fingerprints.hpp"

#include <nanobind/stl/vector.h>

#include <algorithm>

#include "arrays.hpp"
#include "base/dtype.hpp"
#include "base/unaligned.hpp"
#include "bindings.hpp"
#include "frontends/trace/body.hpp"
#include "frontends/trace/fingerprint.hpp"
#include "frontends/trace/overlap.hpp"

namespace wootz::python {
namespace {

// For a model such as BERT, this costs about a hundredth of a call.
constexpr trace::Coverage coverage = {.exact_bytes = 65536, .samples = 128};
// Each step along a diagonal is a cache miss.
constexpr size_t most_steps = 256;
constexpr size_t most_step_bytes = 128;

struct Word {
  const std::byte* address;
  uint64_t value;
};

// A staircase through a dense tensor. It meets every slice along the first axis if there are at most
// `most_steps`, and every one along the last unless that is very long.
std::vector<Word> diagonal_of(const TensorView& view) {
  const auto* start = static_cast<const std::byte*>(view.data);
  const size_t bytes = dense_bytes(view);
  const auto height = static_cast<size_t>(view.shape.front());
  const auto row_bytes = static_cast<size_t>(view.shape.back() * byte_size(view.dtype));
  const size_t rows_per_slice = bytes / height / row_bytes;
  const size_t steps = height <= most_steps ? std::max(height, coverage.samples) : coverage.samples;
  const size_t step_bytes = ((row_bytes - 1) / (steps * sizeof(uint64_t)) + 1) * sizeof(uint64_t);
  std::vector<Word> words;
  for (size_t i = 0; i < steps; ++i) {
    const size_t row = i * (height - 1) / (steps - 1) * rows_per_slice + i * rows_per_slice / steps;
    const size_t first = row * row_bytes + i * step_bytes % row_bytes;
    for (size_t offset = 0; offset < std::min(step_bytes, most_step_bytes); offset += sizeof(uint64_t)) {
      const std::byte* address = start + std::min(first + offset, bytes - sizeof(uint64_t));
      words.push_back({address, load_unaligned<uint64_t>(address)});
    }
  }
  return words;
}

// From a tensor's lowest address to past its highest.
trace::Extent extent_of(const TensorView& view) {
  if (std::ranges::count(view.shape, 0) > 0) return {};
  const auto first = reinterpret_cast<intptr_t>(view.data);
  trace::Extent extent = {first, first + byte_size(view.dtype), false};
  for (size_t axis = 0; axis < view.shape.size(); ++axis) {
    const int64_t reach = (view.shape[axis] - 1) * view.strides[axis] * byte_size(view.dtype);
    (reach < 0 ? extent.begin : extent.end) += reach;
  }
  return extent;
}

class FrozenWeight {
 public:
  explicit FrozenWeight(nb::handle array) : borrowed_(borrow(array, library_of(array))) {
    if (!borrowed_.tensor.defined()) return;
    const TensorView view = elements();
    extent_ = extent_of(view);
    if (view.device != Device::cpu) return;
    if (view.shape.size() > 1 && is_dense(view) && dense_bytes(view) > coverage.exact_bytes) {
      diagonal_ = diagonal_of(view);
    } else {
      fingerprint_ = trace::fingerprint(view, coverage);
    }
  }

  void note_write(const trace::Extent& written) {
    extent_.is_written |= written.begin < extent_.end && extent_.begin < written.end;
  }

  bool has_changed() const {
    if (extent_.is_written) return true;
    if (fingerprint_) return trace::fingerprint(elements(), coverage) != *fingerprint_;
    return std::ranges::any_of(
        diagonal_, [](const Word& word) { return load_unaligned<uint64_t>(word.address) != word.value; });
  }

 private:
  TensorView elements() const { return trace::Body::of(borrowed_.tensor).elements(); }

  BorrowedArray borrowed_;
  trace::Extent extent_ = {};
  // One on the CPU has one of these.
  std::optional<uint64_t> fingerprint_;
  std::vector<Word> diagonal_;
};

class Fingerprints {
 public:
  // It keeps the arrays alive. Those that are not on the CPU seem to change only when Wootz writes to them.
  explicit Fingerprints(const std::vector<nb::object>& arrays) : weights_(arrays.begin(), arrays.end()) {
    all().push_back(this);
  }
  Fingerprints(const Fingerprints&) = delete;
  Fingerprints& operator=(const Fingerprints&) = delete;
  ~Fingerprints() { std::erase(all(), this); }

  // Under the GIL. It is never destroyed, since Python may free its members late.
  static std::vector<Fingerprints*>& all() {
    static auto& alive = *new std::vector<Fingerprints*>;
    return alive;
  }

  void note_write(const trace::Extent& written) {
    for (FrozenWeight& weight : weights_) weight.note_write(written);
  }

  std::vector<size_t> changed() const {
    std::vector<size_t> positions;
    for (size_t i = 0; i < weights_.size(); ++i) {
      if (weights_[i].has_changed()) positions.push_back(i);
    }
    return positions;
  }

 private:
  std::vector<FrozenWeight> weights_;
};

}  // namespace

void note_write_to_memory(const TensorView& written) {
  for (Fingerprints* fingerprints : Fingerprints::all()) fingerprints->note_write(extent_of(written));
}

void define_fingerprints(nb::module_& module) {
  nb::class_<Fingerprints>(module, "Fingerprints")
      .def(nb::init<const std::vector<nb::object>&>())
      .def("changed", &Fingerprints::changed);
}

}  // namespace wootz::python
