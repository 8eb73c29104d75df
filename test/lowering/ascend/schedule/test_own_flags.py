"""A function with flags of its own keeps exactly those, whatever the compiler has to add inside its ops."""

import re

import numpy as np
import pytest

import ptoc
from ptoc.dialects.printing import to_text
from support.chips import on_both_archs, on_both_models, scheduled
from support.tile_text import flag, function

TILE = "!T<8x16xi32>"
PARAMETERS = "%x: !pto.ptr<i32>, %y: !pto.ptr<i32>"
X = np.arange(-128, 128, dtype=np.int32).reshape(2, 8, 16)


def looping(compute, others=""):
    body = f"""
      %t = pto.alloc_tile : {TILE}
      %d = pto.alloc_tile : {TILE}
      scf.for %i = %c0 to %c256 step %c128 {{
        load %t, %x at %i
        {flag("MTE2", "V")}
        {compute}
        {flag("V", "MTE3")}
        store %d, %y at %i
        {flag("MTE3", "MTE2")}
      }}"""
    return function(PARAMETERS, body, others=others)


def check(text, arch, expected):
    for kernel in on_both_models([text], arch)[0]:
        kernel(X, y := np.zeros_like(X))
        np.testing.assert_array_equal(y, expected)


def sync_ops(text):
    return re.findall(r"pto\.(?:set_flag|wait_flag|barrier).*", text)


def test_nothing_is_added_around_instructions():
    text = looping("tneg %t -> %d")
    assert sync_ops(to_text(scheduled(text, "a3")[0])) == sync_ops(text)
    check(text, "a3", -X)


def test_a_missing_flag_is_not_made_up_for():
    text = looping("trem %t, %t -> %d").replace(flag("MTE2", "V"), "")
    with pytest.raises(ptoc.HazardError, match=r"not ordered after the write by pto\.tload"):
        ptoc.compile(text, "sim")(X, X.copy())


@on_both_archs
def test_an_expansion_that_uses_the_scalar_pipe_takes_unused_ids(arch):
    compute = f"""
      tmov %t -> %d
      {flag("V", "S")}
      {flag("S", "V")}
      %part = pto.subview %d[%c0, %c3] sizes [8, 5] : {TILE} -> !T<8x5xi32>
      tadd %part, %part -> %part"""
    text, expected = looping(compute), X.copy()
    expected[..., 3:8] *= 2
    added = [op for op in sync_ops(to_text(scheduled(text, arch)[0])) if "PIPE_S" in op and op not in sync_ops(text)]
    assert added
    assert "PIPE_ALL" not in to_text(scheduled(text, arch)[0])
    check(text, arch, expected)


@on_both_archs
def test_a_callee_without_flags_gets_them(arch):
    others = f"""
      func.func private @first_twice(%t: {TILE}, %d: {TILE}) {{
        %c0 = arith.constant 0 : index
        %first = pto.tgetval ins(%t, %c0 : {TILE}, index) outs : i32
        pto.tadds ins(%t, %first : {TILE}, i32) outs(%d : {TILE})
        pto.tadds ins(%d, %first : {TILE}, i32) outs(%d : {TILE})
        return
      }}"""
    check(looping(f"func.call @first_twice(%t, %d) : ({TILE}, {TILE}) -> ()", others), arch, X + 2 * X[:, :1, :1])


@on_both_archs
def test_a_caller_without_flags_gets_them(arch):
    others = f"""
      func.func private @first(%t: {TILE}) -> i32 {{
        %c0 = arith.constant 0 : index
        pto.tneg ins(%t : {TILE}) outs(%t : {TILE})
        {flag("V", "S")}
        %first = pto.tgetval ins(%t, %c0 : {TILE}, index) outs : i32
        return %first : i32
      }}"""
    body = f"""
      scf.for %i = %c0 to %c256 step %c128 {{
        %t = pto.alloc_tile : {TILE}
        load %t, %x at %i
        %k = func.call @first(%t) : ({TILE}) -> i32
        tadds %t, %k -> %t
        store %t, %y at %i
      }}"""
    check(function(PARAMETERS, body, others=others), arch, -X - X[:, :1, :1])


def test_tiles_that_a_callee_with_flags_uses_share_no_memory():
    others = f"""
      func.func private @in_turn(%t: {TILE}, %u: {TILE}, %d: {TILE}) {{
        %k = arith.constant 5 : i32
        pto.tneg ins(%t : {TILE}) outs(%d : {TILE})
        pto.texpands ins(%k : i32) outs(%u : {TILE})
        {flag("V", "S")}
        pto.barrier <PIPE_V>
        pto.tadd ins(%d, %u : {TILE}, {TILE}) outs(%d : {TILE})
        return
      }}"""
    body = "\n".join(f"%{name} = pto.alloc_tile : {TILE}" for name in "tsud")
    body += "\nload %s, %x\ntadd %s, %s -> %t\n"
    body += f"func.call @in_turn(%t, %u, %d) : ({TILE}, {TILE}, {TILE}) -> ()\nstore %d, %y"
    check(function(PARAMETERS, body, others=others), "a3", [5 - 2 * X[0], 0 * X[1]])
