#pragma once

#include <functional>
#include <map>
#include <tuple>

#include "compiler/plan/buffers.hpp"
#include "runtime/cuda/program.hpp"

namespace wootz::plan {

// Gathers the CUDA form of each step. Where the steps run is decided as the model loads.
class CudaBuilder {
 public:
  using SourceOf = std::function<int32_t(ir::Origin)>;

  // Every launch has a CUDA step.
  void add_entry(const ir::Graph& graph, const std::vector<CpuStep>& launches, const Buffers& buffers,
                 SizeTable& sizes, const SourceOf& source_of);

  // Without its kernels and code.
  runtime::cuda::Program finish() && { return std::move(program_); }

 private:
  class CommandBuilder;

  uint32_t weight(const runtime::cuda::Weight& weight);
  int32_t layer_of(std::string_view module);

  runtime::cuda::Program program_;
  std::map<std::tuple<uint32_t, int64_t, int64_t, bool>, uint32_t> weights_;
  std::map<std::string, int32_t> layers_;
};

}  // namespace wootz::plan
