// The forms that many operators have, each lowered through the plain operator: with `out=`, and over lists.

#include <algorithm>

#include "base/error.hpp"
#include "base/split.hpp"
#include "frontends/pt2/graph_lowerer.hpp"

namespace wootz::pt2 {
namespace {

using Kind = Argument::Kind;

bool is_among(std::string_view names, std::string_view name) {
  return std::ranges::count(split_words(names), name) != 0;
}

// An elementwise operator computes as it would without `out`, whose dtype is all that the export records.
DType elementwise_dtype(AtenCall& c) {
  constexpr std::string_view keep_integers =
      "add sub subtract rsub mul multiply floor_divide remainder fmod pow square neg negative abs absolute "
      "min max minimum maximum fmin fmax clamp clip clamp_min clamp_max addcmul gcd lcm bitwise_and "
      "bitwise_or "
      "bitwise_xor bitwise_left_shift bitwise_right_shift outer ger kron";
  const std::string_view name = split_words(c.node().target, '.')[1];
  if (name == "float_power" || c.has("dtype") || c.node().outputs.size() != 1) return c.dtype();
  const DType promoted =
      c.promoted({"self", "other", "exponent", "min", "max", "tensor1", "tensor2", "end", "vec2"});
  const bool becomes_float =
      !is_float(promoted) && is_float(c.dtype()) && !is_among(keep_integers, name) && !c.has("rounding_mode");
  return becomes_float ? DType::f32 : promoted;
}

// PyTorch resizes an `out` of another shape. Only one without memory has no alias that would notice.
Tensor stored(const Tensor& out, ops::Value value) {
  if (out.has_empty_storage() && out.input_name().empty() && out.shape() != value.shape()) {
    const Tensor resized(value.builder().undefined({out.dtype(), value.shape()}));
    resized.write(value);
    return resized;
  }
  const auto may_be_equal = [](const ir::Size& a, const ir::Size& b) { return ir::equal(a, b) != 0; };
  require(std::ranges::equal(out.shape(), value.shape(), may_be_equal),
          "it would resize `out` from {} to {}; give `out` that shape", out.shape(), value.shape());
  for (int axis = 0; axis < out.rank(); ++axis)
    value.builder().guard_equal(out.shape()[axis], value.shape()[axis],
                                "the sizes of `out` and of the result");
  out.write(value);
  return out;
}

// What the plain operator calls an argument of its _foreach_ form.
std::string plain_argument(std::string_view op, const std::string& name) {
  if (name == "tensors1") return "end";
  if (name == "weights") return "weight";
  if (name != "scalar" && name != "scalars" && name != "other") return name;
  if (op.starts_with("addc")) return "value";
  if (op.starts_with("clamp_")) return std::string(op.substr(op.find('_') + 1, 3));
  return "other";
}

}  // namespace

// The tensors that take the results are the last arguments.
Results GraphLowerer::lower_with_out(const FxNode& node, const Scope& scope, const Match& match) {
  const size_t count = node.outputs.size();
  require(count > 0 && count <= node.inputs.size(), "its argument `out` is supported only as one tensor");
  FxNode plain = node;
  plain.inputs.resize(node.inputs.size() - count);
  AtenCall call(plain, scope, symbols_, *builder_, false);
  // These three end in a multiplication into `out`.
  if (match.is_elementwise || is_among("outer ger kron", split_words(node.target, '.')[1]))
    call.set_dtype(elementwise_dtype(call));
  const Results results = match.lowering->lower(call);
  call.require_all_read();
  require(results.entries.size() >= count, "its result {} is not supported", results.entries.size());

  std::vector<ops::Value> values;
  for (size_t i = 0; i < count; ++i) {
    const auto* result = std::get_if<Tensor>(&results.entries[i]);
    if (result == nullptr) fail("it gives a number where the export recorded a tensor");
    values.push_back(result->read());
  }
  std::vector<Tensor> outs;
  for (size_t i = 0; i < count; ++i)
    outs.push_back(stored(scope.tensor(node.inputs[plain.inputs.size() + i].value), values[i]));
  return outs;
}

// As on PyTorch's CPU: one call of the plain operator after another.
Results GraphLowerer::lower_foreach(const FxNode& node, const Scope& scope, const Match& match) {
  const auto list =
      std::ranges::find(node.inputs, Kind::list, [](const auto& input) { return input.value.kind; });
  require(list != node.inputs.end(), "the archive is damaged: the operation has no list");
  const std::vector<Argument>& results = match.in_place ? list->value.items : node.outputs;
  const std::string target = foreach_element(node.target);

  Results all;
  for (size_t i = 0; i < results.size(); ++i) {
    FxNode one{.name = node.name, .target = target, .outputs = {results[i]}};
    for (const auto& [name, value] : node.inputs) {
      const bool is_list = value.kind == Kind::list;
      require(!is_list || value.items.size() == results.size(), "its lists differ in length");
      require(is_list || name != "scalars", "`scalars` is supported only as a list of numbers");
      one.inputs.push_back(
          {plain_argument(split_words(target, '.')[1], name), is_list ? value.items[i] : value});
    }
    const Results result = lower_node(one, scope);
    if (!match.in_place) all.entries.push_back(result.entries.at(0));
  }
  return all;
}

}  // namespace wootz::pt2
