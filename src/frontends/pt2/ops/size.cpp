#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/limits.hpp"
#include "compiler/ops/assertion.hpp"
#include "compiler/ops/elementary.hpp"
#include "compiler/ops/formula.hpp"
#include "frontends/pt2/lowering.hpp"
#include "frontends/pt2/number.hpp"

// Python arithmetic on sizes and other numbers, and assertions. One about sizes is a guard, which a call
// checks before it starts. One about data is checked in a kernel.

namespace wootz::pt2 {
namespace {

using Kind = Argument::Kind;
using Op = ir::ScalarOp;

// Whether a number is computed at run time.
bool is_data(AtenCall& c, AtenCall::Name name) {
  const std::string& value = c.argument(name).name;
  return !value.empty() && std::holds_alternative<Tensor>(c.scope().entry(value));
}

// The last node before `user` whose only result is `operand`, or null. `user` is a node of the graph.
const FxNode* producer_of(const Argument& operand, const FxNode& user, const FxGraph& graph) {
  for (const FxNode* node = &user; node != graph.nodes.data();) {
    --node;
    if (node->outputs.size() == 1 && node->outputs[0].name == operand.name) return node;
  }
  return nullptr;
}

// A float is held as a tensor, which a size cannot use. So where one is rounded or compared, this goes
// through the nodes that led to it again, as arithmetic on sizes.
class Retracer {
 public:
  // An integer from data stops the call to be measured, which is worth it only for a size.
  Retracer(AtenCall& c, bool may_measure) : scope_(c.scope()), may_measure_(may_measure) {}

  // Nothing if it depends on a float from a tensor, or from outside this graph.
  std::optional<ir::Number> result_of(const FxNode& node) {
    require(++visits_ <= limits::formula_factors, "the size expression is too large");
    if (!is_function(node.target)) return std::nullopt;
    std::vector<ir::Number> operands;
    for (const NamedArgument& input : node.inputs) {
      const std::optional<ir::Number> number = value_of(input.value, node);
      if (!number) return std::nullopt;
      operands.push_back(*number);
    }
    return apply_function(node.target, operands);
  }

 private:
  std::optional<ir::Number> value_of(const Argument& operand, const FxNode& user) {
    if (operand.kind != Kind::real) {
      const bool is_data =
          !operand.name.empty() && std::holds_alternative<Tensor>(scope_.entry(operand.name));
      return is_data && !may_measure_ ? std::nullopt : std::optional(ir::Number{scope_.size(operand)});
    }
    if (operand.name.empty()) return ir::Number::of(operand.real);
    const FxNode* producer = producer_of(operand, user, scope_.graph);
    return producer == nullptr ? std::nullopt : result_of(*producer);
  }

  const Scope& scope_;
  bool may_measure_;
  int visits_ = 0;
};

// round(x, digits), which is an integer over a power of ten. Rounding the scaled x would round twice.
ops::Value decimal_rounding(AtenCall& c) {
  const std::optional<ir::Number> rounded = Retracer(c, true).result_of(c.node());
  if (!rounded) fail("not supported on a float that depends on a tensor's values");
  const double scale = std::pow(10.0, std::max(c.real("digits"), 0.0));
  const ir::Number scaled = ir::apply(SizeOp::multiply, *rounded, ir::Number::of(scale));
  return ops::size_as(c.builder(), ir::apply(SizeOp::round, scaled).size, DType::f64) / scale;
}

// Python raises where a tensor would give an infinity.
void check_divisor(AtenCall& c, AtenCall::Name name) {
  constexpr const char* message = "the divisor is not zero";
  if (is_data(c, name)) {
    ops::add_assertion(c.value_as(name, DType::boolean), {}, message);
  } else if (c.argument(name).kind == Kind::integer) {
    c.builder().guard(1 - ir::equal(c.size(name), 0), message);
  }
}

// Such as the n ** -0.5 that scales a tensor. It is computed at run time, in float64 as Python does.
ops::Value real_arithmetic(AtenCall& c) {
  std::vector<ops::Value> operands;
  for (const NamedArgument& input : c.node().inputs) operands.push_back(c.value_as(input.name, DType::f64));
  const std::string& target = c.node().target;
  if (operands.size() == 1 && (target == "torch.sym_float" || target == "_operator.pos")) return operands[0];
  if (operands.size() == 1 && target == "wootz.log2.default") return ops::log2(operands[0]);
  if (target == "wootz.round.default") return decimal_rounding(c);
  if (operands.size() == 2 && (target.ends_with("div") || target == "_operator.mod")) {
    check_divisor(c, c.node().inputs[1].name);
    if (target == "_operator.floordiv") return ops::floor_divide(operands[0], operands[1]);
    if (target == "_operator.mod") return ops::remainder(operands[0], operands[1]);
  }

  constexpr std::pair<std::string_view, Op> operations[] = {
      {"_operator.neg", Op::neg}, {"_operator.add", Op::add},     {"_operator.sub", Op::sub},
      {"_operator.mul", Op::mul}, {"_operator.truediv", Op::div}, {"_operator.pow", Op::pow},
      {"torch.sym_min", Op::min}, {"torch.sym_max", Op::max},     {"torch._sym_sqrt", Op::sqrt},
  };
  for (const auto& [name, op] : operations) {
    if (name == target && ir::info(op).arity == std::ssize(operands)) return ops::pointwise(op, operands);
  }
  fail("not supported on floats");
}

// An integer or a bool from such numbers.
ops::Value data_arithmetic(AtenCall& c) {
  DType dtype = c.node().outputs[0].kind == Kind::boolean ? DType::boolean : DType::i64;
  for (const auto& [name, operand] : c.node().inputs) {
    if (operand.kind != Kind::boolean)
      dtype = std::max(dtype, operand.kind == Kind::real ? DType::f64 : DType::i64);
  }
  std::vector<ops::Value> x;
  for (const NamedArgument& input : c.node().inputs) x.push_back(c.value_as(input.name, dtype));

  const std::string& target = c.node().target;
  if (x.size() == 2) {
    if (target == "_operator.gt") return x[1] < x[0];
    if (target == "_operator.ge") return x[1] <= x[0];
    if (target == "_operator.floordiv") return ops::floor_divide(x[0], x[1]);
    if (target == "_operator.mod") return ops::remainder(x[0], x[1]);
  }
  constexpr std::pair<std::string_view, Op> operations[] = {
      {"_operator.neg", Op::neg},     {"_operator.add", Op::add},      {"_operator.sub", Op::sub},
      {"_operator.mul", Op::mul},     {"torch.sym_min", Op::min},      {"torch.sym_max", Op::max},
      {"_operator.eq", Op::eq},       {"_operator.ne", Op::ne},        {"_operator.lt", Op::lt},
      {"_operator.le", Op::le},       {"_operator.and_", Op::bit_and}, {"_operator.or_", Op::bit_or},
      {"torch.sym_not", Op::bit_not},
  };
  for (const auto& [name, op] : operations) {
    if (name == target && ir::info(op).arity == std::ssize(x)) return ops::pointwise(op, x);
  }
  fail("not supported on a number that depends on a tensor's values");
}

// An integer from a float, as in int(n * 0.7).
ir::Size rounding(AtenCall& c) {
  const auto recorded = c.scope().graph.numbers.find(c.node().outputs[0].name);
  require(recorded != c.scope().graph.numbers.end(), "the archive is damaged: the result has no formula");
  if (const std::optional<ir::Number> number = Retracer(c, true).result_of(c.node())) {
    const ir::Size computed = c.symbols().simplified(number->integer());
    c.symbols().learn_rounding(recorded->second, computed);
    c.builder().guard_equal(computed, c.symbols().size(recorded->second), "a size and its exported formula");
  }
  return c.symbols().size(recorded->second);
}

Results arithmetic(AtenCall& c) {
  require(c.node().outputs.size() == 1, "the archive is damaged: the operation has no result");
  const Kind result = c.node().outputs[0].kind;
  if (result == Kind::real) return real_arithmetic(c);

  bool has_float = false;
  for (const NamedArgument& input : c.node().inputs) has_float |= c.argument(input.name).kind == Kind::real;
  if (has_float && result == Kind::integer) return rounding(c);
  if (const std::optional<ir::Number> number = Retracer(c, false).result_of(c.node()))
    return number->integer();
  return data_arithmetic(c);
}

Results extent(AtenCall& c) {
  const Tensor& x = c.tensor("self");
  require(x.rank() > 0, "a tensor of rank 0 has no axis");
  return x.shape()[c.axis("dim", x.rank())];
}

// The number stays a tensor. It is measured only if a size turns out to need it.
Results item(AtenCall& c) {
  const ops::Value x = c.tensor("self").reshaped({}).read();
  if (x.dtype() == DType::boolean) return x;
  return ops::convert(x, is_float(x.dtype()) ? DType::f64 : DType::i64);
}

// The side of a comparison that comes from data: the left one, if both do.
std::optional<ops::Value> subject_of(ops::Value condition) {
  if (condition.node().is(Op::bit_not)) condition = condition.operand(0);
  const auto* comparison = condition.node().as<ir::Pointwise>();
  if (comparison == nullptr || !ir::info(comparison->op).compares()) return std::nullopt;
  const ir::Node& left = condition.operand(0).node();
  return condition.operand(left.is<ir::Fill>() || left.is<ir::FillSize>() ? 1 : 0);
}

Results assert_tensor(AtenCall& c) {
  const ops::Value holds = ops::convert(c.tensor("self").reshaped({}).read(), DType::boolean);
  ops::add_assertion(holds, subject_of(holds), c.text("assert_msg", ""));
  return {};
}

// Another library may declare its operator's data-dependent size with create_unbacked_symint(), which takes
// it to be at least 2. The export then asserts that, though the operator also gives 0 or 1 elements.
bool asserts_default_minimum(AtenCall& c) {
  const auto first_operand = [&](const FxNode* user, std::string_view target) -> const FxNode* {
    if (user == nullptr || user->target != target || user->inputs.empty()) return nullptr;
    return producer_of(user->inputs[0].value, *user, c.scope().graph);
  };
  const FxNode* comparison = first_operand(&c.node(), "aten._assert_scalar.default");
  const FxNode* source = first_operand(first_operand(comparison, "_operator.ge"), "aten.sym_size.int");
  if (source == nullptr || source->target.starts_with("aten.") || source->target.starts_with("higher_order."))
    return false;
  const Argument& minimum = comparison->inputs.back().value;
  if (!minimum.name.empty() || minimum.integer != 2) return false;
  // A size that it only passes on is the model's to assert.
  const ir::Size size = c.scope().size(comparison->inputs[0].value);
  return size.is_static() || std::ranges::none_of(source->inputs, [&](const NamedArgument& input) {
           return input.value.kind == Kind::tensor &&
                  std::ranges::count(c.scope().tensor(input.value).shape(), size) != 0;
         });
}

Results assert_scalar(AtenCall& c) {
  if (is_data(c, "self")) return assert_tensor(c);
  const std::string message = escaped(c.text("assert_msg", "an assertion holds"));
  if (!asserts_default_minimum(c)) c.builder().guard(1 - ir::equal(c.size("self"), 0), message);
  return {};
}

Results constrain_range(AtenCall& c) {
  if (is_data(c, "size")) {
    const bool is_size = c.node().target.find("for_size") != std::string::npos;
    const int64_t min = c.integer("min", is_size ? 0 : INT64_MIN);
    const int64_t max = c.integer("max", INT64_MAX);
    const ops::Value x = c.value_as("size", DType::i64);
    const ops::Value above = c.builder().fill_integer(x.type(), min) <= x;
    const ops::Value below = x <= c.builder().fill_integer(x.type(), max);
    ops::add_assertion(above & below, x, fmt::format("it is from {} to {}", min, max));
    return {};
  }
  const ir::Size size = c.size("size");
  const ir::Size min = c.size("min", size);
  const ir::Size max = c.size("max", size);
  c.builder().guard(ir::less_equal(min, size), fmt::format("{} >= {}", size, min));
  c.builder().guard(ir::less_equal(size, max), fmt::format("{} <= {}", size, max));
  return {};
}

// It restates the recorded type, which every result is already checked against.
Results assert_metadata(AtenCall& c) {
  c.ignore({"a", "size", "stride"});
  return {};
}

constexpr Lowering size_table[] = {
    {"sym_size.int", extent},
    {"sym_numel", [](AtenCall& c) { return ir::product(c.tensor("self").shape()); }},
    {"_operator.add _operator.sub _operator.mul _operator.truediv _operator.floordiv _operator.mod "
     "_operator.pow "
     "_operator.neg _operator.pos _operator.lshift _operator.rshift _operator.eq _operator.ne _operator.lt "
     "_operator.le _operator.gt _operator.ge _operator.and_ _operator.or_ math.trunc "
     "torch.sym_not torch.sym_int torch.sym_float torch.sym_ite torch.sym_min torch.sym_max torch._sym_sqrt "
     "wootz.floor.default wootz.ceil.default wootz.round.default wootz.log2.default",
     arithmetic},
    {"item _local_scalar_dense", item},
    {"_assert_async", assert_tensor},
    {"_assert_scalar", assert_scalar},
    {"sym_constrain_range sym_constrain_range_for_size", constrain_range},
    {"_assert_tensor_metadata", assert_metadata},
};

}  // namespace

std::span<const Lowering> size_lowerings() { return size_table; }

}  // namespace wootz::pt2
