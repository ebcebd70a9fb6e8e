// What wootz.InferenceSession needs: an ONNX model that is read once, and may be compiled several times.

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "api/open/hub_model.hpp"
#include "arguments.hpp"
#include "bindings.hpp"
#include "gil.hpp"

namespace wootz::python {
namespace {

// Protobuf's strings need not be UTF-8.
nb::object lenient_text(std::string_view text) {
  return nb::bytes(text.data(), text.size()).attr("decode")("utf-8", "replace");
}

// Its name, its element type, and its shape or None. A size is a number, a name or None.
nb::tuple describe_value(const onnx::ValueInfoProto& value) {
  nb::list shape;
  for (const onnx::Dimension& dimension : value.shape.value_or(std::vector<onnx::Dimension>())) {
    if (dimension.value) {
      shape.append(*dimension.value);
    } else {
      shape.append(dimension.name.empty() ? nb::none() : lenient_text(dimension.name));
    }
  }
  return nb::make_tuple(lenient_text(value.name), to_string(value.type),
                        value.shape ? nb::object(shape) : nb::none());
}

class OnnxFile {
 public:
  OnnxFile(const nb::bytes& path_or_content, bool is_path, nb::handle progress) {
    const std::string path = is_path ? path_of(path_or_content) : "";
    const std::string_view content(path_or_content.c_str(), path_or_content.size());
    const WithoutGil release;
    const api::ModelFile file =
        is_path ? api::open_or_fetch(path, runtime::Loading::copy, progress_callback(progress))
                : api::ModelFile::of_onnx_bytes(content);
    require(file.onnx_model != nullptr, "'{}' is not an ONNX file; open it with wootz.compile or wootz.load",
            escaped(file.label));
    model_ = file.onnx_model;
  }

  // The inputs that a call must give, those that it may give, and the outputs.
  nb::tuple ports() const {
    const std::vector<const onnx::ValueInfoProto*> listed = onnx::required_inputs(*model_);
    const std::set<const onnx::ValueInfoProto*> is_required(listed.begin(), listed.end());
    nb::list required;
    nb::list overridable;
    nb::list outputs;
    for (const onnx::ValueInfoProto& input : model_->graph.inputs)
      (is_required.contains(&input) ? required : overridable).append(describe_value(input));
    for (const onnx::ValueInfoProto& output : model_->graph.outputs) outputs.append(describe_value(output));
    return nb::make_tuple(required, overridable, outputs);
  }

  nb::dict metadata() const {
    nb::dict custom;
    for (const auto& [key, value] : model_->metadata) custom[lenient_text(key)] = lenient_text(value);
    nb::dict fields;
    fields["producer_name"] = lenient_text(model_->producer);
    fields["graph_name"] = lenient_text(model_->graph.name);
    fields["domain"] = lenient_text(model_->domain);
    fields["description"] = lenient_text(model_->doc_string);
    fields["graph_description"] = lenient_text(model_->graph.doc_string);
    fields["version"] = model_->version;
    fields["custom_metadata_map"] = custom;
    return fields;
  }

  // Gives the session and the inputs whose values it is for, or None if it needs a call and has none.
  nb::object compile(const std::optional<std::map<std::string, nb::object>>& call, const nb::dict& dimensions,
                     compiler::Options options, const api::LoadOptions& load, nb::handle progress) const {
    const onnx::DimensionRanges ranges = dimension_ranges(dimensions);
    onnx::Examples examples;
    if (call) {
      for (const auto& [name, array] : *call) examples[name] = copy_of_array(array);
    }
    options.progress = progress_callback(progress);
    std::unique_ptr<api::Session> session;
    std::vector<std::string> fixed_inputs;
    try {
      const WithoutGil release;
      options.progress("importing");
      const auto provenance = std::make_shared<ir::Provenance>();
      onnx::ImportedModel imported = call ? api::import_for_call(*model_, ranges, examples, provenance)
                                          : onnx::import_model(*model_, {.dimensions = ranges}, provenance);
      fixed_inputs = std::move(imported.fixed_inputs);
      ir::Module module;
      module.entries.push_back(std::move(imported.graph));
      api::DeviceChoice device = load.device;
      compiler::Compiled compiled = compiler::compile(std::move(module), device.add_gpu_target(options));
      session = std::make_unique<api::Session>(std::move(compiled.program), device);
    } catch (const onnx::NeedsExamples&) {
      return nb::none();
    }
    return nb::make_tuple(nb::cast(session.release(), nb::rv_policy::take_ownership), fixed_inputs);
  }

 private:
  // An input that is fixed becomes a weight, which the caller must not be able to change.
  static Array copy_of_array(nb::handle object) {
    Array array = dense_array(object);
    array.bytes = Bytes::copy_of(array.bytes.text());
    return array;
  }

  std::shared_ptr<const onnx::ModelProto> model_;
};

bool has_usable_gpu() {
  api::DeviceChoice device = runtime::DeviceRequest{.kind = runtime::DeviceRequest::Kind::automatic};
  return !device.add_gpu_target({}).cuda_chips.empty();
}

}  // namespace

void define_onnx_file(nb::module_& module) {
  nb::class_<OnnxFile>(module, "OnnxFile")
      .def(nb::init<const nb::bytes&, bool, nb::handle>())
      .def("ports", &OnnxFile::ports)
      .def("metadata", &OnnxFile::metadata)
      .def("compile", &OnnxFile::compile, nb::arg().none(), nb::arg(), nb::arg(), nb::arg(), nb::arg());
  module.def("has_usable_gpu", has_usable_gpu);
}

}  // namespace wootz::python
