"""A column of a tile has room for more rows than the mask that is made of it."""

import numpy as np

import ptoc
from ptoc.dialects import pto
from support.chips import on_both_archs, scheduled


@ptoc.jit
def clamped(
    x: ptoc.Tensor([ptoc.DYNAMIC, 64]), scale: ptoc.Tensor([ptoc.DYNAMIC, 1]), out: ptoc.Tensor([ptoc.DYNAMIC, 64])
):
    for row in ptoc.loop(0, len(x), 8):
        factor = ptoc.cast(ptoc.view(scale, [8, 1], [row, 0]), ptoc.DT_FP32)
        ptoc.assemble(ptoc.view(x, [8, 64], [row, 0]) * ptoc.where(factor >= 0, factor, 1.0), [row, 0], out)


@on_both_archs
def test_no_window_passes_the_end_of_a_mask(arch):
    x, scale, out = np.ones((13, 64), np.float32), np.arange(-6, 7, dtype=np.float16)[:, None], np.zeros((13, 64), "f")
    clamped.on("sim", arch)(x, scale, out)
    np.testing.assert_array_equal(out, x * np.where(scale >= 0, scale, 1))
    module, _ = scheduled(clamped.emit(x, scale, out, to="tiles", arch=arch), arch)
    windows = [op for op in module.walk() if isinstance(op, pto.SubviewOp)]
    assert windows
    assert all(pto.tile_of(op.result).rows <= pto.tile_of(op.source).rows for op in windows)
