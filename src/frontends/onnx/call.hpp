#pragma once

#include "base/error.hpp"
#include "frontends/onnx/graph_importer.hpp"

namespace wootz::onnx {

// A node as its lowering sees it. Inputs go by their positions and attributes by their names. A node is
// refused if it has one of either that the lowering neither read nor ignored.
class OnnxCall {
 public:
  using Name = std::string_view;

  OnnxCall(const NodeProto& node, const Scope& scope, GraphImporter& importer);

  const NodeProto& node() const { return node_; }
  const Scope& scope() const { return scope_; }
  GraphImporter& importer() const { return importer_; }
  ops::Builder& builder() const { return importer_.builder(); }
  KnownValues& known() const { return importer_.known(); }
  Broadcaster& broadcaster() const { return importer_.broadcaster(); }
  // Of the node's domain.
  int64_t opset() const;
  int output_count() const { return static_cast<int>(node_.outputs.size()); }
  bool wants(int output) const { return output < output_count() && !node_.outputs[output].empty(); }

  int input_count() const { return static_cast<int>(node_.inputs.size()); }
  // False too for an optional without an element, and for a parameter that a function's caller left out.
  bool has(int input) const;
  void ignore(int input);
  const Entry& entry(int input);
  // Of any element type.
  const Tensor& tensor(int input);
  // These refuse an element type that is not native.
  ops::Value value(int input);
  std::optional<ops::Value> optional_value(int input);
  std::vector<ops::Value> values();
  // All the inputs, in one shape.
  std::vector<ops::Value> broadcast_values() { return broadcaster().together(values()); }

  // The elements of an input, which are measured at run time if they depend on data.
  ir::Sizes sizes(int input);
  // The same for elements that cannot be negative.
  ir::Sizes extents(int input);
  ir::Size extent(int input);

  // These need the input at compile time, and have the model's inputs fixed if that gives it.
  Array constant(int input);
  std::vector<int64_t> integers(int input);
  std::vector<double> reals(int input);
  int64_t integer(int input);
  double real(int input);
  // The same for a size, as of an axis. `what` reads like "the number of channels".
  int64_t fixed(const ir::Size& size, std::string_view what) const;
  // The same for a condition on sizes, but only the condition is fixed, with a guard.
  bool decide(const ir::Size& condition, std::string_view what) const;

  bool has(Name name) const { return find(name) != nullptr; }
  void ignore(std::initializer_list<Name> names);
  const AttributeProto& attribute(Name name);
  int64_t integer(Name name) { return attribute_as<int64_t>(name, "an integer"); }
  int64_t integer(Name name, int64_t fallback) { return has(name) ? integer(name) : fallback; }
  bool flag(Name name, bool fallback = false) { return has(name) ? integer(name) != 0 : fallback; }
  double real(Name name) { return attribute_as<float>(name, "a float"); }
  double real(Name name, float fallback) { return has(name) ? real(name) : fallback; }
  std::string text(Name name, std::string_view fallback);
  // These three are empty if the attribute is left out.
  std::vector<int64_t> integers(Name name);
  std::vector<double> reals(Name name);
  std::vector<std::string> texts(Name name);
  const TensorProto& tensor(Name name) { return attribute_as<TensorProto>(name, "a tensor"); }
  const GraphProto& graph(Name name) {
    return *attribute_as<std::shared_ptr<const GraphProto>>(name, "a graph");
  }
  ElementType element_type(Name name, ElementType fallback = ElementType::undefined);
  // The same, but it refuses a type that is not native.
  DType native_dtype(Name name, ElementType fallback);
  // What a word among `words` stands for. The first is the default.
  template <class Enum>
  Enum named(Name name, std::initializer_list<std::pair<std::string_view, Enum>> words) {
    const std::string given = text(name, words.begin()->first);
    for (const auto& [word, choice] : words) {
      if (word == given) return choice;
    }
    fail("{}='{}' is not supported", name, escaped(given));
  }

  // These count from the start.
  static int to_axis(int64_t axis, int rank);
  int axis(Name name, int rank) { return to_axis(integer(name), rank); }
  int axis(Name name, int rank, int fallback) { return to_axis(integer(name, fallback), rank); }
  // Refuses an axis that comes twice.
  static std::vector<int> to_axes(const std::vector<int64_t>& axes, int rank);

  void require_all_read() const;

 private:
  const AttributeProto* find(Name name) const;
  template <class T>
  const T& attribute_as(Name name, std::string_view kind) {
    const T* value = std::get_if<T>(&attribute(name).value);
    if (value == nullptr) fail("its attribute {} must be {}", name, kind);
    return *value;
  }

  const NodeProto& node_;
  const Scope& scope_;
  GraphImporter& importer_;
  std::vector<bool> read_inputs_;
  std::vector<bool> read_attributes_;
};

}  // namespace wootz::onnx
