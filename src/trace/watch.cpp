#include "trace/watch.hpp"

#include "base/dtype.hpp"

namespace wootz::trace {
namespace {

constexpr size_t quick_samples = 8;
constexpr size_t thorough_samples = 4096;
// A tenth of a second or so. A look-up may read next to nothing of a huge table.
constexpr size_t thorough_budget_bytes = size_t{1} << 30;

size_t bytes_of(const Body& body) { return body.element_count() * byte_size(body.dtype); }

uint64_t fingerprint_of(const Body& body, Coverage coverage) {
  return body.contiguous ? fingerprint({body.data(), bytes_of(body)}, coverage)
                         : fingerprint(body.elements(), coverage);
}

}  // namespace

void Watch::reset() noexcept {
  level_ = Level::thorough;
  thorough_bytes_ = 0;
  uses_.clear();
}

void Watch::add(const Tensor& tensor, const SourceLine& line) {
  const Body& body = Body::of(tensor);
  const Body& root = body.root();
  if (root.state != Body::State::ready || root.is_number || root.gpu != no_gpu) return;
  Coverage coverage = {root.watched_bytes, quick_samples};
  if (level_ == Level::thorough) {
    coverage = {thorough_budget_bytes - thorough_bytes_, thorough_samples};
    if (bytes_of(body) <= coverage.exact_bytes) thorough_bytes_ += bytes_of(body);
  }
  uses_.push_back({Body::share(tensor), line, coverage, fingerprint_of(body, coverage)});
}

void Watch::verify() {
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
