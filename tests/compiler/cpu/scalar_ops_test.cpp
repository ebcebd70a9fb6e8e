#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <random>

#include "base/error.hpp"
#include "base/half.hpp"
#include "compiler/cpu/variants.hpp"
#include "compiler/ir/scalar_op.hpp"

// The operations that have one right answer. accuracy_test.cpp has the others.
namespace wootz::test {
namespace {

using ir::ScalarOp;
using Number = long double;  // Holds any element exactly.
using Integer = __int128_t;

constexpr Number infinity = std::numeric_limits<Number>::infinity();
constexpr Number not_a_number = std::numeric_limits<Number>::quiet_NaN();

int fraction_bits(DType half) { return half == DType::f16 ? 10 : 7; }
int exponent_bias(DType half) { return half == DType::f16 ? 15 : 127; }

Number decode_half(DType half, unsigned bits) {
  const int width = fraction_bits(half);
  const int bias = exponent_bias(half);
  const int exponent = static_cast<int>((bits & 0x7fff) >> width);
  const Number fraction = std::ldexp(static_cast<Number>(bits % (1U << width)), -width);
  Number size = exponent == 0 ? std::ldexp(fraction, 1 - bias) : std::ldexp(1 + fraction, exponent - bias);
  if (exponent == 2 * bias + 1) size = fraction == 0 ? infinity : not_a_number;
  return bits >= 0x8000 ? -size : size;
}

Number nearest_half(DType half, Number x) {
  if (x == 0 || !std::isfinite(x)) return x;
  const int step = std::max(std::ilogb(x), 1 - exponent_bias(half)) - fraction_bits(half);
  const Number nearest = std::ldexp(std::nearbyint(std::ldexp(x, -step)), step);
  return std::abs(nearest) >= std::ldexp(2.0L, exponent_bias(half)) ? x * infinity : nearest;
}

Number wrapped(DType dtype, Integer x) {
  const Integer modulus = Integer{1} << (8 * byte_size(dtype));
  x &= modulus - 1;
  return static_cast<Number>(dtype != DType::u8 && x >= modulus / 2 ? x - modulus : x);
}

Number converted(DType dtype, Number x, bool is_real) {
  if (dtype == DType::boolean) return x != 0 ? 1 : 0;
  if (dtype == DType::f32) return static_cast<float>(x);
  if (dtype == DType::f64) return static_cast<double>(x);
  if (is_half(dtype)) return nearest_half(dtype, x);
  const Number limit = !is_real || dtype == DType::i64 || dtype == DType::u8 ? 0x1p63L : 0x1p31L;
  return wrapped(dtype, static_cast<Integer>(std::abs(x) < limit ? x : -limit));
}

// Elements are passed around as their bits, in the low bytes of a word.
Number decode(DType dtype, uint64_t bits) {
  if (dtype == DType::f32) return std::bit_cast<float>(static_cast<uint32_t>(bits));
  if (dtype == DType::f64) return std::bit_cast<double>(bits);
  return is_half(dtype) ? decode_half(dtype, bits & 0xffff) : wrapped(dtype, bits);
}

uint64_t encode(DType dtype, Number x) {
  if (dtype == DType::f32) return std::bit_cast<uint32_t>(static_cast<float>(x));
  if (dtype == DType::f64) return std::bit_cast<uint64_t>(static_cast<double>(x));
  return static_cast<uint64_t>(static_cast<int64_t>(converted(dtype, x, false)));
}

struct Column {
  DType dtype;
  std::vector<char> bytes;

  size_t size() const { return bytes.size() / byte_size(dtype); }
  void add(uint64_t bits) {
    const auto* start = reinterpret_cast<const char*>(&bits);
    bytes.insert(bytes.end(), start, start + byte_size(dtype));
  }
  Number operator[](size_t i) const {
    uint64_t bits = 0;
    std::memcpy(&bits, &bytes[i * byte_size(dtype)], byte_size(dtype));
    return decode(dtype, bits);
  }
};

std::vector<uint64_t> edge_cases(DType dtype) {
  if (is_half(dtype)) return {0, 0x8000, 1, 0x3c00, 0x7c00, 0x7f80, 0xffff};
  std::vector<uint64_t> cases;
  for (const Number x : {0.0L,
                         0.5L,
                         1.0L,
                         1.5L,
                         2.5L,
                         7.0L,
                         128.0L,
                         255.0L,
                         0x1p15L,
                         0x1p23L - 0.5L,
                         0x1p23L + 1,
                         0x1p31L,
                         0x1p52L - 0.5L,
                         0x1p63L - 1,
                         0x1p63L,
                         0x1p-149L,
                         0x1.fffffep127L,
                         0x1p-1074L,
                         0x1.fp1023L,
                         infinity,
                         not_a_number}) {
    cases.insert(cases.end(), {encode(dtype, x), encode(dtype, -x)});
  }
  return cases;
}

// Every pair of edge cases, then random bits mixed with random ordinary values.
Column operand(DType dtype, size_t position) {
  const std::vector<uint64_t> edges = edge_cases(dtype);
  std::mt19937_64 random(position);
  Column column{dtype};
  for (size_t i = 0; i < 4096; ++i) {
    if (i < edges.size() * edges.size()) {
      column.add(edges[position % 2 == 0 ? i % edges.size() : i / edges.size()]);
    } else if (dtype == DType::boolean) {
      column.add(random() % 2);
    } else {
      const Number ordinary = static_cast<Number>(random() % 4000) / 20 - 100;
      column.add(is_half(dtype) || random() % 2 == 0 ? random() : encode(dtype, ordinary));
    }
  }
  return column;
}

template <class T>
Number float_result(ScalarOp op, T a, T b) {
  switch (op) {
    case ScalarOp::neg: return -a;
    case ScalarOp::abs: return std::abs(a);
    case ScalarOp::sqrt: return std::sqrt(a);
    case ScalarOp::floor: return std::floor(a);
    case ScalarOp::ceil: return std::ceil(a);
    case ScalarOp::round: return std::nearbyint(a);
    case ScalarOp::trunc: return std::trunc(a);
    case ScalarOp::add: return a + b;
    case ScalarOp::sub: return a - b;
    case ScalarOp::mul: return a * b;
    case ScalarOp::div: return a / b;
    case ScalarOp::fmod: return std::fmod(a, b);
    default: unreachable();
  }
}

Integer integer_result(ScalarOp op, Integer a, Integer b) {
  switch (op) {
    case ScalarOp::neg: return -a;
    case ScalarOp::abs: return a < 0 ? -a : a;
    case ScalarOp::bit_not: return ~a;
    case ScalarOp::add: return a + b;
    case ScalarOp::sub: return a - b;
    case ScalarOp::mul: return a * b;
    case ScalarOp::div: return a / b;
    case ScalarOp::fmod: return a % b;
    case ScalarOp::bit_and: return a & b;
    case ScalarOp::bit_or: return a | b;
    case ScalarOp::bit_xor: return a ^ b;
    default: unreachable();
  }
}

// Empty where any answer will do.
std::optional<Number> definition(ScalarOp op, DType source, DType result, Number a, Number b, Number c) {
  switch (op) {
    case ScalarOp::copy: return a;
    case ScalarOp::convert: return converted(result, a, is_float(source));
    case ScalarOp::min: return std::isnan(b) ? b : std::min(a, b);
    case ScalarOp::max: return std::isnan(b) ? b : std::max(a, b);
    case ScalarOp::eq: return a == b;
    case ScalarOp::ne: return a != b;
    case ScalarOp::lt: return a < b;
    case ScalarOp::le: return a <= b;
    case ScalarOp::select: return a != 0 ? b : c;
    default: break;
  }
  if (result == DType::f32) return float_result(op, static_cast<float>(a), static_cast<float>(b));
  if (result == DType::f64) return float_result(op, static_cast<double>(a), static_cast<double>(b));
  if ((op == ScalarOp::div || op == ScalarOp::fmod) && b == 0) return std::nullopt;
  const Integer exact = integer_result(op, static_cast<Integer>(a), static_cast<Integer>(b));
  return wrapped(result, result == DType::boolean ? exact & 1 : exact);
}

struct Case {
  ScalarOp op;
  std::vector<DType> operands;
  DType result;

  std::string name() const { return fmt::format("{}_{}_to_{}", info(op).name, operands.back(), result); }
  std::string source() const {
    const std::string type = op == ScalarOp::convert ? fmt::format("<{}>", kernel_type(result)) : "";
    const std::string arguments = std::string("a, b, c").substr(0, 3 * operands.size() - 2);
    return map_kernel(name(), operands, result, fmt::format("{}{}({})", info(op).name, type, arguments));
  }
};

bool is_approximate(ScalarOp op) {
  return info(op).cost == ir::ScalarOpInfo::Cost::costly || op == ScalarOp::hypot;
}

std::vector<Case> all_cases() {
  std::vector<Case> cases;
  for (const DType dtype : all_dtypes) {
    for (const ir::ScalarOpInfo& row : ir::scalar_ops()) {
      if (!contains(row.domain, dtype) || is_approximate(row.op) || row.op == ScalarOp::convert) continue;
      cases.push_back({row.op, std::vector(row.arity, dtype), row.compares() ? DType::boolean : dtype});
      if (row.op == ScalarOp::select) cases.back().operands[0] = DType::boolean;
    }
    for (const DType result : all_dtypes) {
      if (converts_directly(dtype, result)) cases.push_back({ScalarOp::convert, {dtype}, result});
    }
  }
  return cases;
}

const std::vector<Variant>& variants() {
  static const std::vector<Variant> built = [] {
    std::string source;
    for (const Case& c : all_cases()) source += c.source();
    const std::vector floats(3, DType::f32);
    source += map_kernel("fma_of", floats, DType::f32, "fma(a, b, c)");
    source += map_kernel("max_fast_of", floats, DType::f32, "max_fast(a, b)");
    source += map_kernel("to_bf16_in_steps", {DType::f32}, DType::bf16,
                         "upper_halves(round_to_bf16(shorten_nans(a)))");
    source += map_kernel("quick_divisor", {DType::f32}, DType::f32, "exp_of_minus_plus_one(a)");
    source += map_kernel("plain_divisor", {DType::f32}, DType::f32, "add(exp(neg(a)), splat(1.0F))");
    return build_variants({source});
  }();
  return built;
}

Column run(const Variant& variant, const std::string& kernel, const std::vector<Column>& operands,
           DType dtype) {
  const size_t count = operands[0].size();
  Column result{dtype, std::vector<char>(count * byte_size(dtype), 0x55)};
  std::vector<const void*> buffers = {result.bytes.data()};
  for (const Column& column : operands) buffers.push_back(column.bytes.data());
  variant.run(kernel, buffers, {static_cast<abi::Index>(count)});
  return result;
}

bool identical(Number a, Number b) {
  return std::isnan(a) ? std::isnan(b) : a == b && std::signbit(a) == std::signbit(b);
}

void check(const Case& c, const std::vector<Column>& operands) {
  const Column& second = operands[std::min<size_t>(1, operands.size() - 1)];
  std::vector<char> checked;
  for (const Variant& variant : variants()) {
    const Column result = run(variant, c.name(), operands, c.result);
    if (result.bytes == checked) continue;
    for (size_t i = 0; i < result.size(); ++i) {
      const std::optional<Number> expected =
          definition(c.op, c.operands[0], c.result, operands[0][i], second[i], operands.back()[i]);
      ASSERT_TRUE(!expected || identical(result[i], *expected))
          << fmt::format("{} on {}: {} and {} gave {}, not {}", c.name(), variant.name, operands[0][i],
                         second[i], result[i], *expected);
    }
    checked = result.bytes;
  }
}

TEST(ScalarOps, MatchTheirDefinitionsForEveryDType) {
  for (const Case& c : all_cases()) {
    std::vector<Column> operands;
    operands.reserve(c.operands.size());
    for (const DType dtype : c.operands) operands.push_back(operand(dtype, operands.size()));
    check(c, operands);
  }
}

TEST(ScalarOps, ConvertEveryHalfAndRoundEveryTie) {
  for (const DType half : {DType::f16, DType::bf16}) {
    Column halves{half};
    Column near_ties{DType::f32};
    Column nearer_ties{DType::f64};
    for (unsigned bits = 0; bits < 0x10000; ++bits) {
      halves.add(bits);
      const Number value = decode_half(half, bits);
      const Number next = decode_half(half, (bits + 1) & 0xffff);
      const Number step = std::isinf(next) ? value - decode_half(half, bits - 1) : next - value;
      const uint64_t tie = encode(DType::f32, value + step / 2);
      for (const uint64_t neighbour : {tie - 1, tie, tie + 1}) near_ties.add(neighbour);
      const uint64_t wide_tie = encode(DType::f64, value + step / 2);
      for (const uint64_t neighbour : {wide_tie - 1, wide_tie, wide_tie + 1}) nearer_ties.add(neighbour);
    }
    check({ScalarOp::convert, {half}, DType::f32}, {halves});
    check({ScalarOp::convert, {DType::f32}, half}, {near_ties});
    check({ScalarOp::convert, {DType::f64}, half}, {nearer_ties});
  }
}

void expect_same_results(const std::string& kernel, const std::string& reference, const Column& x,
                         DType dtype) {
  for (const Variant& variant : variants()) {
    const Column result = run(variant, kernel, {x}, dtype);
    const Column expected = run(variant, reference, {x}, dtype);
    if (result.bytes == expected.bytes) continue;
    for (size_t i = 0; i < x.size(); ++i) {
      ASSERT_TRUE(identical(result[i], expected[i]))
          << fmt::format("{} on {}: {} gave {}, not {}", kernel, variant.name, x[i], result[i], expected[i]);
    }
  }
}

TEST(ScalarOps, QuickerFormsChangeNoResult) {
  Column x{DType::f32};
  for (uint64_t upper = 0; upper < 0x10000; ++upper) {
    for (const uint64_t lower : {0x0000, 0x7217, 0x7218, 0x8000, 0xffff}) x.add(upper << 16 | lower);
  }
  expect_same_results("to_bf16_in_steps", Case{ScalarOp::convert, {DType::f32}, DType::bf16}.name(), x,
                      DType::bf16);
  expect_same_results("quick_divisor", "plain_divisor", x, DType::f32);
}

TEST(ScalarOps, FmaRoundsOnceWhereTheTargetCan) {
  const std::vector<Column> x = {operand(DType::f32, 0), operand(DType::f32, 1), operand(DType::f32, 2)};
  for (const Variant& variant : variants()) {
    const Column result = run(variant, "fma_of", x, DType::f32);
    for (size_t i = 0; i < result.size(); ++i) {
      const auto a = static_cast<float>(x[0][i]);
      const auto b = static_cast<float>(x[1][i]);
      const auto c = static_cast<float>(x[2][i]);
      const float product = a * b;
      ASSERT_PRED2(identical, result[i], variant.fuses ? std::fma(a, b, c) : product + c) << variant.name;
    }
  }
}

TEST(ScalarOps, MaxFastIsMaxWithoutNaN) {
  const std::vector<Column> x = {operand(DType::f32, 0), operand(DType::f32, 1), operand(DType::f32, 2)};
  for (const Variant& variant : variants()) {
    const Column result = run(variant, "max_fast_of", x, DType::f32);
    for (size_t i = 0; i < result.size(); ++i) {
      if (std::isunordered(x[0][i], x[1][i])) continue;
      ASSERT_EQ(result[i], std::max(x[0][i], x[1][i])) << variant.name;
    }
  }
}

}  // namespace
}  // namespace wootz::test
