"""The shorter formulas for half results, as Ascend C. The host model's plain division on A5 is 1 ULP off."""

import pytest

import ptoc
from support import half_kernels
from support.chips import on_both_archs, on_host_model, scheduled


@on_both_archs
@pytest.mark.parametrize("dtype", half_kernels.HALVES)
def test_every_half_is_within_one_ulp(dtype, arch):
    x, out = half_kernels.arguments_of(dtype)
    texts = (ptoc.jit(function).emit(x, out, to="tiles", arch=arch) for function in half_kernels.SCALES)
    kernels = on_host_model([scheduled(text, arch) for text in texts], arch)
    for kernel, scale in zip(kernels, half_kernels.SCALES.values(), strict=True):
        kernel(x, out)
        half_kernels.assert_within_one_ulp(x, out, scale)
