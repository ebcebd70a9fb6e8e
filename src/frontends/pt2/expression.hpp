#pragma once

#include <functional>

#include "compiler/ir/size.hpp"

namespace wootz::pt2 {

// The way to an input from the arguments of `forward`: L['x'][0].y is {"x", "0", "y"}.
using InputPath = std::vector<std::string>;

// What the names in an expression mean. Each throws Error for what it does not know.
struct Names {
  std::function<ir::Size(const std::string&)> symbol;
  std::function<ir::Shape(const InputPath&)> shape;
  // May replace the integer that a call gives. It also gets the call's text.
  std::function<ir::Size(std::string_view, const ir::Size&)> call = nullptr;
};

// Parses, and never evaluates, the Python in which an export writes sizes and conditions:
//   Mul(Integer(2), Symbol('s0', positive=True))      a size, in sympy's srepr
//   2*s0 + 1                                          the subject of a range constraint
//   L['x'].size()[0] % 4 == 0                         a guard
// Throws Error for anything else.
ir::Size parse_expression(std::string_view text, const Names& names);

}  // namespace wootz::pt2
