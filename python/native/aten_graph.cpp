#include "aten_graph.hpp"

#include <algorithm>
#include <utility>

#include "api/open/model_file.hpp"
#include "base/tensor_view.hpp"
#include "compiler/precision_options.hpp"
#include "frontends/pt2/import.hpp"
#include "frontends/pt2/lowering.hpp"

namespace wootz::python {
namespace {

AddressRange range_of(const Bytes& bytes) {
  const auto begin = reinterpret_cast<intptr_t>(bytes.data());
  return {begin, begin + static_cast<intptr_t>(bytes.size())};
}

// Packing has copied most of the caller's tensors. The others must not change with the caller's either.
void copy_borrowed(std::vector<Bytes>& weights, const std::map<std::string, Array>& borrowed) {
  for (Bytes& weight : weights) {
    const AddressRange range = range_of(weight);
    const auto holds_it = [&](const auto& named) { return range_of(named.second.bytes).overlaps(range); };
    if (std::ranges::any_of(borrowed, holds_it)) weight = Bytes::copy_of(weight.text());
  }
}

}  // namespace

runtime::Program compile_aten_graph(std::string_view json, const std::map<std::string, Array>& weights,
                                    compiler::Options options) {
  if (options.progress) options.progress("importing");
  ir::Module module;
  module.entries.push_back(pt2::import_graph(json, weights));
  module.entries[0].name = api::default_entry_name;
  // After a graph break, the other modules are in other graphs.
  std::erase_if(options.keep_wide,
                [&](const std::string& name) { return !compiler::matches_a_module(name, module); });
  runtime::Program program = compiler::compile(std::move(module), options).program;
  copy_borrowed(program.weights, weights);
  return program;
}

bool has_lowering(std::string_view target) { return pt2::find_lowering(target).lowering != nullptr; }

}  // namespace wootz::python
