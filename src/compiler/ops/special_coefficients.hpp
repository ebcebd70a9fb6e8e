#pragma once

// Written by scripts/fit_coefficients.py. P is the polynomial with the coefficients below it.
// All are for float64 arithmetic. Those named f32 are just long enough for a float32 result.
namespace wootz::ops::coefficients {

// (1 + 2 x) erfcx(x) = 1 + s P(2 s - 1), for s = x / (x + 4)
inline constexpr double erfcx_f32[] = {0x1.dd2c8b75d165ap-2,   -0x1.7d8f1c37c2565p-1,  0x1.8d4ecb1014967p-1,
                                       -0x1.4793914ca9928p-1,  0x1.c03994029b30fp-2,   -0x1.0042608cd9ddbp-2,
                                       0x1.e1a87ca614395p-4,   -0x1.62657947f0c53p-5,  0x1.640ba673ae416p-7,
                                       -0x1.9e9a0a77f22c9p-11, -0x1.7b167a0d49081p-11, 0x1.42b13727cef3p-12,
                                       -0x1.49017ec2aafe5p-17, -0x1.98988ff26d5abp-16, 0x1.2d3152f1f3204p-18};
inline constexpr double erfcx_f64[] = {
    0x1.dd2c8b74febf7p-2,   -0x1.7d8f1c4524743p-1,  0x1.8d4ecb405c59bp-1,   -0x1.47938f4c730d2p-1,
    0x1.c0398cb6f3fcp-2,    -0x1.00428c8fe97efp-2,  0x1.e1a956425c63ep-4,   -0x1.625ed098a7e5cp-5,
    0x1.63f260865dec4p-7,   -0x1.a2bedd70ead61p-11, -0x1.77d66a7bdc928p-11, 0x1.4dcd9028de0dep-12,
    -0x1.1ecc2541fd6e7p-16, -0x1.09ef7df7b4969p-15, 0x1.368b05740504p-17,   0x1.21e6f705dfd3dp-19,
    -0x1.a5213ac312c9dp-20, -0x1.42efcf2964baap-24, 0x1.de0ea40e4dd59p-23,  -0x1.2916b8800d4b4p-27,
    -0x1.d8000dd2d8802p-26, 0x1.37167eaa3819ep-29,  0x1.298f62bde473ep-29,  -0x1.d38df502761fap-33};
// erfinv(y) = y r P(6.25 / r - 1.25), for r = sqrt(w + 8) and w = -log(1 - y^2)
inline constexpr double erfinv_f32[] = {
    0x1.95ebdd4a2930cp-1,  -0x1.61a75d24aa90cp-2, -0x1.705666a819ed6p-3, -0x1.c086d5d21e62ap-5,
    -0x1.0bc0dbfb8bfb3p-5, -0x1.b962f72818169p-7, 0x1.bb990f15d8bf5p-7,  0x1.3823c0552945ap-4,
    0x1.7dadb23f094a1p-3,  0x1.0d84ec22c7f07p-2,  0x1.f247afce2dbd4p-5,  -0x1.1e9897a93e116p-1,
    -0x1.e4b972a82661cp-1, 0x1.ef8d5483114bap-6,  0x1.9d23c78b462c3p+0,  0x1.f0ce8c5d32daap-1,
    -0x1.6cc5b36bfda0ap+0, -0x1.103bdacfe583bp+0, 0x1.3328e9219b123p+0,  -0x1.916d42c95d4a6p-4,
    -0x1.f3165232262ep+0,  0x1.226e2321915d1p+0,  0x1.80d8a9a39408ep+1,  -0x1.eaaa1477e84c7p-1,
    -0x1.784d3193cd738p+1, 0x1.5a970d0873719p-3,  0x1.bc46a00621253p+0,  0x1.c772811e00b1fp-3,
    -0x1.269584e482251p-1, -0x1.350974ede8a54p-3, 0x1.541ca63bbf8f5p-4,  0x1.eea4f456aba03p-6};
// erfinv(y) = y P(w / 8 - 1), up to w = 16
inline constexpr double central_erfinv_f32[] = {
    0x1.54aa057b03625p+1,  0x1.692e018f4528ap+0,   -0x1.4b502568809e1p-2, 0x1.017cfaa41e356p-3,
    -0x1.2ad6841ef150bp-5, -0x1.02e6cffc6dd9fp-6,  0x1.593cc4055c344p-5,  -0x1.75e1673158814p-5,
    0x1.0e1c74ceca59cp-5,  -0x1.cc48b7575069ap-7,  -0x1.87a751612be46p-9, 0x1.a49229d3f69bap-7,
    -0x1.76bea73ac13b2p-7, 0x1.062798c39b044p-8,   -0x1.02e49434f4592p-8, 0x1.9d719556e2d4cp-8,
    0x1.1742dbb95c744p-8,  -0x1.acf673988656cp-7,  0x1.86b265b318f42p-9,  0x1.c70c3abc4c095p-8,
    -0x1.973d76abab83fp-9, -0x1.620e1d84f8b59p-10, 0x1.7862937ed5ec4p-11, 0x1.32423695914d4p-15};
// lgamma(2 + z) = z P(z), from -1/2 to 1/2
inline constexpr double lgamma_f32[] = {
    0x1.b0ee60720f24ep-2,   0x1.4a34cc4a3f2ddp-2,  -0x1.13e001bfdc874p-4,  0x1.51322b93b8052p-6,
    -0x1.e404af4b70a74p-8,  0x1.7adcbb23bdb08p-9,  -0x1.38c0a38b3b235p-10, 0x1.0b58f8744e859p-11,
    -0x1.cf2f2ea81e7a6p-13, 0x1.9ac323e79a6d5p-14, -0x1.bae56df5294e2p-15, 0x1.a0913ef399aaep-16};
inline constexpr double lgamma_f64[] = {
    0x1.b0ee6072093cep-2,   0x1.4a34cc4a60fa7p-2,  -0x1.13e001a55760cp-4,  0x1.51322ac7d7fc3p-6,
    -0x1.e404fc218c9cp-8,   0x1.7add6eae5d072p-9,  -0x1.38ac5c2e004cfp-10, 0x1.0b36af3396024p-11,
    -0x1.d3fd4af13b35p-13,  0x1.a127dd5e17d8cp-14, -0x1.78deb016c0326p-15, 0x1.5806d082c7fc1p-16,
    -0x1.3cb179f84761fp-17, 0x1.26411de358623p-18, -0x1.129ac85a6e11dp-19, 0x1.edea84612bd2bp-21,
    -0x1.cbb360cddb63ap-22, 0x1.2b5bd52fe0fcp-22,  -0x1.2449884b471e1p-23};
// sinc(r) = 1 + r^2 P(r^2), from -1/2 to 1/2
inline constexpr double sinc_f32[] = {-0x1.a51a662403fbap+0, 0x1.9f9cb22c175cbp-1, -0x1.86a7f87ff070cp-3,
                                      0x1.ac1521bdef4b2p-6, -0x1.27951cb2f80f2p-9};
inline constexpr double sinc_f64[] = {-0x1.a51a6625307d3p+0,  0x1.9f9cb402bc45dp-1,  -0x1.86a8e4720c752p-3,
                                      0x1.ac6805cdf371cp-6,   -0x1.33816a0646366p-9, 0x1.3746c586db4f1p-13,
                                      -0x1.d3f291d926ff2p-18, 0x1.080dcb0d293b2p-22};

}  // namespace wootz::ops::coefficients
