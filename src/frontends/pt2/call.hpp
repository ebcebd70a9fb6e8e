#pragma once

#include <variant>

#include "base/error.hpp"
#include "frontends/pt2/symbols.hpp"
#include "frontends/pt2/tensor.hpp"

namespace wootz::pt2 {

// A value of the exported graph. An int or a bool is a Size, and a float is a float64 tensor of rank 0.
using Entry = std::variant<Tensor, ir::Size>;

// As torch.promote_types.
DType promote(DType a, DType b);

// The values of one graph by name.
struct Scope {
  const FxGraph& graph;
  Symbols& symbols;
  TextMap<Entry> entries;

  const Entry& entry(const std::string& name) const;
  const TensorMeta& meta(const std::string& name) const;
  const Tensor& tensor(const Argument& argument) const;
  ir::Size size(const Argument& argument) const;
};

// A node of the export as its lowering sees it. Arguments go by their names in PyTorch's schema; an export
// omits those left at their default, so the lowering supplies it. None counts as omitted.
class AtenCall {
 public:
  using Name = std::string_view;

  AtenCall(const FxNode& node, const Scope& scope, Symbols& symbols, ops::Builder& builder, bool in_place);

  ops::Builder& builder() const { return builder_; }
  const FxNode& node() const { return node_; }
  const Scope& scope() const { return scope_; }
  Symbols& symbols() const { return symbols_; }
  // The importer will write the result to `self`.
  bool in_place() const { return in_place_; }

  // What the export recorded of the first result.
  const TensorMeta& result_meta() const;
  DType dtype() const { return dtype_ ? *dtype_ : result_meta().dtype; }
  ir::Type type() const { return {dtype(), symbols_.type(result_meta()).shape}; }
  // For a result that is converted afterwards, to the dtype that the export recorded.
  void set_dtype(DType dtype) { dtype_ = dtype; }
  const TensorMeta& meta(Name name) { return scope_.meta(argument(name).name); }

  bool has(Name name) const;
  const Argument& argument(Name name);
  // Marks arguments that cannot change the result.
  void ignore(std::initializer_list<Name> names);
  // Refuses a call with an argument that its lowering neither read nor ignored.
  void require_all_read() const;

  const Tensor& tensor(Name name) { return scope_.tensor(argument(name)); }
  ops::Value value(Name name) { return tensor(name).read(); }
  std::optional<ops::Value> optional_value(Name name);
  std::vector<ops::Value> values(Name name);
  std::vector<ops::Value> values_as(Name name, DType dtype);
  // A tensor or a number, converted to `dtype`.
  ops::Value value_as(Name name, DType dtype);
  // The dtype in which PyTorch combines these tensors and numbers.
  DType promoted(std::initializer_list<Name> names);

  ir::Size size(Name name) { return scope_.size(argument(name)); }
  ir::Size size(Name name, const ir::Size& fallback) { return has(name) ? size(name) : fallback; }
  ir::Sizes sizes(Name name);

  // These refuse a value that is not known at compile time.
  int64_t integer(Name name);
  int64_t integer(Name name, int64_t fallback) { return has(name) ? integer(name) : fallback; }
  std::vector<int64_t> integers(Name name);  // Empty if omitted.
  bool flag(Name name, bool fallback = false) { return has(name) ? integer(name) != 0 : fallback; }
  double real(Name name);
  double real(Name name, double fallback) { return has(name) ? real(name) : fallback; }
  std::string text(Name name, std::string_view fallback);
  // What a word among `words` stands for. The first is the default.
  template <class Enum>
  Enum named(Name name, std::initializer_list<std::pair<std::string_view, Enum>> words) {
    const std::string given = text(name, words.begin()->first);
    for (const auto& [word, choice] : words) {
      if (word == given) return choice;
    }
    fail("{}='{}' is not supported", name, escaped(given));
  }
  // The same for a number. `choices` are in PyTorch's order.
  template <class Enum>
  Enum numbered(Name name, std::initializer_list<Enum> choices, Enum fallback) {
    if (!has(name)) return fallback;
    const int64_t given = integer(name);
    require(given >= 0 && given < std::ssize(choices), "{}={} is not supported", name, given);
    return choices.begin()[given];
  }
  // A literal number's value. Nothing for a tensor or a symbolic number.
  std::optional<double> literal(Name name);

  int axis(Name name, int rank) { return to_axis(integer(name), rank); }
  int axis(Name name, int rank, int fallback) { return to_axis(integer(name, fallback), rank); }
  // Distinct axes. Empty if omitted.
  std::vector<int> axes(Name name, int rank);

 private:
  // Counts from the start. As in PyTorch, rank 0 accepts the axes of rank 1.
  static int to_axis(int64_t axis, int rank);
  const NamedArgument* find(Name name) const;

  const FxNode& node_;
  const Scope& scope_;
  Symbols& symbols_;
  ops::Builder& builder_;
  bool in_place_;
  std::optional<DType> dtype_;
  std::vector<bool> read_;
};

}  // namespace wootz::pt2
