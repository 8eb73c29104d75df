"""A file's own addresses stay, so scratch goes in the gaps, and ops work in strips where those are small."""

import re

import numpy as np
import pytest

import ptoc
from ptoc.dialects.printing import to_text
from support.chips import on_both_archs, on_both_models, portable, scheduled
from support.tile_text import function

BUDGETS = {"a3": 184 << 10, "a5": 248 << 10}
ROWS, COLUMNS = 24, 512
TILE_BYTES = 4 * ROWS * COLUMNS


def crowded(arch, body, room=6 << 10, result="f32"):
    """Two tiles' worth of memory is for `body`, and a tile that stays live takes all the rest but `room`."""
    words = (BUDGETS[arch] - 2 * TILE_BYTES - room) // 4
    text = f"""
      %ballast = pto.alloc_tile addr = %a{2 * TILE_BYTES} : !T<1x{words}xf32>
      load %ballast, %kept
      {body}
      store %ballast, %kept at %c{words}"""
    return portable(
        function(f"%x: !pto.ptr<f32>, %y: !pto.ptr<{result}>, %kept: !pto.ptr<f32>, %n: index", text)
    ), words


def run(arch, body, x, y, n=0, **options):
    text, words = crowded(arch, body, **options)
    assert "scf.for" in to_text(scheduled(text, arch)[0])
    for kernel in on_both_models([text], arch)[0]:
        kept, found = np.arange(2 * words, dtype=np.float32), y.copy()
        kernel(x, found, kept, n)
        np.testing.assert_array_equal(kept[words:], np.arange(words))
        yield found


def tile(name, address, element="f32"):
    type = f"!T<{ROWS}x{COLUMNS}x{element}, valid=?x?>"
    return f"{name} = pto.alloc_tile addr = %a{address} valid_row = %c{ROWS - 1} valid_col = %n : {type}"


def beside_a_live_tile(body):
    return f"{tile('%other', TILE_BYTES)}\ntneg %other -> %other\n{body}\ntneg %other -> %other"


def inputs():
    return np.random.default_rng(0).integers(-2000, 2000, (ROWS, COLUMNS)).astype(np.float32)


def expect(found, expected, columns):
    np.testing.assert_array_equal(found[:-1, :columns], expected[: ROWS - 1, :columns])
    assert not found[-1].any()
    assert not found[:, columns:].any()


@on_both_archs
def test_a_long_expansion(arch):
    body = f"{tile('%t', 0)}\n{tile('%d', TILE_BYTES)}\n"
    body += "load %t, %x\n%k = arith.constant 7.0 : f32\ntrems %t, %k -> %d\nstore %d, %y"
    for found in run(arch, body, x := inputs(), np.zeros_like(x), 389):
        expect(found, np.remainder(x, 7), 389)


@on_both_archs
def test_narrowing_in_place_goes_forwards_and_widening_backwards(arch):
    body = "\n".join(
        [tile("%t", 0), tile("%h", 0, "f16"), "load %t, %x", "tcvt %t -> %h", "tcvt %h -> %t", "store %t, %y"]
    )
    for found in run(arch, beside_a_live_tile(body), x := inputs() / 3, np.zeros_like(x), 500):
        expect(found, x.astype(np.float16), 500)


@on_both_archs
@pytest.mark.parametrize(("source", "dst"), [(0, 2048), (2048, 0), (32, 0)])
def test_a_shifted_destination_reads_before_it_writes(arch, source, dst):
    body = beside_a_live_tile(f"{tile('%t', source)}\n{tile('%d', dst)}\nload %t, %x\ntadd %t, %t -> %d\nstore %d, %y")
    for found in run(arch, body, x := inputs(), np.zeros_like(x), 512):
        expect(found, x + x, 512)


def test_masks_are_cut_at_whole_blocks():
    body = f"""
      {tile("%t", 0, "i32")}
      %mask = pto.alloc_tile addr = %a{TILE_BYTES} : !T<{ROWS}x64xui8>
      %rest = pto.alloc_tile addr = %a{TILE_BYTES + ROWS * 64} : !T<1x{(TILE_BYTES - ROWS * 64) // 4}xf32>
      %k = arith.constant 1140000000 : i32
      tneg %rest -> %rest
      load %t, %x
      pto.tapply signbit ins(%t : !T<{ROWS}x{COLUMNS}xi32, valid=?x?>) outs(%mask : !T<{ROWS}x64xui8>)
      tsels %mask, %t, %k -> %t
      store %t, %y
      tneg %rest -> %rest"""
    for found in run("a3", body, x := inputs(), np.zeros_like(x), 300, room=3 << 10):
        expect(found.view(np.int32), np.where(x < 0, x.view(np.int32), 1140000000), 300)


def test_a_row_sum_whose_scratch_would_not_fit():
    body = f"""
      {tile("%t", 0)}
      %rest = pto.alloc_tile addr = %a{TILE_BYTES} : !T<1x{TILE_BYTES // 4}xf32>
      %sums = pto.alloc_tile addr = %a{TILE_BYTES} : !T<{ROWS}x1xf32, valid={ROWS - 1}x1, blayout=col_major>
      tneg %rest -> %rest
      load %t, %x
      trowsum %t -> %sums
      store %sums, %y"""
    for found in run("a3", body, x := inputs(), np.zeros(ROWS, np.float32), 450, room=4 << 10):
        np.testing.assert_array_equal(found, [*x[:-1, :450].sum(1), 0])


def test_the_addresses_of_a_file_are_kept():
    text, _ = crowded("a3", f"{tile('%t', 0)}\n{tile('%d', TILE_BYTES)}\ntrecip %t -> %d\ntrem %t, %d -> %d")
    given = re.findall(r"%\w+ = pto.alloc_tile addr = %a\d+", text)
    assert len(given) == 3
    assert all(line in to_text(scheduled(text, "a3")[0]) for line in given)


def test_a_result_takes_the_place_of_its_source_to_make_room():
    big = "!T<46x512xf32>"
    body = f"%t = pto.alloc_tile : {big}\n%d = pto.alloc_tile : {big}\n%k = arith.constant 7.0 : f32\n"
    body += "load %t, %x\ntfmods %t, %k -> %d\nstore %d, %y"
    x, y = np.arange(46 * 512, dtype=np.float32), np.zeros(46 * 512, np.float32)
    ptoc.compile(function("%x: !pto.ptr<f32>, %y: !pto.ptr<f32>", body), "sim")(x, y)
    np.testing.assert_array_equal(y, x % 7)


def at_computed_addresses(op):
    body = f"""
      %next = arith.addi %base, %a2048 : i64
      %t = pto.alloc_tile addr = %base : !T<8x64xf32>
      %d = pto.alloc_tile addr = %next : !T<8x64xf32>
      load %t, %x
      {op}
      store %d, %y"""
    return function("%x: !pto.ptr<f32>, %y: !pto.ptr<f32>, %base: i64", body)


def test_tiles_at_a_fixed_distance_need_no_scratch():
    assert to_text(scheduled(at_computed_addresses("tabs %t -> %d"), "a3")[0]).count("pto.alloc_tile") == 2


@on_both_archs
def test_scratch_goes_above_an_address_that_nothing_bounds(arch):
    simulator, host_model = on_both_models([at_computed_addresses("trsqrt %t -> %d")], arch)[0]
    x = np.arange(1, 513, dtype=np.float32)
    for kernel in simulator, host_model:
        for base in 0, 64, 160 << 10:
            kernel(x, y := np.zeros_like(x), base)
            np.testing.assert_allclose(y, 1 / np.sqrt(x), rtol=2.4e-7 * (arch == "a5"))  # plain ops, 1 ULP off
    with pytest.raises(ptoc.PtoError, match="the compiler's own tiles start at"):
        simulator(x, y, BUDGETS[arch] - 4096)
