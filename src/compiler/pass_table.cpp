#include "compiler/pass_table.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/nearest.hpp"
#include "base/overloaded.hpp"
#include "compiler/cpu/pipeline.hpp"
#include "compiler/cuda/pipeline.hpp"
#include "compiler/ir/loop.hpp"
#include "compiler/ir/verifier.hpp"

namespace wootz::compiler {
namespace {

using passes::cpu_passes;
using passes::cuda_passes;
using passes::shared_passes;

std::vector<Pass> in_sequence(std::initializer_list<PassTable> tables) {
  std::vector<Pass> passes;
  for (const PassTable table : tables) passes.insert(passes.end(), table.begin(), table.end());
  return passes;
}

// In the table, or else in another device's.
const Pass& find_pass(PassTable table, std::string_view name) {
  std::vector<std::string_view> names;
  for (const PassTable passes : {table, all_passes()}) {
    for (const Pass& pass : passes) {
      if (pass.name == name) return pass;
      names.push_back(pass.name);
    }
  }
  fail("there is no pass '{}'; did you mean '{}'? 'wootz opt --list' shows them all", escaped(name),
       nearest(name, names));
}

size_t passes_done(PassTable table, const ir::Module& module) {
  if (module.stage.empty()) return 0;
  const Pass& last = find_pass(table, module.stage);
  return has_pass(table, last.name) ? &last - table.data() + 1 : count_shared(table);
}

bool answers_to(const Pass& pass, std::string_view name) {
  return pass.name.starts_with(name) && (pass.name.size() == name.size() || pass.name[name.size()] == '.');
}

}  // namespace

std::optional<ir::Graph> run_outside_loops(const Pass& pass, const ir::Graph& graph,
                                           const passes::PassContext& context) {
  return std::visit(Overloaded{[&](Pass::Plain plain) { return plain(graph); },
                               [&](Pass::InContext in_context) { return in_context(graph, context); }},
                    pass.run);
}

std::optional<ir::Graph> run(const Pass& pass, const ir::Graph& graph, const passes::PassContext& context) {
  std::optional<ir::Graph> result = run_outside_loops(pass, graph, context);
  const auto latest = [&]() -> const ir::Graph& { return result ? *result : graph; };
  for (const ir::NodeId id : latest().forwards()) {
    const auto* loop = latest()[id].as<ir::Loop>();
    std::optional<ir::Graph> body =
        loop == nullptr ? std::nullopt
                        : run(pass, *loop->body, {.module = context.module, .precision = context.precision});
    if (!body) continue;
    if (!result) result = graph;
    std::get<ir::Loop>(result->nodes[id].op).body = std::make_shared<const ir::Graph>(std::move(*body));
  }
  return result;
}

void check_guarantee(const Pass& pass, const ir::Graph& graph) {
  if (pass.guarantee != nullptr) ir::for_each_graph(graph, pass.guarantee);
}

PassTable standard_pass_table(Device device) {
  static const std::vector<Pass> for_cpu = in_sequence({shared_passes, cpu_passes});
  static const std::vector<Pass> for_gpu = in_sequence({shared_passes, cuda_passes});
  return device == Device::cpu ? for_cpu : for_gpu;
}

PassTable all_passes() {
  static const std::vector<Pass> passes = in_sequence({shared_passes, cpu_passes, cuda_passes});
  return passes;
}

bool has_pass(PassTable table, std::string_view name) {
  return std::ranges::count(table, name, &Pass::name) > 0;
}

size_t count_shared(PassTable passes) {
  size_t count = passes.size();
  while (count > 0 && !has_pass(shared_passes, passes[count - 1].name)) --count;
  return count;
}

std::vector<Pass> remaining_passes(PassTable table, const ir::Module& module,
                                   const std::vector<std::string>& skipped) {
  const PassTable rest = table.subspan(passes_done(table, module));
  std::vector<Pass> passes(rest.begin(), rest.end());
  for (const std::string& name : skipped) {
    require(std::ranges::count(all_passes(), name, &Pass::pipeline) == 0,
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
  const PassTable done = table.first(passes_done(table, module));
  for (const ir::Graph& entry : module.entries) {
    ir::for_each_graph(entry, [&](const ir::Graph& graph) {
      for (const Pass& pass : done) {
        try {
          if (pass.guarantee != nullptr) pass.guarantee(graph);
        } catch (const Error& error) {
          fail("invalid graph '{}': {}. That cannot be after the pass {}", escaped(entry.name), error.what(),
               pass.name);
        }
      }
    });
  }
}

}  // namespace wootz::compiler
