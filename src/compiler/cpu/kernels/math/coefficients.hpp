#pragma once

#include "compiler/cpu/kernels/vector/raw.hpp"

// Written by scripts/fit_coefficients.py. P is the polynomial with the coefficients below it.
namespace wootz::kernels::math {

template <class T>
struct Coefficients;

template <>
struct Coefficients<f32> {
  static constexpr f32 log2_e = 0x1.715476p+0f;
  static constexpr f32 sqrt_half = 0x1.6a09e6p-1f;
  // The first part times any exponent is exact.
  static constexpr f32 ln2[] = {0x1.62ep-1f, 0x1.0bfbe8p-15f};
  // exp(r) = 1 + r + r^2 P(r)
  static constexpr f32 exp[] = {0x1p-1f, 0x1.5554bp-3f, 0x1.5554dap-5f, 0x1.12279ap-7f, 0x1.6d5d74p-10f};
  // 2 atanh(s) = 2 s + s^3 P(s^2)
  static constexpr f32 log[] = {0x1.55557ap-1f, 0x1.995ed6p-2f, 0x1.31e088p-2f};
  static constexpr f32 log_smallest_normal = -0x1.5d58ap+6f;
  // exp(r) = P(r)
  static constexpr f32 quick_exp[] = {0x1p+0f,        0x1.fffff6p-1f, 0x1.fffdc4p-2f,
                                      0x1.555a7ap-3f, 0x1.573abcp-5f, 0x1.0fa354p-7f};
  // erf(x) = x + x P(x^2), up to 1
  static constexpr f32 erf_head[] = {0x1.06eba2p-3f,  -0x1.81267ep-2f, 0x1.ce0ab8p-4f,
                                     -0x1.b5b51ap-6f, 0x1.429b58p-8f,  -0x1.2854bep-11f};
  static constexpr f32 erf_reach = 0x1.08p+2f;
  // erf(x) = 1 - P(x - 1)^4, from 1 to erf_reach
  static constexpr f32 erf_tail[] = {0x1.427126p-1f,  -0x1.a9752p-2f,   0x1.1bf3a6p-8f,
                                     0x1.9fcd5ap-5f,  -0x1.d555b2p-9f,  -0x1.75cd66p-8f,
                                     0x1.85df06p-10f, -0x1.3bd116p-15f, -0x1.125776p-16f};
  // 2^r = P(r)
  static constexpr f32 rough_exp2[] = {0x1p+0f, 0x1.62f6p-1f, 0x1.f00c62p-3f, 0x1.c2a06ep-5f};
  static constexpr f32 rough_erf_reach = 0x1p+2f;
  // erf(x) = 1 - P(x)^8, up to that reach
  static constexpr f32 rough_erf[] = {0x1p+0f,         -0x1.20e93ap-3f, -0x1.1c1d1ep-4f,
                                      -0x1.9497a4p-9f, 0x1.0d83b8p-7f,  -0x1.261226p-10f};
  static constexpr f32 rough_tanh_reach = 0x1.cp+2f;
  // tanh(x) = 1 - P(x)^16, up to that reach
  static constexpr f32 rough_tanh[] = {0x1p+0f, -0x1.fb75d8p-5f, -0x1.11b33ep-5f, 0x1.6012d4p-7f,
                                       -0x1.0cb79p-10f};
};

template <>
struct Coefficients<f64> {
  static constexpr f64 log2_e = 0x1.71547652b82fep+0;
  static constexpr f64 sqrt_half = 0x1.6a09e667f3bcdp-1;
  // The first part times any exponent is exact.
  static constexpr f64 ln2[] = {0x1.62e42fefa38p-1, 0x1.ef35793c7673p-45};
  // exp(r) = 1 + r + r^2 P(r)
  static constexpr f64 exp[] = {0x1p-1,
                                0x1.5555555555559p-3,
                                0x1.5555555555557p-5,
                                0x1.111111110f651p-7,
                                0x1.6c16c16c156e8p-10,
                                0x1.a01a01b005aap-13,
                                0x1.a01a01ab6974bp-16,
                                0x1.71ddf809946ccp-19,
                                0x1.27e4d04b59af6p-22,
                                0x1.af5f35d83ddcfp-26,
                                0x1.1f85b099989e5p-29};
  // 2 atanh(s) = 2 s + s^3 P(s^2)
  static constexpr f64 log[] = {0x1.5555555555592p-1, 0x1.999999997ff15p-2, 0x1.24924941e1f39p-2,
                                0x1.c71c52137b2cbp-3, 0x1.74663d2a15cbbp-3, 0x1.39a1e114b50a3p-3,
                                0x1.2f0416d620e53p-3};
  static constexpr f64 two_thirds[] = {0x1.5555555555555p-1, 0x1.5555555555555p-55};
  // 2 atanh(s) = 2 s + 2 s^3 / 3 + s^5 P(s^2)
  static constexpr f64 extended_log[] = {0x1.9999999999999p-2, 0x1.24924924927b3p-2, 0x1.c71c71c67c051p-3,
                                         0x1.745d17bd6bba8p-3, 0x1.3b1380d92a59dp-3, 0x1.111c5517b5fc6p-3,
                                         0x1.dedf214b7fbf4p-4, 0x1.e5ab74b851559p-4};
  // erf(x) = x + x P(x^2), up to 1
  static constexpr f64 erf_head[] = {0x1.06eba8214db68p-3,   -0x1.812746b03799fp-2,  0x1.ce2f21a03f9b9p-4,
                                     -0x1.b82ce311aba1p-6,   0x1.565bcceedd962p-8,   -0x1.c02daead63c0cp-11,
                                     0x1.f9a294e035321p-14,  -0x1.f4c8050e83aefp-17, 0x1.b96935d2c1158p-20,
                                     -0x1.5b7c5936eab11p-23, 0x1.d35a6b6fcece9p-27,  -0x1.a07d077b7e97fp-31};
  // erf(x) = 1 - exp(-x^2) P((x - 3) / (x + 3)), from 1 to 6
  static constexpr f64 erf_tail[] = {0x1.6e9827d229d2ap-3,  -0x1.4e102b9cf8e37p-2, 0x1.f6ff2040dd756p-3,
                                     -0x1.336ffbf092712p-3, 0x1.258b13c11a097p-4,  -0x1.8fa584a0c6a78p-6,
                                     0x1.17c9d79dc0f75p-8,  0x1.735b3320691eep-11, -0x1.37f391565d56fp-11,
                                     0x1.a54073ec80d03p-15, 0x1.2c66854b2287bp-14, -0x1.b06e1300f92fp-18,
                                     -0x1.b99a9709764d8p-18};
  // sin(r) = r + r^3 P(r^2)
  static constexpr f64 sin[] = {-0x1.5555555555549p-3, 0x1.111111110f8a6p-7,   -0x1.a01a019c1611cp-13,
                                0x1.71de357b0ce85p-19, -0x1.ae5e688d42e08p-26, 0x1.5d939db709f95p-33};
  // cos(r) = 1 + r^2 P(r^2)
  static constexpr f64 cos[] = {-0x1p-1,
                                0x1.555555555554cp-5,
                                -0x1.6c16c16c1522p-10,
                                0x1.a01a019cbf841p-16,
                                -0x1.27e4f812cf5e8p-22,
                                0x1.1ee9f16241878p-29,
                                -0x1.8fb137ff516d4p-37};
  // The same as sin, up to pi / 2 and with fewer bits
  static constexpr f64 sin_for_f32[] = {-0x1.55555555492c6p-3, 0x1.1111110b1267ap-7,   -0x1.a019fdb01871dp-13,
                                        0x1.71dd09c1c1d79p-19, -0x1.ae072a945efbfp-26, 0x1.5313be96e2273p-33};
  static constexpr f64 two_over_pi = 0x1.45f306dc9c883p-1;
  static constexpr f64 half_pi[] = {0x1.921fb544p+0, 0x1.0b4611a6p-34, 0x1.3198a2ep-69,
                                    0x1.b839a252049c1p-104};
  // In fixed point. The first word of 2 / pi is its whole part.
  static constexpr u64 quarter_pi_bits = 0xc90fdaa22168c234;
  static constexpr u64 two_over_pi_bits[] = {
      0x0000000000000000, 0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561,
      0xb7246e3a424dd2e0, 0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484, 0xe99c7026b45f7e41,
      0x3991d639835339f4, 0x9c845f8bbdf9283b, 0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7,
      0x4f463f669e5fea2d, 0x7527bac7ebe5f17b, 0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab};
};

}  // namespace wootz::kernels::math
