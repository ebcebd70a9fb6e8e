#pragma once

#include <map>
#include <unordered_map>

#include "compiler/ops/builder.hpp"
#include "frontends/onnx/size_formula.hpp"

namespace wootz::onnx {

// What is known at compile time of the tensors of a graph that is being built.
//
// ONNX computes shapes with tensors. Lowerings build those as any others, and this follows the primitives
// that result, so a chain of Shape, Gather and Concat becomes size arithmetic with no lowering's help.
class KnownValues {
 public:
  // Larger tensors are followed only as far as whether they are constant.
  static constexpr int64_t most_elements = 256;

  explicit KnownValues(ops::Builder& builder) : builder_(builder) {}

  // Whether a tensor depends on no input and no size.
  bool is_constant(ops::Value x) { return known(x.id()).is_constant; }
  // Of such a tensor, of any size.
  std::optional<Array> constant(ops::Value x);
  // The elements of a tensor of integers or bools with a static shape, but for those that depend on data.
  std::vector<std::optional<ir::Size>> known_sizes(ops::Value x);
  // The same, with those measured at run time. An element is measured once, wherever it has been moved.
  // Where `range` starts below 0, values past 2^48 either way count as that. Else one outside is an error.
  ir::Sizes sizes(ops::Value x, ir::Range range);
  // A literal that is equal to `x`, if it is small and there is one, or else `x`. A size whose formula has
  // grown too long is measured.
  ops::Value simplest(ops::Value x, const std::string& name);
  // The inputs whose elements a tensor depends on.
  std::vector<ops::Value> inputs_behind(ops::Value x);
  // The Measure of a symbol that `size` mentions.
  std::optional<ops::Value> measured_for(const ir::Size& size);
  // Notes that `x`, the newest node, has the elements of `source` in the graph around this one.
  void inherit(ops::Value x, KnownValues& outer, ops::Value source);

 private:
  // An element that depends on data, by the node that computes it.
  using Place = std::pair<ir::NodeId, int64_t>;
  using Element = std::variant<Formula, Place>;
  struct Known {
    bool is_constant = false;
    std::optional<Array> array;     // If it is small and constant.
    std::vector<Element> elements;  // If it is small and not constant, and anything is known of it.
  };

  const Known& known(ir::NodeId id);
  Known follow(ir::NodeId id);
  std::vector<Element> elements(ir::NodeId id);
  std::vector<Element> follow_movement(const ir::Node& node);
  std::vector<Element> follow_arithmetic(ir::NodeId id);
  std::optional<ir::Size> as_size(const Element& element);
  ops::Value with_short_sizes(ops::Value x);
  std::vector<ir::NodeId> ancestors(ir::NodeId id) const;

  ops::Builder& builder_;
  BlockVector<Known> known_;                    // By node, as far as any has been asked about.
  std::map<std::string, ir::NodeId> measures_;  // Among those, by symbol.
  std::map<Place, ir::Size> measured_;
  std::map<Place, ir::Size> clamped_;  // These serve as sizes, but need not be equal to their elements.
  std::unordered_map<ir::Size, ir::Size, ir::SizeHash> shortened_;
  int64_t spare_work_ = 1 << 25;  // That constant() may still do.
};

}  // namespace wootz::onnx
