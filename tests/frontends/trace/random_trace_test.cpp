// Random programs over inputs that overlap, against plain loops. All values are small integers, and so exact.
// WOOTZ_TRACE_SEEDS=FIRST-LAST runs other programs than the usual few.

#include <cstdlib>
#include <random>

#include "plain_matrix.hpp"
#include "tensors.hpp"

namespace wootz::test {
namespace {

using Index = PlainMatrix::Index;

class Dice {
 public:
  explicit Dice(int64_t seed) : engine_(seed) {}
  int64_t below(int64_t limit) { return static_cast<int64_t>(engine_() % limit); }

 private:
  std::mt19937_64 engine_;
};

Tensor indices_of(const std::vector<int64_t>& positions) {
  return Tensor::of({std::ssize(positions)}, positions);
}

Tensor take_at(const Tensor& x, const std::vector<int64_t>& positions, int64_t axis) {
  return take(x, {indices_of(positions)}, axis);
}

void put_at(const Tensor& x, const std::vector<int64_t>& positions, const Tensor& values, int64_t axis,
            bool adds) {
  (adds ? put_add : put)(x, {indices_of(positions)}, values, axis);
}

// Cuts x down to the size of `other` along an axis, unless that is to be broadcast.
template <class Matrix>
Matrix cut_to(const Matrix& x, const Matrix& other, int64_t axis, bool broadcasts = false) {
  const int64_t size = other.size(axis);
  return x.size(axis) <= size || (broadcasts && size == 1) ? x : x.slice(axis, 0, size);
}

// The seed alone picks the operations. Gives the tensors that the program holds on to.
template <class Matrix>
std::vector<Matrix> run_program(int64_t seed, std::vector<Matrix> pool) {
  Dice dice(seed);
  const auto pick = [&] {
    Matrix x = pool[dice.below(std::ssize(pool))];
    const int64_t axis = dice.below(2);
    const int64_t size = x.size(axis);
    switch (dice.below(10)) {
      case 0: return x.transpose();
      case 1: return x.flip(axis);
      case 2: return x.slice(axis, size > 1 ? 1 : 0, size);
      case 3: return x.slice(axis, 0, size, 2);
      case 4: return x.slice(axis, size - 1, size);
      case 5: return x.reshape({x.size(1), x.size(0)});
      default: return x;
    }
  };

  std::vector<Matrix> held;
  for (int64_t steps = 3 + dice.below(6); steps > 0; --steps) {
    const Matrix x = pick();
    const Matrix y = pick();
    const int64_t axis = dice.below(2);
    const Matrix a = cut_to(x, y, 1 - axis);
    const Matrix b = cut_to(y, x, 1 - axis);
    const Matrix target = cut_to(a, b, axis, true);
    const Matrix source = cut_to(b, a, axis);
    std::vector<int64_t> positions(b.size(axis));
    for (size_t i = 0; i < positions.size(); ++i)
      positions[i] = (3 * std::ssize(positions) - 3 * i) % a.size(axis);

    switch (dice.below(15)) {
      case 0: pool.push_back(target + source); break;
      case 1: pool.push_back(maximum(target, source)); break;
      case 2: pool.push_back(static_cast<float>(x.size(0)) - x); break;
      case 3: pool.push_back(sum(x, {axis}, true)); break;
      case 4: pool.push_back(concat(std::vector{a, b}, axis)); break;
      case 5: pool.push_back(pad(x, {axis, 2}, {y.size(0), 0}, 3)); break;
      case 6: pool.push_back(take_at(a, positions, axis)); break;
      case 7: pool.push_back(x.clone()); break;
      case 8: pool.push_back(x); break;
      case 9: put_at(a, positions, b, axis, false); break;
      case 10: put_at(a, positions, b, axis, true); break;
      case 11:
      case 12: target.copy_from(source); break;
      default: target += source; break;
    }
    if (dice.below(3) == 0) held.push_back(pool.back());
  }
  held.push_back(pick());
  held.push_back(pool.back());
  return held;
}

// Three inputs in one piece of memory, and the model's copy of both.
struct Inputs {
  Floats memory = Floats(4096);
  PlainMatrix::Memory plain_memory;
  std::vector<Tensor> tensors;
  std::vector<PlainMatrix> plain;

  Inputs(int64_t seed, Index shape, int64_t spacing) {
    Dice dice(~seed);
    for (float& value : memory) value = static_cast<float>(dice.below(19) - 9);
    plain_memory = std::make_shared<Floats>(memory);
    const auto [rows, columns] = shape;
    const Index layouts[] = {{columns, 1}, {columns, 1}, {1, rows}, {2 * columns + 1, 2}, {-columns, 1}};
    for (int64_t start = 1024; tensors.size() < 3; start += spacing) {
      const Index strides = layouts[dice.below(std::ssize(layouts))];
      tensors.push_back(Tensor::borrow(memory.data() + start, {rows, columns}, {strides[0], strides[1]}));
      plain.emplace_back(plain_memory, shape,
                         [&](Index i) { return start + i[0] * strides[0] + i[1] * strides[1]; });
    }
  }
};

constexpr int64_t apart = 1000;

void expect_as_plain(int64_t seed, const Inputs& inputs, const std::vector<Tensor>& held) {
  const std::vector<PlainMatrix> expected = run_program(seed, inputs.plain);
  EXPECT_EQ(inputs.memory, *inputs.plain_memory);
  for (size_t i = 0; i < held.size(); ++i) {
    // Views of the inputs stay where they are after a rebind, and that memory has been compared.
    if (expected[i].memory() != inputs.plain_memory) {
      EXPECT_EQ(floats(held[i]), expected[i].values()) << "held tensor " << i;
    }
  }
}

void check_changing_sizes(int64_t seed) {
  const auto program = jit(run_program<Tensor>);
  for (const Index shape : {Index{1, 2}, {5, 9}, {6, 11}, {7, 19}, {9, 14}, {8, 35}}) {
    SCOPED_TRACE(testing::Message() << "jit on " << shape[0] << " x " << shape[1]);
    const int64_t spacings[] = {apart, 1, shape[1]};
    const Inputs inputs(seed, shape, spacings[seed % 3]);
    expect_as_plain(seed, inputs, program(seed, inputs.tensors));
  }
}

void check_rebinding(int64_t seed) {
  const Index shape = {5, 9};
  const Inputs first(seed, shape, seed % 3 == 0 ? apart : 1);
  const TraceScope scope;
  const std::vector<Tensor> held = run_program(seed, first.tensors);
  TraceHandle handle = end_trace();
  expect_as_plain(seed, first, held);

  SCOPED_TRACE("after rebinding");
  const Inputs second(seed, shape, seed % 3 == 0 ? 2 : apart);
  std::vector<std::pair<Tensor, Tensor>> replacements;
  for (const Tensor& input : handle.inputs()) {
    for (size_t i = 0; i < first.tensors.size(); ++i) {
      if (input.raw_data() == first.tensors[i].raw_data())
        replacements.emplace_back(input, second.tensors[i]);
    }
  }
  handle.rebind(replacements);
  handle.execute();
  expect_as_plain(seed, second, held);
}

TEST(RandomTrace, MatchesPlainLoops) {
  int64_t first = 1;
  int64_t last = 3;
  if (const char* seeds = std::getenv("WOOTZ_TRACE_SEEDS")) {
    char* dash = nullptr;
    first = std::strtoll(seeds, &dash, 10);
    ASSERT_EQ(*dash, '-') << "WOOTZ_TRACE_SEEDS is FIRST-LAST";
    last = std::strtoll(dash + 1, nullptr, 10);
  }
  int64_t hits_on_new_sizes = 0;
  for (int64_t seed = first; seed <= last; ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    const CacheCounter counter;
    EXPECT_NO_THROW(check_changing_sizes(seed));
    hits_on_new_sizes += counter.hits();
    EXPECT_THAT(trace_cache::recent_misses().back().reason, testing::Not(testing::HasSubstr("sizes fixed")));
    EXPECT_NO_THROW(check_rebinding(seed));
  }
  EXPECT_GT(hits_on_new_sizes, 0) << "no symbolic code was reused";
}

}  // namespace
}  // namespace wootz::test
