#include "frontends/trace/lowering.hpp"

#include <functional>

#include "compiler/ir/access.hpp"
#include "compiler/ir/interpreter.hpp"
#include "compiler/ops/shape.hpp"
#include "frontends/trace/gpu_memory.hpp"

namespace wootz::trace {
namespace {

// Follows writes through views: each piece of memory holds a value, and a write replaces that value.
class Lowerer {
 public:
  // Makes the graph's node for the next argument, which this input is the first to use.
  using Declare = std::function<ops::Value(const Recording::Input& input, ir::Type type, bool is_written)>;

  Lowerer(const Recording& recording, std::vector<ir::Size> sizes)
      : recording_(recording), signature_(recording.signature()), sizes_(std::move(sizes)) {}

  ops::Builder& builder() { return builder_; }

  void lower(const Declare& declare) {
    const std::vector<NodeParts> parts = parts_of_nodes(signature_);
    if (!parts.empty()) next_overlap_size_ = parts.back().first_size + signature_.nodes.back().size_count;
    for (NodeIndex index = 0; index < parts.size(); ++index) {
      const Node& node = signature_.nodes[index];
      const Dims operands = parts[index].operands;
      const auto first_size = sizes_.begin() + static_cast<ptrdiff_t>(parts[index].first_size);
      ir::Shape sizes(first_size, first_size + node.size_count);
      set_origin(index);
      switch (node.kind) {
        case Node::Kind::input: places_.push_back(input(node, std::move(sizes), declare)); break;
        case Node::Kind::view: places_.push_back(view(places_[operands[0]], sizes)); break;
        case Node::Kind::compute: places_.push_back(compute(node, parts[index], std::move(sizes))); break;
        case Node::Kind::assign: places_.push_back(write(places_[operands[0]], read(operands[1]))); break;
      }
    }
    for (const Memory& memory : memories_) {
      if (memory.argument && memory.value != *memory.argument) builder_.write(*memory.argument, memory.value);
    }
  }

  ops::Value read(int64_t node) {
    const Place& place = places_[node];
    const ops::Value whole = memories_[place.memory].value;
    return place.region ? ops::view(whole, place.region->shape, place.region->access) : whole;
  }

 private:
  struct Memory {
    ops::Value value;
    std::optional<ops::Value> argument;
  };
  struct Place {
    size_t memory = 0;
    std::optional<ir::Region> region;  // Without one, all of it.
  };

  void set_origin(NodeIndex index) {
    const char* name = signature_.nodes[index].operation.name;
    const SourceLine line = recording_.lines()[index];
    ir::Provenance& provenance = builder_.provenance();
    const uint32_t stack = provenance.intern({{.file = line.file, .line = line.line}});
    builder_.set_origin(
        provenance.add({.name = fmt::format("{}_{}", name, index), .target = name, .stack = stack}));
  }

  Place new_memory(ops::Value value, bool is_argument) {
    memories_.push_back({value, is_argument ? std::optional(value) : std::nullopt});
    return {memories_.size() - 1};
  }

  Place input(const Node& node, ir::Shape shape, const Declare& declare) {
    const size_t index = inputs_seen_++;
    const Recording::Input& input = recording_.inputs()[index];
    if (node.overlap == 0)
      return new_memory(declare(input, {node.dtype, std::move(shape)}, node.is_written), true);

    const ir::Size& length = sizes_[next_overlap_size_++];
    const ir::Size& offset = sizes_[next_overlap_size_++];
    Place place = node.overlap == index + 1 ? new_memory(declare(input, {node.dtype, {length}}, true), true)
                                            : places_[recording_.inputs()[node.overlap - 1].node];
    place.region = {shape, {ir::dense_strides(shape), offset}};
    return place;
  }

  static Place view(const Place& whole, const ir::Shape& sizes) {
    const auto strides = sizes.begin() + std::ssize(sizes) / 2;
    const ir::Size offset = sizes.back() + (whole.region ? whole.region->access.offset : 0);
    return {whole.memory, ir::Region{{sizes.begin(), strides}, {{strides, sizes.end() - 1}, offset}}};
  }

  Place compute(const Node& node, const NodeParts& parts, ir::Shape sizes) {
    Application application = {builder_, {}, parts.attributes, std::move(sizes)};
    for (const int64_t operand : parts.operands) application.operands.push_back(read(operand));
    const ops::Value result = node.operation.lower(application);
    builder_.record_result(0, result);
    return new_memory(result, false);
  }

  Place write(Place place, ops::Value source) {
    ops::Value& whole = memories_[place.memory].value;
    whole = place.region
                ? ops::update(whole, ops::broadcast_to(source, place.region->shape), place.region->access)
                : ops::broadcast_to(source, whole.shape());
    return place;
  }

  const Recording& recording_;
  const Signature& signature_;
  std::vector<ir::Size> sizes_;
  ops::Builder builder_;
  std::vector<Memory> memories_;
  std::vector<Place> places_;  // One for each node.
  size_t inputs_seen_ = 0;
  size_t next_overlap_size_ = 0;
};

std::string name_at(const std::vector<std::string>& names, size_t index, std::string_view stem) {
  return index < names.size() ? names[index] : fmt::format("{}{}", stem, index);
}

}  // namespace

ir::Graph lower_for_calls(const Recording& recording, const SizePattern& pattern) {
  const std::vector<ir::Size> sizes = pattern.sizes();
  Lowerer lowerer(recording, sizes);
  ops::Builder& builder = lowerer.builder();
  size_t inputs = 0;
  lowerer.lower([&](const Recording::Input&, ir::Type type, bool) {
    return builder.input(fmt::format("input{}", inputs++), std::move(type));
  });

  const std::vector<Node>& nodes = recording.signature().nodes;
  for (size_t node = 0, outputs = 0; node < nodes.size(); ++node) {
    if (nodes[node].is_output) builder.output(fmt::format("output{}", outputs++), lowerer.read(node));
  }
  if (!pattern.is_exact()) {
    ir::Shape symbols = {0};
    for (const size_t position : pattern.symbol_positions())
      symbols.push_back(sizes[position] * (recording.signature().sizes[position] < 0 ? -1 : 1));
    builder.set_origin(ir::Origin::none);
    builder.input("symbols", {DType::u8, std::move(symbols)});
  }
  return std::move(builder).finish();
}

ir::Graph lower_for_package(const Recording& recording, const std::vector<NodeIndex>& outputs,
                            const Interface& interface) {
  const std::vector<int64_t>& sizes = recording.signature().sizes;
  Lowerer lowerer(recording, {sizes.begin(), sizes.end()});
  ops::Builder& builder = lowerer.builder();
  std::vector<TensorView> memories;
  recording.describe_arguments(memories);
  size_t arguments = 0;
  size_t inputs = 0;
  lowerer.lower([&](const Recording::Input& input, ir::Type type, bool is_written) {
    const size_t index = arguments++;
    const Body& body = Body::of(input.tensor);
    if (body.root().state == Body::State::pending)
      return builder.input(name_at(interface.input_names, inputs++, "input"), std::move(type));
    Array data = copy_to_cpu(memories[index], body.root().gpu);
    if (body.is_number) return builder.add(ir::Fill{ir::first_element(data)}, {}, std::move(type));
    return is_written ? builder.state(fmt::format("state{}", index), std::move(data))
                      : builder.constant(fmt::format("weight{}", index), std::move(data));
  });
  for (size_t i = 0; i < outputs.size(); ++i)
    builder.output(name_at(interface.output_names, i, "output"), lowerer.read(outputs[i]));
  ir::Graph graph = std::move(builder).finish();
  graph.call_structure = interface.call_structure;
  return graph;
}

}  // namespace wootz::trace
