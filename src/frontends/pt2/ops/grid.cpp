#include "base/error.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/ops/math.hpp"
#include "compiler/ops/shape.hpp"
#include "frontends/pt2/lowering.hpp"
#include "frontends/pt2/ops/axis.hpp"
#include "frontends/pt2/ops/interpolation.hpp"

// Sampling images and volumes at coordinates in [-1, 1]. A grid lists them from the last axis.

namespace wootz::pt2 {
namespace {

using ir::Size;
using ops::Value;
using Op = ir::ScalarOp;

// In the order of PyTorch's numbers.
enum class Blend : uint8_t { linear, nearest, cubic };
enum class Outside : uint8_t { zeros, border, reflection };

// An element that contributes to each sample, along one axis.
struct Tap {
  Value index;  // Always valid.
  Value is_inside;
  Value weight;
};

struct SampledAxis {
  Value extent;  // As a float.
  Outside outside;
  bool aligns_corners;

  Value position(Value coordinate) const {
    return aligns_corners ? (coordinate + 1) * ((extent + -1) * 0.5)
                          : (coordinate + 1) * (extent * 0.5) + -0.5;
  }

  Value reflected(Value position) const {
    const double edge = aligns_corners ? 0 : -0.5;
    const Value period = (aligns_corners ? extent + -1 : extent) * 2;
    const Value rest = ops::pointwise(Op::fmod, {abs(position + -edge), period});
    return minimum(rest, period - rest) + edge;
  }

  // NaN goes to 0.
  Value clipped(Value position) const {
    const Value zero = ops::like(extent, 0);
    return ops::select(zero < position, minimum(position, extent + -1), zero);
  }

  Value brought_inside(Value position) const {
    if (outside == Outside::zeros) return position;
    return clipped(outside == Outside::reflection ? reflected(position) : position);
  }

  Tap tap(Value whole, Value weight) const {
    const Value inside = clipped(whole);
    return {ops::convert(inside, DType::i64), equals(inside, whole), weight};
  }

  std::vector<Tap> taps(Value coordinate, Blend blend) const {
    const Value at = blend == Blend::cubic ? position(coordinate) : brought_inside(position(coordinate));
    if (blend == Blend::nearest) return {tap(round(at), ops::like(at, 1))};
    const Value whole = ops::pointwise(Op::floor, {at});
    const Value fraction = at - whole;
    if (blend == Blend::linear) return {tap(whole, -fraction + 1), tap(whole + 1, fraction)};
    std::vector<Tap> taps;
    double offset = -1;
    for (const Value weight : cubic_weights(fraction))
      taps.push_back(tap(brought_inside(whole + offset++), weight));
    return taps;
  }
};

// `x` has its channels last, and `indices` has chosen along its first axes.
Value blended(Value x, std::span<const std::vector<Tap>> axes, const std::vector<Value>& indices,
              Value is_inside) {
  if (axes.empty()) {
    const Value elements = ops::gather(x, ops::select_by_index(x, 0, indices, false));
    return ops::select(ops::unsqueeze(is_inside, -1), elements, ops::like(elements, 0));
  }
  std::optional<Value> sum;
  for (const Tap& tap : axes.front()) {
    std::vector<Value> chosen = indices;
    chosen.push_back(tap.index);
    const Value term =
        blended(x, axes.subspan(1), chosen, is_inside * tap.is_inside) * ops::unsqueeze(tap.weight, -1);
    sum = sum ? *sum + term : term;
  }
  return sum.value();
}

Results grid_sample(AtenCall& c) {
  const Value x = ops::widen(c.value("input"));
  const Value grid = ops::widen(c.value("grid"));
  const int axes = x.rank() - 2;
  require((axes == 2 || axes == 3) && grid.rank() == x.rank() && grid.extent(-1) == axes,
          "it cannot sample {} at {}", x.type(), grid.type());
  const int64_t blend = c.integer("interpolation_mode");
  const int64_t outside = c.integer("padding_mode");
  require(blend >= 0 && blend <= 2 && outside >= 0 && outside <= 2, "its mode is not supported");

  std::vector<std::vector<Tap>> taps;
  for (int i = 0; i < axes; ++i) {
    const SampledAxis axis{ops::convert(c.builder().fill_size({}, x.extent(2 + i)), x.dtype()),
                           static_cast<Outside>(outside), c.flag("align_corners")};
    taps.push_back(axis.taps(ops::pick(grid, -1, axes - 1 - i), static_cast<Blend>(blend)));
  }
  const Value samples = blended(
      ops::permute(x, axes == 2 ? std::vector{0, 2, 3, 1} : std::vector{0, 2, 3, 4, 1}), taps,
      {positions(c.builder(), x.extent(0), 0, axes + 1)}, c.builder().fill_integer({DType::boolean}, 1));
  return ops::permute(ops::convert(samples, c.dtype()),
                      axes == 2 ? std::vector{0, 3, 1, 2} : std::vector{0, 4, 1, 2, 3});
}

Results affine_grid(AtenCall& c) {
  const Value theta = ops::widen(c.value("theta"));
  const ir::Shape size = c.sizes("size");
  const int axes = static_cast<int>(size.size()) - 2;
  require(axes == 2 || axes == 3, "`size` does not have 4 or 5 sizes");
  const auto column = [&](int index) {
    ir::Shape shape(axes + 2, 1);
    shape.front() = theta.extent(0);
    shape.back() = axes;
    return ops::reshape(ops::pick(theta, 2, index), shape);
  };
  const auto real = [&](const Size& value) {
    return ops::convert(c.builder().fill_size({}, value), theta.dtype());
  };
  Value grid = column(axes);
  for (int i = 0; i < axes; ++i) {
    const Size& count = size[2 + i];
    const Value steps = ops::convert(positions(c.builder(), count, 1 + i, axes + 2), theta.dtype());
    const Value coordinates =
        (steps * 2 - real(count - 1)) / real(c.flag("align_corners") ? ir::max(count - 1, 1) : count);
    grid = grid + ops::widen(ops::convert(coordinates, c.dtype())) * column(axes - 1 - i);
  }
  return ops::convert(grid, c.dtype());
}

constexpr Lowering grid_table[] = {
    {"grid_sampler grid_sampler_2d grid_sampler_3d", grid_sample},
    {"affine_grid_generator", affine_grid},
};

}  // namespace

std::span<const Lowering> grid_lowerings() { return grid_table; }

}  // namespace wootz::pt2
