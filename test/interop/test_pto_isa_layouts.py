"""Padding, triangles, interleaves and views of bytes, as PTO-ISA on the vendor's CPU simulator."""

import numpy as np
from interop.isa_host import SIMULATOR, IsaKernel, build

from ptoc.embedding import parse
from support.chips import on_both_archs
from support.layout_kernels import CASES, tile_text
from support.layouts import assert_identical


@on_both_archs
def test_values(arch):
    kernels = {name: IsaKernel(parse(tile_text(name, arch)), arch) for name in CASES}
    build(kernels, SIMULATOR[arch])
    for kernel, (_, x, expected) in zip(kernels.values(), CASES.values(), strict=True):
        kernel(x, found := np.ones(expected.shape, expected.dtype), blocks=2)
        assert_identical(found, expected)
