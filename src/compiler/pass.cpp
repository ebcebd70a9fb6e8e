#include "compiler/pass.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/nearest.hpp"
#include "base/overloaded.hpp"
#include "compiler/ir/loop.hpp"
#include "compiler/ir/verifier.hpp"
#include "compiler/ops/control_flow.hpp"
#include "compiler/pipeline.hpp"

namespace wootz::compiler {
namespace {

const Pass& find_pass(PassTable table, std::string_view name) {
  const auto found = std::ranges::find(table, name, &Pass::name);
  if (found != table.end()) return *found;
  std::vector<std::string_view> names;
  for (const Pass& pass : table) names.push_back(pass.name);
  fail("there is no pass '{}'; did you mean '{}'? 'wootz opt --list' shows them all", escaped(name),
       nearest(name, names));
}

size_t passes_done(PassTable table, const ir::Module& module) {
  return module.stage.empty() ? 0 : &find_pass(table, module.stage) - table.data() + 1;
}

bool answers_to(const Pass& pass, std::string_view name) {
  return pass.name == name || pass.name.substr(0, pass.name.find('.')) == name;
}

}  // namespace

std::optional<ir::Graph> run(const Pass& pass, const ir::Graph& graph, const ir::Module& module) {
  std::optional<ir::Graph> result =
      std::visit(Overloaded{[&](GraphPass alone) { return alone(graph); },
                            [&](ModulePass among_others) { return among_others(graph, module); }},
                 pass.run);
  const auto latest = [&]() -> const ir::Graph& { return result ? *result : graph; };
  for (const ir::NodeId id : latest().forwards()) {
    const auto* loop = latest()[id].as<ir::Loop>();
    std::optional<ir::Graph> body = loop == nullptr ? std::nullopt : run(pass, *loop->body, module);
    if (!body) continue;
    if (!result) result = graph;
    std::get<ir::Loop>(result->nodes[id].op).body = std::make_shared<const ir::Graph>(std::move(*body));
  }
  return result;
}

void check_guarantee(const Pass& pass, const ir::Graph& graph) {
  if (pass.guarantee != nullptr) ir::for_each_graph(graph, pass.guarantee);
}

PassTable standard_pass_table() { return standard_passes; }

std::vector<Pass> remaining_passes(PassTable table, const ir::Module& module,
                                   const std::vector<std::string>& skipped) {
  const PassTable rest = table.subspan(passes_done(table, module));
  std::vector<Pass> passes(rest.begin(), rest.end());
  for (const std::string& name : skipped) {
    require(std::ranges::count(table, name, &Pass::pipeline) == 0,
            "{} is a whole pipeline; name the passes to skip, which 'wootz opt --list' shows", name);
    require(find_pass(table, name).guarantee == nullptr,
            "the pass {} cannot be skipped, as code generation needs it", name);
    std::erase_if(passes,
                  [&](const Pass& pass) { return answers_to(pass, name) && pass.guarantee == nullptr; });
  }
  return passes;
}

void verify_stage(PassTable table, const ir::Module& module) {
  ir::verify(module);
  for (const Pass& pass : table.first(passes_done(table, module))) {
    for (const ir::Graph& graph : module.entries) {
      try {
        check_guarantee(pass, graph);
      } catch (const Error& error) {
        fail("invalid graph '{}': {}. That cannot be after the pass {}", escaped(graph.name), error.what(),
             pass.name);
      }
    }
  }
}

}  // namespace wootz::compiler
