"""The simulator's model of the cube core: what it reports, and what it counts."""

import re
from pathlib import Path

import numpy as np
import pytest

import ptoc
from support.chips import on_both_archs
from support.cube_programs import LAYOUTS, Text, exact, matmul, numbers, stored
from support.targets import on_every_target

EXAMPLE = Path(__file__).parents[3] / "examples" / "matmul.pto"


def run(text, arch="a3", target="sim"):
    a, b = np.ones((2, 1 << 14), np.float16)
    ptoc.compile(str(text), target, arch=arch)(a, b, c := np.zeros(1 << 14, np.float32))
    return c


def example_arguments(m, k, n):
    return numbers("f16", m, k), numbers("f16", k, n), np.zeros((m, n), np.float32), m, k, n


@on_every_target
def test_the_example_takes_any_sizes(target):
    kernel = ptoc.compile(EXAMPLE, target.name, target.arch)
    for sizes in (150, 200, 270), (1, 1, 1), (1, 65, 129), (130, 3, 1), (129, 70, 2):
        a, b, c, *_ = arguments = example_arguments(*sizes)
        kernel(*arguments, blocks=4)
        np.testing.assert_array_equal(c, exact(a, b))


@pytest.mark.parametrize(("arch", "to_right"), [("a3", 128), ("a5", 64)])
def test_the_profile_has_the_cubes_pipes_and_overlaps_them(arch, to_right, tmp_path):
    profile = ptoc.compile(EXAMPLE, "sim", arch).profile(*example_arguments(128, 64 * 32, 128), blocks=1)
    busy = profile.pipe_cycles
    assert (busy["M"], busy["MTE1"]) == (32 * (6 + 8 * 8 * 4), 32 * (64 + to_right))
    assert profile.cycles < 0.8 * sum(busy.values())
    profile.save(tmp_path / "timeline.svg")
    assert re.findall(r">(\w+) \d+%<", (tmp_path / "timeline.svg").read_text())[:4] == ["MTE2", "MTE1", "M", "FIX"]


@pytest.mark.parametrize(
    ("sizes", "archs", "message"),
    [
        (
            (16, 64, 32),
            ("a3", "a5"),
            "with m = 16 the instruction takes it to have 16 rows, but copies lay it out with 32",
        ),
        ((32, 64, 16), ("a3", "a5"), "with n = 16 the instruction takes it to have 16 columns, but .* with 32"),
        ((32, 200, 32), ("a3",), "with k = 8 the instruction takes it to have 16 columns, but .* with 64"),
    ],
    ids="mnk",
)
@on_both_archs
def test_a_tile_that_falls_short_by_a_box_is_misread(sizes, archs, message, arch):
    program = matmul("f16", *sizes, compact=0)
    kernel, arguments = ptoc.compile(program.text, "sim", arch), program.arguments()
    if arch not in archs:
        kernel(*arguments)
        return program.check(arguments)
    with pytest.raises(ptoc.HazardError, match=f"misreads .*{message}") as raised:
        kernel(*arguments)
    lines = program.text.split("\n")
    assert "pto.tmatmul" in lines[raised.value.location.line - 1]
    assert "pto.alloc_tile" in lines[raised.value.notes[0].location.line - 1]


def factors(m, k=32, n=32):
    t = Text(a="f16", b="f16", c="f32")
    left = t.op("tmov", [t.loaded("a", (m, k), "" if m == 1 else None)], t.tile("left", (m, k), "f16"))
    return t, [left, t.op("tmov", [t.loaded("b", (k, n))], t.tile("right", (k, n), "f16"))]


def test_a_compact_tile_is_misread_once_its_valid_shape_changes():
    t, both = factors(32)
    total = t.op("tmatmul", both, t.tile("acc", (32, 32), "f32", (32, 32), f"{LAYOUTS['acc']}, compact=1"))
    t(f"pto.set_validshape {total}, %c16, %c32 : {t.types[total]}")
    t.op("tstore", [total], t.window("c", (16, 32)))
    with pytest.raises(ptoc.HazardError, match=r"tstore misreads .* to have 16 rows"):
        run(t)


def test_a_plain_row_is_misread_by_tmatmul():
    t, both = factors(1)
    t.op("tmatmul", both, t.tile("acc", (1, 32), "f32"))
    with pytest.raises(ptoc.HazardError, match=r"give it 16 rows, or use pto\.tgemv"):
        run(t)


def with_own_flags(m, n, between="", phases=("", "", "")):
    """Two products into one accumulator, and a store."""
    t = Text(a="f16", b="f16", c="f32")

    def order(source, target):
        for kind in "set", "wait":
            t(f"pto.{kind}_flag[<PIPE_{source}>, <PIPE_{target}>, <EVENT_ID0>]")

    a, b = t.loaded("a", (m, 32)), t.loaded("b", (32, n))
    order("MTE2", "MTE1")
    both = [t.op("tmov", [a], t.tile("left", (m, 32), "f16")), t.op("tmov", [b], t.tile("right", (32, n), "f16"))]
    order("MTE1", "M")
    total = t.op("tmatmul", both, t.tile("acc", (m, n), "f32"), phases[0])
    t(between)
    t.op("tmatmul.acc", [total, *both], total, phases[1])
    if not phases[2]:
        order("M", "FIX")
    t.op("tstore", [total], t.window("c", (m, n)), phases[2])
    return t


@on_both_archs
def test_only_small_products_need_a_barrier(arch):
    assert run(with_own_flags(32, 80), arch)[0] == run(with_own_flags(48, 48, "pto.barrier <PIPE_M>"), arch)[0] == 64
    with pytest.raises(ptoc.HazardError, match=r"race on bytes .* of acc memory"):
        run(with_own_flags(48, 48), arch)


def test_unit_flags_order_a_store_after_the_final_product():
    partial, final = (f"{{accPhase = #pto<acc_phase {phase}>}}" for phase in ("partial", "final"))
    store = "{stPhase = #pto<st_phase final>}"
    assert run(with_own_flags(64, 64, phases=(partial, final, store)))[0] == 64
    with pytest.raises(ptoc.HazardError, match="waits for unit flags that are never set"):
        run(with_own_flags(64, 64, phases=(partial, partial, store)))
    with pytest.raises(ptoc.HazardError, match="race on bytes"):
        run(with_own_flags(64, 64, phases=(partial, final, "{}")))


def test_blocks_may_add_to_one_result_but_not_write_it():
    program = stored("f16", "f32")
    with pytest.raises(ptoc.HazardError, match="race between cores"):
        ptoc.compile(program.text, "sim")(*program.arguments(), blocks=2)


def past_the_array(t):
    t.op("tload", [t.window("a", (1024, 32), (500, 0), (32, 32))], t.tile("mat", (32, 32), "f16"))


def past_the_tile(t):
    t.op("tload", [t.window("a", (48, 32))], t.tile("mat", (32, 32), "f16"))


def extract_at(row, column):
    def write(t):
        source, offsets = t.loaded("a", (64, 64)), []
        for each in row, column:  # the compiler cannot see through the loop
            t(f"scf.for %at{len(offsets)} = %c{each} to %c{each + 1} step %c1 {{")
            offsets.append(f"%at{len(offsets)}")
        t.op("textract", [source, *offsets], t.tile("left", (32, 32), "f16"))
        t("}\n}")

    return write


def small_window(t):
    total = t.product(t.loaded("a", (32, 32)), t.loaded("b", (32, 32)), 32, 32, 32, "f16")
    t.op("tstore", [total], t.window("c", (32, 16)))


@pytest.mark.parametrize("target", ["cpu", "interp", "sim"])
@pytest.mark.parametrize(
    ("write", "message"),
    [
        (past_the_array, "outside the array|out of bounds"),
        (past_the_tile, "outside its mat tile|whole window of 48x32"),
        (extract_at(48, 0), "outside its mat tile|out of bounds"),
        (extract_at(0, 8), "multiple of 16, at which a box starts"),
        (small_window, "than its window has|its window is 32x16"),
    ],
    ids=["array", "tile", "extract", "box", "window"],
)
def test_what_is_out_of_bounds_is_an_error_on_every_target(write, message, target):
    write(t := Text(a="f16", b="f16", c="f32"))
    with pytest.raises(ptoc.PtoError, match=message) as raised:
        run(t, target=target)
    assert raised.value.location is not None
