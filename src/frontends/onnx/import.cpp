#include "frontends/onnx/import.hpp"

#include <set>

#include "compiler/ops/assertion.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/ops/generator.hpp"
#include "frontends/onnx/graph_importer.hpp"
#include "frontends/onnx/implied_ranges.hpp"
#include "frontends/onnx/supported.hpp"

namespace wootz::onnx {
namespace {

// What one attempt at importing takes from the examples.
struct Fixing {
  const Examples* examples = nullptr;
  std::set<std::string> values;
  bool sizes = false;
};

DType dtype_of_port(const ValueInfoProto& port, std::string_view role, bool is_tensor, ElementType type) {
  require(is_tensor, "the {} '{}' is no tensor, and Wootz takes and gives only tensors", role,
          escaped(port.name));
  require(is_native(type), "the {} '{}' is of {}, which Wootz does not take or give", role,
          escaped(port.name), type);
  return storage_dtype(type);
}

DType dtype_of_input(const ValueInfoProto& input) {
  return dtype_of_port(input, "input", input.kind == ValueInfoProto::Kind::tensor, input.type);
}

class ModelImporter {
 public:
  ModelImporter(const ModelProto& model, Dimensions dimensions, const Fixing& fixing,
                std::shared_ptr<ir::Provenance> provenance)
      : graph_(model.graph),
        fixing_(fixing),
        builder_(std::move(provenance)),
        context_(model),
        importer_(context_, builder_),
        scope_{.opsets = &model.opsets},
        dimensions_(std::move(dimensions)) {}

  ir::Graph import() && {
    const TextViewSet weights = initializer_names(graph_);
    for (const ValueInfoProto& input : graph_.inputs) {
      if (!weights.contains(input.name) || example_of(input) != nullptr) add_input(input);
    }
    const std::vector<Entry> results = importer_.import(graph_, scope_);
    context_.refusals.report();
    builder_.set_origin(ir::Origin::none);
    for (size_t i = 0; i < results.size(); ++i) add_output(graph_.outputs[i], results[i]);
    return ops::thread_generator(std::move(builder_).finish());
  }

 private:
  const Array* example_of(const ValueInfoProto& input) const {
    if (fixing_.examples == nullptr) return nullptr;
    const auto found = fixing_.examples->find(input.name);
    return found == fixing_.examples->end() ? nullptr : &found->second;
  }

  ir::Shape shape_of(const ValueInfoProto& input, const Array* example) {
    if (!input.shape && example == nullptr)
      throw NeedsExamples(fmt::format("the file gives the input '{}' no rank", escaped(input.name)));
    const std::vector<Dimension> declared =
        input.shape ? *input.shape : std::vector<Dimension>(example->shape.size());
    const bool is_fixed = example != nullptr && (fixing_.sizes || fixing_.values.contains(input.name));
    ir::Shape shape;
    for (const Dimension& dimension : declared) shape.push_back(dimensions_.size_of(dimension));
    if (example == nullptr) return shape;

    const auto fits = [](const ir::Size& size, int64_t extent) { return ir::equal(size, extent) != 0; };
    require(std::ranges::equal(shape, example->shape, fits), "the input '{}' must have the shape {}, not {}",
            escaped(input.name), shape, ir::type_of(*example).shape);
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (const auto form = ir::linear_form(shape[axis]))
        context_.example_sizes.push_back({form->symbol, example->shape[axis]});
    }
    return is_fixed ? ir::type_of(*example).shape : shape;
  }

  void add_input(const ValueInfoProto& input) {
    const DType dtype = dtype_of_input(input);
    const Array* example = example_of(input);
    require(example != nullptr || fixing_.examples == nullptr, "the examples lack the input '{}'",
            escaped(input.name));
    if (example != nullptr) {
      require(example->dtype == dtype, "the input '{}' must be of {}, not {}", escaped(input.name), dtype,
              example->dtype);
    }
    ops::Value value = builder_.input(input.name, {dtype, shape_of(input, example)});
    if (fixing_.values.contains(input.name)) {
      const ops::Value fixed = literal(builder_, input.name, *example);
      ops::add_assertion(ops::reduce_all(ir::ScalarOp::min, ops::equals(value, fixed)), std::nullopt,
                         fmt::format("the input '{}' must have the values that the model was compiled for",
                                     escaped(input.name)));
      value = fixed;
    }
    scope_.define(input.name, Tensor(value));
  }

  void add_output(const ValueInfoProto& output, const Entry& result) {
    const Tensor* tensor = std::get_if<Tensor>(&result);
    dtype_of_port(output, "output", tensor != nullptr, tensor != nullptr ? tensor->type : output.type);
    require(output.type == ElementType::undefined || output.type == tensor->type,
            "the output '{}' is declared as {}, but its node gives {}", escaped(output.name), output.type,
            tensor->type);
    builder_.output(output.name, tensor->value);
  }

  const GraphProto& graph_;
  const Fixing& fixing_;
  ops::Builder builder_;
  ModelContext context_;
  GraphImporter importer_;
  Scope scope_;
  Dimensions dimensions_;
};

ImportedModel import_within(const ModelProto& model, const ImportOptions& options,
                            const DimensionRanges& implied,
                            const std::shared_ptr<ir::Provenance>& provenance) {
  Fixing fixing = {.examples = options.examples ? &*options.examples : nullptr, .sizes = options.fixes_sizes};
  for (const ir::Provenance::Mark start = provenance->mark();; provenance->forget_since(start)) {
    try {
      ir::Graph graph =
          ModelImporter(model, Dimensions(options.dimensions, implied), fixing, provenance).import();
      return {std::move(graph), {fixing.values.begin(), fixing.values.end()}};
    } catch (const NeedsFixing& need) {
      const size_t before = fixing.values.size();
      fixing.values.insert(need.inputs.begin(), need.inputs.end());
      const bool helps =
          need.inputs.empty() ? !std::exchange(fixing.sizes, true) : fixing.values.size() > before;
      if (!helps) fail("{}", need.what());
      if (!options.examples) throw NeedsExamples(need.what());
    }
  }
}

}  // namespace

ImportedModel import_model(const ModelProto& model, const ImportOptions& options,
                           const std::shared_ptr<ir::Provenance>& provenance) {
  require_supported(model);
  const ir::Provenance::Mark start = provenance->mark();
  ImportedModel imported = import_within(model, options, {}, provenance);
  const DimensionRanges implied = implied_ranges(imported.graph);
  if (implied.empty()) return imported;
  imported = {};
  try {
    provenance->forget_since(start);
    return import_within(model, options, implied, provenance);
  } catch (const Error&) {
    // The examples break a guard, or all calls do. The guard says why.
    provenance->forget_since(start);
    return import_within(model, options, {}, provenance);
  }
}

std::vector<const ValueInfoProto*> required_inputs(const ModelProto& model) {
  const TextViewSet weights = initializer_names(model.graph);
  std::vector<const ValueInfoProto*> inputs;
  for (const ValueInfoProto& input : model.graph.inputs) {
    if (!weights.contains(input.name)) inputs.push_back(&input);
  }
  return inputs;
}

ir::Graph declared_signature(const ModelProto& model, const DimensionRanges& ranges) {
  require_supported(model);  // Missing operators say more than the types of inputs that only they take.
  ops::Builder builder;
  Dimensions dimensions(ranges);
  for (const ValueInfoProto* input : required_inputs(model)) {
    ir::Shape shape;
    for (const Dimension& dimension : input->shape.value_or(std::vector<Dimension>()))
      shape.push_back(dimensions.size_of(dimension));
    if (!input->shape)
      shape.push_back(ir::Size::symbol(fmt::format("shape of {}", input->name), {0, INT64_MAX}));
    builder.input(input->name, {dtype_of_input(*input), shape});
  }
  return std::move(builder).finish();
}

std::set<std::string> dimension_names(const ModelProto& model) {
  Dimensions dimensions;
  for (const ValueInfoProto* input : required_inputs(model)) {
    for (const Dimension& dimension : input->shape.value_or(std::vector<Dimension>()))
      dimensions.size_of(dimension);
  }
  return dimensions.names();
}

}  // namespace wootz::onnx
