#include "compiler/compile.hpp"

#include <algorithm>
#include <chrono>

#include "base/error.hpp"
#include "codegen/cpu/generate.hpp"
#include "codegen/cpu/kernel_set.hpp"
#include "codegen/toolchain.hpp"
#include "compiler/pipeline.hpp"
#include "ir/verifier.hpp"
#include "plan/program_builder.hpp"

namespace wootz::compiler {
namespace {

template <class Work>
void run_phase(std::string_view name, Compiled& compiled, const Options& options, const Work& work) {
  if (options.progress) options.progress(name);
  const auto start = std::chrono::steady_clock::now();
  work();
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  compiled.phases.push_back({std::string(name), elapsed.count()});
}

void run_pass(const Pass& pass, ir::Graph& graph) {
  graph = pass.run(graph);
  try {
    ir::verify(graph);
  } catch (const Error& error) {
    fail(
        "internal error: the pass {} made a wrong graph: {}. This is a bug in Wootz; please report it with "
        "the model",
        pass.name, error.what());
  }
}

std::vector<plan::Launch> generate_kernels(const ir::Graph& graph, codegen::cpu::KernelSet& kernels) {
  std::vector<plan::Launch> launches;
  for (ir::Kernel& kernel : ir::kernels_of(graph)) {
    codegen::GeneratedKernel generated = codegen::cpu::generate(graph, kernel);
    const uint32_t symbol = kernels.add(generated);
    launches.push_back({symbol, std::move(generated), std::move(kernel.members)});
  }
  return launches;
}

}  // namespace

Compiled compile(ir::Module module, const Options& options) {
  ir::verify(module);
  Compiled compiled;
  for (const Pass& pass : pipeline) {
    run_phase(pass.name, compiled, options, [&] {
      for (ir::Graph& graph : module.entries) run_pass(pass, graph);
    });
  }
  run_phase("generate-code", compiled, options, [&] {
    codegen::cpu::KernelSet kernels;
    plan::ProgramBuilder program;
    for (const ir::Graph& graph : module.entries) program.add_entry(graph, generate_kernels(graph, kernels));
    compiled.program = std::move(program).finish();
    compiled.program.kernels = kernels.symbols();
    compiled.units = kernels.units();
  });
  add_targets(compiled, options);
  return compiled;
}

void add_targets(Compiled& compiled, const Options& options) {
  std::vector<runtime::Code>& code = compiled.program.code;
  std::vector<runtime::Target> missing;
  for (const runtime::Target target :
       options.targets.empty() ? std::vector{runtime::native_target()} : options.targets) {
    if (std::ranges::count(code, target, &runtime::Code::target) + std::ranges::count(missing, target) == 0) {
      missing.push_back(target);
    }
  }
  if (missing.empty() || compiled.units.empty()) return;

  run_phase("compile-kernels", compiled, options, [&] {
    const auto progress = [&](size_t done, size_t total) {
      if (options.progress) options.progress(fmt::format("compiling kernels ({} of {})", done, total));
    };
    const codegen::Libraries libraries =
        codegen::build_libraries(compiled.units, missing, {.compiler = options.cxx, .progress = progress});
    for (size_t i = 0; i < missing.size(); ++i) code.push_back({missing[i], libraries.shared_objects[i]});
    compiled.compiled_units += libraries.compiled_units;
  });
}

}  // namespace wootz::compiler
