#pragma once

#include "compiler/ir/size.hpp"

namespace wootz::ir {
namespace detail {

// Takes the factors of `size` from `budget`, and says whether that lasted.
inline bool spend_factors(const Size& size, int& budget) {
  for (const Term& term : size.terms()) {
    for (const auto& factor : term.factors) {
      --budget;
      if (budget < 0 || !spend_factors(factor->a, budget) || !spend_factors(factor->b, budget)) return false;
    }
  }
  return true;
}

}  // namespace detail

// When it is written out, with those in the operands of its operations. It visits no more than that many.
inline bool has_at_most_factors(const Size& size, int most) { return detail::spend_factors(size, most); }

}  // namespace wootz::ir
