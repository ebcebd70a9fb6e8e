// Jinja's tests, as in `x is defined`.

#include "base/error.hpp"
#include "language/chat/jinja/access.hpp"
#include "language/chat/jinja/arithmetic.hpp"
#include "language/chat/jinja/comparison.hpp"
#include "language/chat/jinja/filters.hpp"
#include "language/chat/jinja/printing.hpp"
#include "language/chat/jinja/strings.hpp"

namespace wootz::jinja {
namespace {

using Kind = Value::Kind;

template <bool (*holds)(const Value&)>
Value unary(const Value& value, const Arguments& arguments) {
  arguments.expect_none();
  return Value::boolean(holds(value));
}

template <Kind kind>
bool has_kind(const Value& value) {
  return value.kind() == kind;
}

template <bool wanted>
bool is_exactly(const Value& value) {
  return value.kind() == Kind::boolean && is_true(value) == wanted;
}

template <Case wanted>
bool has_case(const Value& value) {
  return is_all(str(value), wanted);
}

bool leaves(const Value& value, const Value& divisor, int64_t remainder) {
  return equal(apply(Operator::modulo, value, divisor), Value::integer(remainder));
}

bool is_even(const Value& value) { return leaves(value, Value::integer(2), 0); }
bool is_odd(const Value& value) { return leaves(value, Value::integer(2), 1); }
bool is_defined(const Value& value) { return !value.is_undefined(); }
bool is_escaped(const Value& value) { return value.is_markup(); }
bool is_integer(const Value& value) {
  return value.kind() == Kind::integer || value.object_as<LongInteger>();
}
bool is_number(const Value& value) { return value.is_number() || is_integer(value); }
bool is_callable(const Value& value) {
  return value.object() ? value.object()->is_callable() : value.is_undefined();
}
bool is_sequence(const Value& value) {
  return value.object() ? value.object_as<Range>() != nullptr : is_iterable(value);
}

template <const Builtin* (*find)(std::string_view)>
bool is_name_in(const Value& value) {
  hash(value);  // Jinja looks it up in a dict.
  return value.is_string() && find(value.text().bytes());
}

Value is_divisible(const Value& value, const Arguments& arguments) {
  const auto [divisor] = arguments.bind({"num"});
  return Value::boolean(leaves(value, *divisor, 0));
}

Value is_same(const Value& value, const Arguments& arguments) {
  const auto [other] = arguments.bind({"other"});
  if (value.kind() != other->kind() || value.is_undefined()) return Value::boolean(false);
  if (value.is_dict()) return Value::boolean(&value.dict() == &other->dict());
  if (value.object()) return Value::boolean(value.object() == other->object());
  if (!equal(value, *other)) return Value::boolean(false);
  // Python has one object for each small integer. Whether other equal values are one object is up to it.
  require(value.is_none() || (value.is_integral() && value.as_integer() >= -5 && value.as_integer() <= 256),
          "`sameas` is not supported for two equal values of type {}; use `==`", value.type_name());
  return Value::boolean(true);
}

Value is_in(const Value& value, const Arguments& arguments) {
  const auto [container] = arguments.bind({"seq"});
  return Value::boolean(contains(*container, value));
}

template <Comparison comparison>
Value compared(const Value& value, const Arguments& arguments) {
  const auto [other] = arguments.bind_positional({"other"});
  return Value::boolean(compare(comparison, value, *other));
}

constexpr Builtin tests[] = {
    {"!=", compared<Comparison::not_equal>},
    {"<", compared<Comparison::less>},
    {"<=", compared<Comparison::less_equal>},
    {"==", compared<Comparison::equal>},
    {">", compared<Comparison::greater>},
    {">=", compared<Comparison::greater_equal>},
    {"boolean", unary<has_kind<Kind::boolean>>},
    {"callable", unary<is_callable>},
    {"defined", unary<is_defined>},
    {"divisibleby", is_divisible},
    {"eq", compared<Comparison::equal>},
    {"equalto", compared<Comparison::equal>},
    {"escaped", unary<is_escaped>},
    {"even", unary<is_even>},
    {"false", unary<is_exactly<false>>},
    {"filter", unary<is_name_in<find_filter>>},
    {"float", unary<has_kind<Kind::floating>>},
    {"ge", compared<Comparison::greater_equal>},
    {"greaterthan", compared<Comparison::greater>},
    {"gt", compared<Comparison::greater>},
    {"in", is_in},
    {"integer", unary<is_integer>},
    {"iterable", unary<is_iterable>},
    {"le", compared<Comparison::less_equal>},
    {"lessthan", compared<Comparison::less>},
    {"lower", unary<has_case<Case::lower>>},
    {"lt", compared<Comparison::less>},
    {"mapping", unary<has_kind<Kind::dict>>},
    {"ne", compared<Comparison::not_equal>},
    {"none", unary<has_kind<Kind::none>>},
    {"number", unary<is_number>},
    {"odd", unary<is_odd>},
    {"sameas", is_same},
    {"sequence", unary<is_sequence>},
    {"string", unary<has_kind<Kind::string>>},
    {"test", unary<is_name_in<find_test>>},
    {"true", unary<is_exactly<true>>},
    {"undefined", unary<has_kind<Kind::undefined>>},
    {"upper", unary<has_case<Case::upper>>},
};

}  // namespace

const Builtin* find_test(std::string_view name) { return find_builtin(tests, name); }

const Builtin& test_named(std::string_view name) {
  const Builtin* test = find_test(name);
  if (!test) fail("there is no test `{}`", excerpt(name));
  return *test;
}

}  // namespace wootz::jinja
