#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/format.hpp"
#include "base/size_op.hpp"
#include "base/small_vector.hpp"

namespace wootz::ir {

// Inclusive. The extremes of int64_t stand for "unbounded".
struct Range {
  int64_t min = INT64_MIN;
  int64_t max = INT64_MAX;
};

struct Factor;
struct Polynomial;
struct Term;

// An integer that may depend on the sizes of a call's inputs: a polynomial in canonical form, so `==` is true
// only of sizes that are always equal. Sizes that compare unequal may still coincide at run time.
// A condition is a Size that is 0 or 1.
class Size {
 public:
  // NOLINTNEXTLINE(google-explicit-constructor)
  Size(int64_t constant = 0) : word_(fits_word(constant) ? 2 * constant + 1 : word_of_large(constant)) {}
  Size(const Size& other) noexcept : word_(other.word_) {
    if (!is_small()) retain();
  }
  Size(Size&& other) noexcept : word_(std::exchange(other.word_, 1)) {}
  Size& operator=(Size other) noexcept {
    std::swap(word_, other.word_);
    return *this;
  }
  ~Size() {
    if (!is_small()) release();
  }

  // Within a graph, one name always has one range.
  static Size symbol(std::string name, Range range);

  bool is_static() const { return is_small() || terms().empty(); }
  // The value of a static size.
  int64_t value() const;
  // Holds every value that the size can take, and perhaps more.
  Range range() const;
  uint64_t hash() const;

  // The size is constant_term() plus the sum of terms().
  int64_t constant_term() const;
  const std::vector<Term>& terms() const;

  friend Size operator+(const Size& a, const Size& b);
  friend Size operator*(const Size& a, const Size& b);
  friend bool operator==(const Size& a, const Size& b) {
    return a.word_ == b.word_ || (!a.is_small() && !b.is_small() && a.has_same_polynomial(b));
  }

 private:
  friend struct Polynomial;

  static bool fits_word(int64_t constant) { return INT64_MIN / 2 <= constant && constant <= INT64_MAX / 2; }
  static int64_t word_of_large(int64_t constant);
  bool is_small() const { return (word_ & 1) != 0; }
  const Polynomial& polynomial() const;
  bool has_same_polynomial(const Size& other) const;
  void retain() const noexcept;
  void release() const noexcept;

  // A node holds several sizes, so each is one word: twice a constant that fits, plus one, or else the
  // address of a Polynomial that counts its owners.
  int64_t word_;
};

struct SizeHash {
  size_t operator()(const Size& size) const { return size.hash(); }
};

// A symbol, or an operation that a polynomial cannot express.
struct Factor {
  std::string symbol;  // Empty for an operation.
  SizeOp op = SizeOp::add;
  Size a;
  Size b;
  Range range;
};

struct Term {
  int64_t coefficient = 1;
  std::vector<std::shared_ptr<const Factor>> factors;  // Sorted; a power repeats its factor.
};

Size operator-(const Size& a);
Size operator-(const Size& a, const Size& b);
Size floor_divide(const Size& a, const Size& b);
Size ceil_divide(const Size& a, const Size& b);
Size remainder(const Size& a, const Size& b);
Size min(const Size& a, const Size& b);
Size max(const Size& a, const Size& b);
Size equal(const Size& a, const Size& b);
Size less(const Size& a, const Size& b);
Size less_equal(const Size& a, const Size& b);
Size apply(SizeOp op, const Size& a, const Size& b);

// Whether a condition is known to hold for every call. False means "not known".
inline bool always(const Size& condition) { return condition == 1; }

// a / b, where the division is known to leave no remainder.
std::optional<Size> exact_quotient(const Size& a, const Size& b);
// The terms of `a` that `b` divides exactly, divided by `b`.
Size divisible_part(const Size& a, const Size& b);

struct Binding {
  std::string symbol;
  int64_t value = 0;
};
// Throws Error if a symbol has no binding.
int64_t evaluate(const Size& size, const std::vector<Binding>& bindings);
// Its value when each symbol is as near to `typical` as it may be, for choices that affect only speed and
// memory.
int64_t estimate(const Size& size, int64_t typical = 64);

// If size is scale * symbol + offset with scale > 0, the parts, so that an input's extent gives the symbol.
struct LinearForm {
  std::string symbol;
  int64_t scale = 1;
  int64_t offset = 0;
  Range range;  // Of the symbol.
};
std::optional<LinearForm> linear_form(const Size& size);

// In Python's syntax: "2*s0 + 1", "(s0 // 4)".
std::string to_string(const Size& size);

using Sizes = SmallVector<Size, 4>;
using Shape = Sizes;

Size product(const Shape& shape);
// The strides, in elements, of a dense row-major tensor.
Sizes dense_strides(const Shape& shape);
bool is_static(const Shape& shape);
Shape without_last(const Shape& shape, int count = 1);
std::vector<int64_t> evaluate(const Shape& shape, const std::vector<Binding>& bindings);
// "[s0, 768]"
std::string to_string(const Shape& shape);

}  // namespace wootz::ir
