#include "api/open/onnx_model.hpp"

#include "compiler/plan/program_builder.hpp"

namespace wootz::api {
namespace {

bool takes_call(const ir::Graph& graph, const onnx::Examples& call) {
  const runtime::Program signatures = plan::signatures_of({{graph}});
  std::vector<TensorView> inputs;
  for (const runtime::Port& port : signatures.entries[0].inputs)
    inputs.push_back(TensorView::of(call.at(port.name)));
  return inspect::takes(signatures, 0, inputs);
}

// The inputs of one call, as far as the user gives them.
class Example {
 public:
  Example(const onnx::ModelProto& model, const OnnxOptions& options)
      : inputs_(onnx::required_inputs(model)),
        declared_(plan::signatures_of({{onnx::declared_signature(model, options.dimensions)}})) {
    if (options.read_example) given_ = options.read_example(declared_);
    given_.values.resize(inputs_.size());
    given_.shapes.resize(inputs_.size());
  }

  bool is_whole() const { return std::ranges::all_of(given_.values, &std::optional<Array>::has_value); }

  // What is missing is made up as inspect::complete_inputs() will make it up again.
  onnx::Examples completed() const {
    const runtime::Entry& entry = declared_.entries[0];
    const std::vector<inspect::Extents> shapes =
        is_whole() ? std::vector<inspect::Extents>() : chosen_shapes();
    onnx::Examples call;
    for (uint32_t i = 0; i < inputs_.size(); ++i) {
      const std::optional<Array>& value = given_.values[i];
      call[inputs_[i]->name] = value ? *value : inspect::sample_array(entry.inputs[i].dtype, shapes[i], 1, i);
    }
    return call;
  }

 private:
  std::optional<inspect::Extents> given_shape(size_t input) const {
    const std::optional<Array>& value = given_.values[input];
    return value ? value->shape : given_.shapes[input];
  }

  std::vector<inspect::Extents> chosen_shapes() const {
    std::vector<std::optional<inspect::Extents>> ranked;
    for (size_t i = 0; i < inputs_.size(); ++i)
      ranked.push_back(inputs_[i]->shape ? given_shape(i) : std::nullopt);
    std::vector<inspect::Extents> shapes = inspect::choose_shapes(declared_, declared_.entries[0], ranked);
    for (size_t i = 0; i < inputs_.size(); ++i) {
      if (inputs_[i]->shape) continue;
      const std::optional<inspect::Extents> shape = given_shape(i);
      if (!shape) fail("the input '{}' has no rank to make it up with", escaped(inputs_[i]->name));
      shapes[i] = *shape;
    }
    return shapes;
  }

  std::vector<const onnx::ValueInfoProto*> inputs_;
  runtime::Program declared_;
  GivenInputs given_;
};

}  // namespace

std::function<GivenInputs(const runtime::Program&)> example_reader(
    std::function<std::vector<inspect::Sample>(const runtime::Program&)> read_samples) {
  return [read_samples = std::move(read_samples)](const runtime::Program& declared) {
    GivenInputs given;
    for (const inspect::Sample& sample : read_samples(declared)) {
      const size_t count = declared.entries[0].inputs.size();
      require(sample.inputs.size() == count, "{} has {} tensors, but the model takes {}", sample.label,
              sample.inputs.size(), count);
      given.values.assign(sample.inputs.begin(), sample.inputs.end());
    }
    return given;
  };
}

void check_dimensions(const onnx::DimensionRanges& dimensions,
                      const std::vector<const onnx::ModelProto*>& models) {
  if (dimensions.empty()) return;
  require(!models.empty(), "only the dimensions of an ONNX model can be chosen as it is compiled");
  std::set<std::string> known;
  for (const onnx::ModelProto* model : models) known.merge(onnx::dimension_names(*model));
  std::string names;
  for (const std::string& name : known) names += (names.empty() ? "" : ", ") + escaped(name);
  for (const auto& [name, range] : dimensions) {
    require(known.contains(name), "the model's inputs have no dimension '{}'; they have {}", escaped(name),
            names.empty() ? "only fixed sizes" : names);
  }
}

onnx::ImportedModel import_for_call(const onnx::ModelProto& model, const onnx::DimensionRanges& dimensions,
                                    const onnx::Examples& call,
                                    const std::shared_ptr<ir::Provenance>& provenance) {
  const ir::Provenance::Mark start = provenance->mark();
  onnx::ImportOptions options = {.dimensions = dimensions, .examples = call};
  if (onnx::ImportedModel general = onnx::import_model(model, options, provenance);
      takes_call(general.graph, call))
    return general;
  provenance->forget_since(start);
  options.fixes_sizes = true;
  return onnx::import_model(model, options, provenance);
}

ir::Graph import_onnx(const onnx::ModelProto& model, const OnnxOptions& options,
                      const std::shared_ptr<ir::Provenance>& provenance) {
  const Example example(model, options);
  if (example.is_whole())
    return import_for_call(model, options.dimensions, example.completed(), provenance).graph;
  const ir::Provenance::Mark start = provenance->mark();
  try {
    return onnx::import_model(model, {.dimensions = options.dimensions}, provenance).graph;
  } catch (const onnx::NeedsExamples& need) {
    require(options.makes_up_inputs, "{}. So it can be compiled only for a given call: {}", need.what(),
            options.example_remedy);
  }
  provenance->forget_since(start);
  try {
    return import_for_call(model, options.dimensions, example.completed(), provenance).graph;
  } catch (const Error& error) {
    fail("{}\nIt can be compiled only for a given call, and this one was made up: {}", error.what(),
         options.example_remedy);
  }
}

}  // namespace wootz::api
