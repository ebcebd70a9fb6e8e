#include "frontends/pt2/vmap.hpp"

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "base/split.hpp"
#include "compiler/ops/shape.hpp"

namespace wootz::pt2 {
namespace {

constexpr std::string_view prefix = "torch._functorch.predispatch.";
constexpr std::string_view calls =
    "lazy_load_decompositions _vmap_increment_nesting _add_batch_dim _remove_batch_dim "
    "_vmap_decrement_nesting";
constexpr const char* mismatch = "the archive is damaged: its calls of vmap do not match";

}  // namespace

bool VmapLowerer::takes(std::string_view target) {
  return target.starts_with(prefix) &&
         std::ranges::count(split_words(calls), target.substr(prefix.size())) != 0;
}

// Each call that names a level is for the innermost one.
Results VmapLowerer::lower(const FxNode& node, const Scope& scope) {
  const auto input = [&](size_t index) -> const Argument& {
    require(index < node.inputs.size(), "{}", mismatch);
    return node.inputs[index].value;
  };
  const std::string_view call = std::string_view(node.target).substr(prefix.size());
  if (call == "_add_batch_dim")  // (tensor, axis, level)
    return add_batch_axis(scope.tensor(input(0)), static_cast<int>(input(1).integer));
  if (call == "_remove_batch_dim")  // (tensor, level, size, axis)
    return remove_batch_axis(scope.tensor(input(0)), static_cast<int>(input(3).integer));
  if (call == "_vmap_increment_nesting") levels_.push_back({ops::Vectorizer(scope.size(input(0)))});
  if (call == "_vmap_decrement_nesting") {
    require(is_open(), "{}", mismatch);
    levels_.pop_back();
  }
  return {};
}

VmapLowerer::Level& VmapLowerer::innermost() {
  require(is_open(), "{}", mismatch);
  return levels_.back();
}

Results VmapLowerer::add_batch_axis(const Tensor& batch, int axis) {
  Level& level = innermost();
  const Tensor element(level.vectorizer.stand_in(ops::move_axis(batch.read(), axis, 0)));
  level.inputs.push_back({{batch, batch.read()}, {element, element.read()}});
  return element;
}

Results VmapLowerer::remove_batch_axis(const Tensor& element, int axis) {
  Level& level = innermost();
  const Tensor result(ops::move_axis(level.vectorizer.batch_of(element.read()), 0, axis));
  for (const auto& [batch, stand_in] : level.inputs) {
    if (element.aliases(stand_in.tensor)) aliases_.insert(aliases_.end(), {batch, {result, result.read()}});
  }
  return result;
}

void VmapLowerer::check_writes() {
  bool is_written = false;
  const auto check = [&](WatchedTensor& one) {
    const ops::Value now = one.tensor.read();
    is_written |= std::exchange(one.value, now) != now;
  };
  std::ranges::for_each(aliases_, check);
  for (Level& level : levels_) {
    for (auto& [batch, stand_in] : level.inputs) {
      check(batch);
      check(stand_in);
    }
  }
  require(!is_written,
          "it writes to an argument of vmap, or to a result that is a view of one; clone that first");
}

}  // namespace wootz::pt2
