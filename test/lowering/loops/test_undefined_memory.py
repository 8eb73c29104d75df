"""What a hand-written kernel reads from tile memory that it has not written."""

import numpy as np
import pytest

import ptoc
from support.tile_text import function


@pytest.mark.parametrize("target", ["cpu", "interp", "sim"])
@pytest.mark.parametrize("address", ["", "addr = %a64"], ids=["planned", "given"])
def test_it_is_all_ones_whatever_ran_before(address, target):
    body = f"""
      %t = pto.alloc_tile {address} : !T<4x8xi32>
      %top = pto.subview %t[%c0, %c0] sizes [4, 8] valid [%n, %c8] : !T<4x8xi32> -> !T<4x8xi32, valid=?x8>
      load %top, %x
      store %t, %y"""
    kernel = ptoc.compile(function("%x: !pto.ptr<i32>, %y: !pto.ptr<i32>, %n: index", body), target)
    x, y = np.arange(32, dtype=np.int32), np.zeros(32, np.int32)
    for rows in 4, 1, 0:
        kernel(x, y, rows)
        assert y.tolist() == [*range(8 * rows), *[-1] * (32 - 8 * rows)]
