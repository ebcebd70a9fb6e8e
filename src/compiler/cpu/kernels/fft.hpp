#pragma once

#include "compiler/cpu/kernels/loops.hpp"

// The fast Fourier transform, in Stockham's form: each pass goes from one array to another, and leaves
// nothing to reorder. Up to `lanes` rows are interleaved element by element, so that a pass reads and writes
// whole vectors and has one twiddle factor for all their lanes.
//
// With fewer rows, the first passes use only some lanes. They still store whole vectors, in ascending order,
// so each store overwrites what the last one spilled. Every array has a vector to spare at its end.
namespace wootz::kernels {

struct FftSizes {
  Index rows;
  Index parts;  // 1 for real rows, 2 for complex ones.
  Index length;
  Index group;  // The most rows that the scratch memory can interleave.
  Index rows_per_task;
};

namespace fourier {

// A butterfly of radix r takes time r * r, so a length with a larger prime factor goes to Bluestein's
// algorithm.
inline constexpr int largest_radix = 61;

template <class T>
struct Complex {
  Raw<T> re, im;

  WOOTZ_INLINE Complex operator+(Complex z) const { return {re + z.re, im + z.im}; }
  WOOTZ_INLINE Complex operator-(Complex z) const { return {re - z.re, im - z.im}; }
  WOOTZ_INLINE Complex operator*(Complex z) const {
    return {isa::fma<T>(re, z.re, -(im * z.im)), isa::fma<T>(re, z.im, im * z.re)};
  }
  WOOTZ_INLINE Complex times_minus_i() const { return {im, -re}; }
  WOOTZ_INLINE Complex conjugate() const { return {re, -im}; }
  // This, plus z times a real factor.
  WOOTZ_INLINE Complex plus(Complex z, Raw<T> factor) const {
    return {isa::fma<T>(z.re, factor, re), isa::fma<T>(z.im, factor, im)};
  }
};

// An array of complex numbers, with its real and imaginary parts apart.
template <class T>
struct Planes {
  T* re;
  T* im;

  WOOTZ_INLINE Complex<T> vector_at(Index i) const {
    return {load(re + i, All{}).raw, load(im + i, All{}).raw};
  }
  WOOTZ_INLINE Complex<T> splat_at(Index i) const { return {broadcast(re[i]), broadcast(im[i])}; }
  WOOTZ_INLINE void put(Index i, Complex<T> z) const {
    store(re + i, Vec<T>{z.re}, All{});
    store(im + i, Vec<T>{z.im}, All{});
  }
  // Exchanging the parts before and after a transform makes it the inverse one.
  WOOTZ_INLINE Planes exchanged() const { return {im, re}; }
};

// exp(-2 pi i k / period), for k = first + lane * step. The angle is reduced exactly, to within an eighth
// turn.
inline Complex<f64> roots_at(Index first, Index step, Index period) {
  constexpr f64 half_pi = 0x1.921fb54442d18p0;
  const Raw<f64> quarters = lane_cast<f64>(count_from(first, step, lanes).raw * 4);
  const auto divisor = static_cast<f64>(period);
  const Raw<f64> quadrant = math::round<f64>(quarters / divisor);
  const Raw<f64> angle = (quarters - quadrant * divisor) / divisor * half_pi;
  const Complex<f64> z{math::cos<f64>(angle), -math::sin<f64>(angle)};
  const Raw<i64> turns = lane_cast<i64>(quadrant);
  const Raw<f64> re = (turns & 1) != 0 ? z.im : z.re;
  const Raw<f64> im = (turns & 1) != 0 ? -z.re : z.im;
  return {(turns & 2) != 0 ? -re : re, (turns & 2) != 0 ? -im : im};
}

// The first `count` of those. Each is one product in f64 of a coarse root and a fine one, so no error builds
// up.
template <class T>
[[gnu::noinline]] void fill_roots(Planes<T> roots, Index count, Index period) {
  constexpr Index fine_count = 64;
  Complex<f64> fine[fine_count / lanes];
  for (Index k = 0; k < least(count, fine_count); k += lanes) fine[k / lanes] = roots_at(k, 1, period);
  for (Index first = 0; first < count; first += fine_count * lanes) {
    const Complex<f64> coarse = roots_at(first, fine_count, period);
    for (Index k = 0; k < least(count - first, fine_count * lanes); k += lanes) {
      const Complex<f64> base{broadcast(coarse.re[k / fine_count]), broadcast(coarse.im[k / fine_count])};
      const Complex<f64> root = base * fine[k % fine_count / lanes];
      roots.put(first + k, {lane_cast<T>(root.re), lane_cast<T>(root.im)});
    }
  }
}

// The transform of `radix` values, in place. roots[j * step] is the j-th root of unity of that order.
template <int room, class T>
WOOTZ_INLINE void butterfly(Complex<T> (&v)[room], int radix, Planes<T> roots, Index step) {
  if constexpr (room == 2) {
    const Complex<T> difference = v[0] - v[1];
    v[0] = v[0] + v[1];
    v[1] = difference;
  } else if constexpr (room == 4) {
    const Complex<T> even_sum = v[0] + v[2], even_difference = v[0] - v[2];
    const Complex<T> odd_sum = v[1] + v[3], odd_difference = (v[1] - v[3]).times_minus_i();
    v[0] = even_sum + odd_sum;
    v[1] = even_difference + odd_difference;
    v[2] = even_sum - odd_sum;
    v[3] = even_difference - odd_difference;
  } else {
    // For an odd radix, values j and radix - j meet conjugate roots, which halves the multiplications.
    const Complex<T> first = v[0];
    Complex<T> sums[room / 2], differences[room / 2];
    for (int j = 1; j <= radix / 2; ++j) {
      sums[j - 1] = v[j] + v[radix - j];
      differences[j - 1] = v[j] - v[radix - j];
      v[0] = v[0] + sums[j - 1];
    }
#pragma GCC unroll 2
    for (int k = 1; k <= radix / 2; ++k) {
      Complex<T> by_cosines = first, by_sines{};
#pragma GCC unroll 2
      for (int j = 0, power = 0; j < radix / 2; ++j) {
        power += power + k < radix ? k : k - radix;
        const Complex<T> root = roots.splat_at(power * step);
        by_cosines = by_cosines.plus(sums[j], root.re);
        by_sines = by_sines.plus(differences[j], root.im);
      }
      v[k] = by_cosines - by_sines.times_minus_i();
      v[radix - k] = by_cosines + by_sines.times_minus_i();
    }
  }
}

// Turns `width` interleaved transforms of length radix * count into width * radix of length count.
struct Pass {
  int radix;
  Index count;
  Index width;
  Index root_step;  // Where the table has the first root of order radix * count.
};

// `room` is the radix, or largest_radix for any odd one.
template <int room, class T>
[[gnu::noinline]] void run_pass(Pass pass, Planes<T> from, Planes<T> to, Planes<T> roots) {
  const int radix = room == largest_radix ? pass.radix : room;
  const Index last = greatest(pass.width - lanes, 0);  // The last vector may overlap the one before it.
  for (Index p = 0; p < pass.count; ++p) {
    for (Index next = 0; next < pass.width; next += lanes) {
      const Index q = least(next, last);
      Complex<T> v[room];
#pragma GCC unroll 5
      for (int j = 0; j < radix; ++j) v[j] = from.vector_at(q + pass.width * (p + pass.count * j));
      butterfly(v, radix, roots, pass.root_step * pass.count);
#pragma GCC unroll 5
      for (int k = 0; k < radix; ++k) {
        if (k > 0 && p > 0) v[k] = v[k] * roots.splat_at(p * k * pass.root_step);
        to.put(q + pass.width * (p * radix + k), v[k]);
      }
    }
  }
}

// For a length above 1: the radix of its next pass, or 0 if it has none.
inline int next_radix(Index length) {
  if (length % 2 == 0) return length % 4 == 0 ? 4 : 2;
  for (int radix = 3; radix <= largest_radix; radix += 2) {
    if (length % radix == 0) return radix;
  }
  return 0;
}

// The length whose passes compute a transform of `length`: itself, or a smooth one for Bluestein's
// convolution.
inline Index padded_length(Index length) {
  Index rest = length;
  while (rest > 1 && next_radix(rest) != 0) rest /= next_radix(rest);
  if (rest == 1) return length;
  Index unit = 1;
  while (8 * unit < 2 * length) unit *= 2;
  return unit * (5 * unit >= 2 * length ? 5 : 6 * unit >= 2 * length ? 6 : 8);
}

// Transforms of one length, in a thread's scratch memory. That holds two arrays of interleaved rows and four
// tables.
template <class T>
class Transform {
 public:
  WOOTZ_INLINE Transform(const Call& call, const FftSizes& sizes)
      : free_(static_cast<T*>(call.scratch)),
        is_halved_(sizes.parts == 1 && sizes.length % 2 == 0),
        points_(is_halved_ ? sizes.length / 2 : sizes.length),
        padded_(padded_length(points_)),
        data_(allocate((padded_ + 1) * least(sizes.group, lanes))),
        spare_(allocate((padded_ + 1) * least(sizes.group, lanes))),
        roots_(allocate(padded_)),
        half_roots_(allocate(points_ + 1)),
        chirp_(allocate(points_)),
        chirp_spectrum_(allocate(padded_)) {
    if (call.follows) return;
    fill_roots(roots_, padded_, padded_);
    if (is_halved_) fill_roots(half_roots_, points_ + 1, 2 * points_);
    if (padded_ != points_) fill_chirp();
  }

  // For up to `lanes` consecutive rows.
  void run(const FftSizes& sizes, Index rows, const T* signal, T* spectrum, Index frequencies) {
    const Index row_stride = sizes.parts * sizes.length;
    if (is_halved_) {
      // The even and the odd samples are the two parts of a complex signal of half the length.
      interleave<2>(signal, row_stride, sizes.length, rows, {data_.re, data_.im});
    } else {
      interleave<1>(signal, row_stride, points_, rows, {data_.re});
      if (sizes.parts == 2) interleave<1>(signal + points_, row_stride, points_, rows, {data_.im});
      if (sizes.parts == 1) clear(data_.im, 0, points_ * rows);
    }
    padded_ == points_ ? run_passes(rows) : convolve_with_chirp(rows);
    if (is_halved_) join_halves(rows);
    // Rounding must not give these an imaginary part, whose sign would show in their phase.
    for (Index row = 0; row < rows && sizes.parts == 1; ++row)
      data_.im[row] = data_.im[(is_halved_ ? points_ * rows : 0) + row] = 0;
    separate(data_.re, frequencies, rows, spectrum, 2 * frequencies);
    separate(data_.im, frequencies, rows, spectrum + frequencies, 2 * frequencies);
  }

 private:
  WOOTZ_INLINE Planes<T> allocate(Index count) {
    const Index plane = (ceil_divide(count, granule) + 1) * granule;
    free_ += 2 * plane;
    return {free_ - 2 * plane, free_ - plane};
  }

  // After a sweep from data_ to spare_.
  WOOTZ_INLINE void swap_arrays() {
    const Planes<T> written = spare_;
    spare_ = data_;
    data_ = written;
  }

  static void clear(T* plane, Index begin, Index end) {
    for (; begin < end; begin += lanes) store(plane + begin, Vec<T>{}, All{});
  }

  // Element j of a row goes to to[j % ways][j / ways * rows + row].
  template <int ways>
  static void interleave(const T* from, Index row_stride, Index length, Index rows, T* const (&to)[ways]) {
    const Index whole = rows == lanes ? length / lanes * lanes : 0;
    for (Index j = 0; j < whole; j += lanes) {
      Vec<T> block[lanes];
#pragma GCC unroll 16
      for (int row = 0; row < lanes; ++row) block[row] = load(from + row * row_stride + j, All{});
      transpose(block);
#pragma GCC unroll 16
      for (int i = 0; i < lanes; ++i) store(to[i % ways] + (j / ways + i / ways) * lanes, block[i], All{});
    }
    for (Index row = 0; row < rows; ++row) {
      for (Index j = whole; j < length; ++j) to[j % ways][j / ways * rows + row] = from[row * row_stride + j];
    }
  }

  [[gnu::noinline]] static void separate(const T* from, Index length, Index rows, T* to, Index row_stride) {
    const Index whole = rows == lanes ? length / lanes * lanes : 0;
    for (Index j = 0; j < whole; j += lanes) {
      Vec<T> block[lanes];
#pragma GCC unroll 16
      for (int i = 0; i < lanes; ++i) block[i] = load(from + (j + i) * lanes, All{});
      transpose(block);
#pragma GCC unroll 16
      for (int row = 0; row < lanes; ++row) store(to + row * row_stride + j, block[row], All{});
    }
    for (Index row = 0; row < rows; ++row) {
      for (Index j = whole; j < length; ++j) to[row * row_stride + j] = from[j * rows + row];
    }
  }

  [[gnu::noinline]] void run_passes(Index rows) {
    for (Index length = padded_, done = 1; length > 1; swap_arrays()) {
      const int radix = next_radix(length);
      length /= radix;
      const Pass pass{radix, length, rows * done, done};
      done *= radix;
      switch (radix) {
        case 2: run_pass<2>(pass, data_, spare_, roots_); break;
        case 3: run_pass<3>(pass, data_, spare_, roots_); break;
        case 4: run_pass<4>(pass, data_, spare_, roots_); break;
        case 5: run_pass<5>(pass, data_, spare_, roots_); break;
        default: run_pass<largest_radix>(pass, data_, spare_, roots_);
      }
    }
  }

  // With E and O the transforms of the even and the odd samples, data_ has E + i O. This makes E + root * O.
  void join_halves(Index rows) {
    const Planes<T> from = data_, to = spare_, roots = half_roots_;
    for (Index k = 0, points = points_; k <= points; ++k) {
      const Complex<T> z = from.vector_at((k == points ? 0 : k) * rows);
      const Complex<T> mirrored = from.vector_at((k == 0 ? 0 : points - k) * rows).conjugate();
      const Complex<T> twice = z + mirrored + (z - mirrored).times_minus_i() * roots.splat_at(k);
      to.put(k * rows, {twice.re * T{0.5}, twice.im * T{0.5}});
    }
    swap_arrays();
  }

  void multiply(Planes<T> factors, Index count, Index rows) {
    const Planes<T> from = data_, to = spare_;
    for (Index j = 0; j < count; ++j) to.put(j * rows, from.vector_at(j * rows) * factors.splat_at(j));
    swap_arrays();
  }

  // Bluestein's algorithm. With the chirp c[j] = exp(-pi i j j / n), the transform of x is c times the
  // convolution of x c with the conjugate of c.
  void convolve_with_chirp(Index rows) {
    multiply(chirp_, points_, rows);
    clear(data_.re, points_ * rows, padded_ * rows);
    clear(data_.im, points_ * rows, padded_ * rows);
    run_passes(rows);
    multiply(chirp_spectrum_, padded_, rows);
    data_ = data_.exchanged();
    run_passes(rows);
    data_ = data_.exchanged();
    multiply(chirp_, points_, rows);
  }

  [[gnu::noinline]] void fill_chirp() {
    const Index period = 2 * points_;
    fill_roots(spare_, period, period);
    clear(data_.re, 0, padded_);
    clear(data_.im, 0, padded_);
    for (Index j = 0, square = 0; j < points_; square = (square + 2 * j + 1) % period, ++j) {
      const Index mirror = j == 0 ? 0 : padded_ - j;
      chirp_.re[j] = data_.re[j] = data_.re[mirror] = spare_.re[square];
      chirp_.im[j] = spare_.im[square];
      data_.im[j] = data_.im[mirror] = -spare_.im[square];
    }
    run_passes(1);
    const auto scale = static_cast<T>(padded_);  // The inverse transform's.
    for (Index k = 0; k < padded_; k += lanes) {
      const Complex<T> z = data_.vector_at(k);
      chirp_spectrum_.put(k, {z.re / scale, z.im / scale});
    }
  }

  T* free_;
  bool is_halved_;
  Index points_;  // Of the complex transform.
  Index padded_;
  Planes<T> data_, spare_;
  Planes<T> roots_, half_roots_, chirp_, chirp_spectrum_;
};

}  // namespace fourier

// Not inlined, so that a model's transforms share their code whatever their sizes.
template <class T>
[[gnu::noinline]] void transform_rows(const Call& call, Index task, const T* signal, T* spectrum,
                                      const FftSizes& sizes) {
  fourier::Transform<T> transform(call, sizes);
  const Index frequencies = sizes.parts == 1 ? sizes.length / 2 + 1 : sizes.length;
  const Index group = least(sizes.group, lanes);
  const Index end = least((task + 1) * sizes.rows_per_task, sizes.rows);
  for (Index row = task * sizes.rows_per_task; row < end; row += group) {
    transform.run(sizes, least(group, end - row), signal + row * sizes.parts * sizes.length,
                  spectrum + row * 2 * frequencies, frequencies);
  }
}

}  // namespace wootz::kernels
