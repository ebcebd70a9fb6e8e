// Integer intrinsics, those on four packed bytes included.
#pragma once

#define STANDIN_MIN_MAX(T)                         \
  inline T min(T a, T b) { return a < b ? a : b; } \
  inline T max(T a, T b) { return a > b ? a : b; }

STANDIN_MIN_MAX(int)
STANDIN_MIN_MAX(unsigned)
STANDIN_MIN_MAX(long)
STANDIN_MIN_MAX(unsigned long)
STANDIN_MIN_MAX(long long)
STANDIN_MIN_MAX(unsigned long long)

#undef STANDIN_MIN_MAX

extern "C" int abs(int) noexcept;
extern "C" long long llabs(long long) noexcept;

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }
inline int __clz(int x) { return x == 0 ? 32 : __builtin_clz(x); }
inline int __clzll(long long x) { return x == 0 ? 64 : __builtin_clzll(x); }
inline int __mulhi(int a, int b) { return 1LL * a * b >> 32; }
inline unsigned __umulhi(unsigned a, unsigned b) { return 1ULL * a * b >> 32; }
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
  return static_cast<unsigned __int128>(a) * b >> 64;
}

inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
  return (1ULL * high << 32 | low) >> shift % 32;
}
inline unsigned __funnelshift_l(unsigned low, unsigned high, unsigned shift) {
  return (1ULL * high << 32 | low) << shift % 32 >> 32;
}

namespace standin {

inline int unsigned_byte(unsigned word, int i) { return word >> 8 * i & 0xff; }
inline int signed_byte(unsigned word, int i) { return static_cast<signed char>(word >> 8 * i); }

template <class Function>
unsigned pack_bytes(Function byte) {
  return (byte(0) & 0xffU) | (byte(1) & 0xffU) << 8 | (byte(2) & 0xffU) << 16 | (byte(3) & 0xffU) << 24;
}

template <auto byte_of_a, auto byte_of_b>
unsigned dot_bytes(unsigned a, unsigned b, unsigned sum) {
  const auto product = [=](int i) { return byte_of_a(a, i) * byte_of_b(b, i); };
  return sum + product(0) + product(1) + product(2) + product(3);
}

}  // namespace standin

inline int __dp4a(int a, int b, int sum) {
  return standin::dot_bytes<standin::signed_byte, standin::signed_byte>(a, b, sum);
}
inline unsigned __dp4a(unsigned a, unsigned b, unsigned sum) {
  return standin::dot_bytes<standin::unsigned_byte, standin::unsigned_byte>(a, b, sum);
}

// Unlike the instruction prmt, it ignores the top bit of each selector.
inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selectors) {
  const unsigned long long bytes = 1ULL * high << 32 | low;
  return standin::pack_bytes([=](int i) { return bytes >> 8 * (selectors >> 4 * i & 7); });
}

#define STANDIN_BYTEWISE(name, byte, result)            \
  inline unsigned name(unsigned left, unsigned right) { \
    return standin::pack_bytes([=](int i) {             \
      const int a = standin::byte(left, i);             \
      const int b = standin::byte(right, i);            \
      return result;                                    \
    });                                                 \
  }

STANDIN_BYTEWISE(__vadd4, unsigned_byte, a + b)
STANDIN_BYTEWISE(__vsub4, unsigned_byte, a - b)
STANDIN_BYTEWISE(__vaddss4, signed_byte, max(-128, min(a + b, 127)))
STANDIN_BYTEWISE(__vsubss4, signed_byte, max(-128, min(a - b, 127)))
STANDIN_BYTEWISE(__vcmpeq4, unsigned_byte, a == b ? 0xff : 0)
STANDIN_BYTEWISE(__vcmpne4, unsigned_byte, a != b ? 0xff : 0)

#undef STANDIN_BYTEWISE
