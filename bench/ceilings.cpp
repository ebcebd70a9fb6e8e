// `ceilings THREADS` prints, as JSON, this machine's peak float32, bfloat16 and int8 rates and its read
// bandwidth.

#include <algorithm>
#include <barrier>
#include <chrono>
#include <cstring>
#include <thread>
#include <vector>

#if defined(__aarch64__)
#include <arm_neon.h>
#else
#include <immintrin.h>
#endif

#include "base/bytes.hpp"
#include "base/format.hpp"

namespace {

#if defined(__AVX512F__)
constexpr size_t vector_bytes = 64;
#elif defined(__AVX__)
constexpr size_t vector_bytes = 32;
#else
constexpr size_t vector_bytes = 16;
#endif
using Vector = float __attribute__((vector_size(vector_bytes)));

// Enough independent chains to fill every FMA unit, and few enough to stay in registers.
#if defined(__AVX512F__) || defined(__aarch64__)
constexpr int chains = 24;
#else
constexpr int chains = 12;
#endif

// Makes the compiler put `value` in a register and forget what it is.
void hide(Vector& value) {
#if defined(__aarch64__)
  asm volatile("" : "+w"(value));
#else
  asm volatile("" : "+v"(value));
#endif
}

Vector add_float_products(Vector sum, Vector factor) { return sum + factor * factor; }

#if defined(__AVX512BF16__) || defined(__ARM_FEATURE_BF16_VECTOR_ARITHMETIC)
constexpr bool has_bfloat16_dot_product = true;
#else
constexpr bool has_bfloat16_dot_product = false;
#endif

#if defined(__AVX512VNNI__) || defined(__AVXVNNI__) || defined(__ARM_FEATURE_DOTPROD)
constexpr bool has_int8_dot_product = true;
#else
constexpr bool has_int8_dot_product = false;
#endif

// Without an instruction for pairs, a kernel widens bfloat16 and multiplies in float32.
Vector add_bfloat16_products(Vector sum, Vector factor) {
#if defined(__AVX512BF16__)
  return _mm512_dpbf16_ps(sum, __m512bh(factor), __m512bh(factor));
#elif defined(__ARM_FEATURE_BF16_VECTOR_ARITHMETIC)
  return Vector(vbfdotq_f32(float32x4_t(sum), bfloat16x8_t(factor), bfloat16x8_t(factor)));
#else
  return add_float_products(sum, factor);
#endif
}

// The fastest way to multiply bytes. Without a dot product the sums have 16 bits, which a kernel must widen
// now and then.
Vector add_byte_products(Vector sum, Vector factor) {
#if defined(__AVX512VNNI__)
  return Vector(_mm512_dpbusd_epi32(__m512i(sum), __m512i(factor), __m512i(factor)));
#elif defined(__AVX512BW__)
  return Vector(_mm512_add_epi16(__m512i(sum), _mm512_maddubs_epi16(__m512i(factor), __m512i(factor))));
#elif defined(__AVXVNNI__)
  return Vector(_mm256_dpbusd_avx_epi32(__m256i(sum), __m256i(factor), __m256i(factor)));
#elif defined(__AVX2__) && !defined(__AVX512F__)
  return Vector(_mm256_add_epi16(__m256i(sum), _mm256_maddubs_epi16(__m256i(factor), __m256i(factor))));
#elif defined(__ARM_FEATURE_DOTPROD)
  return Vector(vdotq_s32(int32x4_t(sum), int8x16_t(factor), int8x16_t(factor)));
#else
  using Bytes = uint8_t __attribute__((vector_size(vector_bytes)));
  return Vector(Bytes(sum) + Bytes(factor) * Bytes(factor));
#endif
}

template <Vector add_products(Vector, Vector)>
void multiply_and_add(int64_t steps) {
  Vector sums[chains] = {};
  Vector factor = Vector{} + 1e-3F;
  for (int64_t step = 0; step < steps; ++step) {
#pragma GCC unroll 24
    for (Vector& sum : sums) {
      hide(factor);
      sum = add_products(sum, factor);
      hide(sum);
    }
  }
}

// Most cores read several distant streams faster than they read one.
void read(const Vector* data, size_t count, size_t streams) {
  constexpr size_t burst = 256 / vector_bytes;
  const size_t length = count / streams;
  for (size_t start = 0; start < length; start += burst) {
    for (size_t stream = 0; stream < streams; ++stream) {
#pragma GCC unroll 16
      for (size_t i = 0; i < burst; ++i) {
        Vector value = data[stream * length + start + i];
        hide(value);
      }
    }
  }
}

// The shortest time in which all threads finish work(thread). Noise only ever slows a trial.
template <class Work>
double best_seconds(int threads, int trials, Work work) {
  std::barrier together(threads);
  std::chrono::duration<double> best = std::chrono::hours(1);
  const auto run = [&](int thread) {
    for (int trial = 0; trial < trials; ++trial) {
      const auto start = std::chrono::steady_clock::now();
      together.arrive_and_wait();
      work(thread);
      together.arrive_and_wait();
      if (thread == 0) best = std::min<decltype(best)>(best, std::chrono::steady_clock::now() - start);
    }
  };
  std::vector<std::jthread> team;
  for (int thread = 1; thread < threads; ++thread) team.emplace_back(run, thread);
  run(0);
  return best.count();
}

template <Vector add_products(Vector, Vector), size_t element_bytes>
double operations_per_second(int threads) {
  constexpr int64_t steps = 4'000'000;
  constexpr size_t lanes = vector_bytes / element_bytes;
  const double operations = 2.0 * steps * chains * lanes * threads;
  return operations / best_seconds(threads, 40, [](int) { multiply_and_add<add_products>(steps); });
}

double read_bytes_per_second(int threads) {
  // Together far larger than any cache. Streams a power of two apart would compete for the same cache sets.
  constexpr size_t unit = size_t{16} * 257 * 256;
  const size_t share = (size_t{2} << 30) / threads / unit * unit;
  const wootz::Bytes memory = wootz::Bytes::allocate(share * threads);
  const auto part = [&](int thread) { return memory.mutable_data() + thread * share; };
  best_seconds(threads, 1, [&](int thread) { std::memset(part(thread), 1, share); });

  double best = 0;
  for (const size_t streams : {1, 2, 4, 8, 16}) {
    const double seconds = best_seconds(threads, 3, [&](int thread) {
      read(reinterpret_cast<const Vector*>(part(thread)), share / vector_bytes, streams);
    });
    best = std::max(best, static_cast<double>(memory.size()) / seconds);
  }
  return best;
}

}  // namespace

int main(int argc, char** argv) {
  const int threads = argc == 2 ? static_cast<int>(std::strtol(argv[1], nullptr, 10)) : 0;
  if (threads < 1) {
    fmt::print(stderr, "usage: ceilings THREADS\n");
    return 2;
  }
  fmt::print(
      "{{\"vector_bits\": {}, \"flops_per_second\": {:.4g}, \"int8_ops_per_second\": {:.4g}, "
      "\"bfloat16_flops_per_second\": {:.4g}, \"read_bytes_per_second\": {:.4g}, "
      "\"has_int8_dot_product\": {}, \"has_bfloat16_dot_product\": {}}}\n",
      vector_bytes * 8, operations_per_second<add_float_products, 4>(threads),
      operations_per_second<add_byte_products, 1>(threads),
      operations_per_second<add_bfloat16_products, (has_bfloat16_dot_product ? 2 : 4)>(threads),
      read_bytes_per_second(threads), has_int8_dot_product, has_bfloat16_dot_product);
}
