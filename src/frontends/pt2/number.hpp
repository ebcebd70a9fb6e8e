#pragma once

#include "compiler/ir/size_number.hpp"

namespace wootz::pt2 {

// Whether this is a name of a function on numbers: Python's operator ("//"), its function in a graph
// ("_operator.floordiv") or sympy's class ("FloorDiv").
bool is_function(std::string_view name);
// Throws Error if it is not.
ir::Number apply_function(std::string_view name, const std::vector<ir::Number>& arguments);

}  // namespace wootz::pt2
