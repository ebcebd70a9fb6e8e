#pragma once

#include "compiler/compile.hpp"
#include "ir/builder.hpp"
#include "runtime/model.hpp"

// Compares compiled code with the interpreter. Many graphs go into one module, since starting the C++
// compiler is the slow part.

namespace wootz::test {

struct Case {
  ir::Graph graph;
  // One call for each value of the symbol "n". State carries over from call to call.
  std::vector<int64_t> sizes = {1};
};

// Adds a case whose outputs `build` returns.
void add_case(std::vector<Case>& cases, std::string name,
              const std::function<std::vector<ir::Value>(ir::Builder&)>& build,
              std::vector<int64_t> sizes = {1});

// Checks every case on each of the options' targets.
void expect_agreement(const std::vector<Case>& cases, const compiler::Options& options);
// The same with Clang (or WOOTZ_CXX) and with GCC, for every target that this CPU runs.
void expect_agreement_everywhere(const std::vector<Case>& cases);

// A seeded float32 weight.
ir::Value weight(ir::Builder& builder, std::vector<int64_t> shape);

inline ir::Value input(ir::Builder& builder, ir::Shape shape, DType dtype = DType::f32) {
  static int count = 0;
  return builder.input(fmt::format("input{}", count++), {dtype, std::move(shape)});
}

}  // namespace wootz::test
