#include "compiler/compile.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "compiler/cpu/generate.hpp"
#include "compiler/cuda/generate.hpp"
#include "compiler/cuda/join_kernels.hpp"
#include "compiler/package_precision.hpp"
#include "compiler/runner.hpp"
#include "compiler/toolchain/cuda/toolchain.hpp"

namespace wootz::compiler {
namespace {

// The CPU's passes run as if there were no GPU. The GPU's start from a copy made after the shared ones.
void lower(Runner& runner, Lowering& lowering, const Options& options) {
  const std::vector<Pass> for_cpu = remaining_passes(options.passes, lowering.module, options.skipped_passes);
  const std::vector<Pass> for_gpu =
      remaining_passes(options.cuda_passes, lowering.module, options.skipped_passes);
  require(options.precision == Precision::none ||
              has_pass(remaining_passes(options.passes, lowering.module, {}), "narrow-precision"),
          "a precision cannot apply to IR that has been through the pass {}; start from an earlier stage",
          escaped(lowering.module.stage));
  runner.run_passes(std::span(for_cpu).first(count_shared(for_cpu)));
  if (!options.cuda_chips.empty()) lowering.cuda_module = lowering.module;
  runner.run_passes(std::span(for_cpu).subspan(count_shared(for_cpu)));
  if (!options.cuda_chips.empty()) {
    runner.turn_to_gpu(lowering.cuda_module);
    runner.run_passes(std::span(for_gpu).subspan(count_shared(for_gpu)));
  }
  runner.verify_lowered();
}

std::vector<plan::CpuStep> generate_cpu_steps(const ir::Graph& graph, codegen::KernelSet& kernels) {
  std::vector<plan::CpuStep> steps;
  std::vector<fusion::Kernel> all = fusion::kernels_of(graph);
  steps.reserve(all.size());
  for (fusion::Kernel& fused : all) {
    plan::CpuStep& step = steps.emplace_back(plan::CpuStep{std::move(fused)});
    step.kernel = codegen::cpu::generate(graph, step.fused);
    step.symbol = kernels.take(step.kernel);
    if (const auto* loop = graph[step.fused.members.back()].as<ir::Loop>())
      step.body = generate_cpu_steps(*loop->body, kernels);
  }
  return steps;
}

std::vector<plan::CudaStep> generate_cuda_steps(const ir::Graph& graph, codegen::KernelSet& kernels) {
  bool measures = false;
  for (const ir::NodeId id : graph.forwards()) measures = measures || graph[id].is<ir::Measure>();
  std::vector<plan::CudaStep> steps;
  for (fusion::Kernel& fused : codegen::cuda::join_kernels(graph)) {
    plan::CudaStep& step = steps.emplace_back(plan::CudaStep{std::move(fused)});
    if (graph[step.fused.members.back()].is<ir::Loop>()) {
      step.generated.refusal = "loops and branches run there";
    } else if (measures) {
      step.generated.refusal = "its entry point has sizes that depend on data";
    } else {
      step.generated = codegen::cuda::generate(graph, step.fused, kernels);
    }
  }
  return steps;
}

void generate_code(Compiled& compiled) {
  Lowering& lowering = compiled.lowering;
  for (const ir::Graph& graph : lowering.module.entries)
    lowering.steps.push_back(generate_cpu_steps(graph, compiled.kernels));
  compiled.units = codegen::cpu::units_of(compiled.kernels);
  for (const ir::Graph& graph : lowering.cuda_module.entries)
    lowering.cuda_steps.push_back(generate_cuda_steps(graph, compiled.cuda_kernels));
  if (!lowering.cuda_steps.empty()) compiled.cuda_units = codegen::cuda::units_of(compiled.cuda_kernels);
}

void set_cuda_program(Compiled& compiled, runtime::cuda::Program on_gpu) {
  on_gpu.kernels.clear();
  for (std::string& symbol : compiled.cuda_kernels.symbols())
    on_gpu.kernels.push_back({std::move(symbol), compiled.cuda_kernels.unit_of(on_gpu.kernels.size())});
  compiled.program.cuda = std::make_shared<const runtime::cuda::Program>(std::move(on_gpu));
}

void plan_memory(Compiled& compiled, const Options& options) {
  const Lowering& lowering = compiled.lowering;
  const bool for_gpu = !lowering.cuda_steps.empty();
  plan::ProgramBuilder program(options.pending_weights);
  plan::CudaBuilder on_gpu(program);
  for (size_t i = 0; i < lowering.steps.size(); ++i) {
    plan::CpuPlan on_cpu = program.plan(lowering.module.entries[i], lowering.steps[i]);
    if (for_gpu) on_gpu.add_entry(lowering.cuda_module.entries[i], lowering.cuda_steps[i], on_cpu);
    program.add_entry(std::move(on_cpu));
  }
  compiled.program = std::move(program).finish();
  compiled.program.kernels = compiled.kernels.symbols();
  if (for_gpu) set_cuda_program(compiled, std::move(on_gpu).finish());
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
  toolchain::cuda::Modules modules =
      toolchain::cuda::build_modules(compiled.cuda_units, chips, {.progress = progress});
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

Compiled compile(ir::Module module, const Options& options, std::vector<runtime::Attachment> attachments) {
  const bool for_gpu = !options.cuda_chips.empty();
  Compiled compiled{.lowering = {std::move(module)}};
  Runner runner(compiled.lowering.module, options);
  lower(runner, compiled.lowering, options);
  runner.run_phase("generate-code", [&] { generate_code(compiled); });
  runner.run_phase("plan-memory", [&] { plan_memory(compiled, options); });
  compiled.program.attachments = std::move(attachments);
  attach_precision(compiled.program, options.precision);
  if (options.strip) strip(compiled);
  if (DumpFolder* dumps = runner.dumps();
      dumps != nullptr && !compiled.units.empty() && !options.source_only) {
    dumps->add_kernels(
        toolchain::recipe_for(compiled.units, missing_targets(compiled, options), {.compiler = options.cxx}));
  }
  if (DumpFolder* dumps = runner.dumps(); dumps != nullptr && for_gpu)
    dumps->add_cuda_kernels(compiled.cuda_units, options.cuda_chips);
  if (!options.source_only) runner.run_phase("compile-kernels", [&] { add_targets(compiled, options); });

  compiled.log = std::move(runner).finish();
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
  const toolchain::Libraries libraries =
      toolchain::build_libraries(compiled.units, missing, {.compiler = options.cxx, .progress = progress});
  for (size_t i = 0; i < missing.size(); ++i)
    compiled.program.code.push_back({missing[i], libraries.shared_objects[i]});
  compiled.compiled_units += libraries.compiled_units;
}

}  // namespace wootz::compiler
