#pragma once

#include "compiler/ir/graph.hpp"

namespace wootz::ir {

// No buffer's name starts with a dot.
constexpr std::string_view assertion_prefix = ".assert#";
constexpr std::string_view assertion_separator = ": ";

// The message, if the node is an assertion's state. Its dtype is int64, float64, or bool for no subject.
std::optional<std::string_view> assertion_message(const Node& node);

}  // namespace wootz::ir
