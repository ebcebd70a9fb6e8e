#pragma once

#include "frontends/trace/recording.hpp"
#include "frontends/trace/size_pattern.hpp"

// From a recording, whose arguments have been gathered, to a graph. Source IDs are the indices of its nodes.

namespace wootz::trace {

// The graph's inputs are the arguments. With symbols, one more follows: it is empty, and has them as its
// other sizes. Throws Error if an operation needs a size to be fixed that the pattern lets vary.
ir::Graph lower_for_calls(const Recording& recording, const SizePattern& pattern);

// What a package shows of itself. Names that are missing are made up.
struct Interface {
  std::vector<std::string> input_names;  // Of the placeholders.
  std::vector<std::string> output_names;
  std::string call_structure;  // See ir::Graph::call_structure.
};

// The graph's inputs are the placeholders. It has copies of all other arguments, as weights or state.
ir::Graph lower_for_package(const Recording& recording, const std::vector<NodeIndex>& outputs,
                            const Interface& interface);

}  // namespace wootz::trace
