#include "language/grammar/number_range.hpp"

#include <algorithm>
#include <charconv>
#include <numeric>
#include <tuple>

#include "language/grammar/limits.hpp"
#include "language/grammar/regex.hpp"

namespace wootz::language {
namespace {

using Bound = NumberRange::Bound;
using Step = NumberRange::Step;

constexpr int64_t usual_whole_digits = 20;
// A number with no more digits than this is not rounded onto a bound when it is read as a double.
constexpr int64_t exact_digits = 15;

// Whether digits that leave this remainder make a multiple of the step, if they end after so many decimals.
bool is_multiple(int64_t remainder, int64_t decimals, Step step) {
  for (; decimals < step.decimals; ++decimals) remainder = remainder * 10 % step.units;
  return remainder == 0;
}

// Writes the numbers from `low`, which is not negative, to `high`, digit by digit. While the digits so far
// are those of a bound, it limits the next one.
class MagnitudeWriter {
 public:
  MagnitudeWriter(Grammar& grammar, Bound low, std::optional<Bound> high, std::optional<Step> step)
      : grammar_(grammar), low_(std::move(low)), high_(std::move(high)), step_(step) {}

  Node write_all() {
    if (high_ && high_->value < low_.value) return Grammar::never;
    const int64_t shortest = std::ssize(low_.value.whole);
    const int64_t longest =
        high_ ? std::ssize(high_->value.whole) : std::max(usual_whole_digits, shortest + 1);
    std::vector<Node> lengths;
    for (whole_ = shortest; whole_ <= std::min(longest, shortest + usual_whole_digits); ++whole_)
      lengths.push_back(from(0, whole_ == shortest, high_ && whole_ == longest, 0));
    return grammar_.choice(lengths);
  }

 private:
  int64_t fraction_digits() const {
    if (step_) return step_->decimals;
    return std::max({exact_digits - whole_, std::ssize(low_.value.fraction),
                     high_ ? std::ssize(high_->value.fraction) : 0});
  }

  int digit_of(const Decimal& bound, int64_t at) const {
    if (at < whole_) return bound.whole[at] - '0';
    return at - whole_ < std::ssize(bound.fraction) ? bound.fraction[at - whole_] - '0' : 0;
  }

  Node from(int64_t at, bool on_low, bool on_high, int64_t remainder) {
    const int64_t decimals = at - whole_;
    const int64_t digits_left = fraction_digits() - decimals;
    const std::tuple state(decimals, digits_left, at == 0, on_low, on_high, remainder);
    if (const auto known = known_.find(state); known != known_.end()) return known->second;

    std::map<Node, CharacterSet> digits_before;
    const int first = on_low ? digit_of(low_.value, at) : at == 0 && whole_ > 1 ? 1 : 0;
    const int last = on_high ? digit_of(high_->value, at) : 9;
    for (int digit = first; digit <= last && digits_left > 0; ++digit) {
      CharacterSet& digits = digits_before[from(at + 1, on_low && digit == first, on_high && digit == last,
                                                step_ ? (remainder * 10 + digit) % step_->units : 0)];
      digits = digits | CharacterSet::only('0' + digit);
    }
    std::vector<Node> ways;
    for (const auto& [rest, digits] : digits_before)
      ways.push_back(
          grammar_.sequence({grammar_.literal(decimals == 0 ? "." : ""), grammar_.one_of(digits), rest}));

    const auto equals = [&](const Bound& bound) { return decimals >= std::ssize(bound.value.fraction); };
    if (decimals >= 0 && (!step_ || is_multiple(remainder, decimals, *step_)) &&
        (!on_low || (equals(low_) && !low_.is_exclusive)) &&
        (!on_high || !equals(*high_) || !high_->is_exclusive))
      ways.push_back(Grammar::empty);
    return known_[state] = grammar_.rule(grammar_.choice(ways));
  }

  Grammar& grammar_;
  Bound low_;
  std::optional<Bound> high_;
  std::optional<Step> step_;
  int64_t whole_ = 0;  // How many digits stand before the point.
  std::map<std::tuple<int64_t, int64_t, bool, bool, bool, int64_t>, Node> known_;
};

std::optional<Bound> negated(std::optional<Bound> bound) {
  if (bound && bound->value != Decimal("0")) bound->value.is_negative = !bound->value.is_negative;
  return bound;
}

}  // namespace

Decimal::Decimal(std::string_view text) : is_negative(text.starts_with('-')) {
  text.remove_prefix(is_negative ? 1 : 0);
  whole = text.substr(0, text.find('.'));
  fraction = text.substr(std::min(whole.size() + 1, text.size()));
  fraction.erase(fraction.find_last_not_of('0') + 1);
  is_negative &= whole != "0" || !fraction.empty();
}

std::strong_ordering Decimal::operator<=>(const Decimal& other) const {
  if (is_negative != other.is_negative) return other.is_negative <=> is_negative;
  const auto magnitude = [](const Decimal& x) { return std::pair(x.whole.size(), x.whole + x.fraction); };
  return is_negative ? magnitude(other) <=> magnitude(*this) : magnitude(*this) <=> magnitude(other);
}

void NumberRange::raise_low(const Bound& bound) {
  if (!low || bound.value > low->value || (bound.value == low->value && bound.is_exclusive)) low = bound;
}

void NumberRange::lower_high(const Bound& bound) {
  if (!high || bound.value < high->value || (bound.value == high->value && bound.is_exclusive)) high = bound;
}

bool NumberRange::require_multiple(const Decimal& factor) {
  const std::string digits = factor.whole + factor.fraction;
  Step both{0, std::ssize(factor.fraction)};
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), both.units);
  if (error != std::errc() || both.units > limits::schema_multiple || both.decimals > exact_digits)
    return false;
  if (step) {
    const auto [coarse, fine] =
        both.decimals < step->decimals ? std::pair(both, *step) : std::pair(*step, both);
    // What the finer step asks of a number that has only the decimals of the coarser one.
    int64_t units = fine.units;
    for (int64_t i = coarse.decimals; i < fine.decimals; ++i) units /= std::gcd(units, 10);
    both = {std::lcm(units, coarse.units), coarse.decimals};
  }
  if (both.units > limits::schema_multiple) return false;
  step = both;
  return true;
}

bool NumberRange::admits(const Decimal& number) const {
  if (low && (low->is_exclusive ? number <= low->value : number < low->value)) return false;
  if (high && (high->is_exclusive ? number >= high->value : number > high->value)) return false;
  if (!step) return true;
  int64_t remainder = 0;
  for (const char digit : number.whole + number.fraction)
    remainder = (remainder * 10 + digit - '0') % step->units;
  const int64_t decimals = std::ssize(number.fraction);
  return decimals <= step->decimals && is_multiple(remainder, decimals, *step);
}

Node add_numbers(Grammar& grammar, const NumberRange& range) {
  if (!range.low && !range.high && !range.step)
    return add_regex(grammar, R"(-?(0|[1-9]\d{0,19})(\.\d{1,20})?([eE][-+]?\d\d?)?)");
  const auto magnitudes = [&](NumberRange side, bool without_zero) {
    const Bound zero{Decimal("0"), without_zero};
    side.raise_low(zero);
    return MagnitudeWriter(grammar, side.low.value_or(zero), side.high, side.step).write_all();
  };
  const Node negative = magnitudes({negated(range.high), negated(range.low), range.step}, true);
  return grammar.choice({magnitudes(range, false), grammar.sequence({grammar.literal("-"), negative})});
}

}  // namespace wootz::language
