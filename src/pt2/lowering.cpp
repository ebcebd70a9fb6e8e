#include "pt2/lowering.hpp"

#include "base/error.hpp"
#include "base/split.hpp"

namespace wootz::pt2 {
namespace {

const Lowering* find_row(std::string_view name) {
  static const auto index = [] {
    std::unordered_map<std::string_view, const Lowering*> by_name;
    for (const auto table :
         {activation_lowerings,     arithmetic_lowerings,  arrangement_lowerings, convolution_lowerings,
          copy_lowerings,           counting_lowerings,    distance_lowerings,    embedding_bag_lowerings,
          expert_lowerings,         factory_lowerings,     grid_lowerings,        indexing_lowerings,
          interpolation_lowerings,  logic_lowerings,       loss_lowerings,        matmul_lowerings,
          normalization_lowerings,  padding_lowerings,     patch_lowerings,       pooling_lowerings,
          recurrent_lowerings,      reduction_lowerings,   scan_lowerings,        scatter_lowerings,
          search_lowerings,         selection_lowerings,   size_lowerings,        sorting_lowerings,
          transcendental_lowerings, transformer_lowerings, view_lowerings}) {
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

}  // namespace

Results::Results(ir::Value value) : entries{Tensor(value)} {}
Results::Results(const Tensor& tensor) : entries{tensor} {}
Results::Results(const ir::Size& size) : entries{size} {}
Results::Results(const std::vector<Tensor>& tensors) : entries(tensors.begin(), tensors.end()) {}
Results::Results(const std::vector<ir::Value>& values) {
  for (const ir::Value value : values) entries.emplace_back(Tensor(value));
}

Match find_lowering(std::string_view target) {
  const std::vector<std::string_view> parts = split_words(target, '.');
  if (parts.size() == 2) return {find_row(target)};  // A Python function, such as _operator.mul.
  if (parts.size() != 3) return {};
  if (parts[0] != "aten") return {find_row(target)};  // Another library's operator has its whole name.
  const std::string name = functional_name(parts[1]);
  const Lowering* overload = find_row(name + "." + std::string(parts[2]));
  return {overload != nullptr ? overload : find_row(name), name != parts[1]};
}

}  // namespace wootz::pt2
