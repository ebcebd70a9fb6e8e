#pragma once

#include "compiler/passes/patterns/term.hpp"

namespace wootz::passes::patterns {

struct Softmax {
  // What a guard around it makes zeros of.
  enum class Zeroes : uint8_t { nothing, hidden_rows, nan };

  Term logits;
  Term exponentials;
  Term sums;  // Broadcast along the softmax's axes.
  Zeroes zeroes = Zeroes::nothing;
};

// exp(x - max(x)) / sum(exp(x - max(x)))
std::optional<Softmax> as_softmax(const Term& term);
// The same, perhaps with zeros where it is NaN, or where a whole row is -inf.
std::optional<Softmax> as_guarded_softmax(const Term& term);

}  // namespace wootz::passes::patterns
