"""The cases of every op, as Ascend C that g++ has compiled against the host model."""

import pytest

from support.chips import on_both_archs, on_host_model, scheduled
from support.ops.case import batches
from support.ops.kernel_cases import KERNEL_CASES
from support.ops.tile_cases import TILE_CASES


@on_both_archs
@pytest.mark.parametrize("cases", batches([*KERNEL_CASES, *TILE_CASES]), ids=lambda cases: f"from {cases[0]}")
def test_cases(cases, arch):
    kernels = on_host_model([scheduled(case.source(), arch) for case in cases], arch)
    for case, kernel in zip(cases, kernels, strict=True):
        arguments = case.arguments()
        kernel(*arguments)
        case.check(arguments, on_chip=True)
