#pragma once

#include <functional>

#include "compiler/ir/op.hpp"

// Going through the attributes that a primitive lists. The type of a field decides how its value is spelled
// (text/op_printer.cpp and text/op_reader.cpp) and hashed.

namespace wootz::ir {

struct Attribute {
  std::string_view keyword;  // Empty for one that is known by its position.
  bool is_optional = false;
};

template <class T, class Visit>
void for_each_attribute(T& op, const Visit& visit);

// What a primitive's attributes() is given. It lists its fields in the order in which they are printed, the
// positional ones first.
template <class T, class Visit>
class AttributeList {
 public:
  AttributeList(T& op, const Visit& visit) : op_(op), visit_(visit) {}

  void positional(auto field) { add({}, field); }
  void required(std::string_view keyword, auto field) { add({keyword}, field); }
  // Left out of the text while it has its default value. A bool is its keyword alone.
  void optional(std::string_view keyword, auto field) { add({keyword, true}, field); }
  // A struct whose attributes count as the primitive's.
  void included(auto field) { for_each_attribute(op_.*field, visit_); }

 private:
  void add(Attribute attribute, auto field) {
    static const T defaults{};
    visit_(attribute, op_.*field, defaults.*field);
  }

  T& op_;
  const Visit& visit_;
};

// Kernels include BlockFormat, so it does not list them itself.
void list_format_attributes(auto& list) {
  list.required("codes", &BlockFormat::code);
  list.required("bits", &BlockFormat::bits);
  list.optional("zero", &BlockFormat::zero);
  list.optional("group", &BlockFormat::group);
  list.optional("nested", &BlockFormat::is_nested);
  list.optional("minimum", &BlockFormat::has_minimum);
}

// Calls visit(attribute, value, default value) for each. The values are const if `op` is.
template <class T, class Visit>
void for_each_attribute(T& op, const Visit& visit) {
  AttributeList<T, Visit> list(op, visit);
  if constexpr (std::is_same_v<const T, const BlockFormat>) {
    list_format_attributes(list);
  } else if constexpr (requires { T::attributes(list); }) {
    T::attributes(list);
  }
}

// Calls visit(size) for each size among the attributes.
void for_each_size(const Op& op, const std::function<void(const Size&)>& visit);

// Equal operations have equal hashes.
uint64_t hash_of(const Op& op);

}  // namespace wootz::ir
