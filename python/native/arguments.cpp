#include "arguments.hpp"

#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>

#include "api/open/hub_model.hpp"
#include "frontends/trace/body.hpp"
#include "frontends/trace/gpu_memory.hpp"
#include "gil.hpp"
#include "precision.hpp"
#include "runtime/signature.hpp"

namespace wootz::python {

std::string path_of(const nb::bytes& encoded) {
  std::string path(encoded.c_str(), encoded.size());
  require(path.find('\0') == std::string::npos, "the path '{}' has a null character", escaped(path));
  return path;
}

api::Progress progress_callback(nb::handle callback) {
  return [callback](std::string_view activity) {
    const WithGil acquire;
    callback(escaped(activity));
  };
}

std::vector<api::EntryFile> open_entries(const Sources& sources, const api::Progress& progress) {
  std::vector<api::EntryFile> entries;
  for (const auto& [name, path, label] : sources) {
    const std::string path_or_name = path_of(path), own_label = path_of(label);
    const WithoutGil release;
    entries.push_back({name, api::open_or_fetch(path_or_name, runtime::Loading::copy, progress)});
    entries.back().file.label = own_label;
  }
  return entries;
}

onnx::DimensionRanges dimension_ranges(nb::handle dimensions) {
  constexpr const char* form =
      "dimensions must be a dict from names to sizes, or to pairs of the least and the greatest, not {}";
  onnx::DimensionRanges ranges;
  if (dimensions.is_none()) return ranges;
  const std::string given = escaped(nb::repr(dimensions).c_str());
  require(nb::isinstance<nb::dict>(dimensions), form, given);
  for (const auto [key, value] : nb::borrow<nb::dict>(dimensions)) {
    std::string name;
    std::pair<int64_t, int64_t> range;
    const bool is_size = nb::try_cast(value, range.first);
    require(nb::try_cast(key, name) && (is_size || nb::try_cast(value, range)), form, given);
    ranges[name] = {range.first, is_size ? range.first : range.second};
  }
  return ranges;
}

void add_onnx_options(std::vector<api::EntryFile>& entries, nb::handle dimensions, const nb::dict& examples) {
  for (api::EntryFile& entry : entries) {
    entry.onnx.dimensions = dimension_ranges(dimensions);
    const nb::str name(entry.name.data(), entry.name.size());
    if (examples.contains(name))
      entry.onnx.read_example = api::example_reader(read_samples_with(nb::object(examples[name])));
  }
}

BorrowedArray borrow_input(const runtime::Port& port, nb::handle array, Library library) {
  BorrowedArray borrowed = borrow(array, library);
  if (!borrowed.tensor.defined()) {
    fail("input '{}' must be a {} tensor or array on the CPU or a CUDA GPU, but is {}", escaped(port.name),
         type_text(port), describe(array));
  }
  return borrowed;
}

Array dense_array(nb::handle object) {
  const auto [tensor, owner, stream] = borrow(object, library_of(object));
  if (tensor.defined() && tensor.device() == Device::cuda)
    return trace::copy_to_cpu(trace::Body::of(tensor).elements(), tensor.gpu());
  if (!tensor.defined() || !tensor.is_contiguous())
    fail("{} is not a contiguous array on the CPU or a CUDA GPU, with a dtype that Wootz has",
         describe(object));
  const auto bytes = static_cast<size_t>(tensor.element_count() * byte_size(tensor.dtype()));
  return {tensor.dtype(),
          {tensor.shape().begin(), tensor.shape().end()},
          {keep_alive(owner), tensor.raw_data(), bytes}};
}

}  // namespace wootz::python
