#include "compiler/ops/normalization.hpp"
#include "compiler/ops/arrangement.hpp"
#include "frontends/onnx/lowering.hpp"

// Statistics are computed in float32 or better, whatever stash_type says, and are dead code unless they are
// used.

namespace wootz::onnx {
namespace {

using ir::Shape;
using ir::Size;
using ops::Value;

double norm_epsilon(OnnxCall& c) { return c.real("epsilon", 1e-5F); }

Value norm_input(OnnxCall& c, int least_rank) {
  const Value x = c.value(0);
  require(is_float(x.dtype()) && x.rank() >= least_rank, "it needs floats with {} axes or more, not {}",
          least_rank, x.type());
  return x;
}

int normalized_axes(OnnxCall& c, Value x) { return x.rank() - c.axis("axis", x.rank(), -1); }

ops::OptionalValue norm_parameter(OnnxCall& c, int input, Value x) {
  if (!c.has(input)) return std::nullopt;
  return c.broadcaster().fit(c.value(input), x.shape());
}

Value stashed(OnnxCall& c, Value statistic, int rank) {
  Shape shape = statistic.shape();
  shape.resize(rank, 1);
  const DType dtype = storage_dtype(c.element_type("stash_type", ElementType::float32));
  return ops::convert(ops::reshape(statistic, shape), dtype);
}

Results lower_layer_norm(OnnxCall& c) {
  const Value x = norm_input(c, 1);
  const int axes = normalized_axes(c, x);
  const Value y = ops::layer_norm(x, axes, norm_parameter(c, 1, x), norm_parameter(c, 2, x), norm_epsilon(c));
  c.ignore({"stash_type"});
  if (c.output_count() == 1) return y;
  const ops::Moments moments(ops::widen(x), axes);
  return std::vector{y, stashed(c, moments.mean, x.rank()),
                     stashed(c, ops::inverse_deviation(moments.variance, norm_epsilon(c)), x.rank())};
}

// The result has the type of the scale.
Results lower_rms_norm(OnnxCall& c) {
  const Value x = ops::widen(norm_input(c, 1));
  const int axes = normalized_axes(c, x);
  const Value y =
      ops::convert(ops::rms_norm(x, axes, norm_parameter(c, 1, x), norm_epsilon(c)), c.value(1).dtype());
  c.ignore({"stash_type"});
  if (c.output_count() == 1) return y;
  const Value mean_square = ops::mean(x * x, ops::last_axes(axes), false);
  return std::vector{y, stashed(c, ops::inverse_deviation(mean_square, norm_epsilon(c)), x.rank())};
}

Results lower_batch_norm(OnnxCall& c) {
  const Value given = norm_input(c, 1);
  // Without `spatial`, each element of a sample has statistics of its own.
  const bool has_channels = c.flag("spatial", true) && given.rank() > 1;
  const Size sample = ir::product(ops::spatial(given.shape(), given.rank() - 1));
  const Value x = has_channels ? given : ops::reshape(given, {given.extent(0), sample});
  ops::Values parameters;
  for (const int input : {1, 2, 3, 4}) parameters.push_back(ops::reshape(c.value(input), {x.extent(1)}));
  const auto [scale, bias, mean, variance] =
      std::tie(parameters[0], parameters[1], parameters[2], parameters[3]);
  const double step = 1 - c.real("momentum", 0.9F);
  if (!c.flag("training_mode"))
    return ops::reshape(ops::batch_norm(x, mean, variance, scale, bias, norm_epsilon(c)), given.shape());

  const ops::Normalized normal = ops::training_batch_norm(x, scale, bias, norm_epsilon(c));
  const ops::Moments moments = normal.moments();
  return std::vector{ops::reshape(normal.result, given.shape()),
                     ops::convert(ops::moving_average(mean, moments.mean, step), mean.dtype()),
                     ops::convert(ops::moving_average(variance, moments.variance, step), variance.dtype())};
}

Results lower_instance_norm(OnnxCall& c) {
  const Value x = norm_input(c, 2);
  return ops::group_norm(x, x.extent(1), c.value(1), c.value(2), norm_epsilon(c)).result;
}

Results lower_group_norm(OnnxCall& c) {
  const Value x = norm_input(c, 2);
  const int64_t groups = c.integer("num_groups");
  require(groups > 0, "num_groups must be positive, not {}", groups);
  c.ignore({"stash_type"});
  // At first there was a scale and a bias for each group.
  const Size repeats = c.opset() < 21 ? floor_divide(x.extent(1), groups) : 1;
  const auto by_channel = [&](int input) { return ops::repeat_each(c.value(input), 0, repeats); };
  return ops::group_norm(x, groups, by_channel(1), by_channel(2), norm_epsilon(c)).result;
}

Results lower_lrn(OnnxCall& c) {
  const int64_t size = c.integer("size");
  require(size > 0 && size <= INT32_MAX, "size cannot be {}", size);
  return ops::local_response_norm(norm_input(c, 2), size, c.real("alpha", 1e-4F), c.real("beta", 0.75),
                                  c.real("bias", 1));
}

Results lower_lp_norm(OnnxCall& c) {
  const Value x = norm_input(c, 1);
  const int64_t p = c.integer("p", 2);
  require(p == 1 || p == 2, "p must be 1 or 2, not {}", p);
  return ops::unit_norm(x, static_cast<double>(p), c.axis("axis", x.rank(), -1));
}

Results lower_mean_variance_norm(OnnxCall& c) {
  const Value x = ops::widen(norm_input(c, 0));
  const std::vector<int64_t> named = c.has("axes") ? c.integers("axes") : std::vector<int64_t>{0, 2, 3};
  const std::vector<int> axes = named.empty() ? ops::all_axes(x.rank()) : OnnxCall::to_axes(named, x.rank());
  const Value centred = x - ops::mean(x, axes, true);
  const Value deviation = ops::sqrt(ops::mean(centred * centred, axes, true));
  return ops::convert(centred / (deviation + c.real("epsilon", 1e-9F)), c.value(0).dtype());
}

constexpr Lowering normalization_table[] = {
    {"LayerNormalization", lower_layer_norm},
    // The second is ONNX Runtime's, though it has no domain.
    {"RMSNormalization SimplifiedLayerNormalization", lower_rms_norm},
    {"BatchNormalization", lower_batch_norm},
    {"InstanceNormalization", lower_instance_norm},
    {"GroupNormalization", lower_group_norm},
    {"LRN", lower_lrn},
    {"LpNormalization", lower_lp_norm},
    {"MeanVarianceNormalization", lower_mean_variance_norm},
};

}  // namespace

std::span<const Lowering> normalization_lowerings() { return normalization_table; }

}  // namespace wootz::onnx
