"""Views, aliases, valid shapes and scalar access, by their values."""

import numpy as np
import pytest

from support.tile_text import compiled, function, on_cpu_and_interp

pytestmark = on_cpu_and_interp


def run(target, body, *scalars, parameters="", arch="a3", blocks=1, size=512):
    """`%x` counts from 0, and `%y`, which is returned, starts as -1."""
    x, y = np.arange(size, dtype=np.float32), np.full(size, -1, np.float32)
    text = function(f"%x: !pto.ptr<f32>, %y: !pto.ptr<f32>{parameters}", body, arch)
    compiled(text, target)(x, y, *scalars, blocks=blocks)
    return y


def grid(rows, columns):
    return np.arange(rows * columns, dtype=np.float32).reshape(rows, columns)


def load_window(shape, strides, offsets, sizes, tile, result=None):
    lists = ["[" + ", ".join(f"%c{n}" for n in numbers) + "]" for numbers in (shape, strides, offsets, sizes)]
    view = f"!pto.tensor_view<{'?x' * len(shape)}f32>"
    window = f"!pto.partition_tensor_view<{result or 'x'.join(map(str, sizes))}xf32>"
    return f"""
      %g = pto.make_tensor_view %x, shape = {lists[0]}, strides = {lists[1]} : {view}
      %w = pto.partition_view %g, offsets = {lists[2]}, sizes = {lists[3]} : {view} -> {window}
      %t = pto.alloc_tile : !T<{tile}>
      tload %w -> %t
      store %t, %y"""


@pytest.mark.parametrize(
    ("shape", "strides", "offsets", "sizes", "tile", "result"),
    [
        ([64], [1], [5], [16], "1x16xf32", None),
        ([64], [3], [5], [16], "1x16xf32", None),
        ([64], [1], [5], [8], "8x1xf32, blayout=col_major", None),
        ([64], [1], [8], [32], "4x8xf32", "4x8"),
        ([16, 16], [16, 1], [3, 2], [4, 8], "4x8xf32", None),
        ([16, 16], [1, 16], [3, 2], [8, 4], "8x4xf32, blayout=col_major", None),
        ([16, 16], [16, 1], [3, 2], [8, 1], "8x1xf32, blayout=col_major", None),
        ([16, 16], [0, 1], [3, 2], [4, 8], "4x8xf32", None),
        ([4, 8, 16], [128, 16, 1], [1, 2, 8], [1, 4, 8], "4x8xf32", "4x8"),
        ([2, 2, 2, 4, 16], [256, 128, 64, 16, 1], [0, 1, 0, 1, 4], [2, 1, 2, 3, 8], "12x8xf32", None),
    ],
)
def test_windows_of_any_rank_flatten_into_rows(target, shape, strides, offsets, sizes, tile, result):
    indices = np.ix_(*(np.arange(size) + offset for offset, size in zip(offsets, sizes, strict=True)))
    expected = sum(index * stride for index, stride in zip(indices, strides, strict=True)).ravel()
    y = run(target, load_window(shape, strides, offsets, sizes, tile, result))
    np.testing.assert_array_equal(y[: expected.size], expected)


def test_a_larger_window_gives_its_top_left(target):
    y = run(target, load_window([16, 16], [16, 1], [1, 1], [9, 12], "4x8xf32, valid=2x3"))
    np.testing.assert_array_equal(y[:32].reshape(4, 8)[:2, :3], grid(16, 16)[1:3, 1:4])
    assert np.count_nonzero(y != -1) == 6


def test_a_view_tells_its_sizes_and_strides(target):
    body = """
      %g = pto.make_tensor_view %x, shape = [%c5, %c7], strides = [%c9, %c2] : !pto.tensor_view<?x?xf32>
      %size = pto.get_tensor_view_dim %g, %i : !pto.tensor_view<?x?xf32> -> index
      %stride = pto.get_tensor_view_stride %g, %i : !pto.tensor_view<?x?xf32> -> index
      %v = pto.load_scalar %x[%stride] : !pto.ptr<f32> -> f32
      pto.store_scalar %v, %y[%size] : !pto.ptr<f32>, f32"""
    assert run(target, body, 0, parameters=", %i: index")[5] == 9
    assert run(target, body, 1, parameters=", %i: index")[7] == 2


def test_a_column_is_read_as_a_row_through_its_address(target):
    body = """
      %t = pto.alloc_tile addr = %a0 : !T<16x8xf32>
      %column = pto.alloc_tile addr = %a512 : !T<16x1xf32, blayout=col_major>
      load %t, %x
      trowsum %t -> %column
      %row = pto.alloc_tile addr = %a512 : !T<1x16xf32>
      store %row, %y"""
    np.testing.assert_array_equal(run(target, body)[:16], grid(16, 8).sum(1))


def test_an_address_carries_a_sum_through_a_loop(target):
    body = """
      %first = pto.alloc_tile addr = %at : !T<1x8xf32>
      load %first, %x
      scf.for %i = %c8 to %c32 step %c8 {
        %sum = pto.alloc_tile addr = %a64 : !T<1x8xf32>
        %term = pto.alloc_tile addr = %a0 : !T<1x8xf32>
        load %term, %x at %i
        tadd %sum, %term -> %sum
      }
      store %first, %y"""
    np.testing.assert_array_equal(run(target, body, 64, parameters=", %at: i64")[:8], grid(4, 8).sum(0))


def test_a_subview_keeps_the_pitch_of_its_parent(target):
    body = """
      %t = pto.alloc_tile : !T<8x16xf32>
      load %t, %x
      %s = pto.subview %t[%i, %c8] sizes [2, 8] : !T<8x16xf32> -> !T<2x8xf32>
      tneg %s -> %s
      store %t, %y"""
    expected = grid(8, 16)
    expected[3:5, 8:] *= -1
    np.testing.assert_array_equal(run(target, body, 3, parameters=", %i: index")[:128], expected.ravel())


def test_bitcast_and_reshape_are_the_same_bytes(target):
    body = """
      %t = pto.alloc_tile : !T<2x8xf32>
      load %t, %x
      %bits = pto.bitcast %t : !T<2x8xf32> -> !T<2x8xi32>
      tadds %bits, %step -> %bits
      %turned = pto.treshape %t : !T<2x8xf32> -> !T<8x2xf32, blayout=col_major>
      store %turned, %y"""
    expected = (grid(2, 8).view(np.int32) + (1 << 23)).view(np.float32).T
    np.testing.assert_array_equal(run(target, body, 1 << 23, parameters=", %step: i32")[:16], expected.ravel())


def test_scalar_access_counts_in_storage_order(target):
    body = """
      %t = pto.alloc_tile : !T<8x2xf32, blayout=col_major>
      load %t, %x
      %v = pto.tgetval ins(%t, %c3 : !T<8x2xf32, blayout=col_major>, index) outs : f32
      tsetval %c8, %v -> %t
      store %t, %y"""
    assert run(target, body)[:4].tolist() == [0, 6, 2, 3]


def test_row_plus_one_lengthens_the_pitch(target):
    body = """
      %t = pto.alloc_tile : !T<2x8xf32, compact=2>
      load %t, %x
      %v = pto.tgetval ins(%t, %c9 : !T<2x8xf32, compact=2>, index) outs : f32
      pto.store_scalar %v, %y[%c0] : !pto.ptr<f32>, f32"""
    assert run(target, body)[0] == 8


def test_extract_copies_a_window(target):
    body = """
      %t = pto.alloc_tile : !T<8x16xf32>
      %s = pto.alloc_tile : !T<2x8xf32>
      load %t, %x
      textract %t, %i, %c5 -> %s
      store %s, %y"""
    np.testing.assert_array_equal(run(target, body, 6, parameters=", %i: index")[:16], grid(8, 16)[6:, 5:13].ravel())


@pytest.mark.parametrize(("pad", "value"), [(1, 0), (2, np.inf), (3, -np.inf)])
@pytest.mark.parametrize("address", ["%a0", "%a1024"])
def test_fill_pad_fills_the_physical_extent(target, pad, value, address):
    body = f"""
      %t = pto.alloc_tile addr = %a0 valid_row = %n valid_col = %n : !T<4x8xf32, valid=?x?>
      %d = pto.alloc_tile addr = {address} : !T<4x16xf32, pad={pad}>
      load %t, %x
      tfillpad %t -> %d
      store %d, %y"""
    expected = np.full((4, 16), value, np.float32)
    expected[:3, :3] = grid(4, 8)[:3, :3]
    np.testing.assert_array_equal(run(target, body, 3, parameters=", %n: index")[:64], expected.ravel())


def test_move_copies_the_overlap_of_the_valid_regions(target):
    body = """
      %whole = pto.alloc_tile addr = %a0 : !T<4x8xf32>
      %t = pto.alloc_tile addr = %a0 valid_row = %n : !T<4x8xf32, valid=?x5>
      %d = pto.alloc_tile addr = %a128 : !T<4x8xf32, valid=3x8>
      load %whole, %x
      load %d, %y
      tmov %t -> %d
      store %d, %y"""
    for rows in 2, 4:
        expected = np.full((4, 8), -1, np.float32)
        expected[: min(rows, 3), :5] = grid(4, 8)[: min(rows, 3), :5]
        np.testing.assert_array_equal(run(target, body, rows, parameters=", %n: index")[:32], expected.ravel())


def test_sources_are_read_over_the_region_of_the_destination(target):
    body = """
      %t = pto.alloc_tile valid_col = %c8 : !T<1x8xf32, valid=1x?>
      %d = pto.alloc_tile : !T<1x8xf32>
      load %t, %x
      pto.set_validshape %t, %c1, %n : !T<1x8xf32, valid=1x?>
      tadd %t, %t -> %d
      %rows, %columns = pto.get_validshape %t : !T<1x8xf32, valid=1x?>
      store %d, %y at %columns"""
    assert run(target, body, 2, parameters=", %n: index")[:10].tolist() == [-1, -1, *range(0, 16, 2)]


def test_an_empty_region_does_nothing(target):
    body = """
      %t = pto.alloc_tile addr = %a0 : !T<2x8xf32>
      %nothing = pto.alloc_tile addr = %a0 : !T<2x8xf32, valid=0x0>
      load %t, %x
      texp %t -> %nothing
      trowsum %t -> %nothing
      tcolmax %t -> %nothing
      store %nothing, %y at %c9999
      store %t, %y"""
    np.testing.assert_array_equal(run(target, body)[:16], range(16))


def test_a_block_of_32_bytes_repeats_along_its_row(target):
    body = """
      %t = pto.alloc_tile : !T<4x24xf32>
      %v = pto.alloc_tile : !T<4x8xf32>
      load %t, %x
      load %v, %x
      trowexpandsub %t, %v -> %t
      store %t, %y"""
    np.testing.assert_array_equal(run(target, body)[:96], (grid(4, 24) - np.tile(grid(4, 8), 3)).ravel())


def test_a_scalar_of_another_type_is_converted(target):
    body = """
      %t = pto.alloc_tile : !T<1x8xf32>
      load %t, %x
      tadds %t, %integer -> %t
      tmuls %t, %half -> %t
      store %t, %y"""
    y = run(target, body, -2, 0.5, parameters=", %integer: i8, %half: f16")
    np.testing.assert_array_equal(y[:8], (np.arange(8) - 2) / 2)


def test_atomic_stores_of_all_blocks_add_up(target):
    body = """
      %block = pto.get_block_idx
      %i = arith.index_cast %block : i64 to index
      %start = arith.muli %i, %c8 : index
      %t = pto.alloc_tile : !T<1x8xf32>
      load %t, %x at %start
      store %t, %y atomic"""
    np.testing.assert_array_equal(run(target, body, blocks=40)[:8], grid(40, 8).sum(0) - 1)
