#include "pt2/symbols.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "pt2/expression.hpp"

namespace wootz::pt2 {
namespace {

ir::Shape no_shape(const InputPath& /*path*/) { fail("a size cannot name an input"); }

// A symbol's name reaches generated code and messages.
bool is_symbol_name(std::string_view name) {
  const size_t digits = name.find_first_not_of("abcdefghijklmnopqrstuvwxyz");
  return digits > 0 && digits != name.npos && name.find_first_not_of("0123456789", digits) == name.npos;
}

}  // namespace

Symbols::Symbols(const std::vector<RangeConstraint>& constraints) {
  for (const auto& [expression, min, max] : constraints) {
    // Tracing assumes that a size is at least 2, and PyTorch then lets 1 through.
    const ir::Range range{min == 2 ? 1 : std::max<int64_t>(min.value_or(0), 0), max.value_or(INT64_MAX)};
    ranges_.emplace_back(expression, range);
    if (min && *min >= 0) unsigned_.insert(expression);
  }
}

ir::Size Symbols::symbol(const std::string& name) const {
  const auto found = symbols_.find(name);
  require(found != symbols_.end(), "the size {} depends on a tensor's values, which is not supported",
          escaped(name));
  return found->second;
}

ir::Size Symbols::declare(const std::string& name) {
  require(is_symbol_name(name), "the archive is damaged: `{}` is not a name for a size", escaped(name));
  const auto found = std::ranges::find(ranges_, name, [](const auto& entry) { return entry.first; });
  const ir::Range range = found == ranges_.end() ? ir::Range{.min = 0} : found->second;
  require(range.min <= range.max, "the archive is damaged: the size {} has an empty range", name);
  return symbols_.try_emplace(name, ir::Size::symbol(name, range)).first->second;
}

ir::Type Symbols::input_type(const TensorMeta& meta) {
  const Names names{[this](const std::string& name) { return declare(name); }, no_shape};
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
    if (unsigned_.contains(name) || symbols_.contains(name)) return shape[0] = declare(name);
    shape[0] = declare("plus" + name);
    shape[1] = declare("minus" + name);
    return symbols_[name] = shape[0] - shape[1];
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
  if (const auto found = parsed_.find(size.expression); found != parsed_.end()) return found->second;
  const Names names{[this](const std::string& name) { return symbol(name); }, no_shape};
  return parsed_.emplace(size.expression, parse_expression(size.expression, names)).first->second;
}

void Symbols::guard_derived_ranges(ir::Builder& builder) const {
  const Names names{[this](const std::string& name) { return symbol(name); }, no_shape};
  for (const auto& [expression, range] : ranges_) {
    if (is_symbol_name(expression)) continue;
    const ir::Size size = parse_expression(expression, names);
    builder.guard(ir::less_equal(range.min, size), fmt::format("{} >= {}", size, range.min));
    if (range.max == INT64_MAX) continue;
    builder.guard(ir::less_equal(size, range.max), fmt::format("{} <= {}", size, range.max));
  }
}

}  // namespace wootz::pt2
