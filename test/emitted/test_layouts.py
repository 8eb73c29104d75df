"""Padding, triangles, interleaves and views of bytes, as Ascend C on the host model."""

import numpy as np

from support.chips import on_both_archs, on_host_model, scheduled
from support.layout_kernels import CASES, tile_text
from support.layouts import assert_identical


@on_both_archs
def test_values(arch):
    kernels = on_host_model([scheduled(tile_text(name, arch), arch) for name in CASES], arch)
    for kernel, (_, x, expected) in zip(kernels, CASES.values(), strict=True):
        kernel(x, found := np.ones(expected.shape, expected.dtype))
        assert_identical(found, expected)
