#pragma once

#include <unordered_set>

#include "compiler/ops/builder.hpp"
#include "frontends/pt2/expression.hpp"
#include "frontends/pt2/schema.hpp"

namespace wootz::pt2 {

// Gives meaning to the sizes that an export records. Its symbols are those in the shapes of the inputs, and
// those that stand for numbers in tensors.
class Symbols {
 public:
  // What the export's symbols stand for at some point of the graph.
  struct Bindings {
    std::unordered_map<std::string, ir::Size> sizes;
    std::unordered_map<std::string, ops::Value>
        numbers;                                       // Measured only if some size turns out to need them.
    std::unordered_map<std::string, ir::Size> parsed;  // By whole expressions.
  };

  explicit Symbols(const std::vector<RangeConstraint>& constraints);

  // As type(), and learns the symbols in the shape.
  ir::Type input_type(const TensorMeta& meta);
  // Learns an integer input's symbol, and gives the shape that brings its value: see import_graph().
  // Gives nothing for a formula, or for a symbol that an axis already brings.
  std::optional<ir::Shape> carrier_shape(const SymInt& integer);
  // These throw Error for an unsupported dtype, and for a symbol that has no meaning yet.
  ir::Type type(const TensorMeta& meta);
  ir::Size size(const SymInt& size);
  // A guard of the export, which names the inputs' axes in place of symbols.
  ir::Size condition(std::string_view code, const std::function<ir::Shape(const InputPath&)>& shape);

  // An integer that was rounded from floats, as a division of integers if that is always the same.
  ir::Size simplified(const ir::Size& rounded);
  // sympy reorders arithmetic on floats, so the formula of a rounding may be off by one from what the graph
  // computes. From here on, that formula means `computed`.
  void learn_rounding(const SymInt& recorded, const ir::Size& computed);

  // If the export recorded a symbol that has no meaning yet, these give it one.
  void learn(const SymInt& recorded, ops::Value number);
  void learn(const SymInt& recorded, const ir::Size& size);
  bool has_unknown(const TensorMeta& meta) const;
  // For a subgraph, which cannot measure what lies outside it.
  void measure_those_in(const FxGraph& graph);

  const Bindings& bindings() const { return bindings_; }
  void restore(Bindings bindings) { bindings_ = std::move(bindings); }

  // Guards the ranges of derived sizes such as 2*s0. A symbol carries its own range.
  void guard_derived_ranges(ops::Builder& builder);
  // Guards what simplified() took on trust, which only an axis of over 2^40 elements can break.
  void guard_simplifications(ops::Builder& builder) const;

 private:
  ir::Size symbol(const std::string& name);
  ir::Range range_of(const std::string& name) const;
  std::optional<std::string> unknown_symbol(const SymInt& recorded) const;
  ir::Size declare(const std::string& name);
  bool assume_small(const ir::Size& integer);

  std::vector<std::pair<std::string, ir::Range>> ranges_;
  Bindings bindings_;
  std::unordered_set<std::string> carried_;   // The expressions that are an axis of an input.
  std::unordered_set<std::string> unsigned_;  // The symbols that cannot be negative.
  std::vector<ir::Binding> huge_axes_;        // The symbols of the inputs' axes, each with the value 2^40.
  std::vector<ir::Size> assumed_small_;
};

}  // namespace wootz::pt2
