"""Row maxima and minima on the host model, which holds each call to the alignment that the vendor's checker wants."""

from itertools import product

import numpy as np

from support.chips import on_both_archs, on_host_model, scheduled
from support.tile_text import function

FOLDS = {"max": np.max, "min": np.min}
DTYPES = {"f32": np.float32, "f16": np.float16}
# Strips down the rows, more rows than one call takes, strips along the rows, and more strips than one call takes.
SHAPES = [(16, 336), (272, 144), (2, 4432), (1, 33232)]


def column(rows, element):
    return f"!T<{rows + -rows % 16}x1x{element}, valid={rows}x1, blayout=col_major>"


def folding(name, element, rows, cols, arch):
    body = f"""
      %t = pto.alloc_tile valid_col = %n : !T<{rows}x{cols}x{element}, valid={rows}x?>
      %d = pto.alloc_tile : {column(rows, element)}
      load %t, %x
      trow{name} %t -> %d
      store %d, %y"""
    return scheduled(
        function(f"%x: !pto.ptr<{element}>, %y: !pto.ptr<{element}>, %n: index", body), arch, is_portable=True
    )


@on_both_archs
def test_rows_of_any_length(arch):
    cases = [(*kind, *shape) for kind, shape in product([("max", "f32"), ("min", "f16")], SHAPES)]
    for (name, element, rows, cols), kernel in zip(
        cases, on_host_model([folding(*case, arch) for case in cases], arch), strict=True
    ):
        # Of one sign, so that a zero in a gap between the partial results would win.
        x = np.random.default_rng(cols).uniform(1, 999, (rows, cols)) * (-1 if name == "max" else 1)
        x = x.astype(DTYPES[element])
        for length in (1, 129, cols - 70, cols):
            kernel(x, y := np.zeros(rows + -rows % 16, x.dtype), length)
            np.testing.assert_array_equal(y[:rows], FOLDS[name](x[:, :length], 1), f"{length} of {rows}x{cols}")


@on_both_archs
def test_rows_whose_pitch_a_branch_chooses(arch):
    narrow, wide = "!pto.tile_buf<vec, 8x16xf32>", "!pto.tile_buf<vec, 8x32xf32>"
    body = f"""
      %a = pto.alloc_tile : {narrow}
      %b = pto.alloc_tile : {wide}
      %d = pto.alloc_tile : {column(8, "f32")}
      load %a, %x
      load %b, %x
      %s = pto.subview %b[%c0, %c0] sizes [8, 16] : {wide} -> {narrow}
      %t = arith.select %first, %a, %s : {narrow}
      trowmax %t -> %d
      store %d, %y"""
    text = function("%x: !pto.ptr<f32>, %y: !pto.ptr<f32>, %first: i1", body)
    (kernel,) = on_host_model([scheduled(text, arch, is_portable=True)], arch)
    x = np.random.default_rng(0).uniform(-9, -1, 256).astype(np.float32)
    for first, rows in (True, x[:128].reshape(8, 16)), (False, x.reshape(8, 32)[:, :16]):
        kernel(x, y := np.zeros(16, np.float32), first)
        np.testing.assert_array_equal(y[:8], rows.max(1))
