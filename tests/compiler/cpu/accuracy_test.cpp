#include <fmt/core.h>
#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <numbers>
#include <random>

#include "compiler/cpu/variants.hpp"

// Holds the vector math to the bounds in docs/reference/accuracy.md, against libm in a wider type.
namespace wootz::test {
namespace {

template <class T>
using Wider = std::conditional_t<sizeof(T) == 4, double, long double>;
template <class T>
using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
template <class T>
using Limits = std::numeric_limits<T>;
template <class T>
constexpr DType dtype_of = sizeof(T) == 4 ? DType::f32 : DType::f64;

template <class T>
struct Function {
  std::string name;
  Wider<T> (*exact)(Wider<T>, Wider<T>);
  double bound_ulp;
};

template <class T>
std::vector<Function<T>> unary_functions() {
  using W = Wider<T>;
  constexpr bool is_f32 = sizeof(T) == 4;
  std::vector<Function<T>> functions = {
      {"exp", [](W x, W) { return std::exp(x); }, 1.5},
      {"exp2", [](W x, W) { return std::exp2(x); }, 1.5},
      {"expm1", [](W x, W) { return std::expm1(x); }, 2.5},
      {"log", [](W x, W) { return std::log(x); }, 1.5},
      {"log1p", [](W x, W) { return std::log1p(x); }, 1.5},
      {"erf", [](W x, W) { return std::erf(x); }, is_f32 ? 2.5 : 1.5},
      {"tanh", [](W x, W) { return std::tanh(x); }, 3},
      {"sin", [](W x, W) { return std::sin(x); }, is_f32 ? 0.51 : 2},
      {"cos", [](W x, W) { return std::cos(x); }, is_f32 ? 0.51 : 2},
  };
  if (is_f32) {
    const auto flushed = [](W x, W) {
      const W result = std::exp(x);
      return result < Limits<T>::min() ? 0 : result;
    };
    functions.push_back({"exp_nonpositive", flushed, 2.5});
  }
  return functions;
}

template <class T>
Function<T> pow_function() {
  return {"pow", [](Wider<T> x, Wider<T> y) { return std::pow(x, y); }, sizeof(T) == 4 ? 0.51 : 1};
}

template <class T>
Function<T> hypot_function() {
  return {"hypot", [](Wider<T> x, Wider<T> y) { return std::hypot(x, y); }, 1.5};
}

template <class T>
std::string kernel_name(const Function<T>& function) {
  return fmt::format("{}_{}", function.name, kernel_type(dtype_of<T>));
}

template <class T>
std::string source() {
  const std::vector operands(2, dtype_of<T>);
  std::string text = map_kernel(kernel_name(pow_function<T>()), operands, dtype_of<T>, "pow(a, b)");
  text += map_kernel(kernel_name(hypot_function<T>()), operands, dtype_of<T>, "hypot(a, b)");
  for (const Function<T>& function : unary_functions<T>()) {
    text += map_kernel(kernel_name(function), operands, dtype_of<T>, function.name + "(a)");
  }
  return text;
}

const std::vector<Variant>& variants() {
  static const std::vector<Variant> built = build_variants({source<float>(), source<double>()});
  return built;
}

// In units of the spacing of T at the exact value. A wrong sign, or a wrong NaN, infinity or zero, is
// infinitely far off.
template <class T>
double error_ulp(T actual, Wider<T> exact) {
  constexpr double wrong = Limits<double>::infinity();
  if (std::isnan(actual) || std::isnan(exact)) return std::isnan(actual) && std::isnan(exact) ? 0 : wrong;
  if (std::signbit(actual) != std::signbit(exact)) return wrong;
  const auto rounded = static_cast<T>(exact);
  if (std::isinf(rounded) || exact == 0) return actual == rounded ? 0 : wrong;
  constexpr auto exponent_mask = std::bit_cast<Bits<T>>(Limits<T>::infinity());
  const T below =
      std::abs(rounded) > std::abs(exact) ? std::bit_cast<T>(std::bit_cast<Bits<T>>(rounded) - 1) : rounded;
  const T binade =
      std::max(std::bit_cast<T>(std::bit_cast<Bits<T>>(below) & exponent_mask), Limits<T>::min());
  return static_cast<double>(std::abs(actual - exact) / binade / Limits<T>::epsilon());
}

// The largest error of one function so far, over all variants.
template <class T>
class Sweep {
 public:
  explicit Sweep(Function<T> function) : function_(std::move(function)) {}

  void add(std::vector<T> x, std::vector<T> y = {}) {
    if (function_.name == "exp_nonpositive") std::erase_if(x, [](T value) { return value > 0; });
    if (x.empty()) return;
    const size_t count = (x.size() + widest - 1) / widest * widest;
    x.resize(count);
    y.resize(count);
    std::vector<Wider<T>> exact(count);
    std::vector<T> checked(count);  // Results that need no measuring: at first, the correctly rounded ones.
    for (size_t i = 0; i < count; ++i) {
      exact[i] = function_.exact(x[i], y[i]);
      checked[i] = static_cast<T>(exact[i]);
    }
    std::vector<T> result(count);
    for (const Variant& variant : variants()) {
      variant.run(kernel_name(function_), {result.data(), x.data(), y.data()},
                  {static_cast<abi::Index>(count)});
      if (std::memcmp(result.data(), checked.data(), count * sizeof(T)) == 0) continue;
      for (size_t i = 0; i < count; ++i) {
        if (std::bit_cast<Bits<T>>(result[i]) == std::bit_cast<Bits<T>>(checked[i])) continue;
        const double error = error_ulp<T>(result[i], exact[i]);
        if (error <= worst_ulp_) continue;
        worst_ulp_ = error;
        worst_case_ = fmt::format("({}, {}) gave {} on {}", x[i], y[i], result[i], variant.name);
      }
      checked = result;
    }
  }

  void finish() const {
    fmt::print("{:20} {:.3f} ulp: {}\n", kernel_name(function_), worst_ulp_, worst_case_);
    EXPECT_LE(worst_ulp_, function_.bound_ulp) << kernel_name(function_) << worst_case_;
  }

 private:
  Function<T> function_;
  double worst_ulp_ = 0.5;
  std::string worst_case_ = "correctly rounded";
};

template <class T>
std::vector<T> special_values() {
  std::vector<T> values;
  for (const T x :
       std::initializer_list<T>{0, Limits<T>::denorm_min(), Limits<T>::min(), Limits<T>::epsilon(), 0.5, 1,
                                1.5, 2, 3, 4, 6, 0x1p20, 1 / Limits<T>::epsilon() + 1, Limits<T>::max(),
                                Limits<T>::infinity(), Limits<T>::quiet_NaN(), std::log(Limits<T>::max()),
                                std::log(Limits<T>::min()), std::log(Limits<T>::denorm_min())}) {
    for (const T near : {x, std::nextafter(x, T{0}), std::nextafter(x, Limits<T>::infinity())}) {
      values.insert(values.end(), {near, -near});
    }
  }
  return values;
}

// WOOTZ_TEST_ROUNDS makes the sampled sweeps that many times as long.
int rounds() {
  const char* variable = std::getenv("WOOTZ_TEST_ROUNDS");
  return variable != nullptr ? std::stoi(variable) : 1;
}

// Random bits, ordinary sizes, and values close to 1 and to multiples of pi / 2.
template <class T>
std::vector<T> samples(std::mt19937_64& random) {
  std::uniform_real_distribution<T> uniform(-1, 1);
  std::vector<T> values;
  for (int i = 0; i < 20000; ++i) {
    values.push_back(std::bit_cast<T>(static_cast<Bits<T>>(random())));
    values.push_back(uniform(random));
    values.push_back(std::ldexp(uniform(random), static_cast<int>(random() % 14) - 3));
    values.push_back(1 + std::ldexp(uniform(random), -static_cast<int>(random() % Limits<T>::digits)));
    values.push_back(
        static_cast<T>(static_cast<long double>(random() % (1 << 21)) * std::numbers::pi_v<long double> / 2));
  }
  return values;
}

template <class T>
class Accuracy : public ::testing::Test {};
using Floats = ::testing::Types<float, double>;
TYPED_TEST_SUITE(Accuracy, Floats);

TYPED_TEST(Accuracy, OfUnaryFunctions) {
  using T = TypeParam;
  for (const Function<T>& function : unary_functions<T>()) {
    std::mt19937_64 random(1);
    Sweep sweep(function);
    sweep.add(special_values<T>());
    // The f64 that is closest to a multiple of pi / 2.
    if constexpr (sizeof(T) == 8) sweep.add({std::ldexp(6381956970095103.0, 797)});
    for (int round = 0; round < rounds(); ++round) sweep.add(samples<T>(random));
    sweep.finish();
  }
}

TYPED_TEST(Accuracy, OfHypot) {
  using T = TypeParam;
  Sweep sweep(hypot_function<T>());
  const std::vector<T> special = special_values<T>();
  for (const T y : special) sweep.add(special, std::vector(special.size(), y));

  // Operands of like size, so that both matter.
  std::mt19937_64 random(3);
  std::uniform_real_distribution<T> ratio(-2, 2);
  const std::vector<T> x = samples<T>(random);
  std::vector<T> y;
  for (const T value : x) y.push_back(value * ratio(random));
  sweep.add(x, y);
  sweep.finish();
}

TYPED_TEST(Accuracy, OfPow) {
  using T = TypeParam;
  Sweep sweep(pow_function<T>());
  const std::vector<T> special = special_values<T>();
  for (const T y : special) sweep.add(special, std::vector(special.size(), y));

  // Exponents that spread the results over the whole range. Half are whole, for the negative bases.
  std::mt19937_64 random(2);
  std::uniform_real_distribution<T> log_result(std::log(Limits<T>::denorm_min()) - 1,
                                               std::log(Limits<T>::max()) + 1);
  for (int round = 0; round < rounds(); ++round) {
    const std::vector<T> x = samples<T>(random);
    std::vector<T> y;
    for (const T base : x) {
      const T exponent = log_result(random) / std::log(std::abs(base));
      y.push_back(random() % 2 == 0 ? exponent : std::trunc(exponent));
    }
    sweep.add(x, y);
  }
  sweep.finish();
}

TYPED_TEST(Accuracy, OfPowIsExactForWholeResults) {
  using T = TypeParam;
  Sweep sweep(Function<T>{"pow", pow_function<T>().exact, 0.5});
  std::vector<T> x;
  std::vector<T> y;
  for (int base = 2; base < 300; ++base) {
    for (int exponent = 1; std::pow(base, exponent) <= 2 / Limits<T>::epsilon(); ++exponent) {
      x.push_back(static_cast<T>(-base));
      y.push_back(static_cast<T>(exponent));
    }
  }
  sweep.add(x, y);
  sweep.finish();
}

TEST(Accuracy, OfRoughFunctions) {
  constexpr std::string_view names[] = {"rough_erf", "rough_tanh", "rough_exp"};
  std::string text;
  for (const std::string_view name : names)
    text += map_kernel(fmt::format("of_{}", name), {DType::f32}, DType::f32, fmt::format("{}(a)", name));
  std::vector<float> x = special_values<float>();
  for (int i = -90 * 1024; i < 90 * 1024; ++i) x.push_back(static_cast<float>(i) / 1024);
  x.resize((x.size() + widest - 1) / widest * widest);

  for (const Variant& variant : build_variants({text})) {
    const auto expect = [&](const std::string& name, const auto& is_close) {
      std::vector<float> y(x.size());
      variant.run("of_" + name, {y.data(), x.data()}, {std::ssize(x)});
      for (size_t i = 0; i < x.size(); ++i) {
        ASSERT_TRUE(std::isnan(x[i]) ? std::isnan(y[i]) : is_close(x[i], y[i]))
            << name << " of " << x[i] << " gave " << y[i] << " on " << variant.name;
      }
    };
    expect("rough_erf", [](double a, double y) {
      return std::abs(a) >= 4 ? y == std::copysign(1, a) : std::abs(y - std::erf(a)) <= 1e-5;
    });
    expect("rough_tanh", [](double a, double y) {
      return std::abs(a) >= 7 ? y == std::copysign(1, a) : std::abs(y - std::tanh(a)) <= 4e-4;
    });
    expect("rough_exp", [](double a, double y) {
      return a < -87 ? y >= 0 && y < 2e-38 : a > 88 ? y > 1e38 : std::abs(y / std::exp(a) - 1) <= 1.2e-4;
    });
  }
}

class EveryFloat : public ::testing::TestWithParam<Function<float>> {};

// Takes minutes, so it runs only with --gtest_also_run_disabled_tests.
TEST_P(EveryFloat, DISABLED_IsWithinTheBound) {
  Sweep sweep(GetParam());
  std::vector<float> block(1 << 14);
  for (uint64_t bits = 0; bits <= UINT32_MAX;) {
    for (float& x : block) x = std::bit_cast<float>(static_cast<uint32_t>(bits++));
    sweep.add(block);
  }
  sweep.finish();
}

INSTANTIATE_TEST_SUITE_P(Accuracy, EveryFloat, ::testing::ValuesIn(unary_functions<float>()),
                         [](const auto& test) { return test.param.name; });

}  // namespace
}  // namespace wootz::test
