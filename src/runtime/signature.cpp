#include "runtime/signature.hpp"

#include <optional>

#include "base/error.hpp"
#include "runtime/cpu/float_mode.hpp"

namespace wootz::runtime {
namespace {

// fmt::join would put its own copy of the formatters into every program that ships the runtime.
template <class Items>
std::string listed(const Items& items) {
  std::string text;
  for (size_t i = 0; i < items.size(); ++i) text += fmt::format("{}{}", i == 0 ? "" : ", ", items[i]);
  return text;
}

[[noreturn]] void fail_input(const Port& port, const TensorView& input, std::string_view detail) {
  fail("input '{}' must be {}, but is {}: {}", escaped(port.name), type_text(port),
       type_text(input.dtype, input.shape), detail);
}

[[noreturn]] void fail_axis(const Port& port, const TensorView& input, size_t index) {
  const Axis& axis = port.axes[index];
  if (axis.min == axis.max) {
    fail_input(
        port, input,
        fmt::format(
            "axis {0} was frozen at size {1}. To let it vary in an ONNX model, give it a name in the file, "
            "and fix it with no dimension or example. From PyTorch, export with dynamic_shapes, giving "
            "{{{0}: torch.export.Dim.DYNAMIC}} for this input",
            index, axis.min));
  }
  fail_input(
      port, input,
      fmt::format(
          "axis {} must be {}. For an ONNX model, its operators and the chosen dimensions set that range. "
          "From PyTorch, min and max of its torch.export.Dim do",
          index, range_text(axis)));
}

[[noreturn]] void fail_input_count(const Entry& entry, size_t count) {
  std::vector<std::string> names;
  for (const Port& port : entry.inputs) names.push_back(escaped(port.name));
  fail("'{}' takes {} input{} ({}), but got {}", escaped(entry.name), names.size(),
       names.size() == 1 ? "" : "s", listed(names), count);
}

// "s0 = 2 (axis 0 of 'x'), s1 = 7 (axis 1 of 'x')": where the symbols got their values.
std::string symbols_text(const Entry& entry, std::span<const TensorView> inputs) {
  std::vector<std::string> parts;
  for (const SizeRow& row : entry.sizes) {
    if (row.kind != SizeRow::Kind::input_extent) continue;
    const Port& port = entry.inputs[row.a];
    parts.push_back(fmt::format("{} = {} (axis {} of '{}')", escaped(port.axes[row.b].text),
                                inputs[row.a].shape[row.b], row.b, escaped(port.name)));
  }
  return listed(parts);
}

int64_t stride_of(const TensorView& input, size_t axis) {
  if (!input.strides.empty()) return input.strides[axis];
  int64_t stride = 1;
  for (const int64_t extent : input.shape.subspan(axis + 1)) stride = apply(SizeOp::multiply, stride, extent);
  return stride;
}

[[noreturn]] void fail_strides(const Port& port, const TensorView& input, std::span<const int64_t> sizes) {
  std::vector<int64_t> needed;
  std::vector<int64_t> given;
  for (size_t axis = 0; axis < port.strides.size(); ++axis) {
    needed.push_back(sizes[port.strides[axis]]);
    given.push_back(stride_of(input, axis));
  }
  fail(
      "input '{}' must have the strides [{}], like the example that the model was exported with, but has "
      "[{}]: in PyTorch they decide what as_strided addresses, or whether a write reaches a tensor through "
      "contiguous() or reshape(). Lay the input out like the example, or export with one like this",
      escaped(port.name), listed(needed), listed(given));
}

}  // namespace

int64_t evaluate(const SizeRow& row, std::span<const TensorView> inputs, std::span<const int64_t> earlier) {
  switch (row.kind) {
    case SizeRow::Kind::measured: return 1;
    case SizeRow::Kind::constant: return row.a;
    case SizeRow::Kind::input_extent: return inputs[row.a].shape[row.b];
    case SizeRow::Kind::operation: {
      std::optional<DefaultFloatMode> float_mode;
      if (involves_floats(row.op)) float_mode.emplace();
      return apply(row.op, earlier[row.a], earlier[row.b]);
    }
  }
  unreachable();
}

void check_inputs(const Entry& entry, std::span<const TensorView> inputs) {
  if (inputs.size() != entry.inputs.size()) fail_input_count(entry, inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Port& port = entry.inputs[i];
    const TensorView& input = inputs[i];
    if (input.dtype != port.dtype) fail_input(port, input, fmt::format("convert it to {}", port.dtype));
    if (input.shape.size() != port.axes.size()) {
      fail_input(port, input, fmt::format("its rank is {}, not {}", input.shape.size(), port.axes.size()));
    }
    invariant(input.strides.empty() || input.strides.size() == input.shape.size(), "each axis has a stride");
    for (size_t axis = 0; axis < port.axes.size(); ++axis) {
      const int64_t extent = input.shape[axis];
      if (extent < 0 || extent < port.axes[axis].min || extent > port.axes[axis].max)
        fail_axis(port, input, axis);
    }
  }
}

void evaluate_sizes(const Entry& entry, std::span<const TensorView> inputs, std::span<int64_t> sizes) {
  for (size_t i = 0; i < entry.sizes.size(); ++i) sizes[i] = evaluate(entry.sizes[i], inputs, sizes);
}

void check_sizes(const Program& program, const Entry& entry, std::span<const TensorView> inputs,
                 std::span<const int64_t> sizes) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Port& port = entry.inputs[i];
    for (size_t axis = 0; axis < port.axes.size(); ++axis) {
      const int64_t expected = sizes[port.axes[axis].size];
      if (inputs[i].shape[axis] == expected) continue;
      fail_input(port, inputs[i],
                 fmt::format("axis {} does not fit {}, which needs it to be {}", axis,
                             symbols_text(entry, inputs), expected));
    }
  }
  for (const Guard& guard : entry.guards) {
    if (sizes[guard.condition] != 0) continue;
    fail("the model was exported on {}{}, which does not hold for {}",
         guard.text.empty() ? "a condition" : "the condition " + escaped(guard.text),
         place_text(program, guard.source), symbols_text(entry, inputs));
  }
}

void check_strides(const Entry& entry, std::span<const TensorView> inputs, std::span<const int64_t> sizes) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Port& port = entry.inputs[i];
    const TensorView& input = inputs[i];
    if (port.strides.empty() || !input.has_layout || dense_bytes(input) == 0) continue;
    for (size_t axis = 0; axis < port.strides.size(); ++axis) {
      if (input.shape[axis] != 1 && stride_of(input, axis) != sizes[port.strides[axis]])
        fail_strides(port, input, sizes);
    }
  }
}

std::string type_text(const Port& port) {
  std::vector<std::string> axes;
  for (const Axis& axis : port.axes) axes.push_back(escaped(axis.text));
  return fmt::format("{}[{}]", port.dtype, listed(axes));
}

std::string type_text(DType dtype, std::span<const int64_t> shape) {
  return fmt::format("{}[{}]", dtype, listed(shape));
}

std::string range_text(const Axis& axis) {
  return axis.max == INT64_MAX ? fmt::format("at least {}", axis.min)
                               : fmt::format("from {} to {}", axis.min, axis.max);
}

std::string place_text(const Program& program, int32_t source) {
  if (source < 0) return "";
  const Source& place = program.sources[source];
  return escaped(fmt::format(" in #{} {} ({}{}{}){}{}", source, place.target, place.name,
                             place.module.empty() ? "" : ", module ", place.module,
                             place.location.empty() ? "" : " at ", place.location));
}

}  // namespace wootz::runtime
