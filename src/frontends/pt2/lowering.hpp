#pragma once

#include <span>

#include "frontends/pt2/call.hpp"

namespace wootz::pt2 {

// What an operation gives. A Value is a new tensor; a Tensor may be an alias of an operand.
// Trailing results may be left out, and a model that uses one is refused.
struct Results {
  // NOLINTBEGIN(google-explicit-constructor)
  Results() = default;
  Results(ops::Value value);
  Results(const Tensor& tensor);
  Results(const ir::Size& size);
  Results(const std::vector<ops::Value>& values);
  Results(const std::vector<Tensor>& tensors);
  // NOLINTEND(google-explicit-constructor)

  std::vector<Entry> entries;
};

// One row of an operator table. `names` are separated by spaces: "max" covers every overload of aten.max that
// has no row of its own, such as "max.dim". A row also serves the in-place, `out=` and _foreach_ forms
// of its operators.
struct Lowering {
  constexpr Lowering(std::string_view names, Results (*lower)(AtenCall&)) : names(names), lower(lower) {}
  // From a lambda that gives anything that makes Results.
  template <class Lambda>
  constexpr Lowering(std::string_view names, Lambda /*lambda*/)
      : names(names), lower([](AtenCall& call) -> Results { return Lambda()(call); }) {}

  std::string_view names;
  Results (*lower)(AtenCall&);
};

struct Match {
  enum class Form : uint8_t { plain, with_out, foreach };

  const Lowering* lowering = nullptr;
  bool in_place = false;
  Form form = Form::plain;
  bool is_elementwise = false;
};
// For a target such as "aten.add_.Tensor".
Match find_lowering(std::string_view target);
// For a node that has a complex tensor, which only a row such as "complex:abs" serves. find_lowering() gives
// such a row too, for an operator that has no other.
Match find_complex_lowering(std::string_view target);
// What a target such as "aten._foreach_add_.List" does to each tensor: "aten.add_.default".
std::string foreach_element(std::string_view target);

// The tables, one for each file in ops/.
std::span<const Lowering> activation_lowerings();
std::span<const Lowering> arithmetic_lowerings();
std::span<const Lowering> arrangement_lowerings();
std::span<const Lowering> complex_lowerings();
std::span<const Lowering> convolution_lowerings();
std::span<const Lowering> copy_lowerings();
std::span<const Lowering> counting_lowerings();
std::span<const Lowering> distance_lowerings();
std::span<const Lowering> factory_lowerings();
std::span<const Lowering> indexing_lowerings();
std::span<const Lowering> interpolation_lowerings();
std::span<const Lowering> logic_lowerings();
std::span<const Lowering> loss_lowerings();
std::span<const Lowering> matmul_lowerings();
std::span<const Lowering> normalization_lowerings();
std::span<const Lowering> padding_lowerings();
std::span<const Lowering> patch_lowerings();
std::span<const Lowering> pooling_lowerings();
std::span<const Lowering> quantization_lowerings();
std::span<const Lowering> random_lowerings();
std::span<const Lowering> recurrent_lowerings();
std::span<const Lowering> reduction_lowerings();
std::span<const Lowering> scan_lowerings();
std::span<const Lowering> scatter_lowerings();
std::span<const Lowering> search_lowerings();
std::span<const Lowering> selection_lowerings();
std::span<const Lowering> size_lowerings();
std::span<const Lowering> sorting_lowerings();
std::span<const Lowering> spectral_lowerings();
std::span<const Lowering> transcendental_lowerings();
std::span<const Lowering> transformer_lowerings();
std::span<const Lowering> view_lowerings();

}  // namespace wootz::pt2
