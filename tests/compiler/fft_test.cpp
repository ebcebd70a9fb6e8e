#include "compiler/ops/fft.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "compiler/differential.hpp"
#include "compiler/ir/arrays.hpp"
#include "compiler/ir/interpreter.hpp"
#include "support/oracle.hpp"

namespace wootz::test {
namespace fft_tests {

using namespace ops;

// An entry point for each dtype, real and complex, for any number and length of rows.
Module transforms() {
  Module module;
  for (const DType dtype : {DType::f32, DType::f64}) {
    for (const int64_t parts : {1, 2}) {
      Builder b;
      const Shape shape = {Size::symbol("rows", {0, 1 << 20}), parts, Size::symbol("n", {1, 1 << 20})};
      b.output("y", fft_of_rows(b.input("x", {dtype, shape})));
      module.entries.push_back(std::move(b).finish());
      module.entries.back().name = fmt::format("{} {}", dtype, parts);
    }
  }
  return module;
}

// Relative, in the L2 norm and in units of the dtype's epsilon.
double error_of(const Array& actual, const Array& expected) {
  const auto at = [](const Array& array, int64_t i) {
    return array.dtype == DType::f32 ? array.elements<float>()[i] : array.elements<double>()[i];
  };
  double errors = 0;
  double values = 0;
  for (int64_t i = 0; i < expected.element_count(); ++i) {
    errors += std::pow(at(actual, i) - at(expected, i), 2);
    values += std::pow(at(expected, i), 2);
  }
  return errors == 0 ? 0 : std::sqrt(errors / values) / (actual.dtype == DType::f32 ? 0x1p-23 : 0x1p-52);
}

TEST(Fft, TheInterpreterFollowsTheDefinition) {
  const auto transform = [](int entry, const Array& x) {
    return values_of(interpret(transforms().entries[entry], {x})[0]);
  };
  const auto near = [](const std::vector<double>& values) {
    return testing::Pointwise(testing::DoubleNear(1e-6), values);
  };
  EXPECT_THAT(transform(0, floats({1, 1, 4}, {1, 2, 3, 4})), near({10, -2, -2, 0, 2, 0}));
  EXPECT_THAT(transform(1, floats({1, 2, 4}, {0, 0, 0, 0, 0, 1, 0, 0})), near({0, 1, 0, -1, 1, 0, -1, 0}));
}

TEST(Fft, KernelsAreAccurateAtEveryKindOfLength) {
  // Every radix alone and mixed, primes on both sides of the largest radix, and each of Bluestein's paddings.
  std::vector<std::pair<int64_t, int64_t>> sizes = {{0, 8},  {300, 16}, {17, 400}, {9, 134},  {2, 61 * 6},
                                                    {3, 83}, {1, 127},  {5, 128},  {1, 1024}, {1, 2 * 257}};
  for (int64_t length = 1; length <= 33; ++length) sizes.emplace_back(1 + length * 7 % 19, length);
  const Module module = transforms();
  const std::vector<Variant> variants = all_variants_of(module);
  std::mt19937 random(1);
  for (size_t entry = 0; entry < module.entries.size(); ++entry) {
    for (const auto& [rows, length] : sizes) {
      const Graph& graph = module.entries[entry];
      const std::vector<Array> x = random_inputs(graph, {{"rows", rows}, {"n", length}}, random);
      const Array expected = interpret(graph, x)[0];
      // The plain sum's own error in float64 grows with the root of its length.
      const double bound = 3 + (expected.dtype == DType::f64 ? std::sqrt(length) / 2 : 0);
      for (const Variant& variant : variants) {
        const Array actual = runtime::Context(variant.model).run(entry, x)[0];
        ASSERT_EQ(actual.shape, expected.shape);
        EXPECT_LT(error_of(actual, expected), bound)
            << graph.name << " " << rows << " x " << length << " on " << variant.name;
      }
    }
  }
}

TEST(Fft, StaysOnTheCpuAndSaysWhy) {
  const compiler::Compiled compiled =
      compiler::compile(transforms(), {.cuda_chips = {80}, .source_only = true});
  EXPECT_EQ(compiled.program.cuda->entries[0].steps[0].refusal, "there is no CUDA kernel for fft");
}

}  // namespace fft_tests
}  // namespace wootz::test
