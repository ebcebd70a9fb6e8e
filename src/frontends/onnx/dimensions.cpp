#include "frontends/onnx/dimensions.hpp"

#include <algorithm>
#include <cctype>

#include "base/error.hpp"
#include "base/limits.hpp"

namespace wootz::onnx {
namespace {

// Exporters write "to the end" as this number or a larger one, and some cast sizes to int32.
constexpr ir::Range dimension_range = {0, INT32_MAX};

ir::Size size_within(const std::string& symbol, ir::Range range) {
  return range.min == range.max ? ir::Size(range.min) : ir::Size::symbol(symbol, range);
}

}  // namespace

ir::Size Dimensions::size_of(const Dimension& dimension) {
  if (dimension.value) {
    require(*dimension.value <= limits::tensor_elements, "an input has more than 2^48 elements");
    return *dimension.value;
  }
  const std::string& name = dimension.name;
  // Converters write these for sizes that have nothing to do with each other.
  if (name.empty() || name == "?" || name == "-1" || name == "None") return fresh("");
  const auto found = named_.find(name);
  return found != named_.end() ? found->second : named_.emplace(name, fresh(name)).first->second;
}

ir::Size Dimensions::fresh(const std::string& name) {
  std::string symbol = name.empty() ? "size" : name;
  const auto is_foreign = [](unsigned char c) { return c > 127 || std::isalnum(c) == 0; };
  std::ranges::replace_if(symbol, is_foreign, '_');
  // Measured sizes are named "data_0" and so on.
  if (std::isdigit(symbol[0]) != 0 || symbol.starts_with("data_")) symbol.insert(0, "n_");
  for (const std::string stem = symbol; !symbols_.insert(symbol).second;)
    symbol = fmt::format("{}_{}", stem, ++repeats_);

  if (const auto implied = implied_.find(symbol); implied != implied_.end())
    return size_within(symbol, implied->second);
  const auto chosen = ranges_.find(ranges_.contains(name) ? name : symbol);
  if (chosen == ranges_.end()) return ir::Size::symbol(symbol, dimension_range);
  const auto [min, max] = chosen->second;
  require(dimension_range.min <= min && min <= max && max <= dimension_range.max,
          "the dimension '{}' cannot go from {} to {}; sizes go from {} to {}", escaped(chosen->first), min,
          max, dimension_range.min, dimension_range.max);
  return size_within(symbol, chosen->second);
}

std::set<std::string> Dimensions::names() const {
  std::set<std::string> names = symbols_;
  for (const auto& [name, size] : named_) names.insert(name);
  return names;
}

}  // namespace wootz::onnx
