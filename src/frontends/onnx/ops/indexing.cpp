#include <algorithm>
#include <array>

#include "base/joined.hpp"
#include "compiler/ir/access.hpp"
#include "compiler/ops/scatter.hpp"
#include "compiler/ops/slicing.hpp"
#include "frontends/onnx/ops/movement.hpp"

// Reading and writing at positions that tensors give. An index may count from the end.

namespace wootz::onnx {
namespace {

using ir::Size;
using ir::Sizes;
using ops::Value;

Value index_input(OnnxCall& c, int input) {
  const Value indices = c.value(input);
  require(is_integer(indices.dtype()), "its indices must be integers, not {}", indices.dtype());
  return convert(indices, DType::i64);
}

// The positions that the indices stand for, if they are known and lie an even step apart along each axis.
std::optional<ir::Access> even_positions(OnnxCall& c, const Size& extent) {
  const Value indices = c.value(1);
  const Size count = ir::product(indices.shape());
  if (!count.is_static() || count == 0) return std::nullopt;
  if (count.value() > KnownValues::most_elements && !indices.node().is<ir::Constant>()) return std::nullopt;
  const std::vector<std::optional<Size>> known = c.known().known_sizes(indices);
  if (!std::ranges::all_of(known, &std::optional<Size>::has_value)) return std::nullopt;
  const auto position = [&](int64_t element) { return ops::wrapped_position(*known[element], extent); };

  ir::Access access = {.offset = position(0)};
  const Sizes strides = ir::dense_strides(indices.shape());
  for (int axis = 0; axis < indices.rank(); ++axis) {
    const int64_t stride = strides[axis].value();
    const int64_t length = indices.extent(axis).value();
    access.strides.push_back(length == 1 ? 0 : position(stride) - access.offset);
    if (!access.strides.back().is_static()) return std::nullopt;
    for (int64_t element = 0; element < count.value(); ++element) {
      if (element / stride % length > 0 &&
          position(element) != position(element - stride) + access.strides.back())
        return std::nullopt;
    }
  }
  return access;
}

// Exporters write picks, strided slices and sliding windows as this.
Results lower_gather(OnnxCall& c) {
  const Value x = moved_input(c);
  const int axis = c.axis("axis", x.rank(), 0);
  const Value indices = index_input(c, 1);
  const std::optional<ir::Access> positions = even_positions(c, x.extent(axis));
  const ops::Selection selection = select_by_index(x, axis, {indices}, true);
  if (!positions) return moved_result(c, gather(x, selection));

  ir::Access access = selection.access;
  const Size& step = selection.indexed[0].stride;
  access.offset = positions->offset * step;
  for (int i = 0; i < indices.rank(); ++i) access.strides[axis + i] = positions->strides[i] * step;
  const std::array<Size, 2> ends = ir::extreme_positions(indices.shape(), *positions);
  for (const Size& end : ends) guard_within(c.builder(), end, 0, x.extent(axis) - 1, "the index");
  return moved_result(c, view(x, selection.shape, access));
}

Results lower_gather_elements(OnnxCall& c) {
  const Value x = moved_input(c);
  ops::Selection selection = select_along_axis(x, c.axis("axis", x.rank(), 0), index_input(c, 1));
  selection.indexed[0].wraps = true;
  return moved_result(c, gather(x, selection));
}

// The last axis of the indices, taken apart into one tensor for each axis that it indexes.
std::vector<Value> index_tuples(OnnxCall& c, int most) {
  const Value indices = index_input(c, 1);
  const int64_t length = c.fixed(indices.extent(-1), "the length of its index tuples");
  require(length <= most, "its index tuples have {} entries, for {} axes", length, most);
  std::vector<Value> coordinates;
  // Exporters join them just before, and passes can see more in the parts.
  const auto* joining = indices.node().as<ir::Concat>();
  const bool has_parts = joining != nullptr && joining->axis == indices.rank() - 1 &&
                         std::ssize(indices.node().operands) == length;
  for (int i = 0; i < length; ++i) {
    const bool is_part = has_parts && indices.operand(i).extent(-1) == 1;
    coordinates.push_back(is_part ? pick(indices.operand(i), -1, 0) : pick(indices, -1, i));
  }
  return coordinates;
}

Results lower_gather_nd(OnnxCall& c) {
  const Value x = moved_input(c);
  const Value indices = c.value(1);
  const int64_t batch_axes = c.integer("batch_dims", 0);
  require(batch_axes >= 0 && batch_axes < std::min(x.rank(), indices.rank()),
          "batch_dims={} does not fit {} and {}", batch_axes, x.type(), indices.type());
  std::vector<Value> batch;
  for (int axis = 0; axis < batch_axes; ++axis) {
    c.builder().guard_equal(x.extent(axis), indices.extent(axis), "the batch sizes of its data and indices");
    batch.push_back(iota_along(c.builder(), indices.extent(axis), axis, indices.rank() - 1));
  }
  const std::vector<Value> tuples = index_tuples(c, x.rank() - static_cast<int>(batch_axes));
  require(!tuples.empty(), "its index tuples are empty");
  return moved_result(c, gather(x, select_by_index(x, 0, joined(batch, tuples), true)));
}

std::optional<ops::Combination> scatter_reduction(OnnxCall& c) {
  using enum ops::Combination;
  return c.named<std::optional<ops::Combination>>(
      "reduction",
      {{"none", std::nullopt}, {"add", sum}, {"mul", product}, {"max", max}, {"min", min}, {"mean", mean}});
}

// The sum behind a mean must not overflow.
Value combine_scattered(OnnxCall& c, ops::Writes writes, ops::Combination how) {
  const DType dtype = c.value(0).dtype();
  if (how == ops::Combination::mean) {
    writes.base = convert(writes.base, is_float(dtype) ? DType::f64 : DType::i64);
    writes.values = convert(writes.values, writes.base.dtype());
  }
  return convert(scatter_reduce(writes, how, true), dtype);
}

Results lower_scatter_elements(OnnxCall& c) {
  const Value x = moved_input(c);
  const Value indices = index_input(c, 1);
  const Value updates =
      assume_shape(input_typed_as(c, 2), indices.shape(), "the shapes of its updates and indices");
  const ops::Writes writes{x, c.axis("axis", x.rank(), 0), indices, updates, true};
  const std::optional<ops::Combination> how = scatter_reduction(c);
  return moved_result(c, how ? combine_scattered(c, writes, *how) : writes.applied(false));
}

Results lower_scatter_nd(OnnxCall& c) {
  Value x = moved_input(c);
  std::vector<Value> tuples = index_tuples(c, x.rank());
  if (tuples.empty()) {  // Each then stands for the whole tensor.
    x = unsqueeze(x, 0);
    tuples.push_back(c.builder().fill_size(ir::without_last(c.value(1).shape()), 0));
  }
  const ops::Selection selection = select_by_index(x, 0, tuples, true);
  const Value updates = assume_shape(input_typed_as(c, 2), selection.shape,
                                     "the shapes of its updates and of what they replace");
  const std::optional<ops::Combination> how = scatter_reduction(c);
  if (!how) return moved_result(c, reshape(scatter(x, selection, updates, false), moved_input(c).shape()));

  // The indexed axes become one.
  const auto indexed = static_cast<int>(tuples.size());
  const Value numbers = c.builder().iota({x.shape().begin(), x.shape().begin() + indexed});
  const Value rows = gather(numbers, select_by_index(numbers, 0, tuples, true));
  const ops::Writes writes =
      slice_writes(as_matrix_at(x, indexed), 0, rows, as_matrix_at(updates, rows.rank()));
  return reshape(combine_scattered(c, writes, *how), moved_input(c).shape());
}

Results lower_tensor_scatter(OnnxCall& c) {
  const Value cache = moved_input(c);
  const int axis = c.axis("axis", cache.rank(), -2);
  require(axis > 0, "its axis must not be that of the batch");
  ir::Shape shape = cache.shape();
  shape[axis] = c.tensor(1).value.extent(axis);
  const Value updates = assume_shape(input_typed_as(c, 1), shape, "the other sizes of its cache and update");
  Value positions = iota_along(c.builder(), shape[axis], axis, cache.rank());
  if (c.has(2)) {
    ir::Shape per_sample(cache.rank(), 1);
    per_sample[0] = shape[0];
    positions = positions + reshape(index_input(c, 2), per_sample);
  }
  if (c.named<bool>("mode", {{"linear", false}, {"circular", true}}))
    positions = remainder(positions, c.builder().fill_size({}, cache.extent(axis)));
  return moved_result(c, ops::Writes{cache, axis, broadcast_to(positions, shape), updates}.applied(false));
}

Results lower_reverse_sequence(OnnxCall& c) {
  const Value x = moved_input(c);
  const int time = c.axis("time_axis", x.rank(), 0);
  const int batch = c.axis("batch_axis", x.rank(), 1);
  require(time != batch, "its time_axis and batch_axis are the same");
  ir::Shape per_sample(x.rank(), 1);
  per_sample[batch] = x.extent(batch);
  const Value lengths = reshape(index_input(c, 1), per_sample);
  const Value steps = iota_along(c.builder(), x.extent(time), time, x.rank());
  const Value sources = select(steps < lengths, lengths - 1 - steps, steps);
  return moved_result(c, gather(x, select_along_axis(x, time, broadcast_to(sources, x.shape()))));
}

constexpr Lowering indexing_table[] = {
    {"Gather", lower_gather},
    {"GatherElements", lower_gather_elements},
    {"GatherND", lower_gather_nd},
    {"Scatter ScatterElements", lower_scatter_elements},
    {"ScatterND", lower_scatter_nd},
    {"TensorScatter", lower_tensor_scatter},
    {"ReverseSequence", lower_reverse_sequence},
};

}  // namespace

std::span<const Lowering> indexing_lowerings() { return indexing_table; }

}  // namespace wootz::onnx
