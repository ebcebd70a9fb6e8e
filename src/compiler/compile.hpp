#pragma once

#include "compiler/codegen/kernel_set.hpp"
#include "compiler/log.hpp"
#include "compiler/options.hpp"
#include "compiler/plan/cuda_builder.hpp"

namespace wootz::compiler {

// How the steps of a program came about.
struct Lowering {
  ir::Module module;                              // After the CPU's last pass.
  std::vector<std::vector<plan::CpuStep>> steps;  // For each entry point.
  // The same for a GPU, or empty.
  ir::Module cuda_module;
  std::vector<std::vector<plan::CudaStep>> cuda_steps;
};

struct Compiled {
  runtime::Program program;
  // The generated translation units, the same for every target.
  std::vector<std::string> units;
  size_t compiled_units = 0;  // How many the disk cache did not have.
  Lowering lowering;
  Log log;
  codegen::KernelSet kernels;  // What the units were made from.
  // The same for a GPU, or empty.
  std::vector<std::string> cuda_units;
  codegen::KernelSet cuda_kernels;
};

// Carries on from the stage that the module is at.
Compiled compile(ir::Module module, const Options& options = {},
                 std::vector<runtime::Attachment> attachments = {});

// Runs just these passes, in this order. The module's stage follows, so that a compile can carry on from it.
Log run_passes(ir::Module& module, const std::vector<Pass>& passes, const Options& options);

// Drops source paths, module names and the text of messages. The checks and the operations' numbers stay.
// Kernels get new symbols, so the program loses its code until add_targets() builds it again.
void strip(Compiled& compiled);

// Without repeats, and without the features that no kernel uses.
std::vector<runtime::Target> useful_targets(const Compiled& compiled,
                                            const std::vector<runtime::Target>& targets);

// Builds code for those of the options' targets and chips that the program lacks, as saving a model that ran
// here does. It can have chips only if it was compiled with some.
void add_targets(Compiled& compiled, const Options& options);

}  // namespace wootz::compiler
