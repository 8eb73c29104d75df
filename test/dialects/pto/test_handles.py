"""The ops that make handles mean the same on every target."""

import numpy as np
import pytest

import ptoc
from support.chips import on_both_archs, on_both_models
from support.handle_chains import Chain
from support.targets import on_every_target
from support.tile_text import function, on_cpu_and_interp

SEEDS = range(12)
VIEW, WINDOW = "!pto.tensor_view<?x?xf32>", "!pto.partition_tensor_view<?x?xf32>"
RAMP = np.arange(1024, dtype=np.float32)


def run(target, body, n=0):
    text = function("%x: !pto.ptr<f32>, %y: !pto.ptr<f32>, %n: index", body, target.arch or "a3")
    ptoc.compile(text, *target)(RAMP, y := np.zeros_like(RAMP), n)
    return y


@on_cpu_and_interp
@pytest.mark.parametrize("seed", SEEDS)
def test_random_chains_in_loops(target, seed):
    chain = Chain(seed)
    chain.check(ptoc.compile(chain.text, target))


@on_both_archs
def test_random_chains_on_the_simulator_and_in_ascend_c(arch):
    chains = [Chain(seed) for seed in SEEDS[arch == "a5" :: 2]]
    for chain, kernels in zip(chains, on_both_models([chain.text for chain in chains], arch), strict=True):
        for kernel in kernels:
            chain.check(kernel)


@on_every_target
@pytest.mark.parametrize(
    ("alias", "starts"),
    [("pto.bitcast %s : !T<4x16xf32> -> !T<4x16xi32>", [8, 40, 72, 104]),
     ("pto.treshape %s : !T<4x16xf32> -> !T<4x16xi32>", [8, 24, 40, 56])],
    ids=["bitcast", "treshape"],
)  # fmt: skip
def test_only_a_bitcast_keeps_the_pitch_of_a_subview(target, alias, starts):
    body = f"""
      %t = pto.alloc_tile : !T<4x32xf32>
      load %t, %x
      %s = pto.subview %t[%c0, %c8] sizes [4, 16] : !T<4x32xf32> -> !T<4x16xf32>
      %r = {alias}
      store %r, %y"""
    np.testing.assert_array_equal(run(target, body)[:64].reshape(4, 16), np.add.outer(starts, np.arange(16)))


@on_every_target
def test_a_loop_moves_a_strided_window_along(target):
    body = f"""
      %g = pto.make_tensor_view %x, shape = [%c16, %c8], strides = [%c40, %c3] : {VIEW}
      %first = pto.partition_view %g, offsets = [%c0, %c0], sizes = [%c16, %c8] : {VIEW} -> {WINDOW}
      %last = scf.for %i = %c0 to %n step %c1 iter_args(%w = %first) -> ({WINDOW}) {{
        %t = pto.alloc_tile : !T<2x8xf32>
        pto.tload ins(%w : {WINDOW}) outs(%t : !T<2x8xf32>)
        %at = arith.muli %i, %c16 : index
        store %t, %y at %at
        %rows = pto.get_tensor_view_dim %w, %c0 : {WINDOW} -> index
        %rest = arith.subi %rows, %c2 : index
        %next = pto.partition_view %w, offsets = [%c2, %c0], sizes = [%rest, %c8] : {WINDOW} -> {WINDOW}
        scf.yield %next : {WINDOW}
      }}"""
    np.testing.assert_array_equal(run(target, body, 5)[:80].reshape(10, 8), RAMP[:400].reshape(10, 40)[:, :24:3])


def window(sizes, type):
    strides = ", ".join(["%c256", "%c16", "%c1"][-len(sizes) :])
    view, listed = f"!pto.tensor_view<{'?x' * len(sizes)}f32>", ", ".join(sizes)
    zeros = ", ".join(["%c0"] * len(sizes))
    return f"""
      %g = pto.make_tensor_view %x, shape = [{listed}], strides = [{strides}] : {view}
      %w = pto.partition_view %g, offsets = [{zeros}], sizes = [{listed}] : {view} -> {type}"""


@on_every_target
def test_a_dimension_of_size_1_is_added_where_the_type_has_it(target):
    type = "!pto.partition_tensor_view<4x1x8xf32>"
    body = f"""{window(["%c4", "%c8"], type)}
      %p = pto.partition_view %w, offsets = [%c2, %c0, %c0], sizes = [%c2, %c1, %c8] : {type} -> {WINDOW}
      %t = pto.alloc_tile : !T<2x8xf32>
      tload %p -> %t
      store %t, %y"""
    np.testing.assert_array_equal(run(target, body)[:16], np.r_[32:40, 48:56])


@on_every_target
def test_a_window_that_merges_dimensions_cannot_be_cut_again(target):
    body = f"""{window(["%c2", "%c4", "%c8"], WINDOW)}
      %p = pto.partition_view %w, offsets = [%c3, %c0], sizes = [%c2, %c8] : {WINDOW} -> {WINDOW}
      %t = pto.alloc_tile : !T<2x8xf32>
      tload %p -> %t
      store %t, %y"""
    with pytest.raises(ptoc.PtoError, match="merges dimensions of its view can only be loaded or stored"):
        run(target, body)


@on_every_target
@pytest.mark.parametrize("sizes", [("%c4", "%c8"), ("%c1", "%c16"), ("%n", "%c16")], ids=["columns", "rows", "dynamic"])
def test_a_window_has_to_hold_the_valid_region(target, sizes):
    body = f"""{window(sizes, WINDOW)}
      %t = pto.alloc_tile : !T<2x16xf32>
      tload %w -> %t
      store %t, %y"""
    with pytest.raises(ptoc.PtoError, match="its window"):
        run(target, body, 1)


@on_every_target
def test_an_extent_that_the_type_states_cannot_be_changed(target):
    body = """
      %t = pto.alloc_tile valid_col = %c8 : !T<4x8xf32, valid=4x?>
      pto.set_validshape %t, %n, %c8 : !T<4x8xf32, valid=4x?>
      load %t, %x
      store %t, %y"""
    np.testing.assert_array_equal(run(target, body, 4)[:32], RAMP[:32])
    with pytest.raises(ptoc.PtoError, match="changes an extent that the tile's type states"):
        run(target, body, 2)


@on_every_target
def test_a_subview_may_not_reach_into_the_next_tile(target):
    body = """
      %t = pto.alloc_tile : !T<4x8xf32>
      %next = pto.alloc_tile : !T<4x8xf32>
      load %t, %x
      load %next, %x at %c100
      %s = pto.subview %t[%n, %c0] sizes [2, 8] : !T<4x8xf32> -> !T<2x8xf32>
      store %s, %y
      store %next, %y at %c100"""
    np.testing.assert_array_equal(run(target, body, 2)[:16], RAMP[16:32])
    with pytest.raises(ptoc.PtoError, match=r"outside its tile's memory|bytes 96\.\.159 of a tile that has 128"):
        run(target, body, 3)
