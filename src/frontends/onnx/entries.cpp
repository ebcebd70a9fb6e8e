#include "frontends/onnx/entries.hpp"

#include "base/error.hpp"
#include "compiler/ops/subgraph.hpp"
#include "frontends/onnx/stack.hpp"

namespace wootz::onnx {
namespace {

// How one stack can hold the elements of several sequences.
class StackForm {
 public:
  explicit StackForm(const ops::Builder& outer) : outer_(outer) {}

  void include(const Entry& sequence) {
    if (const auto* stack = std::get_if<Stack>(&sequence)) {
      if (stack->ragged) make_ragged(stack->ragged->axis);
      return include(stack->rows.type, element_shape(*stack));
    }
    for (const Tensor& element : std::get<Sequence>(sequence)) include(element.type, element.value.shape());
  }

  Stack apply_to(const Entry& sequence, ops::Builder& builder) const {
    if (const auto* stack = std::get_if<Stack>(&sequence))
      return ragged_axis_ ? ragged_along(*stack, *ragged_axis_) : *stack;
    require(type_ != ElementType::undefined, "its sequence is empty");
    return stack_of(builder, std::get<Sequence>(sequence), type_, shape_, ragged_axis_);
  }

 private:
  void include(ElementType type, const ir::Shape& shape) {
    if (type_ == ElementType::undefined) {
      type_ = type;
      shape_ = shape;
    }
    require(type == type_ && shape.size() == shape_.size(),
            "a sequence that is indexed or resized at run time has tensors of different types or ranks");
    for (int axis = 0; axis < std::ssize(shape); ++axis) {
      if (shape[axis] != shape_[axis] || !ops::has_symbols_of(outer_, shape[axis])) make_ragged(axis);
    }
  }

  void make_ragged(int axis) {
    require(ragged_axis_.value_or(axis) == axis,
            "a sequence that is indexed or resized at run time has tensors that differ in several axes");
    ragged_axis_ = axis;
  }

  const ops::Builder& outer_;
  ElementType type_ = ElementType::undefined;
  ir::Shape shape_;
  std::optional<int> ragged_axis_;
};

bool is_sequence(const Entry& entry) {
  return std::holds_alternative<Sequence>(entry) || std::holds_alternative<Stack>(entry);
}

void require_alike(const Tensor& a, const Tensor& b) {
  require(a.type == b.type && a.value.rank() == b.value.rank(), "a value may be {}{} or {}{}", a.type,
          a.value.shape(), b.type, b.value.shape());
}

}  // namespace

void for_each_value(Entry& entry, const std::function<void(ops::Value&)>& visit) {
  if (auto* tensor = std::get_if<Tensor>(&entry)) visit(tensor->value);
  if (auto* sequence = std::get_if<Sequence>(&entry)) {
    for (Tensor& element : *sequence) visit(element.value);
  }
  if (auto* stack = std::get_if<Stack>(&entry)) {
    visit(stack->rows.value);
    if (stack->ragged) visit(stack->ragged->starts);
  }
}

std::vector<ops::Value> values_in(std::vector<Entry> entries) {
  std::vector<ops::Value> values;
  for (Entry& entry : entries) for_each_value(entry, [&](ops::Value& x) { values.push_back(x); });
  return values;
}

std::vector<Entry> with_values(std::vector<Entry> entries, const std::vector<ops::Value>& values) {
  auto next = values.begin();
  for (Entry& entry : entries) {
    for_each_value(entry, [&](ops::Value& x) { x = *next++; });
    if (auto* stack = std::get_if<Stack>(&entry); stack != nullptr && stack->ragged)
      stack->ragged->chunk.reset();
  }
  return entries;
}

void make_alike(EntryIn a, EntryIn b, const ops::Builder& outer) {
  if (!is_sequence(a.entry) || !is_sequence(b.entry)) {
    require(a.entry.index() == b.entry.index(), "a value may be absent, or of another kind");
    if (const auto* tensor = std::get_if<Tensor>(&a.entry)) require_alike(*tensor, std::get<Tensor>(b.entry));
    return;
  }
  const auto* first = std::get_if<Sequence>(&a.entry);
  const auto* second = std::get_if<Sequence>(&b.entry);
  if (first != nullptr && second != nullptr && first->size() == second->size()) {
    for (size_t i = 0; i < first->size(); ++i) require_alike((*first)[i], (*second)[i]);
    return;
  }
  StackForm form(outer);
  form.include(a.entry);
  form.include(b.entry);
  a.entry = form.apply_to(a.entry, a.builder);
  b.entry = form.apply_to(b.entry, b.builder);
}

Stack as_stack(const Entry& sequence, ops::Builder& builder) {
  StackForm form(builder);
  form.include(sequence);
  return form.apply_to(sequence, builder);
}

}  // namespace wootz::onnx
