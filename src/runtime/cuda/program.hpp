#pragma once

#include <algorithm>
#include <variant>

#include "runtime/program.hpp"

// How a GPU would run each step of a program. Which steps it does run is decided as the model loads.

namespace wootz::runtime::cuda {

// One word that a command is given.
struct Argument {
  enum class Kind : uint8_t {
    buffer,   // The address of one of Entry::buffers that is not a weight.
    weight,   // The address of one of cuda::Program::weights.
    scratch,  // The address of the step's scratch memory. It has no index.
    size,     // The value of a SizeId.
  };
  Kind kind = Kind::buffer;
  uint32_t index = 0;
};

// A kernel takes an abi::CudaCall and then its arguments. Its grid and its blocks have one dimension.
struct KernelLaunch {
  uint32_t kernel = 0;  // Into cuda::Program::kernels.
  SizeId blocks = 0;    // May evaluate to 0.
  uint32_t threads = 0;
  uint32_t shared_bytes = 0;  // Beyond what the kernel declares with a size.
  std::vector<Argument> arguments;
  std::vector<Check> checks;
};

// A batch of matrices whose rows, or else whose columns, are dense. Sizes count elements.
struct Matrix {
  Argument memory;
  SizeId offset = 0;
  SizeId stride = 0;  // From one row to the next, or from one column to the next.
  SizeId batch_stride = 0;
  bool has_dense_columns = false;
};

// [rows, depth] times [depth, columns] in cuBLASLt. The sums and the result, which has dense rows, are
// float32.
struct Matmul {
  DType dtype = DType::f32;  // Of both operands.
  SizeId batch = 0;
  SizeId rows = 0;
  SizeId depth = 0;
  SizeId columns = 0;
  Matrix left;
  Matrix right;
  Matrix result;
};

using Command = std::variant<KernelLaunch, Matmul>;

struct Step {
  std::string refusal;  // Why a GPU cannot run it. Empty if it can.
  std::vector<Command> commands;
  SizeId scratch_bytes = 0;       // Shared by its commands.
  std::vector<uint32_t> results;  // Those of Entry::buffers that it writes.
  int32_t layer = -1;             // Which of the model's numbered blocks it is in, or -1.

  bool uses_blas() const {
    return std::ranges::any_of(commands,
                               [](const Command& one) { return std::holds_alternative<Matmul>(one); });
  }
};

struct Entry {
  std::vector<Step> steps;           // One for each of runtime::Entry::steps.
  std::vector<SizeId> buffer_bytes;  // One for each of runtime::Entry::buffers.
};

// A weight as the GPU holds it.
struct Weight {
  uint32_t source = 0;  // Into runtime::Program::weights.
  // If they are not zero, the source is [batch, panels, depth, 16], and the GPU gets
  // [batch, depth, panels * 16], since cuBLASLt reads no panels.
  int64_t panels = 0;
  int64_t depth = 0;
  bool has_16_bits = false;  // For each element, or else 32.

  // Of one panel at one step of depth.
  int64_t line_bytes() const { return has_16_bits ? 32 : 64; }
};

struct Kernel {
  std::string symbol;
  uint32_t unit = 0;  // Into Code::units.
};

// Every kernel for one kind of chip.
struct Code {
  int chip = 0;         // 90 for sm_90.
  bool is_ptx = false;  // Text ending in a zero byte, which the driver compiles for this chip or a later one.
  int toolkit = 0;      // The CUDA release that made it: 13000 for 13.0.
  std::vector<Bytes> units;
};

struct Program {
  std::vector<Entry> entries;  // One for each of runtime::Program::entries.
  std::vector<Kernel> kernels;
  std::vector<Weight> weights;
  std::vector<Code> code;
};

// Every code has these beside the model's own kernels, in its last unit. See
// compiler/cuda/kernels/support.hpp.
inline constexpr const char* strided_copy_symbol = "wootz_copy_strided";

// Calls visit(argument) for each argument of each command.
template <class Visit>
void for_each_argument(const Step& step, const Visit& visit) {
  for (const Command& command : step.commands) {
    if (const auto* launch = std::get_if<KernelLaunch>(&command)) {
      for (const Argument& argument : launch->arguments) visit(argument);
    } else if (const auto* matmul = std::get_if<Matmul>(&command)) {
      for (const Matrix* matrix : {&matmul->left, &matmul->right, &matmul->result}) visit(matrix->memory);
    }
  }
}

}  // namespace wootz::runtime::cuda
