#pragma once

#include <map>

#include "compiler/compile.hpp"

namespace wootz::python {

// Compiles a graph from torch.compile, as pt2::import_graph() reads it. The program keeps none of the
// weights' memory.
runtime::Program compile_aten_graph(std::string_view json, const std::map<std::string, Array>& weights,
                                    compiler::Options options);

// Whether the importer knows an operator such as "aten.add.Tensor". It may still refuse some arguments.
bool has_lowering(std::string_view target);

}  // namespace wootz::python
