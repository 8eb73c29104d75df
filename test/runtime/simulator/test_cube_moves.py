"""A move from acc to mat writes whole boxes on a chip, so the simulator must not keep what the rest of them held."""

import numpy as np
import pytest

import ptoc

NZ = "blayout=col_major, slayout=row_major"
KERNEL = f"""
!m = !pto.tile_buf<mat, 16x16xf16, {NZ}>
!part = !pto.tile_buf<mat, 16x16xf16, valid=ROWSx16, {NZ}>
!l = !pto.tile_buf<left, 16x16xf16, slayout=row_major>
!r = !pto.tile_buf<right, 16x16xf16, slayout=col_major>
!c = !pto.tile_buf<acc, 16x16xf32, {NZ}, fractal=1024>
!top = !pto.tile_buf<acc, 16x16xf32, valid=ROWSx16, {NZ}, fractal=1024>
!g = !pto.tensor_view<16x16xf16>
!w = !pto.partition_tensor_view<16x16xf16>
func.func @twice(%x: !pto.ptr<f16>) attributes {{pto.kernel_kind = #pto.kernel_kind<cube>}} {{
  %at = arith.constant 0 : i64
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c16 = arith.constant 16 : index
  %g = pto.make_tensor_view %x, shape = [%c16, %c16], strides = [%c16, %c1] : !g
  %w = pto.partition_view %g, offsets = [%c0, %c0], sizes = [%c16, %c16] : !g -> !w
  %m = pto.alloc_tile addr = %at : !m
  %part = pto.alloc_tile addr = %at : !part
  %l = pto.alloc_tile addr = %at : !l
  %r = pto.alloc_tile addr = %at : !r
  %c = pto.alloc_tile addr = %at : !c
  %top = pto.alloc_tile addr = %at : !top
  pto.tload ins(%w : !w) outs(%m : !m)
  pto.tmov ins(%m : !m) outs(%l : !l)
  pto.tmov ins(%m : !m) outs(%r : !r)
  pto.tmatmul ins(%l, %r : !l, !r) outs(%c : !c)
  pto.tmov ins(%top : !top) outs(%part : !part)
  pto.tmov ins(%m : !m) outs(%l : !l)
  pto.tmatmul ins(%l, %r : !l, !r) outs(%c : !c)
  pto.tstore ins(%c : !c) outs(%w : !w)
  return
}}"""


def run(rows):
    x = np.ones((16, 16), np.float16)
    ptoc.compile(KERNEL.replace("ROWS", str(rows)), "sim", strict=True)(x)
    return x


def test_the_rest_of_a_box_is_undefined_after_a_ragged_move():
    assert (run(16) == 256).all()
    with pytest.raises(ptoc.PtoError, match=r"undefined value, from element \(10, 0\)"):
        run(10)
