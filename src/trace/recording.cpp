#include "trace/recording.hpp"

#include <algorithm>

#include "trace/overlap.hpp"

namespace wootz::trace {
namespace {

constexpr Operation input_operation = {"input"};
constexpr Operation view_operation = {"view"};
constexpr Operation assign_operation = {"assign"};

constexpr size_t searched_inputs = 16;

void append_to(std::vector<int64_t>& list, Dims values) {
  for (const int64_t value : values) list.push_back(value);
}

}  // namespace

void Recording::reset() noexcept {
  for (const Result& result : results_) {
    Body& body = Body::of(result.tensor);
    if (body.state == Body::State::pending) body.state = Body::State::discarded;
  }
  id_ = 0;
  signature_.nodes.clear();
  signature_.words.clear();
  signature_.sizes.clear();
  node_sizes_ = 0;
  writes_input_ = false;
  lines_.clear();
  inputs_.clear();
  if (!later_inputs_.empty()) later_inputs_.clear();
  results_.clear();
}

NodeIndex Recording::append(const Node& node, SourceLine line) {
  signature_.nodes.push_back(node);
  lines_.push_back(line);
  node_sizes_ += node.size_count;
  return static_cast<NodeIndex>(lines_.size() - 1);
}

Tensor Recording::add(const Operation& operation, Operands operands, Dims settings, Dims sizes, DType dtype,
                      Dims shape, SourceLine line) {
  operand_nodes_.clear();
  for (const Tensor* operand : operands) operand_nodes_.push_back(node_of(*operand, line));
  for (const NodeIndex node : operand_nodes_) signature_.words.push_back(node);
  append_to(signature_.words, settings);
  append_to(signature_.sizes, sizes);

  Tensor result = Body::make(dtype, shape);
  Body& body = Body::of(result);
  body.state = Body::State::pending;
  body.trace = id_;
  body.node = append({.operation = operation,
                      .operand_count = static_cast<uint32_t>(operands.size()),
                      .setting_count = static_cast<uint16_t>(settings.size()),
                      .size_count = static_cast<uint16_t>(sizes.size()),
                      .dtype = dtype},
                     line);
  results_.push_back({result, body.node});
  return result;
}

void Recording::add_assignment(const Tensor& target, const Tensor& source, SourceLine line) {
  const NodeIndex from = node_of(source, line);
  const NodeIndex to = node_of(target, line);
  append_to(signature_.words, {to, from});
  append({.operation = assign_operation,
          .operand_count = 2,
          .kind = Node::Kind::assign,
          .dtype = target.dtype()},
         line);

  const Body& body = Body::of(target);
  Node& memory = signature_.nodes[body.trace == id_ ? body.node : input_of(target, line).node];
  memory.is_written = true;
  writes_input_ |= memory.kind == Node::Kind::input;
}

Tensor Recording::add_placeholder(DType dtype, Dims shape, SourceLine line) {
  Tensor tensor = Body::make(dtype, shape);
  Body& body = Body::of(tensor);
  body.state = Body::State::pending;
  body.start = nullptr;
  body.trace = id_;
  body.node = add_input(tensor, line).node;
  results_.push_back({tensor, body.node});
  return tensor;
}

void Recording::note_view(Body& view, const Tensor& whole, SourceLine line) {
  const Body& body = Body::of(whole);
  view.node = body.trace == id_ ? body.node : input_of(whole, line).node;
  view.trace = id_;
}

NodeIndex Recording::node_of(const Tensor& tensor, SourceLine line) {
  const Body& body = Body::of(tensor);
  if (body.trace != id_) return input_of(tensor, line).elements;
  if (!body.base.defined()) return body.node;
  if (signature_.nodes[body.node].kind != Node::Kind::input)
    return add_view(body.node, body, body.offset, line);
  const Input& input = *std::ranges::lower_bound(inputs_, body.node, {}, &Input::node);
  return add_view(body.node, body, body.offset - Body::of(input.tensor).offset + input.lead, line);
}

const Recording::Input& Recording::input_of(const Tensor& tensor, SourceLine line) {
  const Body* body = &Body::of(tensor);
  for (const Input& input : std::span(inputs_).first(std::min(inputs_.size(), searched_inputs))) {
    if (&Body::of(input.tensor) == body) return input;
  }
  if (inputs_.size() >= searched_inputs) {
    const auto [found, added] = later_inputs_.try_emplace(body, inputs_.size());
    if (!added) return inputs_[found->second];
  }
  return add_input(tensor, line);
}

// A tensor that is not contiguous is a view of the memory from its lowest element to its highest.
const Recording::Input& Recording::add_input(const Tensor& tensor, SourceLine line) {
  const Body& body = Body::of(tensor);
  Input& input = inputs_.emplace_back(Input{.tensor = tensor, .first_size = node_sizes_});
  Node node = {.operation = input_operation, .size_count = 1, .kind = Node::Kind::input, .dtype = body.dtype};
  if (body.contiguous) {
    append_to(signature_.sizes, body.shape);
    node.size_count = static_cast<uint16_t>(body.shape.size());
    input.elements = input.node = append(node, line);
    return input;
  }
  int64_t length = 1;
  for (size_t axis = 0; axis < body.shape.size(); ++axis) {
    const int64_t reach = (body.shape[axis] - 1) * body.strides[axis];
    length += std::abs(reach);
    input.lead -= std::min<int64_t>(reach, 0);
  }
  signature_.sizes.push_back(length);
  input.node = append(node, line);
  input.elements = add_view(input.node, body, input.lead, line);
  return input;
}

NodeIndex Recording::add_view(NodeIndex memory, const Body& body, int64_t offset, SourceLine line) {
  const bool is_empty = body.element_count() == 0;
  signature_.words.push_back(memory);
  append_to(signature_.sizes, body.shape);
  // What cannot matter is zero, so that it causes no compile.
  for (size_t axis = 0; axis < body.shape.size(); ++axis)
    signature_.sizes.push_back(is_empty || body.shape[axis] == 1 ? 0 : body.strides[axis]);
  signature_.sizes.push_back(is_empty ? 0 : offset);
  return append({.operation = view_operation,
                 .operand_count = 1,
                 .size_count = static_cast<uint16_t>(2 * body.shape.size() + 1),
                 .kind = Node::Kind::view,
                 .dtype = body.dtype},
                line);
}

bool Recording::writes_to(const Body& body) const {
  return writes_input_ && std::ranges::any_of(inputs_, [&](const Input& input) {
           return signature_.nodes[input.node].is_written &&
                  runtime::may_overlap(Body::of(input.tensor).elements(), body.elements());
         });
}

void Recording::choose_outputs() {
  std::erase_if(results_, [](const Result& result) {
    return Body::of(result.tensor).references.load(std::memory_order_relaxed) == 1;
  });
  for (const Result& result : results_) signature_.nodes[result.node].is_output = true;
}

runtime::TensorView Recording::memory_of(const Input& input) const {
  const Body& body = Body::of(input.tensor);
  const std::span shape(signature_.sizes.data() + input.first_size, signature_.nodes[input.node].size_count);
  return {body.dtype, body.data() - input.lead * byte_size(body.dtype), shape, {}, true};
}

void Recording::gather_arguments() {
  arguments_.clear();
  if (writes_input_ && inputs_.size() > 1) return gather_overlapping_arguments();
  for (const Input& input : inputs_) arguments_.push_back(memory_of(input));
}

void Recording::gather_overlapping_arguments() {
  thread_local std::vector<Extent> extents;
  extents.clear();
  for (const Input& input : inputs_) {
    const runtime::TensorView memory = memory_of(input);
    const auto begin = reinterpret_cast<intptr_t>(memory.data);
    const auto bytes = static_cast<intptr_t>(memory.data == nullptr ? 0 : runtime::dense_bytes(memory));
    extents.push_back({begin, begin + bytes, signature_.nodes[input.node].is_written});
  }
  const std::span<const Overlap> overlaps = find_overlaps(extents);

  signature_.sizes.resize(node_sizes_);
  for (size_t i = 0; i < inputs_.size(); ++i) {
    Node& node = signature_.nodes[inputs_[i].node];
    const Overlap& overlap = overlaps[i];
    node.overlap = overlap.is_shared ? static_cast<uint32_t>(overlap.first + 1) : 0;
    if (!overlap.is_shared) continue;
    const int64_t element = byte_size(node.dtype);
    const Tensor& first = inputs_[overlap.first].tensor;
    if (node.dtype != first.dtype() || (extents[i].begin - overlap.begin) % element != 0) {
      fail_at(
          lines_[inputs_[i].node],
          "{} and {} share memory that is updated in place, but their elements differ in type or alignment; "
          "clone one of them",
          first, inputs_[i].tensor);
    }
    append_to(signature_.sizes,
              {(overlap.end - overlap.begin) / element, (extents[i].begin - overlap.begin) / element});
  }

  const int64_t* length = signature_.sizes.data() + node_sizes_;
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const Overlap& overlap = overlaps[i];
    runtime::TensorView memory = memory_of(inputs_[i]);
    if (overlap.is_shared) {
      memory.data = reinterpret_cast<void*>(overlap.begin);
      memory.shape = {length, 1};
      length += 2;
    }
    if (overlap.first == i) arguments_.push_back(memory);
  }
}

}  // namespace wootz::trace
