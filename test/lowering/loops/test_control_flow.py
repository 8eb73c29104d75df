"""Loops, branches, calls and blocks, with tiles, views and pointers as their values."""

import numpy as np
import pytest

import ptoc
from support.tile_text import compiled, function, on_cpu_and_interp

pytestmark = on_cpu_and_interp
ROW = "!T<1x8xi32>"


def run(target, body, n=0, others="", blocks=1):
    x, y = np.arange(64, dtype=np.int32), np.zeros(64, np.int32)
    text = function("%x: !pto.ptr<i32>, %y: !pto.ptr<i32>, %n: index", body, others=others)
    compiled(text, target)(x, y, n, blocks=blocks)
    return y


def test_a_while_loop_carries_a_tile_and_a_pointer(target):
    body = f"""
      %first = pto.alloc_tile : {ROW}
      load %first, %x
      %sum, %end, %count = scf.while (%s = %first, %p = %y, %i = %c0) : ({ROW}, !pto.ptr<i32>, index)
          -> ({ROW}, !pto.ptr<i32>, index) {{
        %more = arith.cmpi slt, %i, %n : index
        scf.condition(%more) %s, %p, %i : {ROW}, !pto.ptr<i32>, index
      }} do {{
      ^bb0(%old: {ROW}, %q: !pto.ptr<i32>, %j: index):
        // %old: {ROW}
        %new = pto.alloc_tile : {ROW}
        tadd %old, %first -> %new
        %next = pto.addptr %q, %c8 : <i32> -> <i32>
        %k = arith.addi %j, %c1 : index
        scf.yield %new, %next, %k : {ROW}, !pto.ptr<i32>, index
      }}
      // %sum: {ROW}
      // %end: !pto.ptr<i32>
      store %sum, %end"""
    for n in 0, 3:
        np.testing.assert_array_equal(run(target, body, n)[8 * n :][:8], np.arange(8) * (n + 1))


def test_a_branch_chooses_between_arrays(target):
    body = f"""
      %is_first = arith.cmpi eq, %n, %c0 : index
      %p = scf.if %is_first -> !pto.ptr<i32> {{
        scf.yield %x : !pto.ptr<i32>
      }} else {{
        scf.yield %y : !pto.ptr<i32>
      }}
      // %p: !pto.ptr<i32>
      %t = pto.alloc_tile : {ROW}
      load %t, %x at %c8
      store %t, %p"""
    assert not run(target, body, 0).any()
    assert run(target, body, 1)[:8].tolist() == list(range(8, 16))


def test_calls_pass_handles_and_return_them(target):
    others = f"""
      func.func private @doubled(%t: {ROW}) -> ({ROW}, {ROW}) {{
        %d = pto.alloc_tile : {ROW}
        pto.tadd ins(%t, %t : {ROW}, {ROW}) outs(%d : {ROW})
        pto.tneg ins(%t : {ROW}) outs(%t : {ROW})
        return %d, %t : {ROW}, {ROW}
      }}"""
    body = f"""
      %t = pto.alloc_tile : {ROW}
      load %t, %x
      %twice, %same = func.call @doubled(%t) : ({ROW}) -> ({ROW}, {ROW})
      %again, %also = func.call @doubled(%same) : ({ROW}) -> ({ROW}, {ROW})
      // %twice: {ROW}
      // %again: {ROW}
      store %twice, %y
      store %again, %y at %c8
      store %t, %y at %c16"""
    np.testing.assert_array_equal(run(target, body, others=others)[:24], np.outer([2, -2, 1], range(8)).ravel())


def test_regions_and_flags_run_in_order(target):
    body = f"""
      pto.section.vector {{
        %t = scf.execute_region -> {ROW} {{
          %inner = pto.alloc_tile : {ROW}
          load %inner, %x
          scf.yield %inner : {ROW}
        }}
        // %t: {ROW}
        pto.set_flag[<PIPE_MTE2>, <PIPE_MTE3>, <EVENT_ID0>]
        pto.wait_flag[<PIPE_MTE2>, <PIPE_MTE3>, <EVENT_ID0>]
        store %t, %y
        pto.barrier <PIPE_ALL>
      }}"""
    assert run(target, body)[:8].tolist() == list(range(8))


def test_each_block_knows_its_index(target):
    body = """
      %block = pto.get_block_idx
      %blocks = pto.get_block_num
      %core = pto.get_subblock_idx
      %cores = pto.get_subblock_num
      %all = arith.muli %blocks, %cores : i64
      %place = arith.addi %block, %core : i64
      %left = arith.subi %all, %place : i64
      %v = arith.trunci %left : i64 to i32
      %i = arith.index_cast %block : i64 to index
      pto.store_scalar %v, %y[%i] : !pto.ptr<i32>, i32"""
    assert run(target, body, blocks=5)[:6].tolist() == [5, 4, 3, 2, 1, 0]


@pytest.mark.parametrize(
    ("op", "n", "expected"),
    [
        ("divsi", 0, 0),
        ("divsi", -1, -(2**31)),
        ("divsi", 2**30, -2),
        ("divui", 0, 0),
        ("remsi", 0, 0),
        ("remsi", -1, 0),
    ],
)
def test_scalar_division_never_traps(target, op, n, expected):
    body = f"""
      %lowest = arith.constant -2147483648 : i32
      %divisor = arith.index_cast %n : index to i32
      %v = arith.{op} %lowest, %divisor : i32
      pto.store_scalar %v, %y[%c0] : !pto.ptr<i32>, i32"""
    assert run(target, body, n)[0] == expected


@pytest.mark.parametrize(
    ("others", "message"),
    [
        ("func.func private @f(!pto.ptr<i32>)", "call to @f, which has no body"),
        ("func.func @f(%p: !pto.ptr<i32>) {\n func.call @f(%p) : (!pto.ptr<i32>) -> ()\n return }", "@f calls itself"),
    ],
)
def test_calls_that_cannot_be_inlined_are_refused(target, others, message):
    with pytest.raises(ptoc.PtoError, match=message):
        run(target, "func.call @f(%x) : (!pto.ptr<i32>) -> ()", others=others)


@pytest.mark.parametrize(
    "name", ["sqrt", "rsqrt", "exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "tan", "tanh"]
)
def test_scalar_math(target, name):
    body = f"""
      %a = pto.load_scalar %x[%c0] : <f32> -> f32
      %b = math.{name} %a : f32
      pto.store_scalar %b, %x[%c0] : <f32>, f32"""
    x = np.full(1, 0.75, np.float32)
    compiled(function("%x: !pto.ptr<f32>", body), target)(x)
    assert x[0] == pytest.approx(0.75**-0.5 if name == "rsqrt" else getattr(np, name)(0.75), rel=3e-7)
