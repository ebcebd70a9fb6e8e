// Sequences and optionals.

#include "compiler/ops/arrangement.hpp"
#include "compiler/ops/assertion.hpp"
#include "frontends/onnx/body.hpp"
#include "frontends/onnx/entries.hpp"
#include "frontends/onnx/lowering.hpp"
#include "frontends/onnx/stack.hpp"

namespace wootz::onnx {
namespace {

using ir::Size;
using ops::Value;

// A longer stack is not taken apart into its elements.
constexpr int64_t most_listed_elements = 4096;

Results one_entry(Entry entry) { return std::vector{std::move(entry)}; }

const Entry& sequence_input(OnnxCall& c, int input) {
  const Entry& entry = c.entry(input);
  require(!std::holds_alternative<Tensor>(entry), "its input {} must be a sequence", input);
  return entry;
}

Size sequence_length(const Entry& sequence) {
  const auto* stack = std::get_if<Stack>(&sequence);
  return stack != nullptr ? length_of(*stack) : std::ssize(std::get<Sequence>(sequence));
}

// Nothing if their number is large or not known.
std::optional<Sequence> listed_elements(const Entry& sequence) {
  if (const auto* elements = std::get_if<Sequence>(&sequence)) return *elements;
  const Size length = sequence_length(sequence);
  if (!length.is_static() || length.value() > most_listed_elements) return std::nullopt;
  Sequence elements;
  for (int64_t i = 0; i < length.value(); ++i) elements.push_back(element_at(std::get<Stack>(sequence), i));
  return elements;
}

Value position_input(OnnxCall& c, int input) {
  const Value position = c.value(input);
  require(is_integer(position.dtype()), "its position must be an integer");
  return ops::reshape(position, {});
}

// From the start. With `may_be_end`, it may follow the last element.
Size position_from_start(OnnxCall& c, const Size& position, const Size& length, bool may_be_end) {
  ops::guard_within(c.builder(), position, -length, may_be_end ? length : length - 1, "the position");
  return position + length * less(position, 0);
}

Results lower_sequence_at(OnnxCall& c) {
  const Entry& sequence = sequence_input(c, 0);
  const Value position = position_input(c, 1);
  const std::optional<Size> known = c.known().known_sizes(position)[0];
  const auto* elements = std::get_if<Sequence>(&sequence);
  if (elements != nullptr && known && known->is_static())
    return (*elements)[position_from_start(c, *known, std::ssize(*elements), false).value()];
  const Stack stack = as_stack(sequence, c.builder());
  return known ? element_at(stack, *known) : element_at(stack, position);
}

// Puts a tensor at a position, or else takes out the one that is there.
Results splice_sequence(OnnxCall& c, int position_index, const std::optional<Tensor>& inserted) {
  const Entry& sequence = sequence_input(c, 0);
  const Size length = sequence_length(sequence);
  const Size given = c.has(position_index) ? c.known().sizes(position_input(c, position_index), {})[0]
                     : inserted            ? length
                                           : -1;
  const Size position =
      given == length && inserted ? length : position_from_start(c, given, length, inserted.has_value());
  if (const auto* stack = std::get_if<Stack>(&sequence); stack != nullptr && inserted && position == length) {
    if (!length.is_static() || element_shape(*stack) == inserted->value.shape())
      return one_entry(appended(*stack, *inserted));
  }
  if (std::optional<Sequence> elements = position.is_static() ? listed_elements(sequence) : std::nullopt) {
    if (inserted) {
      require(elements->empty() || elements->front().type == inserted->type,
              "its tensor is of another type than its sequence");
      elements->insert(elements->begin() + position.value(), *inserted);
    } else {
      elements->erase(elements->begin() + position.value());
    }
    return one_entry(std::move(*elements));
  }
  const Tensor rows = regular(as_stack(sequence, c.builder())).rows;
  const Size rest = inserted ? position : position + 1;
  ops::Values parts = {ops::slice(rows.value, 0, 0, position),
                       ops::slice(rows.value, 0, rest, length - rest)};
  if (inserted) parts.insert(parts.begin() + 1, ops::unsqueeze(inserted->value, 0));
  return one_entry(Stack{Tensor(ops::concat(parts, 0), rows.type)});
}

Stack split_into_chunks(const Tensor& x, int axis, const Size& chunk) {
  ops::Builder& builder = x.value.builder();
  builder.guard(less(0, chunk), fmt::format("the size of a chunk, {}, is positive", chunk));
  const Value rows = ops::move_axis(x.value, axis, 0);
  if (const std::optional<Size> count = exact_quotient(rows.extent(0), chunk)) {
    ir::Shape shape = x.value.shape();
    shape[axis] = chunk;
    shape.insert(shape.begin() + axis, *count);
    return {Tensor(ops::move_axis(ops::reshape(x.value, shape), axis, 0), x.type)};
  }
  const Size count = floor_divide(rows.extent(0) - 1, max(chunk, 1)) + 1;
  const Value starts = ops::minimum(builder.iota({count + 1}) * builder.fill_size({}, chunk),
                                    builder.fill_size({}, rows.extent(0)));
  return {Tensor(rows, x.type), Stack::Ragged{axis, starts, chunk}};
}

Stack split_by_many_sizes(const Tensor& x, int axis, Value sizes) {
  ops::Builder& builder = x.value.builder();
  const auto* fill = (sizes.node().is<ir::View>() ? sizes.operand(0) : sizes).node().as<ir::Fill>();
  if (fill != nullptr && fill->value.integer > 0) {
    ir::Shape shape = x.value.shape();
    shape[axis] = sizes.extent(0) * fill->value.integer;
    const Value whole = ops::assume_shape(x.value, shape, "the sum of its sizes and the size of the axis");
    return split_into_chunks({whole, x.type}, axis, fill->value.integer);
  }
  const Value padded = ops::pad(ops::convert(sizes, DType::i64), {1}, {0});
  const Value total = ops::reduce_all(ir::ScalarOp::add, padded);
  const Value fits = ops::equals(total, builder.fill_size({}, x.value.extent(axis))) &
                     ops::equals(ops::reduce_all(ir::ScalarOp::min, padded), 0);
  ops::add_assertion(fits, total, "the sizes of a split must not be negative, and must add up to the axis");
  return {Tensor(ops::move_axis(x.value, axis, 0), x.type),
          Stack::Ragged{axis, ops::scan(ir::ScalarOp::add, padded, 0)}};
}

Results lower_split_to_sequence(OnnxCall& c) {
  const Tensor x = c.tensor(0);
  const int axis = c.axis("axis", x.value.rank(), 0);
  const bool keeps_axis = c.flag("keepdims", true);
  if (!c.has(1)) {
    return one_entry(keeps_axis ? split_into_chunks(x, axis, 1)
                                : Stack{Tensor(ops::move_axis(x.value, axis, 0), x.type)});
  }
  const Value split = c.value(1);
  require(split.rank() <= 1 && is_integer(split.dtype()), "it cannot split by {}", split.type());
  if (split.rank() == 0) return one_entry(split_into_chunks(x, axis, c.extent(1)));
  if (!split.extent(0).is_static() || split.extent(0).value() > KnownValues::most_elements)
    return one_entry(split_by_many_sizes(x, axis, split));
  Sequence parts;
  Size start = 0;
  for (const Size& extent : c.extents(1)) {
    parts.emplace_back(ops::slice(x.value, axis, start, extent), x.type);
    start = start + extent;
  }
  c.builder().guard_equal(start, x.value.extent(axis), "the sum of its sizes and the size of the axis");
  return one_entry(std::move(parts));
}

Results lower_concat_from_sequence(OnnxCall& c) {
  const Entry& sequence = sequence_input(c, 0);
  const bool adds_axis = c.flag("new_axis");
  const auto axis_of = [&](size_t rank) {
    return c.axis("axis", static_cast<int>(rank) + (adds_axis ? 1 : 0));
  };
  if (const auto* stack = std::get_if<Stack>(&sequence)) {
    const int axis = axis_of(element_shape(*stack).size());
    const Tensor rows = (adds_axis ? regular(*stack) : ragged_along(*stack, axis)).rows;
    return Tensor(ops::move_axis(rows.value, 0, axis), rows.type);
  }
  const ops::Values parts = values_in({sequence});
  require(!parts.empty(), "its sequence is empty");
  const int axis = axis_of(parts[0].shape().size());
  return Tensor(adds_axis ? ops::stack(parts, axis) : ops::concat(parts, axis),
                std::get<Sequence>(sequence)[0].type);
}

Results lower_sequence_map(OnnxCall& c) {
  const GraphAttribute body(c, "body");
  const Size length = sequence_length(sequence_input(c, 0));
  const int64_t count = c.fixed(length, "the length of its sequence");
  require(count <= most_listed_elements, "its sequence has more than {} tensors", most_listed_elements);
  std::vector<Sequence> outputs(body.graph.outputs.size());
  for (int64_t i = 0; i < count; ++i) {
    std::vector<Entry> operands;
    for (int input = 0; input < c.input_count(); ++input) {
      const Entry& entry = c.entry(input);
      if (std::holds_alternative<Tensor>(entry)) {
        operands.push_back(entry);
        continue;
      }
      c.builder().guard_equal(sequence_length(entry), length, "the lengths of its sequences");
      const auto* stack = std::get_if<Stack>(&entry);
      operands.emplace_back(stack != nullptr ? element_at(*stack, i) : std::get<Sequence>(entry)[i]);
    }
    const std::vector<Entry> results = body.import(c.importer(), std::move(operands));
    for (size_t k = 0; k < results.size(); ++k) {
      require(std::holds_alternative<Tensor>(results[k]), "its body must give tensors");
      outputs[k].push_back(std::get<Tensor>(results[k]));
    }
  }
  for (int input = 0; input < c.input_count(); ++input) c.ignore(input);
  return std::vector<Entry>(outputs.begin(), outputs.end());
}

Results lower_sequence_construct(OnnxCall& c) {
  Sequence elements = {c.tensor(0)};
  for (int input = 1; input < c.input_count(); ++input) {
    elements.push_back(c.tensor(input));
    require(elements.back().type == elements[0].type, "its inputs are of {} and of {}", elements[0].type,
            elements.back().type);
  }
  return one_entry(std::move(elements));
}

constexpr Lowering sequence_table[] = {
    {"SequenceEmpty",
     [](OnnxCall& c) {
       c.ignore({"dtype"});  // The first element says.
       return one_entry(Sequence());
     }},
    {"SequenceConstruct", lower_sequence_construct},
    {"SequenceLength",
     [](OnnxCall& c) { return c.builder().fill_size({}, sequence_length(sequence_input(c, 0))); }},
    {"SequenceAt", lower_sequence_at},
    {"SequenceInsert", [](OnnxCall& c) { return splice_sequence(c, 2, c.tensor(1)); }},
    {"SequenceErase", [](OnnxCall& c) { return splice_sequence(c, 1, std::nullopt); }},
    {"SequenceMap", lower_sequence_map},
    {"SplitToSequence", lower_split_to_sequence},
    {"ConcatFromSequence", lower_concat_from_sequence},
    {"Optional",
     [](OnnxCall& c) {
       c.ignore({"type"});
       return one_entry(c.has(0) ? c.entry(0) : Absent());
     }},
    {"OptionalHasElement",
     [](OnnxCall& c) {
       c.ignore(0);
       return c.builder().fill({DType::boolean}, c.has(0) ? 1 : 0);
     }},
    {"OptionalGetElement",
     [](OnnxCall& c) {
       require(c.has(0), "its optional has no element");
       return one_entry(c.entry(0));
     }},
};

}  // namespace

std::span<const Lowering> sequence_lowerings() { return sequence_table; }

}  // namespace wootz::onnx
