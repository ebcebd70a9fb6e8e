#pragma once

#include <array>
#include <bit>
#include <unordered_map>

#include "base/hash.hpp"
#include "frontends/trace/overlap.hpp"
#include "frontends/trace/pin.hpp"
#include "frontends/trace/push.hpp"
#include "frontends/trace/signature.hpp"
#include "frontends/trace/watch.hpp"
#include "runtime/device_request.hpp"

namespace wootz::trace {

using Operands = std::span<const Tensor* const>;

// What a trace did, and to which tensors.
class Recording {
 public:
  struct Input : Hold {
    NodeIndex node = 0;
    NodeIndex elements = 0;  // The node itself if the tensor is contiguous, or else a view of it.
    size_t first_size = 0;
    int64_t lead = 0;  // How far the tensor's first element lies into the node's memory.
  };
  struct Result : Hold {
    NodeIndex node = 0;
  };

  // Forgets everything, but keeps its memory. Tensors that it was to compute are discarded.
  void reset() noexcept;
  void begin(TraceId id) { id_ = id; }
  // Promises that this thread will reset it, and make no handle of it. It can then pin its tensors.
  void stay_on_thread() { pinner_ = this_thread_tag(); }
  bool stays_on_thread() const { return pinner_ != nullptr; }
  // Zero between traces.
  TraceId id() const { return id_; }

  // The operands must have passed check_usable().
  Tensor add(const Operation& operation, Operands operands, Dims attributes, Dims sizes, DType dtype,
             Dims shape, const SourceLine& line);
  // The same for a result like `type`, whose dtype is the only attribute.
  template <size_t count>
  Tensor add_map(const Operation& operation, std::array<const Tensor*, count> operands, const Body& type,
                 const SourceLine& line);
  void add_assignment(const Tensor& target, const Tensor& source, const SourceLine& line);
  // An input with no memory, for a trace that will be saved and not run.
  Tensor add_placeholder(DType dtype, Dims shape, const SourceLine& line);
  // Makes `view` follow `whole` when that is rebound.
  void note_view(Body& view, const Tensor& whole, const SourceLine& line);
  // The node that has a tensor's elements, which is added if need be.
  NodeIndex node_of(const Tensor& tensor, const SourceLine& line) {
    const Body& body = Body::of(tensor);
    if (body.trace != id_) return node_of_input(tensor, line);
    return body.base.defined() ? node_of_view(tensor, line) : body.node;
  }

  // The GPU that its tensors are on, if any is on one. It runs there, and leaves its results there.
  int tensors_gpu() const { return tensors_gpu_; }
  // Adding an input does this. Throws Error if the trace has a tensor on another GPU.
  void note_gpu(const Tensor& tensor, const SourceLine& line);
  // Once it has all its tensors. Throws Error if they are on another GPU than the one asked for.
  void run_on(const runtime::DeviceRequest& request);
  // Throws Error for int8.
  void narrow_to(Precision precision);

  // It is told of each use of a tensor.
  Watch& watch() { return watch_; }

  // Whether the trace writes to memory that this tensor may share.
  bool writes_to(const Body& body) const;

  // Lets go of the results that the caller has let go of. The rest are the outputs.
  void choose_outputs();
  // Works out arguments(), and how they overlap. Call it again after changing inputs().
  void gather_arguments();

  const Signature& signature() const { return signature_; }
  // Equal for equal structures, within one process.
  uint64_t structure_hash() const { return hash_combine(0, nodes_hash_); }
  // One for each node.
  std::span<const SourceLine> lines() const { return lines_; }
  std::span<Input> inputs() { return inputs_; }
  std::span<const Input> inputs() const { return inputs_; }
  std::span<Result> results() { return results_; }
  // Where the memory of each input starts, or of each set that overlaps, in the order of the nodes.
  std::span<void* const> arguments() const { return arguments_; }
  bool arguments_are_aligned() const { return misalignment_ == 0; }
  // The same with their types.
  void describe_arguments(std::vector<TensorView>& views) const;

 private:
  Node& append(const Operation& operation, Node::Kind kind, DType dtype, Dims sizes, const SourceLine& line);
  // Makes a new tensor stand for the last node.
  void await(const Tensor& fresh);
  NodeIndex last_node() const { return static_cast<NodeIndex>(lines_.size() - 1); }
  Tensor add_result(const Operation& operation, size_t operand_count, size_t attribute_count, Dims sizes,
                    DType dtype, Dims shape, const SourceLine& line);
  NodeIndex node_of_input(const Tensor& tensor, const SourceLine& line);
  NodeIndex node_of_view(const Tensor& tensor, const SourceLine& line);
  // If it gives null, the caller must add it.
  const Input* find_input(const Body& body);
  void add_strided_nodes(Input& input, const SourceLine& line);
  const Input& input_of(const Tensor& tensor, const SourceLine& line);
  const Input& add_input(const Tensor& tensor, const SourceLine& line);
  NodeIndex add_view(NodeIndex memory, const Body& body, int64_t offset, const SourceLine& line);
  Dims shape_of(const Input& input) const;
  void merge_overlapping_arguments();

  TraceId id_ = 0;
  ThreadTag pinner_ = nullptr;
  int tensors_gpu_ = no_gpu;
  Signature signature_;
  size_t node_sizes_ = 0;  // How many of the signature's sizes are its nodes'.
  uint64_t nodes_hash_ = 0;
  bool writes_input_ = false;
  std::vector<SourceLine> lines_;
  std::vector<Input> inputs_;
  std::unordered_map<const Body*, size_t> later_inputs_;  // A search is quicker for the first few.
  std::vector<Result> results_;
  std::vector<int64_t> operand_nodes_;
  std::vector<Extent> extents_;
  OverlapFinder overlap_finder_;
  Watch watch_;
  std::vector<void*> arguments_;
  intptr_t misalignment_ = 0;
};

// What follows runs for every operation of every call, so it is inline.

[[gnu::always_inline]] inline void append_to(std::vector<int64_t>& list, Dims values) {
  for (const int64_t value : values) push(list, value);
}

// Nodes are filled in where they lie. Copying one that was just written field by field would stall the CPU.
[[gnu::always_inline]] inline Node& Recording::append(const Operation& operation, Node::Kind kind,
                                                      DType dtype, Dims sizes, const SourceLine& line) {
  append_to(signature_.sizes, sizes);
  node_sizes_ += sizes.size();
  nodes_hash_ = std::rotl(nodes_hash_, 7) + reinterpret_cast<uintptr_t>(operation.name) + sizes.size() +
                static_cast<uint64_t>(dtype);
  push(lines_, line.file, line.line);
  Node& node = push(signature_.nodes);
  node.operation.name = operation.name;
  node.operation.lower = operation.lower;
  node.kind = kind;
  node.dtype = dtype;
  node.size_count = static_cast<uint16_t>(sizes.size());
  return node;
}

[[gnu::always_inline]] inline void Recording::await(const Tensor& fresh) {
  Body& body = Body::of(fresh);
  body.state = Body::State::pending;
  body.trace = id_;
  body.node = last_node();
  Result& result = push(results_);
  result.take(fresh, pinner_);
  result.node = body.node;
}

[[gnu::always_inline]] inline Tensor Recording::add_result(const Operation& operation, size_t operand_count,
                                                           size_t attribute_count, Dims sizes, DType dtype,
                                                           Dims shape, const SourceLine& line) {
  Node& node = append(operation, Node::Kind::compute, dtype, sizes, line);
  node.operand_count = static_cast<uint32_t>(operand_count);
  node.attribute_count = static_cast<uint16_t>(attribute_count);
  Tensor result = Body::make(dtype, shape);
  await(result);
  return result;
}

template <size_t count>
[[gnu::always_inline]] inline Tensor Recording::add_map(const Operation& operation,
                                                        std::array<const Tensor*, count> operands,
                                                        const Body& type, const SourceLine& line) {
  std::array<NodeIndex, count> nodes;
#pragma GCC unroll 2
  for (size_t i = 0; i < count; ++i) nodes[i] = node_of(*operands[i], line);
#pragma GCC unroll 2
  for (const NodeIndex node : nodes) push(signature_.words, node);
  push(signature_.words, static_cast<int64_t>(type.dtype));
  return add_result(operation, count, 1, {}, type.dtype, type.shape, line);
}

}  // namespace wootz::trace
