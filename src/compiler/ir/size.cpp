#include "compiler/ir/size.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <compare>

#include "base/error.hpp"
#include "base/hash.hpp"
#include "base/limits.hpp"
#include "base/per_thread.hpp"
#include "compiler/ir/size_length.hpp"
#include "compiler/ir/size_number.hpp"

namespace wootz::ir {
namespace {

using wootz::apply;
using FactorPointer = std::shared_ptr<const Factor>;

std::strong_ordering compare(const Size& a, const Size& b);

std::strong_ordering compare(const Factor& a, const Factor& b) {
  if (&a == &b) return std::strong_ordering::equal;
  if (const auto order = a.symbol <=> b.symbol; order != 0) return order;
  if (const auto order = a.op <=> b.op; order != 0) return order;
  if (const auto order = compare(a.a, b.a); order != 0) return order;
  return compare(a.b, b.b);
}

bool precedes(const FactorPointer& a, const FactorPointer& b) { return compare(*a, *b) < 0; }

// Highest degree first. Multiplication keeps this order, which long division depends on.
std::strong_ordering compare_factors(const Term& a, const Term& b) {
  if (const auto order = b.factors.size() <=> a.factors.size(); order != 0) return order;
  for (size_t i = 0; i < a.factors.size(); ++i) {
    if (const auto order = compare(*a.factors[i], *b.factors[i]); order != 0) return order;
  }
  return std::strong_ordering::equal;
}

std::strong_ordering compare(const Size& a, const Size& b) {
  if (const auto order = a.constant_term() <=> b.constant_term(); order != 0) return order;
  if (const auto order = a.terms().size() <=> b.terms().size(); order != 0) return order;
  if (&a.terms() == &b.terms()) return std::strong_ordering::equal;
  for (size_t i = 0; i < a.terms().size(); ++i) {
    const Term& left = a.terms()[i];
    const Term& right = b.terms()[i];
    if (const auto order = left.coefficient <=> right.coefficient; order != 0) return order;
    if (const auto order = compare_factors(left, right); order != 0) return order;
  }
  return std::strong_ordering::equal;
}

uint64_t hash_of_polynomial(int64_t constant, const std::vector<Term>& terms) {
  auto hash = static_cast<uint64_t>(constant);
  for (const Term& term : terms) {
    hash = hash_combine(hash, static_cast<uint64_t>(term.coefficient));
    for (const FactorPointer& factor : term.factors) {
      hash = hash_combine(hash, std::hash<std::string>()(factor->symbol));
      hash = hash_combine(hash_combine(hash, factor->a.hash()), factor->b.hash());
    }
  }
  return hash;
}

// Bounds saturate, and a saturated bound stays unbounded.
bool unbounded(int64_t bound) { return bound == INT64_MIN || bound == INT64_MAX; }

Range operator+(Range a, Range b) {
  Range sum;
  if (a.min == INT64_MIN || b.min == INT64_MIN || __builtin_add_overflow(a.min, b.min, &sum.min)) {
    sum.min = INT64_MIN;
  }
  if (a.max == INT64_MAX || b.max == INT64_MAX || __builtin_add_overflow(a.max, b.max, &sum.max)) {
    sum.max = INT64_MAX;
  }
  return sum;
}

int64_t multiply_bounds(int64_t a, int64_t b) {
  int64_t result = 0;
  if (a == 0 || b == 0) return 0;
  if (unbounded(a) || unbounded(b) || __builtin_mul_overflow(a, b, &result)) {
    return (a < 0) == (b < 0) ? INT64_MAX : INT64_MIN;
  }
  return result;
}

Range operator*(Range a, Range b) {
  const auto [low, high] = std::minmax({multiply_bounds(a.min, b.min), multiply_bounds(a.min, b.max),
                                        multiply_bounds(a.max, b.min), multiply_bounds(a.max, b.max)});
  return {low, high};
}

Range quotient_range(Range a, Range b) {
  if (b.min < 0) return {};
  const auto divide = [](int64_t bound, int64_t divisor) {
    return unbounded(bound) ? bound : apply(SizeOp::floor_divide, bound, std::max<int64_t>(divisor, 1));
  };
  return {std::min(divide(a.min, b.min), divide(a.min, b.max)),
          std::max(divide(a.max, b.min), divide(a.max, b.max))};
}

std::optional<Term> divide_term(const Term& a, const Term& b) {
  if (apply(SizeOp::remainder, a.coefficient, b.coefficient) != 0 ||
      !std::ranges::includes(a.factors, b.factors, precedes)) {
    return std::nullopt;
  }
  Term quotient{apply(SizeOp::floor_divide, a.coefficient, b.coefficient), {}};
  std::ranges::set_difference(a.factors, b.factors, std::back_inserter(quotient.factors), precedes);
  return quotient;
}

}  // namespace

// What a Size points to. It never changes, so threads may share it.
struct Polynomial {
  int64_t constant;
  std::vector<Term> terms;
  uint64_t hash = hash_of_polynomial(constant, terms);
  mutable std::atomic<size_t> owners = 1;

  // These convert between a Size and a list of terms in which the constant is a term with no factors.
  static std::vector<Term> terms_of(const Size& size) {
    std::vector<Term> terms = size.terms();
    if (size.constant_term() != 0) terms.push_back({size.constant_term(), {}});
    return terms;
  }

  static Size sum_of(std::vector<Term> terms) {
    // Sizes come from files, and a short expression can multiply out to an enormous one.
    require(terms.size() <= limits::size_terms, "a size expression has more than {} terms",
            limits::size_terms);
    std::ranges::sort(terms, [](const Term& a, const Term& b) { return compare_factors(a, b) < 0; });
    int64_t constant = 0;
    std::vector<Term> merged;
    for (Term& term : terms) {
      require(term.factors.size() <= limits::size_degree, "a size has more than {} factors",
              limits::size_degree);
      if (term.factors.empty()) {
        constant = apply(SizeOp::add, constant, term.coefficient);
      } else if (!merged.empty() && compare_factors(merged.back(), term) == 0) {
        merged.back().coefficient = apply(SizeOp::add, merged.back().coefficient, term.coefficient);
      } else {
        merged.push_back(std::move(term));
      }
    }
    std::erase_if(merged, [](const Term& term) { return term.coefficient == 0; });
    return of(constant, std::move(merged));
  }

  // The terms are in canonical form.
  static Size of(int64_t constant, std::vector<Term> terms) {
    if (terms.empty()) return constant;
    Size size;
    size.word_ = reinterpret_cast<intptr_t>(new Polynomial{constant, std::move(terms)});
    return size;
  }

  static Size of(Factor factor) {
    if (factor.symbol.empty() && factor.range.min == factor.range.max) return factor.range.min;
    return of(0, {{1, {std::make_shared<const Factor>(std::move(factor))}}});
  }
};

int64_t Size::word_of_large(int64_t constant) { return reinterpret_cast<intptr_t>(new Polynomial{constant}); }

const Polynomial& Size::polynomial() const { return *reinterpret_cast<const Polynomial*>(word_); }

void Size::retain() const noexcept { polynomial().owners.fetch_add(1, std::memory_order_relaxed); }

void Size::release() const noexcept {
  if (polynomial().owners.fetch_sub(1, std::memory_order_acq_rel) == 1) delete &polynomial();
}

bool Size::has_same_polynomial(const Size& other) const {
  return hash() == other.hash() && compare(*this, other) == 0;
}

Size Size::symbol(std::string name, Range range) {
  require(!name.empty() && range.min <= range.max, "the size symbol '{}' has no name or an empty range",
          escaped(name));
  return Polynomial::of({.symbol = std::move(name), .range = range});
}

int64_t Size::value() const {
  if (!is_static()) fail("the size {} must be fixed here; export this dimension as static", *this);
  return constant_term();
}

int64_t Size::constant_term() const { return is_small() ? word_ >> 1 : polynomial().constant; }

const std::vector<Term>& Size::terms() const {
  static const std::vector<Term> none;
  return is_small() ? none : polynomial().terms;
}

Range Size::range() const {
  Range sum{constant_term(), constant_term()};
  for (const Term& term : terms()) {
    Range product{term.coefficient, term.coefficient};
    for (const FactorPointer& factor : term.factors) product = product * factor->range;
    sum = sum + product;
  }
  return sum;
}

uint64_t Size::hash() const {
  return is_small() ? static_cast<uint64_t>(constant_term()) : polynomial().hash;
}

namespace {

// Sizes of two graphs may be equal though their symbols have different ranges. These are not.
bool are_identical(const Size& a, const Size& b) {
  const auto same_factor = [](const FactorPointer& x, const FactorPointer& y) {
    return x == y || (x->symbol == y->symbol && x->op == y->op && x->range.min == y->range.min &&
                      x->range.max == y->range.max && are_identical(x->a, y->a) && are_identical(x->b, y->b));
  };
  const auto same_term = [&](const Term& x, const Term& y) {
    return x.coefficient == y.coefficient && std::ranges::equal(x.factors, y.factors, same_factor);
  };
  return a.constant_term() == b.constant_term() &&
         (&a.terms() == &b.terms() || std::ranges::equal(a.terms(), b.terms(), same_term));
}

using SizeFunction = Size (*)(const Size& a, const Size& b);

struct RecentResults {
  static constexpr int index_bits = 10;
  // Of each size. Entries last as long as their thread, so they must not keep a file's enormous sizes alive.
  static constexpr int most_factors = 32;
  struct Entry {
    SizeFunction function = nullptr;
    Size a;
    Size b;
    Size result;
  };
  std::array<Entry, 1 << index_bits> entries;
};

// Each layer of a model does the same arithmetic on the same sizes. So this saves most of it, and the nodes
// of a large graph share a few polynomials, which stay in the cache.
Size memoized(SizeFunction function, const Size& a, const Size& b) {
  const uint64_t hash =
      hash_combine(hash_combine(hash_combine(0, a.hash()), b.hash()), reinterpret_cast<uintptr_t>(function));
  RecentResults::Entry& entry =
      PerThread<RecentResults>::get().entries[hash >> (64 - RecentResults::index_bits)];
  if (entry.function == function && are_identical(entry.a, a) && are_identical(entry.b, b))
    return entry.result;
  Size result = function(a, b);
  const auto is_short = [](const Size& size) {
    return has_at_most_factors(size, RecentResults::most_factors);
  };
  if (is_short(a) && is_short(b) && is_short(result)) entry = {function, a, b, result};
  return result;
}

Size symbolic_sum(const Size& a, const Size& b) {
  if (a.is_static() || b.is_static())
    return Polynomial::of(apply(SizeOp::add, a.constant_term(), b.constant_term()),
                          (a.is_static() ? b : a).terms());
  std::vector<Term> terms = Polynomial::terms_of(a);
  std::ranges::move(Polynomial::terms_of(b), std::back_inserter(terms));
  return Polynomial::sum_of(std::move(terms));
}

Size symbolic_product(const Size& a, const Size& b) {
  Size sum;
  const std::vector<Term> right_terms = Polynomial::terms_of(b);
  for (const Term& left : Polynomial::terms_of(a)) {
    std::vector<Term> terms;
    for (const Term& right : right_terms) {
      Term& term = terms.emplace_back(Term{apply(SizeOp::multiply, left.coefficient, right.coefficient), {}});
      std::ranges::merge(left.factors, right.factors, std::back_inserter(term.factors), precedes);
    }
    sum = sum + Polynomial::sum_of(std::move(terms));
  }
  return sum;
}

// Leaves aside each leading term that the divisor's does not divide.
Size long_division(const Size& a, const Size& b) {
  const Term divisor = Polynomial::terms_of(b).front();
  Size quotient;
  for (Size rest = a; rest != 0;) {
    const Term leading = Polynomial::terms_of(rest).front();
    if (const std::optional<Term> term = divide_term(leading, divisor)) {
      const Size part = Polynomial::sum_of({*term});
      quotient = quotient + part;
      rest = rest - part * b;
    } else {
      rest = rest - Polynomial::sum_of({leading});
    }
  }
  return quotient;
}

}  // namespace

Size operator+(const Size& a, const Size& b) {
  if (a.is_static() && b.is_static()) return apply(SizeOp::add, a.constant_term(), b.constant_term());
  if (a == 0 || b == 0) return a == 0 ? b : a;
  return memoized(symbolic_sum, a, b);
}

Size operator*(const Size& a, const Size& b) {
  if (a.is_static() && b.is_static()) return apply(SizeOp::multiply, a.constant_term(), b.constant_term());
  if (a == 1 || b == 1) return a == 1 ? b : a;
  return memoized(symbolic_product, a, b);
}

Size operator-(const Size& a) { return a * -1; }

Size operator-(const Size& a, const Size& b) { return a + -b; }

Size divisible_part(const Size& a, const Size& b) {
  if (b == 0) return 0;
  if (a.is_static() && b.is_static()) {
    return apply(SizeOp::remainder, a.value(), b.value()) == 0 ? floor_divide(a, b) : 0;
  }
  return memoized(long_division, a, b);
}

std::optional<Size> exact_quotient(const Size& a, const Size& b) {
  Size quotient = divisible_part(a, b);
  if (b == 0 || quotient * b != a) return std::nullopt;
  return quotient;
}

namespace {

// (x // m + c) // n is (x + c m) // (m n). So a size has one spelling, however many strides led to it.
std::optional<Size> as_one_division(const Size& a, const Size& n) {
  const auto is_small = [](const Size& size) {
    return size.is_static() && size.value() > 0 && size.value() <= INT32_MAX;
  };
  if (a.terms().size() != 1 || !is_small(n)) return std::nullopt;
  const Term& term = a.terms()[0];
  const Factor& inner = *term.factors[0];
  if (term.coefficient != 1 || term.factors.size() != 1 || inner.op != SizeOp::floor_divide ||
      !is_small(inner.b))
    return std::nullopt;
  return floor_divide(inner.a + a.constant_term() * inner.b, inner.b * n);
}

Size symbolic_quotient(const Size& a, const Size& b) {
  require(b != 0, "the size {} is divided by zero", a);
  Size whole = divisible_part(a, b);
  if (b.is_static()) whole = whole + floor_divide((a - whole * b).constant_term(), b);
  const Size rest = a - whole * b;
  if (rest == 0) return whole;
  if (const std::optional<Size> merged = as_one_division(rest, b)) return whole + *merged;
  return whole + Polynomial::of({"", SizeOp::floor_divide, rest, b, quotient_range(rest.range(), b.range())});
}

}  // namespace

Size floor_divide(const Size& a, const Size& b) {
  if (a.is_static() && b.is_static()) return apply(SizeOp::floor_divide, a.value(), b.value());
  return memoized(symbolic_quotient, a, b);
}

Size ceil_divide(const Size& a, const Size& b) { return floor_divide(a + b - 1, b); }

Size remainder(const Size& a, const Size& b) {
  require(b != 0, "the size {} is divided by zero", a);
  Size rest = a - divisible_part(a, b) * b;
  if (rest.is_static() && b.is_static()) return apply(SizeOp::remainder, rest.value(), b.value());
  if (rest == 0 || (rest.range().min >= 0 && always(less(rest, b)))) return rest;
  const Range range = b.range().min >= 0 ? Range{0, std::max<int64_t>(b.range().max - 1, 0)} : Range{};
  return Polynomial::of({"", SizeOp::remainder, rest, b, range});
}

Size min(const Size& a, const Size& b) {
  if (always(less_equal(a, b))) return a;
  if (always(less_equal(b, a))) return b;
  if (compare(a, b) > 0) return min(b, a);
  const Range range{std::min(a.range().min, b.range().min), std::min(a.range().max, b.range().max)};
  return Polynomial::of({"", SizeOp::min, a, b, range});
}

Size max(const Size& a, const Size& b) {
  if (always(less_equal(a, b))) return b;
  if (always(less_equal(b, a))) return a;
  if (compare(a, b) > 0) return max(b, a);
  const Range range{std::max(a.range().min, b.range().min), std::max(a.range().max, b.range().max)};
  return Polynomial::of({"", SizeOp::max, a, b, range});
}

Size equal(const Size& a, const Size& b) {
  if (a == b) return 1;
  if (always(less(a, b)) || always(less(b, a))) return 0;
  return compare(a, b) < 0 ? Polynomial::of({"", SizeOp::equal, a, b, {0, 1}}) : equal(b, a);
}

namespace {

// Ranges alone cannot see that n - 2*(n // 2) is never negative, nor that a + max(0, b - a) - b is not. So
// up to `steps` operations are replaced by bounds in their operands, which may then cancel.
bool is_never_negative(const Size& size, int steps = 4) {
  if (size.range().min >= 0) return true;
  if (steps == 0) return false;
  const auto without = [&](const Term& term) { return size - Polynomial::sum_of({term}); };
  // These go first, since their bounds lose no rounding.
  for (const Term& term : size.terms()) {
    const Factor& factor = *term.factors[0];
    if (term.factors.size() != 1 || factor.op != (term.coefficient > 0 ? SizeOp::max : SizeOp::min)) continue;
    return is_never_negative(without(term) + factor.a * term.coefficient, steps - 1) ||
           is_never_negative(without(term) + factor.b * term.coefficient, steps - 1);
  }
  for (const Term& term : size.terms()) {
    const Factor& factor = *term.factors[0];
    const Size& n = factor.b;
    if (term.factors.size() != 1 || factor.op != SizeOp::floor_divide || !n.is_static() || n.value() <= 0)
      continue;
    // n*(a // n) is from a - n + 1 to a. And an integer is not negative if n times it is above -n.
    const Size multiple = term.coefficient > 0 ? factor.a - n + 1 : factor.a;
    return is_never_negative(without(term) * n + multiple * term.coefficient + n - 1, steps - 1);
  }
  return false;
}

bool always_exceeds(const Size& a, const Size& b, int64_t margin) {
  try {
    return is_never_negative(a - b - margin);
  } catch (const Error&) {
    return false;  // A slice "to the end" compares with a number too large to subtract.
  }
}

Size symbolic_less(const Size& a, const Size& b) {
  if (always_exceeds(b, a, 1)) return 1;
  if (always_exceeds(a, b, 0)) return 0;
  return Polynomial::of({"", SizeOp::less, a, b, {0, 1}});
}

}  // namespace

Size less(const Size& a, const Size& b) {
  if (a.range().max < b.range().min) return 1;
  if (a.range().min >= b.range().max) return 0;
  return memoized(symbolic_less, a, b);
}

Size less_equal(const Size& a, const Size& b) { return 1 - less(b, a); }

namespace {

// An operation of which the algebra knows only the range.
Size opaque(SizeOp op, const Size& a, const Size& b) {
  if (a.is_static() && b.is_static()) return apply(op, a.value(), b.value());
  const bool commutes = op == SizeOp::float_add || op == SizeOp::float_multiply;
  if (commutes && !a.is_static() && (b.is_static() || compare(a, b) > 0)) return opaque(op, b, a);
  if (op != SizeOp::power) return Polynomial::of({"", op, a, b, float_range(op, a.range(), b.range())});
  const int64_t least = a.range().min;
  return Polynomial::of({"", op, a, b, {.min = least < 0 ? INT64_MIN : std::min<int64_t>(least, 1)}});
}

Size power(const Size& base, const Size& exponent) {
  if (!exponent.is_static() || exponent.value() < 0 || exponent.value() > int64_t{limits::size_degree})
    return opaque(SizeOp::power, base, exponent);
  Size result = 1;
  for (int64_t i = 0; i < exponent.value(); ++i) result = result * base;
  return result;
}

}  // namespace

Size apply(SizeOp op, const Size& a, const Size& b) {
  switch (op) {
    case SizeOp::add: return a + b;
    case SizeOp::multiply: return a * b;
    case SizeOp::floor_divide: return floor_divide(a, b);
    case SizeOp::remainder: return remainder(a, b);
    case SizeOp::min: return min(a, b);
    case SizeOp::max: return max(a, b);
    case SizeOp::equal: return equal(a, b);
    case SizeOp::less: return less(a, b);
    case SizeOp::power: return power(a, b);
    default: return opaque(op, a, b);
  }
}

}  // namespace wootz::ir
