#include "runtime/cuda/launcher.hpp"

#include <utility>

#include "base/error.hpp"

namespace wootz::runtime::cuda {
namespace {

// Fewer are launched about as quickly one by one.
constexpr size_t commands_worth_a_graph = 4;
// A site is 1 + step * commands_per_step + command.
constexpr int64_t commands_per_step = int64_t{1} << 20;

}  // namespace

Launcher::Launcher(const Model& model, const Entry& entry, StepRange steps, const Blas* blas)
    : model_(model), blas_(blas), first_step_(steps.first) {
  for (size_t step = steps.first; step < steps.end; ++step) {
    first_commands_.push_back(commands_.size());
    int64_t site = 1 + static_cast<int64_t>(step) * commands_per_step;
    for (const Command& command : entry.steps[step].commands) {
      if (const auto* launch = std::get_if<KernelLaunch>(&command)) {
        commands_.emplace_back(
            BoundLaunch{launch, {.site = site}, 0, std::vector<int64_t>(launch->arguments.size())});
        parameters_.resize(std::max(parameters_.size(), 1 + launch->arguments.size()));
        has_checks_ |= !launch->checks.empty();
      } else {
        commands_.emplace_back(BoundProduct{&std::get<Matmul>(command)});
      }
      ++site;
    }
  }
  first_commands_.push_back(commands_.size());
}

const Check& Launcher::check_of(const Entry& entry, const abi::CudaFault& fault) {
  const Step& step = entry.steps.at((fault.site - 1) / commands_per_step);
  return std::get<KernelLaunch>(step.commands.at((fault.site - 1) % commands_per_step))
      .checks.at(fault.check);
}

void Launcher::bind(const Bindings& bindings) {
  has_run_ = false;
  graph_ = nullptr;
  for (auto& command : commands_) std::visit([&](auto& bound) { this->bind(bound, bindings); }, command);
}

void* Launcher::address_of(const Argument& argument, const Bindings& bindings) const {
  if (argument.kind == Argument::Kind::buffer) return bindings.buffers[argument.index];
  return argument.kind == Argument::Kind::weight ? model_.weight(argument.index) : bindings.scratch;
}

void Launcher::bind(BoundLaunch& bound, const Bindings& bindings) const {
  bound.call.scratch = bindings.scratch;
  bound.call.fault = bindings.fault;
  bound.blocks = bindings.sizes[bound.launch->blocks];
  require(bound.blocks <= INT32_MAX,
          "a kernel needs {} blocks, more than a GPU can launch; use smaller inputs", bound.blocks);
  for (size_t i = 0; i < bound.words.size(); ++i) {
    const Argument& argument = bound.launch->arguments[i];
    bound.words[i] = argument.kind == Argument::Kind::size
                         ? bindings.sizes[argument.index]
                         : reinterpret_cast<intptr_t>(address_of(argument, bindings));
  }
}

void Launcher::bind(BoundProduct& bound, const Bindings& bindings) const {
  const Matmul& matmul = *bound.matmul;
  const std::span<const int64_t> sizes = bindings.sizes;
  const auto matrix = [&](const Matrix& of, DType dtype) -> BoundMatmul::Matrix {
    return {static_cast<std::byte*>(address_of(of.memory, bindings)) + sizes[of.offset] * byte_size(dtype),
            sizes[of.stride], sizes[of.batch_stride], of.has_dense_columns};
  };
  bound.product = {.dtype = matmul.dtype,
                   .batch = sizes[matmul.batch],
                   .rows = sizes[matmul.rows],
                   .depth = sizes[matmul.depth],
                   .columns = sizes[matmul.columns],
                   .left = matrix(matmul.left, matmul.dtype),
                   .right = matrix(matmul.right, matmul.dtype),
                   .result = matrix(matmul.result, DType::f32)};
  const BoundMatmul& product = bound.product;
  if (product.batch == 0 || product.rows == 0 || product.columns == 0) {
    bound.plan = nullptr;
    return;
  }
  invariant(product.depth > 0, "a product that may have no depth is left to a kernel");
  blas_->prepare(product, bound.plan);
}

void Launcher::enqueue(StreamHandle stream, StreamHandle own_stream) {
  if (std::exchange(has_run_, true) && !graph_ && commands_.size() >= commands_worth_a_graph)
    graph_ = capture(model_.gpu(), own_stream, [&] { enqueue_commands(0, commands_.size(), own_stream); });
  if (!graph_) return enqueue_commands(0, commands_.size(), stream);
  check(driver().launch_graph(graph_.get(), stream), "launch a CUDA graph");
}

void Launcher::enqueue_step(size_t step, StreamHandle stream) {
  enqueue_commands(first_commands_[step - first_step_], first_commands_[step - first_step_ + 1], stream);
}

void Launcher::enqueue_commands(size_t first, size_t end, StreamHandle stream) {
  for (size_t i = first; i < end; ++i)
    std::visit([&](auto& bound) { this->enqueue(bound, stream); }, commands_[i]);
}

void Launcher::enqueue(BoundLaunch& bound, StreamHandle stream) {
  if (bound.blocks <= 0) return;
  parameters_[0] = &bound.call;
  for (size_t i = 0; i < bound.words.size(); ++i) parameters_[1 + i] = &bound.words[i];
  LaunchAttribute dependent = {programmatic_stream_serialization, {1}};
  const LaunchConfig config = {.grid = {static_cast<unsigned>(bound.blocks), 1, 1},
                               .block = {bound.launch->threads, 1, 1},
                               .shared_bytes = bound.launch->shared_bytes,
                               .stream = stream,
                               .attributes = &dependent,
                               .attribute_count = model_.launches_dependently() ? 1U : 0U};
  check(driver().launch(&config, model_.function(bound.launch->kernel), parameters_.data(), nullptr),
        "launch a kernel");
}

void Launcher::enqueue(const BoundProduct& bound, StreamHandle stream) const {
  if (bound.plan) blas_->multiply(bound.product, *bound.plan, stream);
}

}  // namespace wootz::runtime::cuda
