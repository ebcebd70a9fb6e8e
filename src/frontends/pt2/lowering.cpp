#include "frontends/pt2/lowering.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/split.hpp"

namespace wootz::pt2 {
namespace {

const Lowering* find_row(std::string_view name) {
  static const auto index = [] {
    std::unordered_map<std::string_view, const Lowering*> by_name;
    for (const auto table :
         {activation_lowerings,  arithmetic_lowerings,     arrangement_lowerings,   complex_lowerings,
          convolution_lowerings, copy_lowerings,           counting_lowerings,      distance_lowerings,
          factory_lowerings,     indexing_lowerings,       interpolation_lowerings, logic_lowerings,
          loss_lowerings,        matmul_lowerings,         normalization_lowerings, padding_lowerings,
          patch_lowerings,       pooling_lowerings,        quantization_lowerings,  random_lowerings,
          recurrent_lowerings,   reduction_lowerings,      scan_lowerings,          scatter_lowerings,
          search_lowerings,      selection_lowerings,      size_lowerings,          sorting_lowerings,
          spectral_lowerings,    transcendental_lowerings, transformer_lowerings,   view_lowerings}) {
      for (const Lowering& row : table()) {
        for (const std::string_view word : split_words(row.names)) {
          invariant(by_name.emplace(word, &row).second, "an operator has one lowering");
        }
      }
    }
    return by_name;
  }();
  const auto found = index.find(name);
  return found == index.end() ? nullptr : found->second;
}

// "add" for "add_", "__and__" for "__iand__"; otherwise unchanged.
std::string functional_name(std::string_view name) {
  if (name.starts_with("__i")) return "__" + std::string(name.substr(3));
  if (name.ends_with('_') && !name.ends_with("__")) name.remove_suffix(1);
  return std::string(name);
}

// The overload of which this one is the `out=` form, if it is one, as far as the tables tell overloads apart.
std::optional<std::string_view> without_out(std::string_view name, std::string_view overload) {
  if (overload.starts_with("Out")) return overload.substr(3);
  if (overload == "dim_max" || overload == "dim_min") return "dim";
  if (overload == "out" && (name == "max" || name == "min")) return "other";
  if (overload.ends_with("_out") && overload != "unary_out") return overload.substr(0, overload.rfind('_'));
  const auto names_out = [](std::string_view word) {
    return word == "out" || word == "output" || word == "values";
  };
  if (std::ranges::any_of(split_words(overload, '_'), names_out)) return "default";
  return std::nullopt;
}

bool is_elementwise(const Lowering* row) {
  const auto holds = [row](std::span<const Lowering> table) {
    return std::ranges::any_of(table, [row](const Lowering& other) { return &other == row; });
  };
  return holds(activation_lowerings()) || holds(arithmetic_lowerings()) || holds(logic_lowerings()) ||
         holds(transcendental_lowerings());
}

constexpr std::string_view foreach_prefix = "aten._foreach_";

}  // namespace

Results::Results(ops::Value value) : entries{Tensor(value)} {}
Results::Results(const Tensor& tensor) : entries{tensor} {}
Results::Results(const ir::Size& size) : entries{size} {}
Results::Results(const std::vector<Tensor>& tensors) : entries(tensors.begin(), tensors.end()) {}
Results::Results(const std::vector<ops::Value>& values) {
  for (const ops::Value value : values) entries.emplace_back(Tensor(value));
}

Match find_lowering(std::string_view target) {
  const std::vector<std::string_view> parts = split_words(target, '.');
  if (parts.size() == 2) return {find_row(target)};  // A Python function, such as _operator.mul.
  if (parts.size() != 3) return {};
  if (parts[0] != "aten") return {find_row(target)};  // Another library's operator has its whole name.
  const std::string name = functional_name(parts[1]);
  const std::optional<std::string_view> plain = without_out(name, parts[2]);
  if (target.starts_with(foreach_prefix)) {
    if (plain || target.substr(foreach_prefix.size()).starts_with('_')) return {};
    return {find_lowering(foreach_element(target)).lowering, name != parts[1], Match::Form::foreach};
  }
  const Lowering* overload = find_row(name + "." + std::string(plain.value_or(parts[2])));
  const Lowering* row = overload != nullptr ? overload : find_row(name);
  if (row == nullptr) return find_complex_lowering(target);
  if (plain) return {row, false, Match::Form::with_out, is_elementwise(row)};
  return {row, name != parts[1]};
}

Match find_complex_lowering(std::string_view target) {
  const std::vector<std::string_view> parts = split_words(target, '.');
  if (parts.size() != 3 || parts[0] != "aten" || without_out(parts[1], parts[2])) return {};
  const std::string name = functional_name(parts[1]);
  return {find_row("complex:" + name), name != parts[1]};
}

std::string foreach_element(std::string_view target) {
  const std::string_view name = target.substr(0, target.rfind('.')).substr(foreach_prefix.size());
  return fmt::format("aten.{}.default", name == "norm" ? "linalg_vector_norm" : name);
}

}  // namespace wootz::pt2
