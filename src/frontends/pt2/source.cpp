#include "frontends/pt2/source.hpp"

#include "compiler/ir/traceback.hpp"

namespace wootz::pt2 {
namespace {

// From "key,path,class;key,path,class", outermost first.
std::string innermost_module(std::string_view modules) {
  const std::string_view last = modules.substr(modules.rfind(';') + 1);
  const size_t start = last.find(',');
  const size_t end = last.rfind(',');
  return start == end ? "" : std::string(last.substr(start + 1, end - start - 1));
}

}  // namespace

ir::Origin add_source(ir::Provenance& provenance, const FxNode& node, ir::Origin caller) {
  const ir::Stack own = ir::parse_stack(node.stack_trace);
  const std::optional<ir::SourceId> around = own.empty() ? provenance.main_source(caller) : std::nullopt;
  const std::string module = innermost_module(node.module_stack);
  return provenance.add({.name = node.name,
                         .target = node.target,
                         .module = module,
                         .stack = around ? provenance.sources()[*around].stack : provenance.intern(own),
                         .layer = ir::outermost_list_item(module)});
}

}  // namespace wootz::pt2
