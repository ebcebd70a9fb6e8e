// The C++ half of latency.py. `latency first` and `latency warm` print seconds for each call, as JSON.

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <stdexcept>
#include <string_view>

#include "timing.hpp"
#include "wootz/jit.hpp"

namespace {

using wootz::Tensor;

constexpr int64_t elements = 256;

Tensor gate(const Tensor& a, const Tensor& b, const Tensor& c, const Tensor& d) {
  return (a * b + c) * silu(d);
}

Tensor wave(float frequency) {
  std::vector<float> values(elements);
  for (int64_t i = 0; i < elements; ++i) values[i] = std::sin(frequency * static_cast<float>(i));
  return Tensor::of({elements}, values);
}

struct Inputs {
  Tensor a = wave(1), b = wave(2), c = wave(3), d = wave(4);

  void check(const Tensor& result) const {
    for (int64_t i = 0; i < elements; ++i) {
      const auto at = [i](const Tensor& tensor) { return tensor.data<float>()[i]; };
      const float expected = (at(a) * at(b) + at(c)) * at(d) / (1 + std::exp(-at(d)));
      if (!(std::abs(at(result) - expected) < 1e-5F)) throw std::runtime_error("a result is wrong");
    }
  }
};

double warm_seconds(const auto& call) { return wootz::bench::median_seconds(call, 101, 2000); }

void run(bool is_warm) {
  const Inputs in;
  const auto jitted = wootz::jit(gate);
  Tensor result;
  const auto call = [&] { result = jitted(in.a, in.b, in.c, in.d); };
  const double seconds = is_warm ? warm_seconds(call) : wootz::bench::median_seconds(call, 1);
  in.check(result);
  std::printf(R"({"jit": %g)", seconds);
  if (is_warm) {
    wootz::begin_trace();
    result = gate(in.a, in.b, in.c, in.d);
    wootz::TraceHandle handle = wootz::end_trace();
    std::fill_n(result.data<float>(), elements, 0);
    std::printf(R"(, "execute": %g)", warm_seconds([&] { handle.execute(); }));
    in.check(result);
  }
  std::puts("}");
}

}  // namespace

int main(int argc, char** argv) {
  try {
    const std::string_view mode = argc == 2 ? argv[1] : "";
    if (mode != "first" && mode != "warm") throw std::runtime_error("usage: latency first|warm");
    run(mode == "warm");
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
