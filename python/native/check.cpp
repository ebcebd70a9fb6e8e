// What wootz.check needs.

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "api/session/checker.hpp"
#include "arguments.hpp"
#include "arrays.hpp"
#include "base/error.hpp"
#include "bindings.hpp"
#include "compiler/ops/generator.hpp"
#include "devices.hpp"
#include "frontends/pt2/archive.hpp"
#include "gil.hpp"
#include "inspect/check/reproducer.hpp"
#include "precision.hpp"

namespace wootz::python {
namespace {

std::vector<Array> dense_arrays(const std::vector<nb::object>& objects) {
  std::vector<Array> arrays;
  for (const nb::object& object : objects) arrays.push_back(dense_array(object));
  return arrays;
}

// A copy of a storage, as uint8.
nb::object storage_of(const Bytes& bytes) {
  const Array copy{DType::u8, {static_cast<int64_t>(bytes.size())}, Bytes::copy_of(bytes.text())};
  return give(tensor_of(copy), Library::torch);
}

// (dtype, offset, shape, strides)
nb::tuple layout_of(const pt2::TensorMeta& meta) {
  const auto values = [](const std::vector<pt2::SymInt>& numbers) {
    nb::list list;
    for (const pt2::SymInt& number : numbers) list.append(number.value);
    return list;
  };
  return nb::make_tuple(to_string(meta.dtype), meta.storage_offset.value, values(meta.sizes),
                        values(meta.strides));
}

// What the importer reads of a .pt2 file, so that PyTorch never has to open one.
void define_archive(nb::module_& module) {
  using pt2::Archive;
  nb::class_<Archive>(module, "Archive")
      .def("document",
           [](const Archive& archive) {
             const Bytes document = archive.program_document();
             return nb::bytes(document.data(), document.size());
           })
      .def("weight",
           [](Archive& archive, const std::string& name) {
             const pt2::Weight weight = archive.weight(name);
             return nb::make_tuple(nb::bytes(weight.storage_name.c_str()), layout_of(weight.meta));
           })
      .def("storage_of",
           [](Archive& archive, const std::string& name) { return storage_of(archive.weight(name).storage); })
      .def("samples", [](const Archive& archive) {
        nb::list samples;
        for (const pt2::Sample& sample : archive.samples())
          samples.append(nb::make_tuple(storage_of(sample.storage), layout_of(sample.meta)));
        return samples;
      });
}

// One entry point of a model under check.
class Check {
 public:
  Check(const Sources& sources, const std::optional<std::string>& entry, std::optional<double> tolerance,
        compiler::Options options, const api::LoadOptions& load, nb::handle calibration,
        const nb::dict& examples, nb::handle dimensions, nb::handle progress) {
    std::vector<api::EntryFile> entries = open_entries(sources);
    add_onnx_options(entries, dimensions, examples);
    for (api::EntryFile& each : entries) {
      each.onnx.makes_up_inputs = true;
      using enum api::ModelFile::Format;
      const api::ModelFile& file = each.file;
      require(file.format != checkpoint && file.format != ir_text,
              "'{}' is {}, which holds no PyTorch graph to compare with; run 'wootz check' on it",
              escaped(file.label), file.format == checkpoint ? file.kind_of_checkpoint() : "IR text");
    }
    options.progress = progress_callback(progress);
    const api::ReadSamples read_calibration = read_samples_with(calibration);
    const WithoutGil release;
    api::DeviceChoice device = load.device;
    checker_.emplace(api::open_checker(entries, options, tolerance, device, read_calibration));
    loaded_ = device.adopt(checker_->model());
    entry_ = api::find_entry(checker_->program(), entry);
    file_ = entries.at(entry_).file.opened;
    is_onnx_ = entries.at(entry_).file.onnx_model != nullptr;
  }

  const runtime::Entry& entry() const { return checker_->program().entries[entry_]; }
  nb::tuple outcome() const { return describe_placement(loaded_); }
  const ir::Graph& graph() const { return checker_->module().entries[entry_]; }

  bool is_onnx() const { return is_onnx_; }
  pt2::Archive* archive() const { return new pt2::Archive(file_); }

  // Copies of those of the call that `reader` gives, or made-up ones if it is None.
  nb::list inputs_from(nb::handle reader) const {
    api::GivenInputs given;
    if (!reader.is_none()) given = api::example_reader(read_samples_with(reader))({.entries = {entry()}});
    given.values.resize(entry().inputs.size());
    given.shapes.resize(entry().inputs.size());
    nb::list inputs;
    for (const Array& input : inspect::complete_inputs(checker_->model(), entry_, given.values, given.shapes))
      inputs.append(give(tensor_of(input), Library::numpy));
    return inputs;
  }

  // Throws Error unless the model takes these inputs.
  void try_inputs(const std::vector<nb::object>& inputs) const {
    std::vector<Array> arrays = dense_arrays(inputs);
    for (Array& array : arrays) array.bytes = Bytes::copy_of(array.bytes.text());
    runtime::Context(checker_->model()).run(entry_, arrays);
  }

  nb::list values() const {
    nb::list values;
    for (const ir::SourceValue& value : graph().values) {
      values.append(nb::make_tuple(value.source, escaped(graph().provenance->sources()[value.source].name),
                                   value.result));
    }
    return values;
  }

  nb::dict state() const {
    nb::dict shapes;
    for (const ir::Node& node : graph().nodes) {
      const auto* state = node.as<ir::State>();
      if (state != nullptr && !ops::draws(node)) shapes[state->name.c_str()] = state->initial.shape;
    }
    return shapes;
  }

  nb::tuple run(const std::vector<nb::object>& inputs, const std::map<size_t, nb::object>& values,
                const std::vector<nb::object>& outputs, const std::vector<nb::object>& inputs_after,
                const std::map<std::string, nb::object>& state, const nb::bytes& reproducer) const {
    inspect::Recording recording{.results = {dense_arrays(outputs), dense_arrays(inputs_after)}};
    for (const auto& [value, tensor] : values) recording.values[value] = dense_array(tensor);
    for (const auto& [name, tensor] : state) recording.results.state[name] = dense_array(tensor);
    return verdict_of(inputs, &recording, reproducer);
  }

  nb::tuple run_alone(const std::vector<nb::object>& inputs, const nb::bytes& reproducer) const {
    return verdict_of(inputs, nullptr, reproducer);
  }

  nb::tuple fetch(const std::vector<nb::object>& inputs, size_t value) const {
    const inspect::EntryCall call{entry_, dense_arrays(inputs)};
    inspect::Fetched fetched;
    {
      const WithoutGil release;
      fetched = checker_->fetch(call, value);
    }
    return nb::make_tuple(give(tensor_of(fetched.array), is_onnx_ ? Library::numpy : Library::torch),
                          fetched.how);
  }

 private:
  nb::tuple verdict_of(const std::vector<nb::object>& inputs, const inspect::Recording* recording,
                       const nb::bytes& reproducer) const {
    const inspect::EntryCall call{entry_, dense_arrays(inputs)};
    const std::string folder = path_of(reproducer);

    inspect::Verdict verdict;
    {
      const WithoutGil release;
      verdict = check_with_reproducer(*checker_, call, recording, folder);
    }
    return nb::make_tuple(inspect::describe(*graph().provenance, verdict, false),
                          describe_as_json(*graph().provenance, verdict),
                          describe_for_python(verdict.precision.value_or(PrecisionReport())));
  }

  std::optional<inspect::Checker> checker_;
  size_t entry_ = 0;
  std::shared_ptr<const ReadOnlyFile> file_;
  bool is_onnx_ = false;
  api::LoadedModel loaded_;
};

}  // namespace

void define_check(nb::module_& module) {
  define_archive(module);
  nb::class_<Check>(module, "Check")
      .def(nb::init<const Sources&, const std::optional<std::string>&, std::optional<double>,
                    compiler::Options, const api::LoadOptions&, nb::handle, const nb::dict&, nb::handle,
                    nb::handle>(),
           nb::arg("sources"), nb::arg("entry").none(), nb::arg("tolerance").none(), nb::arg("options"),
           nb::arg("load"), nb::arg("calibration").none(), nb::arg("examples"), nb::arg("dimensions").none(),
           nb::arg("progress"), nb::keep_alive<1, 10>())
      .def_prop_ro("entry", &Check::entry)
      .def_prop_ro("outcome", &Check::outcome)
      .def_prop_ro("values", &Check::values)
      .def_prop_ro("state", &Check::state)
      .def_prop_ro("is_onnx", &Check::is_onnx)
      .def("inputs_from", &Check::inputs_from, nb::arg().none())
      .def("run_alone", &Check::run_alone)
      .def("archive", &Check::archive)
      .def("try_inputs", &Check::try_inputs)
      .def("run", &Check::run)
      .def("fetch", &Check::fetch);
}

}  // namespace wootz::python
