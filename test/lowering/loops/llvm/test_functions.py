"""Scalar code: control flow, calls, memrefs and arguments; and what the emitter refuses."""

import threading

import numpy as np
import pytest

from ptoc.errors import PtoError
from ptoc.runtime.cpu import Machine
from support.native import BASELINE, DTYPES, entry, kernel, map_text, object_code, parallel


def test_while_if_switch_and_calls():
    step = """
    func.func private @step(%v: index, %count: index) -> (index, index) {
      %c1 = arith.constant 1 : index
      %c3 = arith.constant 3 : index
      %odd = arith.andi %v, %c1 : index
      %next = scf.index_switch %odd -> index
      case 0 {
        %half = arith.shrui %v, %c1 : index
        scf.yield %half : index
      }
      default {
        %triple = arith.muli %v, %c3 : index
        %more = arith.addi %triple, %c1 : index
        scf.yield %more : index
      }
      %counted = arith.addi %count, %c1 : index
      func.return %next, %counted : index, index
    }"""
    body = """
      %end, %steps = scf.while (%v = %n, %count = %c0) : (index, index) -> (index, index) {
        %go = arith.cmpi sgt, %v, %c1 : index
        scf.condition(%go) %v, %count : index, index
      } do {
      ^bb0(%w: index, %done: index):
        %x, %y = func.call @step(%w, %done) : (index, index) -> (index, index)
        scf.yield %x, %y : index, index
      }
      %any = arith.cmpi ne, %steps, %c0 : index
      scf.if %any {
        memref.store %steps, %out[%c0] : memref<?xindex>
      }"""
    run = kernel(entry("%out: memref<?xindex>, %n: index", body) + step)
    for start, steps in [(27, 111), (1, -1)]:
        out = np.full(1, -1)
        run(out, start)
        assert out[0] == steps


def test_memrefs_flow_through_loops_and_select():
    body = """
      %x, %y = scf.for %k = %c0 to %n step %c1 iter_args(%p = %a, %q = %b) -> (memref<?xindex>, memref<?xindex>) {
        scf.yield %q, %p : memref<?xindex>, memref<?xindex>
      }
      %chosen = arith.select %first, %x, %y : memref<?xindex>
      %size = memref.dim %chosen, %c0 : memref<?xindex>
      memref.store %size, %chosen[%c0] : memref<?xindex>"""
    run = kernel(entry("%a: memref<?xindex>, %b: memref<?xindex>, %n: index, %first: i1", body))
    for swaps, first, expected in [(0, True, (3, 0)), (3, True, (0, 5)), (3, False, (3, 0))]:
        a, b = np.zeros(3, np.int64), np.zeros(5, np.int64)
        run(a, b, swaps, first)
        assert (a[0], b[0]) == expected


def test_views():
    column = "memref<4xf32, strided<[6], offset: ?>>"
    body = f"""
      %c8 = arith.constant 8 : index
      %n = arith.constant 4 : index
      %matrix = memref.view %bytes[%c8][] : memref<?xi8> to memref<5x6xf32>
      %column = memref.subview %matrix[1, %j] [4, 1] [1, 1] : memref<5x6xf32> to {column}
      {parallel(f"%v = memref.load %column[%i] : {column}{chr(10)}memref.store %v, %out[%i] : memref<4xf32>")}"""
    x, out = np.arange(32, dtype=np.float32), np.zeros(4, np.float32)
    kernel(entry("%bytes: memref<?xi8>, %out: memref<4xf32>, %j: index", body))(x.view(np.int8), out, 2)
    np.testing.assert_array_equal(out, x[2:].reshape(5, 6)[1:, 2])


@pytest.mark.parametrize(("type", "number"), [("i8", -7), ("i64", -(2**62)), ("f16", 0.1), ("bf16", 0.1), ("f32", 0.1)])
def test_scalar_arguments(type, number):
    out = np.zeros(1, DTYPES[type])
    text = entry(f"%out: memref<?x{type}>, %v: {type}", f"memref.store %v, %out[%c0] : memref<?x{type}>")
    kernel(text, BASELINE)(out, number)
    assert out[0] == DTYPES[type](number)


def test_large_tiles_fit_on_a_small_stack():
    type = "memref<16777216xindex>"
    body = f"""
      %tile = memref.alloca() : {type}
      memref.store %n, %tile[%c0] : {type}
      memref.store %c1, %tile[%n] : {type}
      %v = memref.load %tile[%c0] : {type}
      memref.store %v, %out[%c0] : memref<?xindex>"""
    run, out = kernel(entry("%out: memref<?xindex>, %n: index", body)), np.zeros(1, np.int64)
    previous = threading.stack_size(256 << 10)
    try:
        thread = threading.Thread(target=run, args=(out, 2**24 - 1))
        thread.start()
    finally:
        threading.stack_size(previous)
    thread.join()
    assert out[0] == 2**24 - 1


def test_tiles_that_no_memory_holds():
    with pytest.raises(PtoError, match="not enough memory"):
        kernel(entry("%n: index", f"%tile = memref.alloca() : memref<{1 << 58}xi8>"))(0)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("%s = func.call @k(%n, %block, %blocks) : (index, index, index) -> i32", "calls itself"),
        ("%tile = memref.alloca(%n) : memref<?xf32>", "static size"),
        ("%v = arith.constant 1 : i7", "no values of type i7"),
    ],
)
def test_refusals_have_a_position(body, message):
    with pytest.raises(PtoError, match=rf"loops\.mlir:\d+:\d+: error: .*{message}"):
        kernel(entry("%n: index", body))


MANY_OPS = """
    %x = arith.extf %a : f16 to f32
    %y = arith.extf %b : bf16 to f32
    %e = math.exp %x : f32
    %l = math.log %e : f32
    %s = math.sin %l : f32
    %p = math.powf %s, %y : f32
    %f = math.floor %p : f32
    %h = arith.truncf %f : f32 to bf16
    %g = arith.addf %h, %b : bf16
    %d = arith.extf %g : bf16 to f64
    %t = math.trunc %d : f64
    %r = arith.truncf %t : f64 to f16"""


@pytest.mark.parametrize(
    ("machine", "elf_machine"),
    [
        (Machine("aarch64-unknown-linux-gnu"), 183),
        (Machine("aarch64-unknown-linux-gnu", "tsv110"), 183),
        (Machine("x86_64-unknown-linux-gnu"), 62),
        (Machine("x86_64-unknown-linux-gnu", "skylake-avx512", "+avx,+avx2,+avx512bw,+f16c,+fma,+sse4.1"), 62),
    ],
    ids=["aarch64", "kunpeng", "x86-64", "avx512"],
)
def test_other_processors_need_no_library(machine, elf_machine):
    code = object_code(map_text(MANY_OPS, ("f16", "bf16"), "f16"), machine)
    assert int.from_bytes(code[18:20], "little") == elf_machine
    for library_function in (b"__extend", b"__trunc", b"__gnu", b"expf", b"floorf", b"trunc\0", b"fmaf", b"ti3"):
        assert library_function not in code
