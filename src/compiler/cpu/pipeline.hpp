#pragma once

#include "compiler/cpu/passes/passes.hpp"
#include "compiler/passes/pipeline.hpp"
#include "compiler/precision/narrow_precision.hpp"

namespace wootz::passes {

// What follows the shared passes for a CPU.
inline constexpr Pass cpu_passes[] = {
    // Get the contractions ready for their kernels.
    {"prepare", "fold-scales", fold_scales},
    {"prepare", "unroll-depthwise", cpu::unroll_depthwise},
    {"prepare", "merge-matmuls", merge_matmuls},
    {"prepare", "narrow-precision", precision::narrow_precision},
    {"prepare", "tie-embeddings", tie_embeddings},
    {"prepare", "winograd", cpu::winograd},
    {"prepare", "reduce-thin-convolutions", cpu::reduce_thin_convolutions},
    {"prepare", "roughen", cpu::roughen},
    {"prepare", "pack-weights", pack_reused_weights, expect_packed_filters},
    // So that weights are transposed only once, as they are packed.
    {"prepare", "choose-layout.2", choose_layout},
    {"prepare", "specialize-matmuls", specialize_matmuls},
    {"prepare", "arrange-operands", arrange_operands},
    {"prepare", "share-subexpressions.3", share_subexpressions},
    {"prepare", "fold-constants.2", fold_last_constants},

    // Decide what is stored, and what each kernel does.
    {"lower", "simplify.3", simplify, expect_simplified},
    // Simplifying may have bared a strided view.
    {"lower", "arrange-operands.2", arrange_operands, expect_arranged_operands},
    {"lower", "lower-concat", lower_concat, expect_no_concat},
    {"lower", "split-reductions", split_reductions},
    {"lower", "reorder-terms", reorder_terms},
    {"lower", "recompute-broadcasts", recompute_broadcasts},
    {"lower", "place-in-memory", place_in_memory, expect_placed_in_memory},
    {"lower", "fuse", fuse, expect_fused},
};

}  // namespace wootz::passes
