// The primitives that apply a ScalarOp.

#include "base/error.hpp"
#include "base/half.hpp"
#include "compiler/ir/evaluation.hpp"
#include "compiler/ir/reference/scalar.hpp"
#include "compiler/ir/type_rule.hpp"

namespace wootz::ir {
namespace {

void check_combination(const TypeRule& rule, ScalarOp op, int axes) {
  rule.arity(1);
  TypeRule::combines(op, rule.operand(0).dtype);
  require(axes >= 0 && axes <= std::ssize(rule.operand(0).shape), "it cannot combine {} axes of {}", axes,
          rule.operand(0));
}

}  // namespace

void Pointwise::check(const TypeRule& rule) const {
  rule.arity(info(op).arity);
  const DType source = rule.operand(rule.operand_count() - 1).dtype;
  TypeRule::takes(op, source);
  for (size_t i = 0; i < rule.operand_count(); ++i) {
    rule.operand_is(i, {op == ScalarOp::select && i == 0 ? DType::boolean : source, rule.shape()});
  }
  if (op != ScalarOp::convert) {
    rule.result_is({info(op).compares() ? DType::boolean : source, rule.shape()});
  } else {
    require(converts_directly(source, rule.dtype()), "{} converts to {} only through float32", source,
            rule.dtype());
  }
}

Array Pointwise::evaluate(const Evaluation& node) const {
  return reference::pointwise(op, node.dtype, node.operands);
}

void Reduce::check(const TypeRule& rule) const {
  check_combination(rule, op, axes);
  rule.result_is({rule.operand(0).dtype, without_last(rule.operand(0).shape, axes)});
}

Array Reduce::evaluate(const Evaluation& node) const { return reference::reduce(op, node.operands[0], axes); }

void Scan::check(const TypeRule& rule) const {
  check_combination(rule, op, 1);
  rule.result_is(rule.operand(0));
}

Array Scan::evaluate(const Evaluation& node) const { return reference::scan(op, node.operands[0]); }

}  // namespace wootz::ir
