"""Which placements conflict, by the vendor's bank-conflict sample, and that the planner avoids them."""

import numpy as np
import pytest

import ptoc
from ptoc.dialects.pto import Arch
from ptoc.dialects.pto.banks import Stream
from ptoc.dialects.pto.chips import chip_of
from support.tile_text import function


@pytest.mark.parametrize(
    ("first", "second", "dst", "share"),
    [
        (Stream(0), 0x10100, 0x20000, 0),
        (Stream(0), 0x4000, 0x10000, 1),
        (Stream(0), 0x10000, 0x14100, 1),
        (Stream(0), 0x10100, 0x4000, 0),
        (Stream(0), 0x10100, 0x4020, 1),
        (Stream(0), 0x10100, 0x10100, 0),
        (Stream(0, stride=1, width=1), 0x10100, 0x10100, 0.5),
        (Stream(0, stride=8, width=1), 0x10100, 0x10100, 0),
    ],
)
def test_the_samples_eight_placements(first, second, dst, share):
    assert chip_of(Arch.A3).rates.banks.conflicts(Stream(dst), [first, Stream(second)], 32) == share


@pytest.mark.parametrize("length", [4096, 4160, 6000])
def test_a_double_buffered_loop_has_no_conflict(length):
    tiles = "\n".join(f"%{name} = pto.alloc_tile : !T<1x{length}xf32>" for name in "abd")
    steps = "load %a, %x at %i\nload %b, %y at %i\ntmul %a, %b -> %d\nstore %d, %z at %i"
    body = f"scf.for %i = %c0 to %c{4 * length} step %c{length} {{\n{tiles}\n{steps}\n}}"
    kernel = ptoc.compile(function("%x: !pto.ptr<f32>, %y: !pto.ptr<f32>, %z: !pto.ptr<f32>", body), "sim")
    x, y, z = np.random.default_rng(0).random((3, 4 * length), np.float32)
    repeats, ragged = -(-length // 64), 16 * (length % 64 > 0)
    assert kernel.profile(x, y, z).pipe_cycles["V"] == 4 * (repeats + 24 + ragged)
    np.testing.assert_array_equal(z, x * y)
