"""On a chip, products run on the cube core, and what surrounds them in its store or on the vector cores."""

import re

import pytest

import ptoc
from support.chips import ARCHS
from support.product_kernels import CASES


def stages_of(text):
    kinds = re.findall(r"func\.func .*", text)
    return "".join("m" if "pto.group_stage" in line else "c" if "kind<cube>" in line else "v" for line in kinds)


@pytest.mark.parametrize(("name", "arch"), [(name, arch) for name in CASES for arch in ARCHS])
def test_values_and_stages(name, arch):
    kernel, calls = ptoc.jit(CASES[name].function), CASES[name].calls()
    for call in calls:
        call.check(kernel.on("sim", arch))
    assert stages_of(kernel.emit(*calls[0].arguments, to="tiles", arch=arch)) == CASES[name].stages
