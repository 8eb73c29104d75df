"""Constants are rounded without NumPy, and must come out as NumPy's would."""

import subprocess
import sys

import numpy as np
import pytest

from ptoc.dialects.elements.types import FLOATS, INTEGERS


@pytest.mark.parametrize("element", sorted(FLOATS, key=str), ids=str)
def test_floats_round_as_numpy_does(element):
    random = np.random.default_rng(0)
    ties = (np.arange(1, 0x7F80, 7, dtype=np.uint32) << 16 | 0x8000).view(np.float32)
    edges = [0.0, -0.0, np.inf, -np.inf, np.nan, 65519.9, 65520.0, 2049.0, 1e300, -1e300, 3.4028235677973366e38]
    values = np.concatenate([edges, ties, random.standard_normal(2000) * 2.0 ** random.integers(-160, 130, 2000)])
    with np.errstate(over="ignore"):
        expected = values.astype(element.numpy)
    assert [element.encoded(value) for value in values] == expected.view(f"u{element.size}").tolist()
    np.testing.assert_array_equal([element.nearest(value) for value in values], expected.astype(np.float64))


@pytest.mark.parametrize("element", sorted(INTEGERS, key=str), ids=str)
def test_integers_wrap(element):
    values = [0, -1, 127, 128, 255, 256, -129, 2**31, -(2**63), 2**63 - 1]
    assert [element.nearest(value) for value in values] == np.array(values).astype(element.numpy).tolist()


def test_pto_opt_starts_without_numpy():
    check = "import sys, ptoc.tools.opt_driver, ptoc.lowering.ascend.emit_ascendc; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
