#include "aten_graph.hpp"

#include <utility>

#include "api/open/model_file.hpp"
#include "compiler/precision_options.hpp"
#include "frontends/pt2/import.hpp"
#include "frontends/pt2/lowering.hpp"

namespace wootz::python {

runtime::Program compile_aten_graph(std::string_view json, std::map<std::string, Array> weights,
                                    compiler::Options options) {
  if (options.progress) options.progress("importing");
  for (auto& [name, weight] : weights) weight.bytes = Bytes::copy_of(weight.bytes.text());
  ir::Module module;
  // The graph becomes the copies' only owner, so each is freed once it is packed.
  module.entries.push_back(pt2::import_graph(json, std::exchange(weights, {})));
  module.entries[0].name = api::default_entry_name;
  // After a graph break, the other modules are in other graphs.
  std::erase_if(options.keep_wide,
                [&](const std::string& name) { return !compiler::matches_a_module(name, module); });
  return compiler::compile(std::move(module), options).program;
}

bool has_lowering(std::string_view target) { return pt2::find_lowering(target).lowering != nullptr; }

}  // namespace wootz::python
