#include <gtest/gtest.h>

#include "compiler/differential.hpp"
#include "compiler/ops/math.hpp"
#include "compiler/ops/nn.hpp"
#include "compiler/ops/pooling.hpp"
#include "compiler/ops/shape.hpp"

namespace wootz::test {
namespace loop_tests {

using namespace ops;

const Size n = Size::symbol("n", {1, 1 << 20});
// Tails, whole vectors and several tasks.
const std::vector<int64_t> lengths = {1, 3, 16, 17, 65537};

TEST(Kernels, Maps) {
  std::vector<Case> cases;
  add_case(
      cases, "broadcasts",
      [](Builder& b) -> Values { return {silu(input(b, {3, n})) * input(b, {3, 1}) + input(b, {n})}; },
      lengths);
  add_case(
      cases, "strides",
      [](Builder& b) -> Values {
        const Value x = input(b, {n, 5});
        return {transpose(x, 0, 1), slice(x, 0, n - 1, n, -1) + x};
      },
      lengths);
  add_case(
      cases, "every dtype",
      [](Builder& b) -> Values {
        Value sum = convert(b.iota({n}), DType::f64);
        for (const DType dtype : all_dtypes) {
          const Value x = input(b, {n}, dtype);
          sum = sum + convert(x * x + like(x, 1), DType::f64);
        }
        return {sum};
      },
      lengths);
  add_case(
      cases, "integer division",
      [](Builder& b) -> Values {
        const Value x = input(b, {n}, DType::i32) * -3;
        const Value divisor = input(b, {n}, DType::i32) + 1;
        return {floor_divide(x, divisor) * 100 + remainder(x, divisor)};
      },
      lengths);
  add_case(cases, "concat and pad", [](Builder& b) -> Values {
    return {pad(concat({relu(input(b, {5, 19})), input(b, {5, 3})}, 1), {1, 2}, {1, 0}, {.real = 7})};
  });
  expect_agreement_everywhere(cases);
}

TEST(Kernels, Rows) {
  std::vector<Case> cases;
  add_case(
      cases, "residual and layer norm",
      [](Builder& b) -> Values {
        const Value sum = input(b, {7, n}) + input(b, {7, n});
        return {sum, layer_norm(sum, 1, input(b, {n}), input(b, {n}), 1e-2)};
      },
      lengths);
  add_case(
      cases, "softmax", [](Builder& b) -> Values { return {softmax(input(b, {3, n}) * 9, 1)}; }, lengths);
  // If the product were fused with the subtraction, the largest would differ from itself by thousands.
  add_case(cases, "softmax of large products",
           [](Builder& b) -> Values { return {softmax(input(b, {9, n}) * 1.1e12, 1)}; }, {5});
  add_case(
      cases, "across rows", [](Builder& b) -> Values { return {mean(input(b, {n, 37}), {0}, false)}; },
      lengths);
  add_case(
      cases, "argmax with ties",
      [](Builder& b) -> Values {
        return {arg_reduce(ScalarOp::max, input(b, {3, n}, DType::i16), 1, false)};
      },
      lengths);
  add_case(cases, "all",
           [](Builder& b) -> Values {
             return {reduce(ScalarOp::min, input(b, {9, n}, DType::boolean), {1}, false)};
           },
           {1, 3, 17});
  add_case(cases, "scan",
           [](Builder& b) -> Values { return {scan(ScalarOp::add, input(b, {19, n}, DType::i64), 1)}; },
           {1, 3, 601});
  add_case(cases, "pooling", [](Builder& b) -> Values {
    const Value image = permute(input(b, {2, 9, 12, 19}), {0, 3, 1, 2});
    return {max_pool(image, Slides(2, {.extent = 3, .stride = 2, .padding = 1}), true).values};
  });
  expect_agreement_everywhere(cases);
}

TEST(Kernels, Transposes) {
  std::vector<Case> cases;
  for (const DType dtype : {DType::boolean, DType::u8, DType::bf16, DType::f32, DType::i64}) {
    add_case(cases, fmt::format("of {}", dtype),
             [&](Builder& b) -> Values { return {transpose(input(b, {2, n, 67}, dtype), 1, 2)}; },
             {1, 3, 16, 64, 131});
  }
  add_case(cases, "among other operands",
           [](Builder& b) -> Values {
             const Value narrow = transpose(input(b, {n, 3, 70}, DType::i16), 0, 2);
             const Value sum = copy(transpose(input(b, {n, 3, 70}), 0, 2)) + input(b, {70, 1, 1});
             return {pad(sum * convert(copy(narrow), DType::f32), {0, 1, 1}, {0, 1, 1})};
           },
           {1, 9, 131});
  // No store may touch the padding, or the other colours.
  add_case(cases, "colours last",
           [](Builder& b) -> Values {
             const auto last = [&](int colours, int spare, DType dtype) {
               return pad(permute(input(b, {colours, 3, n}, dtype), {1, 2, 0}), {1, 1, 0}, {1, 1, spare});
             };
             return {last(2, 0, DType::i32), last(3, 0, DType::f32), last(3, 1, DType::bf16)};
           },
           {1, 16, 67});
  add_case(cases, "short strides",
           [](Builder& b) -> Values {
             const Value bytes = input(b, {n * 3 - 2}, DType::u8);
             const Value x = input(b, {n * 4 - 3});
             return {slice(x, 0, 0, n, 4) + slice(x, 0, 0, n, 2) + slice(x, 0, n - 1, n, -1),
                     slice(bytes, 0, 0, n, 3), flip(input(b, {n}, DType::i64), 0)};
           },
           {1, 16, 17, 64, 601});
  expect_agreement_everywhere(cases);
}

TEST(Kernels, Scans) {
  std::vector<Case> cases;
  const std::vector<int64_t> sizes = {1, 3, 16, 17, 601};
  add_case(
      cases, "of floats",
      [](Builder& b) -> Values {
        const Value x = input(b, {3, n});
        return {scan(ScalarOp::add, x, 1) + scan(ScalarOp::max, x, 1), scan(ScalarOp::mul, x * 0.01 + 1, 1),
                scan(ScalarOp::add, input(b, {n}, DType::f64), 0)};
      },
      sizes);
  add_case(
      cases, "of small integers",
      [](Builder& b) -> Values {
        return {scan(ScalarOp::min, input(b, {n}, DType::i8), 0),
                scan(ScalarOp::max, input(b, {2, n}, DType::boolean), 1)};
      },
      sizes);
  add_case(cases, "along a row of several axes",
           [](Builder& b) -> Values {
             return {scan(ScalarOp::add, reshape(input(b, {n, 37}) * input(b, {n, 1}), {n * 37}), 0)};
           },
           {1, 3, 17});
  add_case(
      cases, "of columns",
      [](Builder& b) -> Values { return {scan(ScalarOp::add, input(b, {n, 37}) * input(b, {37}), 0)}; },
      sizes);
  expect_agreement_everywhere(cases);
}

TEST(Kernels, LongReductions) {
  std::vector<Case> cases;
  const auto sum = [](Value x, const std::vector<int>& axes) {
    return reduce(ScalarOp::add, x, axes, false);
  };
  // Integers show an element that is missed or taken twice.
  const auto integers = [](Builder& b, const Shape& shape) { return input(b, shape, DType::i32) + 1; };
  add_case(cases, "a dynamic row",
           [&](Builder& b) -> Values {
             const Value x = input(b, {n});
             return {sum(integers(b, {n}) * integers(b, {n}), {0}), variance(x, {0}, 0, false),
                     arg_reduce(ScalarOp::max, x, 0, false)};
           },
           {1, 16383, 16384, 40001});
  add_case(cases, "static rows", [&](Builder& b) -> Values {
    return {sum(integers(b, {65537}), {0}), sum(integers(b, {2, 70000}) * integers(b, {2, 1}), {0, 1})};
  });
  add_case(cases, "columns", [&](Builder& b) -> Values {
    return {sum(integers(b, {2, 131, 1009}) * integers(b, {1009}), {1})};
  });
  add_case(cases, "dynamic columns", [&](Builder& b) -> Values { return {sum(integers(b, {n, 600}), {0})}; },
           {1, 32, 77});
  add_case(cases, "a few columns", [&](Builder& b) -> Values {
    return {sum(integers(b, {40003, 8}) * integers(b, {8}), {0}), sum(integers(b, {96000, 3}), {0})};
  });
  add_case(cases, "a few dynamic columns",
           [&](Builder& b) -> Values { return {sum(integers(b, {n, 2, 3}), {0})}; }, {1, 2728, 6001});
  add_case(cases, "gathered terms", [&](Builder& b) -> Values {
    return {sum(slices_at(input(b, {5, 192}), 0, input(b, {30, 9}, DType::i64)) * input(b, {30, 9, 1}), {1})};
  });
  expect_agreement(cases, {});
}

TEST(Kernels, Indexing) {
  std::vector<Case> cases;
  add_case(cases, "rows",
           [](Builder& b) -> Values {
             const Value table = input(b, {5, 37});
             const Selection rows = select_by_index(table, 0, {input(b, {n}, DType::i64) + -3}, true);
             return {gather(table, rows), scatter(table, rows, input(b, {n, 37}), false)};
           },
           {1, 3, 601});
  add_case(cases, "other ways to combine",
           [](Builder& b) -> Values {
             const Value table = input(b, {5, 37});
             const Selection rows = select_by_index(table, 0, {input(b, {n}, DType::i64)}, false);
             const Selection elements = select_along_axis(table, 1, input(b, {5, n}, DType::i64));
             return {scatter_with(ScalarOp::max, table, rows, input(b, {n, 37})),
                     scatter_with(ScalarOp::min, table, elements, input(b, {5, n})),
                     scatter_with(ScalarOp::mul, table, rows, input(b, {n, 37}))};
           },
           {1, 3, 17});
  add_case(cases, "indices that serve a whole line",
           [](Builder& b) -> Values {
             const Value table = input(b, {5, n});
             const auto rows = [&] { return select_by_index(table, 0, {input(b, {7}, DType::i64)}, true); };
             return {gather(table, rows()) * gather(table, rows()), softmax(gather(table, rows()), 1),
                     scatter(table, rows(), input(b, {7, n}), true)};
           },
           {1, 17, 6161});
  add_case(cases, "heads that share indices",
           [](Builder& b) -> Values {
             const Value table = input(b, {3, 5, 37});
             const Selection rows = select_by_index(table, 1, {input(b, {n}, DType::i64)}, false);
             const Selection by_token = {
                 {n, 3, 37}, {{0, 5 * 37, 1}, 0}, rows.indexed, {transpose(rows.indices[0], 0, 1)}};
             return {scatter(table, rows, input(b, {3, n, 37}), true),
                     scatter(table, by_token, input(b, {n, 3, 37}), false)};
           },
           {1, 3, 100, 601});
  add_case(cases, "rows that go straight into one slice",
           [](Builder& b) -> Values {
             const auto into = [&](Value index, Value values) {
               const Value table = input(b, {3, 5, n});
               return scatter(table, select_by_index(table, 1, {index}, false), values, false);
             };
             const Value row = input(b, {n});
             const Value table = input(b, {5, n});
             const Value index = convert(pointwise(ScalarOp::lt, {like(mean(row, {0}, false), 0),
                                                                  reduce(ScalarOp::max, row, {0}, false)}),
                                         DType::i64);
             return {into(input(b, {}, DType::i64), softmax(input(b, {3, n}), 1)),
                     into(input(b, {}, DType::i64), scan(ScalarOp::add, input(b, {3, n}), 1)),
                     into(input(b, {}, DType::i64), reduce(ScalarOp::max, input(b, {3, n, 4}), {2}, false)),
                     scatter(table, select_by_index(table, 0, {index}, false), row, false)};
           },
           {1, 17, 601});
  add_case(
      cases, "elements",
      [](Builder& b) -> Values {
        const Value table = input(b, {3, 5}, DType::i32);
        const Selection elements = select_along_axis(table, 1, input(b, {3, n}, DType::i64));
        const Value values = input(b, {3, n}, DType::i32);
        return {gather(table, elements), scatter(table, elements, values, false),
                scatter(table, elements, values, true)};
      },
      lengths);
  expect_agreement_everywhere(cases);
}

}  // namespace loop_tests
}  // namespace wootz::test
