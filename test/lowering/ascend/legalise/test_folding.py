"""Reductions that first combine pieces of their source elementwise."""

import numpy as np
import pytest

import ptoc
from support.chips import on_both_archs, scheduled, simulated

UFUNCS = {"sum": np.add, "max": np.maximum, "min": np.minimum, "prod": np.multiply}
TYPES = {"f32": np.float32, "f16": np.float16, "i32": np.int32, "i16": np.int16}


def program(name, axis, element, shape, valid):
    """The valid shape is static, or with None that of the last two arguments."""
    rows, cols = valid or ("%r", "%c")
    whole, kept = f"{shape[0]}x{shape[1]}", 32 * -(-shape[1 - axis] // 32)
    extents = "x".join(map(str, valid or "??"))
    source = f"!pto.tile_buf<vec, {whole}x{element}, valid={extents}>"
    line = f"{kept}x1x{element}, valid=?x1, blayout=col_major" if axis else f"1x{kept}x{element}, valid=1x?"
    view, part = f"!pto.tensor_view<?x?x{element}>", f"!pto.partition_tensor_view<?x?x{element}>"
    sizes = "%r, %one" if axis else "%one, %c"
    return f"""func.func @k(%x: !pto.ptr<{element}>, %out: !pto.ptr<{element}>, %r: index, %c: index) {{
      %zero = arith.constant 0 : index
      %one = arith.constant 1 : index
      %xv = pto.make_tensor_view %x, shape = [%r, %c], strides = [%c, %one] : {view}
      %xp = pto.partition_view %xv, offsets = [%zero, %zero], sizes = [%r, %c] : {view} -> {part}
      %t = pto.alloc_tile {"" if valid else f"valid_row = {rows} valid_col = {cols}"} : {source}
      pto.tload ins(%xp : {part}) outs(%t : {source})
      %d = pto.alloc_tile {"valid_row = %r" if axis else "valid_col = %c"} : !pto.tile_buf<vec, {line}>
      pto.t{"row" if axis else "col"}{name} ins(%t : {source}) outs(%d : !pto.tile_buf<vec, {line}>)
      %ov = pto.make_tensor_view %out, shape = [{sizes}], strides = [%one, %one] : {view}
      %op = pto.partition_view %ov, offsets = [%zero, %zero], sizes = [{sizes}] : {view} -> {part}
      pto.tstore ins(%d : !pto.tile_buf<vec, {line}>) outs(%op : {part})
      return
    }}"""


@on_both_archs
@pytest.mark.parametrize(
    ("name", "axis", "element", "shape", "valid"),
    [
        ("sum", 1, "f32", (4, 4096), (4, 4096)),
        ("max", 1, "f32", (30, 320), (29, 320)),
        ("min", 1, "f16", (6, 7168), (6, 7168)),
        ("sum", 1, "f32", (16, 1008), (16, 1001)),
        ("sum", 1, "f32", (5, 8192), (5, 8192)),  # leaves room for little scratch
        ("sum", 1, "i32", (3, 2752), (3, 2752)),
        ("max", 1, "f32", (8, 4096), None),
        ("sum", 0, "f32", (101, 64), (101, 60)),
        ("prod", 0, "i16", (64, 128), (64, 128)),
        ("min", 0, "f32", (300, 40), None),
    ],
)
def test_values(name, axis, element, shape, valid, arch):
    module, entry = scheduled(program(name, axis, element, shape, valid), arch)
    is_folded = {"sum": "pto.tadd ", "prod": "pto.tmul "}.get(name, f"pto.t{name} ") in str(module)
    assert is_folded or arch == "a5"  # whose calls start so slowly that it pays less often
    kernel, generator = simulated(module, entry, arch, strict=True), np.random.default_rng(0)
    for size in [valid] if valid else [shape, (1, 1), (shape[0] - 1, shape[1] // 2 + 3)]:
        x = (generator.integers(-999, 999, size) | 1).astype(TYPES[element])
        kernel(x, out := np.zeros(size[1 - axis], x.dtype), *size)
        np.testing.assert_array_equal(out, UFUNCS[name].reduce(x, axis, x.dtype))


@pytest.mark.parametrize(("axis", "shape", "most"), [(1, (4, 4096), 700), (0, (256, 64), 900)])
def test_it_takes_about_two_cycles_for_a_repeat(axis, shape, most):
    kernel = ptoc.compile(program("sum", axis, "f32", shape, shape), "sim", "a3")
    profile = kernel.profile(np.ones(shape, np.float32), np.ones(shape[1 - axis], np.float32), *shape)
    assert profile.pipe_cycles["V"] <= most
