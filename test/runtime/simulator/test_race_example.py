"""examples/race.pto does what its comments say."""

import re
from pathlib import Path

import numpy as np
import pytest

import ptoc
from support.targets import on_every_target

RACE = Path(__file__).parents[3] / "examples" / "race.pto"
X = np.linspace(-3, 3, 32 * 64, dtype=np.float32)


@pytest.mark.parametrize("arch", ["a3", "a5"])
def test_the_simulator_points_at_both_ops(arch):
    with pytest.raises(ptoc.HazardError, match=r"race on bytes \d+\.\.\d+ of tile memory") as raised:
        ptoc.compile(RACE, "sim", arch)(X, X.copy())
    lines = RACE.read_text().split("\n")
    assert "pto.tload" in lines[raised.value.location.line - 1]
    assert "pto.texp" in lines[raised.value.notes[0].location.line - 1]


@on_every_target
@pytest.mark.parametrize("deleted", [r"// mend: ", r"pto\.\w+_flag.*"], ids=["mended", "without flags"])
def test_either_remedy_gives_the_right_values(deleted, target):
    ptoc.compile(re.sub(deleted, "", RACE.read_text()), target.name, target.arch)(X, y := np.zeros_like(X))
    np.testing.assert_allclose(y, np.exp(X.astype(float)), rtol=2e-7)
