"""Tile functions, as text, that hold each elementwise tile op to its record."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from support.ops.case import Case, batches, in_turn
from support.ops.comparison import mismatch
from support.ops.dtypes import BF16, F16, F32, I8, I16, I32, I64, U8, U16, U32, U64, is_float, spelling
from support.ops.memory import blank, has_strayed, placed
from support.ops.records import RECORDS
from support.ops.values import crossed_values, mixed_values

ROWS, COLUMNS = 9, 67
_MASK_BYTES = -(-COLUMNS // 8)
_SHAPES = {"a": (ROWS, COLUMNS), "b": (ROWS, COLUMNS), "c": (ROWS, COLUMNS), "v": (ROWS, 1), "h": (1, COLUMNS)}


class TileOp(NamedTuple):
    """Each letter of `operands` is a full tile (a, b, c), a column (v), a row (h), a mask (m) or a scalar (k)."""

    text: str
    record: str
    operands: str
    attributes: str = ""

    @property
    def name(self):
        return self.text.split()[0]


def _family(prefix, operands, suffix="", **records):
    return [TileOp(f"{prefix}{stem}{suffix}", record, operands) for stem, record in records.items()]


_ARITHMETIC = {"add": "add", "sub": "sub", "mul": "mul", "div": "div", "max": "maximum", "min": "minimum"}
_BINARY = _ARITHMETIC | {"fmod": "fmod", "rem": "remainder", "pow": "pow", "xor": "bitwise_xor"}
_BINARY |= {"and": "bitwise_and", "or": "bitwise_or", "shl": "bitwise_left_shift", "shr": "bitwise_right_shift"}

TILE_OPS = (
    *_family("t", "ab", **_BINARY, prelu="lrelu", addrelu="add_relu"),
    *_family("t", "ak", "s", **_BINARY),
    *_family("t", "a", mov="identity", abs="abs", neg="neg", relu="relu", exp="exp", log="log", sqrt="sqrt"),
    *_family("t", "a", recip="reciprocal", rsqrt="rsqrt", **{"not": "bitwise_not"}),
    *_family("t", "abc", addc="add_add", subc="sub_add"),
    *_family("t", "akb", addsc="add_add", subsc="sub_add"),
    *(op for form in ("av", "va") for op in _family("trowexpand", form, **_ARITHMETIC, expdif="expand_exp_dif")),
    *(op for form in ("ah", "ha") for op in _family("tcolexpand", form, **_ARITHMETIC, expdif="expand_exp_dif")),
    *(
        TileOp(name, mode, form, f" {{cmpMode = #pto<cmp {mode}>}}")
        for name, form in (("tcmp", "ab"), ("tcmps", "ak"))
        for mode in ("eq", "ne", "lt", "le", "gt", "ge")
    ),
    TileOp("tdivs", "div", "ka"),
    TileOp("tlrelu", "lrelu", "ak"),
    TileOp("taxpy", "axpy", "ak"),
    TileOp("texpands", "identity", "k"),
    TileOp("trowexpand", "identity", "v"),
    TileOp("tcolexpand", "identity", "h"),
    TileOp("tsel", "where", "mab"),
    TileOp("tsels", "where", "mak"),
    *(
        TileOp(f"tapply {name}", name, form)
        for name, form in (
            *(
                ("select_by_scalar", "kab"),
                ("expand_exp_dif", "ab"),
                ("fmod", "av"),
                ("remainder", "ka"),
                ("sub", "ka"),
            ),
            *(("atan2", "ab"), ("copysign", "ah"), ("gcd", "ab"), ("floor_div", "av"), ("mul_add", "abc")),
        )
    ),
)


def _tile(dtype, letter):
    if letter == "m":
        return f"!pto.tile_buf<vec, 16x32xui8, valid={ROWS}x{_MASK_BYTES}>"
    if letter == "v":
        return f"!pto.tile_buf<vec, 32x1x{spelling(dtype)}, valid={ROWS}x1, blayout=col_major>"
    rows, columns = _SHAPES[letter]
    return f"!pto.tile_buf<vec, {1 if letter == 'h' else 16}x96x{spelling(dtype)}, valid={rows}x{columns}>"


def _is_predicate(op):
    return op.name.startswith("tcmp")


@dataclass(repr=False)
class TileCase(Case):
    """Its arguments are the operands a, b, c, v, h, m and k, and then a result for each op."""

    name: str
    dtype: np.dtype
    ops: list

    @cached_property
    def inputs(self):
        generator, count = self.generator(), ROWS * COLUMNS
        full = (values[:count].reshape(ROWS, COLUMNS) for values in crossed_values(self.dtype, count, generator))
        inputs = dict(zip("abc", full, strict=True))
        inputs |= {letter: mixed_values(self.dtype, _SHAPES[letter], generator) for letter in "vh"}
        scalar = generator.choice([1, 3, -2.5, 0.1] if is_float(self.dtype) else [1, 3, 5])
        return inputs | {"m": generator.random((ROWS, COLUMNS)) < 0.5, "k": np.array(scalar).astype(self.dtype)}

    def arguments(self):
        inputs = self.inputs
        mask = np.packbits(inputs["m"], axis=1, bitorder="little")
        results = [blank(mask.shape, U8) if _is_predicate(op) else blank(_SHAPES["a"], self.dtype) for op in self.ops]
        return [*(placed(inputs[letter]) for letter in "abcvh"), placed(mask), inputs["k"].item(), *results]

    def source(self):
        dtype, scalar = self.dtype, spelling(self.dtype).removeprefix("u")
        results = {f"d{index}": "m" if _is_predicate(op) else "a" for index, op in enumerate(self.ops)}
        forms = {letter: letter for letter in "abcvhm"} | results
        parameters = [f"%{name}_data: !pto.ptr<{self._element(form)}>" for name, form in forms.items()]
        parameters.insert(6, f"%k: {scalar}")
        lines = [f"%c{n} = arith.constant {n} : index" for n in sorted({0, 1, ROWS, COLUMNS, _MASK_BYTES})]
        for name, form in forms.items():
            lines += self._declaration(name, form)
        for letter in sorted({letter for op in self.ops for letter in op.operands} - {"k"}):
            lines.append(self._load(letter, letter))
        for (name, form), op in zip(results.items(), self.ops, strict=True):
            types = ", ".join(scalar if letter == "k" else _tile(dtype, letter) for letter in op.operands)
            operands = ", ".join(f"%{letter}" for letter in op.operands)
            lines += [self._load("c", name)] * (op.name == "taxpy")
            lines.append(f"pto.{op.text} ins({operands}{op.attributes} : {types}) outs(%{name} : {_tile(dtype, form)})")
            lines.append(f"pto.tstore ins(%{name} : {_tile(dtype, form)}) outs(%{name}_part : {self._part(form)})")
        body = "\n    ".join([*lines, "return"])
        function = f"func.func @ops({', '.join(parameters)}) {{\n    {body}\n  }}"
        return f"module attributes {{pto.portable}} {{\n  {function}\n}}\n"

    def _element(self, form):
        return "ui8" if form == "m" else spelling(self.dtype)

    def _part(self, form):
        rows, columns = _SHAPES.get(form, (ROWS, _MASK_BYTES))
        return f"!pto.partition_tensor_view<{rows}x{columns}x{self._element(form)}>"

    def _declaration(self, name, form):
        rows, columns = _SHAPES.get(form, (ROWS, _MASK_BYTES))
        sizes, view = f"[%c{rows}, %c{columns}]", f"!pto.tensor_view<?x?x{self._element(form)}>"
        return [
            f"%{name}_view = pto.make_tensor_view %{name}_data, shape = {sizes}, strides = [%c{columns}, %c1] : {view}",
            f"%{name}_part = pto.partition_view %{name}_view, offsets = [%c0, %c0], sizes = {sizes}"
            f" : {view} -> {self._part(form)}",
            f"%{name} = pto.alloc_tile : {_tile(self.dtype, form)}",
        ]

    def _load(self, letter, tile):
        return f"pto.tload ins(%{letter}_part : {self._part(letter)}) outs(%{tile} : {_tile(self.dtype, letter)})"

    def faults(self, arguments, *, on_chip):
        untouched = self.arguments()
        for op, result, clean in zip(self.ops, arguments[7:], untouched[7:], strict=True):
            record = RECORDS[op.record]
            operands = [self.inputs[letter] for letter in op.operands + "c" * (op.name == "taxpy")]
            got = np.unpackbits(result, axis=1, count=COLUMNS, bitorder="little") != 0 if _is_predicate(op) else result
            fault = mismatch(record, operands, got, record.on_tiles(*operands), on_chip=on_chip)
            yield fault and f"{op.text} {op.operands}: {fault}"
            clean[...] = result
        for position, pair in enumerate(zip(arguments, untouched, strict=True)):
            yield (
                f"memory outside the results changed, at argument {position}"
                if position != 6 and has_strayed(*pair)
                else None
            )


def tile_cases():
    """Every op in f32 or i32, and in one other type."""
    ops = defaultdict(list)
    for turn, op in enumerate(TILE_OPS):
        types = [t for t in (F32, I32, F16, I16, BF16, U8, I64, U32, I8, U16, U64) if t in RECORDS[op.record].types]
        for dtype in [types[0], *in_turn(types[1:], turn)]:
            ops[dtype].append(op)
    return [
        TileCase(f"tiles {index}:{dtype.name}:{batch[0].name}..{batch[-1].name}", dtype, batch)
        for dtype, group in ops.items()
        for index, batch in enumerate(batches(group))
    ]


TILE_CASES = tuple(tile_cases())
