#include <algorithm>

#include "base/error.hpp"
#include "compiler/ops/grid_sample.hpp"
#include "compiler/ops/resize.hpp"
#include "frontends/pt2/lowering.hpp"

// Resizing, and sampling at a grid.

namespace wootz::pt2 {
namespace {

using ops::Interpolation;
using ops::Value;

// The .vec overloads list their factors, and the others name them.
std::optional<double> factor_of(AtenCall& c, int from_last) {
  constexpr AtenCall::Name names[] = {"scales_w", "scales_h", "scales_d"};
  const Argument* factor = nullptr;
  if (c.has("scale_factors")) {
    const std::vector<Argument>& factors = c.argument("scale_factors").items;
    require(from_last < std::ssize(factors), "`scale_factors` does not fit the axes");
    factor = &factors[factors.size() - 1 - from_last];
  } else if (const AtenCall::Name name = c.has("scales") ? "scales" : names[from_last]; c.has(name)) {
    factor = &c.argument(name);
  }
  if (factor == nullptr) return std::nullopt;
  require(factor->name.empty(), "a dynamic scale_factor is not supported; give `size`");
  const double value =
      factor->kind == Argument::Kind::real ? factor->real : static_cast<double>(factor->integer);
  return value > 0 ? std::optional(value) : std::nullopt;
}

template <Interpolation mode>
Results resized(AtenCall& c) {
  c.ignore({"output_size"});
  const Value x = c.value(c.has("input") ? "input" : "self");
  ops::ResizeOptions options{mode, c.flag("align_corners")};
  for (int later = std::min(x.rank() - 3, 2); later >= 0; --later)
    options.factors.push_back(factor_of(c, later));
  return ops::resize(x, c.type().shape, options);
}

Results grid_sample(AtenCall& c) {
  using ops::Blend;
  using ops::Outside;
  return ops::grid_sample(
      c.value("input"), c.value("grid"),
      {c.numbered("interpolation_mode", {Blend::linear, Blend::nearest, Blend::cubic}, Blend::linear),
       c.numbered("padding_mode", {Outside::zeros, Outside::border, Outside::reflection}, Outside::zeros),
       c.flag("align_corners")});
}

constexpr Lowering interpolation_table[] = {
    {"upsample_nearest1d upsample_nearest2d upsample_nearest3d", resized<Interpolation::nearest>},
    {"_upsample_nearest_exact1d _upsample_nearest_exact2d _upsample_nearest_exact3d",
     resized<Interpolation::nearest_exact>},
    {"upsample_linear1d upsample_bilinear2d upsample_trilinear3d", resized<Interpolation::linear>},
    {"upsample_bicubic2d", resized<Interpolation::cubic>},
    {"_upsample_bilinear2d_aa", resized<Interpolation::antialiased_linear>},
    {"_upsample_bicubic2d_aa", resized<Interpolation::antialiased_cubic>},
    {"_upsample_lanczos2d_aa", resized<Interpolation::antialiased_lanczos>},
    {"grid_sampler grid_sampler_2d grid_sampler_3d", grid_sample},
    {"affine_grid_generator",
     [](AtenCall& c) {
       return ops::affine_grid(c.value("theta"), c.sizes("size"), c.flag("align_corners"));
     }},
};

}  // namespace

std::span<const Lowering> interpolation_lowerings() { return interpolation_table; }

}  // namespace wootz::pt2
