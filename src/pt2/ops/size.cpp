#include "base/error.hpp"
#include "ir/math_ops.hpp"
#include "pt2/lowering.hpp"
#include "pt2/number.hpp"

// Python arithmetic on sizes, and assertions about them.

namespace wootz::pt2 {
namespace {

using Kind = Argument::Kind;
using Op = ir::ScalarOp;

// Such as the n ** -0.5 that scales a tensor. It is computed at run time, in float64 as Python does.
ir::Value real_arithmetic(Call& c) {
  std::vector<ir::Value> operands;
  for (const NamedArgument& input : c.node().inputs) operands.push_back(c.value_as(input.name, DType::f64));
  const std::string& target = c.node().target;
  if (operands.size() == 1 && (target == "torch.sym_float" || target == "_operator.pos")) return operands[0];

  constexpr std::pair<std::string_view, Op> operations[] = {
      {"_operator.neg", Op::neg}, {"_operator.add", Op::add},     {"_operator.sub", Op::sub},
      {"_operator.mul", Op::mul}, {"_operator.truediv", Op::div}, {"_operator.pow", Op::pow},
      {"torch.sym_min", Op::min}, {"torch.sym_max", Op::max},     {"torch._sym_sqrt", Op::sqrt},
  };
  for (const auto& [name, op] : operations) {
    if (name == target && ir::info(op).arity == std::ssize(operands)) return ir::pointwise(op, operands);
  }
  fail("not supported on floats");
}

Results arithmetic(Call& c) {
  require(c.node().outputs.size() == 1, "the archive is damaged: the operation has no result");
  const Argument& output = c.node().outputs[0];
  if (output.kind == Kind::real) return real_arithmetic(c);

  std::vector<Number> operands;
  for (const auto& [name, operand] : c.node().inputs) {
    if (c.argument(name).kind != Kind::real) operands.push_back({c.size(name)});
  }
  if (operands.size() == c.node().inputs.size()) return apply_function(c.node().target, operands).integer();
  // An integer from a float, as in int(n / 2): only its recorded formula is known before the call.
  const auto recorded = c.scope().graph.numbers.find(output.name);
  require(recorded != c.scope().graph.numbers.end(), "the archive is damaged: the result has no formula");
  return c.symbols().size(recorded->second);
}

Results extent(Call& c) {
  const Tensor& x = c.tensor("self");
  require(x.rank() > 0, "a tensor of rank 0 has no axis");
  return x.shape()[c.axis("dim", x.rank())];
}

// A float can be a tensor, and so be known only at run time. An integer is a size, and cannot.
Results item(Call& c) {
  require(is_float(c.tensor("self").dtype()),
          "an integer that depends on a tensor's values is not supported");
  return ir::convert(c.tensor("self").reshaped({}).read(), DType::f64);
}

Results assert_scalar(Call& c) {
  c.builder().guard(1 - ir::equal(c.size("self"), 0), escaped(c.text("assert_msg", "an assertion holds")));
  return {};
}

Results constrain_range(Call& c) {
  const ir::Size size = c.size("size");
  const ir::Size min = c.size("min", size);
  const ir::Size max = c.size("max", size);
  c.builder().guard(ir::less_equal(min, size), fmt::format("{} >= {}", size, min));
  c.builder().guard(ir::less_equal(size, max), fmt::format("{} <= {}", size, max));
  return {};
}

// It restates the recorded type, which every result is already checked against.
Results assert_metadata(Call& c) {
  c.ignore({"a", "size", "stride"});
  return {};
}

constexpr Lowering table[] = {
    {"sym_size.int", extent},
    {"sym_numel", [](Call& c) { return ir::product(c.tensor("self").shape()); }},
    {"_operator.add _operator.sub _operator.mul _operator.truediv _operator.floordiv _operator.mod "
     "_operator.pow "
     "_operator.neg _operator.pos _operator.lshift _operator.rshift _operator.eq _operator.ne _operator.lt "
     "_operator.le _operator.gt _operator.ge _operator.and_ _operator.or_ math.trunc "
     "torch.sym_not torch.sym_int torch.sym_float torch.sym_ite torch.sym_min torch.sym_max torch._sym_sqrt",
     arithmetic},
    {"item _local_scalar_dense", item},
    {"_assert_scalar", assert_scalar},
    {"sym_constrain_range sym_constrain_range_for_size", constrain_range},
    {"_assert_tensor_metadata", assert_metadata},
};

}  // namespace

std::span<const Lowering> size_lowerings() { return table; }

}  // namespace wootz::pt2
