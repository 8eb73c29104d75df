"""Counts, gathers, scatters and transposes as PTO-ISA: NumPy's bits on the vendor's simulator, and no assertion in the
vendor's device code."""

from itertools import islice

import pytest
from interop.isa_host import DEVICE_CODE, SIMULATOR, IsaKernel, build

from ptoc.embedding import parse
from support.rearranging_cases import cases


@pytest.mark.parametrize(("arch", "flags"), [*SIMULATOR.items(), ("a3", DEVICE_CODE)], ids=["a3", "a5", "device code"])
def test_one_case_of_each_kind(arch, flags):
    chosen = {case.name: case for case in islice(cases(), 26)}  # f32, and f16 with valid shapes from run time
    kernels = {name: IsaKernel(parse(case.text), arch) for name, case in chosen.items()}
    build(kernels, flags)
    for name, case in chosen.items():
        (case.run if flags is DEVICE_CODE else case.check)(kernels[name])
