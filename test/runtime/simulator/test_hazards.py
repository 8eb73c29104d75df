"""The faults of hand-written flags and addresses that the simulator has to find, each beside its mended form."""

import numpy as np
import pytest

import ptoc
from support.tile_text import flag, function

TILE = "!T<4x8xf32>"
TILES = "\n".join(f"%{name} = pto.alloc_tile addr = %a{128 * slot} : {TILE}" for slot, name in enumerate("tud"))
LOADED = f"load %t, %x\n{flag('MTE2', 'V')}"


def run(body, arch="a3", blocks=1, **options):
    text = function("%x: !pto.ptr<f32>, %y: !pto.ptr<f32>", f"{TILES}\n{body}", arch)
    x, y = np.arange(64, dtype=np.float32), np.zeros(64, np.float32)
    try:
        ptoc.compile(text, "sim", **options)(x, y, blocks=blocks)
    except ptoc.PtoError:
        assert not y.any(), "a failed run has to leave its arguments as they were"
        raise
    return y


def hazard(body, **options):
    with pytest.raises(ptoc.HazardError) as raised:
        run(body, **options)
    return str(raised.value)


RACES = {
    "read after write": (f"{LOADED}\ntneg %t -> %d\nFIX\nstore %d, %y", flag("V", "MTE3")),
    "write after read": (f"{LOADED}\ntneg %t -> %d\nFIX\nload %t, %x", flag("V", "MTE2")),
    "two loads": (f"{LOADED}\nload %u, %x\nFIX\nload %u, %x at %c32", "pto.barrier <PIPE_MTE2>"),
    "two vector ops": (f"{LOADED}\ntneg %t -> %d\nFIX\ntneg %d -> %u", "pto.barrier <PIPE_V>"),
    "a scalar read": (f"{LOADED}\nFIX\n%v = pto.tgetval ins(%t, %c3 : {TILE}, index) outs : f32", flag("MTE2", "S")),
    "global memory": (
        f"load %t, %x\n{flag('MTE2', 'MTE3')}\nstore %t, %y\nFIX\nload %u, %y at %c24",
        flag("MTE3", "MTE2"),
    ),
    "the next iteration": (
        f"scf.for %i = %c0 to %c64 step %c32 {{\nload %t, %x at %i\n{flag('MTE2', 'MTE3')}\n"
        "store %t, %y at %i\nFIX\n}",
        "pto.barrier <PIPE_ALL>",
    ),
}


@pytest.mark.parametrize(("body", "fix"), RACES.values(), ids=RACES)
def test_a_race_is_found_until_it_is_mended(body, fix):
    assert "race on bytes" in hazard(body.replace("FIX", ""))
    run(body.replace("FIX", fix))


def test_a_race_names_both_ops_their_lines_and_the_bytes():
    shifted = f"%part = pto.alloc_tile addr = %a320 : {TILE}"
    message = hazard(f"{shifted}\n{LOADED}\ntadd %t, %t -> %d\nstore %part, %y").split("\n")
    assert message[0].endswith(
        "error: race on bytes 320..383 of tile memory: the read by pto.tstore on PIPE_MTE3 "
        "is not ordered after the write by pto.tadd on PIPE_V"
    )
    assert message[1].lstrip().startswith("pto.tstore")
    assert message[3].endswith("note: the write by pto.tadd is here")
    assert message[4].lstrip().startswith("pto.tadd")
    assert message[6] == "note: they need a set_flag and a wait_flag from PIPE_V to PIPE_MTE3 between them"


def test_a5_orders_its_vector_ops():
    run(RACES["two vector ops"][0].replace("FIX", ""), arch="a5")


def test_order_passes_through_a_third_pipe():
    np.testing.assert_array_equal(run(f"{LOADED}\n{flag('V', 'MTE3')}\nstore %t, %y")[:32], np.arange(32))


def test_interleaved_rows_do_not_race():
    halves = "\n".join(
        f"%{name} = pto.subview %wide[%c0, %c{column}] sizes [4, 8] : !T<4x16xf32> -> {TILE}\nload %{name}, %x"
        for name, column in (("left", 0), ("right", 8))
    )
    run(f"%wide = pto.alloc_tile addr = %a1024 : !T<4x16xf32>\n{halves}\n{flag('MTE2', 'V')}")


def test_a_set_before_the_write_orders_nothing():
    body = f"{flag('MTE2', 'V', 0, ['set'])}\nload %t, %x\n{flag('MTE2', 'V', 0, ['wait'])}\ntneg %t -> %d"
    assert "race on bytes 0..127" in hazard(body)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (flag("MTE2", "V", 1, ["wait"]), "deadlock: pto.wait_flag waits for flag PIPE_MTE2 -> PIPE_V, EVENT_ID1"),
        (f"{flag('V', 'MTE2', 0, ['wait'])}\n{flag('MTE2', 'V')}\n{flag('V', 'MTE2', 0, ['set'])}", "deadlock"),
        (flag("V", "MTE3", 2, ["set", "set", "wait", "wait"]), "EVENT_ID2 is set twice"),
        (flag("V", "MTE3", 0, ["set"]), "is left set at the end"),
        (f"{LOADED}\ntneg %t -> %d\n{flag('MTE2', 'V')}\n{flag('MTE2', 'V')}", "may be set twice"),
    ],
)
def test_misused_flags(body, message):
    assert message in hazard(body)


def test_a_wait_may_be_issued_before_its_set():
    body = f"{flag('MTE2', 'MTE3', 0, ['wait'])}\nstore %t, %y\nload %t, %x\n{flag('MTE2', 'MTE3', 0, ['set'])}"
    np.testing.assert_array_equal(run(body)[:32], np.arange(32))


def test_two_cores_may_add_to_the_same_bytes_but_not_write_them():
    assert "race between cores on bytes 0..127 of argument 1 (%y)" in hazard("load %t, %x\nstore %t, %y", blocks=2)
    np.testing.assert_array_equal(run("load %t, %x\nstore %t, %y atomic", blocks=3)[:32], 3 * np.arange(32))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("load %t, %x at %c40", r"out of bounds: it touches elements 40\.\.71 of argument 0 \(%x\), which has 64"),
        (f"%v = pto.tgetval ins(%t, %c32 : {TILE}, index) outs : f32", "element 32 of a tile that has 32"),
        (
            f"%b = pto.get_block_num\n%at = arith.muli %b, %a196576 : i64\n"
            f"%e = pto.alloc_tile addr = %at : {TILE}\nload %e, %x",
            r"touches bytes 196576\.\.196703 of tile memory, which has 196608",
        ),
        (f"%b = pto.get_block_num\n%e = pto.alloc_tile addr = %b : {TILE}\nload %e, %x", "misaligned"),
    ],
)
def test_stray_accesses(body, message):
    with pytest.raises(ptoc.PtoError, match=message):
        run(body)


def test_undefined_memory_is_poison_and_under_strict_an_error():
    body = "tneg %u -> %d\nstore %d, %y"
    assert np.isnan(run(body)[:32]).all()
    with pytest.raises(ptoc.PtoError, match=r"stores an undefined value, from element \(0, 0\)"):
        run(body, strict=True)
    run(f"load %u, %x\n{body}", strict=True)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("trsqrt %t -> %d", "a2/a3 has no instruction that means exactly pto.trsqrt"),
        ("tcmp %t, %u {cmpMode = #pto<cmp ne>} -> %m", "cannot compare f32 for 'ne'"),
        ("tabs %t -> %shifted", "overlaps another operand"),
    ],
)
def test_an_op_that_was_not_legalised_is_refused(body, message):
    extra = (
        f"%m = pto.alloc_tile addr = %a512 : !T<4x32xui8, valid=4x1>\n%shifted = pto.alloc_tile addr = %a32 : {TILE}"
    )
    text = function("", f"{TILES}\n{extra}\n{body}").replace(
        "attributes {pto.target", "attributes {pto.scheduled, pto.target"
    )
    with pytest.raises(ptoc.PtoError, match=f"cannot run on the chip: .*{message}"):
        ptoc.compile(text, "sim")()
