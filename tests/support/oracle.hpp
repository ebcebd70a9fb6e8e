#pragma once

#include <gtest/gtest.h>

#include <random>

#include "compiler/ir/interpreter.hpp"

// Seeded data, and comparison with the interpreter.

namespace wootz::test {

// Floats in [-1, 1], integers in [0, 5), and either bool.
Array random_array(DType dtype, std::vector<int64_t> shape, std::mt19937& random);
std::vector<Array> random_inputs(const ir::Graph& graph, const std::vector<ir::Binding>& sizes,
                                 std::mt19937& random);

// Integers must be equal. Floats must have NaN and infinity in the same places, and otherwise differ by at
// most a few roundings of the largest expected value, which covers another order of summation.
testing::AssertionResult agree(const std::vector<Array>& actual, const std::vector<Array>& expected);

}  // namespace wootz::test
