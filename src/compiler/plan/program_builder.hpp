#pragma once

#include <map>

#include "base/text_map.hpp"
#include "compiler/codegen/generated_kernel.hpp"
#include "compiler/fusion/kernel_shape.hpp"
#include "compiler/passes/by_content.hpp"
#include "compiler/plan/buffers.hpp"
#include "compiler/plan/source_table.hpp"

namespace wootz::passes {
class PendingWeights;
}

namespace wootz::plan {

// A kernel at its place in an entry point.
struct CpuStep {
  fusion::Kernel fused;
  codegen::GeneratedKernel kernel;
  uint32_t symbol = 0;        // Into Program::kernels.
  std::vector<CpuStep> body;  // Of a loop.
};

// An entry point as the CPU runs it. A GPU's plan may still add sizes and states to it.
struct CpuPlan {
  const ir::Graph& graph;
  SourceTable sources;
  SizeTable sizes;
  std::vector<StepMemory> memory;  // For each step.
  Buffers buffers;
  runtime::Entry entry;  // Without its sizes and buffers.

  runtime::Entry finish() &&;
};

// Gathers entry points into a program, with one copy of what they share.
class ProgramBuilder {
 public:
  explicit ProgramBuilder(const passes::PendingWeights* pending = nullptr) : pending_(pending) {}

  // The graph has been through all of the CPU's passes, and the steps are in order.
  CpuPlan plan(const ir::Graph& graph, const std::vector<CpuStep>& steps);
  void add_entry(CpuPlan plan) { program_.entries.push_back(std::move(plan).finish()); }
  // An entry point with no steps, for a graph at any stage.
  void add_signature(const ir::Graph& graph);

  // Weights with equal bytes get one number.
  uint32_t weight(const Bytes& bytes);
  // Throws Error if another entry point has state of this name but of another type or initial value.
  uint32_t state(const ir::State& state);

  // Without its kernels and code.
  runtime::Program finish() && { return std::move(program_); }

 private:
  // Where the source operations of a graph start in the program's list.
  uint32_t first_source(const ir::Provenance& provenance);

  const passes::PendingWeights* pending_;
  runtime::Program program_;
  TextMap<uint32_t, std::string_view> small_weights_;
  std::map<std::string_view, uint32_t, passes::ByContent> large_weights_;
  std::map<const std::byte*, uint32_t> placeholders_;
  std::map<std::string, uint32_t> states_;
  std::map<const ir::Provenance*, uint32_t> first_sources_;
};

// A program that cannot run, but says what each entry point takes and gives.
runtime::Program signatures_of(const ir::Module& module);

}  // namespace wootz::plan
