#include "compiler/ops/patch.hpp"
#include "compiler/ops/window.hpp"
#include "frontends/pt2/lowering.hpp"
#include "frontends/pt2/ops/window.hpp"

// Operators that trade an image's positions for channels, or the other way.

namespace wootz::pt2 {
namespace {

ops::Slides patch_slides(AtenCall& c) { return slides_of(c, per_axis(c, "kernel_size", {1, 1}, 1), {1, 1}); }

Results image_to_columns(AtenCall& c) { return ops::image_to_columns(c.value("self"), patch_slides(c)); }

Results columns_to_image(AtenCall& c) {
  return ops::columns_to_image(c.value("self"), patch_slides(c), c.sizes("output_size"));
}

Results pixel_shuffle(AtenCall& c) { return ops::pixel_shuffle(c.value("self"), c.size("upscale_factor")); }

Results pixel_unshuffle(AtenCall& c) {
  return ops::pixel_unshuffle(c.value("self"), c.size("downscale_factor"));
}

Results channel_shuffle(AtenCall& c) { return ops::channel_shuffle(c.value("self"), c.size("groups")); }

constexpr Lowering patch_table[] = {
    {"im2col", image_to_columns},
    {"col2im", columns_to_image},
    {"pixel_shuffle", pixel_shuffle},
    {"pixel_unshuffle", pixel_unshuffle},
    {"channel_shuffle native_channel_shuffle", channel_shuffle},
};

}  // namespace

std::span<const Lowering> patch_lowerings() { return patch_table; }

}  // namespace wootz::pt2
