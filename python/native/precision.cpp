#include "precision.hpp"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "arguments.hpp"
#include "frontends/trace/body.hpp"
#include "frontends/trace/gpu_memory.hpp"
#include "gil.hpp"
#include "inspect/precision/describe.hpp"

namespace wootz::python {
namespace {

inspect::Sample copy_of_sample(const runtime::Program& signatures, nb::handle given) {
  inspect::Sample sample{nb::cast<std::string>(given[0]), nb::cast<size_t>(given[1])};
  const nb::object arrays = given[2];
  for (const runtime::Port& port : signatures.entries.at(sample.entry).inputs) {
    const nb::object array = arrays[sample.inputs.size()];
    const BorrowedArray borrowed =
        inspect::naming_sample(sample.label, [&] { return borrow_input(port, array, library_of(array)); });
    const Tensor& tensor = borrowed.tensor;
    sample.inputs.push_back(trace::copy_to_cpu(trace::Body::of(tensor).elements(), tensor.gpu()));
  }
  return sample;
}

}  // namespace

api::ReadSamples read_samples_with(nb::handle reader) {
  if (reader.is_none()) return {};
  return [reader](const runtime::Program& signatures) {
    const WithGil acquire;
    std::vector<inspect::Sample> samples;
    const nb::object given = reader(nb::cast(signatures.entries, nb::rv_policy::copy));
    for (const nb::handle sample : given) samples.push_back(copy_of_sample(signatures, sample));
    return samples;
  };
}

nb::object describe_for_python(const PrecisionReport& report) {
  if (report.precision == Precision::none) return nb::none();
  return nb::make_tuple(inspect::describe(report), inspect::describe_as_json(report));
}

}  // namespace wootz::python
