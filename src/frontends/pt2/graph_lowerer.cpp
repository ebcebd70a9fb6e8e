#include "frontends/pt2/graph_lowerer.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/overloaded.hpp"
#include "compiler/ops/shape.hpp"
#include "frontends/pt2/advice.hpp"
#include "frontends/pt2/autocast.hpp"
#include "frontends/pt2/complex.hpp"
#include "frontends/pt2/source.hpp"
#include "frontends/pt2/strides.hpp"

namespace wootz::pt2 {
namespace {

using Kind = Argument::Kind;

constexpr std::string_view cond = "higher_order.cond";
constexpr std::string_view while_loop = "higher_order.while_loop";
constexpr std::string_view scan = "higher_order.scan";
constexpr std::string_view map = "higher_order.map_impl";
constexpr std::string_view no_grad_region = "higher_order.wrap_with_set_grad_enabled";
constexpr std::string_view autocast_region = "higher_order.wrap_with_autocast";

bool is_supported(std::string_view target) {
  return target == cond || target == while_loop || target == scan || target == map ||
         target == no_grad_region || target == autocast_region || VmapLowerer::takes(target) ||
         find_lowering(target).lowering != nullptr;
}

template <class Visit>
void for_each_name(const Argument& argument, const Visit& visit) {
  if (!argument.name.empty()) visit(argument.name);
  for (const Argument& item : argument.items) for_each_name(item, visit);
}

// For a complex tensor, its real part.
const Entry* find_operand(const std::string& name, const Scope& scope) {
  auto found = scope.entries.find(name);
  if (found == scope.entries.end()) found = scope.entries.find(part_name(name, Part::real));
  return found == scope.entries.end() ? nullptr : &found->second;
}

bool has_operands(const FxNode& node, const Scope& scope) {
  bool all = true;
  for (const NamedArgument& input : node.inputs) {
    for_each_name(input.value,
                  [&](const std::string& name) { all = all && find_operand(name, scope) != nullptr; });
  }
  return all;
}

std::vector<AliasSet*> operand_sets(const FxNode& node, const Scope& scope) {
  std::vector<AliasSet*> sets;
  for (const NamedArgument& input : node.inputs) {
    for_each_name(input.value, [&](const std::string& name) {
      const Tensor* tensor = std::get_if<Tensor>(find_operand(name, scope));
      if (tensor != nullptr && tensor->alias_set() != nullptr) sets.push_back(tensor->alias_set());
    });
  }
  return sets;
}

// Gives an alias set to a tensor that has none yet, whose strides may follow those of `causes`.
void track(Entry& entry, AliasSets* sets, const std::vector<AliasSet*>& causes) {
  const Tensor* tensor = std::get_if<Tensor>(&entry);
  if (sets == nullptr || tensor == nullptr || tensor->alias_set() != nullptr) return;
  const bool has_one_layout = tensor->rank() - std::ranges::count(tensor->shape(), 1) < 2;
  entry = tensor->in(has_one_layout ? sets->add() : sets->add(causes));
}

// `tensor`, with its sizes written as PyTorch wrote them, so that both algebras keep agreeing.
Tensor conform(const Tensor& tensor, const ir::Type& recorded) {
  const ir::Type ours{tensor.dtype(), tensor.shape()};
  if (ours == recorded) return tensor;
  bool possible = ours.dtype == recorded.dtype && ours.shape.size() == recorded.shape.size();
  for (size_t axis = 0; possible && axis < ours.shape.size(); ++axis) {
    possible = ir::equal(ours.shape[axis], recorded.shape[axis]) != 0;
  }
  require(possible, "Wootz computes {} where the export recorded {}", ours, recorded);
  for (size_t axis = 0; axis < ours.shape.size(); ++axis) {
    tensor.builder().guard_equal(ours.shape[axis], recorded.shape[axis], "a size and its exported formula");
  }
  return tensor.with_layout({recorded.shape, tensor.layout().access}).as_input(tensor.input_name());
}

}  // namespace

TextViewSet used_names(const FxGraph& graph) {
  TextViewSet used;
  const auto use = [&](const std::string& name) { used.emplace(name); };
  for (const FxNode& node : graph.nodes) {
    for (const NamedArgument& input : node.inputs) for_each_name(input.value, use);
  }
  for (const Argument& output : graph.outputs) for_each_name(output, use);
  return used;
}

void GraphLowerer::lower(Scope& scope) {
  lower_nodes(scope);
  refuse_new_layouts(scope);
  builder_->set_origin(ir::Origin::none);
  if (refusals_.empty()) return;
  std::string list;
  for (const auto& [text, count] : refusals_) {
    list += "\n  " + text + (count > 1 ? fmt::format(" ({} times)", count) : "");
  }
  for (const std::string_view& advice : advice_)
    list += fmt::format("{}{}", &advice == advice_.data() ? '\n' : ' ', advice);
  fail("the model cannot be compiled because of {}:{}",
       refusals_.size() == 1 ? "this operation" : fmt::format("these {} operations", refusals_.size()), list);
}

void GraphLowerer::lower_nodes(Scope& scope) {
  std::optional<TextViewSet> used;  // Few graphs need it.
  const ir::Origin caller = builder_->origin();
  // The operands of a loop or a branch arrive as new tensors, with the strides that they had outside.
  const std::vector<AliasSet*> outer_sets = operand_sets_;
  for (auto& [name, entry] : scope.entries) {
    const Tensor* tensor = std::get_if<Tensor>(&entry);
    if (alias_sets_ != nullptr && tensor != nullptr && tensor->alias_set() == nullptr)
      entry = tensor->in(alias_sets_->add(outer_sets));
  }
  for (const FxNode& node : scope.graph.nodes) {
    const ir::Origin origin = add_source(builder_->provenance(), node, caller);
    builder_->set_origin(origin);
    // What only depends on a refused operation is not itself a problem.
    if (!refusals_.empty() && is_supported(node.target) && !has_operands(node, scope)) continue;
    try {
      operand_sets_ = operand_sets(node, scope);
      Results results = lower_node(node, scope);
      vmap_.check_writes();
      if (!follows_operand_strides(node)) operand_sets_.clear();
      for (Entry& entry : results.entries) track(entry, alias_sets_, operand_sets_);
      define_results(node, results, used, scope);
    } catch (const Error& error) {
      builder_->set_origin(origin);
      refuse(error.what());
      define_placeholders(node, scope);
    } catch (const AlreadyRefused&) {
      define_placeholders(node, scope);
    }
  }
  operand_sets_ = outer_sets;
}

Results GraphLowerer::lower_node(const FxNode& node, const Scope& scope) {
  if (node.target == no_grad_region) return lower_region(node, scope, 1);
  if (node.target == autocast_region) return lower_autocast_region(node, scope);
  if (has_complex_tensor(node, scope.graph)) return lower_complex(node, scope);
  if (node.target == cond) return lower_cond(node, scope);
  if (node.target == while_loop) return lower_while_loop(node, scope);
  if (node.target == scan || node.target == map) return lower_scan(node, scope, node.target == scan);
  if (VmapLowerer::takes(node.target)) return vmap_.lower(node, scope);
  const Match match = find_lowering(node.target);
  if (match.lowering == nullptr) refuse_operator(node, scope, "not supported");
  for (const Argument& output : node.outputs) {
    if (output.kind != Kind::tensor) continue;
    const std::string& unsupported = scope.meta(output.name).unsupported;
    require(unsupported.empty(), "{} tensors are not supported", unsupported);
  }

  if (match.form == Match::Form::with_out) return lower_with_out(node, scope, match);
  if (match.form == Match::Form::foreach) return lower_foreach(node, scope, match);

  const std::optional<Scope> cast = autocast_devices_.empty() ? std::nullopt : autocast_operands(node, scope);
  AtenCall call(node, cast ? *cast : scope, symbols_, *builder_, match.in_place);
  Results results = match.lowering->lower(call);
  const Tensor* result = results.entries.empty() ? nullptr : std::get_if<Tensor>(results.entries.data());
  if (match.in_place && result != nullptr) {
    const Tensor& self = call.tensor("self");
    if (!result->aliases(self)) self.write(result->read());
    results = result->aliases(self) ? viewed_in_place(call, *result) : self;
  }
  call.require_all_read();
  return results;
}

// An in-place view, such as transpose_, changes no element. Later nodes use its result in place of `self`.
Tensor GraphLowerer::viewed_in_place(AtenCall& call, const Tensor& view) {
  const Tensor& self = call.tensor("self");
  if (!same_layout(call.meta("self"), call.result_meta())) {
    if (self.alias_set() != nullptr) self.alias_set()->note_change_of_shape();
    if (!self.input_name().empty())
      new_layouts_[self.input_name()] = {&call.result_meta(), builder_->origin()};
  }
  return view.as_input(self.input_name());
}

// A call writes only elements, so a change that is not undone would never reach the caller or the next call.
void GraphLowerer::refuse_new_layouts(const Scope& scope) {
  for (const auto& [name, layout] : new_layouts_) {
    if (same_layout(scope.meta(std::string(name)), *layout.meta)) continue;
    builder_->set_origin(layout.origin);
    refuse(fmt::format("it changes the shape or strides of {}, which outlives the call; take a view instead",
                       escaped(name)));
  }
}

void GraphLowerer::define_results(const FxNode& node, const Results& results,
                                  std::optional<TextViewSet>& used, Scope& scope) {
  auto entry = results.entries.begin();
  for (uint32_t i = 0; i < node.outputs.size(); ++i) {
    const Argument& output = node.outputs[i];
    const bool is_tensor = output.kind == Kind::tensor;
    const int count = is_tensor && scope.meta(output.name).is_complex ? 2 : 1;
    if (results.entries.end() - entry < count) {
      if (!used) used = used_names(scope.graph);
      require(!used->contains(output.name), "its result {} is not supported", i);
      continue;
    }
    count == 2 ? define_complex(output, entry[0], entry[1], scope) : define(output, *entry, scope);
    if (is_tensor && count == 1 && !vmap_.is_open()) builder_->record_result(i, scope.tensor(output).read());
    entry += count;
  }
}

void GraphLowerer::define(const Argument& output, const Entry& entry, Scope& scope) {
  if (output.kind != Kind::tensor) {
    const auto recorded = scope.graph.numbers.find(output.name);
    if (output.kind == Kind::integer && recorded != scope.graph.numbers.end()) {
      std::visit(Overloaded{[&](const Tensor& number) { symbols_.learn(recorded->second, number.read()); },
                            [&](const ir::Size& size) { symbols_.learn(recorded->second, size); }},
                 entry);
    }
    scope.entries.insert_or_assign(output.name, entry);
    return;
  }
  const Tensor* result = std::get_if<Tensor>(&entry);
  if (result == nullptr) fail("it gives a number where the export recorded a tensor");
  const TensorMeta& meta = scope.meta(output.name);
  for (size_t axis = 0; axis < std::min(meta.sizes.size(), result->shape().size()); ++axis)
    symbols_.learn(meta.sizes[axis], result->shape()[axis]);
  const Tensor tensor = conform(*result, symbols_.type(meta));
  for (const ir::Size& extent : tensor.shape()) {
    if (extent.range().min < 0)
      builder_->guard(ir::less_equal(0, extent), fmt::format("the size {} is not negative", extent));
  }
  tensor.record_strides(meta);
  tensor.read();  // Now, so that a view belongs to its own source line and not to its first user's.
  scope.entries.insert_or_assign(output.name, tensor);
}

// Stands in for the results of a refused operation, so that its users can be checked too.
void GraphLowerer::define_placeholders(const FxNode& node, Scope& scope) {
  for (const Argument& output : node.outputs) {
    try {
      const ir::Type type = symbols_.type(scope.meta(output.name));
      define(output, Tensor(builder_->undefined(type)), scope);
    } catch (const Error&) {
      continue;  // Its users are then skipped.
    }
  }
}

void GraphLowerer::refuse_operator(const FxNode& node, const Scope& scope, std::string_view reason) {
  const std::string_view advice = advice_for(node, scope.graph);
  if (std::ranges::count(advice_, advice) == 0) advice_.push_back(advice);
  fail("{}", reason);
}

void GraphLowerer::refuse(std::string_view reason) {
  const ir::Provenance& provenance = builder_->provenance();
  const ir::SourceOp& source = provenance.sources()[provenance.main_source(builder_->origin()).value_or(0)];
  const std::string location = provenance.location(source);
  std::string text = fmt::format("{} {} {}: {}", escaped(source.target), location.empty() ? "in node" : "at",
                                 escaped(location.empty() ? source.name : location), reason);
  const auto [found, added] = refusal_index_.try_emplace(text, refusals_.size());
  // Their source lines are mostly inside the library that quantised them.
  if (is_quantized(source.target) && !source.module.empty())
    text += fmt::format(", first in the layer {}", escaped(source.module));
  if (added) refusals_.push_back({std::move(text)});
  ++refusals_[found->second].count;
  ++refusal_count_;
}

}  // namespace wootz::pt2
