"""Derives the constants of the vector math, or of the special functions, and prints them as a C++ header.

.venv/bin/python scripts/fit_coefficients.py | clang-format-22 \\
    > src/compiler/cpu/kernels/math/coefficients.hpp
.venv/bin/python scripts/fit_coefficients.py special | clang-format-22 \\
    > src/compiler/ops/special_coefficients.hpp
"""

import sys
from collections.abc import Callable, Iterable
from typing import Any

import mpmath as mp

Real = Any  # mpmath has no type annotations.
Function = Callable[[Real], Real]

F32, F64 = 24, 53  # Bits of precision.


def rounded(x: Real, bits: int) -> Real:
    with mp.workprec(bits):
        return +x


def split(x: Real, widths: Iterable[int]) -> list[Real]:
    """Parts of the given numbers of bits, whose sum is close to x."""
    parts: list[Real] = []
    for width in widths:
        parts.append(rounded(x - sum(parts), width))
    return parts


def minimax(xs: list[Real], ys: list[Real], weights: list[Real], powers: range) -> list[Real]:
    """Lawson's algorithm: least squares, repeated with more emphasis where the error is large."""
    columns = [[w * x**p for x, w in zip(xs, weights, strict=True)] for p in powers]
    goal = [w * y for y, w in zip(ys, weights, strict=True)]
    emphasis = [mp.mpf(1)] * len(xs)
    for _ in range(12):
        stressed = [[e * c for e, c in zip(emphasis, column, strict=True)] for column in columns]
        normal = mp.matrix([[mp.fdot(row, column) for column in columns] for row in stressed])
        solution = list(mp.lu_solve(normal, mp.matrix([mp.fdot(row, goal) for row in stressed])))
        errors = [mp.fdot(solution, row) - y for *row, y in zip(*columns, goal, strict=True)]
        emphasis = [e * abs(error) for e, error in zip(emphasis, errors, strict=True)]
        total = sum(emphasis)
        emphasis = [e / total for e in emphasis]
    return solution


def chebyshev_points(low: Real, high: Real) -> list[Real]:
    count = 64
    return [low + (high - low) * (1 + mp.cospi(mp.mpf(2 * i + 1) / (2 * count))) / 2 for i in range(count)]


def fit(f: Function, low: Real, high: Real, degree: int, bits: int, weight: Function) -> list[Real]:
    """The polynomial with the least weighted error. Each coefficient offsets the rounding of earlier ones."""
    xs = chebyshev_points(low, high)
    ys = [f(x) for x in xs]
    weights = [weight(x) for x in xs]
    coefficients = []
    for power in range(degree + 1):
        coefficients.append(rounded(minimax(xs, ys, weights, range(power, degree + 1))[0], bits))
        ys = [y - coefficients[-1] * x**power for x, y in zip(xs, ys, strict=True)]
    return coefficients


def literal(value: Any, bits: int) -> str:
    if isinstance(value, list):
        return "{" + ", ".join(literal(element, bits) for element in value) + "}"
    digits, exponent = float(value).hex().split("p")
    return f"{digits.rstrip('0').rstrip('.')}p{exponent}{'f' if bits == F32 else ''}"


def emit(name: str, value: Any, bits: int, meaning: str = "") -> None:
    if meaning:
        print(f"  // {meaning}")
    if not isinstance(value, list):
        value = rounded(mp.mpf(value), bits)
    print(f"  static constexpr {'f32' if bits == F32 else 'f64'} {name} = {literal(value, bits)};")


def exp_reach() -> Real:
    return mp.log(2) / 2 * mp.mpf("1.0001")


def log_reach() -> Real:
    """The largest s^2, for s = f / (2 + f)."""
    return (3 - mp.sqrt(8)) ** 2 * mp.mpf("1.0001")


def twice_atanh_over_s(square: Real) -> Real:
    return 2 * mp.atanh(mp.sqrt(square)) / mp.sqrt(square)


def emit_shared(bits: int, exp_degree: int, log_degree: int) -> None:
    emit("log2_e", 1 / mp.log(2), bits)
    emit("sqrt_half", mp.sqrt(0.5), bits)
    ln2 = split(mp.log(2), [bits - 11, bits])
    emit("ln2[]", ln2, bits, "The first part times any exponent is exact.")
    reach = exp_reach()
    exp = fit(lambda r: (mp.expm1(r) - r) / r**2, -reach, reach, exp_degree, bits, abs)
    emit("exp[]", exp, bits, "exp(r) = 1 + r + r^2 P(r)")
    log = fit(lambda z: (twice_atanh_over_s(z) - 2) / z, 0, log_reach(), log_degree, bits, abs)
    emit("log[]", log, bits, "2 atanh(s) = 2 s + s^3 P(s^2)")


def emit_erf_head(degree: int, bits: int) -> None:
    head = fit(lambda z: mp.erf(mp.sqrt(z)) / mp.sqrt(z) - 1, 0, 1, degree, bits, lambda _: 1)
    emit("erf_head[]", head, bits, "erf(x) = x + x P(x^2), up to 1")


def emit_rough(name: str, tail: Function, reach: float, degree: int, power: int) -> None:
    """For a function that rises from 0 to 1, and falls short of that by `tail`."""

    def root(x: Real) -> Real:
        return mp.root(tail(x), power)

    rest = fit(
        lambda x: (root(x) - 1) / x, 0, reach, degree - 1, F32, lambda x: x * max(root(x), 0.1) ** (power - 1)
    )
    emit(f"rough_{name}_reach", reach, F32)
    emit(f"rough_{name}[]", [1, *rest], F32, f"{name}(x) = 1 - P(x)^{power}, up to that reach")


def emit_f32() -> None:
    emit_shared(F32, exp_degree=4, log_degree=2)
    emit("log_smallest_normal", -126 * mp.log(2), F32)
    reach = exp_reach()
    quick = fit(lambda r: mp.expm1(r) / r, -reach, reach, 4, F32, lambda r: abs(r) / mp.exp(r))
    emit("quick_exp[]", [1, *quick], F32, "exp(r) = P(r)")
    emit_erf_head(5, F32)

    def root(d: Real) -> Real:
        return mp.root(mp.erfc(1 + d), 4)

    emit("erf_reach", 4.125, F32)
    tail = fit(root, 0, 3.125, 8, F32, lambda d: max(root(d), 0.02) ** 3)
    emit("erf_tail[]", tail, F32, "erf(x) = 1 - P(x - 1)^4, from 1 to erf_reach")

    rough = fit(lambda r: (2**r - 1) / r, -0.5, 0.5, 2, F32, lambda r: abs(r) / 2**r)
    emit("rough_exp2[]", [1, *rough], F32, "2^r = P(r)")
    emit_rough("erf", mp.erfc, reach=4, degree=5, power=8)
    emit_rough("tanh", lambda x: 1 - mp.tanh(x), reach=7, degree=4, power=16)


def emit_f64() -> None:
    emit_shared(F64, exp_degree=10, log_degree=6)
    emit("two_thirds[]", split(mp.mpf(2) / 3, [F64, F64]), F64)
    log = fit(
        lambda z: (twice_atanh_over_s(z) - 2 - z * 2 / 3) / z**2,
        0,
        log_reach(),
        7,
        F64,
        abs,
    )
    emit("extended_log[]", log, F64, "2 atanh(s) = 2 s + 2 s^3 / 3 + s^5 P(s^2)")

    emit_erf_head(11, F64)

    def gaussian(t: Real) -> Real:
        return mp.exp(-((3 * (1 + t) / (1 - t)) ** 2))

    tail = fit(
        lambda t: mp.erfc(3 * (1 + t) / (1 - t)) / gaussian(t),
        -0.5,
        mp.mpf(1) / 3,
        12,
        F64,
        gaussian,
    )
    emit(
        "erf_tail[]",
        tail,
        F64,
        "erf(x) = 1 - exp(-x^2) P((x - 3) / (x + 3)), from 1 to 6",
    )

    reach = (mp.pi / 4) ** 2 * mp.mpf("1.0001")
    sin = fit(lambda z: (mp.sinc(mp.sqrt(z)) - 1) / z, 0, reach, 5, F64, abs)
    emit("sin[]", sin, F64, "sin(r) = r + r^3 P(r^2)")
    cos = fit(lambda z: (mp.cos(mp.sqrt(z)) - 1) / z, 0, reach, 6, F64, abs)
    emit("cos[]", cos, F64, "cos(r) = 1 + r^2 P(r^2)")
    wide = fit(lambda z: (mp.sinc(mp.sqrt(z)) - 1) / z, 0, 4 * reach, 5, F64, abs)
    emit("sin_for_f32[]", wide, F64, "The same as sin, up to pi / 2 and with fewer bits")
    emit("two_over_pi", 2 / mp.pi, F64)
    emit("half_pi[]", split(mp.pi / 2, [33, 33, 33, F64]), F64)
    with mp.workprec(1500):
        words = [int(mp.ldexp(2 / mp.pi, 64 * i)) % 2**64 for i in range(20)]
    print("  // In fixed point. The first word of 2 / pi is its whole part.")
    print(f"  static constexpr u64 quarter_pi_bits = {int(mp.ldexp(mp.pi / 4, 64)):#x};")
    print(f"  static constexpr u64 two_over_pi_bits[] = {{{', '.join(f'{word:#018x}' for word in words)}}};")


def erfcx_excess(t: Real) -> Real:
    s = (t + 1) / 2
    x = 4 * s / (1 - s)
    return ((1 + 2 * x) * mp.erfc(x) * mp.exp(x * x) - 1) / s


def erfinv_ratio(w: Real) -> Real:
    """erfinv(y) / y, for w = -log(1 - y^2)."""
    y = mp.sqrt(-mp.expm1(-w))
    with mp.workprec(120):
        rest = mp.exp(-w) / (1 + y)
        return mp.findroot(lambda x: mp.log(mp.erfc(x) / rest), mp.sqrt(w)) / y


def erfinv_over_root(t: Real) -> Real:
    root = 6.25 / (t + 1.25)
    return erfinv_ratio(root**2 - 8) / root


def emit_special(
    name: str, f: Function, ends: tuple[Real, Real], degrees: dict[str, int], meaning: str
) -> None:
    xs = chebyshev_points(*ends)
    ys = [f(x) for x in xs]
    print(f"// {meaning}")
    for dtype, degree in degrees.items():
        coefficients = minimax(xs, ys, [1] * len(xs), range(degree + 1))
        print(f"inline constexpr double {name}_{dtype}[] = {literal(coefficients, F64)};")


def print_special() -> None:
    print("#pragma once\n")
    print("// Written by scripts/fit_coefficients.py. P is the polynomial with the coefficients below it.")
    print("// All are for float64 arithmetic. Those named f32 are just long enough for a float32 result.")
    print("namespace wootz::ops::coefficients {\n")
    meaning = "(1 + 2 x) erfcx(x) = 1 + s P(2 s - 1), for s = x / (x + 4)"
    emit_special("erfcx", erfcx_excess, (-1, 1), {"f32": 14, "f64": 23}, meaning)
    # The smallest float64 has w = 744.
    ends = (6.25 / mp.sqrt(745 + 8) - 1.25, 6.25 / mp.sqrt(8) - 1.25)
    meaning = "erfinv(y) = y r P(6.25 / r - 1.25), for r = sqrt(w + 8) and w = -log(1 - y^2)"
    emit_special("erfinv", erfinv_over_root, ends, {"f32": 31}, meaning)
    meaning = "erfinv(y) = y P(w / 8 - 1), up to w = 16"
    emit_special("central_erfinv", lambda t: erfinv_ratio(8 * (t + 1)), (-1, 1), {"f32": 23}, meaning)
    meaning = "lgamma(2 + z) = z P(z), from -1/2 to 1/2"
    emit_special("lgamma", lambda z: mp.loggamma(2 + z) / z, (-0.5, 0.5), {"f32": 11, "f64": 18}, meaning)
    meaning = "sinc(r) = 1 + r^2 P(r^2), from -1/2 to 1/2"
    emit_special("sinc", lambda z: (mp.sincpi(mp.sqrt(z)) - 1) / z, (0, 0.25), {"f32": 4, "f64": 7}, meaning)
    print("\n}  // namespace wootz::ops::coefficients")


def print_vector_math() -> None:
    print('#pragma once\n\n#include "compiler/cpu/kernels/vector/raw.hpp"\n')
    print("// Written by scripts/fit_coefficients.py. P is the polynomial with the coefficients below it.")
    print("namespace wootz::kernels::math {\n\ntemplate <class T>\nstruct Coefficients;\n")
    for name, emit_members in (("f32", emit_f32), ("f64", emit_f64)):
        print(f"template <>\nstruct Coefficients<{name}> {{")
        emit_members()
        print("};\n")
    print("}  // namespace wootz::kernels::math")


if __name__ == "__main__":
    mp.mp.prec = 400
    if sys.argv[1:] == ["special"]:
        print_special()
    else:
        print_vector_math()
