// What tells the torch.compile backend that a frozen weight has changed.

#include <nanobind/stl/vector.h>

#include "arrays.hpp"
#include "bindings.hpp"
#include "trace/body.hpp"
#include "trace/fingerprint.hpp"

namespace wootz::python {
namespace {

// For a model such as BERT, this costs about a hundredth of a call.
constexpr trace::Coverage coverage = {.exact_bytes = 65536, .samples = 128};

class Fingerprints {
 public:
  // It keeps the arrays alive. Those that are not on the CPU never seem to change.
  explicit Fingerprints(const std::vector<nb::object>& arrays) {
    for (const nb::object& array : arrays) {
      loans_.push_back(borrow(array, library_of(array)));
      originals_.push_back(fingerprint_of(loans_.back().tensor));
    }
  }

  std::vector<size_t> changed() const {
    std::vector<size_t> positions;
    for (size_t i = 0; i < loans_.size(); ++i) {
      if (fingerprint_of(loans_[i].tensor) != originals_[i]) positions.push_back(i);
    }
    return positions;
  }

 private:
  static uint64_t fingerprint_of(const Tensor& tensor) {
    const bool is_readable = tensor.defined() && tensor.device() == Device::cpu;
    return is_readable ? trace::fingerprint(trace::Body::of(tensor).elements(), coverage) : 0;
  }

  std::vector<Loan> loans_;
  std::vector<uint64_t> originals_;
};

}  // namespace

void define_fingerprints(nb::module_& module) {
  nb::class_<Fingerprints>(module, "Fingerprints")
      .def(nb::init<const std::vector<nb::object>&>())
      .def("changed", &Fingerprints::changed);
}

}  // namespace wootz::python
