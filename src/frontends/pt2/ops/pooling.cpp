#include "compiler/ops/pooling.hpp"
#include "base/error.hpp"
#include "compiler/ops/detection.hpp"
#include "compiler/ops/window.hpp"
#include "frontends/pt2/lowering.hpp"
#include "frontends/pt2/ops/window.hpp"

namespace wootz::pt2 {
namespace {

using ir::Shape;

ops::Slides pool_slides(AtenCall& c, int axes) {
  const std::vector<int64_t> extents = per_axis(c, "kernel_size", std::vector<int64_t>(axes, 1), 1);
  return slides_of(c, extents, extents);
}

template <int axes>
Results max_pool(AtenCall& c) {
  return ops::max_pool(c.value("self"), pool_slides(c, axes), c.flag("ceil_mode")).both();
}

template <int axes>
Results average_pool(AtenCall& c) {
  ops::AverageOptions options{c.flag("ceil_mode"), c.flag("count_include_pad", true)};
  if (c.has("divisor_override")) options.divisor = c.integer("divisor_override");
  return ops::average_pool(c.value("self"), pool_slides(c, axes), options);
}

Shape output_size(AtenCall& c, int axes) {
  Shape counts = c.sizes("output_size");
  require(std::ssize(counts) == axes, "`output_size` does not have {} sizes", axes);
  return counts;
}

template <int axes>
Results adaptive_average_pool(AtenCall& c) {
  return ops::adaptive_average_pool(c.value("self"), output_size(c, axes));
}

template <int axes>
Results adaptive_max_pool(AtenCall& c) {
  return ops::adaptive_max_pool(c.value("self"), output_size(c, axes)).both();
}

template <int axes>
Results max_unpool(AtenCall& c) {
  c.ignore({"stride", "padding"});  // `output_size` says all.
  return ops::max_unpool(c.value("self"), c.value("indices"), output_size(c, axes));
}

Results roi_align(AtenCall& c) {
  const ops::RoiAlignOptions options{.height = c.size("pooled_height"),
                                     .width = c.size("pooled_width"),
                                     .scale = c.real("spatial_scale"),
                                     .samples = c.integer("sampling_ratio"),
                                     .is_aligned = c.flag("aligned")};
  return ops::roi_align(c.value("input"), c.value("rois"), options);
}

constexpr Lowering pooling_table[] = {
    {"max_pool1d max_pool1d_with_indices", max_pool<1>},
    {"max_pool2d max_pool2d_with_indices", max_pool<2>},
    {"max_pool3d max_pool3d_with_indices", max_pool<3>},
    {"avg_pool1d", average_pool<1>},
    {"avg_pool2d", average_pool<2>},
    {"avg_pool3d", average_pool<3>},
    {"adaptive_avg_pool1d", adaptive_average_pool<1>},
    {"adaptive_avg_pool2d _adaptive_avg_pool2d", adaptive_average_pool<2>},
    {"adaptive_avg_pool3d _adaptive_avg_pool3d", adaptive_average_pool<3>},
    {"adaptive_max_pool1d", adaptive_max_pool<1>},
    {"adaptive_max_pool2d", adaptive_max_pool<2>},
    {"adaptive_max_pool3d", adaptive_max_pool<3>},
    {"max_unpool2d", max_unpool<2>},
    {"max_unpool3d", max_unpool<3>},
    {"torchvision.roi_align.default", roi_align},
};

}  // namespace

std::span<const Lowering> pooling_lowerings() { return pooling_table; }

}  // namespace wootz::pt2
