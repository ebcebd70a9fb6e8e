#include "language/chat/jinja/comparison.hpp"

#include <algorithm>
#include <bit>
#include <compare>
#include <list>

#include "base/error.hpp"
#include "language/chat/jinja/access.hpp"
#include "language/chat/jinja/object.hpp"
#include "language/chat/jinja/strings.hpp"

namespace wootz::jinja {
namespace {

std::partial_ordering order_numbers(const Value& a, const Value& b) {
  if (a.is_integral() && b.is_integral()) return a.as_integer() <=> b.as_integer();
  // A long double holds both exactly.
  const auto widened = [](const Value& x) {
    return x.is_integral() ? static_cast<long double>(x.as_integer()) : x.as_double();
  };
  return widened(a) <=> widened(b);
}

std::partial_ordering order(const Value& a, const Value& b) {
  spend();
  if (a.is_number() && b.is_number()) return order_numbers(a, b);
  if (a.is_string() && b.is_string()) {
    spend(std::min(a.text().size(), b.text().size()) / 32);
    return a.text().bytes() <=> b.text().bytes();  // UTF-8 sorts as its characters do.
  }
  if (a.is_list_or_tuple() && a.kind() == b.kind()) {
    const List& left = a.items();
    const List& right = b.items();
    for (size_t i = 0; i < left.size() && i < right.size(); ++i) {
      if (!equal(left[i], right[i])) return order(left[i], right[i]);
    }
    return left.size() <=> right.size();
  }
  a.require_defined();
  b.require_defined();
  fail("{} and {} cannot be put in order", a.type_name(), b.type_name());
}

bool equal_dicts(const Dict& a, const Dict& b) {
  if (a.size() != b.size()) return false;
  for (const auto& [key, value] : a) {
    const Value* other = b.find(key);
    if (!other || !equal(value, *other)) return false;
  }
  return true;
}

}  // namespace

bool is_true(const Value& value) {
  switch (value.kind()) {
    case Value::Kind::undefined:
    case Value::Kind::none: return false;
    case Value::Kind::boolean:
    case Value::Kind::integer: return value.as_integer() != 0;
    case Value::Kind::floating: return value.as_double() != 0;
    case Value::Kind::string: return !value.text().empty();
    case Value::Kind::list:
    case Value::Kind::tuple: return !value.items().empty();
    case Value::Kind::dict: return !value.dict().empty();
    case Value::Kind::object: return value.object()->length().value_or(1) != 0;
  }
  unreachable();
}

bool equal(const Value& a, const Value& b) {
  spend();
  if (a.is_number() && b.is_number()) return order_numbers(a, b) == 0;
  if (a.kind() != b.kind()) {
    const bool has_float = a.kind() == Value::Kind::floating || b.kind() == Value::Kind::floating;
    require(!has_float || !(a.object_as<LongInteger>() || b.object_as<LongInteger>()),
            "comparing a float with an integer beyond 64 bits is not supported");
    return false;
  }
  if (a.is_string()) return a.text().size() == b.text().size() && order(a, b) == 0;
  if (a.is_list_or_tuple()) {
    const List& left = a.items();
    const List& right = b.items();
    if (left.size() != right.size()) return false;
    return left.begin() == right.begin() || std::equal(left.begin(), left.end(), right.begin(), equal);
  }
  if (a.is_dict()) return &a.dict() == &b.dict() || equal_dicts(a.dict(), b.dict());
  return !a.object() || a.object()->equals(*b.object());
}

bool contains(const Value& container, const Value& item) {
  if (container.is_string()) return find(container.text().bytes(), item.text().bytes()) != not_found;
  if (container.is_dict()) return container.dict().find(item) != nullptr;
  const auto* view = container.object_as<DictView>();
  if (view && view->keys_of()) return view->keys_of()->find(item) != nullptr;
  for (const Iterator next = iterate(container); const std::optional<Value> candidate = next();) {
    if (equal(*candidate, item)) return true;
  }
  return false;
}

bool compare(Comparison comparison, const Value& a, const Value& b) {
  switch (comparison) {
    case Comparison::equal: return equal(a, b);
    case Comparison::not_equal: return !equal(a, b);
    case Comparison::less: return order(a, b) < 0;
    case Comparison::less_equal: return order(a, b) <= 0;
    case Comparison::greater: return order(a, b) > 0;
    case Comparison::greater_equal: return order(a, b) >= 0;
    case Comparison::in: return contains(b, a);
    case Comparison::not_in: return !contains(b, a);
  }
  unreachable();
}

List sorted(const List& items, const List& keys, bool reverse) {
  // A linked list's sort is stable, and stays in bounds where a NaN spoils the order.
  const Allocation allocation(32 * items.size());
  std::list<uint32_t> indices;
  for (uint32_t i = 0; i < items.size(); ++i) indices.push_back(i);
  indices.sort([&](uint32_t a, uint32_t b) {
    return compare(reverse ? Comparison::greater : Comparison::less, keys[a], keys[b]);
  });
  List result;
  for (const uint32_t index : indices) result.push_back(items[index]);
  return result;
}

bool is_hashable(const Value& value) {
  spend();
  if (value.kind() == Value::Kind::tuple) {
    return std::all_of(value.items().begin(), value.items().end(), is_hashable);
  }
  return !value.is_list() && !value.is_dict() && !value.object();
}

size_t hash(const Value& value) {
  spend();
  if (value.is_string()) return hash(value.text().bytes());
  if (value.is_number()) return std::bit_cast<uint64_t>(value.as_double() + 0.0);  // -0.0 becomes 0.0.
  if (value.kind() == Value::Kind::tuple) {
    size_t combined = 0;
    for (const Value& item : value.items()) combined = std::rotl(combined, 21) * 1000003 + hash(item);
    return combined;
  }
  require(is_hashable(value), "{} cannot be a key", value.type_name());
  return 0;
}

size_t hash(std::string_view string) {
  spend_on_bytes(string.size());
  return std::hash<std::string_view>()(string);
}

}  // namespace wootz::jinja
