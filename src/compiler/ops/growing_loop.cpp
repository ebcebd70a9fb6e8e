#include "compiler/ops/growing_loop.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/joined.hpp"
#include "base/limits.hpp"
#include "compiler/ops/assertion.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/ops/generator.hpp"
#include "compiler/ops/shape.hpp"

namespace wootz::ops {
namespace {

// A first guess has room for this many iterations, or for as many as add this many elements.
constexpr int64_t guessed_iterations = 512;
constexpr int64_t guessed_elements = int64_t{1} << 22;

class GrowingLoopBuilder {
 public:
  explicit GrowingLoopBuilder(const GrowingLoop& loop) : loop_(loop), outer_(loop.starts.builder()) {
    for (size_t i = 0; i + 1 < loop.step.result_count(); ++i) add_tensor(i);
  }

  Values build() {
    const Shape guess = guess_rooms();
    const Values operands = joined(joined({loop_.limit}, loop_.initial), loop_.step.captured);
    const Progress first = attempt(loop_.starts, operands, guess);
    if (always_fits_) return results(first);

    const Value overflowed = overflows(first, guess);
    const Values enough = ops::loop(overflowed, more_room(first, guess), operands,
                                    [&](Builder& body, const Values& tried, const Values& seen) {
                                      const Shape rooms = measured_rooms(tried);
                                      const Progress last =
                                          attempt(body.fill({DType::boolean}, 1), seen, rooms);
                                      return Iteration{more_room(last, rooms), overflows(last, rooms)};
                                    });
    Values wanted;
    for (size_t i = 0; i < rooms_.size(); ++i)
      wanted.push_back(select(overflowed, enough[i], outer_.fill_size({}, max(rooms_[i].initial, 1))));
    return results(first, attempt(overflowed, operands, measured_rooms(wanted)), overflowed);
  }

 private:
  // An extent that only an iteration knows. That of a stack's slices must be the same in each.
  struct Extent {
    bool is_stacked;
    Size now;
    Size next;
    Size initial;
  };
  // A tensor's rows are the product of such extents, and for a stack of the iterations too. Tensors that
  // always have as many rows share a room, which is the number of rows in their buffers.
  struct Room {
    bool is_stacked;
    Size next;  // The rows after an iteration, or those that it adds to a stack.
    Size initial;
    std::optional<Size> growth;  // In each iteration, if that is known outside.
  };
  struct Kept {
    Type type;  // As a parameter, or of a stack's slice.
    bool is_stacked;
    std::optional<size_t> room = std::nullopt;  // Without one, its size is fixed and it has no buffer.
    Size rows = 1;
    Size width = 1;
  };
  // What a Loop carries.
  struct Progress {
    Value iteration;
    Values extents = {};
    Values needs = {};  // The rows that each room must have.
    Values tensors = {};

    Values flat() const { return joined(joined(joined({iteration}, extents), needs), tensors); }
    Progress with(const Values& values) const {
      const auto first_need = values.begin() + 1 + std::ssize(extents);
      const auto first_tensor = first_need + std::ssize(needs);
      return {values[0],
              {values.begin() + 1, first_need},
              {first_need, first_tensor},
              {first_tensor, values.end()}};
    }
  };

  bool is_outer(const Size& size) const { return has_symbols_of(outer_, size); }

  std::optional<size_t> find_extent(bool is_stacked, const Size& now) const {
    const auto found = std::ranges::find_if(
        extents_, [&](const Extent& extent) { return extent.is_stacked == is_stacked && extent.now == now; });
    return found == extents_.end() ? std::nullopt : std::optional<size_t>(found - extents_.begin());
  }

  void add_tensor(size_t index) {
    const bool is_stacked = index >= loop_.initial.size();
    const Type& next = loop_.step.result(1 + index);
    Kept& kept = kept_.emplace_back(Kept{is_stacked ? next : loop_.step.parameter(1 + index), is_stacked});
    Room room = {is_stacked, 1, is_stacked ? 0 : 1, std::nullopt};
    for (size_t axis = 0; axis < next.shape.size(); ++axis) {
      const Size& now = kept.type.shape[axis];
      if (is_outer(now)) {
        kept.width = kept.width * now;
        continue;
      }
      const Size initial = is_stacked ? 0 : loop_.initial[index].shape()[axis];
      if (!find_extent(is_stacked, now)) extents_.push_back({is_stacked, now, next.shape[axis], initial});
      kept.rows = kept.rows * now;
      room.next = room.next * next.shape[axis];
      room.initial = room.initial * initial;
    }
    if (!is_stacked && kept.rows == 1) return;
    if (const Size growth = is_stacked ? room.next : room.next - kept.rows; is_outer(growth))
      room.growth = growth;
    const auto found = std::ranges::find_if(rooms_, [&](const Room& other) {
      return other.is_stacked == is_stacked && other.next == room.next && other.initial == room.initial &&
             other.growth == room.growth;
    });
    kept.room = found - rooms_.begin();
    if (found == rooms_.end()) rooms_.push_back(room);
  }

  Shape guess_rooms() {
    const auto growth_of = [](const Room& room) { return max(room.growth.value_or(1), 0); };
    Size added = 0;
    for (const Kept& kept : kept_) {
      if (kept.room) added = added + growth_of(rooms_[*kept.room]) * kept.width;
    }
    const bool is_linear =
        std::ranges::all_of(rooms_, [](const Room& room) { return room.growth.has_value(); });
    Size iterations = min(guessed_iterations, max(floor_divide(guessed_elements, max(added, 1)), 1));
    // Another attempt would draw other numbers.
    const bool runs_once = std::ranges::any_of(loop_.step.graph.nodes, draws);
    if (loop_.most) {
      const bool takes_all = loop_.reaches_most || (runs_once && loop_.most->range().min <= INT32_MAX);
      iterations = is_linear && takes_all ? *loop_.most : min(iterations, *loop_.most);
    }
    always_fits_ = rooms_.empty() || (is_linear && iterations == loop_.most);
    require(always_fits_ || !runs_once,
            "it draws random numbers, so the size of its results needs a bound; give it a constant trip "
            "count, and "
            "let its tensors grow by the same amount in each iteration");
    Shape rooms;
    for (const Room& room : rooms_) rooms.push_back(max(room.initial + iterations * growth_of(room), 1));
    return rooms;
  }

  static Shape measured_rooms(const Values& numbers) {
    Shape rooms;
    for (const Value number : numbers) rooms.push_back(measure(number, {1, limits::tensor_elements}));
    return rooms;
  }

  static Value overflows(const Progress& progress, const Shape& rooms) {
    Builder& builder = progress.iteration.builder();
    Value any = builder.fill({DType::boolean}, 0);
    for (size_t i = 0; i < progress.needs.size(); ++i)
      any = any | (builder.fill_size({}, rooms[i]) < progress.needs[i]);
    return any;
  }

  // All rooms grow together, so that the attempts are few.
  static Values more_room(const Progress& progress, const Shape& rooms) {
    const Value overflowed = overflows(progress, rooms);
    Values more;
    for (size_t i = 0; i < rooms.size(); ++i) {
      const Value room = overflowed.builder().fill_size({}, rooms[i]);
      more.push_back(select(overflowed, maximum(room, progress.needs[i] * 2), room));
    }
    return more;
  }

  // Runs until the end, or until a room overflows. The operands are the limit, the initial values and the
  // captured ones.
  Progress attempt(Value starts, const Values& operands, const Shape& rooms) const {
    Builder& builder = starts.builder();
    Progress start = {builder.fill_size({}, 0)};
    for (const Extent& extent : extents_) start.extents.push_back(builder.fill_size({}, extent.initial));
    if (!always_fits_) start.needs.assign(rooms.size(), start.iteration);
    for (size_t i = 0; i < kept_.size(); ++i) {
      const Kept& kept = kept_[i];
      if (!kept.room) {
        start.tensors.push_back(operands[1 + i]);
        continue;
      }
      const Value buffer = builder.undefined({kept.type.dtype, {rooms[*kept.room], kept.width}});
      start.tensors.push_back(
          kept.is_stacked ? buffer
                          : update(buffer, operands[1 + i], {dense_strides(operands[1 + i].shape()), 0}));
    }
    Values captured = operands;
    captured.erase(captured.begin() + 1, captured.begin() + 1 + std::ssize(loop_.initial));
    const auto body = [&](Builder& /*body*/, const Values& carried, const Values& seen) {
      Progress progress = start.with(carried);
      const Value again = iterate(progress, {seen.begin() + 1, seen.end()});
      return Iteration{progress.flat(), again & (progress.iteration < seen[0]) & ~overflows(progress, rooms)};
    };
    return start.with(ops::loop(starts, start.flat(), captured, body));
  }

  // Gives whether the step wants to go on.
  Value iterate(Progress& progress, const Values& captured) const {
    Builder& body = progress.iteration.builder();
    for (size_t i = 0; i < extents_.size(); ++i) {
      if (extents_[i].is_stacked) continue;
      const LinearForm symbol = *linear_form(extents_[i].now);
      measure(progress.extents[i], symbol.symbol, symbol.range);
    }
    Values parameters = {progress.iteration};
    for (size_t i = 0; i < loop_.initial.size(); ++i)
      parameters.push_back(kept_[i].room ? start_of(progress.tensors[i], kept_[i].type.shape)
                                         : progress.tensors[i]);
    const Values next = inline_subgraph(body, loop_.step, parameters, captured);

    for (size_t i = 0; i < extents_.size(); ++i) {
      const Value extent = body.fill_size({}, extents_[i].next);
      if (extents_[i].is_stacked) {
        add_assertion(equals(progress.iteration, 0) | equals(extent, progress.extents[i]), extent,
                      "what a loop stacks must have one shape in all iterations");
      }
      progress.extents[i] = extent;
    }
    // Stacks go first, since they may read a buffer that is about to change.
    for (size_t i = kept_.size(); i-- > 0;) {
      const Kept& kept = kept_[i];
      if (!kept.room) {
        progress.tensors[i] = next[1 + i];
        continue;
      }
      Value fresh = next[1 + i];
      Size count = rooms_[*kept.room].next;
      Value first = body.fill_size({}, 0);
      if (kept.is_stacked) {
        first = progress.iteration * body.fill_size({}, count);
      } else if (const std::optional<Value> tail = appended_to(parameters[1 + i], fresh, kept.rows)) {
        fresh = *tail;
        count = count - kept.rows;
        first = body.fill_size({}, kept.rows);
      }
      progress.tensors[i] = with_rows(progress.tensors[i], first, start_of(fresh, {count, kept.width}));
      if (!always_fits_) progress.needs[*kept.room] = first + body.fill_size({}, count);
    }
    progress.iteration = progress.iteration + 1;
    return next[0];
  }

  static Value start_of(Value buffer, const Shape& shape) {
    return view(buffer, shape, {dense_strides(shape), 0});
  }

  // What follows `head` in memory, if `whole` is just that joined to it. Only this need be written.
  static std::optional<Value> appended_to(Value head, Value whole, const Size& rows) {
    if (!whole.node().is<Concat>()) return std::nullopt;
    const int axis = whole.node().as<Concat>()->axis;
    if (head.extent(axis) != rows || product({head.shape().begin(), head.shape().begin() + axis}) != 1)
      return std::nullopt;
    Values tail;
    for (; whole.node().is<Concat>() && whole.node().as<Concat>()->axis == axis; whole = whole.operand(0)) {
      for (size_t i = whole.node().operands.size(); i-- > 1;) tail.push_back(whole.operand(i));
    }
    return whole == head ? std::optional(concat({tail.rbegin(), tail.rend()}, axis)) : std::nullopt;
  }

  // Rows that overflow land on the last one, and the attempt is then given up.
  Value with_rows(Value buffer, Value first, Value rows) const {
    Builder& builder = buffer.builder();
    Value places = first + builder.iota({rows.extent(0)});
    if (!always_fits_) places = minimum(places, builder.fill_size({}, buffer.extent(0) - 1));
    return scatter_unordered(buffer, select_by_index(buffer, 0, {places}, false), rows);
  }

  std::vector<Shape> final_shapes(const Progress& last) const {
    if (rooms_.empty()) return {};
    const Size iterations =
        loop_.reaches_most ? *loop_.most : measure(last.iteration, {0, limits::tensor_elements});
    Shape extents;
    for (size_t i = 0; i < extents_.size(); ++i) {
      const auto& [is_stacked, now, next, initial] = extents_[i];
      const bool is_linear = !is_stacked && is_outer(next - now);
      extents.push_back(is_linear ? max(initial + iterations * (next - now), 0)
                                  : measure(last.extents[i], {0, limits::tensor_elements}));
    }
    std::vector<Shape> shapes;
    for (const Kept& kept : kept_) {
      Shape& shape = shapes.emplace_back(kept.type.shape);
      for (Size& extent : shape) {
        if (const std::optional<size_t> found = find_extent(kept.is_stacked, extent))
          extent = extents[*found];
      }
      if (kept.is_stacked) shape.insert(shape.begin(), iterations);
    }
    return shapes;
  }

  Values results(const Progress& last) const {
    const std::vector<Shape> shapes = final_shapes(last);
    Values tensors = last.tensors;
    for (size_t i = 0; i < kept_.size(); ++i) {
      if (kept_[i].room) tensors[i] = start_of(tensors[i], shapes[i]);
    }
    return tensors;
  }

  Values results(const Progress& first, const Progress& second, Value takes_second) const {
    Progress last = {select(takes_second, second.iteration, first.iteration)};
    for (size_t i = 0; i < extents_.size(); ++i)
      last.extents.push_back(select(takes_second, second.extents[i], first.extents[i]));
    const std::vector<Shape> shapes = final_shapes(last);
    // The other buffer may be too small, so it is read with a stride of 0.
    const Size stride = measure(convert(takes_second, DType::i64), {0, 1});
    Values tensors;
    for (size_t i = 0; i < kept_.size(); ++i) {
      if (!kept_[i].room) {
        tensors.push_back(select(takes_second, second.tensors[i], first.tensors[i]));
        continue;
      }
      const Shape flat = {product(shapes[i])};
      const Value chosen = select(takes_second, view(second.tensors[i], flat, {{stride}, 0}),
                                  view(first.tensors[i], flat, {{1 - stride}, 0}));
      tensors.push_back(start_of(chosen, shapes[i]));
    }
    return tensors;
  }

  const GrowingLoop& loop_;
  Builder& outer_;
  std::vector<Kept> kept_;  // The carried values, and then the stacks.
  std::vector<Extent> extents_;
  std::vector<Room> rooms_;
  bool always_fits_ = false;
};

}  // namespace

Values growing_loop(const GrowingLoop& loop) { return GrowingLoopBuilder(loop).build(); }

}  // namespace wootz::ops
