#pragma once

#include "passes/passes.hpp"

namespace wootz::compiler {

struct Pass {
  std::string_view name;
  ir::Graph (*run)(const ir::Graph& graph);
};

inline constexpr Pass pipeline[] = {
    // Clean up what the front end wrote.
    {"remove-dead-code", passes::remove_dead_code},
    {"merge-views", passes::merge_views},
    {"simplify", passes::simplify},
    {"share-subexpressions", passes::share_subexpressions},
    {"choose-layout", passes::choose_layout},
    {"fold-constants", passes::fold_constants},
    {"simplify", passes::simplify},  // Masks may have folded to fills.
    {"share-subexpressions", passes::share_subexpressions},

    // Prepare the contractions.
    {"fold-scales", passes::fold_scales},
    {"merge-matmuls", passes::merge_matmuls},
    {"pack-weights", passes::pack_weights},
    {"choose-layout",
     passes::choose_layout},  // So that weights are transposed only once, as they are packed.
    {"arrange-operands", passes::arrange_operands},
    {"share-subexpressions", passes::share_subexpressions},
    {"fold-constants", passes::fold_constants},

    // Decide what is stored, and what each kernel does.
    {"simplify", passes::simplify},
    {"arrange-operands", passes::arrange_operands},  // Simplifying may have bared a strided view.
    {"lower-concat", passes::lower_concat},
    {"place-in-memory", passes::place_in_memory},
    {"fuse", passes::fuse},
};

}  // namespace wootz::compiler
