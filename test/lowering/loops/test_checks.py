"""A kernel that would leave its memory stops with an error at its line, and touches nothing outside."""

import numpy as np
import pytest

import ptoc
from support.tile_text import compiled, function, on_cpu_and_interp

pytestmark = on_cpu_and_interp
TILE = "%t = pto.alloc_tile : !T<4x8xf32>\nload %t, %x\n"
STRIDED = """
  %g = pto.make_tensor_view %y, shape = [%c4, %c8], strides = [%n, %c1] : !pto.tensor_view<?x?xf32>
  %w = pto.partition_view %g, offsets = [%c0, %c0], sizes = [%c4, %c8]
    : <?x?xf32> -> !pto.partition_tensor_view<4x8xf32>
  // %w: !pto.partition_tensor_view<4x8xf32>
  tstore %t -> %w"""
GET = "%v = pto.tgetval ins(%t, %n : !T<4x8xf32>, index) outs : f32\npto.store_scalar %v, %y[%c0] : <f32>, f32"
LOAD = "%v = pto.load_scalar %x[%n] : <f32> -> f32\npto.store_scalar %v, %y[%c0] : <f32>, f32"
SUBVIEW = "%s = pto.subview %t[%n, %c0] sizes [2, 8] : !T<4x8xf32> -> !T<2x8xf32>\ntneg %s -> %s"
ADDRESSED = "%at = arith.index_cast %n : index to i64\n%u = pto.alloc_tile addr = %at : !T<4x8xf32>\nload %u, %x"
HUGE = [2**61, 2**62, 2**63 - 1, -(2**63)]


@pytest.mark.parametrize(
    ("body", "good", "bad", "message"),
    [
        ("load %t, %x at %n", 32, [33, -1, *HUGE], "'pto.tload' reaches outside the array passed for 'x'"),
        ("store %t, %y at %n", 32, [33, -1, *HUGE], "'pto.tstore' reaches outside the array passed for 'y'"),
        (STRIDED, 18, [19, -1, 2**64 // 3 + 1, *HUGE], "'pto.tstore' reaches outside"),
        (LOAD, 63, [64, -1, *HUGE], "'pto.load_scalar' reaches outside the array passed for 'x'"),
        ("%v = arith.constant 1.0 : f32\npto.store_scalar %v, %y[%n] : <f32>, f32", 63, [64, -1], "'pto.store_scalar'"),
        (GET, 31, [32, -1, *HUGE], "'pto.tgetval' reaches outside its tile's memory"),
        (SUBVIEW, 2, [3, -1], "'pto.tneg' reaches outside its tile's memory"),
        (ADDRESSED, 1024, [-32, 1 << 40], "'pto.tload' reaches outside its tile's memory"),
        (ADDRESSED, 0, [2], "misaligned address"),
        ("%u = pto.alloc_tile valid_row = %n : !T<4x8xf32, valid=?x8>\nstore %u, %y", 0, [5, -1], "0 to 4 valid rows"),
        ("scf.for %i = %c0 to %c8 step %n {\nstore %t, %y\n}", 3, [0, -1], "'scf.for' needs a positive step"),
        ("scf.for %i = %c0 to %n step %c32 {\nstore %t, %y at %i\n}", 64, [65, 2**62], "'pto.tstore' reaches outside"),
    ],
)
def test_a_stray_access_is_an_error(target, body, good, bad, message):
    kernel = compiled(function("%x: !pto.ptr<f32>, %y: !pto.ptr<f32>, %n: index", TILE + body), target)
    x, memory = np.ones(64, np.float32), np.zeros(192, np.float32)
    for n in bad:
        kernel(x, memory[64:128], good)
        with pytest.raises(ptoc.PtoError, match=rf"<input>:\d+:\d+: error: .*{message}.*\n.*\n *\^"):
            kernel(x, memory[64:128], n)
    assert not memory[:64].any()
    assert not memory[128:].any()


def test_an_array_that_is_too_short_is_an_error(target):
    kernel = compiled(function("%x: !pto.ptr<f32>", TILE), target)
    kernel(np.ones(32, np.float32))
    for size in 31, 0:
        with pytest.raises(ptoc.PtoError, match="reaches outside the array passed for 'x'"):
            kernel(np.ones(size, np.float32))
