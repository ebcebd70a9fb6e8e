// The primitives through which data decides what a call does next.

#include <algorithm>

#include "base/error.hpp"
#include "compiler/ir/evaluation.hpp"
#include "compiler/ir/input_symbols.hpp"
#include "compiler/ir/interpreter.hpp"
#include "compiler/ir/loop.hpp"
#include "compiler/ir/type_rule.hpp"

namespace wootz::ir {

void Measure::check(const TypeRule& rule) const {
  rule.arity(1);
  rule.operand_is(0, {DType::i64});
  rule.result_is({DType::i64});
  require(symbol_of(*this).range.min >= 0, "its symbol may be negative");
}

// Interpreter::measure() binds the symbol.
Array Measure::evaluate(const Evaluation& node) const { return node.operands[0]; }

void Assert::check(const TypeRule& rule) const {
  const bool has_subject = rule.operand_count() > 1;
  rule.arity(has_subject ? 2 : 1);
  const Type condition{DType::boolean, has_subject ? Shape{} : rule.shape()};
  rule.operand_is(0, condition);
  if (has_subject) rule.operand_is(1, {is_float(rule.operand(1).dtype) ? DType::f64 : DType::i64});
  rule.result_is(condition);
}

Array Assert::evaluate(const Evaluation& node) const {
  require(std::ranges::count(node.operands[0].elements<uint8_t>(), 0) == 0, "the assertion '{}' fails",
          escaped(message));
  return node.operands[0];
}

void Loop::check(const TypeRule& rule) const {
  require(body != nullptr, "it has no body");
  rule.arity(1 + body->inputs.size());
  require(carried >= 0 && carried <= std::ssize(body->inputs), "it cannot carry {} values", carried);
  rule.operand_is(0, {DType::boolean});
  for (size_t i = 0; i < body->inputs.size(); ++i) rule.operand_is(1 + i, (*body)[body->inputs[i]].type);
  require(body->outputs.size() == 1 && (*body)[body->outputs[0].value].type == Type{DType::boolean},
          "its body must give one bool of rank 0");
  for (const Write& write : body->writes) {
    require(std::count(body->inputs.begin() + carried, body->inputs.end(), write.target) == 0,
            "its body writes an input that it does not carry");
  }
  rule.result_is({DType::u8, {carried_offsets(*this).back()}});
}

Array Loop::evaluate(const Evaluation& node) const {
  std::vector<Array> inputs(node.operands.begin() + 1, node.operands.end());
  for (Array again = node.operands[0]; first_element(again).integer != 0;) {
    StateValues none;
    again = interpret(*body, inputs, none)[0];
  }
  Array result = Fill().evaluate(node);
  const std::vector<int64_t> offsets = node.sizes(carried_offsets(*this));
  for (int i = 0; i < carried; ++i)
    std::copy_n(inputs[i].bytes.data(), inputs[i].bytes.size(), result.bytes.mutable_data() + offsets[i]);
  return result;
}

}  // namespace wootz::ir
