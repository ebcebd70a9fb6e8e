#include "frontends/pt2/import.hpp"

#include <algorithm>
#include <functional>

#include "base/error.hpp"
#include "base/own_pages.hpp"
#include "compiler/ops/generator.hpp"
#include "frontends/pt2/archive.hpp"
#include "frontends/pt2/dropped_copies.hpp"
#include "frontends/pt2/graph_lowerer.hpp"
#include "frontends/pt2/repeated_inputs.hpp"
#include "frontends/pt2/signature.hpp"
#include "frontends/pt2/strides.hpp"
#include "frontends/pt2/unused_checks.hpp"

namespace wootz::pt2 {
namespace {

using Kind = Argument::Kind;
using StorageNames = std::set<std::string>;
using FindWeight = std::function<Weight(const std::string& name)>;

// The elements of a weight whose layout is dense.
Array dense_array(const Weight& weight, const Layout& layout) {
  Array array{weight.meta.dtype};
  for (const ir::Size& extent : layout.shape) array.shape.push_back(extent.value());
  const int64_t element_size = byte_size(array.dtype);
  const int64_t size = ir::product(layout.shape).value() * element_size;
  array.bytes = weight.storage.slice(size == 0 ? 0 : layout.access.offset.value() * element_size, size);
  return array;
}

Array storage_array(const Weight& weight) {
  const auto count = static_cast<int64_t>(weight.storage.size()) / byte_size(weight.meta.dtype);
  return dense_array(weight, Layout::dense({count}));
}

Weight as_weight(const std::string& name, const Array& array) {
  Weight weight{{array.dtype}, name, array.bytes};
  const ir::Shape shape(array.shape.begin(), array.shape.end());
  for (const int64_t extent : array.shape) weight.meta.sizes.push_back({.value = extent});
  for (const ir::Size& stride : ir::dense_strides(shape))
    weight.meta.strides.push_back({.value = stride.value()});
  return weight;
}

// Who sees to it that a call's strides, and its axes of size 1, are the example's where that matters.
enum class StrideGuards : uint8_t { ours, callers };

// One attempt at an import, which takes the storages in `state_names` for state and all others for constants.
class Importer {
 public:
  Importer(const ExportedProgram& program, FindWeight find_weight, StorageNames state_names,
           std::shared_ptr<ir::Provenance> provenance, StrideGuards guards = StrideGuards::ours)
      : program_(program),
        find_weight_(std::move(find_weight)),
        signature_(program_),
        builder_(std::move(provenance)),
        symbols_(program_.ranges),
        scope_{program_.graph, symbols_},
        state_names_(std::move(state_names)),
        alias_sets_(guards == StrideGuards::ours ? std::make_unique<AliasSets>() : nullptr) {
    define_inputs();
    define_integer_inputs();
    if (alias_sets_ != nullptr) freeze_strides();
    add_guards();
    GraphLowerer(builder_, symbols_, alias_sets_.get()).lower(scope_);
    add_outputs();
    apply_declared_mutations();
    symbols_.guard_simplifications(builder_);
  }

  StorageNames state_storages(const std::set<std::string>& shared_state) const {
    StorageNames names;
    for (const auto& [name, tensor] : weights_) {
      if (tensor.is_written() || shared_state.contains(name)) {
        names.insert(find_weight_(name).storage_name);
      }
    }
    return names;
  }

  ir::Graph finish(const std::vector<RepeatedInput>& repeated = {}) && {
    for (const RepeatedInput& inputs : repeated) require_equal(inputs, scope_);
    for (const auto& [target, tensor] : writable_) {
      if (tensor.is_written()) builder_.write(target, tensor.read());
    }
    const std::vector<std::pair<ir::NodeId, ir::Input>> inputs = pinned_inputs();
    ir::Graph graph = std::move(builder_).finish();
    for (const auto& [id, input] : inputs) graph.nodes[id].op = input;
    graph.call_structure = signature_.call_structure();
    return ops::thread_generator(keep_unused_checks(std::move(graph)));
  }

 private:
  // The Input nodes, with what the graph relies on of their layouts.
  std::vector<std::pair<ir::NodeId, ir::Input>> pinned_inputs() {
    if (alias_sets_ == nullptr) return {};
    // These outlive the call, so whoever holds them may read them.
    for (const auto& [name, tensor] : weights_) tensor.alias_set()->note_read();
    for (const auto& [target, tensor] : writable_) tensor.alias_set()->note_read();

    std::vector<std::pair<ir::NodeId, ir::Input>> inputs;
    for (const auto& [target, tensor] : writable_) {
      if (!target.node().is<ir::Input>()) continue;
      ir::Input& input = inputs.emplace_back(target.id(), *target.node().as<ir::Input>()).second;
      const TensorMeta& meta = scope_.meta(input.name);
      AliasSet& set = *tensor.alias_set();
      if (tensor.is_written() && may_hide_copy(program_, input.name)) set.pin_strides();
      if (set.has_pinned_strides()) input.strides = recorded_layout(symbols_, meta).access.strides;
      if (set.has_pinned_storage()) input.storage_offset = meta.storage_offset.value;
    }
    return inputs;
  }

  void define_inputs() {
    for (size_t i = 0; i < program_.graph.inputs.size(); ++i) {
      const Argument& input = program_.graph.inputs[i];
      const auto& [kind, target] = program_.input_roles[i];
      if (kind == "parameter" || kind == "buffer" || kind == "tensor_constant") {
        const Tensor tensor = weight(target);
        tensor.record_strides(scope_.meta(input.name));
        weights_.emplace(target, tensor);
        scope_.entries.emplace(input.name, tensor.as_input(input.name));
      } else if (kind == "user_input" && input.kind == Kind::tensor) {
        scope_.entries.emplace(input.name, user_input(input.name).as_input(input.name));
      } else if (kind != "integer_input") {
        require(kind == "user_input" || kind == "constant_input",
                "the model has an input of the kind {}, which is not supported", escaped(kind));
        require(input.name.empty(),
                "the input {} is a dynamic Python number, which is not supported; pass a tensor, or export "
                "it as a constant",
                escaped(input.name));
      }
    }
  }

  void define_integer_inputs() {
    std::vector<std::pair<std::string, const SymInt*>> integers;
    for (size_t i = 0; i < program_.graph.inputs.size(); ++i) {
      if (program_.input_roles[i].kind != "integer_input") continue;
      const std::string& name = program_.graph.inputs[i].name;
      integers.emplace_back(name, &program_.graph.numbers.at(name));
    }
    for (const auto& [name, integer] : integers) {
      if (const std::optional<ir::Shape> shape = symbols_.carrier_shape(*integer))
        builder_.input(name, {DType::u8, *shape});
    }
    for (const auto& [name, integer] : integers) scope_.entries.emplace(name, symbols_.size(*integer));
  }

  Tensor user_input(const std::string& name) {
    const TensorMeta& meta = scope_.meta(name);
    require(meta.unsupported.empty(), "the input {} cannot be taken: {} tensors are not supported",
            escaped(name), meta.unsupported);
    Tensor tensor = writable(builder_.input(name, symbols_.input_type(meta)));
    tensor.record_strides(meta);
    return tensor;
  }

  Tensor weight(const std::string& name) {
    const Weight weight = find_weight_(name);
    const Layout layout = example_layout(weight.meta);
    const bool dense = layout.is_dense() || ir::product(layout.shape) == 0;
    const Array array = dense ? dense_array(weight, layout) : storage_array(weight);
    if (!state_names_.contains(weight.storage_name)) {
      const Tensor constant = tracked(builder_.constant(name, detached(array, weight)));
      return dense ? constant : constant.with_layout(layout);
    }
    // A write must show through every weight on this storage, so the state is all of it.
    if (!states_.contains(weight.storage_name)) {
      const bool whole = array.bytes.size() == weight.storage.size();
      states_.emplace(weight.storage_name,
                      writable(builder_.state(name, whole ? array : storage_array(weight))));
    }
    const Tensor& state = states_.at(weight.storage_name);
    require(state.dtype() == weight.meta.dtype,
            "the mutated buffer {} shares memory with one of another dtype", escaped(name));
    return state.with_layout(layout);
  }

  // If parameters share one storage, a bias that pointed into it would keep all their unpacked values in
  // memory.
  Array detached(Array array, const Weight& weight) {
    const Bytes& part = array.bytes;
    if (!weight.is_copy || part.size() == weight.storage.size()) return array;
    const auto [copy, added] = detached_.try_emplace({part.data(), part.size()});
    if (added) {
      copy->second = allocate_own_pages(part.size());
      std::copy_n(part.data(), part.size(), copy->second.mutable_data());
    }
    array.bytes = copy->second;
    return array;
  }

  Tensor tracked(ops::Value value) {
    if (alias_sets_ == nullptr) return Tensor(value);
    return Tensor(value).in(value.node().is<ir::Input>() ? alias_sets_->add_input() : alias_sets_->add());
  }

  Tensor writable(ops::Value target) { return writable_.emplace_back(target, tracked(target)).second; }

  // Those of an example that is part of a larger tensor may have symbols of their own, which no call gives.
  void freeze_strides() {
    for (const auto& [target, tensor] : writable_) {
      const auto* input = target.node().as<ir::Input>();
      if (input == nullptr) continue;
      const TensorMeta& meta = scope_.meta(input->name);
      for (const SymInt& stride : meta.strides) symbols_.learn(stride, ir::Size(stride.value));
      symbols_.learn(meta.storage_offset, ir::Size(meta.storage_offset.value));
    }
  }

  void add_guards() {
    symbols_.guard_derived_ranges(builder_);
    const auto shape = [this](const InputPath& path) {
      return scope_.tensor(signature_.input_at(path)).shape();
    };
    for (const std::string& code : program_.guards) {
      try {
        builder_.guard(symbols_.condition(code, shape), escaped(code));
      } catch (const Error& error) {
        fail(
            "the export holds only if `{}`, which Wootz cannot check: {}; export with fixed sizes, or "
            "without "
            "that branch",
            escaped(code), error.what());
      }
    }
  }

  void add_outputs() {
    builder_.set_origin(builder_.provenance().add({.name = "output", .target = "output"}));
    for (const auto& [name, value] : signature_.outputs()) {
      builder_.output(name, std::holds_alternative<Tensor>(scope_.entry(value->name))
                                ? scope_.tensor(*value).read()
                                : builder_.fill_size({}, scope_.size(*value)));
    }
  }

  // A decomposed graph mutates nothing: it returns the new values, and its signature says where they go.
  void apply_declared_mutations() {
    std::vector<std::pair<Tensor, ops::Value>> writes;
    for (size_t i = 0; i < program_.graph.outputs.size(); ++i) {
      const auto& [kind, target] = program_.output_roles[i];
      if (kind == "user_output") continue;
      const bool to_input = kind == "user_input_mutation";
      require(to_input || (kind.ends_with("_mutation") && weights_.contains(target)),
              "the model has an output of the kind {}, which is not supported; export it for inference",
              escaped(kind));
      writes.emplace_back(to_input ? scope_.tensor({.name = target}) : weights_.at(target),
                          scope_.tensor(program_.graph.outputs[i]).read());
    }
    for (const auto& [tensor, value] : writes) tensor.write(value);
  }

  const ExportedProgram& program_;
  FindWeight find_weight_;
  Signature signature_;
  ops::Builder builder_;
  Symbols symbols_;
  Scope scope_;
  StorageNames state_names_;
  std::unique_ptr<AliasSets> alias_sets_;
  TextMap<Tensor> weights_;                              // By their own names.
  TextMap<Tensor> states_;                               // By the names of their storages.
  std::vector<std::pair<ops::Value, Tensor>> writable_;  // Each Input and State node, and the tensor over it.
  std::map<std::pair<const std::byte*, size_t>, Bytes> detached_;  // By their sources, so that ties hold.
};

// Under torch.compile they must follow torch.manual_seed, so PyTorch has to make them.
void refuse_draws(const ir::Graph& graph) {
  const auto draw = std::ranges::find_if(graph.nodes, ops::draws);
  if (draw == graph.nodes.end()) return;
  const ir::Provenance& provenance = *graph.provenance;
  const ir::SourceOp& source = provenance.sources()[provenance.main_source(draw->origin).value_or(0)];
  fail(
      "{} at {} draws random numbers, which must follow torch.manual_seed; move that line to a function "
      "under "
      "torch.compiler.disable",
      escaped(source.target), escaped(provenance.location(source)));
}

}  // namespace

ir::Graph import_archive(const zip::Source& archive, const std::set<std::string>& shared_state,
                         const std::shared_ptr<ir::Provenance>& provenance) {
  Archive parts(archive);
  parts.read_weights();
  // Nothing declares which buffers a raw export mutates, and it may do so through any chain of views. A first
  // import finds out; few models need the second.
  const ir::Provenance::Mark start = provenance->mark();
  const FindWeight find_weight = [&](const std::string& name) { return parts.weight(name); };
  Importer first(parts.program(), find_weight, {}, provenance);
  StorageNames state = first.state_storages(shared_state);
  if (state.empty()) return std::move(first).finish(find_repeated_inputs(parts));
  provenance->forget_since(start);
  return Importer(parts.program(), find_weight, std::move(state), provenance)
      .finish(find_repeated_inputs(parts));
}

ir::Graph import_graph(std::string_view json, const std::map<std::string, Array>& weights) {
  ExportedProgram program = parse_bare_graph(json);
  for (const Argument& input : program.graph.inputs) {
    if (weights.contains(input.name)) {
      program.input_roles.push_back({"parameter", input.name});
    } else if (input.kind == Kind::integer) {
      program.input_roles.push_back({"integer_input"});
    } else {
      program.input_roles.push_back({"user_input"});
      program.args.children.emplace_back();
    }
  }
  program.output_roles.assign(program.graph.outputs.size(), {"user_output"});
  program.result = {.kind = Tree::Kind::tuple, .children = std::vector<Tree>(program.graph.outputs.size())};

  const FindWeight find_weight = [&](const std::string& name) { return as_weight(name, weights.at(name)); };
  ir::Graph graph =
      Importer(program, find_weight, {}, std::make_shared<ir::Provenance>(), StrideGuards::callers).finish();
  refuse_draws(graph);
  graph.call_structure.clear();  // It knows nothing of the integers.
  return graph;
}

}  // namespace wootz::pt2
