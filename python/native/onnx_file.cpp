// What wootz.InferenceSession needs: an ONNX model that is read once, and may be compiled several times.

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "api/open/hub_model.hpp"
#include "arguments.hpp"
#include "bindings.hpp"
#include "compiler/ir/interpreter.hpp"
#include "compiler/ir/text/printer.hpp"
#include "compiler/ir/verifier.hpp"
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

using Feed = std::map<std::string, nb::object>;

// A graph as the importer leaves it, with which tests judge lowerings without compiling any kernel.
struct ImportedGraph {
  ir::Graph graph;

  nb::list interpret(const Feed& feed) const {
    std::vector<Array> inputs;
    for (const ir::NodeId input : graph.inputs)
      inputs.push_back(dense_array(feed.at(graph[input].as<ir::Input>()->name)));
    ir::verify(graph);
    nb::list outputs;
    for (Array output : ir::interpret(graph, inputs)) {
      output.bytes = Bytes::copy_of(output.bytes.text());  // It may be an input's memory, or a weight's.
      outputs.append(give(tensor_of(output), Library::numpy));
    }
    return outputs;
  }
};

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
  nb::object compile(const std::optional<Feed>& call, const nb::dict& dimensions, compiler::Options options,
                     const api::LoadOptions& load, nb::handle progress) const {
    const onnx::DimensionRanges ranges = dimension_ranges(dimensions);
    const std::optional<onnx::Examples> examples = examples_of(call);
    options.progress = progress_callback(progress);
    std::unique_ptr<api::Session> session;
    std::vector<std::string> fixed_inputs;
    try {
      const WithoutGil release;
      options.progress("importing");
      onnx::ImportedModel imported = import(examples, ranges);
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

  std::optional<ImportedGraph> import_graph(const std::optional<Feed>& call) const {
    try {
      return ImportedGraph{import(examples_of(call), {}).graph};
    } catch (const onnx::NeedsExamples&) {
      return std::nullopt;
    }
  }

 private:
  // An input that is fixed becomes a weight, which the caller must not be able to change.
  static std::optional<onnx::Examples> examples_of(const std::optional<Feed>& call) {
    if (!call) return std::nullopt;
    onnx::Examples examples;
    for (const auto& [name, object] : *call) {
      Array& array = examples[name] = dense_array(object);
      array.bytes = Bytes::copy_of(array.bytes.text());
    }
    return examples;
  }

  onnx::ImportedModel import(const std::optional<onnx::Examples>& examples,
                             const onnx::DimensionRanges& ranges) const {
    const auto provenance = std::make_shared<ir::Provenance>();
    return examples ? api::import_for_call(*model_, ranges, *examples, provenance)
                    : onnx::import_model(*model_, {.dimensions = ranges}, provenance);
  }

  std::shared_ptr<const onnx::ModelProto> model_;
};

bool has_usable_gpu() {
  api::DeviceChoice device = runtime::DeviceRequest{.kind = runtime::DeviceRequest::Kind::automatic};
  return !device.add_gpu_target({}).cuda_chips.empty();
}

}  // namespace

void define_onnx_file(nb::module_& module) {
  nb::class_<ImportedGraph>(module, "ImportedGraph")
      .def("interpret", &ImportedGraph::interpret)
      .def("__str__", [](const ImportedGraph& imported) { return ir::print(imported.graph); });
  nb::class_<OnnxFile>(module, "OnnxFile")
      .def(nb::init<const nb::bytes&, bool, nb::handle>())
      .def("ports", &OnnxFile::ports)
      .def("metadata", &OnnxFile::metadata)
      .def("import_graph", &OnnxFile::import_graph, nb::arg().none())
      .def("compile", &OnnxFile::compile, nb::arg().none(), nb::arg(), nb::arg(), nb::arg(), nb::arg());
  module.def("has_usable_gpu", has_usable_gpu);
}

}  // namespace wootz::python
