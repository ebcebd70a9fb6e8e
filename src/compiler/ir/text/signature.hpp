#pragma once

#include <set>

#include "compiler/ir/graph.hpp"

namespace wootz::ir::text {

enum class Role : uint8_t { input, output, written_input, written_state };

// A tensor that the caller of an entry point gives, gets, or finds changed.
struct Port {
  Role role = Role::input;
  std::string name;
  Type type;
  bool operator==(const Port&) const = default;
};

// The order of a signature: by role, and what is written by name. Inputs and outputs keep their own order.
struct PortOrder {
  bool operator()(const Port& a, const Port& b) const;
};
using Signature = std::multiset<Port, PortOrder>;

Signature signature_of(const Graph& graph);

// Its line in a signature: `writes state "cache" : float32[4]`.
std::string to_string(const Port& port);

// In double quotes, with escapes for all that could harm a terminal or end the string.
std::string quote(std::string_view text);

}  // namespace wootz::ir::text
