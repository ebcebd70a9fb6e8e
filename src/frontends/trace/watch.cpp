#include "frontends/trace/watch.hpp"

#include <cstring>

#include "base/dtype.hpp"

namespace wootz::trace {
namespace {

constexpr size_t quick_samples = 8;
constexpr size_t thorough_samples = 4096;
// A tenth of a second or so. A look-up may read next to nothing of a huge table.
constexpr size_t thorough_budget_bytes = size_t{1} << 30;
constexpr size_t blank_bytes = size_t{1} << 20;

size_t bytes_of(const Body& body) { return body.element_count() * byte_size(body.dtype); }

uint64_t fingerprint_of(const Body& body, Coverage coverage) {
  return body.contiguous ? fingerprint({body.data(), bytes_of(body)}, coverage)
                         : fingerprint(body.elements(), coverage);
}

// Filling an array again changes nearly every element, which any sample shows. The exception is one that is
// mostly a single value, such as a mask or a one-hot row. A trained weight never looks like that.
bool looks_blank(const Body& body) {
  if (!body.contiguous) return false;
  const auto element = static_cast<size_t>(byte_size(body.dtype));
  const size_t step = body.element_count() / quick_samples * element;
  const std::byte* first = body.data() + body.element_count() / quick_samples / 2 * element;
  size_t repeats = 0;
  for (size_t i = 1; i < quick_samples; ++i)
    repeats += std::memcmp(first + (i - 1) * step, first + i * step, element) == 0 ? 1 : 0;
  return repeats >= quick_samples / 2;
}

}  // namespace

void Watch::add(const Tensor& tensor, const SourceLine& line) {
  const Body& body = Body::of(tensor);
  const Body& root = body.root();
  if (root.state != Body::State::ready || root.is_number || root.gpu != no_gpu) return;
  Coverage coverage = {root.watched_bytes, quick_samples};
  if (level_ == Level::thorough) {
    coverage = {thorough_budget_bytes - thorough_bytes_, thorough_samples};
    if (bytes_of(body) <= coverage.exact_bytes) thorough_bytes_ += bytes_of(body);
  } else if (root.watched_bytes == captured_bytes && bytes_of(body) > captured_bytes && looks_blank(body)) {
    coverage.exact_bytes = blank_bytes;
  }
  uses_.push_back({Body::share(tensor), line, coverage, fingerprint_of(body, coverage)});
}

void Watch::verify_uses() {
  for (const Use& use : uses_) {
    if (fingerprint_of(Body::of(use.tensor), use.coverage) == use.fingerprint) continue;
    fail_at(use.line,
            "the memory of {} was changed after it was used here, but operations run only when the trace "
            "ends; use a copy that stays as it is, or make the change with Wootz's operations",
            use.tensor);
  }
  uses_.clear();
}

}  // namespace wootz::trace
