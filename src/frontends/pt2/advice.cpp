#include "frontends/pt2/advice.hpp"

#include <algorithm>

#include "base/split.hpp"
#include "frontends/pt2/complex.hpp"

namespace wootz::pt2 {
namespace {

constexpr std::string_view random_operators =
    "_fused_dropout _sample_dirichlet _standard_gamma binomial poisson rrelu_with_noise_functional";

bool is_random(std::string_view name) {
  if (name.ends_with('_')) name.remove_suffix(1);
  return std::ranges::count(split_words(random_operators), name) != 0;
}

}  // namespace

bool is_quantized(std::string_view target) {
  constexpr std::string_view marks[] = {"quantize", "torchao.", "_int4pack", "_int8pack",
                                        "_quant_",  "qparams",  "_scaled_mm"};
  return std::ranges::any_of(marks, [&](std::string_view mark) { return target.find(mark) != target.npos; });
}

std::string_view advice_for(const FxNode& node, const FxGraph& graph) {
  const std::vector<std::string_view> parts = split_words(node.target, '.');
  const std::string_view library = parts.empty() ? "" : parts[0];
  const std::string_view name = parts.size() > 1 ? parts[1] : "";
  const bool is_pytorchs = library == "aten" || library == "prims";
  if (is_pytorchs && is_random(name)) return "Wootz lacks some distributions: make their samples inputs.";
  if (has_complex_tensor(node, graph)) {
    return "Only some operators take complex tensors: work on `.real` and `.imag`, or on "
           "torch.view_as_real().";
  }
  if (is_quantized(node.target)) return quantization_advice;
  if (library == "higher_order") {
    return "Write a higher-order operator with torch.cond, torch.while_loop or a Python loop. If the model "
           "came "
           "as a .pt2 file, first try wootz.compile(torch.export.load(path)).";
  }
  if (!is_pytorchs) {
    return "An export does not say what another library's operator computes: define it with "
           "wootz.register_lowering in Python, or call it outside the model.";
  }
  if (name.find("backward") != name.npos) return "Wootz computes no gradients: export only the forward pass.";
  return "Define a missing operator with wootz.register_lowering in Python. If the model came as a .pt2 "
         "file, "
         "first try wootz.compile(torch.export.load(path)), which decomposes many.";
}

}  // namespace wootz::pt2
