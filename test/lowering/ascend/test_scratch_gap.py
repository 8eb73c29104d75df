"""All that ptoc places, the scratch gap of Ascend C included, ends within the budget."""

import re

import numpy as np
import pytest

import ptoc
from ptoc.lowering.pipelines import emit
from support.chips import on_both_archs, on_both_models, scheduled
from support.tile_text import function

BUDGETS = {"a3": 184 << 10, "a5": 248 << 10}
ROWS, COLUMNS = 40, 256
TILE, COLUMN = f"!T<{ROWS}x{COLUMNS}xf32>", f"!T<{ROWS}x1xf32, blayout=col_major>"
TILE_BYTES, COLUMN_BYTES = 4 * ROWS * COLUMNS, 4 * ROWS
USED = TILE_BYTES + 2 * COLUMN_BYTES + 4 * ROWS * 64
"""By the tiles of `crowded`, the scratch tile too."""


def crowded(arch, ballast_bytes, ballast="", fixed=False):
    """Subtracts each row's maximum, which needs the scratch gap twice, beside a tile that stays live."""
    starts = (0, TILE_BYTES, TILE_BYTES + 2 * COLUMN_BYTES)
    t, m, s = (f"addr = %a{start}" * fixed for start in starts)
    body = f"""
      %offset = arith.index_cast %n : index to i64
      %ballast = pto.alloc_tile {ballast} : !T<1x{ballast_bytes // 4}xf32>
      %t = pto.alloc_tile {t} : {TILE}
      %m = pto.alloc_tile {m} : {COLUMN}
      %s = pto.alloc_tile {s} : !T<{ROWS}x64xf32>
      load %ballast, %kept
      load %t, %x
      trowmax %t, %s -> %m
      trowexpandsub %t, %m -> %t
      store %t, %x
      store %ballast, %kept at %c{ballast_bytes // 4}"""
    return function("%x: !pto.ptr<f32>, %kept: !pto.ptr<f32>, %n: index", body, arch)


def scratch_gap(text, arch):
    source = emit(scheduled(text, arch)[0], "ascendc")
    ((start, size),) = set(re.findall(r"<float> scratch_gap\w*\(TPosition::VECIN, (\d+), (\d+)\)", source))
    return range(int(start), int(start) + 4 * int(size))


def check(text, arch, ballast_bytes, n=0):
    assert scratch_gap(text, arch).stop <= BUDGETS[arch]
    words, given = ballast_bytes // 4, np.random.default_rng(0).normal(size=(ROWS, COLUMNS)).astype(np.float32)
    for kernel in on_both_models([text], arch)[0]:
        x, kept = given.copy(), np.arange(2 * words, dtype=np.float32)
        kernel(x, kept, n)
        np.testing.assert_array_equal(x, given - given.max(1, keepdims=True))
        np.testing.assert_array_equal(kept[words:], np.arange(words))


@on_both_archs
def test_planned_tiles_leave_room(arch):
    size = BUDGETS[arch] - TILE_BYTES - 4096
    check(crowded(arch, size), arch, size)


@on_both_archs
def test_a_small_gap_between_given_addresses_is_enough(arch):
    start = TILE_BYTES + 2 * COLUMN_BYTES + 4 * ROWS * 64 + 512
    size = BUDGETS[arch] - start
    check(crowded(arch, size, f"addr = %a{start}", fixed=True), arch, size)


@on_both_archs
def test_an_unbounded_address_has_to_stay_below_the_scratch_gap(arch):
    text = crowded(arch, 1024, "addr = %offset", fixed=True)
    check(text, arch, 1024, n=USED)
    simulator = on_both_models([text], arch)[0][0]
    with pytest.raises(ptoc.PtoError, match="the compiler's own tiles start at"):
        simulator(np.zeros((ROWS, COLUMNS), np.float32), np.zeros(512, np.float32), scratch_gap(text, arch).start - 992)


@on_both_archs
def test_a_device_function_takes_little_from_the_top(arch):
    text = function(f"%t: {TILE}, %m: {COLUMN}", "trowexpandsub %t, %m -> %t", arch)
    assert scratch_gap(text.replace("attributes {pto.entry}", ""), arch) == range(BUDGETS[arch] - 512, BUDGETS[arch])


def full(arch, end):
    """Given addresses that leave no gap up to `end`."""
    body = f"""
      %t = pto.alloc_tile addr = %a0 : {TILE}
      %m = pto.alloc_tile addr = %a{TILE_BYTES} : {COLUMN}
      %rest = pto.alloc_tile addr = %a{TILE_BYTES + COLUMN_BYTES} : !T<1x{(end - TILE_BYTES - COLUMN_BYTES) // 4}xf32>
      tabs %rest -> %rest
      trowexpandsub %t, %m -> %t"""
    return function("", body, arch)


@on_both_archs
def test_with_no_gap_the_op_is_refused_at_its_line(arch):
    text = full(arch, BUDGETS[arch])
    with pytest.raises(ptoc.PtoError, match="needs 512 bytes that no tile of the function uses") as raised:
        scratch_gap(text, arch)
    assert "trowexpandsub" in text.splitlines()[raised.value.location.line - 1]


def test_a_given_address_in_the_vendor_compilers_memory_is_refused():
    with pytest.raises(ptoc.PtoError, match="ends at byte 253984, but Ascend C overwrites the memory past byte 253952"):
        scratch_gap(full("a5", BUDGETS["a5"] + 32), "a5")
