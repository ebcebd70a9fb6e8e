#include "frontends/trace/recording.hpp"

#include <algorithm>
#include <array>

namespace wootz::trace {
namespace {

constexpr Operation input_operation = {"input"};
constexpr Operation view_operation = {"view"};
constexpr Operation assign_operation = {"assign"};

constexpr size_t searched_inputs = 16;

}  // namespace

void Recording::reset() noexcept {
  for (const Result& result : results_) {
    Body& body = Body::of(result.tensor);
    if (body.state == Body::State::pending) body.state = Body::State::discarded;
  }
  id_ = 0;
  tensors_gpu_ = signature_.gpu = no_gpu;
  signature_.precision = Precision::none;
  signature_.nodes.clear();
  signature_.words.clear();
  signature_.sizes.clear();
  node_sizes_ = 0;
  nodes_hash_ = 0;
  writes_input_ = false;
  lines_.clear();
  for (Input& input : inputs_) input.let_go();
  inputs_.clear();
  if (!later_inputs_.empty()) later_inputs_.clear();
  for (Result& result : results_) result.let_go();
  results_.clear();
  watch_.reset();
  if (std::exchange(pinner_, nullptr) != nullptr) collect_orphans();
}

[[gnu::always_inline]] inline const Recording::Input& Recording::add_input(const Tensor& tensor,
                                                                           const SourceLine& line) {
  const Body& body = Body::of(tensor);
  if (body.root().gpu != no_gpu) note_gpu(tensor, line);
  Input& input = push(inputs_);
  input.take(tensor, pinner_);
  input.first_size = node_sizes_;
  input.elements = input.node = static_cast<NodeIndex>(lines_.size());
  if (body.contiguous) {
    append(input_operation, Node::Kind::input, body.dtype, body.shape, line);
  } else {
    add_strided_nodes(input, line);
  }
  return input;
}

[[gnu::noinline]] const Recording::Input* Recording::find_input(const Body& body) {
  for (const Input& input : std::span(inputs_).first(std::min(inputs_.size(), searched_inputs))) {
    if (&Body::of(input.tensor) == &body) return &input;
  }
  if (inputs_.size() < searched_inputs) return nullptr;
  const auto [found, added] = later_inputs_.try_emplace(&body, inputs_.size());
  return added ? nullptr : &inputs_[found->second];
}

[[gnu::always_inline]] inline const Recording::Input& Recording::input_of(const Tensor& tensor,
                                                                          const SourceLine& line) {
  const Body& body = Body::of(tensor);
  // One that it could pin and has not is new.
  const Input* known =
      body.can_be_pinned_by(pinner_) && inputs_.size() < searched_inputs ? nullptr : find_input(body);
  return known != nullptr ? *known : add_input(tensor, line);
}

Tensor Recording::add(const Operation& operation, Operands operands, Dims attributes, Dims sizes, DType dtype,
                      Dims shape, const SourceLine& line) {
  operand_nodes_.clear();
  for (const Tensor* operand : operands) push(operand_nodes_, node_of(*operand, line));
  append_to(signature_.words, operand_nodes_);
  append_to(signature_.words, attributes);
  return add_result(operation, operands.size(), attributes.size(), sizes, dtype, shape, line);
}

void Recording::add_assignment(const Tensor& target, const Tensor& source, const SourceLine& line) {
  const NodeIndex from = node_of(source, line);
  const NodeIndex to = node_of(target, line);
  append_to(signature_.words, {to, from});
  const Body& body = Body::of(target);
  append(assign_operation, Node::Kind::assign, body.dtype, {}, line).operand_count = 2;

  Node& memory = signature_.nodes[body.trace == id_ ? body.node : input_of(target, line).node];
  memory.is_written = true;
  writes_input_ |= memory.kind == Node::Kind::input;
}

Tensor Recording::add_placeholder(DType dtype, Dims shape, const SourceLine& line) {
  Tensor tensor = Body::make(dtype, shape);
  Body::of(tensor).start = nullptr;
  add_input(tensor, line);
  await(tensor);
  return tensor;
}

void Recording::note_view(Body& view, const Tensor& whole, const SourceLine& line) {
  const Body& body = Body::of(whole);
  view.node = body.trace == id_ ? body.node : input_of(whole, line).node;
  view.trace = id_;
}

NodeIndex Recording::node_of_input(const Tensor& tensor, const SourceLine& line) {
  watch_.note_use(tensor, line);
  return input_of(tensor, line).elements;
}

NodeIndex Recording::node_of_view(const Tensor& tensor, const SourceLine& line) {
  const Body& body = Body::of(tensor);
  watch_.note_use(tensor, line);
  if (signature_.nodes[body.node].kind != Node::Kind::input)
    return add_view(body.node, body, body.offset, line);
  const Input& input = *std::ranges::lower_bound(inputs_, body.node, {}, &Input::node);
  return add_view(body.node, body, body.offset - Body::of(input.tensor).offset + input.lead, line);
}

// A tensor that is not contiguous is a view of the memory from its lowest element to its highest.
[[gnu::noinline]] void Recording::add_strided_nodes(Input& input, const SourceLine& line) {
  const Body& body = Body::of(input.tensor);
  int64_t length = 1;
  for (size_t axis = 0; axis < body.shape.size(); ++axis) {
    const int64_t reach = (body.shape[axis] - 1) * body.strides[axis];
    length += std::abs(reach);
    input.lead -= std::min<int64_t>(reach, 0);
  }
  append(input_operation, Node::Kind::input, body.dtype, {length}, line);
  input.elements = add_view(input.node, body, input.lead, line);
}

NodeIndex Recording::add_view(NodeIndex memory, const Body& body, int64_t offset, const SourceLine& line) {
  const bool is_empty = body.element_count() == 0;
  signature_.words.push_back(memory);
  const size_t rank = body.shape.size();
  std::array<int64_t, 2 * max_rank + 1> sizes;
  std::ranges::copy(body.shape, sizes.begin());
  // What cannot matter is zero, so that it causes no compile.
  for (size_t axis = 0; axis < rank; ++axis)
    sizes[rank + axis] = is_empty || body.shape[axis] == 1 ? 0 : body.strides[axis];
  sizes[2 * rank] = is_empty ? 0 : offset;
  const std::span<const int64_t> used(sizes.data(), 2 * rank + 1);
  append(view_operation, Node::Kind::view, body.dtype, used, line).operand_count = 1;
  return last_node();
}

[[gnu::noinline]] void Recording::note_gpu(const Tensor& tensor, const SourceLine& line) {
  if (tensors_gpu_ != no_gpu && tensors_gpu_ != tensor.gpu()) {
    fail_at(line, "{} is on {}, but another tensor is on {}; move them to one GPU", tensor,
            device_text(tensor.gpu()), device_text(tensors_gpu_));
  }
  tensors_gpu_ = signature_.gpu = tensor.gpu();
}

void Recording::run_on(const runtime::DeviceRequest& request) {
  using Kind = runtime::DeviceRequest::Kind;
  if (request.kind == Kind::automatic) return;
  signature_.gpu = request.kind == Kind::cpu ? no_gpu : request.gpu;
  require(tensors_gpu_ == no_gpu || tensors_gpu_ == signature_.gpu,
          "a tensor is on {}, but the trace is to run on {}; move the tensor, or use the device 'auto'",
          device_text(tensors_gpu_), device_text(signature_.gpu));
}

void Recording::narrow_to(Precision precision) {
  require(precision < Precision::int8,
          "a trace takes the precision bfloat16 or float16. int8 needs constant weights, and a trace reads "
          "its tensors anew on each call; compile the model instead");
  signature_.precision = precision;
}

bool Recording::writes_to(const Body& body) const {
  return writes_input_ && std::ranges::any_of(inputs_, [&](const Input& input) {
           return signature_.nodes[input.node].is_written &&
                  may_overlap(Body::of(input.tensor).elements(), body.elements());
         });
}

void Recording::choose_outputs() {
  auto end = results_.begin();
  for (Result& result : results_) {
    if (result.is_last()) {
      result.let_go();
    } else {
      signature_.nodes[result.node].is_output = true;
      *end++ = std::move(result);
    }
  }
  results_.erase(end, results_.end());
}

Dims Recording::shape_of(const Input& input) const {
  return std::span(signature_.sizes.data() + input.first_size, signature_.nodes[input.node].size_count);
}

void Recording::gather_arguments() {
  arguments_.clear();
  intptr_t misalignment = 0;
  for (const Input& input : inputs_) {
    const Body& body = Body::of(input.tensor);
    const int64_t element = byte_size(body.dtype);
    std::byte* start = body.root().start + (body.offset - input.lead) * element;
    push(arguments_, start);
    misalignment |= reinterpret_cast<intptr_t>(start) & (element - 1);
  }
  misalignment_ = misalignment;
  if (writes_input_ && inputs_.size() > 1) merge_overlapping_arguments();
}

void Recording::describe_arguments(std::vector<TensorView>& views) const {
  views.clear();
  const int64_t* shared_length = signature_.sizes.data() + node_sizes_;
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const Node& node = signature_.nodes[inputs_[i].node];
    const Dims shape = node.overlap == 0 ? shape_of(inputs_[i]) : Dims(std::span(shared_length, 1));
    if (node.overlap == 0 || node.overlap == i + 1)
      views.push_back({node.dtype, arguments_[views.size()], shape, {}, true, inputs_[i].tensor.device()});
    if (node.overlap != 0) shared_length += 2;
  }
}

[[gnu::noinline]] void Recording::merge_overlapping_arguments() {
  extents_.clear();
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const Node& node = signature_.nodes[inputs_[i].node];
    const auto begin = reinterpret_cast<intptr_t>(arguments_[i]);
    const size_t bytes = begin == 0 ? 0 : dense_bytes({node.dtype, nullptr, shape_of(inputs_[i])});
    extents_.push_back({begin, begin + static_cast<intptr_t>(bytes), node.is_written});
  }
  const std::span<const Overlap> overlaps = overlap_finder_.find(extents_);

  signature_.sizes.resize(node_sizes_);
  arguments_.clear();
  for (size_t i = 0; i < inputs_.size(); ++i) {
    Node& node = signature_.nodes[inputs_[i].node];
    const Overlap& overlap = overlaps[i];
    node.overlap = overlap.is_shared ? static_cast<uint32_t>(overlap.first + 1) : 0;
    if (overlap.first == i) arguments_.push_back(reinterpret_cast<void*>(overlap.begin));
    if (!overlap.is_shared) continue;
    const int64_t element = byte_size(node.dtype);
    const Tensor& first = inputs_[overlap.first].tensor;
    if (node.dtype != first.dtype() || (extents_[i].begin - overlap.begin) % element != 0) {
      fail_at(
          lines_[inputs_[i].node],
          "{} and {} share memory that is updated in place, but their elements differ in type or alignment; "
          "clone one of them",
          first, inputs_[i].tensor);
    }
    append_to(signature_.sizes,
              {(overlap.end - overlap.begin) / element, (extents_[i].begin - overlap.begin) / element});
  }
}

}  // namespace wootz::trace
