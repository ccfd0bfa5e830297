"""Derives the constants of the maths library.

    python tools/derive_coefficients.py | clang-format-22 --assume-filename=src/lib/x.cpp > src/lib/coefficients.cpp

Each polynomial is the minimax fit, by Remez's exchange, with the fewest terms that keep its share of the function's
error under a budget. `src/lib/coefficients.h` says how each is used.
"""

import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import mpmath as mp  # type: ignore[import-untyped]

mp.mp.prec = 256

Real: TypeAlias = mp.mpf
GRID_POINTS = 400
EXCHANGES = 8
BUDGET = 0.3  # of the error of one rounding


@dataclass(frozen=True)
class Format:
    name: str
    width: int
    precision: int
    max_exponent: int


@dataclass(frozen=True)
class Fit:
    """A polynomial P for which `weight * (P - target)` is small on [low, high]."""

    name: str
    low: Real
    high: Real
    target: Callable[[Real], Real]
    weight: Callable[[Real], Real]


def odd_series(name: str, function: Callable[[Real], Real], limit: Real) -> Fit:
    """function(x) = x + x^3 P(x^2), by relative error."""

    def ratio(z: Real) -> Real:
        return function(mp.sqrt(z)) / mp.sqrt(z)

    return Fit(name, Real(0), limit**2, lambda z: (ratio(z) - 1) / z, lambda z: z / ratio(z))


def cosine_series(name: str, limit: Real) -> Fit:
    """cos(x) = 1 + x^2 P(x^2), by absolute error."""
    return Fit(name, Real(0), limit**2, lambda z: (mp.cos(mp.sqrt(z)) - 1) / z, lambda z: z)


def fits(fmt: Format) -> list[Fit]:
    slack = Real("1.01")  # A reduction's quotient is itself rounded, so the remainder can overshoot.
    half_ln2, root2 = slack * mp.ln2 / 2, mp.sqrt(2)
    atanh = odd_series("atanh", mp.atanh, (root2 - 1) / (root2 + 1))
    erf_saturates = Real(4 if fmt.width == 32 else 6)
    log = Fit("log", 1 / root2 - 1, root2 - 1, lambda f: (mp.log1p(f) - f) / f**2, lambda f: f**2 / abs(mp.log1p(f)))
    return [
        Fit("exp", -half_ln2, half_ln2, lambda r: (mp.expm1(r) - r) / r**2, lambda r: r**2 / abs(mp.expm1(r))),
        *([log] if fmt.width == 32 else []),
        atanh,
        # pow multiplies this error by the logarithm of its result.
        Fit(
            "atanh_tail",
            atanh.low,
            atanh.high,
            lambda z: (atanh.target(z) - Real(1) / 3) / z,
            lambda z: z**2 * fmt.max_exponent,
        ),
        odd_series("sin", mp.sin, slack * mp.pi / 4),
        cosine_series("cos", slack * mp.pi / 4),
        odd_series("wide_sin", mp.sin, slack * mp.pi / 2),
        cosine_series("wide_cos", slack * mp.pi / 2),
        odd_series("tan", mp.tan, slack * mp.pi / 4),
        odd_series("asin", mp.asin, Real("0.5")),
        odd_series("atan", mp.atan, Real(1)),
        odd_series("tanh", mp.tanh, Real("0.625")),
        Fit("erf", Real(0), Real(1), lambda z: mp.erf(mp.sqrt(z)) / mp.sqrt(z) - 1, lambda _: Real(1)),
        Fit("log_erfc", Real(0), erf_saturates - 1, lambda t: mp.log(mp.erfc(t + 1)), lambda t: mp.erfc(t + 1)),
    ]


def alternating_peaks(errors: Sequence[Real], count: int) -> list[int]:
    runs = itertools.groupby(range(len(errors)), key=lambda point: errors[point] > 0)
    peaks = [max(run, key=lambda point: abs(errors[point])) for _, run in runs]
    while len(peaks) > count:
        peaks.pop(0 if abs(errors[peaks[0]]) < abs(errors[peaks[-1]]) else -1)
    return peaks


def minimax(fit: Fit, budget: Real) -> tuple[list[Real], Real]:
    """The coefficients, constant term first, and their weighted error."""
    middle, radius = (fit.low + fit.high) / 2, (fit.high - fit.low) / 2
    grid = [middle - radius * mp.cospi((k + Real("0.5")) / GRID_POINTS) for k in range(GRID_POINTS)]
    targets, weights = [fit.target(x) for x in grid], [fit.weight(x) for x in grid]
    for terms in itertools.count(2):
        peaks = [(2 * k + 1) * GRID_POINTS // (2 * terms + 2) for k in range(terms + 1)]
        for _ in range(EXCHANGES):
            rows = [[grid[p] ** n for n in range(terms)] + [(-1) ** k / weights[p]] for k, p in enumerate(peaks)]
            *coefficients, level = mp.lu_solve(mp.matrix(rows), mp.matrix([targets[p] for p in peaks]))
            if abs(level) > budget:  # The level is a lower bound on the error of any fit with this many terms.
                break
            errors = [
                w * (mp.polyval(coefficients[::-1], x) - t) for x, t, w in zip(grid, targets, weights, strict=True)
            ]
            peaks = alternating_peaks(errors, terms + 1)
        else:
            return coefficients, max(abs(error) for error in errors)
    raise AssertionError("unreachable")


def rounded(value: Real, precision: int) -> Real:
    with mp.workprec(precision):
        return +value


def split(value: Real, precisions: Iterable[int]) -> list[Real]:
    """Pieces of those precisions whose sum is nearest the value."""
    pieces: list[Real] = []
    for precision in precisions:
        pieces.append(rounded(value - sum(pieces), precision))
    return pieces


def literals(values: Iterable[Real]) -> str:
    parts = (float(value).hex().split("p") for value in values)
    return "{" + ", ".join(f"{digits.rstrip('0').rstrip('.')}p{exponent}" for digits, exponent in parts) + "}"


def two_over_pi(fmt: Format) -> str:
    count = (fmt.max_exponent - fmt.precision - 2) // fmt.width + 4
    with mp.workprec(count * fmt.width + 64):
        bits = int(mp.ldexp(2 / mp.pi, count * fmt.width))
    words = (bits >> (fmt.width * k) & ((1 << fmt.width) - 1) for k in reversed(range(count)))
    return "{" + ", ".join(f"{word:#x}" for word in words) + "}"


def definition(fmt: Format) -> str:
    p = fmt.precision
    lines = [f"const Coefficients& {fmt.name}_coefficients() {{", "static const Coefficients table{"]
    for fit in fits(fmt):
        coefficients, error = minimax(fit, mp.ldexp(BUDGET, -p))
        lines.append(f"// Error 2^{float(mp.log(error, 2)):.1f}.")
        lines.append(f".{fit.name} = {literals(rounded(c, p) for c in coefficients)},")
    lines.append(f".ln2 = {literals(split(mp.ln2, [p - fmt.max_exponent.bit_length(), p]))},")
    lines.append(f".third = {literals(split(Real(1) / 3, [p, p]))},")
    lines.append(f".half_pi = {literals(split(mp.pi / 2, [p, p, p]))},")
    lines.append(f".two_over_pi = {two_over_pi(fmt)},")
    return "\n".join([*lines, "};", "return table;", "}\n"])


def main() -> None:
    print("// Written by tools/derive_coefficients.py.")
    print('#include "lib/coefficients.h"\n\nnamespace raddle::lib {\n')
    print(definition(Format("f32", 32, 24, 128)))
    print(definition(Format("f64", 64, 53, 1024)))
    print("}  // namespace raddle::lib")


if __name__ == "__main__":
    main()
