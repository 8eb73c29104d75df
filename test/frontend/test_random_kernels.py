"""Random kernels do what the same Python text does on NumPy. `test/fuzz_kernels.py` runs more of them."""

from dataclasses import replace

import numpy as np
import pytest

from support.ops.case import IS_EXHAUSTIVE
from support.random_kernels import eager
from support.random_kernels.shrinking import shrunk
from support.random_kernels.trials import Trial, Verdict
from support.targets import TARGETS

KERNELS_PER_TARGET = 100 if IS_EXHAUSTIVE else 8


@pytest.mark.parametrize("turn", range(len(TARGETS)), ids=list(map(str, TARGETS)))
def test_kernels_do_what_python_does_and_few_are_refused(turn):
    refused, compared = [], 0
    for seed in range(turn, KERNELS_PER_TARGET * len(TARGETS), len(TARGETS)):
        outcome = (trial := Trial.of(seed)).run([TARGETS[turn]])
        report = f"# seed {seed}: {outcome.reason}\n{trial}{outcome.detail}"
        assert outcome.verdict <= Verdict.REFUSED, report
        refused += [report] * (outcome.verdict is Verdict.REFUSED)
        compared += outcome.compared
    assert len(refused) <= 1 + KERNELS_PER_TARGET // 15, "\n\n".join(refused)
    assert compared >= KERNELS_PER_TARGET


def test_a_difference_is_found_and_cut_down(monkeypatch):
    monkeypatch.setattr(eager, "maximum", lambda a, b: a)
    text = "def kernel(x: Rows, y: Rows, z: Rows, out):\n    z[:] = x\n    y[:] = ptoc.maximum(x, y) + z\n"
    trial = replace(Trial.of(0), text=text, width=6, dtype=np.int32, sizes=(3,), arrays="abc")
    assert trial.run(TARGETS[1:2]).verdict is Verdict.WRONG
    assert shrunk(trial, TARGETS[1:2]).text.splitlines()[1:] == ["    y[:] = ptoc.maximum(x, y)"]
