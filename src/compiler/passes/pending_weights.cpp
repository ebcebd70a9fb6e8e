#include "compiler/passes/pending_weights.hpp"

#include <algorithm>

#include "base/own_pages.hpp"
#include "compiler/passes/constant_values.hpp"
#include "compiler/passes/in_parallel.hpp"
#include "runtime/cpu/float_mode.hpp"

namespace wootz::passes {

using namespace ir;

namespace {

std::string_view content_of(const Node& node) {
  return node.is<Constant>() ? node.as<Constant>()->data.bytes.text() : std::string_view();
}

// Constants count by their elements, since a file may hold a tied weight twice.
bool is_same_recipe(const Graph& a, const Graph& b) {
  return std::ranges::equal(a.nodes, b.nodes, [](const Node& x, const Node& y) {
    return x.type == y.type && x.operands == y.operands &&
           (x.op == y.op || (x.is<Constant>() && y.is<Constant>() && content_of(x) == content_of(y)));
  });
}

}  // namespace

Array PendingWeights::add(Graph recipe) {
  std::string_view largest;
  for (const Node& node : recipe.nodes)
    largest = std::ranges::max(largest, content_of(node), {}, &std::string_view::size);
  for (auto [alike, end] = by_largest_source_.equal_range(largest); alike != end; ++alike) {
    if (is_same_recipe(alike->second->recipe, recipe)) return alike->second->placeholder;
  }
  const Type& type = recipe.nodes.back().type;
  Array placeholder{type.dtype, evaluate(type.shape, {}),
                    reserve_addresses(product(type.shape).value() * byte_size(type.dtype))};
  const auto added = pending_.emplace(placeholder.bytes.data(), Pending{std::move(recipe), placeholder});
  by_largest_source_.emplace(largest, &added.first->second);
  return placeholder;
}

Bytes PendingWeights::compute(const Bytes& weight) const {
  if (!contains(weight)) return weight;
  const runtime::DefaultFloatMode float_mode;  // As at run time.
  return last_value(pending_.at(weight.data()).recipe).bytes;
}

Bytes PendingWeights::take(const Bytes& weight) {
  Bytes computed = compute(weight);
  if (contains(weight)) pending_.at(weight.data()).recipe = {};
  return computed;
}

void PendingWeights::take_all(std::vector<Bytes>& weights) {
  in_parallel(weights.size(), [&](size_t i) { weights[i] = take(weights[i]); }, !pending_.empty());
}

}  // namespace wootz::passes
