"""The shorter formulas that some functions have for f16, on every f16 there is."""

import numpy as np
import pytest

import ptoc
from ptoc.dialects.elements import FUNCTIONS
from ptoc.dialects.elements.expr import Function
from support.ops.comparison import mismatch
from support.ops.records import RECORDS
from support.targets import on_every_target

NAMES = [name for name, each in FUNCTIONS.items() if type(each).formula_for_f16 is not Function.formula_for_f16]


@on_every_target
@pytest.mark.parametrize("name", NAMES)
def test_every_operand(name, target):
    @ptoc.jit
    def kernel(x, out):
        out[:] = getattr(ptoc, name)(x)

    x = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    out = np.empty_like(x)
    target.run(kernel, x, out)
    assert mismatch(RECORDS[name], [x], out, RECORDS[name].on_tensors(x), on_chip=target.is_chip) is None
