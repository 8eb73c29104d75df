"""`tproduct` means the same on every target, whatever the shapes of its tiles."""

import numpy as np
import pytest
from xdsl.dialects.builtin import ModuleOp

import ptoc
from ptoc.dialects import pto
from ptoc.dialects.elements.types import BF16, F16, F32, I8, SUM_TYPES
from ptoc.dialects.pto.builder import TileBuilder
from support.kernels import integers
from support.targets import on_every_target

M, K, N = 5, 11, 7


def product_module(element, width, flags):
    module, sums = ModuleOp([]), SUM_TYPES[element]
    b = TileBuilder.kernel(module, "f", a=pto.PtrType(element), b=pto.PtrType(element), c=pto.PtrType(sums))
    shapes = (M, K)[:: -1 if "left_transposed" in flags else 1], (K, N)[:: -1 if "right_transposed" in flags else 1]
    left, right = (
        b.load(b.tile(element, (16, 32), shape), b.view(pointer, shape), (0, 0))
        for pointer, shape in zip(b.parameters, shapes, strict=False)
    )
    result = b.view(b.parameters[2], (M, N))
    dst = b.load(b.tile(sums, (8, width), (M, N)), result, (0, 0))
    b.insert(pto.TProductOp.of(left, right, dst, **dict.fromkeys(flags, True)))
    b.store(dst, result, (0, 0))
    return module


@on_every_target
@pytest.mark.parametrize(
    ("element", "width", "flags"),
    [
        (F32, 8, ["accumulates"]),
        (F16, 16, ["left_transposed"]),
        (BF16, 32, ["left_transposed", "right_transposed"]),
        (I8, 32, ["right_transposed", "accumulates"]),
    ],
)
def test_values(target, element, width, flags):
    a, b, c = integers(M, K), integers(K, N), integers(M, N, dtype=SUM_TYPES[element].numpy)
    want = a @ b + c * ("accumulates" in flags)
    stored = (x.T if f"{side}_transposed" in flags else x for x, side in ((a, "left"), (b, "right")))
    kernel = ptoc.compile(product_module(element, width, flags), target.name, target.arch)
    kernel(*(np.ascontiguousarray(x, element.numpy) for x in stored), c)
    np.testing.assert_array_equal(c, want)


@pytest.mark.parametrize(
    ("right", "dst", "message"),
    [
        ("8x32xi8", "4x32xf32", "whose sums are of f32, found elements of i8"),
        ("9x32xf32", "4x32xf32", "factors of one depth, found 8 and 9"),
        ("8x32xf32", "4x16xf32", "the valid shape 4x32, found 4x16"),
    ],
)
def test_tiles_that_do_not_fit(right, dst, message):
    a, b, c = (f"!pto.tile_buf<vec, {shape}>" for shape in ("4x8xf32", right, dst))
    text = f"""func.func @f(%a: {a}, %b: {b}, %c: {c}) {{
      pto.tproduct ins(%a, %b : {a}, {b}) outs(%c : {c})
      return
    }}"""
    with pytest.raises(ptoc.PtoError, match=message):
        ptoc.compile(text)
