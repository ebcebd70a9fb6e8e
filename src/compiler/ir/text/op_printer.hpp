#pragma once

#include <functional>
#include <map>

#include "base/hash.hpp"
#include "compiler/ir/graph.hpp"

namespace wootz::ir::text {

// How the text names what does not fit on a node's line.
struct References {
  std::function<Hash128(const Bytes& bytes)> hash_of;  // Without one, large data is left out.
  std::map<const Graph*, size_t> bodies;               // Their numbers.
};

// "operation operands attributes : type", as read_operation() reads it.
std::string spell_operation(const Node& node, const References& references);

// "shape [...] strides [...] offset ..."
std::string spell_region(const Region& region);

}  // namespace wootz::ir::text
