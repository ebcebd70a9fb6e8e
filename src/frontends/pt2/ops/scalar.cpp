#include "frontends/pt2/ops/scalar.hpp"

#include "base/dtype_limits.hpp"
#include "base/error.hpp"
#include "compiler/ops/assertion.hpp"
#include "compiler/ops/formula.hpp"

namespace wootz::pt2 {
namespace {

using ops::Value;
using Kind = Argument::Kind;

// The dtype in which a number arrives.
DType own_dtype(AtenCall& c, AtenCall::Name name) {
  const Kind kind = c.argument(name).kind;
  if (kind == Kind::tensor) return c.tensor(name).dtype();
  if (kind == Kind::boolean) return DType::boolean;
  return kind == Kind::real ? DType::f64 : DType::i64;
}

bool is_computed_from_data(AtenCall& c, AtenCall::Name name) {
  const std::string& value = c.argument(name).name;
  return !value.empty() && std::holds_alternative<Tensor>(c.scope().entry(value));
}

std::string fitting(AtenCall::Name name, DType dtype) {
  return fmt::format("`{}` fits {} without overflow", name, dtype);
}

template <class Number>
[[noreturn]] void refuse(AtenCall::Name name, Number number, DType dtype) {
  fail("`{}` is {}, which cannot be converted to {} without overflow; give a value that {} can hold", name,
       number, dtype, dtype);
}

ir::Range range_of(DType dtype) { return {smallest_integer(dtype), largest_integer(dtype)}; }

// The whole numbers that PyTorch converts to `dtype`.
ir::Range convertible_to(DType dtype) {
  if (dtype == DType::u8) return {-UINT8_MAX, UINT8_MAX};
  if (dtype != DType::f16) return range_of(is_integer(dtype) ? dtype : DType::i64);
  const auto largest = static_cast<int64_t>(largest_finite(dtype));
  return {-largest, largest};
}

void check_whole(AtenCall& c, AtenCall::Name name, DType dtype, const ir::Range& allowed) {
  const DType own = own_dtype(c, name);
  if (own == DType::boolean || (allowed.min <= range_of(own).min && range_of(own).max <= allowed.max)) return;
  if (is_computed_from_data(c, name)) {
    const Value x = c.value_as(name, DType::i64);
    const auto limit = [&](int64_t value) { return c.builder().fill_size({}, value); };
    return ops::add_assertion((limit(allowed.min) <= x) & (x <= limit(allowed.max)), x, fitting(name, dtype));
  }
  const ir::Size size = c.size(name);
  const ir::Range possible = size.range();
  if (possible.max < allowed.min || possible.min > allowed.max) refuse(name, size, dtype);
  const std::string text = fmt::format("{} to be such that {}", size, fitting(name, dtype));
  if (possible.min < allowed.min) c.builder().guard(ir::less_equal(allowed.min, size), text);
  if (possible.max > allowed.max) c.builder().guard(ir::less_equal(size, allowed.max), text);
}

void check_real(AtenCall& c, AtenCall::Name name, DType dtype) {
  if (dtype == DType::boolean) return;
  if (is_float(dtype) && largest_finite(own_dtype(c, name)) <= largest_finite(dtype)) return;
  if (!is_computed_from_data(c, name)) {
    if (!fits(dtype, c.real(name))) refuse(name, c.real(name), dtype);
    return;
  }
  const Value x = c.value_as(name, DType::f64);
  const Value holds = is_float(dtype) ? ~(abs(x) > largest_finite(dtype)) | is_infinite(x)
                                      : (like(x, static_cast<double>(range_of(dtype).min)) <= x) &
                                            (x < static_cast<double>(range_of(dtype).max) + 1);
  ops::add_assertion(holds, x, fitting(name, dtype));
}

Value checked(AtenCall& c, AtenCall::Name name, DType dtype, const ir::Range& whole_numbers) {
  if (is_float(own_dtype(c, name))) {
    check_real(c, name, dtype);
  } else {
    check_whole(c, name, dtype, whole_numbers);
  }
  return c.value_as(name, dtype);
}

}  // namespace

Value scalar(AtenCall& c, AtenCall::Name name, DType dtype) {
  return checked(c, name, dtype, convertible_to(dtype));
}

Value subtracted_scalar(AtenCall& c, AtenCall::Name name, DType dtype) {
  const ir::Range range = convertible_to(dtype);
  return checked(c, name, dtype, range.min == INT64_MIN ? range : ir::Range{-range.max, -range.min});
}

Value scalar_tensor(AtenCall& c, AtenCall::Name name, DType dtype) {
  return is_half(dtype) ? c.value_as(name, dtype) : scalar(c, name, dtype);
}

Value fill_value(AtenCall& c, AtenCall::Name name, const ir::Type& type) {
  return (ir::product(type.shape) == 1 ? scalar_tensor : scalar)(c, name, type.dtype);
}

Value bound(AtenCall& c, AtenCall::Name name, DType dtype, Bound side) {
  if (!is_integer(dtype)) return scalar(c, name, dtype);
  const ir::Range range = range_of(dtype);
  const bool is_lower = side == Bound::lower;
  const Value whole = scalar(c, name, DType::i64);
  const Value edge = c.builder().fill_size({}, is_lower ? range.min : range.max);
  const ir::Range allowed = is_lower ? ir::Range{INT64_MIN, range.max} : ir::Range{range.min, INT64_MAX};
  if (!is_float(own_dtype(c, name))) {
    check_whole(c, name, dtype, allowed);
  } else if (const auto value = static_cast<int64_t>(c.real(name));
             value < allowed.min || value > allowed.max) {
    refuse(name, value, dtype);
  }
  return convert(is_lower ? maximum(whole, edge) : minimum(whole, edge), dtype);
}

double real_within(AtenCall& c, AtenCall::Name name, DType dtype, double fallback) {
  const double value = c.real(name, fallback);
  if (!fits(dtype, value)) refuse(name, value, dtype);
  return value;
}

}  // namespace wootz::pt2
