"""The model against the timings that the vendor has published. Long runs are a part of the work, scaled up.

ISA is PTO-ISA's cost model and its GEMM sample. DK is the best-practice samples of the Ascend C development kit.
"""

from functools import cache

import numpy as np
import pytest

import ptoc
from ptoc.dialects.pto.chips import chip_of
from ptoc.runtime.simulator import core
from support.cube_programs import Text

SIZES = {"f16": 2, "f32": 4}
MATRIX = 8192 * 8192


def assert_within(factor, found, published):
    assert published / factor <= found <= published * factor


def profile(text, arch, *sizes, element=np.float16, blocks=1):
    arrays = [np.zeros(size, element) for size in sizes]
    return ptoc.compile(str(text), "sim", arch).profile(*arrays, blocks=blocks)


def busy_microseconds(found, pipe):
    return 1e6 * found.pipe_cycles[pipe] / chip_of(found.arch).rates.clock_hz


def whole_microseconds(found, parts):
    """The launch is paid for once."""
    return found.microseconds + (parts - 1) * 1e6 * found.cycles / chip_of(found.arch).rates.clock_hz


def block_index(text):
    text("%block = pto.get_block_idx")
    return text.value("arith.index_cast %block", "i64 to index")


@pytest.mark.parametrize(
    ("arch", "op", "sources", "shape", "result", "attributes", "published", "factor"),
    [
        ("a3", "tadd", 2, (1, 8192), None, "", 294, 1.15),
        ("a3", "texp", 1, (1, 8192), None, "", 287, 1.15),
        ("a3", "tdiv", 2, (1, 8192), None, "", 547, 1.15),
        ("a3", "trowsum", 2, (64, 64), ((64, 1), "blayout=col_major"), "", 492, 1.15),
        ("a3", "tcolsum", 1, (64, 64), ((1, 64), ""), "", 1263, 1.5),
        ("a5", "texp", 1, (1, 8192), None, "", 314, 1.25),
        ("a5", "tdiv", 2, (1, 8192), None, "{precisionType = #pto<div_precision high_precision>}", 44237, 2),
    ],
)
def test_one_op_of_isas_fits(arch, op, sources, shape, result, attributes, published, factor):
    """Its tiles lie back to back, as in the measurements."""
    text, (dst_shape, layout) = Text("vector", x="f32"), result or (shape, "")
    tiles = [text.tile("vec", shape, "f32", layout="", addr=number << 15) for number in range(sources)]
    text.op(op, tiles, text.tile("vec", dst_shape, "f32", layout=layout, addr=2 << 15), attributes)
    assert_within(factor, profile(text, arch, 1, element=np.float32).pipe_cycles["V"], published)


def test_dks_gelu_on_a5():
    text = Text("vector", x="f32")
    x, y = (text.tile("vec", (1, 8192), "f32", layout="") for _ in range(2))
    factor = text.value("arith.constant 0.5", "f32")
    steps = "tmul", "tmul", "tmuls", "tadd", "tmuls", "texp", "tadds", "tdiv"
    for op in steps:
        text.op(op, [y] if op == "texp" else [y, factor] if op.endswith("s") else [x, y], y)
    assert_within(1.3, busy_microseconds(profile(text, "a5", 1, element=np.float32), "V") * MATRIX / 8192 / 64, 148)


@cache
def add(arch, blocks, length, buffers=2, turns=4, *, by_scalars=False, addresses=None):
    """DK's add of f16, by default with its tiles back to back. Gives the profile, and how many make the whole."""
    text, share = Text("vector", x="f16", y="f16", z="f16"), turns * buffers * length
    first = text.value(f"arith.muli {block_index(text)}, %c{share}")
    start = text.value(f"arith.addi {first}, {text.loop('turn', share, buffers * length)[0]}")
    for slot in range(buffers):
        at = text.value(f"arith.addi {start}, %c{slot * length}")
        places = addresses[slot] if addresses else [(3 * slot + n) * 2 * length for n in range(3)]
        x, y, z = (text.tile("vec", (1, length), "f16", layout="", addr=place) for place in places)
        windows = [text.window(name, (1, blocks * share), (0, at), (1, length)) for name in "xyz"]
        text.op("tload", [windows[0]], x)
        text.op("tload", [windows[1]], y)
        if by_scalars:
            text.loop("i", length, 1)
            a, b = (text.value(f"pto.tgetval ins({t}, %i : {text.types[t]}, index) outs", "f16") for t in (x, y))
            text.op("tsetval", ["%i", text.value(f"arith.addf {a}, {b}", "f16")], z)
            text("}")
        else:
            text.op("tadd", [x, y], z)
        text.op("tstore", [z], windows[2])
    text("}")
    return profile(text, arch, *[blocks * share] * 3, blocks=blocks), MATRIX / (blocks * share)


@pytest.mark.parametrize(("arch", "blocks", "published"), [("a3", 48, 264), ("a5", 64, 248)])
def test_dks_add_on_all_cores(arch, blocks, published):
    found, parts = add(arch, blocks, 16384)
    assert_within(1.3, whole_microseconds(found, parts), published)


@pytest.mark.parametrize(
    ("length", "addresses", "published"),
    [(16384, None, 12.8), (16256, ((0, 32512, 131072), (65536, 98048, 163584)), 7.0)],
)
def test_the_vector_time_of_that_add_with_and_without_bank_conflicts(length, addresses, published):
    found, parts = add("a3", 48, length, addresses=addresses)
    assert_within(1.15, busy_microseconds(found, "V") * parts, published)


def test_the_loads_of_that_add_on_one_core():
    found, parts = add("a3", 1, 4096, buffers=1)
    assert_within(1.5, busy_microseconds(found, "MTE2") * parts, 6209)


def test_that_add_by_scalars():
    found, parts = add("a3", 1, 4096, buffers=1, turns=1, by_scalars=True)
    assert_within(2, whole_microseconds(found, parts), 1_239_689)


@pytest.mark.parametrize(
    ("shape", "blocks", "copies", "published", "factor"), [((64, 1024), 48, 4, 203, 1.3), ((1, 64), 2, 192, 548, 1.5)]
)
def test_dks_loads(shape, blocks, copies, published, factor):
    """Each of 48 cores loads 256 rows of 12288. Small copies are far from the shared limit, so two cores do."""
    text, (rows, cols) = Text("vector", x="f16"), shape
    row = text.value(f"arith.muli {block_index(text)}, %c{rows}")
    for number in range(copies):
        tile = text.tile("vec", shape, "f16", layout="", addr=number * 2 * rows * cols % (128 << 10))
        text.op("tload", [text.window("x", (blocks * rows, copies * cols), (row, number * cols), shape)], tile)
    found = profile(text, "a3", blocks * rows * copies * cols, blocks=blocks)
    assert_within(factor, busy_microseconds(found, "MTE2") * 256 * 12288 / (rows * copies * cols), published)


def matmul(height, grid, tiles, k, result):
    """The vendor's plan. Each of a grid of cores has `tiles` tiles of c, and a load brings four steps of k."""
    text, (m, n) = Text(a="f16", b="f16", c=result), (grid[0] * tiles * height, grid[1] * 256)
    block = block_index(text)
    down, across = (text.value(f"arith.{op} {block}, %c{grid[1]}") for op in ("divsi", "remsi"))
    first, j = text.value(f"arith.muli {down}, %c{tiles * height}"), text.value(f"arith.muli {across}, %c256")
    i = text.value(f"arith.addi {first}, {text.loop('tile', tiles * height, height)[0]}")
    total, (p, _) = text.tile("acc", (height, 256), "f32"), text.loop("p", k, 256)
    a = text.op("tload", [text.window("a", (m, k), (i, p), (height, 256))], text.tile("mat", (height, 256), "f16"))
    b = text.op("tload", [text.window("b", (k, n), (p, j), (256, 256))], text.tile("mat", (256, 256), "f16"))
    for step in range(0, 256, 64):
        left = text.op("textract", [a, 0, step], text.tile("left", (height, 64), "f16", addr=step // 64 % 2 << 15))
        right = text.op("textract", [b, step, 0], text.tile("right", (64, 256), "f16", addr=step // 64 % 2 << 15))
        text.op("tmatmul.acc", [total, left, right], total)
    text("}")
    text.op("tstore", [total], text.window("c", (m, n), (i, j), (height, 256)))
    text("}")
    return text, np.empty(m * k, np.float16), np.empty(k * n, np.float16), np.empty(m * n, f"f{SIZES[result]}")


@pytest.mark.parametrize(
    ("arch", "size", "height", "grid", "result", "published"),
    [
        ("a3", 1536, 128, (4, 6), "f32", 39),
        ("a3", 6144, 128, (4, 6), "f32", 1506),
        ("a3", 8192, 128, (4, 6), "f16", 4080),
        ("a5", 8192, 256, (4, 8), "f16", 2570),
    ],
)
def test_matmuls(arch, size, height, grid, result, published, monkeypatch):
    """Only the time matters, so no values are moved or multiplied."""
    start = core.Work.__init__
    monkeypatch.setattr(core.Work, "__init__", lambda work, op, _, *rest: start(work, op, lambda: None, *rest))
    tiles = 3 if size == 1536 else 1
    text, *arrays = matmul(height, grid, tiles, size, result)
    found = ptoc.compile(str(text), "sim", arch).profile(*arrays, blocks=grid[0] * grid[1])
    assert_within(1.3, whole_microseconds(found, size * size / arrays[-1].size), published)
