#include <cfloat>

#include "base/error.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/ops/math.hpp"
#include "compiler/ops/nn.hpp"
#include "compiler/ops/shape.hpp"
#include "compiler/ops/window.hpp"
#include "frontends/pt2/lowering.hpp"
#include "frontends/pt2/ops/distance.hpp"

// The native_ forms also give their statistics, which are dead code unless the model uses them.

namespace wootz::pt2 {
namespace {

using ops::Value;

constexpr double default_epsilon = 1e-5;

// Each in the type that the export recorded. PyTorch leaves empty the statistics that it has no use for.
std::vector<Value> as_recorded(AtenCall& c, std::vector<Value> results) {
  while (results.size() > c.node().outputs.size()) results.pop_back();
  for (size_t i = 0; i < results.size(); ++i) {
    const ir::Type type = c.symbols().type(c.scope().meta(c.node().outputs[i].name));
    results[i] = ir::product(type.shape) == 0
                     ? c.builder().fill(type, 0)
                     : ops::reshape(ops::convert(results[i], type.dtype), type.shape);
  }
  return results;
}

// Over the last axes of a widened tensor.
struct Moments {
  Moments(Value x, int axes)
      : x(x),
        axes(ops::last_axes(axes)),
        mean(ops::mean(x, this->axes, false)),
        variance(ops::variance(x, this->axes, 0, false)) {}

  Value unbiased_variance() const { return ops::variance(x, axes, 1, false); }

  Value x;
  std::vector<int> axes;
  Value mean;
  Value variance;
};

bool gives_statistics(const AtenCall& c) { return c.node().outputs.size() > 1; }

// `normal`, and the statistics of the last `axes` axes of `x`.
Results with_statistics(AtenCall& c, Value normal, Value x, int axes) {
  if (!gives_statistics(c)) return normal;
  const Moments moments(x, axes);
  return as_recorded(c, {normal, moments.mean, rsqrt(moments.variance + c.real("eps"))});
}

int normalized_axes(AtenCall& c) { return static_cast<int>(c.sizes("normalized_shape").size()); }

Results layer_norm(AtenCall& c) {
  c.ignore({"cudnn_enable"});
  const Value x = c.value("input");
  const Value normal = ops::layer_norm(x, normalized_axes(c), c.optional_value("weight"),
                                       c.optional_value("bias"), c.real("eps", default_epsilon));
  return with_statistics(c, normal, ops::widen(x), normalized_axes(c));
}

Results rms_norm(AtenCall& c) {
  const double epsilon = c.real("eps", c.dtype() == DType::f64 ? DBL_EPSILON : FLT_EPSILON);
  const Value normal =
      ops::rms_norm(c.value("input"), normalized_axes(c), c.optional_value("weight"), epsilon);
  if (!gives_statistics(c)) return normal;
  const Value x = ops::widen(c.value("input"));
  return as_recorded(c,
                     {normal, rsqrt(ops::mean(x * x, ops::last_axes(normalized_axes(c)), true) + epsilon)});
}

// Applies `weight` and `bias` along axis 1, and rounds to the result's dtype.
Value scaled_by_channel(AtenCall& c, Value x) {
  ir::Shape per_channel(x.rank(), 1);
  per_channel[1] = x.extent(1);
  if (c.has("weight")) x = x * ops::reshape(c.value_as("weight", x.dtype()), per_channel);
  if (c.has("bias")) x = x + ops::reshape(c.value_as("bias", x.dtype()), per_channel);
  return ops::convert(x, c.dtype());
}

// [batch, groups, the elements of a group]
Value group_rows(AtenCall& c, const ir::Size& groups) {
  const Value x = ops::widen(c.value("input"));
  const ir::Size channels = ir::floor_divide(x.extent(1), groups);
  const ir::Size area = ir::product({x.shape().begin() + 2, x.shape().end()});
  return ops::reshape(x, {x.extent(0), groups, channels * area});
}

Results group_norm(AtenCall& c, const ir::Size& groups) {
  c.ignore({"cudnn_enabled", "momentum", "N", "C", "HxW"});
  const Value rows = group_rows(c, groups);
  const Value normal = ops::layer_norm(rows, 1, {}, {}, c.real("eps", default_epsilon));
  return with_statistics(c, scaled_by_channel(c, ops::reshape(normal, c.tensor("input").shape())), rows, 1);
}

// A running statistic, moved towards the one that this batch has.
Value moved_towards(AtenCall& c, AtenCall::Name running, Value seen) {
  const double momentum = c.real("momentum");
  return seen * momentum + c.value_as(running, seen.dtype()) * (1 - momentum);
}

void update_running_statistics(AtenCall& c, Value mean, Value variance) {
  if (c.has("running_mean")) c.tensor("running_mean").write(moved_towards(c, "running_mean", mean));
  if (c.has("running_var")) c.tensor("running_var").write(moved_towards(c, "running_var", variance));
}

// The _functional forms give the new running statistics as their last results, and write nothing.
Results batch_norm(AtenCall& c, bool training, bool functional) {
  c.ignore({"momentum", "cudnn_enabled"});
  const double epsilon = c.real("eps");
  if (!gives_statistics(c) && ir::product(c.tensor("input").shape()) == 0) {
    c.ignore({"weight", "bias", "running_mean", "running_var"});  // As in PyTorch, nothing is updated.
    return c.value("input");
  }
  const auto results = [&](Value normal, Value mean, Value variance, const std::vector<Value>& running) {
    if (!gives_statistics(c)) return std::vector{normal};
    std::vector all{normal, mean, rsqrt(variance + epsilon)};
    if (c.node().outputs.size() > all.size() + running.size()) all.push_back(mean);  // An empty workspace.
    all.insert(all.end(), running.begin(), running.end());
    return as_recorded(c, all);
  };
  if (!training) {
    const Value mean = c.value("running_mean");
    const Value variance = c.value("running_var");
    const Value normal = ops::batch_norm(c.value("input"), mean, variance, c.optional_value("weight"),
                                         c.optional_value("bias"), epsilon);
    return results(normal, mean, ops::widen(variance),
                   functional ? std::vector{mean, variance} : std::vector<Value>());
  }
  const Value by_channel = ops::transpose(ops::widen(c.value("input")), 0, 1);
  const int axes = by_channel.rank() - 1;
  const Value normal =
      scaled_by_channel(c, ops::transpose(ops::layer_norm(by_channel, axes, {}, {}, epsilon), 0, 1));
  const Moments moments(by_channel, axes);
  if (functional) {
    return results(normal, moments.mean, moments.variance,
                   {moved_towards(c, "running_mean", moments.mean),
                    moved_towards(c, "running_var", moments.unbiased_variance())});
  }
  update_running_statistics(c, moments.mean, moments.unbiased_variance());
  return results(normal, moments.mean, moments.variance, {});
}

Results instance_norm(AtenCall& c) {
  if (!c.flag("use_input_stats")) return batch_norm(c, false, false);
  const ir::Size channels = c.value("input").extent(1);
  const Results normal = group_norm(c, channels);
  const Moments moments(group_rows(c, channels), 1);
  update_running_statistics(c, ops::mean(moments.mean, {0}, false),
                            ops::mean(moments.unbiased_variance(), {0}, false));
  return normal;
}

// g * v / |v|, with a norm for each position along `dim`, or one for all if that is -1.
Results weight_norm(AtenCall& c) {
  const Value v = ops::widen(c.value("v"));
  std::vector<int> others = ops::last_axes(v.rank());
  if (c.integer("dim", 0) != -1 && v.rank() > 0) others.erase(others.begin() + c.axis("dim", v.rank(), 0));
  const Value norm = vector_norm(v, 2, others, true);
  return as_recorded(c, {v * (c.value_as("g", v.dtype()) / norm), norm});
}

constexpr Lowering normalization_table[] = {
    {"layer_norm native_layer_norm", layer_norm},
    {"rms_norm _fused_rms_norm", rms_norm},
    {"group_norm", [](AtenCall& c) { return group_norm(c, c.size("num_groups")); }},
    {"native_group_norm", [](AtenCall& c) { return group_norm(c, c.size("group")); }},
    {"batch_norm native_batch_norm _native_batch_norm_legit _native_batch_norm_legit_no_training "
     "_batch_norm_no_update",
     [](AtenCall& c) { return batch_norm(c, c.flag("training"), false); }},
    {"_native_batch_norm_legit_functional",
     [](AtenCall& c) { return batch_norm(c, c.flag("training"), true); }},
    {"_batch_norm_with_update", [](AtenCall& c) { return batch_norm(c, true, false); }},
    {"_batch_norm_with_update_functional", [](AtenCall& c) { return batch_norm(c, true, true); }},
    {"instance_norm", instance_norm},
    {"_weight_norm _weight_norm_interface", weight_norm},
};

}  // namespace

std::span<const Lowering> normalization_lowerings() { return normalization_table; }

}  // namespace wootz::pt2
