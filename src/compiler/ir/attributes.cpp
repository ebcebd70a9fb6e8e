#include "compiler/ir/attributes.hpp"

#include <bit>

#include "base/hash.hpp"
#include "base/overloaded.hpp"

namespace wootz::ir {
namespace {

// Calls visit(value) for each plain value in an attribute.
template <class T, class Visit>
void for_each_part(const T& value, const Visit& visit) {
  if constexpr (std::is_same_v<T, IndexedAxis>) {
    visit(value.extent);
    visit(value.stride);
    visit(value.wraps);
  } else if constexpr (requires { value.begin(); } && !std::is_same_v<T, std::string>) {
    for (const auto& element : value) for_each_part(element, visit);
  } else {
    visit(value);
  }
}

template <class T, class Visit>
void for_each_value(const T& op, const Visit& visit) {
  for_each_attribute(op, [&](Attribute, const auto& value, const auto&) { for_each_part(value, visit); });
}

uint64_t hash_of_value(const Size& size) { return size.hash(); }
uint64_t hash_of_value(const Scalar& value) { return value.integer ^ std::bit_cast<int64_t>(value.real); }
template <class T>
uint64_t hash_of_value(const T& value) {
  return std::hash<T>()(value);
}

template <class T>
uint64_t hash_of_attributes(const T& op) {
  if constexpr (requires { op.hash(); }) {
    return op.hash();
  } else {
    uint64_t hash = 0;
    for_each_value(op, [&](const auto& value) { hash = hash_combine(hash, hash_of_value(value)); });
    return hash;
  }
}

}  // namespace

void for_each_size(const Op& op, const std::function<void(const Size&)>& visit) {
  const Overloaded sizes_only{[&](const Size& size) { visit(size); }, [](const auto& /*other*/) {}};
  std::visit([&](const auto& primitive) { for_each_value(primitive, sizes_only); }, op);
}

uint64_t hash_of(const Op& op) {
  return hash_combine(op.index(),
                      std::visit([](const auto& primitive) { return hash_of_attributes(primitive); }, op));
}

}  // namespace wootz::ir
