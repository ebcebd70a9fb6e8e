// Times the scheduler, and loading and running on one device and on two, for an input plus many separate
// constants. It prints a table of nanoseconds for each constant, which stay level if the time is linear.

#include <algorithm>
#include <iostream>

#include "compiler/compile.hpp"
#include "compiler/ops/math.hpp"
#include "runtime/context.hpp"
#include "runtime/cuda/schedule.hpp"
#include "timing.hpp"

namespace wootz {
namespace {

Array pair_of(int64_t value) {
  Array array = Array::allocate(DType::i64, {2});
  std::ranges::fill(array.mutable_elements<int64_t>(), value);
  return array;
}

runtime::Program sum_of_constants(int64_t count) {
  ops::Builder builder;
  ops::Value sum = builder.input("x", {DType::i64, {2}});
  for (int64_t i = 0; i < count; ++i) sum = sum + builder.constant("constant", pair_of(i));
  builder.output("sum", sum);
  return compiler::compile({{std::move(builder).finish()}}, {.cuda_chips = {90}}).program;
}

void measure(int64_t count) {
  const auto column = [&](const auto& work) {
    std::cout << fmt::format(" {:.0f} |", 1e9 * bench::median_seconds(work, 5) / static_cast<double>(count));
  };
  const runtime::Program program = sum_of_constants(count);
  const int64_t half = runtime::cuda::schedule(program, {INT64_MAX}).working_bytes +
                       count / 2 * runtime::cuda::allocation_bytes;
  using Kind = runtime::DeviceRequest::Kind;
  std::cout << fmt::format("| {} |", count);
  column([&] { runtime::cuda::schedule(program, {half}); });
  for (const runtime::DeviceRequest& request :
       {runtime::DeviceRequest{Kind::cpu}, {Kind::cuda}, {.kind = Kind::cuda, .gpu_bytes = half}})
    column(
        [&] { runtime::Context(std::make_shared<runtime::Model>(program, request)).run(0, {pair_of(1)}); });
  std::cout << '\n';
}

}  // namespace
}  // namespace wootz

int main() {
  try {
    std::cout << "| Constants | Scheduling | CPU | CUDA | Half on each |\n|---|---|---|---|---|\n";
    for (const int64_t count : {2100, 10000, 100000}) wootz::measure(count);
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
