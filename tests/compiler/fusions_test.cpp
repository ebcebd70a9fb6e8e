// The fusions that transformers live on, with every tensor and scalar an input, as a trace builds them.

#include <gmock/gmock.h>

#include <cmath>
#include <numeric>

#include "compiler/differential.hpp"
#include "compiler/fusion/kernel_shape.hpp"
#include "compiler/ops/math.hpp"
#include "compiler/ops/nn.hpp"
#include "compiler/ops/shape.hpp"
#include "runtime/context.hpp"
#include "support/oracle.hpp"

namespace wootz::test {
namespace fusions_tests {

using namespace ops;

const Size n = Size::symbol("n", {1, 1 << 20});

struct Operands {
  Value tensor() const { return input(builder, {batch, rows, width}, dtype); }
  Value per_column() const { return input(builder, {width}, dtype); }
  Value per_batch() const { return input(builder, {batch, 1, width}, dtype); }
  Value one_plus(Value x) const { return convert(widen(x) + input(builder, {}), dtype); }

  Builder& builder;
  DType dtype;
  Size batch, rows, width;
};

Value modulate(const Operands& in, Value scale, Value shift) {
  return layer_norm(in.tensor(), 1, {}, {}, 1e-5) * in.one_plus(scale) + shift;
}

const std::pair<std::string, Values (*)(const Operands&)> patterns[] = {
    {"gate per column",
     [](const Operands& in) -> Values { return {in.tensor() + in.per_column() * in.tensor()}; }},
    {"gate per batch",
     [](const Operands& in) -> Values { return {in.tensor() + in.per_batch() * in.tensor()}; }},
    {"gate per row",
     [](const Operands& in) -> Values {
       return {in.tensor() + input(in.builder, {in.batch, in.rows, 1}, in.dtype) * in.tensor()};
     }},
    {"swiglu", [](const Operands& in) -> Values { return {silu(in.tensor()) * in.tensor()}; }},
    {"swiglu of halves",
     [](const Operands& in) -> Values {
       const Value both = input(in.builder, {in.batch, in.rows, in.width * 2}, in.dtype);
       return {silu(slice(both, 2, 0, in.width, 1)) * slice(both, 2, in.width, in.width, 1)};
     }},
    {"modulate per column",
     [](const Operands& in) -> Values { return {modulate(in, in.per_column(), in.per_column())}; }},
    {"modulate per batch",
     [](const Operands& in) -> Values { return {modulate(in, in.per_batch(), in.per_batch())}; }},
    {"modulate by halves",
     [](const Operands& in) -> Values {
       const Value both = input(in.builder, {in.batch, 1, in.width * 2}, in.dtype);
       return {modulate(in, slice(both, 2, 0, in.width, 1), slice(both, 2, in.width, in.width, 1))};
     }},
    {"residual and norm",
     [](const Operands& in) -> Values {
       const Value sum = in.tensor() + in.tensor();
       return {sum, rms_norm(sum, 1, in.per_column(), 1e-6)};
     }},
    {"tree",
     [](const Operands& in) -> Values {
       return {(in.tensor() * in.tensor() + in.tensor()) * silu(in.tensor())};
     }},
};

std::vector<Case> cases_of(DType dtype, const Shape& shape, const std::vector<int64_t>& sizes = {1}) {
  std::vector<Case> cases;
  for (const auto& pattern : patterns) {
    add_case(
        cases, fmt::format("{} on {}", pattern.first, to_string(Type{dtype, shape})),
        [&](Builder& b) { return pattern.second({b, dtype, shape[0], shape[1], shape[2]}); }, sizes);
  }
  return cases;
}

// The number of elements in each result of each kernel.
std::vector<Shape> stored(const std::function<Values(Builder&)>& build) {
  std::vector<Case> cases;
  add_case(cases, "forward", build);
  const Graph graph = lowered(cases[0].graph);
  std::vector<Shape> counts;
  for (const fusion::Kernel& kernel : fusion::kernels_of(graph)) {
    counts.emplace_back();
    for (const NodeId result : kernel.results) counts.back().push_back(product(graph[result].type.shape));
  }
  return counts;
}

TEST(Fusions, EachPatternIsOneKernel) {
  const auto symbol = [](const char* name, int64_t least) { return Size::symbol(name, {least, 1 << 20}); };
  for (const DType dtype : {DType::f32, DType::f16, DType::bf16}) {
    for (const Shape& shape :
         {Shape{1, 4096, 4096}, Shape{2, 7, 40}, Shape{1, 1, 40}, Shape{2, n, 40},
          Shape{symbol("b", 1), n, symbol("d", 1)}, Shape{symbol("b", 0), symbol("t", 0), symbol("d", 0)}}) {
      for (const Case& tested : cases_of(dtype, shape))
        EXPECT_EQ(fusion::kernels_of(lowered(tested.graph)).size(), 1) << tested.graph.name;
    }
  }
}

TEST(Fusions, PatternsAgreeWithTheInterpreter) {
  // The dtypes take turns, which keeps the number of kernels down.
  constexpr DType dtypes[] = {DType::bf16, DType::f16, DType::f32};
  std::vector<Case> cases;
  for (size_t i = 0; i < std::size(patterns); ++i)
    cases.push_back(cases_of(dtypes[i % 3], {2, 3, n}, {3, 17, 16389})[i]);
  expect_agreement_everywhere(cases);
}

compiler::Compiled compiled(const std::vector<std::function<Values(Builder&)>>& entries) {
  std::vector<Case> cases;
  Module module;
  for (const auto& build : entries) {
    add_case(cases, fmt::format("entry{}", cases.size()), build);
    module.entries.push_back(cases.back().graph);
  }
  return compiler::compile(module);
}

TEST(Fusions, ATableGivesTheBitsOfItsFunction) {
  for (const DType dtype : {DType::f16, DType::bf16}) {
    const auto activations = [&](const Size& length) {
      return [=](Builder& b) -> Values {
        const Value x = input(b, {length}, dtype);
        return {silu(x), gelu(x)};
      };
    };
    const compiler::Compiled both = compiled({activations(n), activations(1 << 16)});
    EXPECT_THAT(both.units[0], testing::ContainsRegex("k0_.*tabulated.*k1_"));
    EXPECT_THAT(both.units[0], testing::Not(testing::ContainsRegex("k1_.*tabulated")));

    const Array every_value = Array::allocate(dtype, {1 << 16});
    uint16_t bits = 0;
    for (uint16_t& element : every_value.mutable_elements<uint16_t>()) element = bits++;
    runtime::Context context(std::make_shared<runtime::Model>(both.program));
    const std::vector<Array> looked_up = context.run(0, std::vector{every_value});
    const std::vector<Array> computed = context.run(1, std::vector{every_value});
    for (size_t i = 0; i < computed.size(); ++i)
      EXPECT_TRUE(looked_up[i].bytes.text() == computed[i].bytes.text());
  }
}

TEST(Fusions, ACostlyValueIsKeptForLaterSweepsAndRows) {
  const auto build = [](Builder& b) -> Values {
    // The weights repeat for three rows, and tasks start in the middle of those.
    const Value weights = convert(input(b, {5, 1, n}, DType::f16) * 3, DType::f32);
    return {softmax(input(b, {5, 3, n}), 2) * weights};
  };
  const std::string source = compiled({build}).units[0];
  EXPECT_THAT(source, testing::HasSubstr("kept0.recall(j2, true"));
  EXPECT_THAT(source, testing::HasSubstr("kept1.recall(j2, like_last_row"));
  std::vector<Case> cases;
  add_case(cases, "weighted softmax", build, {1, 19, 1601, 16384, 16385});
  expect_agreement(cases, {});
}

TEST(Fusions, AnyNanStaysOneThroughBfloat16) {
  runtime::Context context(
      std::make_shared<runtime::Model>(compiled({[](Builder& b) -> Values {
                                         const Value x = input(b, {19}, DType::bf16);
                                         return {widen(convert(widen(x) + input(b, {}), DType::bf16) * x)};
                                       }}).program));
  std::mt19937 random(1);
  const Array scalar = Array::allocate(DType::f32, {});
  for (const uint32_t nan : {0x7fffffffU, 0xffffffffU, 0x7f800001U}) {
    scalar.mutable_elements<uint32_t>()[0] = nan;
    const Array result = context.run(0, std::vector{random_array(DType::bf16, {19}, random), scalar})[0];
    for (const float value : result.elements<float>()) EXPECT_TRUE(std::isnan(value)) << nan;
  }
}

TEST(Fusions, AResultLargerThanTheCacheIsWholeAtAnyAlignment) {
  constexpr int64_t rows = 2048;
  constexpr int64_t width = 2051;
  const compiler::Compiled both =
      compiled({[](Builder& b) -> Values { return {input(b, {rows, 1}) + input(b, {n})}; },
                [](Builder& b) -> Values {
                  const Value sum = input(b, {rows, 1}) + input(b, {n});
                  return {sum - reduce(ScalarOp::min, sum, {1}, true)};
                }});
  EXPECT_THAT(both.units[0], testing::ContainsRegex("k0_.*stream\\(.*k1_.*stream\\("));
  runtime::Context context(std::make_shared<runtime::Model>(both.program));
  const auto counting = [](std::vector<int64_t> shape) {
    const Array array = Array::allocate(DType::f32, std::move(shape));
    std::iota(array.mutable_elements<float>().begin(), array.mutable_elements<float>().end(), 0.0F);
    return array;
  };
  const Array down = counting({rows, 1});
  const Array across = counting({width});
  for (const size_t entry : {0, 1}) {
    const Array memory = Array::allocate(DType::f32, {rows * width + 1});
    float* const result = memory.mutable_elements<float>().data() + entry;
    context.run(entry, std::vector{TensorView::of(down), TensorView::of(across)}, std::vector<void*>{result});
    int64_t wrong = 0;
    for (int64_t i = 0; i < rows * width; ++i)
      wrong += static_cast<int64_t>(result[i]) != i % width + (entry == 0 ? i / width : 0) ? 1 : 0;
    EXPECT_EQ(wrong, 0) << entry;
  }
}

TEST(Fusions, EachReaderRecomputesForItself) {
  EXPECT_EQ(stored([](Builder& b) -> Values {
              const Value scale = broadcast_to(input(b, {40}) + 1, {7, 40});
              return {input(b, {7, 40}) * scale, input(b, {7, 40}) + scale};
            }),
            (std::vector<Shape>{{280}, {280}}));
}

TEST(Fusions, WhatIsCostlyOrFreeAlreadyIsComputedOnce) {
  const auto scaled_by = [](const std::function<Value(Builder&)>& scale) {
    return stored([&](Builder& b) -> Values { return {input(b, {7, 40}) * scale(b)}; });
  };
  const std::vector<Shape> small_then_large = {{40}, {280}};
  EXPECT_EQ(scaled_by([](Builder& b) { return sigmoid(input(b, {40})); }), small_then_large);
  EXPECT_EQ(scaled_by([](Builder& b) { return slice(input(b, {80}), 0, 0, 40, 2) + 1; }), small_then_large);
  EXPECT_EQ(scaled_by([](Builder& b) { return linear(input(b, {1, 8}), weight(b, {40, 8}), {}) + 1; }),
            small_then_large);
  EXPECT_EQ(scaled_by([](Builder& b) { return sigmoid(input(b, {})); }), std::vector<Shape>{{280}});
}

}  // namespace fusions_tests
}  // namespace wootz::test
