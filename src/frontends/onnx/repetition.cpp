#include "frontends/onnx/repetition.hpp"

#include <algorithm>

#include "base/joined.hpp"
#include "base/limits.hpp"
#include "compiler/ops/arrangement.hpp"
#include "compiler/ops/growing_loop.hpp"
#include "frontends/onnx/body.hpp"
#include "frontends/onnx/entries.hpp"

namespace wootz::onnx {
namespace {

using ir::Size;
using ops::Value;

constexpr int64_t most_unrolled_iterations = 256;

Repetition::Step checked_step(const Repetition& repetition, GraphImporter& importer, Value iteration,
                              std::vector<Entry> carried) {
  const auto count = std::ssize(carried);
  Repetition::Step step = repetition.step(importer, iteration, std::move(carried));
  require(std::ssize(step.results) >= count, "its body gives {} values, but carries {}", step.results.size(),
          count);
  const auto is_tensor = [](const Entry& entry) { return std::holds_alternative<Tensor>(entry); };
  require(std::all_of(step.results.begin() + count, step.results.end(), is_tensor),
          "it can stack only tensors");
  return step;
}

// Lowers the step again and again, with fewer assumptions, until what it gives is like what it takes.
class LoopRoller {
 public:
  LoopRoller(GraphImporter& importer, const Repetition& repetition)
      : importer_(importer),
        outer_(importer.builder()),
        repetition_(repetition),
        initial_(repetition.initial) {}

  void lower_step() {
    assume_initial_shapes();
    while (!try_step()) {
    }
  }

  std::vector<Entry> build() && {
    ops::GrowingLoop loop = {.starts = repetition_.starts & (repetition_.limit > 0),
                             .limit = repetition_.limit,
                             .initial = values_in(initial_),
                             .step = std::move(step_)};
    const bool has_buffers = results_.size() > initial_.size() || has_symbols_;
    if (has_buffers && always_goes_on_) {
      const Value count =
          ops::select(repetition_.starts, ops::maximum(loop.limit, ops::like(loop.limit, 0)), 0.0);
      loop.most = importer_.known().sizes(count, {0, limits::tensor_elements})[0];
      loop.reaches_most = true;
    } else if (const std::optional<Size> most = importer_.known().known_sizes(loop.limit)[0]) {
      loop.most = max(*most, 0);
    }
    return with_values(results_, ops::growing_loop(loop));
  }

 private:
  void assume_initial_shapes() {
    shapes_.clear();
    for (const Value x : values_in(initial_)) shapes_.push_back(x.shape());
  }

  bool try_step() {
    Body body(importer_);
    const Value iteration = body.parameter({DType::i64});
    const ops::Values initial = values_in(initial_);
    ops::Values carried;
    for (size_t i = 0; i < initial.size(); ++i)
      carried.push_back(body.parameter({initial[i].dtype(), shapes_[i]}));
    Repetition::Step step =
        checked_step(repetition_, body.importer(), iteration, with_values(initial_, carried));
    for (size_t i = 0; i < initial_.size(); ++i)
      make_alike({initial_[i], outer_}, {step.results[i], body.builder()}, outer_);
    if (values_in(initial_) != initial) {
      assume_initial_shapes();
      return false;
    }
    const ops::Values next = values_in(step.results);
    if (loosen_shapes(next)) return false;
    always_goes_on_ = body.importer().known().known_sizes(step.again)[0] == Size(1);
    results_ = std::move(step.results);
    step_ = std::move(body).finish(joined({step.again}, next));
    return true;
  }

  // Makes each extent that changes a symbol. Extents share one while they change alike, as those of a KV
  // cache do. Gives whether there are new symbols.
  bool loosen_shapes(const ops::Values& next) {
    struct Change {
      Size from;
      Size to;
      Size symbol;
    };
    std::vector<Change> changes;
    bool has_new_symbols = false;
    for (size_t i = 0; i < shapes_.size(); ++i) {
      for (size_t axis = 0; axis < shapes_[i].size(); ++axis) {
        Size& from = shapes_[i][axis];
        const Size& to = next[i].shape()[axis];
        const bool is_symbol = !ops::has_symbols_of(outer_, from);
        if (!is_symbol && from == to) continue;
        auto change =
            std::ranges::find_if(changes, [&](const Change& c) { return c.from == from && c.to == to; });
        if (change == changes.end()) {
          const bool is_new = !is_symbol || std::ranges::count(changes, from, &Change::from) > 0;
          change = changes.insert(
              change, {from, to, is_new ? Size::symbol(outer_.new_size_name(), {0, INT32_MAX}) : from});
          has_new_symbols = has_new_symbols || is_new;
        }
        from = change->symbol;
      }
    }
    has_symbols_ = !changes.empty();
    return has_new_symbols;
  }

  GraphImporter& importer_;
  ops::Builder& outer_;
  const Repetition& repetition_;
  std::vector<Entry> initial_;
  std::vector<ir::Shape> shapes_;  // Of the carried values, as an iteration sees them.
  bool has_symbols_ = false;
  ops::Subgraph step_;
  std::vector<Entry> results_;  // Only their forms: the values' graph is gone.
  bool always_goes_on_ = false;
};

std::vector<Entry> unroll(GraphImporter& importer, const Repetition& repetition,
                          const std::string& obstacle) {
  const std::string because = fmt::format("it must be written out ({}), so", obstacle);
  const auto holds = [&](Value condition) {
    const std::optional<Size> known = importer.known().known_sizes(condition)[0];
    if (!known || !known->is_static()) throw importer.need_of(condition, because + " its trip count");
    return known == Size(1);
  };
  std::vector<Entry> carried = repetition.initial;
  std::vector<Sequence> stacks;
  Value again = repetition.starts;
  for (int64_t i = 0;; ++i) {
    const Value iteration = importer.builder().fill_size({}, i);
    if (!holds(iteration < repetition.limit) || !holds(again)) break;
    require(i < most_unrolled_iterations,
            "{} it may run at most {} times; export only its body, and call that in a loop", because,
            most_unrolled_iterations);
    const Repetition::Step step = checked_step(repetition, importer, iteration, carried);
    again = step.again;
    std::copy_n(step.results.begin(), carried.size(), carried.begin());
    stacks.resize(step.results.size() - carried.size());
    for (size_t k = 0; k < stacks.size(); ++k)
      stacks[k].push_back(std::get<Tensor>(step.results[carried.size() + k]));
  }
  for (const Sequence& stack : stacks)
    carried.emplace_back(Tensor(ops::stack(values_in({stack}), 0), stack[0].type));
  return carried;
}

}  // namespace

std::vector<Entry> repeat(GraphImporter& importer, const Repetition& repetition) {
  LoopRoller roller(importer, repetition);
  std::optional<std::string> obstacle;
  try {
    obstacle = importer.obstacle_to([&] { roller.lower_step(); });
  } catch (const NeedsFixing& need) {
    // The size that must be known may be one that changes from one iteration to the next.
    const std::optional<Size> limit = importer.known().known_sizes(repetition.limit)[0];
    if (!need.inputs.empty() || !limit || !limit->is_static() || limit->value() > most_unrolled_iterations)
      throw;
    obstacle = need.what();
  }
  return obstacle ? unroll(importer, repetition, *obstacle) : std::move(roller).build();
}

}  // namespace wootz::onnx
