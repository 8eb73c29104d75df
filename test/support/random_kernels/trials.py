"""Runs a random kernel with ptoc and eagerly, and compares what the two leave in the arrays."""

import runpy
import tempfile
import traceback
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

import numpy as np

import ptoc
from support.kernels import integers
from support.random_kernels import eager, elements, layouts, lookups, orders, products, statements  # noqa: F401
from support.random_kernels.writer import Writer


class Verdict(IntEnum):
    """From best to worst. A call that is refused where NumPy raises is right."""

    RIGHT = 0
    REFUSED = 1
    WRONG = 2
    TRACEBACK = 3


class Outcome(NamedTuple):
    verdict: Verdict
    reason: str = ""
    detail: str = ""
    compared: int = 0
    """How many calls gave values, and the right ones."""


@dataclass(frozen=True)
class Trial:
    text: str
    width: int
    dtype: type
    is_dynamic: bool
    sizes: tuple[int, ...]
    arrays: str
    """Which array each of `x`, `y` and `z` is: "aab" passes one as both `x` and `y`."""
    reads_numbers: bool = False
    """Then a fault may come to light only while the kernel runs, and has written."""

    @staticmethod
    def of(seed):
        w = Writer(seed)
        text, is_dynamic = statements.kernel(w), w.chance(0.75)
        sizes = w.random.sample([w.choice(4, 5), w.choice(2, 3, 8), 1, 0], 4) if is_dynamic else [w.choice(1, 4, 5, 7)]
        arrays = w.choice(*["abc"] * 12, "aab", "aab", "aba", "abb", "aaa")
        dtype = np.int32 if w.reads_numbers else w.choice(np.int32, np.float32)
        return Trial(text, w.width, dtype, is_dynamic, tuple(sizes), arrays, w.reads_numbers)

    def __str__(self):
        rows = f"{'DYNAMIC' if self.is_dynamic else 'static'} n in {self.sizes}"
        return f"# W = {self.width}, T = {np.dtype(self.dtype)}, {rows}, arrays {self.arrays}\n{self.text}"

    def run(self, targets):
        """The worst outcome of all sizes on all `targets`."""
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "kernel.py")).write_text(self.text)
            rows = ptoc.Tensor([ptoc.DYNAMIC if self.is_dynamic else ptoc.STATIC, self.width])
            element = ptoc.DT_INT32 if self.dtype is np.int32 else ptoc.DT_FP32
            reference = runpy.run_path(str(path), {"ptoc": eager, "Rows": None, "W": self.width, "T": self.dtype})
            compiled = runpy.run_path(str(path), {"ptoc": ptoc, "Rows": rows, "W": self.width, "T": element})
            kernel, outcomes = ptoc.jit(compiled["kernel"]), [Outcome(Verdict.RIGHT)]
            for n in self.sizes:
                try:
                    reference["kernel"](*map(eager.Tensor, want := self._arguments(n)))
                except eager.InexactError:
                    continue
                except (IndexError, ValueError, ZeroDivisionError) as error:
                    want = error
                for target in targets:
                    outcome = self._call(kernel.on(target.name, target.arch), n, want)
                    outcomes.append(outcome._replace(detail=f"on {target} with n = {n}: {outcome.detail}"))
        worst = max(outcomes, key=lambda outcome: outcome.verdict)
        return worst._replace(compared=sum(outcome.compared for outcome in outcomes))

    def _arguments(self, n):
        arrays = {name: integers(n, self.width, dtype=self.dtype, seed=ord(name)) for name in self.arrays}
        return [*map(arrays.get, self.arrays), np.full((statements.RESULT_ROWS, self.width), 77, self.dtype)]

    def _call(self, kernel, n, want):
        """`want` is what the arguments should hold afterwards, or what NumPy raised."""
        got = self._arguments(n)
        try:
            kernel(*got)
        except ptoc.PtoError as error:
            if isinstance(error, ptoc.HazardError):
                return Outcome(Verdict.WRONG, "a hazard", str(error))
            if not self.reads_numbers and not all(map(np.array_equal, got, self._arguments(n))):
                return Outcome(Verdict.WRONG, "refused after a write", str(error))
            return Outcome(Verdict.RIGHT if isinstance(want, Exception) else Verdict.REFUSED, error.message, str(error))
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            return Outcome(Verdict.TRACEBACK, f"{type(error).__name__} in {place.name}", traceback.format_exc(-6))
        if isinstance(want, Exception):
            return Outcome(Verdict.WRONG, f"accepted in spite of NumPy's {type(want).__name__}", str(want))
        for name, a, b in zip(("x", "y", "z", "out"), got, want, strict=True):
            if len(places := np.argwhere(a != b)):
                at = tuple(places[0].tolist())
                return Outcome(Verdict.WRONG, "a wrong value", f"{name}{list(at)} is {a[at]}, expected {b[at]}")
        return Outcome(Verdict.RIGHT, compared=1)
