"""One function, its inputs, and what it should give."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

BLANK = 77
_random = np.random.default_rng(0)


class Case(NamedTuple):
    """Arrays for the results follow the inputs, also where the function takes them as memrefs."""

    text: str
    inputs: list
    formula: Callable
    tolerance: float = 0

    def expected(self):
        with np.errstate(all="ignore"):
            wanted = self.formula(*self.fresh_inputs())
        return [np.asarray(each) for each in (wanted if isinstance(wanted, tuple) else [wanted])]

    def fresh_inputs(self):
        return [each.copy() if isinstance(each, np.ndarray) else each for each in self.inputs]

    def results_of(self, kernel):
        inputs, outputs = self.fresh_inputs(), [np.full(each.shape, BLANK, each.dtype) for each in self.expected()]
        kernel(*inputs, *outputs)
        for after, before in zip(inputs, self.inputs, strict=True):
            np.testing.assert_array_equal(after, before, "an input has changed")
        return outputs

    def compare(self, found, expected):
        """Without a tolerance, zeros have to have the same signs too."""
        for got, want in zip(found, expected, strict=True):
            np.testing.assert_allclose(got.astype("f8"), want.astype("f8"), rtol=self.tolerance, atol=self.tolerance)
            if not self.tolerance:
                np.testing.assert_array_equal(np.signbit(got[got == 0]), np.signbit(want[got == 0]))


def whole(*shape, dtype="f4"):
    """Small whole numbers that are not 0, whose sums and products are exact in any order."""
    return (_random.integers(1, 5, shape) * _random.choice([-1, 1], shape)).astype(dtype)


def normal(*shape, dtype="f4"):
    return _random.standard_normal(shape).astype(dtype)


def drawn(values, *shape, dtype="f4"):
    return _random.choice(np.array(values, dtype), shape)
