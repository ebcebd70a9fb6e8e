#pragma once

#include <map>

#include "compiler/compile.hpp"

namespace wootz::api {

// Compiles a graph from torch.compile, as pt2::import_graph() reads it. The weights are copied.
runtime::Program compile_aten_graph(std::string_view json, std::map<std::string, Array> weights,
                                    const compiler::Options& options);

}  // namespace wootz::api
