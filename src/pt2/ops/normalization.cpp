#include <cfloat>

#include "base/error.hpp"
#include "ir/math_ops.hpp"
#include "ir/nn_ops.hpp"
#include "ir/shape_ops.hpp"
#include "pt2/lowering.hpp"

// The native_ forms also give statistics, which only a backward pass uses.

namespace wootz::pt2 {
namespace {

using ir::Value;

constexpr double default_epsilon = 1e-5;
constexpr const char* training_refusal = "{}=True is not supported; call model.eval() before exporting";

int normalized_axes(Call& c) { return static_cast<int>(c.sizes("normalized_shape").size()); }

Results layer_norm(Call& c) {
  c.ignore({"cudnn_enable"});
  return ir::layer_norm(c.value("input"), normalized_axes(c), c.optional_value("weight"),
                        c.optional_value("bias"), c.real("eps", default_epsilon));
}

Results rms_norm(Call& c) {
  const double epsilon = c.real("eps", c.dtype() == DType::f64 ? DBL_EPSILON : FLT_EPSILON);
  return ir::rms_norm(c.value("input"), normalized_axes(c), c.optional_value("weight"), epsilon);
}

Value with_running_statistics(Call& c) {
  c.ignore({"momentum", "cudnn_enabled"});
  return ir::batch_norm(c.value("input"), c.value("running_mean"), c.value("running_var"),
                        c.optional_value("weight"), c.optional_value("bias"), c.real("eps"));
}

// Applies `weight` and `bias` along axis 1, and rounds to the result's dtype.
Value scaled_by_channel(Call& c, Value x) {
  ir::Shape per_channel(x.rank(), 1);
  per_channel[1] = x.extent(1);
  if (c.has("weight")) x = x * ir::reshape(c.value_as("weight", x.dtype()), per_channel);
  if (c.has("bias")) x = x + ir::reshape(c.value_as("bias", x.dtype()), per_channel);
  return ir::convert(x, c.dtype());
}

Value grouped(Call& c, const ir::Size& groups) {
  c.ignore({"cudnn_enabled", "momentum", "N", "C", "HxW"});
  const Value x = ir::widen(c.value("input"));
  const ir::Size channels = ir::floor_divide(x.extent(1), groups);
  const ir::Size area = ir::product({x.shape().begin() + 2, x.shape().end()});
  const Value rows = ir::reshape(x, {x.extent(0), groups, channels * area});
  return scaled_by_channel(
      c, ir::reshape(ir::layer_norm(rows, 1, {}, {}, c.real("eps", default_epsilon)), x.shape()));
}

Results batch_norm(Call& c) {
  if (!c.flag("training")) return with_running_statistics(c);
  // A layer that keeps no running statistics uses those of the batch, also in evaluation.
  require(!c.has("running_mean"), training_refusal, "training");
  c.ignore({"momentum", "cudnn_enabled"});
  const Value by_channel = ir::transpose(ir::widen(c.value("input")), 0, 1);
  const Value normal = ir::layer_norm(by_channel, by_channel.rank() - 1, {}, {}, c.real("eps"));
  return scaled_by_channel(c, ir::transpose(normal, 0, 1));
}

Results instance_norm(Call& c) {
  if (!c.flag("use_input_stats")) return with_running_statistics(c);
  require(!c.has("running_mean"), training_refusal, "use_input_stats");
  return grouped(c, c.value("input").extent(1));
}

constexpr Lowering table[] = {
    {"layer_norm native_layer_norm", layer_norm},
    {"rms_norm _fused_rms_norm", rms_norm},
    {"group_norm", [](Call& c) { return grouped(c, c.size("num_groups")); }},
    {"native_group_norm", [](Call& c) { return grouped(c, c.size("group")); }},
    {"batch_norm native_batch_norm _native_batch_norm_legit _native_batch_norm_legit_no_training "
     "_native_batch_norm_legit_functional",
     batch_norm},
    {"instance_norm", instance_norm},
};

}  // namespace

std::span<const Lowering> normalization_lowerings() { return table; }

}  // namespace wootz::pt2
