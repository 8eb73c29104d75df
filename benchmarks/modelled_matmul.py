"""How well generated f16 products use a chip, by the simulator's cost model. No chip was measured."""

import sys
from contextlib import nullcontext
from typing import NamedTuple
from unittest.mock import patch

import numpy as np

import ptoc
from ptoc.runtime.simulator.core import Work


class Product(NamedTuple):
    arch: str
    m: int
    k: int
    n: int
    pipe: str
    least_busy: float


PRODUCTS = (
    Product("a3", 16, 4096, 4096, "MTE2", 0.9),
    Product("a5", 16, 4096, 4096, "MTE2", 0.9),
    Product("a3", 1536, 1536, 1536, "M", 0.5),
    Product("a3", 8192, 8192, 8192, "M", 0.8),
    Product("a5", 8192, 8192, 8192, "M", 0.95),
)
MOST_COMPUTED = 1 << 32
"""Of a product with more terms, only the time is simulated. Values have no effect on it."""


@ptoc.jit
def product(a, b, out):
    out[:] = a @ b


def without_values():
    start = Work.__init__
    return patch.object(Work, "__init__", lambda work, op, _, *rest: start(work, op, lambda: None, *rest))


def measure(arch: str, m: int, k: int, n: int, pipe: str, least_busy: float) -> bool:
    """Prints a row of the table, and gives whether it meets its goal."""
    a, b, out = (np.ones(shape, np.float16) for shape in ((m, k), (k, n), (m, n)))
    is_computed = m * k * n <= MOST_COMPUTED
    with nullcontext() if is_computed else without_values():
        profile = product.on("sim", arch=arch).profile(a, b, out)
    if is_computed:
        np.testing.assert_array_equal(out, k)
    busy = profile.utilisation(pipe)
    cells = f"{m} x {k} x {n}", arch, f"{profile.microseconds:,.0f} us", f"{pipe} {busy:.1%}"
    print(f"| {' | '.join(cells)} |{'' if busy > least_busy else ' misses its goal'}", flush=True)
    return busy > least_busy


def main() -> int:
    print("| m x k x n | Arch | Modelled time | Busy |")
    print("|---|---|--:|---|")
    results = [measure(*each) for each in PRODUCTS]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
