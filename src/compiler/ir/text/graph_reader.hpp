#pragma once

#include "compiler/ir/text/op_reader.hpp"
#include "compiler/ir/text/source_reader.hpp"

namespace wootz::ir::text {

// What the graphs of one text have in common.
struct ModuleContext {
  SourceReader sources;
  DataPool data;
  std::map<std::string, Type> state_types;
};

// Reads a graph's block. Each line is verified as it is read, so that a fault has a place.
Graph read_graph(Scanner& in, ModuleContext& context);

}  // namespace wootz::ir::text
