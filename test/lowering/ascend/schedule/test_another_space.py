"""Memory spaces and pipes are data: a chip that is given one more of each needs no other change."""

from dataclasses import replace
from enum import StrEnum
from itertools import permutations

import numpy as np
import pytest

import ptoc
from ptoc.dialects import pto
from ptoc.dialects.building import constant_of
from ptoc.dialects.parsing import parse
from ptoc.dialects.pto import Arch, KernelKind, Memory, Space
from ptoc.dialects.pto.analysis.places import Overlap, Places, overlap
from ptoc.dialects.pto.chips import chip_of
from ptoc.lowering.pipelines import emit, lower
from support.chips import scheduled, simulated
from support.tile_text import function


class MadeUp(StrEnum):
    STASH = "stash"
    LIFT = "PIPE_LIFT"


STASH, LIFT = MadeUp


def add_stash(monkeypatch, *, lacks=()):
    """A memory that loads fill, and a pipe that moves its tiles to vector memory."""
    cores = chip_of(Arch.A3).cores
    core = cores[KernelKind.VECTOR]
    pipes = (*core.pipes, LIFT)
    extended = replace(
        core,
        memories={**core.memories, STASH: Memory("the stash", size=8192, budget=4096, alignment=1024)},
        pipes=pipes,
        routes={**core.routes, (Space.GM, STASH): pto.Pipe.MTE2, (STASH, Space.VEC): LIFT},
        events=frozenset(permutations(pipes, 2)) - set(lacks),
    )
    monkeypatch.setitem(cores, KernelKind.VECTOR, extended)
    for route in (Space.GM, STASH), (STASH, Space.VEC):
        monkeypatch.setitem(chip_of(Arch.A3).rates.copy_rates, route, 100e9)


@pytest.fixture
def stash(monkeypatch):
    add_stash(monkeypatch)


def kernel(cols=64, address=""):
    """y[i] = x[i] + x[i + 1], with both rows of x passing through the stash."""
    return f"""
!s = !pto.tile_buf<stash, 1x{cols}xf32>
!t = !pto.tile_buf<vec, 1x{cols}xf32>
!g = !pto.tensor_view<?x?xf32>
!w = !pto.partition_tensor_view<1x{cols}xf32>
func.func @pairs(%x: !pto.ptr<f32>, %y: !pto.ptr<f32>) {{
  %zero = arith.constant 0 : i64
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c6 = arith.constant 6 : index
  %c7 = arith.constant 7 : index
  %cols = arith.constant {cols} : index
  %gx = pto.make_tensor_view %x, shape = [%c7, %cols], strides = [%cols, %c1] : !g
  %gy = pto.make_tensor_view %y, shape = [%c6, %cols], strides = [%cols, %c1] : !g
  scf.for %i = %c0 to %c6 step %c1 {{
    %j = arith.addi %i, %c1 : index
    %wp = pto.partition_view %gx, offsets = [%i, %c0], sizes = [%c1, %cols] : !g -> !w
    %wq = pto.partition_view %gx, offsets = [%j, %c0], sizes = [%c1, %cols] : !g -> !w
    %wy = pto.partition_view %gy, offsets = [%i, %c0], sizes = [%c1, %cols] : !g -> !w
    %p = pto.alloc_tile {address} : !s
    %q = pto.alloc_tile : !s
    %a = pto.alloc_tile {address} : !t
    %b = pto.alloc_tile : !t
    pto.tload ins(%wp : !w) outs(%p : !s)
    pto.tload ins(%wq : !w) outs(%q : !s)
    pto.tmov ins(%p : !s) outs(%a : !t)
    pto.tmov ins(%q : !s) outs(%b : !t)
    pto.tadd ins(%a, %b : !t, !t) outs(%b : !t)
    pto.tstore ins(%b : !t) outs(%wy : !w)
  }}
  return
}}"""


def run(module, entry, cols=64):
    x, y = np.arange(7 * cols, dtype=np.float32).reshape(7, cols), np.zeros((6, cols), np.float32)
    profile = simulated(module, entry, "a3", strict=True).profile(x, y)
    np.testing.assert_array_equal(y, x[:-1] + x[1:])
    return profile


def addresses(module):
    return {op.result.name_hint: op.addr for op in module.walk() if isinstance(op, pto.AllocTileOp)}


def test_without_the_entry_in_the_table_the_space_is_refused():
    with pytest.raises(ptoc.PtoError, match="unknown tile location 'stash': expected one of vec"):
        parse(kernel(), "kernel.pto")


@pytest.mark.parametrize("target", ["cpu", "interp", "sim"])
def test_one_address_in_two_spaces_is_two_tiles(stash, target):
    body = """
      %p = pto.alloc_tile addr = %a0 : !pto.tile_buf<stash, 1x64xf32>
      %a = pto.alloc_tile addr = %a32 : !T<1x64xf32>
      %b = pto.alloc_tile addr = %a512 : !T<1x64xf32>
      %g = pto.make_tensor_view %x, shape = [%c1, %c64], strides = [%c64, %c1] : !pto.tensor_view<?x?xf32>
      %w = pto.partition_view %g, offsets = [%c0, %c0], sizes = [%c1, %c64] : !pto.tensor_view<?x?xf32> -> !W
      pto.tload ins(%w : !W) outs(%p : !pto.tile_buf<stash, 1x64xf32>)
      tmov %p -> %a
      tadd %a, %a -> %a
      tmov %p -> %b
      tadd %a, %b -> %b
      store %b, %x""".replace("!W", "!pto.partition_tensor_view<1x64xf32>")
    x = np.arange(64, dtype=np.float32)
    ptoc.compile(function("%x: !pto.ptr<f32>", body), target)(x)
    np.testing.assert_array_equal(x, 3 * np.arange(64))


def test_a_chip_that_lacks_the_space_refuses_it(stash):
    with pytest.raises(ptoc.PtoError, match="a5 cannot copy from gm to stash"):
        scheduled(kernel(), "a5")


def test_the_pipe_follows_from_the_spaces(stash):
    pipes = [op.pipe.name for op in parse(kernel(), "kernel.pto").walk() if isinstance(op, pto.PipeOp)]
    assert pipes == ["MTE2", "MTE2", "LIFT", "LIFT", "V", "MTE3"]


def test_each_space_has_its_own_addresses_and_alignment(stash):
    module, entry = scheduled(kernel(address="addr = %zero"), "a3")
    ops = [op for op in module.walk() if isinstance(op, pto.PipeOp)]
    assert [op.pipe for op in ops].count(LIFT) == 2  # one address in two spaces is no overlap, and needs no copy
    starts = {name: constant_of(at) for name, at in addresses(module).items() if name in "pa"}
    assert starts == {"p": 0, "a": 0}
    run(module, entry)


def test_tiles_are_aligned_and_double_buffered_only_within_the_budget_of_their_space(stash):
    module, entry = scheduled(kernel(cols=264), "a3")  # 1,056 bytes take 2,048
    at = {name: constant_of(address) for name, address in addresses(module).items()}
    assert (at["p"], at["q"]) == (0, 2048)
    assert at["a"] is None  # vector memory has room for two
    run(module, entry, cols=264)

    module, entry = scheduled(kernel(), "a3")
    assert constant_of(addresses(module)["p"]) is None
    assert run(module, entry).pipe_cycles["LIFT"] > 0


def test_tiles_in_two_spaces_never_overlap(stash):
    module, _ = scheduled(kernel(address="addr = %zero"), "a3")
    move, places = next(op for op in module.walk() if op.name == "pto.tmov"), Places()
    assert overlap(places.of(move.dst), places.of(move.ins[0])) is Overlap.NONE


@pytest.mark.parametrize("language", ["ascendc", "pto-isa"])
def test_the_emitters_refuse_its_moves(stash, language):
    with pytest.raises(ptoc.PtoError, match=r"pto\.tmov cannot be emitted"):
        emit(scheduled(kernel(), "a3")[0], language)


def test_overflow_names_the_space(stash):
    with pytest.raises(ptoc.PtoError, match="the stash overflows: 6144 bytes are needed here, and 4096 are available"):
        scheduled(kernel(cols=520), "a3")


@pytest.mark.parametrize(
    ("source", "target", "memory"),
    [(pto.Pipe.MTE2, LIFT, "the stash"), (LIFT, pto.Pipe.MTE2, "the stash"), (LIFT, pto.Pipe.V, "tile memory")],
)
def test_the_flags_of_the_pipe_are_inserted_and_a_missing_one_is_a_race(stash, source, target, memory):
    module, entry = scheduled(kernel(), "a3")
    flags = [op for op in module.walk() if isinstance(op, pto.FlagOp) and (op.source, op.target) == (source, target)]
    assert flags
    for flag in flags:
        flag.detach()
        flag.erase()
    with pytest.raises(ptoc.HazardError, match=f"race on bytes .* of {memory}: .* on {target} .* on {source}"):
        run(module, entry)


def test_pipes_that_no_flag_connects_get_a_barrier(monkeypatch):
    add_stash(monkeypatch, lacks=[(LIFT, pto.Pipe.V)])
    module, entry = scheduled(kernel(), "a3")
    assert not any(isinstance(op, pto.FlagOp) and (op.source, op.target) == (LIFT, pto.Pipe.V) for op in module.walk())
    run(module, entry)


def test_a_flag_between_such_pipes_is_refused(monkeypatch):
    add_stash(monkeypatch)
    module = parse(kernel(), "kernel.pto")
    lower(module, "scheduled", "a3")
    add_stash(monkeypatch, lacks=[(LIFT, pto.Pipe.V)])
    with pytest.raises(ptoc.PtoError, match="no flag goes from PIPE_LIFT to PIPE_V"):
        run(module, "pairs")
