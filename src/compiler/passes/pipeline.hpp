#pragma once

#include "compiler/passes/guarantees.hpp"
#include "compiler/passes/pass.hpp"
#include "compiler/passes/passes.hpp"

namespace wootz::passes {

// Clean up what the front end wrote. Each device then carries on with its own table, in cpu/pipeline.hpp or
// cuda/pipeline.hpp.
//
// A pass with a guarantee is one that code generation cannot do without.
// IR text records its stage by these names, so a released name must stay known.
inline constexpr Pass shared_passes[] = {
    {"clean", "remove-dead-code", remove_dead_code},
    {"clean", "merge-views", merge_views, expect_merged_views},
    {"clean", "simplify", simplify},
    {"clean", "share-subexpressions", share_subexpressions},
    {"clean", "lower-integer-products", lower_integer_products, expect_no_integer_conv},
    {"clean", "move-codes", move_codes},
    {"clean", "recognize-quantized", recognize_quantized},
    {"clean", "recognize-patterns", recognize_patterns},
    {"clean", "narrow-operands", narrow_operands},
    {"clean", "resolve-indices", resolve_indices},
    {"clean", "choose-layout", choose_layout},
    {"clean", "fold-constants", fold_constants},
    {"clean", "simplify.2", simplify},  // Masks may have folded to fills.
    {"clean", "share-subexpressions.2", share_subexpressions},
};

}  // namespace wootz::passes
