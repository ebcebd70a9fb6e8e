#pragma once

#include "runtime/cuda/blas.hpp"
#include "runtime/cuda/kernel_abi.hpp"
#include "runtime/cuda/model.hpp"

namespace wootz::runtime::cuda {

// What the commands of a call work on.
struct Bindings {
  std::span<const int64_t> sizes;
  std::span<void* const> buffers;
  void* scratch = nullptr;
  abi::CudaFault* fault = nullptr;
};

// The commands of one split, with their arguments in place. Its methods need a current GPU.
class Launcher {
 public:
  // `blas` may be null if the split has no Matmul.
  Launcher(const Model& model, const Entry& entry, StepRange steps, const Blas* blas);

  void bind(const Bindings& bindings);

  // From the second time with the same bindings, the whole split is one CUDA graph. It is recorded on
  // `own_stream`, since the caller's may be one that cannot be captured.
  void enqueue(StreamHandle stream, StreamHandle own_stream);
  void enqueue_step(size_t step, StreamHandle stream);

  bool has_checks() const { return has_checks_; }
  // What a fault of any split of the entry point means.
  static const Check& check_of(const Entry& entry, const abi::CudaFault& fault);

 private:
  struct BoundLaunch {
    const KernelLaunch* launch = nullptr;
    abi::CudaCall call{};
    int64_t blocks = 0;
    std::vector<int64_t> words;
  };
  struct BoundProduct {
    const Matmul* matmul = nullptr;
    BoundMatmul product;
    std::shared_ptr<const Blas::Plan> plan;  // Null if the product is empty.
  };

  void* address_of(const Argument& argument, const Bindings& bindings) const;
  void bind(BoundLaunch& bound, const Bindings& bindings) const;
  void bind(BoundProduct& bound, const Bindings& bindings) const;
  void enqueue(BoundLaunch& bound, StreamHandle stream);
  void enqueue(const BoundProduct& bound, StreamHandle stream) const;
  void enqueue_commands(size_t first, size_t end, StreamHandle stream);

  const Model& model_;
  const Blas* blas_;
  size_t first_step_;
  bool has_checks_ = false;
  std::vector<std::variant<BoundLaunch, BoundProduct>> commands_;
  std::vector<size_t> first_commands_;  // For each step, and then the end.
  std::vector<void*> parameters_;       // Of the launch being made.
  bool has_run_ = false;                // Since the last bind().
  Graph graph_;
};

}  // namespace wootz::runtime::cuda
