"""Fits the polynomials of the elementwise formulas and prints dialects/elements/coefficients.py.

Each fit is minimax (Lawson's iteration) under a weight that turns its error into the relative error of the function
that uses it. Coefficients are rounded to f32 from the lowest up, and the rest refitted to absorb each rounding.
"""

import math
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

erf, erfc = np.vectorize(math.erf), np.vectorize(math.erfc)


@dataclass(frozen=True)
class Problem:
    name: str
    meaning: str
    terms: int
    variable: np.ndarray
    target: np.ndarray
    weight: np.ndarray


def chebyshev_nodes(low: float, high: float, count: int = 400) -> np.ndarray:
    return (low + high) / 2 + (high - low) / 2 * np.cos(np.pi * (np.arange(count) + 0.5) / count)


def odd_series(name: str, function: np.ufunc, limit: float, terms: int) -> Problem:
    x = chebyshev_nodes(0, limit)
    meaning = f"{name.lower()}(x) = x + x^3 P(x^2) for |x| <= {limit}"
    return Problem(name, meaning, terms, x * x, (function(x) - x) / x**3, x**3 / function(x))


def problems() -> Iterator[Problem]:
    for name, limit, terms in (("EXP_REDUCED", 0.35, 5), ("EXPM1", 0.7, 7)):
        x = chebyshev_nodes(-limit, limit)
        meaning = f"exp(x) = 1 + x + x^2 P(x) for |x| <= {limit}"
        yield Problem(name, meaning, terms, x, (np.expm1(x) - x) / x**2, abs(x**2 / np.expm1(x)))
    yield odd_series("SINH", np.sinh, 1, 4)
    yield odd_series("ASIN", np.arcsin, 0.5, 5)
    yield odd_series("ATAN", np.arctan, 1, 9)

    x = chebyshev_nodes(0, 1)
    yield Problem("ERF_NEAR", "erf(x) = x + x P(x^2) for |x| <= 1", 6, x * x, erf(x) / x - 1, x / erf(x))
    x = chebyshev_nodes(1, 4)
    root = erfc(x) ** 0.25
    yield Problem("ERF_FAR", "erf(x) = 1 - P(x - 1)^4 for 1 <= x <= 4", 8, x - 1, root, 4 * root**3 + 1e-3)

    w = chebyshev_nodes(1.5 / 12, 1)
    x = 1.5 / w - 1.5
    meaning = "erfc(x) = w exp(P(w - 1/2) - x^2), where w = 1.5 / (x + 1.5), for 0 <= x <= 10.5"
    yield Problem("ERFC", meaning, 11, w - 0.5, np.log(erfc(x) / w) + x * x, np.ones_like(w))

    x = chebyshev_nodes(0, 6)
    tail = erfc(x / math.sqrt(2)) / 2
    weight = x * (1 - tail) * np.minimum(x * tail * 2**13, 1)  # an f16 has fewer digits below 2^-13
    meaning = "gelu(x) = x / (1 + exp(x P(x^2))) for an f16 result and |x| <= 6"
    yield Problem("GELU_F16", meaning, 6, x * x, np.log(tail / (1 - tail)) / x, weight)
    x = chebyshev_nodes(0, 14.5)
    meaning = "gelu(-x) = -x exp(P(x))^2 for 0 <= x <= 14.5"
    for name, terms in ("GELU_HALF", 10), ("GELU_BF16", 8):
        yield Problem(name, meaning, terms, x, np.log(erfc(x / math.sqrt(2)) / 2) / 2, np.full_like(x, 2))


def minimax(matrix: np.ndarray, target: np.ndarray) -> np.ndarray:
    scale = abs(matrix).max(axis=0)
    emphasis, solution = np.ones_like(target), np.zeros_like(scale)
    for _ in range(60):
        root = np.sqrt(emphasis)
        solution = np.linalg.lstsq(matrix / scale * root[:, None], target * root)[0] / scale
        emphasis *= abs(matrix @ solution - target) + 1e-30
        emphasis /= emphasis.sum()
    return solution


def fit(matrix: np.ndarray, target: np.ndarray) -> tuple[list[np.float32], float]:
    """A coefficient for each column, and the greatest error that is left."""
    coefficients = []
    for term in range(matrix.shape[1]):
        coefficients.append(np.float32(minimax(matrix[:, term:], target)[0]))
        target = target - matrix[:, term] * float(coefficients[-1])
    return coefficients, float(abs(target).max())


def fit_gelu(terms: int = 4) -> tuple[list[np.float32], list[np.float32], float]:
    """P and Q. Multiplied by 1 + x Q(x) the problem is linear, and each round weighs it by the last round's Q."""
    x = chebyshev_nodes(0, 1) ** 2 * 14.5
    whole = 2 / (erfc(x / math.sqrt(2)) * np.exp(x * x / 2))
    quotient = whole - float(np.float32(math.sqrt(2 * math.pi))) * x
    powers = np.vander(x, terms + 1, increasing=True)[:, 1:]
    matrix = np.stack([powers, -quotient[:, None] * powers], -1).reshape(len(x), -1)
    weight = 1 / whole
    for _ in range(8):
        weight = 1 / (whole * (1 + powers @ minimax(matrix * weight[:, None], (quotient - 2) * weight)[1::2]))
    coefficients, error = fit(matrix * weight[:, None], (quotient - 2) * weight)
    return coefficients[::2], coefficients[1::2], error


def fit_odd_ratio(function: np.ufunc, limit: float, terms: int) -> tuple[list[np.float32], list[np.float32], float]:
    """P, of so many terms, and Q, of three."""
    x = chebyshev_nodes(0, limit)
    ratio, powers = function(x) / x, np.vander(x * x, 4, increasing=True)
    matrix, weight = np.hstack([powers[:, :terms], -ratio[:, None] * powers[:, 1:]]), 1 / ratio
    for _ in range(8):
        weight = 1 / (ratio * (1 + powers[:, 1:] @ minimax(matrix * weight[:, None], ratio * weight)[terms:]))
    coefficients, error = fit(matrix * weight[:, None], ratio * weight)
    return coefficients[:terms], coefficients[terms:], error


def print_constants(meaning: str, error: float, **polynomials: list[np.float32]) -> None:
    print(f"\n# {meaning}; relative error {error:.1e}.")
    for name, coefficients in polynomials.items():
        numbers = textwrap.indent(textwrap.fill(" ".join(f"{c!s}," for c in coefficients), 116), "    ")
        print(f"{name} = (\n{numbers}\n)")


def main() -> None:
    print('"""Polynomial coefficients, lowest first. Generated by benchmarks/fit_polynomials.py."""\n\n# fmt: off')
    for problem in problems():
        matrix = np.vander(problem.variable, problem.terms, increasing=True) * problem.weight[:, None]
        coefficients, error = fit(matrix, problem.target * problem.weight)
        print_constants(problem.meaning, error, **{problem.name: coefficients})
    p, q, error = fit_gelu()
    meaning = "gelu(-x) = -w exp(-x^2 / 2) / (w sqrt(2 pi) + x P(x) + 2), where w = x + x^2 Q(x),\n# for 0 <= x <= 14.5"
    print_constants(meaning, error, GELU_P=p, GELU_Q=q)
    for name, function, limit, terms in (("TANH", np.tanh, 6.5, 3), ("ERF", erf, 3.25, 4)):
        p, q, error = fit_odd_ratio(function, limit, terms)
        meaning = f"{name.lower()}(x) = x P(x^2) / (1 + x^2 Q(x^2)) for |x| <= {limit}"
        print_constants(meaning, error, **{f"{name}_HALF_P": p, f"{name}_HALF_Q": q})


if __name__ == "__main__":
    main()
