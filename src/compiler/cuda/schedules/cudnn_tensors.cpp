#include "compiler/cuda/schedules/cudnn_tensors.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "compiler/cuda/schedules/dense_product.hpp"
#include "compiler/ir/access.hpp"
#include "runtime/cuda/kernel_abi.hpp"

namespace wootz::codegen::cuda {

using namespace ir;
using runtime::cuda::CudnnPointwise;

namespace {

bool is_aligned_for_cudnn(const Size& elements, DType dtype) {
  return exact_quotient(elements * byte_size(dtype), abi::cuda_alignment).has_value();
}

// Follows a step's operations back from one of them to its leader.
class ChainReader {
 public:
  ChainReader(const Graph& graph, const fusion::Kernel& fused, DType narrow)
      : graph_(graph), fused_(fused), narrow_(narrow), shape_(graph[fused.shape.leader()].type.shape) {
    from_leader_.insert(fused.shape.leader());
    for (const NodeId member : fused.members) {
      if (std::ranges::any_of(graph[member].operands, [&](NodeId id) { return is_from_leader(id); }))
        from_leader_.insert(member);
    }
  }

  std::optional<CudnnEpilogue> read(NodeId last) {
    epilogue_ = {last};
    is_rounded_later_ = true;
    if (!from_leader_.contains(last)) return std::nullopt;
    for (NodeId id = last; id != fused_.shape.leader();) {
      const std::optional<NodeId> before = read_step(graph_[id]);
      if (!before || count_reads(graph_, fused_, *before) != 1 ||
          std::ranges::count(fused_.results, *before) > 0)
        return std::nullopt;
      id = *before;
    }
    std::ranges::reverse(epilogue_.steps);
    std::ranges::reverse(epilogue_.operands);
    return epilogue_;
  }

 private:
  bool is_known(DType dtype) const { return dtype == DType::f32 || dtype == narrow_; }
  bool is_from_leader(NodeId id) const { return from_leader_.contains(source_of(graph_, id)); }
  bool is_member(NodeId id) const { return std::ranges::count(fused_.members, source_of(graph_, id)) > 0; }
  bool keeps_order(NodeId id) const {
    return !graph_[id].is<View>() || is_reshape(graph_[id], graph_[source_of(graph_, id)]);
  }

  // Gives the member before it in the chain.
  std::optional<NodeId> read_step(const Node& node) {
    const OperandIds& operands = node.operands;
    if (!node.is<Pointwise>() || !is_known(node.type.dtype) ||
        std::ranges::count_if(operands, [&](NodeId id) { return is_from_leader(id); }) != 1)
      return std::nullopt;
    const size_t chained = is_from_leader(operands[0]) ? 0 : 1;
    if (operands.size() > 2 || !keeps_order(operands[chained])) return std::nullopt;
    const NodeId other = operands[operands.size() - 1 - chained];
    const Fill* const fill = graph_[other].as<Fill>();

    if (node.is(ScalarOp::convert) || node.is(ScalarOp::copy)) {
      if (node.type.dtype != DType::f32 && !std::exchange(is_rounded_later_, true))
        epilogue_.steps.push_back(CudnnPointwise::round);
    } else if (node.is(ScalarOp::max) && fill != nullptr && fill->value == Scalar{}) {
      epilogue_.steps.push_back(CudnnPointwise::relu);
    } else if (node.is(ScalarOp::add) || node.is(ScalarOp::mul) || (node.is(ScalarOp::sub) && chained == 0)) {
      if (!read_operand(other)) return std::nullopt;
      epilogue_.steps.push_back(node.is(ScalarOp::add)   ? CudnnPointwise::add
                                : node.is(ScalarOp::mul) ? CudnnPointwise::multiply
                                                         : CudnnPointwise::subtract);
      is_rounded_later_ = false;
    } else {
      return std::nullopt;
    }
    return source_of(graph_, operands[chained]);
  }

  // One value for each element or for each channel, which the step may widen.
  bool read_operand(NodeId id) {
    if (is_member(id)) {
      const Node& widening = graph_[source_of(graph_, id)];
      if (!keeps_order(id) || !widening.is(ScalarOp::convert) || is_member(widening.operands[0]))
        return false;
      id = widening.operands[0];
    }
    const Node& node = graph_[id];
    const Access access = access_of(node);
    const NodeId memory = source_of(graph_, id);
    if (is_literal(graph_[memory]) || !is_known(node.type.dtype) ||
        !is_aligned_for_cudnn(access.offset, node.type.dtype))
      return false;
    const bool is_whole = is_dense(node.type.shape, access.strides);
    if (!is_whole && coalesce(node.type.shape, access.strides) != coalesce(shape_, {0, 0, 0, 1}))
      return false;
    epilogue_.operands.push_back(
        dense_tensor(memory, node.type.dtype, access.offset, is_whole ? shape_ : Shape{1, 1, 1, shape_[3]}));
    return true;
  }

  const Graph& graph_;
  const fusion::Kernel& fused_;
  DType narrow_;
  Shape shape_;
  std::set<NodeId> from_leader_;
  // With at most a ReLU in between, which gives the same before rounding as after it.
  bool is_rounded_later_ = true;
  CudnnEpilogue epilogue_;
};

}  // namespace

std::optional<CudnnTensor> cudnn_tensor_of(const Graph& graph, NodeId id, const Shape& shape) {
  const Node& node = graph[id];
  const Access access = access_of(node);
  CudnnTensor tensor = {source_of(graph, id), node.type.dtype, access.offset};
  Size packed = 1;  // The stride that an axis of extent 1 gets, since cuDNN judges a layout by all of them.
  for (size_t axis = 4; axis-- > 0;) {
    tensor.shape[axis] = shape[axis];
    tensor.strides[axis] = tensor.shape[axis] == 1 ? packed : access.strides[axis];
    if (tensor.strides[axis] == 0 || tensor.strides[axis].range().min < 0) return std::nullopt;
    packed = tensor.shape[axis] * tensor.strides[axis];
  }
  const bool suits = tensor.strides[3] == 1 && is_aligned_for_cudnn(tensor.offset, tensor.dtype) &&
                     !is_literal(graph[tensor.memory]);
  return suits ? std::optional(tensor) : std::nullopt;
}

bool has_aligned_rows(const CudnnTensor& tensor) {
  return std::all_of(tensor.strides.begin(), tensor.strides.end() - 1,
                     [&](const Size& stride) { return is_aligned_for_cudnn(stride, tensor.dtype); });
}

CudnnTensor dense_tensor(NodeId memory, DType dtype, const Size& offset, const Shape& shape) {
  CudnnTensor tensor = {memory, dtype, offset};
  std::ranges::copy(shape, tensor.shape.begin());
  std::ranges::copy(dense_strides(shape), tensor.strides.begin());
  return tensor;
}

CudnnTensor with_axes(const CudnnTensor& tensor, const std::array<int, 4>& order) {
  CudnnTensor permuted = tensor;
  for (size_t axis = 0; axis < 4; ++axis) {
    permuted.shape[axis] = tensor.shape[order[axis]];
    permuted.strides[axis] = tensor.strides[order[axis]];
  }
  return permuted;
}

CudnnEpilogue find_cudnn_epilogue(const Graph& graph, const fusion::Kernel& fused, DType narrow,
                                  bool may_compute) {
  ChainReader reader(graph, fused, narrow);
  for (auto last = fused.members.rbegin(); is_half(narrow) && last != fused.members.rend(); ++last) {
    const std::optional<CudnnEpilogue> found =
        graph[*last].type.dtype == narrow ? reader.read(*last) : std::nullopt;
    if (found && (may_compute || found->steps.empty())) return *found;
  }
  return {fused.shape.leader()};
}

}  // namespace wootz::codegen::cuda
