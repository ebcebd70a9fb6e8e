#pragma once

#include <optional>

#include "language/grammar/grammar.hpp"

namespace wootz::language {

// A number as its digits, so that no bound is rounded.
struct Decimal {
  // Takes digits, perhaps with a minus and a point.
  explicit Decimal(std::string_view text);

  bool is_negative;
  std::string whole;     // Without leading zeros, but "0" for none.
  std::string fraction;  // Without trailing zeros.

  std::strong_ordering operator<=>(const Decimal& other) const;
  bool operator==(const Decimal&) const = default;
};

struct NumberRange {
  struct Bound {
    Decimal value;
    bool is_exclusive = false;
  };

  // The number `units` / 10^`decimals`.
  struct Step {
    int64_t units = 1, decimals = 0;

    auto operator<=>(const Step&) const = default;
  };

  std::optional<Bound> low, high;
  std::optional<Step> step;  // Only its multiples are in the range.

  void raise_low(const Bound& bound);
  void lower_high(const Bound& bound);
  // False, and changes nothing, if the step would have too many digits.
  bool require_multiple(const Decimal& factor);
  bool admits(const Decimal& number) const;
};

// The JSON numbers of the range. If it has a bound, they have no exponent.
Node add_numbers(Grammar& grammar, const NumberRange& range);

}  // namespace wootz::language
