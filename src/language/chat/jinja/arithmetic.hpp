#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "language/chat/jinja/value.hpp"

// Python's arithmetic, but with integers of 64 bits. One that overflows is an Error.

namespace wootz::jinja {

enum class Operator : uint8_t { add, subtract, multiply, divide, floor_divide, modulo, power };

Value apply(Operator op, const Value& a, const Value& b);
Value negate(const Value& value);
// Unary plus.
Value positive(const Value& value);

int64_t checked_add(int64_t a, int64_t b);
int64_t checked_multiply(int64_t a, int64_t b);
// Rounds towards zero.
int64_t to_integer(double value);
// The length of `range(start, stop, step)`.
size_t count_steps(int64_t start, int64_t stop, int64_t step);

// As Python's int and float read a string. Nothing if it is not a number.
std::optional<int64_t> parse_integer(std::string_view text, int64_t base);
std::optional<double> parse_float(std::string_view text);

}  // namespace wootz::jinja
