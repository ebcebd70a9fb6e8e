#include "frontends/pt2/complex.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/split.hpp"
#include "frontends/pt2/graph_lowerer.hpp"

namespace wootz::pt2 {
namespace {

constexpr std::string_view linear_operators =
    "alias detach clone contiguous lift_fresh resolve_conj view _unsafe_view reshape flatten unflatten "
    "squeeze "
    "unsqueeze permute transpose swapdims swapaxes t mT numpy_T movedim moveaxis expand broadcast_to slice "
    "select narrow split split_with_sizes chunk unbind unfold cat concat stack flip roll repeat index gather "
    "index_select slice_scatter select_scatter pad constant_pad_nd fft_fftshift fft_ifftshift neg sum mean "
    "cumsum";

bool names_complex(const Argument& argument, const FxGraph& graph) {
  const auto found = graph.tensors.find(argument.name);
  return found != graph.tensors.end() && found->second.is_complex;
}

bool has_complex(const Argument& argument, const FxGraph& graph) {
  return names_complex(argument, graph) ||
         std::ranges::any_of(argument.items, [&](const Argument& item) { return has_complex(item, graph); });
}

void take_part(Argument& argument, const FxGraph& graph, Part part) {
  if (names_complex(argument, graph)) argument.name = part_name(argument.name, part);
  for (Argument& item : argument.items) take_part(item, graph, part);
}

}  // namespace

bool has_complex_tensor(const FxNode& node, const FxGraph& graph) {
  const auto has = [&](const Argument& argument) { return has_complex(argument, graph); };
  return std::ranges::any_of(node.outputs, has) ||
         std::ranges::any_of(node.inputs, has, &NamedArgument::value);
}

FxNode on_part(FxNode node, const FxGraph& graph, Part part) {
  for (NamedArgument& input : node.inputs) take_part(input.value, graph, part);
  for (Argument& output : node.outputs) take_part(output, graph, part);
  return node;
}

std::vector<Argument> with_parts(const std::vector<Argument>& arguments, const FxGraph& graph) {
  std::vector<Argument> parts;
  for (const Argument& argument : arguments) {
    take_part(parts.emplace_back(argument), graph, Part::real);
    if (names_complex(argument, graph)) take_part(parts.emplace_back(argument), graph, Part::imag);
  }
  return parts;
}

bool works_on_each_part(const FxNode& node, const FxGraph& graph) {
  const auto is_one = [&](const Argument& argument) { return names_complex(argument, graph); };
  // A real tensor, or padding other than zeros, must not go into the imaginary part.
  const auto suits = [&](const NamedArgument& input) {
    const auto& [name, value] = input;
    if (name == "value")
      return value.name.empty() && value.integer == 0 && value.real == 0 && value.imag == 0;
    if (name == "tensors") return std::ranges::all_of(value.items, is_one);
    return name == "self" || name == "src" ? is_one(value) : !has_complex(value, graph);
  };
  const std::vector<std::string_view> words = split_words(node.target, '.');
  return words.size() == 3 && words[0] == "aten" && words[2] != "dtype" &&
         std::ranges::count(split_words(linear_operators), words[1]) != 0 &&
         std::ranges::all_of(node.outputs, is_one) && std::ranges::all_of(node.inputs, suits);
}

bool is_complex(AtenCall& c, AtenCall::Name name) { return names_complex(c.argument(name), c.scope().graph); }

const Tensor& part_of(AtenCall& c, AtenCall::Name name, Part part) {
  require(is_complex(c, name), "`{}` must be complex", name);
  return c.scope().tensor({.name = part_name(c.argument(name).name, part)});
}

ops::Complex complex_tensor(AtenCall& c, const Argument& tensor, DType dtype) {
  const auto read = [&](const std::string& name) {
    return convert(c.scope().tensor({.name = name}).read(), dtype);
  };
  if (names_complex(tensor, c.scope().graph))
    return {read(part_name(tensor.name, Part::real)), read(part_name(tensor.name, Part::imag))};
  return ops::with_no_imaginary_part(read(tensor.name));
}

ops::Complex complex_value(AtenCall& c, AtenCall::Name name, DType dtype) {
  const Argument& given = c.argument(name);
  if (given.kind == Argument::Kind::tensor) return complex_tensor(c, given, dtype);
  if (given.kind != Argument::Kind::complex) return ops::with_no_imaginary_part(c.value_as(name, dtype));
  return {c.builder().fill({dtype}, given.real), c.builder().fill({dtype}, given.imag)};
}

Results GraphLowerer::lower_complex(const FxNode& node, const Scope& scope) {
  if (node.target == "aten._assert_tensor_metadata.default")
    return {};  // It has been traced with that dtype.
  if (node.target.starts_with("aten.sym_size") || node.target.starts_with("aten.sym_numel"))
    return lower_node(on_part(node, scope.graph, Part::real), scope);
  Results results;
  if (works_on_each_part(node, scope.graph)) {
    const Results real = lower_node(on_part(node, scope.graph, Part::real), scope);
    const Results imag = lower_node(on_part(node, scope.graph, Part::imag), scope);
    for (size_t i = 0; i < real.entries.size(); ++i)
      results.entries.insert(results.entries.end(), {real.entries[i], imag.entries[i]});
    return results;
  }

  const Match match = find_complex_lowering(node.target);
  if (match.lowering == nullptr) refuse_operator(node, scope, "not supported for complex tensors");
  AtenCall call(node, scope, symbols_, *builder_, match.in_place);
  results = match.lowering->lower(call);
  call.require_all_read();
  if (!match.in_place) return results;
  require(results.entries.size() == 2, "it is not supported in place for complex tensors");
  for (const Part part : {Part::real, Part::imag}) {
    Entry& entry = results.entries[static_cast<size_t>(part)];
    part_of(call, "self", part).write(std::get<Tensor>(entry).read());
    entry = part_of(call, "self", part);
  }
  return results;
}

void GraphLowerer::define_complex(const Argument& output, const Entry& real, const Entry& imag,
                                  Scope& scope) {
  // PyTorch interleaves the parts, so its strides cannot address the storage of either.
  static const TensorMeta within_a_larger_storage{.storage_offset = {.value = 1}};
  for (const auto& [part, entry] : {std::pair{Part::real, real}, std::pair{Part::imag, imag}}) {
    if (const auto* tensor = std::get_if<Tensor>(&entry)) tensor->record_strides(within_a_larger_storage);
    define({.kind = output.kind, .name = part_name(output.name, part)}, entry, scope);
  }
}

}  // namespace wootz::pt2
