"""Kernels with copies that a chip cannot do at once, or that have an unusual shape, in the form of `mixed_programs`."""

import numpy as np

from support.cube_programs import DTYPES, Program, exact, numbers
from support.mixed_programs import SPLIT_AXES, Case, Core, Group, to_vectors

_RELU = "reluPreMode = #pto<relu_pre_mode normal_relu>"
_EPILOGUE = ", acc_push_epilogue = #pto.acc_push_epilogue<layout = nz2nd, quant = f32_f16, relu = normal_relu>"


def _program(text, inputs, expected, element):
    return Program(str(text), inputs, np.full(expected.shape, 77, DTYPES[element]), expected.astype(DTYPES[element]))


def delivered(arch, name, split, *, result="f16", valid=(32, 64), start=(0, 0)):
    """The valid part of a product of 32x64, or what lies `start` further on, goes to the vector cores in halves.

    For an insert, `start` is where each half goes. A result that is not f32 has also been through relu.
    """
    t = Core("vector", arch, a="f16", b="f16", c=result)
    t._kind, axis = None, SPLIT_AXES[split]
    factors = (("left", "a", (32, 32)), ("right", "b", (32, 64)))
    moved = [t.op("tmov", [t.loaded(each, shape)], t.tile(space, shape, "f16")) for space, each, shape in factors]
    total = t.op("tmatmul", moved, t.tile("acc", (32, 64), "f32", valid))
    half = [extent // 2 if each == axis else extent for each, extent in enumerate(valid)]
    modes = [f"accToVecMode = #pto.acc_to_vec_mode<dual_mode_split_{' mn'[split]}>", *[_RELU] * (result != "f32")]
    tile = t.plain((48, 96), result) if name == "tinsert" else t.plain((32, 64), result, half)
    t.op(name, [total, *(() if name == "tmov" else start)], tile, f"{{{', '.join(modes)}}}")
    origin = [t.index("muli", t.query("subblock_idx"), half[axis]) if each == axis else 0 for each in (0, 1)]
    part = t.subview(tile, start, half) if name == "tinsert" else tile
    t.op("tstore", [part], t.window("c", valid, origin, half))
    a, b = numbers("f16", 32, 32, most=4), numbers("f16", 32, 64, most=4)
    top, left = start if name == "textract" else (0, 0)
    product = exact(a, b)[top : top + valid[0], left : left + valid[1]]
    return _program(t, [a, b], product if result == "f32" else np.maximum(product, 0), result)


def boxed_from_rows(arch, element):
    """An NZ tile is loaded from rows, and those bytes are stored as they lie."""
    t, lanes = Core("vector", arch, a=element, c=element), 32 // np.dtype(DTYPES[element]).itemsize
    t.op("tload", [t.window("a", (20, 100), (3, 5), (16, 64))], t.tile("vec", (16, 64), element, addr=0))
    shape = 1024 // lanes, lanes
    t.op("tstore", [t.tile("vec", shape, element, None, "", addr=0)], t.window("c", shape))
    a = numbers(element, 20, 100, most=100)
    return _program(t, [a], a[3:19, 5:69].reshape(16, -1, lanes).transpose(1, 0, 2), element)


def boxed_to_rows(arch):
    """An NZ tile goes back to rows, of which the last box is ragged."""
    t = Core("vector", arch, a="f16", c="f16")
    t.op("tload", [t.window("a", (32, 48))], t.tile("vec", (32, 48), "f16", addr=0))
    t.op("tstore", [t.tile("vec", (32, 48), "f16", (21, 37), addr=0)], t.window("c", (21, 37)))
    a = numbers("f16", 32, 48, most=1000)
    return _program(t, [a], a[:21, :37], "f16")


def single_row(arch):
    """Each vector core pushes half of one plain row, which the cube pops as a plain row and uses as a bias."""
    group = Group(arch, a="f16", b="f16", bias="f32", slots="f32", c="f32")
    group.queue(2, 256, 2)
    cube, vector = group.cores
    window = vector.window("bias", (1, 64), (0, vector.index("muli", vector.query("subblock_idx"), 32)), (1, 32))
    half = vector.op("tload", [window], vector.plain((1, 32)))
    vector(f"pto.tpush_to_aic({half} : {vector.types[half]}) {{split = 2}}")
    row = cube._entry("tpop_from_aiv", "!pto.tile_buf<mat, 1x64xf32>", 2, 0)
    start = cube.op("tmov", [row], cube.tile("bias", (1, 64), "f32"))
    cube.free(2)
    total = cube.product(
        cube.loaded("a", (16, 32)), cube.loaded("b", (32, 64)), 16, 32, 64, "f16", "tmatmul.bias", start
    )
    cube.op("tstore", [total], cube.window("c", (16, 64)))
    a, b, bias = numbers("f16", 16, 32), numbers("f16", 32, 64), numbers("f32", 1, 64, most=100)
    return _program(group, [a, b, bias, np.zeros(128, np.float32)], exact(a, b) + bias, "f32")


def _on_a5(function, *arguments, **keywords):
    return Case(lambda arch: function(arch, *arguments, **keywords), ("a5",))


CASES = {
    "converted-push-rows": Case(lambda arch: to_vectors(arch, 1, keys=_EPILOGUE, result="f16")),
    "converted-push-columns": Case(lambda arch: to_vectors(arch, 2, keys=_EPILOGUE, result="f16")),
    "converted-move-rows": _on_a5(delivered, "tmov", 1, valid=(22, 50)),
    "converted-move-columns": _on_a5(delivered, "tmov", 2),
    "short-move": _on_a5(delivered, "tmov", 1, result="f32", valid=(10, 21)),
    "extract-rows": _on_a5(delivered, "textract", 1, result="f32", valid=(12, 40), start=(16, 16)),
    "extract-columns": _on_a5(delivered, "textract", 2, valid=(16, 32), start=(16, 32)),
    "converted-insert": _on_a5(delivered, "tinsert", 1, start=(5, 16)),
    "insert-columns": _on_a5(delivered, "tinsert", 2, result="f32", start=(3, 8)),
    "single-row": Case(single_row),
    "boxed-from-rows-f32": Case(lambda arch: boxed_from_rows(arch, "f32")),
    "boxed-from-rows-i8": Case(lambda arch: boxed_from_rows(arch, "i8")),
    "boxed-to-rows": Case(boxed_to_rows),
}
