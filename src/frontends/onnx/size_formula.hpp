#pragma once

#include <map>
#include <span>

#include "compiler/ir/op.hpp"

// Scalar operations on numbers that follow from the sizes of a call.

namespace wootz::onnx {

// An element of a tensor as a fraction of sizes. Integers and bools have the denominator 1.
struct Formula {
  ir::Size numerator;
  ir::Size denominator = 1;  // Positive.
  // A float that is only the nearest to the fraction. It still has the same whole part.
  bool is_rounded = false;
  // Conditions without which the tensor's own arithmetic would round or wrap, and so differ.
  std::vector<ir::Size> conditions = {};

  bool is_whole() const { return denominator == 1; }
};

// What a size is made of.
struct Ingredients {
  explicit Ingredients(const ir::Size& size) { add(size); }

  std::map<std::string, ir::Range> symbols;
  int operations = 0;  // That are no sums or products.
  bool divides = false;

 private:
  void add(const ir::Size& size);
};

// A formula that uses a size twice doubles with each node, and all work on it would.
bool is_too_long(const ir::Size& size);

// Nothing for a float that is no small multiple of 1/1024.
std::optional<Formula> formula_of(const ir::Scalar& value, DType dtype);
// What an operation on operands of the dtype `from` gives in the dtype `to`, if a formula can say.
std::optional<Formula> apply_to_formulas(ir::ScalarOp op, DType from, DType to,
                                         std::span<const Formula> operands);

}  // namespace wootz::onnx
