#include "compiler/ir/node_verifier.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/half.hpp"
#include "base/joined.hpp"
#include "compiler/ir/block_packing.hpp"
#include "compiler/ir/input_symbols.hpp"
#include "compiler/ir/loop.hpp"
#include "compiler/ir/scalar.hpp"
#include "compiler/ir/winograd.hpp"

namespace wootz::ir {
namespace {

bool may_equal(const Size& a, const Size& b) { return a == b || equal(a, b) != 0; }
bool is_negative(const Size& size) { return size.range().max < 0; }
bool is_positive(const Size& size) { return size.range().min > 0; }

Shape without_last(const Shape& shape, int count) { return {shape.begin(), shape.end() - count}; }

Shape matrix_shape(const Size& rows, const Size& columns, bool packed) {
  return packed ? Shape{ceil_divide(columns, panel_width), rows, panel_width} : Shape{rows, columns};
}

// Refuses a selection that leaves `source` in every call.
void check_bounds(const Shape& extents, const Access& access, const Type& source) {
  if (!std::ranges::all_of(extents, is_positive)) return;
  Size lowest = access.offset;
  Size highest = access.offset;
  for (size_t axis = 0; axis < extents.size(); ++axis) {
    const Size& stride = access.strides[axis];
    Size& end = is_negative(stride) ? lowest : highest;
    end = end + (extents[axis] - 1) * stride;
  }
  const Size count = product(source.shape);
  require(!is_negative(lowest), "position {} is outside {}", lowest, source);
  require(!is_negative(count - 1 - highest), "position {} is outside {}", highest, source);
}

// What keeps a selection inside `source`, unless it is empty. The last `indexed` axes depend on data.
std::vector<Size> conditions_of_bounds(const Shape& extents, size_t indexed, const Access& access,
                                       const Type& source) {
  Size is_empty = 0;
  std::vector<Size> conditions;
  Size lowest = access.offset;
  Size highest = access.offset;
  for (size_t axis = 0; axis < extents.size(); ++axis) {
    if (axis < extents.size() - indexed) {
      is_empty = max(is_empty, less(extents[axis], 1));
    } else {
      conditions.push_back(less(0, extents[axis]));  // A kernel that meets a bad index carries on with 0.
    }
    lowest = lowest + (extents[axis] - 1) * min(access.strides[axis], 0);
    highest = highest + (extents[axis] - 1) * max(access.strides[axis], 0);
  }
  conditions.push_back(less_equal(0, lowest));
  conditions.push_back(less(highest, product(source.shape)));
  for (Size& condition : conditions) condition = max(condition, is_empty);
  return conditions;
}

// Refuses what is wrong in every call. Given `assumed`, it also lists there what else a call must satisfy.
class Rules {
 public:
  Rules(const Graph& graph, const Node& node, std::vector<Assumption>* assumed)
      : graph_(graph), node_(node), shape_(node.type.shape), assumed_(assumed) {}

  void check() const {
    for (const Size& extent : shape_) not_negative(extent, "a size is negative");
    std::visit(*this, node_.op);
  }

  void operator()(const Input& op) const {
    arity(0);
    require(op.strides.empty() || op.strides.size() == shape_.size(), "it has {} strides for {} axes",
            op.strides.size(), shape_.size());
  }

  void operator()(const Constant& op) const { holds(op.data); }
  void operator()(const State& op) const { holds(op.initial); }
  void operator()(const Undefined& /*op*/) const { arity(0); }

  void operator()(const Fill& op) const {
    arity(0);
    literal(op.value);
  }

  void operator()(const FillSize& /*op*/) const {
    arity(0);
    result_is({DType::i64, shape_});
  }

  void operator()(const Iota& /*op*/) const {
    arity(0);
    result_is({DType::i64, shape_});
  }

  void operator()(const View& op) const { (*this)(Gather{op.access, {}}); }

  void operator()(const Gather& op) const {
    arity(1 + op.indexed.size());
    result_is({operand(0).dtype, shape_});
    selects(shape_, op.access, op.indexed);
  }

  void operator()(const Update& op) const {
    arity(2 + op.indexed.size());
    result_is(operand(0));
    const Shape& values = operand(1).shape;
    operand_is(1, {dtype(), values});
    selects(values, op.access, op.indexed);
    if (op.accumulates) {
      require(!op.indexed.empty(), "it accumulates without indices");
      takes(ScalarOp::add, dtype());
    }
    if (!op.indexed.empty() || !std::ranges::all_of(values, is_positive)) return;
    for (size_t axis = 0; axis < values.size(); ++axis) {
      require(op.access.strides[axis] != 0 || !is_positive(values[axis] - 1), "axis {} repeats a position",
              axis);
    }
  }

  void operator()(const Concat& op) const {
    require(!node_.operands.empty(), "it has no operands");
    require(op.axis >= 0 && op.axis < rank(), "there is no axis {}", op.axis);
    Type expected = node_.type;
    Size total;
    for (size_t i = 0; i < node_.operands.size(); ++i) {
      expected.shape[op.axis] = shape_of(i, rank())[op.axis];
      operand_is(i, expected);
      total = total + expected.shape[op.axis];
    }
    expected.shape[op.axis] = total;
    result_is(expected);
  }

  void operator()(const Pad& op) const {
    arity(1);
    literal(op.value);
    Type expected = operand(0);
    require(op.before.size() == expected.shape.size() && op.after.size() == expected.shape.size(),
            "it needs two amounts for each of {} axes", expected.shape.size());
    for (size_t axis = 0; axis < expected.shape.size(); ++axis) {
      not_negative(op.before[axis], "an amount is negative");
      not_negative(op.after[axis], "an amount is negative");
      expected.shape[axis] = op.before[axis] + expected.shape[axis] + op.after[axis];
    }
    result_is(expected);
  }

  void operator()(const Pointwise& op) const {
    arity(info(op.op).arity);
    const DType source = operand(node_.operands.size() - 1).dtype;
    takes(op.op, source);
    for (size_t i = 0; i < node_.operands.size(); ++i) {
      operand_is(i, {op.op == ScalarOp::select && i == 0 ? DType::boolean : source, shape_});
    }
    if (op.op != ScalarOp::convert) {
      result_is({info(op.op).compares ? DType::boolean : source, shape_});
    } else {
      require(converts_directly(source, dtype()), "{} converts to {} only through float32", source, dtype());
    }
  }

  void operator()(const Reduce& op) const {
    combines(op.op, op.axes);
    result_is({operand(0).dtype, without_last(operand(0).shape, op.axes)});
  }

  void operator()(const Scan& op) const {
    combines(op.op, 1);
    result_is(operand(0));
  }

  void operator()(const Matmul& op) const {
    arity(2);
    require(rank() >= 2, "its result is not a matrix");
    const Size& inner = shape_of(0, rank()).back();
    require(contains(Domain::numeric, dtype()), "it is not defined for {}", dtype());
    operand_is(0, {dtype(), joined(without_last(shape_, 1), {inner})});
    operand_is(1, {dtype(), joined(without_last(shape_, 2), matrix_shape(inner, shape_.back(), op.packed))});
  }

  void operator()(const Conv& op) const {
    arity(2);
    require(rank() == 4, "its result must have 4 axes");
    const Shape& image = shape_of(0, 4);
    operand_is(0, {DType::f32, image});
    const auto each_group = [&](const Size& count) {
      require(op.groups > 0 && may_equal(remainder(count, op.groups), 0), "{} channels do not make {} groups",
              count, op.groups);
      assume_equal({remainder(count, op.groups)}, {0}, "the channels must make whole groups");
      return floor_divide(count, op.groups);
    };
    const Window& window = op.window;
    const auto positions = [&](int axis) {
      require(window.extent[axis] > 0 && window.stride[axis] > 0 && window.dilation[axis] > 0 &&
                  window.padding[axis] >= 0,
              "its window is empty, does not advance or has negative padding");
      const Size span = Size(window.extent[axis] - 1) * window.dilation[axis] + 1;
      return floor_divide(image[1 + axis] + 2 * Size(window.padding[axis]) - span, window.stride[axis]) + 1;
    };
    result_is({DType::f32, {image[0], positions(0), positions(1), shape_[3]}});
    require(op.winograd == 0 || (is_winograd_tile(op.winograd) && suits_winograd(op)),
            "winograd takes a tile of 2 or 4, and a window of 3 x 3 with no stride, dilation or groups");
    const auto taps = [&](int axis) {
      return op.winograd == 0 ? window.extent[axis] : winograd_points(op.winograd);
    };
    Size depth = each_group(image[3]) * taps(0) * taps(1);
    const Size with_filter = depth + image[3] * winograd_taps;
    if (op.winograd != 0 && shape_of(1, op.packed ? 4 : 3).end()[-2] == with_filter) depth = with_filter;
    operand_is(1, {DType::f32, joined({op.groups}, matrix_shape(depth, each_group(shape_[3]), op.packed))});
  }

  void operator()(const Attention& /*op*/) const {
    const bool masked = node_.operands.size() > 3;
    arity(masked ? 4 : 3);
    const Shape& q = shape_of(0, 4);
    const Shape& v = shape_of(2, 4);
    operand_is(0, {DType::f32, q});
    operand_is(1, {DType::f32, {q[0], v[1], v[2], q[3]}});
    operand_is(2, {DType::f32, {q[0], v[1], v[2], v[3]}});
    if (masked) operand_is(3, {DType::f32, {q[0], q[1], q[2], v[2]}});
    require(q[1] == v[1] || (v[1] != 0 && may_equal(remainder(q[1], v[1]), 0)),
            "{} heads cannot share {} key and value heads", q[1], v[1]);
    if (q[1] != v[1]) assume_equal({remainder(q[1], v[1])}, {0}, "the heads must share keys evenly");
    result_is({DType::f32, {q[0], q[2], q[1], v[3]}});
  }

  void operator()(const BlockMatmul& op) const {
    arity(op.by_expert ? 3 : 2);
    require(rank() == 2, "its result must have 2 axes");
    const Shape& x = shape_of(0, 2);
    result_is({DType::f32, {x[0], shape_[1]}});
    holds_panels(1, op.format, op.by_expert ? shape_of(1, 3)[0] : 1, shape_[1], x[1]);
    require(estimate(shape_of(1, 3)[0]) > 0, "it has no experts");
    operand_is(0, {DType::f32, x});
    if (op.by_expert) operand_is(2, {DType::i64, {x[0]}});
  }

  void operator()(const BlockRows& op) const {
    arity(2);
    require(rank() == 2, "its result must have 2 axes");
    result_is({DType::f32, shape_});
    holds_panels(0, op.format, 1, op.rows, shape_[1]);
    operand_is(1, {DType::i64, {shape_[0]}});
  }

  void operator()(const CachedAttention& op) const {
    arity(4);
    const Shape& q = shape_of(0, 3);
    const Shape& keys = shape_of(1, 3);
    const DType stored = operand(1).dtype;
    require(stored == DType::f32 || stored == DType::f16, "a cache holds float32 or float16, not {}", stored);
    require(is_static(keys) && q[1].is_static() && keys[0].value() > 0 && q[1].value() % keys[0].value() == 0,
            "{} heads cannot share a cache of shape {}", q[1], keys);
    require(op.window >= 1 && op.window <= keys[1].value(), "a window of {} does not fit {} slots", op.window,
            keys[1]);
    operand_is(0, {DType::f32, {q[0], q[1], keys[2]}});
    operand_is(2, operand(1));
    operand_is(3, {DType::i64, {q[0]}});
    if (shape_.size() != 4) return result_is({DType::f32, q});
    require(q[0] == 1 && shape_[2].is_static() && shape_[2].value() > 0,
            "only one token's attention can be in parts, and of a fixed number");
    result_is({DType::f32, {1, q[1], shape_[2], q[2] + 1}});
  }

  void operator()(const Sort& /*op*/) const {
    arity(1);
    require(rank() >= 1, "it has no axis to sort");
    takes(ScalarOp::lt, operand(0).dtype);
    const Shape& keys = shape_of(0, rank());
    result_is({DType::i64, joined(without_last(keys, 1), {shape_.back()})});
    not_negative(keys.back() - shape_.back(), "it takes more keys than there are");
  }

  void operator()(const Reinterpret& op) const {
    arity(1);
    require(exact_quotient(op.offset, byte_size(dtype())).has_value(), "its offset is not whole elements");
    not_negative(op.offset, "its offset is negative");
    not_negative(product(operand(0).shape) * byte_size(operand(0).dtype) - op.offset -
                     product(shape_) * byte_size(dtype()),
                 "its bytes are outside its operand");
  }

  void operator()(const Measure& op) const {
    arity(1);
    operand_is(0, {DType::i64});
    result_is({DType::i64});
    require(symbol_of(op).range.min >= 0, "its symbol may be negative");
  }

  void operator()(const Loop& op) const {
    require(op.body != nullptr, "it has no body");
    const Graph& body = *op.body;
    arity(1 + body.inputs.size());
    require(op.carried >= 0 && op.carried <= std::ssize(body.inputs), "it cannot carry {} values",
            op.carried);
    operand_is(0, {DType::boolean});
    for (size_t i = 0; i < body.inputs.size(); ++i) operand_is(1 + i, body[body.inputs[i]].type);
    require(body.outputs.size() == 1 && body[body.outputs[0].value].type == Type{DType::boolean},
            "its body must give one bool of rank 0");
    for (const Write& write : body.writes) {
      require(std::count(body.inputs.begin() + op.carried, body.inputs.end(), write.target) == 0,
              "its body writes an input that it does not carry");
    }
    result_is({DType::u8, {carried_offsets(op).back()}});
  }

 private:
  void holds_panels(size_t index, const BlockFormat& format, const Size& experts, const Size& outputs,
                    const Size& depth) const {
    constexpr int64_t largest = int64_t{1} << 40;
    require(is_valid(format), "there is no such format of weights");
    for (const Size& size : {experts, outputs, depth})
      require(size.is_static() && size.value() > 0 && size.value() < largest,
              "its weights cannot have the size {}", size);
    require(depth.value() % format.block_weights() == 0, "a depth of {} is not whole blocks", depth);
    operand_is(index,
               {DType::u8, {experts, ceil_divide(outputs, panel_width), panel_bytes(format, depth.value())}});
  }

  DType dtype() const { return node_.type.dtype; }
  int rank() const { return static_cast<int>(shape_.size()); }
  const Type& operand(size_t index) const { return graph_[node_.operands[index]].type; }

  void arity(size_t count) const {
    require(node_.operands.size() == count, "it has {} operands, not {}", node_.operands.size(), count);
  }

  const Shape& shape_of(size_t index, int rank) const {
    require(std::ssize(operand(index).shape) == rank, "operand {} is {}, but must have {} axes", index,
            operand(index), rank);
    return operand(index).shape;
  }

  void operand_is(size_t index, const Type& type) const {
    if (operand(index) == type) return;
    require_type(operand(index), type, fmt::format("operand {}", index));
    assume_equal(operand(index).shape, type.shape, "the sizes of its operands must agree");
  }

  void result_is(const Type& type) const {
    require_type(node_.type, type, "its result");
    assume_equal(shape_, type.shape, "its sizes must agree with its operands'");
  }

  void not_negative(const Size& size, std::string_view fault) const {
    require(!is_negative(size), "{}", fault);
    if (assumed_ != nullptr) assumed_->push_back({less_equal(0, size), "its sizes must not be negative"});
  }

  void assume_equal(const Shape& a, const Shape& b, std::string_view reason) const {
    if (assumed_ == nullptr) return;
    for (size_t axis = 0; axis < a.size(); ++axis) assumed_->push_back({equal(a[axis], b[axis]), reason});
  }

  static void takes(ScalarOp op, DType dtype) {
    require(contains(info(op).domain, dtype), "{} does not take {}", info(op).name, dtype);
  }

  void holds(const Array& data) const {
    arity(0);
    const Type type = type_of(data);
    require(node_.type == type, "its data is {}", type);
    require(product(shape_) * byte_size(dtype()) == static_cast<int64_t>(data.bytes.size()),
            "its data has {} bytes", data.bytes.size());
  }

  void literal(const Scalar& value) const {
    const Scalar rounded =
        is_float(dtype()) ? make_scalar(dtype(), value.real) : make_integer_scalar(dtype(), value.integer);
    require(value == rounded, "its literal is not a value of {}", dtype());
  }

  // The selection lies in operand 0, and its indices are the last operands.
  void selects(Shape shape, Access access, const std::vector<IndexedAxis>& indexed) const {
    require(access.strides.size() == shape.size(), "it has {} strides for {} axes", access.strides.size(),
            shape.size());
    for (size_t i = node_.operands.size() - indexed.size(); i < node_.operands.size(); ++i) {
      operand_is(i, {DType::i64, shape});
    }
    for (const IndexedAxis& axis : indexed) {
      shape.push_back(axis.extent);
      access.strides.push_back(axis.stride);
    }
    check_bounds(shape, access, operand(0));
    if (assumed_ == nullptr) return;
    for (const Size& condition : conditions_of_bounds(shape, indexed.size(), access, operand(0)))
      assumed_->push_back({condition, "it must stay inside its operand"});
  }

  void combines(ScalarOp op, int axes) const {
    arity(1);
    require(op == ScalarOp::add || op == ScalarOp::mul || op == ScalarOp::min || op == ScalarOp::max,
            "it cannot combine with {}", info(op).name);
    takes(op, operand(0).dtype);
    require(axes >= 0 && axes <= std::ssize(operand(0).shape), "it cannot combine {} axes of {}", axes,
            operand(0));
  }

  const Graph& graph_;
  const Node& node_;
  const Shape& shape_;
  std::vector<Assumption>* assumed_;
};

}  // namespace

void verify_node(const Graph& graph, const Node& node) { Rules(graph, node, nullptr).check(); }

std::vector<Assumption> assumptions_of(const Graph& graph, const Node& node) {
  std::vector<Assumption> assumed;
  Rules(graph, node, &assumed).check();
  return assumed;
}

void require_type(const Type& actual, const Type& expected, std::string_view what) {
  require(actual.dtype == expected.dtype && std::ranges::equal(actual.shape, expected.shape, may_equal),
          "{} is {}, but must be {}", what, actual, expected);
}

}  // namespace wootz::ir
