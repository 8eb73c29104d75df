"""Loads and stores with windows that no single copy of a chip can follow."""

import numpy as np
import pytest

import ptoc
from ptoc.embedding import lower, parse
from support.chips import on_both_archs, on_both_models, scheduled
from support.tile_text import function

SIZE, ORIGIN = 20000, 1000
DTYPES = {"f32": np.float32, "i8": np.int8, "i64": np.int64, "f16": np.float16}

# The element type, the tile, and the sizes and strides of the window.
WINDOWS = [
    ("f32", "4x8", [3, 5], [11, 2]),
    ("f32", "4x8", [3, 5], [1, 7]),
    ("i8", "4x32", [3, 5], [-9, 1]),
    ("i64", "4x4", [3, 3], [9, -2]),
    ("f32", "8x1", [7, 1], [5, 1]),
    ("f16", "16x4", [9, 3], [6, 1]),
    ("f32", "1x320", [1, 300], [1, 3]),
    ("f32", "12x8", [2, 2, 3, 7], [200, 50, 9, 1]),
    ("f32", "6x8", [2, 3, 8], [24, 8, 1]),
    ("i8", "4200x32", [4200, 3], [4, 1]),
]


def tile_type(element, shape, sizes):
    layout = ", blayout=col_major" if shape in ("8x1", "16x4") else ""
    return f"!T<{shape}x{element}, valid={np.prod(sizes[:-1])}x{sizes[-1]}{layout}>"


def round_trip(element, shape, sizes, strides):
    """Copies a window of x to the same window of y. Strides that are None are parameters."""
    rank, tile = len(sizes), tile_type(element, shape, sizes)
    view, window = (f"!pto.{kind}<{'?x' * rank}{element}>" for kind in ("tensor_view", "partition_tensor_view"))
    body = [f"%s{axis} = arith.constant {stride} : index" for axis, stride in enumerate(strides or ())]
    extents, zeros = ", ".join(f"%c{size}" for size in sizes), ", ".join(["%c0"] * rank)
    steps = ", ".join(f"%s{axis}" for axis in range(rank))
    for name in "xy":
        body += [
            f"%{name}p = pto.addptr %{name}, %c{ORIGIN} : <{element}> -> <{element}>",
            f"%{name}v = pto.make_tensor_view %{name}p, shape = [{extents}], strides = [{steps}] : {view}",
            f"%{name}w = pto.partition_view %{name}v, offsets = [{zeros}], sizes = [{extents}] : {view} -> {window}",
        ]
    body += [f"%t = pto.alloc_tile : {tile}", "tload %xw -> %t", "tstore %t -> %yw"]
    parameters = [f"%{name}: !pto.ptr<{element}>" for name in "xy"]
    parameters += [] if strides else [f"%s{axis}: index" for axis in range(rank)]
    return function(", ".join(parameters), "\n".join(body), "a5")


def check(kernels, element, sizes, strides, scalars=()):
    x = (np.arange(SIZE) % 127 + 1).astype(DTYPES[element])
    touched = ORIGIN + sum(np.ix_(*(np.arange(size) * stride for size, stride in zip(sizes, strides, strict=True))))
    expected = np.zeros_like(x)
    expected[touched] = x[touched]
    for kernel in kernels:
        y = np.zeros_like(x)
        kernel(x, y, *scalars)
        np.testing.assert_array_equal(y, expected, f"{element} {sizes} with strides {strides}")


@on_both_archs
def test_constant_strides(arch):
    windows = [each for each in WINDOWS if arch == "a5" or each[2][0] < 4096]  # PTOAS refuses more rows on a3
    for (element, _, sizes, strides), kernels in zip(
        windows, on_both_models([round_trip(*x) for x in windows], arch), strict=True
    ):
        check(kernels, element, sizes, strides)


@on_both_archs
def test_strides_that_are_known_only_at_run_time(arch):
    shapes = {"4x8": [3, 5], "8x1": [7, 1]}
    texts = [round_trip("f32", shape, sizes, None) for shape, sizes in shapes.items()]
    for sizes, kernels in zip(shapes.values(), on_both_models(texts, arch), strict=True):
        for strides in [5, 1], [40, 1], [1, 9], [-7, 1], [0, 1], [3, 1], [20, -3]:
            check(kernels, "f32", sizes, strides, strides)


@on_both_archs
def test_a_load_into_part_of_a_tile_spares_the_rest(arch):
    body = """
      %t = pto.alloc_tile : !T<4x16xf32>
      load %t, %x
      %part = pto.subview %t[%c1, %n] sizes [2, 3] : !T<4x16xf32> -> !T<2x3xf32>
      load %part, %x at %c100
      store %t, %y"""
    (kernels,) = on_both_models([function("%x: !pto.ptr<f32>, %y: !pto.ptr<f32>, %n: index", body)], arch)
    x = np.arange(128, dtype=np.float32)
    for kernel in kernels:
        for column in 0, 5, 8:
            y, expected = np.zeros((4, 16), np.float32), x[:64].reshape(4, 16).copy()
            expected[1:3, column : column + 3] = x[100:106].reshape(2, 3)
            kernel(x, y, column)
            np.testing.assert_array_equal(y, expected)


@on_both_archs
def test_neighbouring_cores_store_single_elements(arch):
    body = """
      %block = pto.get_block_idx
      %i = arith.index_cast %block : i64 to index
      %v = pto.load_scalar %x[%i] : !pto.ptr<ui16> -> ui16
      pto.store_scalar %v, %y[%i] : !pto.ptr<ui16>, ui16"""
    (kernels,) = on_both_models([function("%x: !pto.ptr<ui16>, %y: !pto.ptr<ui16>", body)], arch)
    for kernel in kernels:
        x, y = np.arange(65529, 65536, dtype=np.uint16), np.zeros(7, np.uint16)
        kernel(x, y, blocks=5)
        np.testing.assert_array_equal(y, [*x[:5], 0, 0])


def test_an_atomic_store_that_the_chip_lacks_is_refused():
    text = function("%y: !pto.ptr<i64>", "%t = pto.alloc_tile : !T<1x4xi64>\nstore %t, %y atomic")
    with pytest.raises(ptoc.PtoError, match="cannot add i64 to global memory atomically"):
        scheduled(text, "a3")


def test_a_choice_between_a_parameter_and_a_strided_view_is_refused():
    view, window = "!pto.tensor_view<?x?xf32>", "!pto.partition_tensor_view<4x8xf32>"
    body = f"""
      %sparse = pto.make_tensor_view %x, shape = [%c4, %c8], strides = [%c16, %c2] : {view}
      %g = arith.select %choice, %given, %sparse : {view}
      %w = pto.partition_view %g, offsets = [%c0, %c0], sizes = [%c4, %c8] : {view} -> {window}
      %t = pto.alloc_tile : !T<4x8xf32>
      tload %w -> %t"""
    text = function(f"%x: !pto.ptr<f32>, %given: {view}, %choice: i1", body).replace("attributes {pto.entry}", "")
    with pytest.raises(ptoc.PtoError, match="either a view that the function was given"):
        lower(parse(text), "scheduled")
    lower(parse(text.replace("constant 2 :", "constant 1 :")), "scheduled")
