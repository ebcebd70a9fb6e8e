#include "frontends/pt2/symbols.hpp"

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "compiler/ops/control_flow.hpp"
#include "compiler/ops/math.hpp"
#include "frontends/pt2/exact_rounding.hpp"

namespace wootz::pt2 {
namespace {

ir::Shape no_shape(const InputPath& /*path*/) { fail("a size cannot name an input"); }

// A symbol's name reaches generated code and messages.
bool is_symbol_name(std::string_view name) {
  const size_t digits = name.find_first_not_of("abcdefghijklmnopqrstuvwxyz");
  return digits > 0 && digits != name.npos && name.find_first_not_of("0123456789", digits) == name.npos;
}

bool is_rounding(std::string_view formula) { return formula.substr(0, formula.find('(')).ends_with("ToInt"); }

}  // namespace

Symbols::Symbols(const std::vector<RangeConstraint>& constraints) {
  for (const auto& [expression, min, max] : constraints) {
    // Tracing assumes that a size is at least 2, and PyTorch then lets 1 through.
    const ir::Range range{min == 2 ? 1 : std::max<int64_t>(min.value_or(0), 0), max.value_or(INT64_MAX)};
    ranges_.emplace_back(expression, range);
    if (min && *min >= 0) unsigned_.insert(expression);
  }
}

ir::Size Symbols::symbol(const std::string& name) {
  if (const auto found = bindings_.sizes.find(name); found != bindings_.sizes.end()) return found->second;
  const auto found = bindings_.numbers.find(name);
  if (found == bindings_.numbers.end())
    fail("the size {} depends on a tensor's values in a way that is not supported", escaped(name));
  const ops::Value number = found->second;
  if (unsigned_.contains(name)) return bindings_.sizes[name] = ops::measure(number, range_of(name));
  const ops::Value zero = ops::like(number, 0);
  const ir::Size plus = ops::measure(ops::pointwise(ir::ScalarOp::max, {number, zero}), {.min = 0});
  return bindings_.sizes[name] =
             plus - ops::measure(ops::pointwise(ir::ScalarOp::max, {-number, zero}), {.min = 0});
}

ir::Range Symbols::range_of(const std::string& name) const {
  const auto found = std::ranges::find(ranges_, name, [](const auto& entry) { return entry.first; });
  const ir::Range range = found == ranges_.end() ? ir::Range{.min = 0} : found->second;
  require(range.min <= range.max, "the archive is damaged: the size {} has an empty range", escaped(name));
  return range;
}

std::optional<std::string> Symbols::unknown_symbol(const SymInt& recorded) const {
  constexpr std::string_view prefix = "Symbol('";
  if (!recorded.expression.starts_with(prefix)) return std::nullopt;
  std::string name = recorded.expression.substr(
      prefix.size(), recorded.expression.find('\'', prefix.size()) - prefix.size());
  if (bindings_.sizes.contains(name) || bindings_.numbers.contains(name)) return std::nullopt;
  return name;
}

void Symbols::learn(const SymInt& recorded, ops::Value number) {
  if (const std::optional<std::string> name = unknown_symbol(recorded))
    bindings_.numbers.emplace(*name, number);
}

void Symbols::learn(const SymInt& recorded, const ir::Size& size) {
  if (const std::optional<std::string> name = unknown_symbol(recorded)) bindings_.sizes.emplace(*name, size);
}

bool Symbols::has_unknown(const TensorMeta& meta) const {
  return std::ranges::any_of(meta.sizes,
                             [&](const SymInt& extent) { return unknown_symbol(extent).has_value(); });
}

void Symbols::measure_those_in(const FxGraph& graph) {
  std::set<std::string> names;  // In order, since each adds nodes.
  const auto note = [&](const SymInt& size) {
    for (const auto& [name, number] : bindings_.numbers) {
      if (size.expression.find('\'' + name + '\'') != std::string::npos) names.insert(name);
    }
  };
  for (const auto& [name, meta] : graph.tensors) std::ranges::for_each(meta.sizes, note);
  for (const auto& [name, number] : graph.numbers) note(number);
  for (const std::string& name : names) symbol(name);
}

ir::Size Symbols::declare(const std::string& name) {
  require(is_symbol_name(name), "the archive is damaged: `{}` is not a name for a size", escaped(name));
  return bindings_.sizes.try_emplace(name, ir::Size::symbol(name, range_of(name))).first->second;
}

ir::Type Symbols::input_type(const TensorMeta& meta) {
  const auto declare_axis = [this](const std::string& name) {
    if (!bindings_.sizes.contains(name)) huge_axes_.push_back({name, int64_t{1} << 40});
    return declare(name);
  };
  const Names names{declare_axis, no_shape};
  for (const SymInt& extent : meta.sizes) {
    if (!extent.expression.empty()) parse_expression(extent.expression, names);
    carried_.insert(extent.expression);
  }
  return type(meta);
}

std::optional<ir::Shape> Symbols::carrier_shape(const SymInt& integer) {
  if (!integer.expression.starts_with("Symbol(") || !carried_.insert(integer.expression).second)
    return std::nullopt;
  ir::Shape shape{0, 0, 0};
  const auto carry = [&](const std::string& name) {
    if (unsigned_.contains(name) || bindings_.sizes.contains(name)) return shape[0] = declare(name);
    shape[0] = declare("plus" + name);
    shape[1] = declare("minus" + name);
    return bindings_.sizes[name] = shape[0] - shape[1];
  };
  parse_expression(integer.expression, {carry, no_shape});
  return shape;
}

ir::Type Symbols::type(const TensorMeta& meta) {
  require(meta.unsupported.empty(), "{} tensors are not supported", meta.unsupported);
  ir::Type type{meta.dtype};
  for (const SymInt& extent : meta.sizes) {
    type.shape.push_back(size(extent));
    require(type.shape.back().range().max >= 0, "the archive is damaged: a tensor has a negative size");
  }
  return type;
}

ir::Size Symbols::size(const SymInt& size) {
  if (size.expression.empty()) return size.value;
  if (const auto found = bindings_.parsed.find(size.expression); found != bindings_.parsed.end())
    return found->second;
  const auto call = [this](std::string_view formula, const ir::Size& result) {
    if (!is_rounding(formula)) return result;
    const auto found = bindings_.parsed.find(std::string(formula));
    return found != bindings_.parsed.end() ? found->second : simplified(result);
  };
  const Names names{[this](const std::string& name) { return symbol(name); }, no_shape, call};
  return bindings_.parsed.emplace(size.expression, parse_expression(size.expression, names)).first->second;
}

ir::Size Symbols::condition(std::string_view code, const std::function<ir::Shape(const InputPath&)>& shape) {
  const Names names{
      [](const std::string& name) -> ir::Size { fail("{} is not a size of an input", escaped(name)); }, shape,
      [this](std::string_view /*formula*/, const ir::Size& result) { return simplified(result); }};
  return 1 - ir::equal(parse_expression(code, names), 0);
}

ir::Size Symbols::simplified(const ir::Size& rounded) {
  return as_integer_division(rounded, [this](const ir::Size& integer) { return assume_small(integer); });
}

// An integer argument or a number from data may be anything, but an axis is bounded by memory.
bool Symbols::assume_small(const ir::Size& integer) {
  const auto is_small = [](int64_t x) { return -largest_exact_integer <= x && x <= largest_exact_integer; };
  if (is_small(integer.range().min) && is_small(integer.range().max)) return true;
  try {
    if (!is_small(ir::evaluate(integer, huge_axes_))) return false;
  } catch (const Error&) {
    return false;  // It overflows, or has another symbol.
  }
  if (std::ranges::count(assumed_small_, integer) == 0) assumed_small_.push_back(integer);
  return true;
}

void Symbols::learn_rounding(const SymInt& recorded, const ir::Size& computed) {
  if (is_rounding(recorded.expression)) bindings_.parsed.emplace(recorded.expression, computed);
}

void Symbols::guard_simplifications(ops::Builder& builder) const {
  for (const ir::Size& integer : assumed_small_) {
    builder.guard(ir::less_equal(ir::max(integer, -integer), largest_exact_integer),
                  fmt::format("abs({}) <= 2**52", integer));
  }
}

void Symbols::guard_derived_ranges(ops::Builder& builder) {
  const Names names{[this](const std::string& name) { return symbol(name); }, no_shape};
  for (const auto& [expression, range] : ranges_) {
    if (is_symbol_name(expression) || expression.find('u') != std::string::npos)
      continue;  // Data has assertions.
    const ir::Size size = parse_expression(expression, names);
    builder.guard(ir::less_equal(range.min, size), fmt::format("{} >= {}", size, range.min));
    if (range.max == INT64_MAX) continue;
    builder.guard(ir::less_equal(size, range.max), fmt::format("{} <= {}", size, range.max));
  }
}

}  // namespace wootz::pt2
