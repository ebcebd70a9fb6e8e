#pragma once

#include "compiler/pass.hpp"
#include "compiler/passes/guarantees.hpp"
#include "compiler/passes/passes.hpp"

namespace wootz::compiler {

// A pass with a guarantee is one that code generation cannot do without.
// IR text records its stage by these names, so a released name must stay known.
inline constexpr Pass standard_passes[] = {
    // Clean up what the front end wrote.
    {"clean", "remove-dead-code", passes::remove_dead_code},
    {"clean", "merge-views", passes::merge_views, passes::expect_merged_views},
    {"clean", "simplify", passes::simplify},
    {"clean", "share-subexpressions", passes::share_subexpressions},
    {"clean", "narrow-operands", passes::narrow_operands},
    {"clean", "choose-layout", passes::choose_layout},
    {"clean", "fold-constants", passes::fold_constants},
    {"clean", "simplify.2", passes::simplify},  // Masks may have folded to fills.
    {"clean", "share-subexpressions.2", passes::share_subexpressions},

    // Get the contractions ready for their kernels.
    {"prepare", "tie-embeddings", passes::tie_embeddings},
    {"prepare", "fold-scales", passes::fold_scales},
    {"prepare", "merge-matmuls", passes::merge_matmuls},
    {"prepare", "winograd", passes::winograd},
    {"prepare", "pack-weights", passes::pack_weights, passes::expect_packed_weights},
    // So that weights are transposed only once, as they are packed.
    {"prepare", "choose-layout.2", passes::choose_layout},
    {"prepare", "arrange-operands", passes::arrange_operands},
    {"prepare", "share-subexpressions.3", passes::share_subexpressions},
    {"prepare", "fold-constants.2", passes::fold_constants},

    // Decide what is stored, and what each kernel does.
    {"lower", "simplify.3", passes::simplify, passes::expect_simplified},
    // Simplifying may have bared a strided view.
    {"lower", "arrange-operands.2", passes::arrange_operands, passes::expect_arranged_operands},
    {"lower", "lower-concat", passes::lower_concat, passes::expect_no_concat},
    {"lower", "recompute-broadcasts", passes::recompute_broadcasts},
    {"lower", "place-in-memory", passes::place_in_memory, passes::expect_placed_in_memory},
    {"lower", "fuse", passes::fuse, passes::expect_fused},
};

}  // namespace wootz::compiler
