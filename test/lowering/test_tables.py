"""`mgather` and `mscatter` move what NumPy's indexing does, and nothing else."""

import numpy as np
import pytest

import ptoc
from ptoc.dialects.elements.types import U32
from ptoc.dialects.pto import OutOfBounds, ScatterAtomic
from support.chips import on_both_archs, scheduled
from support.everywhere import PLACES, Kernels, everywhere
from support.table_cases import CASES, ELEMENT, ROW, SCATTER, VALID, Case, check

KERNELS = Kernels({case: case.module() for case in CASES})


@everywhere
@pytest.mark.parametrize("case", CASES, ids=str)
def test_like_numpy(case, place):
    kernel = KERNELS.at(place, case)
    for entries in (7, 1, 0) if case.mode is case.op.IGNORING else (7, 1):
        check(case, kernel, entries, strays=case.mode is not OutOfBounds.ERROR)


STRICT = [case for case in CASES if case.mode is OutOfBounds.ERROR]


@pytest.mark.parametrize("place", [place for place in PLACES if "host" not in place])
@pytest.mark.parametrize("case", STRICT, ids=str)
def test_an_index_out_of_range_is_named(case, place):
    kernel, size = KERNELS.at(place, case), 7 * (VALID[1] if case.coalesce is ELEMENT else 1)
    for index in (size, -3):
        arguments = case.arguments(7, strays=False)
        arguments[1].flat[0], before = index, arguments[0].copy()
        with pytest.raises(ptoc.PtoError, match=rf"'{case.op.name}' .* 0 to {size - 1}, found {index}"):
            kernel(*arguments)
        np.testing.assert_array_equal(arguments[0], before)


@on_both_archs
@pytest.mark.parametrize("case", STRICT, ids=str)
def test_a_chip_touches_no_other_memory(case, arch):
    check(case, KERNELS.at(f"host-{arch}", case), 7, strays=True)


@pytest.mark.parametrize("place", ["cpu", "sim-a3"])
@pytest.mark.parametrize("case", CASES[1:3], ids=str)
def test_an_empty_table_has_nothing_to_clamp_or_wrap_to(case, place):
    with pytest.raises(ptoc.PtoError, match="out of range"):
        KERNELS.at(place, case)(*case.arguments(0, strays=False))


@pytest.mark.parametrize("place", ["cpu", "sim-a3", "host-a5"])
def test_the_additions_of_all_blocks_count(place):
    case = CASES[10]
    expected, found = (case.arguments(7, strays=True) for _ in range(2))
    for _ in range(5):
        case.apply(*expected)
    KERNELS.at(place, case)(*found, blocks=5)
    np.testing.assert_array_equal(found[0], expected[0])


def test_an_atomic_that_no_chip_has_is_refused():
    with pytest.raises(ptoc.PtoError, match="cannot compare ui32 with global memory atomically"):
        scheduled(str(Case(SCATTER, ROW, U32, atomic=ScatterAtomic.MAX).module()), "a3")


@pytest.mark.parametrize("target", ["cpu", "interp", "sim"])
@pytest.mark.parametrize("coalesce", ["row", "elem"])
def test_a_window_that_a_branch_chooses(coalesce, target):
    count = 1 if coalesce == "row" else 8
    kernel = ptoc.compile(
        f"""
        !w = !pto.partition_tensor_view<4x8xf32>
        !t = !pto.tile_buf<vec, 1x8xf32>
        !i = !pto.tile_buf<vec, 1x8xi32, valid=1x{count}>
        func.func @k(%x: !pto.ptr<f32>, %index: i32, %is_lower: i1) {{
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          %c4 = arith.constant 4 : index
          %c8 = arith.constant 8 : index
          %c16 = arith.constant 16 : index
          %g = pto.make_tensor_view %x, shape = [%c8, %c16], strides = [%c16, %c1] : !pto.tensor_view<?x?xf32>
          %upper = pto.partition_view %g, offsets = [%c0, %c0], sizes = [%c4, %c8] : !pto.tensor_view<?x?xf32> -> !w
          %lower = pto.partition_view %g, offsets = [%c4, %c8], sizes = [%c4, %c8] : !pto.tensor_view<?x?xf32> -> !w
          %w = arith.select %is_lower, %lower, %upper : !w
          %i = pto.alloc_tile : !i
          %t = pto.alloc_tile : !t
          pto.texpands ins(%index : i32) outs(%i : !i)
          pto.mgather ins(%w, %i : !w, !i) outs(%t : !t) {{coalesce = #pto<coalesce {coalesce}>}}
          %first = pto.partition_view %g, offsets = [%c0, %c0], sizes = [%c1, %c8] : !pto.tensor_view<?x?xf32>
          pto.tstore ins(%t : !t) outs(%first : !pto.partition_tensor_view<1x8xf32>)
          return
        }}""",
        target,
    )
    table = (x := np.arange(128, dtype=np.float32).reshape(8, 16))[4:, 8:].copy()
    kernel(x, 3 if coalesce == "row" else 19, True)
    np.testing.assert_array_equal(x[0, :8], table[3] if coalesce == "row" else table.flat[19])


@pytest.mark.parametrize(("arch", "reader", "writer"), [("a3", "MTE2", "MTE3"), ("a5", "V", "V")])
def test_a_kernels_own_flags_order_them_by_their_pipes(arch, reader, writer):
    def flag(source, target):
        pipes = f"[<PIPE_{source}>, <PIPE_{target}>, <EVENT_ID0>]"
        return f"pto.barrier <PIPE_{source}>" if source == target else f"pto.set_flag{pipes}\npto.wait_flag{pipes}"

    text = f"""
        !w = !pto.partition_tensor_view<8x8xi32>
        !t = !pto.tile_buf<vec, 8x8xi32>
        !i = !pto.tile_buf<vec, 1x8xi32>
        func.func @k(%x: !pto.ptr<i32>, %out: !pto.ptr<i32>) {{
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          %c8 = arith.constant 8 : index
          %g = pto.make_tensor_view %x, shape = [%c8, %c8], strides = [%c8, %c1] : !pto.tensor_view<?x?xi32>
          %h = pto.make_tensor_view %out, shape = [%c8, %c8], strides = [%c8, %c1] : !pto.tensor_view<?x?xi32>
          %from = pto.partition_view %g, offsets = [%c0, %c0], sizes = [%c8, %c8] : !pto.tensor_view<?x?xi32> -> !w
          %to = pto.partition_view %h, offsets = [%c0, %c0], sizes = [%c8, %c8] : !pto.tensor_view<?x?xi32> -> !w
          %i = pto.alloc_tile : !i
          %t = pto.alloc_tile : !t
          pto.tload ins(%from : !w) outs(%i : !i)
          {flag("MTE2", reader)}
          pto.mgather ins(%from, %i : !w, !i) outs(%t : !t) {{coalesce = #pto<coalesce row>}}
          {flag(reader, writer)}
          pto.mscatter ins(%t, %i : !t, !i) outs(%to : !w)
          {flag(writer, "S")}
          return
        }}"""
    x, out = (
        np.arange(64, dtype=np.int32)[::-1].reshape(8, 8) % 8 + np.int32([0, *range(10, 17)])[:, None],
        np.zeros((8, 8), np.int32),
    )
    ptoc.compile(text, "sim", arch)(x, out)
    np.testing.assert_array_equal(out, x)
