"""Matrix products of tensors give NumPy's values."""

import ml_dtypes
import numpy as np
import pytest

import ptoc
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
