#include <cfloat>

#include "compiler/ops/math.hpp"
#include "compiler/ops/nn.hpp"
#include "compiler/ops/normalization.hpp"
#include "compiler/ops/shape.hpp"
#include "frontends/pt2/lowering.hpp"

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

bool gives_statistics(const AtenCall& c) { return c.node().outputs.size() > 1; }

// With the statistics, if the operator gives them.
Results with_statistics(AtenCall& c, const ops::Normalized& normal) {
  if (!gives_statistics(c)) return normal.result;
  const ops::Moments moments = normal.moments();
  return as_recorded(c,
                     {normal.result, moments.mean, ops::inverse_deviation(moments.variance, c.real("eps"))});
}

int normalized_axes(AtenCall& c) { return static_cast<int>(c.sizes("normalized_shape").size()); }

Results layer_norm(AtenCall& c) {
  c.ignore({"cudnn_enable"});
  const Value x = c.value("input");
  const Value normal = ops::layer_norm(x, normalized_axes(c), c.optional_value("weight"),
                                       c.optional_value("bias"), c.real("eps", default_epsilon));
  return with_statistics(c, {normal, ops::widen(x), normalized_axes(c)});
}

Results rms_norm(AtenCall& c) {
  const double epsilon = c.real("eps", c.dtype() == DType::f64 ? DBL_EPSILON : FLT_EPSILON);
  const Value normal =
      ops::rms_norm(c.value("input"), normalized_axes(c), c.optional_value("weight"), epsilon);
  if (!gives_statistics(c)) return normal;
  const Value x = ops::widen(c.value("input"));
  const Value mean_square = ops::mean(x * x, ops::last_axes(normalized_axes(c)), true);
  return as_recorded(c, {normal, ops::inverse_deviation(mean_square, epsilon)});
}

ops::Normalized group_norm(AtenCall& c, const ir::Size& groups) {
  c.ignore({"cudnn_enabled", "momentum", "N", "C", "HxW"});
  return ops::group_norm(c.value("input"), groups, c.optional_value("weight"), c.optional_value("bias"),
                         c.real("eps", default_epsilon));
}

Value running_average(AtenCall& c, AtenCall::Name running, Value seen) {
  return ops::moving_average(c.value(running), seen, c.real("momentum"));
}

void update_running_statistics(AtenCall& c, Value mean, Value variance) {
  if (c.has("running_mean")) c.tensor("running_mean").write(running_average(c, "running_mean", mean));
  if (c.has("running_var")) c.tensor("running_var").write(running_average(c, "running_var", variance));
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
    std::vector all{normal, mean, ops::inverse_deviation(variance, epsilon)};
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
  const ops::Normalized normal = ops::training_batch_norm(c.value("input"), c.optional_value("weight"),
                                                          c.optional_value("bias"), epsilon);
  const ops::Moments moments = normal.moments();
  if (functional) {
    return results(normal.result, moments.mean, moments.variance,
                   {running_average(c, "running_mean", moments.mean),
                    running_average(c, "running_var", moments.unbiased_variance())});
  }
  update_running_statistics(c, moments.mean, moments.unbiased_variance());
  return results(normal.result, moments.mean, moments.variance, {});
}

Results instance_norm(AtenCall& c) {
  if (!c.flag("use_input_stats")) return batch_norm(c, false, false);
  const ops::Normalized normal = group_norm(c, c.value("input").extent(1));
  const ops::Moments moments = normal.moments();
  update_running_statistics(c, ops::mean(moments.mean, {0}, false),
                            ops::mean(moments.unbiased_variance(), {0}, false));
  return normal.result;
}

// A `dim` of -1 asks for one norm of all.
Results weight_norm(AtenCall& c) {
  const Value v = c.value("v");
  const std::optional<int> axis =
      c.integer("dim", 0) == -1 ? std::nullopt : std::optional(c.axis("dim", v.rank(), 0));
  const auto [weight, norm] = ops::weight_norm(v, c.value("g"), axis);
  return as_recorded(c, {weight, norm});
}

constexpr Lowering normalization_table[] = {
    {"layer_norm native_layer_norm", layer_norm},
    {"rms_norm _fused_rms_norm", rms_norm},
    {"group_norm", [](AtenCall& c) { return group_norm(c, c.size("num_groups")).result; }},
    {"native_group_norm", [](AtenCall& c) { return with_statistics(c, group_norm(c, c.size("group"))); }},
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
