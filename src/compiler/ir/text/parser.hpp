#pragma once

#include "compiler/ir/graph.hpp"
#include "compiler/ir/text/weight_store.hpp"

namespace wootz::ir {

// Whether a file's contents are meant as IR text, of any version and however faulty.
bool is_ir_text(std::string_view text);

// Reads the text form (docs/reference/ir.md), which is not trusted, and verifies it. The entry points share
// one Provenance. Throws Error with "file:line:column", the line and a caret.
//
// The module is exactly what was written. Before running or compiling it, call guard_assumptions()
// (compiler/ir/assumptions.hpp), or an edited size can make it read and write out of bounds.
//
// Unless `stages` is empty, the text's stage must be among them.
Module parse(std::string_view text, const std::string& file_name, WeightStore& weights,
             const std::vector<std::string_view>& stages = {});

}  // namespace wootz::ir
