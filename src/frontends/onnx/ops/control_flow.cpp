#include "base/joined.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/ops/shape.hpp"
#include "compiler/ops/uneven_branch.hpp"
#include "frontends/onnx/body.hpp"
#include "frontends/onnx/entries.hpp"
#include "frontends/onnx/lowering.hpp"
#include "frontends/onnx/repetition.hpp"

namespace wootz::onnx {
namespace {

using ops::Value;

Value always_true(ops::Builder& builder) { return builder.fill({DType::boolean}, 1); }

Results lower_if(OnnxCall& c) {
  GraphImporter& importer = c.importer();
  const GraphAttribute if_true(c, "then_branch");
  const GraphAttribute if_false(c, "else_branch");
  require(if_true.graph.outputs.size() == if_false.graph.outputs.size(), "its branches give {} and {} values",
          if_true.graph.outputs.size(), if_false.graph.outputs.size());
  const Value condition = scalar_in(c.entry(0), DType::boolean, "its condition");
  const std::optional<ir::Size> known = c.known().known_sizes(condition)[0];
  const auto only = [&](bool holds) { return (holds ? if_true : if_false).import(importer, {}); };
  if (known && known->is_static()) return only(known->value() != 0);

  std::vector<Entry> results;
  ops::Subgraph taken;
  ops::Subgraph otherwise;
  const std::optional<std::string> obstacle = importer.obstacle_to([&] {
    Body first(importer, known.value_or(1));
    Body second(importer, 1 - known.value_or(0));
    results = if_true.import(first.importer(), {});
    std::vector<Entry> others = if_false.import(second.importer(), {});
    for (size_t i = 0; i < results.size(); ++i)
      make_alike({results[i], first.builder()}, {others[i], second.builder()}, c.builder());
    taken = std::move(first).finish(values_in(results));
    otherwise = std::move(second).finish(values_in(others));
  });
  if (!obstacle) return with_values(results, ops::uneven_branch(condition, known, taken, otherwise));

  const std::string what = fmt::format("only one branch can be compiled ({}), so its condition", *obstacle);
  if (!known) throw importer.need_of(condition, what);
  return only(c.decide(*known, what));
}

Results lower_loop(OnnxCall& c) {
  const GraphAttribute body(c, "body");
  ops::Builder& builder = c.builder();
  // With a trip count and no condition, what the body says of going on is ignored.
  const bool heeds_condition = c.has(1) || !c.has(0);
  Repetition loop = {
      .starts = c.has(1) ? scalar_in(c.entry(1), DType::boolean, "its condition") : always_true(builder),
      .limit =
          c.has(0) ? scalar_in(c.entry(0), DType::i64, "its trip count") : builder.fill_size({}, INT64_MAX)};
  for (int input = 2; input < c.input_count(); ++input)
    loop.initial.push_back(c.has(input) ? c.entry(input) : Absent());
  require(body.graph.inputs.size() >= 2 && !body.graph.outputs.empty(),
          "its body must take and give a condition");

  const auto as_declared = [&](Value scalar, size_t input) -> Entry {
    const auto& shape = body.graph.inputs[input].shape;
    return Tensor(shape && shape->size() == 1 ? ops::unsqueeze(scalar, 0) : scalar);
  };
  loop.step = [&](GraphImporter& importer, Value iteration, const std::vector<Entry>& carried) {
    const Value yes = always_true(importer.builder());
    const std::vector<Entry> results =
        body.import(importer, joined({as_declared(iteration, 0), as_declared(yes, 1)}, carried));
    return Repetition::Step{
        heeds_condition ? scalar_in(results[0], DType::boolean, "its body's condition") : yes,
        {results.begin() + 1, results.end()}};
  };
  return repeat(c.importer(), loop);
}

// Takes the states and then a slice of each input. Gives the next states and then what to stack.
using ScanBody = std::function<std::vector<Entry>(GraphImporter&, std::vector<Entry>)>;

std::vector<Entry> scan_first_axis(GraphImporter& importer, std::vector<Entry> states, const Sequence& inputs,
                                   const ScanBody& body) {
  ops::Builder& builder = importer.builder();
  const ir::Size length = inputs[0].value.extent(0);
  for (const Tensor& input : inputs)
    builder.guard_equal(input.value.extent(0), length, "the lengths of its inputs");
  const auto step = [&](GraphImporter& inner, Value iteration, std::vector<Entry> operands) {
    for (const Tensor& input : inputs) {
      const Value all = inner.own(input.value);
      // A step that never runs still gives the types of the results.
      const Value slice =
          length == 0 ? inner.builder().fill({all.dtype(), {all.shape().begin() + 1, all.shape().end()}}, 0)
                      : ops::slices_at(all, 0, iteration);
      operands.emplace_back(Tensor(slice, input.type));
    }
    return Repetition::Step{always_true(inner.builder()), body(inner, std::move(operands))};
  };
  return repeat(importer, {always_true(builder), builder.fill_size({}, length), std::move(states), step});
}

// An attribute with a number for each of some tensors, which is 0 by default.
std::vector<int64_t> for_each_scanned(OnnxCall& c, std::string_view name, size_t count) {
  const std::vector<int64_t> numbers = c.has(name) ? c.integers(name) : std::vector<int64_t>(count);
  require(numbers.size() == count, "its attribute {} must have {} numbers, not {}", name, count,
          numbers.size());
  return numbers;
}

Value in_scan_direction(Value x, int64_t direction) {
  require(direction == 0 || direction == 1, "a direction is 0 or 1, not {}", direction);
  return direction == 0 ? x : ops::flip(x, 0);
}

Results lower_scan(OnnxCall& c) {
  const bool has_batch = c.opset() < 9;
  const GraphAttribute body(c, "body");
  Sequence operands;
  for (int input = has_batch ? 1 : 0; input < c.input_count(); ++input) operands.push_back(c.tensor(input));
  const int64_t scanned = c.integer("num_scan_inputs");
  require(scanned >= 1 && scanned <= std::ssize(operands), "it cannot scan {} of {} inputs", scanned,
          operands.size());
  const size_t states = operands.size() - scanned;
  require(body.graph.outputs.size() >= states, "its body gives fewer values than it has states");
  const size_t stacked = body.graph.outputs.size() - states;
  const auto input_axes = for_each_scanned(c, "scan_input_axes", scanned);
  const auto input_directions =
      for_each_scanned(c, has_batch ? "directions" : "scan_input_directions", scanned);
  const auto output_axes = for_each_scanned(c, "scan_output_axes", stacked);
  const auto output_directions = for_each_scanned(c, "scan_output_directions", stacked);

  const ScanBody scan = [&](GraphImporter& importer, std::vector<Entry> entries) {
    Sequence inputs;
    for (size_t i = 0; i < input_axes.size(); ++i) {
      Value& x = inputs.emplace_back(std::get<Tensor>(entries[states + i])).value;
      x = in_scan_direction(ops::move_axis(x, OnnxCall::to_axis(input_axes[i], x.rank()), 0),
                            input_directions[i]);
    }
    entries.resize(states);
    std::vector<Entry> results = scan_first_axis(
        importer, std::move(entries), inputs,
        [&](GraphImporter& inner, std::vector<Entry> given) { return body.import(inner, std::move(given)); });
    for (size_t i = 0; states + i < results.size(); ++i) {
      Value& y = std::get<Tensor>(results[states + i]).value;
      y = ops::move_axis(in_scan_direction(y, output_directions[i]), 0,
                         OnnxCall::to_axis(output_axes[i], y.rank()));
    }
    return results;
  };
  return has_batch ? scan_first_axis(c.importer(), {}, operands, scan)
                   : scan(c.importer(), {operands.begin(), operands.end()});
}

constexpr Lowering control_flow_table[] = {
    {"If", lower_if},
    {"Loop", lower_loop},
    {"Scan", lower_scan},
};

}  // namespace

std::span<const Lowering> control_flow_lowerings() { return control_flow_table; }

}  // namespace wootz::onnx
