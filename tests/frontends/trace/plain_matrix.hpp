#pragma once

#include <algorithm>
#include <array>
#include <functional>
#include <memory>
#include <vector>

namespace wootz::test {

// What a Tensor of two axes should do, in plain loops. It knows nothing of strides: it lists where each of
// its elements lies.
class PlainMatrix {
 public:
  using Memory = std::shared_ptr<std::vector<float>>;
  using Index = std::array<int64_t, 2>;

  PlainMatrix(Memory memory, Index shape, const std::function<int64_t(Index)>& place)
      : memory_(std::move(memory)), shape_(shape) {
    each([&](Index i) { places_.push_back(place(i)); });
  }

  const Memory& memory() const { return memory_; }
  int64_t size(int64_t axis) const { return shape_[axis]; }
  std::vector<float> values() const {
    std::vector<float> values;
    for (const int64_t place : places_) values.push_back((*memory_)[place]);
    return values;
  }

  PlainMatrix transpose() const {
    return view({size(1), size(0)}, [](Index i) { return Index{i[1], i[0]}; });
  }
  PlainMatrix flip(int64_t axis) const {
    return view(shape_, [&](Index i) { return with(i, axis, size(axis) - 1 - i[axis]); });
  }
  PlainMatrix slice(int64_t axis, int64_t start, int64_t stop, int64_t step = 1) const {
    return view(with(shape_, axis, (stop - start + step - 1) / step),
                [&](Index i) { return with(i, axis, start + i[axis] * step); });
  }
  PlainMatrix reshape(Index shape) const {
    const auto is_gap = [](int64_t a, int64_t b) { return b != a + 1; };
    PlainMatrix result = std::ranges::adjacent_find(places_, is_gap) == places_.end() ? *this : clone();
    result.shape_ = shape;
    return result;
  }
  PlainMatrix clone() const {
    return computed(shape_, [&](Index i) { return at(i); });
  }

  void copy_from(const PlainMatrix& source) const {
    const PlainMatrix before = source.clone();
    each([&](Index i) { at(i) = before.at(i); });
  }
  void operator+=(const PlainMatrix& other) const { copy_from(*this + other); }

  friend PlainMatrix operator+(const PlainMatrix& a, const PlainMatrix& b) {
    return computed(broadcast(a, b), [&](Index i) { return a.at(i) + b.at(i); });
  }
  friend PlainMatrix maximum(const PlainMatrix& a, const PlainMatrix& b) {
    return computed(broadcast(a, b), [&](Index i) { return std::max(a.at(i), b.at(i)); });
  }
  friend PlainMatrix operator-(float number, const PlainMatrix& x) {
    return computed(x.shape_, [&](Index i) { return number - x.at(i); });
  }
  // It keeps the axis.
  friend PlainMatrix sum(const PlainMatrix& x, std::array<int64_t, 1> axes, bool /*keep_axes*/) {
    const PlainMatrix total = computed(with(x.shape_, axes[0], 1), [](Index) { return 0.0F; });
    x.each([&](Index i) { total.at(i) += x.at(i); });
    return total;
  }
  friend PlainMatrix concat(const std::vector<PlainMatrix>& two, int64_t axis) {
    const int64_t first = two[0].size(axis);
    return computed(with(two[0].shape_, axis, first + two[1].size(axis)), [&](Index i) {
      return i[axis] < first ? two[0].at(i) : two[1].at(with(i, axis, i[axis] - first));
    });
  }
  friend PlainMatrix pad(const PlainMatrix& x, Index before, Index after, float value) {
    const PlainMatrix result = computed({before[0] + x.size(0) + after[0], before[1] + x.size(1) + after[1]},
                                        [&](Index) { return value; });
    x.each([&](Index i) { result.at({i[0] + before[0], i[1] + before[1]}) = x.at(i); });
    return result;
  }
  friend PlainMatrix take_at(const PlainMatrix& x, const std::vector<int64_t>& positions, int64_t axis) {
    return computed(with(x.shape_, axis, std::ssize(positions)),
                    [&](Index i) { return x.at(with(i, axis, positions[i[axis]])); });
  }
  friend void put_at(const PlainMatrix& x, const std::vector<int64_t>& positions, const PlainMatrix& values,
                     int64_t axis, bool adds) {
    const PlainMatrix before = values.clone();
    before.each([&](Index i) {
      float& element = x.at(with(i, axis, positions[i[axis]]));
      element = (adds ? element : 0) + before.at(i);
    });
  }

 private:
  static Index with(Index index, int64_t axis, int64_t value) {
    index[axis] = value;
    return index;
  }
  static Index broadcast(const PlainMatrix& a, const PlainMatrix& b) {
    return {std::max(a.size(0), b.size(0)), std::max(a.size(1), b.size(1))};
  }
  static PlainMatrix computed(Index shape, const std::function<float(Index)>& element) {
    const auto memory = std::make_shared<std::vector<float>>();
    return {memory, shape, [&](Index i) {
              memory->push_back(element(i));
              return std::ssize(*memory) - 1;
            }};
  }

  PlainMatrix view(Index shape, const std::function<Index(Index)>& source) const {
    return {memory_, shape, [&](Index i) { return place_of(source(i)); }};
  }
  void each(const std::function<void(Index)>& action) const {
    for (int64_t i = 0; i < size(0) * size(1); ++i) action({i / size(1), i % size(1)});
  }
  // An axis of size 1 broadcasts.
  int64_t place_of(Index i) const { return places_[i[0] % size(0) * size(1) + i[1] % size(1)]; }
  float& at(Index i) const { return (*memory_)[place_of(i)]; }

  Memory memory_;
  Index shape_;
  std::vector<int64_t> places_;
};

}  // namespace wootz::test
