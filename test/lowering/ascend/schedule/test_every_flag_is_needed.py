"""Deletes each inserted flag of the example kernels in turn. The simulator has to notice every time."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from xdsl.rewriter import Rewriter

import ptoc
from support.chips import on_both_archs, scheduled, simulated
from support.flags import flag_pairs

EXAMPLES = Path(__file__).parents[4] / "examples"
KERNELS = ("gelu", "swiglu", "softmax", "layer_norm", "rms_norm", "rope", "adam", "quantise")


@on_both_archs
@pytest.mark.usefixtures("slow_waits")
@pytest.mark.parametrize("name", KERNELS)
def test_deleting_a_flag_is_a_race(name, arch):
    example = runpy.run_path(str(EXAMPLES / f"{name}.py"))

    def inputs():
        """The rotation has a nest of loops, and needs enough tokens for the outer one to repeat."""
        return [np.concatenate([x] * 5) if name == "rope" else x for x in example["inputs"]()]

    module, entry = scheduled(example[name].emit(*inputs(), to="tensor"), arch)
    simulated(module, entry, arch)(*inputs(), blocks=1)
    count = len(flag_pairs(module))
    assert count >= 4
    for index in range(count):
        mutant = module.clone()
        for op in flag_pairs(mutant)[index]:
            Rewriter.erase_op(op)
        with pytest.raises(ptoc.HazardError, match=r"race on bytes|may be set twice"):
            simulated(mutant, entry, arch)(*inputs(), blocks=1)
