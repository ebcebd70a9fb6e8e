#include "compiler/compile.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "compiler/cpu/generate.hpp"
#include "compiler/cuda/generate.hpp"
#include "compiler/plan/cuda_builder.hpp"
#include "compiler/runner.hpp"
#include "compiler/toolchain/cuda/toolchain.hpp"

namespace wootz::compiler {
namespace {

std::vector<plan::CpuStep> generate_kernels(const ir::Graph& graph, bool for_gpu, Compiled& compiled) {
  std::vector<ir::Kernel> kernels = ir::kernels_of(graph);
  const bool measures = std::ranges::any_of(
      kernels, [&](const ir::Kernel& kernel) { return graph[kernel.members.back()].is<ir::Measure>(); });
  std::vector<plan::CpuStep> launches;
  for (ir::Kernel& kernel : kernels) {
    plan::CpuStep& launch =
        launches.emplace_back(plan::CpuStep{.kernel = codegen::cpu::generate(graph, kernel)});
    launch.symbol = compiled.kernels.take(launch.kernel);
    if (const auto* loop = graph[kernel.members.back()].as<ir::Loop>()) {
      launch.body = generate_kernels(*loop->body, false, compiled);
      launch.on_gpu.refusal = "loops and branches run there";
    } else if (measures) {
      launch.on_gpu.refusal = "its entry point has sizes that depend on data";
    } else if (for_gpu) {
      launch.on_gpu = codegen::cuda::generate(graph, kernel, compiled.cuda_kernels);
    }
    launch.fused = std::move(kernel);
  }
  return launches;
}

void set_cuda_program(Compiled& compiled, runtime::cuda::Program on_gpu) {
  on_gpu.kernels.clear();
  for (std::string& symbol : compiled.cuda_kernels.symbols())
    on_gpu.kernels.push_back({std::move(symbol), compiled.cuda_kernels.unit_of(on_gpu.kernels.size())});
  compiled.program.cuda = std::make_shared<const runtime::cuda::Program>(std::move(on_gpu));
}

void strip_messages(runtime::Entry& entry) {
  for (runtime::Guard& guard : entry.guards) guard.text.clear();
  for (runtime::Step& step : entry.steps) {
    for (runtime::Check& check : step.checks) check.text.clear();
  }
}

void strip_cuda(Compiled& compiled) {
  compiled.cuda_kernels.strip();
  compiled.cuda_units = codegen::cuda::units_of(compiled.cuda_kernels);
  runtime::cuda::Program on_gpu = *compiled.program.cuda;
  on_gpu.code.clear();
  for (runtime::cuda::Entry& entry : on_gpu.entries) {
    for (runtime::cuda::Step& step : entry.steps) {
      for (runtime::cuda::Command& command : step.commands) {
        auto* launch = std::get_if<runtime::cuda::KernelLaunch>(&command);
        if (launch == nullptr) continue;
        for (runtime::Check& check : launch->checks) check.text.clear();
      }
    }
  }
  set_cuda_program(compiled, std::move(on_gpu));
}

void add_chips(Compiled& compiled, const Options& options) {
  if (compiled.cuda_units.empty()) return;
  std::vector<int> chips = options.cuda_chips;
  for (const runtime::cuda::Code& code : compiled.program.cuda->code) std::erase(chips, code.chip);
  if (chips.empty()) return;
  // Those that it has come from the cache, and the PTX may change.
  for (const runtime::cuda::Code& code : compiled.program.cuda->code) chips.push_back(code.chip);
  const auto progress = [&](size_t done, size_t total) {
    if (options.progress) options.progress(fmt::format("compiling CUDA kernels ({} of {})", done, total));
  };
  codegen::cuda::Modules modules =
      codegen::cuda::build_modules(compiled.cuda_units, chips, {.progress = progress});
  runtime::cuda::Program on_gpu = *compiled.program.cuda;
  on_gpu.code = std::move(modules.code);
  compiled.program.cuda = std::make_shared<const runtime::cuda::Program>(std::move(on_gpu));
  compiled.compiled_units += modules.compiled_units;
}

std::vector<runtime::Target> missing_targets(const Compiled& compiled, const Options& options) {
  std::vector<runtime::Target> missing = useful_targets(
      compiled, options.targets.empty() ? std::vector{runtime::native_target()} : options.targets);
  for (const runtime::Code& code : compiled.program.code) std::erase(missing, code.target);
  return missing;
}

}  // namespace

std::vector<Pass> passes_for(const ir::Module& module, const Options& options) {
  std::vector<Pass> passes = remaining_passes(options.passes, module, options.skipped_passes);
  // Both devices read the same weights, and a GPU has no kernel for that form of them.
  if (!options.cuda_chips.empty())
    std::erase_if(passes, [](const Pass& pass) { return pass.name == "winograd"; });
  return passes;
}

Compiled compile(ir::Module module, const Options& options, std::vector<runtime::Attachment> attachments) {
  const bool for_gpu = !options.cuda_chips.empty();
  const std::vector<Pass> passes = passes_for(module, options);
  Compiled compiled;
  Runner runner(module, options);
  runner.run_passes(passes);
  runner.verify_lowered();

  std::vector<std::vector<plan::CpuStep>>& launches = compiled.lowering.launches;
  runner.run_phase("generate-code", [&] {
    for (const ir::Graph& graph : module.entries)
      launches.push_back(generate_kernels(graph, for_gpu, compiled));
    compiled.units = codegen::cpu::units_of(compiled.kernels);
    if (for_gpu) compiled.cuda_units = codegen::cuda::units_of(compiled.cuda_kernels);
  });
  runner.run_phase("plan-memory", [&] {
    plan::CudaBuilder on_gpu;
    plan::ProgramBuilder program(for_gpu ? &on_gpu : nullptr);
    for (size_t i = 0; i < launches.size(); ++i) program.add_entry(module.entries[i], launches[i]);
    compiled.program = std::move(program).finish();
    compiled.program.kernels = compiled.kernels.symbols();
    compiled.program.attachments = std::move(attachments);
    if (for_gpu) set_cuda_program(compiled, std::move(on_gpu).finish());
  });
  if (options.strip) strip(compiled);
  if (DumpFolder* dumps = runner.dumps();
      dumps != nullptr && !compiled.units.empty() && !options.source_only) {
    dumps->add_kernels(
        codegen::recipe_for(compiled.units, missing_targets(compiled, options), {.compiler = options.cxx}));
  }
  if (DumpFolder* dumps = runner.dumps(); dumps != nullptr && for_gpu)
    dumps->add_cuda_kernels(compiled.cuda_units, options.cuda_chips);
  if (!options.source_only) runner.run_phase("compile-kernels", [&] { add_targets(compiled, options); });

  compiled.log = std::move(runner).finish();
  compiled.lowering.module = std::move(module);
  return compiled;
}

Log run_passes(ir::Module& module, const std::vector<Pass>& passes, const Options& options) {
  Runner runner(module, options);
  runner.run_passes(passes);
  return std::move(runner).finish();
}

void strip(Compiled& compiled) {
  runtime::Program& program = compiled.program;
  require(program.kernels.empty() || !compiled.units.empty(),
          "a loaded package cannot be stripped, since its code has names in it; compile the model again");
  compiled.kernels.strip();
  compiled.units = codegen::cpu::units_of(compiled.kernels);
  if (!compiled.cuda_units.empty()) strip_cuda(compiled);
  program.kernels = compiled.kernels.symbols();
  program.code.clear();
  for (runtime::Source& source : program.sources) source.module = source.location = "";
  std::ranges::for_each(program.entries, strip_messages);
  std::ranges::for_each(program.bodies, strip_messages);
}

std::vector<runtime::Target> useful_targets(const Compiled& compiled,
                                            const std::vector<runtime::Target>& targets) {
  std::vector<runtime::Target> useful;
  for (runtime::Target target : targets) {
    target = without_unused_features(target, compiled.kernels.features());
    if (std::ranges::count(useful, target) == 0) useful.push_back(target);
  }
  return useful;
}

void add_targets(Compiled& compiled, const Options& options) {
  add_chips(compiled, options);
  const std::vector<runtime::Target> missing = missing_targets(compiled, options);
  if (missing.empty() || compiled.units.empty()) return;
  if (options.take_outline) {
    runtime::Program outline = compiled.program;
    for (const runtime::Target target : missing) outline.code.push_back({target, {}});
    options.take_outline(std::move(outline));
  }
  const auto progress = [&](size_t done, size_t total) {
    if (options.progress) options.progress(fmt::format("compiling kernels ({} of {})", done, total));
  };
  const codegen::Libraries libraries =
      codegen::build_libraries(compiled.units, missing, {.compiler = options.cxx, .progress = progress});
  for (size_t i = 0; i < missing.size(); ++i)
    compiled.program.code.push_back({missing[i], libraries.shared_objects[i]});
  compiled.compiled_units += libraries.compiled_units;
}

}  // namespace wootz::compiler
