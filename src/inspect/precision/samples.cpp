#include "inspect/precision/samples.hpp"

#include <algorithm>
#include <cmath>

#include "formats/npy/conversion.hpp"
#include "inspect/check/difference.hpp"
#include "runtime/signature.hpp"

namespace wootz::inspect {

namespace {

void check_call(const runtime::Program& signatures, size_t index, std::span<const TensorView> inputs) {
  const runtime::Entry& entry = signatures.entries.at(index);
  std::vector<int64_t> sizes(entry.sizes.size());
  check_inputs(entry, inputs);
  evaluate_sizes(entry, inputs, sizes);
  check_sizes(signatures, entry, inputs, sizes);
}

}  // namespace

bool takes(const runtime::Program& signatures, size_t entry, std::span<const TensorView> inputs) {
  try {
    check_call(signatures, entry, inputs);
    return true;
  } catch (const Error&) {
    return false;
  }
}

void check_sample(const runtime::Program& signatures, const Sample& sample) {
  std::vector<TensorView> views;
  for (const Array& input : sample.inputs) views.push_back(TensorView::of(input));
  naming_sample(sample.label, [&] { check_call(signatures, sample.entry, views); });
}

void check_calibration_sample(const runtime::Program& signatures, const Sample& sample) {
  check_sample(signatures, sample);
  const std::vector<runtime::Port>& ports = signatures.entries[sample.entry].inputs;
  const bool is_empty =
      std::ranges::all_of(sample.inputs, [](const Array& input) { return input.element_count() == 0; });
  for (size_t i = 0; i < ports.size(); ++i) {
    const Array& input = sample.inputs[i];
    require(!is_empty, "{}: input '{}' is {}, which is empty; leave the sample out", sample.label,
            escaped(ports[i].name), runtime::type_text(input.dtype, input.shape));
    const int64_t count = is_float(input.dtype) ? input.element_count() : 0;
    for (int64_t position = 0; position < count; ++position) {
      if (const double number = number_at(input, position); !std::isfinite(number)) {
        fail(
            "{}: input '{}' has {} at {}, and calibration data must be finite; mend the sample or leave it "
            "out",
            sample.label, escaped(ports[i].name), std::isnan(number) ? "a NaN" : "an infinity",
            npy::place_text(input.shape, position));
      }
    }
  }
}

}  // namespace wootz::inspect
