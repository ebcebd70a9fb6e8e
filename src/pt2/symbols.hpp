#pragma once

#include <unordered_set>

#include "ir/builder.hpp"
#include "pt2/schema.hpp"

namespace wootz::pt2 {

// Gives meaning to the sizes that an export records. Its symbols are those in the shapes of the inputs.
class Symbols {
 public:
  explicit Symbols(const std::vector<RangeConstraint>& constraints);

  // As type(), and learns the symbols in the shape.
  ir::Type input_type(const TensorMeta& meta);
  // Learns an integer input's symbol, and gives the shape that brings its value: see import_graph().
  // Gives nothing for a formula, or for a symbol that an axis already brings.
  std::optional<ir::Shape> carrier_shape(const SymInt& integer);
  // These throw Error for an unsupported dtype, and for a size that the inputs' shapes do not determine.
  ir::Type type(const TensorMeta& meta);
  ir::Size size(const SymInt& size);

  // Guards the ranges of derived sizes such as 2*s0. A symbol carries its own range.
  void guard_derived_ranges(ir::Builder& builder) const;

 private:
  ir::Size symbol(const std::string& name) const;
  ir::Size declare(const std::string& name);

  std::vector<std::pair<std::string, ir::Range>> ranges_;
  std::unordered_map<std::string, ir::Size> symbols_;
  std::unordered_map<std::string, ir::Size> parsed_;
  std::unordered_set<std::string> carried_;   // The expressions that are an axis of an input.
  std::unordered_set<std::string> unsigned_;  // The symbols that cannot be negative.
};

}  // namespace wootz::pt2
