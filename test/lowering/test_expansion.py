"""An irregular op is only a class. These are defined here, and no back end has heard of them."""

from typing import ClassVar

import numpy as np
import pytest
from xdsl.dialects import arith
from xdsl.dialects.builtin import IndexType
from xdsl.irdl import irdl_op_definition

import ptoc
from ptoc.dialects import pto
from ptoc.dialects.pto import Access, tile_of
from ptoc.dialects.pto.chips import chip_of
from ptoc.embedding import ElementType, emit, lower, new_context, parse, to_text, verify
from ptoc.lowering.expansion import expand_irregular_ops
from ptoc.runtime.simulator.core import Work
from ptoc.runtime.simulator.instructions import model_of
from ptoc.runtime.simulator.races import AccessKind, MemoryAccess
from ptoc.runtime.simulator.timing import Cost
from support.chips import on_both_archs, on_host_model
from support.targets import on_every_target
from support.tile_text import flag, function


@irdl_op_definition
class TurnOp(pto.IrregularOp):
    """dst[j, i] = a[i, j], over the valid region of a."""

    name = "pto.tturn"
    FORM: ClassVar = (Access.ANY,)

    def expand(self, b):
        with b.positions(*b.valid_shape(self.ins[0])) as (row, col):
            b.set(self.dst, col, row, b.get(self.ins[0], row, col))


@irdl_op_definition
class DivideOp(pto.IrregularOp):
    """The quotients go to one tile, and the remainders to another."""

    name = "pto.tdivide"
    FORM: ClassVar = (Access.ELEMENT, Access.SCALAR)
    OUT_FORM: ClassVar = (Access.ELEMENT, Access.ELEMENT)

    def expand(self, b):
        source, divisor = self.ins
        with b.positions(*b.valid_shape(self.dst)) as (row, col):
            for out, kind in zip(self.outs, (arith.DivSIOp, arith.RemSIOp), strict=True):
                b.set(out, row, col, b.insert(kind(b.get(source, row, col), divisor)).result)


@irdl_op_definition
class LookUpOp(pto.IrregularOp):
    """Row r of dst is row idx[0, r] of a view of global memory."""

    name = "pto.tlookup"
    FORM: ClassVar = (Access.ANY, Access.ANY)

    def expand(self, b):
        table, indices = self.ins
        with b.loop(0, b.valid_shape(self.dst)[0]) as row:
            index = b.insert(arith.IndexCastOp(b.get(indices, 0, row), IndexType())).result
            b.load(b.subview(self.dst, (row, 0), (1, tile_of(self.dst).cols)), table, [index, 0])


@irdl_op_definition
class SymmetriseOp(pto.IrregularOp):
    """a and its transpose, added. It expands to another irregular op, and to one that is no instruction."""

    name = "pto.tsymmetrise"
    FORM: ClassVar = (Access.ANY,)

    def expand(self, b):
        tile = tile_of(self.dst)
        turned = b.compute(TurnOp, self.ins, b.tile(tile.element, tile.shape))
        b.compute(pto.TSubOp, [self.ins[0], b.compute(pto.TNegOp, [turned], turned)], self.dst)


@irdl_op_definition
class MeaninglessOp(pto.TileOp):
    name = "pto.tmeaningless"
    FORM: ClassVar = (Access.ANY,)


def parsed(text):
    context = new_context()
    for op in (TurnOp, DivideOp, LookUpOp, SymmetriseOp, MeaninglessOp):
        context.load_op(op)
    return parse(text, "kernel.pto", context)


def module_of(body, parameters=""):
    return parsed(function(f"%x: !pto.ptr<i32>, %y: !pto.ptr<i32>{parameters}", body))


X = np.arange(256, dtype=np.int32).reshape(16, 16) * 7 % 251
SQUARE, RAGGED = "!T<16x16xi32>", "!T<16x16xi32, valid=?x?>"
TILES = f"%a = pto.alloc_tile : {SQUARE}\n%d = pto.alloc_tile : {SQUARE}\nload %a, %x\n"


def with_corner(corner):
    whole = X.copy()
    whole[: corner.shape[0], : corner.shape[1]] = corner
    return whole


CASES = {
    "whole tiles": (f"{TILES} tturn %a -> %d\n store %d, %y", X.T),
    "in place": (f"{TILES} tturn %a -> %a\n store %a, %y", X.T),
    "a dynamic window": (
        f"""{TILES}
        load %d, %x
        %s = pto.subview %a[%c1, %c8] sizes [8, 8] valid [%n, %c3] : {SQUARE} -> !T<8x8xi32, valid=?x3>
        tturn %s -> %d
        store %d, %y""",
        with_corner(X[1:6, 8:11].T),
    ),
    "a valid shape that is set through another handle": (
        f"""%a = pto.alloc_tile valid_row = %c16 valid_col = %c16 : {RAGGED}
        %other = pto.alloc_tile valid_row = %c16 valid_col = %c16 : {RAGGED}
        %d = pto.alloc_tile : {SQUARE}
        load %a, %x
        load %d, %x
        %is_five = arith.cmpi eq, %n, %c5 : index
        %chosen = arith.select %is_five, %a, %other : {RAGGED}
        pto.set_validshape %chosen, %n, %c3 : {RAGGED}
        tturn %a -> %d
        store %d, %y""",
        with_corner(X[:5, :3].T),
    ),
    "a window of the destination": (
        f"""{TILES}
        %s = pto.subview %a[%c1, %c0] sizes [8, 8] : {SQUARE} -> !T<8x8xi32>
        tturn %s -> %a
        store %a, %y""",
        with_corner(X[1:9, :8].T),
    ),
    "a column-major source": (
        f"""{TILES}
        %columns = pto.treshape %a : {SQUARE} -> !T<16x16xi32, blayout=col_major>
        tturn %columns -> %d
        store %d, %y""",
        X,
    ),
    "two destinations": (
        f"""{TILES}
        %k = arith.constant 9 : i32
        pto.tdivide ins(%a, %k : {SQUARE}, i32) outs(%d, %a : {SQUARE}, {SQUARE})
        tsub %d, %a -> %d
        store %d, %y""",
        X // 9 - X % 9,
    ),
    "a second destination that outlasts an iteration": (
        f"""{TILES}
        %rests = pto.alloc_tile : {SQUARE}
        %k = arith.constant 9 : i32
        scf.for %i = %c0 to %c2 step %c1 {{
          %half = arith.muli %i, %c8 : index
          %rows = arith.subi %c16, %half : index
          %part = pto.alloc_tile valid_row = %rows valid_col = %c16 : {RAGGED}
          pto.tdivide ins(%a, %k : {SQUARE}, i32) outs(%part, %rests : {RAGGED}, {SQUARE})
          store %rests, %y
        }}""",
        X % 9,
    ),
    "a divisor of zero": (
        f"""{TILES}
        %none = arith.subi %n, %c5 : index
        %k = arith.index_cast %none : index to i32
        pto.tdivide ins(%a, %k : {SQUARE}, i32) outs(%d, %a : {SQUARE}, {SQUARE})
        store %d, %y""",
        np.zeros_like(X),
    ),
    "global memory": (
        f"""{TILES}
        %k = arith.constant 4 : i32
        tshrs %a, %k -> %a
        %table = pto.make_tensor_view %x, shape = [%c16, %c16], strides = [%c16, %c1] : !pto.tensor_view<16x16xi32>
        tlookup %table, %a -> %d
        store %d, %y""",
        X[X[0] >> 4],
    ),
    "an expansion in an expansion": (f"{TILES} tsymmetrise %a -> %d\n store %d, %y", X + X.T),
    "among a user's flags": (
        f"{TILES} {flag('MTE2', 'V')}\n tsymmetrise %a -> %a\n {flag('V', 'MTE3')}\n store %a, %y",
        X + X.T,
    ),
}


def result_of(kernel):
    y = np.full_like(X, -1)
    kernel(X, y, 5)
    return y


@on_every_target
@pytest.mark.parametrize("name", CASES)
def test_values(name, target):
    body, expected = CASES[name]
    kernel = ptoc.compile(module_of(body, ", %n: index"), target.name, target.arch)
    np.testing.assert_array_equal(result_of(kernel), expected)


@on_both_archs
def test_values_as_ascend_c(arch):
    modules = [(lower(module_of(body, ", %n: index"), "scheduled", arch), "k") for body, _ in CASES.values()]
    for (name, (_, expected)), kernel in zip(CASES.items(), on_host_model(modules, arch), strict=True):
        np.testing.assert_array_equal(result_of(kernel), expected, name)


def test_a_changed_expansion_is_not_taken_from_the_cache(monkeypatch):
    module = module_of(CASES["whole tiles"][0], ", %n: index")
    np.testing.assert_array_equal(result_of(ptoc.compile(module)), X.T)
    monkeypatch.setattr(TurnOp, "expand", lambda op, b: b.compute(pto.TNegOp, op.ins, op.dst))
    np.testing.assert_array_equal(result_of(ptoc.compile(module)), -X)


def test_pto_isa_gets_the_expansion():
    source = emit(module_of(CASES["whole tiles"][0]), "pto-isa")
    assert (".GetValue(" in source, ".SetValue(" in source, "TTURN" in source) == (True, True, False)


@model_of.register
def _divide(op: DivideOp, state, strict):
    def work(source, divisor, *outs):
        a, *results = (state.tiles.cells(op, tile_of(op.dst), region) for region in (source, *outs))

        def perform():
            for result, values in zip(results, np.divmod(a.values, divisor), strict=True):
                result.values[...], result.undefined[...] = values, 0

        writes = [MemoryAccess(op, AccessKind.WRITE, result.footprint) for result in results]
        return Work(op, perform, Cost(1), MemoryAccess(op, AccessKind.READ, a.footprint), *writes)

    return work


@pytest.mark.parametrize(("second", "is_kept"), [("%rests", True), ("%a", False)], ids=["apart", "overlapping"])
def test_an_op_that_a_chip_lists_is_expanded_only_where_the_instruction_will_not_do(second, is_kept, monkeypatch):
    monkeypatch.setitem(chip_of(pto.Arch.A3).instructions, DivideOp, {ElementType.I32})
    body = f"""{TILES}
      %rests = pto.alloc_tile : {SQUARE}
      %k = arith.constant 9 : i32
      pto.tdivide ins(%a, %k : {SQUARE}, i32) outs(%d, {second} : {SQUARE}, {SQUARE})
      store {second}, %y"""
    module = lower(module_of(body, ", %n: index"), "scheduled")
    assert any(isinstance(op, DivideOp) for op in module.walk()) == is_kept
    np.testing.assert_array_equal(result_of(ptoc.compile(module, "sim")), X % 9)
    for kind, name in {"ascendc": "Ascend C", "pto-isa": "PTO-ISA"}.items() if is_kept else ():
        with pytest.raises(ptoc.PtoError, match=f"kernel.pto:.* pto.tdivide has no counterpart in {name}"):
            emit(module.clone(), kind)


def test_two_destinations_print_and_parse():
    text = to_text(module_of(CASES["two destinations"][0]))
    assert "outs(%d, %a :" in text
    assert to_text(parsed(text)) == text
    (op,) = (op for op in parsed(text).walk() if isinstance(op, DivideOp))
    assert [out.name_hint for out in op.writes()] == ["d", "a"]
    assert op.dst is op.outs[0]
    with pytest.raises(ptoc.PtoError, match="expected 2 destinations, found 1"):
        module_of(f"{TILES} tdivide %a, %c1 -> %d")


def test_ptoas_rules_apply_to_the_expansion():
    module = parsed(function("", "%a = pto.alloc_tile : !T<16x16xi64>\n tsymmetrise %a -> %a"))
    with pytest.raises(ptoc.PtoError, match=r"kernel.pto:\d+:\d+: error: pto.tsymmetrise: expected elements of type"):
        lower(module, "loops")


@pytest.mark.parametrize("kind", ["llvm", "ascendc", "pto-isa"])
@pytest.mark.parametrize("mark", ["pto.entry", pto.PORTABLE, pto.SCHEDULED])
def test_an_op_with_no_meaning_is_an_error_at_its_line(mark, kind):
    body = f"%a = pto.alloc_tile addr = %a0 : {SQUARE}\n tmeaningless %a -> %a"
    text = function("", body).replace("module attributes {", f"module attributes {{{mark}, ")
    line = next(number for number, line in enumerate(text.splitlines(), 1) if "tmeaningless" in line)
    with pytest.raises(ptoc.PtoError, match=rf"kernel.pto:{line}:\d+: error: .*pto.tmeaningless"):
        emit(parsed(text), kind)


@pytest.mark.parametrize(
    ("op", "expected"),
    [
        (f"%w = pto.subview %d[%c0, %c0] sizes [8, 8] : {SQUARE} -> !T<8x8xi32>\n textract %a, %n, %c3 -> %w", None),
        ("tfillpad %s -> %p", np.pad(X[:5, :3], ((0, 11), (0, 13)), constant_values=2**31 - 1)),
    ],
    ids=["textract", "tfillpad"],
)
def test_the_dialects_own_expansions_mean_what_the_back_ends_compute(op, expected):
    body = f"""{TILES}
      load %d, %x
      %s = pto.subview %a[%c0, %c0] sizes [16, 16] valid [%n, %c3] : {SQUARE} -> !T<16x16xi32, valid=?x3>
      %p = pto.treshape %d : {SQUARE} -> !T<16x16xi32, pad=2>
      {op}
      store %d, %y"""
    module = module_of(body, ", %n: index")
    direct = result_of(ptoc.compile(module, "interp"))
    assert expand_irregular_ops(module, is_kept=lambda _: False)
    verify(module)
    np.testing.assert_array_equal(result_of(ptoc.compile(module, "interp")), direct)
    np.testing.assert_array_equal(direct, with_corner(X[5:13, 3:11]) if expected is None else expected)
