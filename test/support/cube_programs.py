"""Kernels for the cube core, each with its arguments and with what NumPy alone says that it gives.

Factors are small whole numbers, so that every sum is exact in any order and results can be compared bit for bit.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

import ml_dtypes
import numpy as np

DTYPES = {
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f32": np.float32,
    "i8": np.int8,
    "ui8": np.uint8,
    "i32": np.int32,
    "ui64": np.uint64,
}
FACTORS = ("f16", "bf16", "f32", "i8")
NZ, ZN = "blayout=col_major, slayout=row_major", "slayout=col_major"
LAYOUTS = {"mat": NZ, "vec": NZ, "left": "slayout=row_major", "right": ZN, "acc": f"{NZ}, fractal=1024"}


class Program(NamedTuple):
    """The kernel is called @kernel. Its last argument is its only output."""

    text: str
    inputs: list[np.ndarray]
    before: np.ndarray
    expected: np.ndarray
    blocks: int = 1

    def arguments(self):
        return [np.ascontiguousarray(each).reshape(-1).copy() for each in (*self.inputs, self.before)]

    def check(self, arguments):
        found = arguments[-1].reshape(self.expected.shape)
        np.testing.assert_array_equal(found.astype(np.float64), self.expected.astype(np.float64))


class Text:
    """Writes a kernel line by line. An integer stands for an index constant."""

    def __init__(self, kind="cube", **pointers):
        self._kind, self._pointers, self._lines, self.types = kind, pointers, [], {}

    def __call__(self, line):
        self._lines.append(line)

    def value(self, definition, type="index"):
        name = f"%v{len(self._lines)}"
        self(f"{name} = {definition} : {type}")
        self.types[name] = type.split(" -> ")[-1]
        return name

    def loop(self, name, stop, step):
        """Opens a loop, and gives its position and how much of a step is left there."""
        self(f"scf.for %{name} = %c0 to %c{stop} step %c{step} {{")
        return f"%{name}", self.value(f"arith.minsi {self.value(f'arith.subi %c{stop}, %{name}')}, %c{step}")

    def tile(self, space, shape, element, valid=None, layout=None, addr=None):
        clauses = "" if addr is None else f" addr = {self.value(f'arith.constant {addr}', 'i64')}"
        fields = [space, f"{shape[0]}x{shape[1]}x{element}"]
        if valid is not None:
            clauses += f" valid_row = {_spelt(valid[:1])} valid_col = {_spelt(valid[1:])}"
            fields.append("valid=?x?")
        fields.append(LAYOUTS.get(space, "") if layout is None else layout)
        return self.value(f"pto.alloc_tile{clauses}", f"!pto.tile_buf<{', '.join(filter(None, fields))}>")

    def subview(self, tile, origin, shape):
        type = re.sub(r"\d+x\d+x", f"{shape[0]}x{shape[1]}x", self.types[tile], count=1)
        return self.value(f"pto.subview {tile}[{_spelt(origin)}] sizes {list(shape)}", f"{self.types[tile]} -> {type}")

    def window(self, pointer, shape, offsets=None, sizes=None, strides=None, layout=""):
        element, sizes = self._pointers[pointer], sizes or shape
        strides = strides or [int(np.prod(shape[axis + 1 :])) for axis in range(len(shape))]
        type = f"!pto.tensor_view<{'?x' * len(shape)}{element}>"
        stated = layout and f" {{layout = #pto.layout<{layout}>}}"
        made = f"pto.make_tensor_view %{pointer}, shape = [{_spelt(shape)}], strides = [{_spelt(strides)}]{stated}"
        extents = "x".join(str(size) if isinstance(size, int) else "?" for size in sizes)
        part = f"offsets = [{_spelt(offsets or [0] * len(shape))}], sizes = [{_spelt(sizes)}]"
        window = f"{type} -> !pto.partition_tensor_view<{extents}x{element}>"
        return self.value(f"pto.partition_view {self.value(made, type)}, {part}", window)

    def op(self, name, ins, out, attributes="", clause=""):
        types = ", ".join(self.types.get(each, "index") for each in ins)
        self(f"pto.{name} ins({_spelt(ins)} : {types}{clause}) outs({out} : {self.types[out]}) {attributes}")
        return out

    def loaded(self, pointer, shape, layout=None, space="mat"):
        return self.op(
            "tload", [self.window(pointer, shape)], self.tile(space, shape, self._pointers[pointer], None, layout)
        )

    def product(self, left, right, m, k, n, element, name="tmatmul", *others):
        """Of two whole `mat` tiles, in a new accumulator."""
        spaces = (("left", left, (m, k)), ("right", right, (k, n)))
        factors = [self.op("tmov", [tile], self.tile(space, shape, element)) for space, tile, shape in spaces]
        return self.op(name, [*factors, *others], self.tile("acc", (m, n), sum_type(element)))

    def body(self):
        numbers = sorted({int(each) for line in self._lines for each in re.findall(r"%c(\d+)", line)})
        return [*(f"%c{number} = arith.constant {number} : index" for number in numbers), *self._lines]

    def function(self, name="kernel"):
        parameters = ", ".join(f"%{name}: !pto.ptr<{element}>" for name, element in self._pointers.items())
        attributes = f" attributes {{pto.kernel_kind = #pto.kernel_kind<{self._kind}>}}" if self._kind else ""
        return f"func.func @{name}({parameters}){attributes} {{\n  " + "\n  ".join([*self.body(), "return"]) + "\n}\n"

    def __str__(self):
        return self.function()


def _spelt(values):
    return ", ".join(f"%c{each}" if isinstance(each, int) else each for each in values)


def sum_type(element):
    return "i32" if element == "i8" else "f32"


def numbers(element, *shape, most=None, seed=0):
    most = most or (127 if element == "i8" else 6)
    return np.random.default_rng([seed, *shape]).integers(-most, most + 1, shape).astype(DTYPES[element])


def exact(a, b):
    return a.astype(np.float64) @ b.astype(np.float64)


def _program(text, inputs, expected, element, before=None, blocks=1):
    before = np.full(expected.shape, 77, DTYPES[element]) if before is None else before
    return Program(str(text), inputs, before, expected.astype(DTYPES[element]), blocks)


def matmul(element, m, k, n, *, a_form="nd", b_form="nd", tile=(32, 64, 32), compact=1):
    """Tiles of the result, each summed in steps along k. The last tile and the last step may be ragged.

    A factor's form is `nd`, or else it is stored transposed: `dn` loads it by columns, and `alias` loads it as it is
    stored and reads those bytes with the other layout.
    """
    t = Text(a=element, b=element, c=sum_type(element))
    height, depth, width = tile

    def compacted(space, shape, type, valid):
        return t.tile(space, shape, type, valid, f"{LAYOUTS[space]}, compact={compact}")

    def factor(pointer, space, form, whole, shape, at, valid, addr):
        if form == "alias":
            stored = t.tile("mat", shape[::-1], element, addr=addr)
            t.op("tload", [t.window(pointer, whole[::-1], at[::-1], valid[::-1])], stored)
            panel = t.tile("mat", shape, element, layout=ZN, addr=addr)
        else:
            window = t.window(pointer, whole, at, valid, (1, whole[0]) if form == "dn" else None, form)
            panel = t.op("tload", [window], t.tile("mat", shape, element, valid, ZN if form == "dn" else NZ))
        return t.op("textract", [panel, 0, 0], compacted(space, shape, element, valid))

    (i, rows), (j, columns) = t.loop("i", m, height), t.loop("j", n, width)
    total = compacted("acc", (height, width), sum_type(element), (rows, columns))
    p, count = t.loop("p", k, depth)
    left = factor("a", "left", a_form, (m, k), (height, depth), (i, p), (rows, count), 0)
    right = factor("b", "right", b_form, (k, n), (depth, width), (p, j), (count, columns), 128 << 10)
    t(f"scf.if {t.value(f'arith.cmpi eq, {p}, %c0')} {{")
    t.op("tmatmul", [left, right], total)
    t("} else {")
    t.op("tmatmul.acc", [total, left, right], total)
    t("}\n}")
    t.op("tstore", [total], t.window("c", (m, n), (i, j), (rows, columns)))
    t("}\n}")
    a, b = numbers(element, m, k), numbers(element, k, n, seed=1)
    return _program(t, [a if a_form == "nd" else a.T, b if b_form == "nd" else b.T], exact(a, b), sum_type(element))


def panels(element):
    """One load brings several steps of k, which are extracted at offsets into two halves of the accumulator."""
    t = Text(a=element, b=element, c=sum_type(element))
    a, b, total = t.loaded("a", (64, 128)), t.loaded("b", (128, 64)), t.tile("acc", (32, 64), sum_type(element))
    for j in 0, 32:
        half = t.subview(total, (0, j), (32, 32))
        for p in 0, 64:
            left = t.op("textract", [a, 32, p], t.tile("left", (32, 64), element))
            right = t.op("textract", [b, p, j], t.tile("right", (64, 32), element))
            t.op(*(("tmatmul.acc", [half, left, right]) if p else ("tmatmul", [left, right])), half)
    t.op("tstore", [total], t.window("c", (32, 64)))
    a, b = numbers(element, 64, 128), numbers(element, 128, 64)
    return _program(t, [a, b], exact(a[32:], b), sum_type(element))


def with_bias(element, m, bias_type=None):
    """A single row goes through `tgemv`, and is added to once more."""
    result, bias_type = sum_type(element), bias_type or sum_type(element)
    k = 512 // np.dtype(DTYPES[element]).itemsize
    t = Text(a=element, b=element, bias=bias_type, c=result)
    bias = t.op("tmov", [t.loaded("bias", (1, 64), "")], t.tile("bias", (1, 64), result))
    left = t.op("tmov", [t.loaded("a", (m, k), "" if m == 1 else None)], t.tile("left", (m, k), element))
    right = t.op("tmov", [t.loaded("b", (k, 64))], t.tile("right", (k, 64), element))
    name, total = "tgemv" if m == 1 else "tmatmul", t.tile("acc", (max(m, 16), 64), result, (m, 64))
    t.op(f"{name}.bias", [left, right, bias], total)
    t.op(f"{name}.acc", [total, left, right], total)
    t.op("tstore", [total], t.window("c", (m, 64)))
    a, b, row = numbers(element, m, k), numbers(element, k, 64), numbers(bias_type, 1, 64, most=100)
    return _program(t, [a, b, row], 2 * exact(a, b) + row.astype(np.float64), result)


def word(scale, offset=0, signed=False):
    return int(np.float32(scale).view(np.uint32)) | (offset & 0x1FF) << 37 | signed << 46


def quantised(total, words, to):
    """The vendor's description of the fixpipe's arithmetic."""
    words = np.asarray(words, np.uint64).astype(np.int64)
    scaled = total.astype(np.float32) * (words & 0xFFFFE000).astype(np.uint32).view(np.float32)
    if to not in ("i8", "ui8"):
        return np.clip(scaled, -65504, 65504) if to == "f16" else scaled
    offset = ((words >> 37 & 0x1FF) ^ 0x100) - 0x100
    return np.clip(np.rint(np.clip(scaled, -256, 255)) + offset, *((-128, 127) if to == "i8" else (0, 255)))


def stored(element, to, *, relu=False, words=None, atomic=False, through=None):
    """One product, which leaves `acc` as `to`. `words` is one quantisation word, or a list with one for each column.

    With `through`, that op takes it to a `mat` tile, which is then multiplied by a second matrix.
    """
    is_list, result = isinstance(words, list), sum_type(to) if through else to
    t = Text(a=element, b=element, words="ui64", second=to if through else "f16", c=result)
    total, clause = t.product(t.loaded("a", (32, 64)), t.loaded("b", (64, 32)), 32, 64, 32, element), ""
    if is_list:
        scaling = t.op("tmov", [t.loaded("words", (1, 32), "")], t.tile("scaling", (1, 32), "ui64"))
        clause = f"{',' if through == 'tmov' else ' fp'} {scaling} : {t.types[scaling]}"
    elif words is not None:
        clause = f"{' pre_quant' if through == 'tinsert' else ','} {t.value(f'arith.constant {words}', 'i64')} : i64"
    modes = ["reluPreMode = #pto<relu_pre_mode normal_relu>"] * relu + [
        "atomicType = #pto<atomic_type atomic_add>"
    ] * atomic
    attributes = f"{{{', '.join(modes)}}}" * bool(modes)
    most = 40 if element == "f16" and not through else None
    a, b = numbers(element, 32, 64, most=most), numbers(element, 64, 32, most=most)
    second, before = numbers(to if through else "f16", 32, 32, most=2), numbers(result, 32, 32, most=50)
    expected = np.maximum(exact(a, b), 0) if relu else exact(a, b)
    if words is not None or (element == "i8" and to != "i32"):
        expected = quantised(expected, word(1, signed=True) if words is None else words, to)
    expected = expected.astype(DTYPES[to])
    if through:
        rows = 64 if through == "tinsert" else 32
        narrow = t.tile("mat", (rows, 32), to)
        t.op(
            through, [total, *{"tmov": (), "textract": (0, 0), "tinsert": (32, 0)}[through]], narrow, attributes, clause
        )
        left = t.op("textract", [narrow, rows - 32, 0], t.tile("left", (32, 32), to))
        right = t.op("tmov", [t.loaded("second", (32, 32))], t.tile("right", (32, 32), to))
        total = t.op("tmatmul", [left, right], t.tile("acc", (32, 32), result))
        expected, attributes, clause = exact(expected, second), "", ""
    t.op("tstore", [total], t.window("c", (32, 32)), attributes, clause)
    if atomic:
        expected = (before + expected) + expected
    inputs = [a, b, np.array(words if is_list else [0] * 32, np.uint64), second]
    return _program(t, inputs, expected, result, before, blocks=2 if atomic else 1)


def in_boxes(element):
    """The right factor and the result are in global memory as `nz`."""
    result, lanes = sum_type(element), 32 // np.dtype(DTYPES[element]).itemsize
    t = Text(a=element, b=element, c=result)
    right = t.op(
        "tload", [t.window("b", (1, 64 // lanes, 2, 16, lanes), layout="nz")], t.tile("mat", (32, 64), element)
    )
    total = t.product(t.loaded("a", (48, 32)), right, 48, 32, 64, element)
    t.op("tstore", [total], t.window("c", (1, 4, 3, 16, 16), layout="nz"))
    a, b = numbers(element, 48, 32), numbers(element, 32, 64)
    boxed = b.reshape(32, -1, lanes).swapaxes(0, 1)
    return _program(t, [a, boxed], exact(a, b).reshape(48, 4, 16).swapaxes(0, 1), result)


def awkward_window(shape, strides):
    """The 32 rows of the left factor lie along several axes, or too far apart for one copy."""
    t = Text(a="f16", b="f16", c="f32")
    left = t.op("tload", [t.window("a", shape, strides=strides)], t.tile("mat", (32, 32), "f16"))
    t.op("tstore", [t.product(left, t.loaded("b", (32, 16)), 32, 32, 16, "f16")], t.window("c", (32, 16)))
    flat, b = numbers("f16", shape[0] * strides[0]), numbers("f16", 32, 16)
    a = np.lib.stride_tricks.as_strided(flat, shape, [2 * stride for stride in strides]).reshape(32, 32)
    return _program(t, [flat, b], exact(a, b), "f32")


def filled(how):
    """The left factor is put together in `mat`: padded with zeros, a constant with some rows loaded, or gathered."""
    t = Text(a="f16", b="f16", indices="i32", scratch="f16", c="f32")
    a, b, left = numbers("f16", 40, 32), numbers("f16", 32, 16), np.zeros((32, 32))
    indices = np.random.default_rng(0).integers(0, 1280 if how == "elem" else 40, 1024).astype(np.int32)
    tile = t.tile("mat", (32, 32), "f16", (21, 11) if how == "padded" else None)
    if how == "padded":
        t.op("tfillpad", [t.op("tload", [t.window("a", (40, 32), sizes=(21, 11))], tile)], tile)
        t(f"pto.set_validshape {tile}, %c32, %c32 : {t.types[tile]}")
        left[:21, :11] = a[:21, :11]
    elif how == "constant":
        t.op("texpands", [t.value("arith.constant 3.0", "f16")], tile)
        t.op("tload", [t.window("a", (40, 32), (7, 0), (3, 32))], t.subview(tile, (13, 0), (16, 32)))
        left[:], left[13:16] = 3, a[7:10]
    elif how == "elem":
        windows = [t.window("a", (40, 32)), t.window("indices", (32, 32)), t.window("scratch", (32, 32))]
        t.op("mgather", windows, tile, "{coalesce = #pto<coalesce elem>}")
        left = a.ravel()[indices].reshape(32, 32)
    else:
        indices[3] = 5 if how == "undefined" else 47
        attributes = f"{{coalesce = #pto<coalesce row>, gatherOob = #pto<gather_oob {how}>}}"
        t.op("mgather", [t.window("a", (40, 32)), t.window("indices", (1, 32))], tile, attributes)
        left = a.take(indices[:32], 0, mode="wrap" if how == "wrap" else "clip")
        left[3] *= how != "zero"
    t.op("tstore", [t.product(tile, t.loaded("b", (32, 16)), 32, 32, 16, "f16")], t.window("c", (32, 16)))
    return _program(t, [a, b, indices, np.zeros(1024, np.float16)], exact(left, b), "f32")


def off_the_boxes():
    """An extract from a row at which no box starts."""
    t = Text(a="f16", b="f16", c="f32")
    left = t.op("textract", [t.loaded("a", (48, 32)), 5, 0], t.tile("left", (32, 32), "f16"))
    right = t.op("tmov", [t.loaded("b", (32, 16))], t.tile("right", (32, 16), "f16"))
    t.op("tstore", [t.op("tmatmul", [left, right], t.tile("acc", (32, 16), "f32"))], t.window("c", (32, 16)))
    a, b = numbers("f16", 48, 32), numbers("f16", 32, 16)
    return _program(t, [a, b], exact(a[5:37], b), "f32")


def columns_into_nz():
    t = Text(a="f16", b="f16", c="f32")
    left = t.op("tload", [t.window("a", (32, 48), strides=(1, 32), layout="dn")], t.tile("mat", (32, 48), "f16"))
    t.op("tstore", [t.product(left, t.loaded("b", (48, 16)), 32, 48, 16, "f16")], t.window("c", (32, 16)))
    a, b = numbers("f16", 32, 48), numbers("f16", 48, 16)
    return _program(t, [a.T, b], exact(a, b), "f32")


def through_mat():
    t = Text(a="f32", c="f32")
    t.op("tstore", [t.loaded("a", (24, 16), "")], t.window("c", (3, 8, 16), strides=(256, 16, 1)))
    a, expected = numbers("f32", 24, 16), np.full((3, 16, 16), 77.0)
    expected[:, :8] = a.reshape(3, 8, 16)
    return _program(t, [a], expected, "f32")


def boxed_vector():
    """A vector tile is put into boxes, whose bytes are then stored as they lie."""
    t = Text("vector", a="f16", c="f16")
    boxed = t.op("tmov", [t.loaded("a", (24, 48), "", "vec")], t.tile("vec", (24, 48), "f16"))
    flat = t.value(f"pto.treshape {boxed}", f"{t.types[boxed]} -> !pto.tile_buf<vec, 72x16xf16>")
    t.op("tstore", [flat], t.window("c", (72, 16)))
    a = numbers("f16", 24, 48, most=1000)
    return _program(t, [a], a.reshape(24, 3, 16).swapaxes(0, 1), "f16")


class Case(NamedTuple):
    make: Callable[[], Program]
    archs: tuple[str, ...] = ("a3", "a5")


def _case(function, *arguments, archs=("a3", "a5"), **keywords):
    return Case(lambda: function(*arguments, **keywords), archs)


def _words(least, signed):
    return [word(least * (1 + column / 7), 9 * column - 140 * signed, signed) for column in range(32)]


CASES = {
    **{f"ragged-{type}": _case(matmul, type, 50, 70, 45) for type in FACTORS},
    **{f"one-row-{type}": _case(matmul, type, 1, 100, 40) for type in FACTORS},
    "one-column": _case(matmul, "f16", 20, 70, 1),
    "one-column-aliased": _case(matmul, "f16", 20, 65, 1, a_form="alias", b_form="alias"),
    "one-row-by-columns": _case(matmul, "i8", 1, 65, 33, a_form="dn", b_form="dn"),
    "one-element": _case(matmul, "f32", 1, 1, 1),
    "f16-k200": _case(matmul, "f16", 48, 200, 64, tile=(48, 64, 64)),
    "not-compact": _case(matmul, "bf16", 61, 256, 125, tile=(64, 64, 64), compact=0),
    **{f"i8-tail-{tail}": _case(matmul, "i8", 32, 128 + tail, 32) for tail in range(1, 17)},
    **{
        f"transposed-{type}-{a}-{b}": _case(matmul, type, 50, 75, 40, a_form=a, b_form=b)
        for type in FACTORS
        for a, b in (("dn", "nd"), ("nd", "dn"), ("alias", "nd"), ("nd", "alias"), ("dn", "alias"))
    },
    **{f"panels-{type}": _case(panels, type) for type in FACTORS},
    **{f"bias-{type}": _case(with_bias, type, 32) for type in FACTORS},
    **{f"gemv-{type}": _case(with_bias, type, 1) for type in FACTORS},
    "bias-widened": _case(with_bias, "f16", 16, "f16"),
    "store-f16": _case(stored, "f16", "f16"),
    "store-bf16-relu": _case(stored, "f16", "bf16", relu=True),
    "store-i32-relu": _case(stored, "i8", "i32", relu=True),
    "store-i32-as-f16": _case(stored, "i8", "f16"),
    "store-atomic-f32": _case(stored, "f32", "f32", atomic=True),
    "store-atomic-f16": _case(stored, "f16", "f16", atomic=True, relu=True),
    "store-atomic-i32": _case(stored, "i8", "i32", atomic=True),
    "quantise-f32-i8": _case(stored, "f16", "i8", words=word(0.0301, -5, True)),
    "quantise-i32-ui8": _case(stored, "i8", "ui8", words=word(0.003, 100), relu=True),
    "quantise-i32-f16": _case(stored, "i8", "f16", words=word(0.77)),
    "quantise-columns-i8": _case(stored, "i8", "i8", words=_words(0.001, True)),
    "quantise-columns-f16": _case(stored, "i8", "f16", words=[word(0.3 * (1 + each)) for each in range(32)]),
    "quantise-i32-bf16": _case(stored, "i8", "bf16", words=word(0.77), archs=("a5",)),
    "quantise-f32-f32": _case(stored, "f16", "f32", words=word(0.77), archs=("a5",)),
    "back-tmov": _case(stored, "f16", "f16", relu=True, through="tmov"),
    "back-tinsert": _case(stored, "f16", "bf16", through="tinsert"),
    "back-tinsert-quantised": _case(stored, "i8", "i8", words=word(0.002, 3, True), through="tinsert"),
    "back-textract-columns": _case(stored, "f16", "i8", words=_words(0.2, True), through="textract"),
    "back-tmov-f32": _case(stored, "f32", "f32", through="tmov", archs=("a5",)),
    **{f"nz-{type}": _case(in_boxes, type) for type in FACTORS},
    "rows-on-two-axes": _case(awkward_window, (4, 8, 32), (1000, 40, 1)),
    "rows-far-apart": _case(awkward_window, (32, 32), (70000, 1)),
    **{f"filled-{how}": _case(filled, how) for how in ("padded", "constant")},
    **{f"gathered-{how}": _case(filled, how) for how in ("undefined", "clamp", "wrap", "zero", "elem")},
    "off-the-boxes": _case(off_the_boxes),
    "columns-into-nz": _case(columns_into_nz, archs=("a5",)),
    "through-mat": _case(through_mat, archs=("a3",)),
    "boxed-vector": _case(boxed_vector),
}
