"""xDSL's own passes can tell from the ops' memory effects what may be erased or merged."""

import pytest
from xdsl.context import Context
from xdsl.traits import MemoryEffect, get_effects
from xdsl.transforms.common_subexpression_elimination import CommonSubexpressionElimination
from xdsl.transforms.dead_code_elimination import dce

from ptoc.dialects import pto
from ptoc.embedding import parse
from support.tile_text import flag, function

DYNAMIC = "!T<8x8xf32, valid=?x?>"


def names(module):
    return [op.name.removeprefix("pto.") for op in module.walk() if isinstance(op, pto.PtoOp)]


def test_only_synchronisation_and_sections_have_unknown_effects():
    ops = [op for op in pto.PTO.operations if issubclass(op, pto.PtoOp)]
    unknown = {op for op in ops if not op.has_trait(MemoryEffect)}
    assert unknown == {op for op in ops if issubclass(op, pto.SyncOp | pto.SectionOp)}


def test_effects_name_the_operand_and_its_space():
    body = """
      %a = pto.alloc_tile : !T<8x8xi16>
      %tmp = pto.alloc_tile : !T<8x8xi16>
      %d = pto.alloc_tile : !T<8x8xi16>
      load %a, %x
      txor %a, %a, %tmp -> %d"""
    load, xor = (op for op in parse(function("%x: !pto.ptr<i16>", body)).walk() if isinstance(op, pto.TileOp))

    def effects(op):
        return {(each.kind.name, each.value, each.resource.name()) for each in get_effects(op)}

    (window, a), (_, _, tmp, d) = load.operands, xor.operands
    assert effects(load) == {("READ", window, "gm"), ("WRITE", a, "vec"), ("READ", a, "valid shapes")}
    shapes = {("READ", tile, "valid shapes") for tile in (a, tmp, d)}
    assert effects(xor) == {("READ", a, "vec"), ("WRITE", tmp, "vec"), ("WRITE", d, "vec"), *shapes}


def test_unused_handles_and_reads_are_dead_but_writes_and_flags_are_not():
    body = f"""
      %unused = pto.alloc_tile : !T<8x8xf32>
      %part = pto.subview %unused[%c0, %c0] sizes [4, 8] : !T<8x8xf32> -> !T<4x8xf32>
      %t = pto.alloc_tile valid_row = %c8 valid_col = %c8 : {DYNAMIC}
      %rows, %cols = pto.get_validshape %t : {DYNAMIC}
      %value = pto.tgetval ins(%t, %c0 : {DYNAMIC}, index) outs : f32
      pto.set_validshape %t, %c4, %c4 : {DYNAMIC}
      tneg %t -> %t
      {flag("V", "S")}"""
    dce(module := parse(function("", body)))
    assert names(module) == ["alloc_tile", "set_validshape", "tneg", "set_flag", "wait_flag"]


@pytest.mark.parametrize(("between", "reads"), [("", 1), (f"pto.set_validshape %t, %c4, %c4 : {DYNAMIC}", 2)])
def test_get_validshape_reads_what_set_validshape_writes(between, reads):
    body = f"""
      %t = pto.alloc_tile valid_row = %c8 valid_col = %c8 : {DYNAMIC}
      %rows, %cols = pto.get_validshape %t : {DYNAMIC}
      {between}
      %later_rows, %later_cols = pto.get_validshape %t : {DYNAMIC}
      pto.set_validshape %t, %cols, %later_rows : {DYNAMIC}"""
    CommonSubexpressionElimination().apply(Context(), module := parse(function("", body)))
    assert names(module).count("get_validshape") == reads


def test_equal_handles_are_not_merged():
    window = f"pto.subview %a[%c0, %c0] sizes [8, 8] valid [%n, %n] : !T<8x8xf32> -> {DYNAMIC}"
    body = f"""
      %a = pto.alloc_tile : !T<8x8xf32>
      %b = pto.alloc_tile : !T<8x8xf32>
      %one = {window}
      %other = {window}
      pto.set_validshape %one, %c4, %c4 : {DYNAMIC}
      tadd %one, %other -> %b"""
    CommonSubexpressionElimination().apply(Context(), module := parse(function("%n: index", body)))
    assert names(module)[:4] == ["alloc_tile", "alloc_tile", "subview", "subview"]
