"""Matrix products of tensors give NumPy's values."""

import ml_dtypes
import numpy as np
import pytest

import ptoc
from ptoc.dialects.parsing import parse
from support.kernels import integers
from support.ops.case import IS_EXHAUSTIVE
from support.product_kernels import CASES
from support.targets import on_every_target

_TYPES = {"f32": np.float32, "f16": np.float16, "bf16": ml_dtypes.bfloat16, "i8": np.int8}


def _spelled(shape, element):
    return "".join(f"{size}x" for size in shape) + element


def product_ir(left, right, element):
    result = (*np.broadcast_shapes(left[:-2], right[:-2]), left[-2], right[-1])
    a, b, c = _spelled(left, element), _spelled(right, element), _spelled(result, "i32" if element == "i8" else "f32")
    return f"""func.func @f(%x: memref<{a}>, %y: memref<{b}>, %out: memref<{c}>) {{
      %a = pto_tensor.load %x{[0] * len(left)} sizes {list(left)} : memref<{a}>
      %b = pto_tensor.load %y{[0] * len(right)} sizes {list(right)} : memref<{b}>
      %c = pto_tensor.matmul %a, %b : tensor<{a}>, tensor<{b}>
      pto_tensor.store %c, %out{[0] * len(result)} sizes {list(result)} : tensor<{c}>, memref<{c}>
      return
    }}"""


@on_every_target
@pytest.mark.parametrize(
    ("left", "right", "element"),
    [
        ((7, 33), (33, 19), "f32"),
        ((2, 1, 5, 9), (3, 9, 4), "f16"),
        ((1, 40), (40, 3), "bf16"),
        ((9, 70), (70, 1), "i8"),
        ((3, 1), (1, 5), "f32"),
        ((3, 0), (0, 5), "f32"),
    ],
)
def test_products_of_small_integers_are_exact(target, left, right, element):
    generator = np.random.default_rng(0)
    a, b = (generator.integers(-128, 128, shape) for shape in (left, right))
    out = np.full((a @ b).shape, 7, np.int32 if element == "i8" else np.float32)
    kernel = ptoc.compile(product_ir(left, right, element), target.name, target.arch)
    kernel(a.astype(_TYPES[element]), b.astype(_TYPES[element]), out)
    np.testing.assert_array_equal(out, a @ b)


@pytest.mark.parametrize(
    ("name", "target"),
    [
        (name, target)
        for turn, name in enumerate(CASES)
        for target in ("cpu", "interp")
        if IS_EXHAUSTIVE or (target == "cpu") == (turn % 3 > 0)
    ],
)
def test_kernels_with_products_on_the_host(name, target):
    kernel = ptoc.jit(CASES[name].function).on(target)
    for call in CASES[name].calls():
        call.check(kernel)


@pytest.mark.parametrize("target", ["cpu", "interp"])
def test_the_output_may_be_a_factor(target):
    @ptoc.jit(target=target)
    def function(a, b, out):
        out[:] = a @ b + out

    x = integers(301, 300)
    want = x[1:] @ x[1:] + x[1:]
    function(*[x[1:]] * 3)
    np.testing.assert_array_equal(x[1:], want)
    x, w = integers(301, 300), integers(300, 300)
    want = x[:-1] @ w + x[1:]
    function(x[:-1], w, x[1:])
    np.testing.assert_array_equal(x[1:], want)


@pytest.mark.parametrize("half", [np.float16, ml_dtypes.bfloat16])
def test_a_factor_that_is_only_widened_is_read_in_place(half):
    @ptoc.jit
    def function(x: ptoc.Tensor([ptoc.DYNAMIC, ...]), w, out: ptoc.Tensor([ptoc.DYNAMIC, ...])):
        out[:] = x @ ptoc.cast(w, ptoc.DT_FP32).T

    for rows in (1, 50):
        x, w, out = integers(rows, 70) + 2**-10, integers(90, 70, dtype=half), np.empty((rows, 90), "f")
        function(x, w, out)
        np.testing.assert_array_equal(out, x.astype(np.float64) @ w.astype(np.float64).T)
    assert function.emit(x, w, out, to="loops").count("memref.alloca") == 1


@pytest.mark.parametrize(("rows", "order"), [(1, "F"), (3, "C"), (300, "C"), (300, "F")])
def test_rounding_is_small_and_does_not_depend_on_the_blocks(rows, order):
    @ptoc.jit
    def function(a, b, out):
        out[:] = a @ b

    generator = np.random.default_rng(0)
    a, b = generator.random((rows, 3000), "f"), np.asarray(generator.random((3000, 289), "f"), order=order)
    first, *others = results = np.empty((3, rows, 289), "f")
    kernel = ptoc.compile(parse(function.emit(a, b, first, to="tensor")))
    for blocks, out in zip((1, 3, 64), results, strict=True):
        kernel(a, b, out, blocks=blocks)
    np.testing.assert_allclose(first, a.astype(np.float64) @ b, rtol=2e-6)
    assert all((other == first).all() for other in others)
