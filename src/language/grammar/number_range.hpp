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

  std::optional<Bound> low, high;
  int64_t multiple = 0;  // If not zero, only the integers that it divides.

  void raise_low(const Bound& bound);
  void lower_high(const Bound& bound);
  bool admits(const Decimal& number) const;
};

// The JSON numbers of the range. If it has a bound, they have no exponent.
Node add_numbers(Grammar& grammar, const NumberRange& range);

}  // namespace wootz::language
