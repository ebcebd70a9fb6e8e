#pragma once

#include <map>

#include "compiler/cuda/generated_step.hpp"
#include "compiler/ir/kernel_shape.hpp"

namespace wootz::plan {

// A kernel at its place in an entry point.
struct CpuStep {
  ir::Kernel fused;
  uint32_t symbol = 0;  // Into Program::kernels.
  codegen::GeneratedKernel kernel;
  codegen::cuda::GeneratedStep on_gpu;  // Only if the program is for a GPU too.
  std::vector<CpuStep> body;            // Of a loop.
};

class CudaBuilder;

// Gathers entry points into a program, with one copy of what they share.
class ProgramBuilder {
 public:
  // `cuda`, if there is one, is given each entry point too.
  explicit ProgramBuilder(CudaBuilder* cuda = nullptr) : cuda_(cuda) {}

  // The graph has been through every pass, and the launches are in order.
  void add_entry(const ir::Graph& graph, const std::vector<CpuStep>& launches);

  // Weights with equal bytes get one number.
  uint32_t weight(const Bytes& bytes);
  // Throws Error if another entry point has state of this name but of another type or initial value.
  uint32_t state(const ir::State& state);

  // Without its kernels and code.
  runtime::Program finish() && { return std::move(program_); }

 private:
  // Weights that differ do so early, so this reads less of them than a hash would.
  struct ByContent {
    bool operator()(std::string_view a, std::string_view b) const {
      return a.size() != b.size() ? a.size() < b.size() : a.data() != b.data() && a < b;
    }
  };

  runtime::Entry make_entry(const ir::Graph& graph, const std::vector<CpuStep>& launches, CudaBuilder* cuda);
  // Where the source operations of a graph start in the program's list.
  uint32_t first_source(const ir::Provenance& provenance);

  CudaBuilder* cuda_;
  runtime::Program program_;
  std::map<std::string_view, uint32_t, ByContent> weights_;
  std::map<std::string, uint32_t> states_;
  std::map<const ir::Provenance*, uint32_t> first_sources_;
};

}  // namespace wootz::plan
