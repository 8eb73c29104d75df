"""Every reduction in types that a chip folds itself, through another type, or on the scalar pipe."""

from itertools import product

import ml_dtypes
import numpy as np
import pytest

from support.chips import on_both_archs, on_both_models, portable
from support.tile_text import function

ROWS, COLUMNS = 32, 160
FOLDS = {"sum": np.add, "prod": np.multiply, "max": np.maximum, "min": np.minimum}
DTYPES = {"f32": np.float32, "f16": np.float16, "bf16": ml_dtypes.bfloat16, "i8": np.int8, "ui16": np.uint16}
DTYPES |= {"i32": np.int32, "ui32": np.uint32, "i64": np.int64}
CASES = list(product(FOLDS, (0, 1)))


def every_reduction(element):
    body = [f"%t = pto.alloc_tile : !T<{ROWS}x{COLUMNS}x{element}>", "load %t, %x"]
    source = f"!T<{ROWS}x{COLUMNS}x{element}, valid=?x?>"
    body += [f"%s = pto.subview %t[%c0, %c0] sizes [{ROWS}, {COLUMNS}] valid [%n, %m] : {body[0][22:]} -> {source}"]
    for index, (name, axis) in enumerate(CASES):
        row, column = (
            f"valid_col = %m : !T<1x{COLUMNS}x{element}, valid=1x?>",
            f"valid_row = %n : !T<{ROWS}x1x{element}, valid=?x1, blayout=col_major>",
        )
        body += [
            f"%d{index} = pto.alloc_tile {(row, column)[axis]}",
            f"t{('col', 'row')[axis]}{name} %s -> %d{index}",
            f"store %d{index}, %y at %c{index * COLUMNS}",
        ]
    return portable(
        function(f"%x: !pto.ptr<{element}>, %y: !pto.ptr<{element}>, %n: index, %m: index", "\n".join(body))
    )


def values(dtype):
    """Floats are mostly 1 or -1, so that their sums and products are exact in any order."""
    generator = np.random.default_rng(0)
    if np.dtype(dtype).kind in "iu":
        return generator.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, (ROWS, COLUMNS), dtype) | 1
    x = generator.choice([1, -1, 2, -0.5], (ROWS, COLUMNS), p=[0.45, 0.45, 0.05, 0.05])
    x[3, 2], x[5, 70] = np.nan, np.inf
    return x.astype(dtype)


def folded(name, x, axis):
    is_integer = x.dtype.kind in "iu"
    low, high = (np.iinfo(x.dtype).min, np.iinfo(x.dtype).max) if is_integer else (-np.inf, np.inf)
    start, wide = {"sum": 0, "prod": 1, "max": low, "min": high}[name], x.dtype if is_integer else np.float32
    return FOLDS[name].reduce(x.astype(wide), axis, wide, initial=start).astype(x.dtype)


@on_both_archs
@pytest.mark.parametrize("element", DTYPES)
def test_reductions_of_a_dynamic_region(element, arch):
    (kernels,) = on_both_models([every_reduction(element)], arch)
    x = values(DTYPES[element])
    for kernel, (rows, columns) in product(kernels, [(9, 131), (1, 5), (4, 0), (0, 3)]):
        y = np.zeros((len(CASES), COLUMNS), x.dtype)
        kernel(x, y, rows, columns)
        for found, (name, axis) in zip(y, CASES, strict=True):
            expected = np.zeros_like(found)
            expected[: (columns, rows)[axis]] = folded(name, x[:rows, :columns], axis)
            comparable = [each if x.dtype.kind in "iu" else each.astype(np.float32) for each in (found, expected)]
            np.testing.assert_array_equal(*comparable, f"{name} along axis {axis} of {rows}x{columns}")
