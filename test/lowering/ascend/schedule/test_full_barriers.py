"""Nests, branches and long runs of either are ordered with flags, and not by making all pipes wait for each other."""

import numpy as np
import pytest

import ptoc
from ptoc.dialects import pto
from ptoc.lowering.ascend.schedule.sync import insert_sync
from support.chips import ARCHS, on_both_archs, scheduled, simulated
from support.looping_tile_programs import ARRAY_ELEMENTS, looping_program
from support.ops.case import IS_EXHAUSTIVE
from support.tile_text import function

pytestmark = pytest.mark.usefixtures("slow_waits")

TILE = "!T<4x16xi32>"
TRIP_COUNTS = (0, 0), (1, 2), (3, 0), (4, 3)


def loop(counter, stop, body):
    offset = f"%at{counter} = arith.muli %{counter}, %c64 : index"
    return f"scf.for %{counter} = %c0 to {stop} step %c1 {{\n{offset}\n{body}\n}}"


def branch(name, limit, body):
    return f"%{name} = arith.cmpi sgt, %m, %c{limit} : index\nscf.if %{name} {{\n{body}\n}}"


def summing(counter):
    return loop(counter, "%m", f"load %a, %x at %at{counter}\ntadd %total, %a -> %total")


def scaling(counter):
    return loop(counter, "%m", f"load %b, %x at %at{counter}\ntmul %total, %b -> %c\nstore %c, %y at %at{counter}")


def counting(position):
    """A counter in global memory, which the scalar pipe reads and MTE3 writes."""
    return (
        f"%old{position} = pto.load_scalar %y[%c0] : !pto.ptr<i32> -> i32\n"
        f"%new{position} = arith.addi %old{position}, %old{position} : i32\n"
        f"pto.store_scalar %new{position}, %y[%c{position % 2}] : !pto.ptr<i32>, i32"
    )


BODIES = {
    "two passes": f"{summing('i')}\n{scaling('j')}",
    "two passes for each row": loop("row", "%n", f"load %total, %x at %atrow\n{summing('i')}\n{scaling('j')}"),
    "three deep": loop("p", "%n", "store %total, %y\n" + loop("q", "%m", f"{summing('i')}\nstore %total, %x")),
    "a guarded loop": loop("row", "%n", f"load %total, %y\n{branch('some', 0, scaling('j'))}\nstore %total, %x"),
    "many branches": "\n".join(branch(f"is{each}", each % 3, counting(each)) for each in range(20)),
    "many loops": "\n".join(scaling(f"j{each}") for each in range(8)),
    "more flags than ids": "\n".join(
        f"%t{n} = pto.alloc_tile addr = %a{1024 + 256 * n} : {TILE}\n"
        f"tneg %total -> %t{n}\nstore %t{n}, %y at %c{64 * n}"
        for n in range(15)
    ),
    "while": """
        %last = scf.while (%i = %c0) : (index) -> index {
          %goes_on = arith.cmpi slt, %i, %n : index
          scf.condition(%goes_on) %i : index
        } do { ^bb0(%j: index):
          load %a, %y
          tadd %total, %a -> %c
          store %c, %y
          %next = arith.addi %j, %c1 : index
          scf.yield %next : index
        }""",
}


def kernel(body):
    names = enumerate(("total", "a", "b", "c"))
    tiles = "\n".join(f"%{name} = pto.alloc_tile addr = %a{256 * place} : {TILE}" for place, name in names)
    parameters = "%x: !pto.ptr<i32>, %y: !pto.ptr<i32>, %n: index, %m: index"
    return function(parameters, f"{tiles}\nload %total, %x\n{body}\nstore %total, %y at %c2048")


def check(text, arch):
    """Gives the scheduled module, which has to do what the text does in sequence."""
    module, entry = scheduled(text, arch)
    sequential, on_chip = ptoc.compile(text, "interp"), simulated(module, entry, arch)
    for counts in TRIP_COUNTS:
        expected = np.random.default_rng(0).integers(-1000, 1000, (2, ARRAY_ELEMENTS), np.int32)
        on_chip(*(found := expected.copy()), *counts)
        sequential(*expected, *counts)
        np.testing.assert_array_equal(found, expected)
    return module


@on_both_archs
@pytest.mark.parametrize("name", BODIES)
def test_no_pipe_waits_for_all(name, arch):
    module = check(kernel(BODIES[name]), arch)
    assert [op for op in module.walk() if isinstance(op, pto.BarrierOp) and op.pipe is pto.Pipe.ALL] == []


def test_the_next_row_is_loaded_while_the_last_is_stored():
    text = kernel(loop("row", "%n", f"load %b, %x at %atrow\n{summing('i')}\ntmul %total, %b -> %c\nstore %c, %y"))
    spans = ptoc.compile(text, "sim").profile(*np.ones((2, ARRAY_ELEMENTS), np.int32), 2, 1).spans
    loads, stores = ([span for span in spans if span.op.name == name] for name in ("pto.tload", "pto.tstore"))
    assert loads[3].start < stores[0].end


@pytest.mark.parametrize("seed", range(100, 400 if IS_EXHAUSTIVE else 108))
def test_random_programs_with_few_ids(seed, monkeypatch):
    """Most uses of an id then need an acknowledgement."""
    monkeypatch.setattr(insert_sync, "_unused_ids", lambda _, core: {x: [0, 1, 2][: 1 + seed % 3] for x in core.events})
    check(looping_program(seed), ARCHS[seed % 2])
