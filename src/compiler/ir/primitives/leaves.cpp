// The primitives that have no operands.

#include <cmath>
#include <numeric>

#include "base/error.hpp"
#include "compiler/ir/evaluation.hpp"
#include "compiler/ir/reference/movement.hpp"
#include "compiler/ir/reference/scalar.hpp"
#include "compiler/ir/type_rule.hpp"

namespace wootz::ir {
namespace {

// What Undefined holds, so that reading it shows.
constexpr Scalar poison{.integer = 0x5a5a5a5a5a5a5a5a, .real = NAN};

Array filled(const Evaluation& node, Scalar value) {
  return reference::fill(reference::literal(node.dtype, value), node.shape);
}

void check_data(const TypeRule& rule, const Array& data) {
  rule.arity(0);
  const Type type = type_of(data);
  require(rule.type() == type, "its data is {}", type);
  require(product(rule.shape()) * byte_size(rule.dtype()) == static_cast<int64_t>(data.bytes.size()),
          "its data has {} bytes", data.bytes.size());
}

}  // namespace

void Input::check(const TypeRule& rule) const {
  rule.arity(0);
  require(strides.empty() || strides.size() == rule.shape().size(), "it has {} strides for {} axes",
          strides.size(), rule.shape().size());
}

Array Input::evaluate(const Evaluation& /*node*/) const {
  fail("input '{}' has no value outside a call", escaped(name));
}

void Constant::check(const TypeRule& rule) const { check_data(rule, data); }
Array Constant::evaluate(const Evaluation& /*node*/) const { return data; }
uint64_t Constant::hash() const { return std::hash<const void*>()(data.bytes.data()); }

bool Constant::operator==(const Constant& other) const {
  return data.bytes.data() == other.data.bytes.data() && data.dtype == other.data.dtype &&
         data.shape == other.data.shape;
}

void State::check(const TypeRule& rule) const { check_data(rule, initial); }
Array State::evaluate(const Evaluation& /*node*/) const { return initial; }
uint64_t State::hash() const { return std::hash<std::string>()(name); }

void Undefined::check(const TypeRule& rule) const { rule.arity(0); }
Array Undefined::evaluate(const Evaluation& node) const { return filled(node, poison); }

void Fill::check(const TypeRule& rule) const {
  rule.arity(0);
  rule.literal(value);
}

Array Fill::evaluate(const Evaluation& node) const { return filled(node, value); }

void FillSize::check(const TypeRule& rule) const {
  rule.arity(0);
  rule.result_is({DType::i64, rule.shape()});
}

Array FillSize::evaluate(const Evaluation& node) const { return filled(node, {.integer = node.size(value)}); }

void Iota::check(const TypeRule& rule) const {
  rule.arity(0);
  rule.result_is({DType::i64, rule.shape()});
}

Array Iota::evaluate(const Evaluation& node) const {
  Array result = node.allocate_result();
  const std::span<int64_t> elements = result.mutable_elements<int64_t>();
  std::iota(elements.begin(), elements.end(), int64_t{0});
  return result;
}

}  // namespace wootz::ir
