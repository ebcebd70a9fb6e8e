#pragma once

#include "compiler/cuda/kernels/blocks/codes.hpp"
#include "compiler/cuda/kernels/loops.hpp"

// Single weights of a packed matrix, for BlockRows.
namespace wootz::kernels::blocks {

template <BlockFormat format>
WOOTZ_INLINE f32 weight_at(const u8* panels, Index depth, Index output, Index step) {
  using Panel = Panel<format>;
  const auto column = static_cast<int>(output % panel_columns);
  const u8* block = panels + output / panel_columns * Panel::bytes(depth) + Panel::bytes(step);
  if constexpr (Panel::is_float) {
    return widen(read<decltype(Panel::element()), 1>(block, column)[0]);
  } else {
    using Run = Run<format>;
    const auto at = static_cast<u32>(step % Panel::block_weights);
    const Run run(block, at / BlockLayout::run);
    const Quads quads =
        Run::biased(at / 4 % 4, [&](int line) { return read<u32, 1>(run.line(line), column)[0]; });
    const int half = at / 16 % 2;
    const int value = static_cast<i8>((half == 0 ? quads[0] : quads[1]) >> at % 4 * 8) - Run::bias;

    const int group = half % Run::groups;
    f32 scale = Run::scale(read<u16, 1>(run.scales(), column)[0]);
    if constexpr (format.is_nested) scale *= Run::group_scale(run.group_scales(group)[column]);
    f32 minimum = 0;
    if constexpr (format.has_minimum) {
      minimum = Run::scale(read<u16, 1>(run.minimums(), column)[0]);
      if constexpr (format.is_nested) minimum *= Run::group_minimum(run.group_minimums(group)[column]);
    }
    return scale * value - minimum;
  }
}

}  // namespace wootz::kernels::blocks
