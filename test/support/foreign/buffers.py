"""Memrefs, their views, and the ops of `bufferization`."""

import numpy as np
from numpy.lib.stride_tricks import as_strided

from support.foreign.case import BLANK, Case, whole
from support.foreign.slices import put
from support.mlir_text import function, named

M = "memref<6x10xf32>"
FLAT, BLOCK = "memref<?xf32>", "memref<4x8xf32, strided<[?, ?], offset: ?>>"
PART, LOCAL = "memref<?x8xf32, strided<[?, ?], offset: ?>>", "memref<?x8xf32, strided<[8, 1]>>"


def blank(*shape):
    return np.full(shape, BLANK, "f4")


def block(x, at, pitch, step):
    return as_strided(x[at:], (4, 8), (4 * pitch, 4 * step))


def negated_block(x, at, pitch, step, rows):
    block(out := blank(len(x)), at, pitch, step)[:rows] = -block(x, at, pitch, step)[:rows]
    return out


def on_buffers(formula, *lines, out=M):
    return Case(function(f"%x: {M}, %out: {out}", "", *lines), [whole(6, 10)], formula)


MASKED_BLOCK = function(
    f"%x: {FLAT}, %at: index, %pitch: index, %step: index, %rows: index, %out: {FLAT}",
    "",
    *(
        f"%{name}_block = memref.reinterpret_cast %{name} to offset: [%at], sizes: [4, 8], strides: [%pitch, %step]"
        f" : {FLAT} to {BLOCK}; %{name}_part = memref.subview %{name}_block[0, 0] [%rows, 8] [1, 1] : {BLOCK} to {PART}"
        for name in ("x", "out")
    ),
    "%local = memref.alloc() : memref<4x8xf32>",
    f"%part = memref.subview %local[0, 0] [%rows, 8] [1, 1] : memref<4x8xf32> to {LOCAL}",
    f"memref.copy %x_part, %part : {PART} to {LOCAL}",
    "%t = bufferization.to_tensor %local restrict writable : memref<4x8xf32>; %n = arith.negf %t : [4x8xf32]",
    "%kept = tensor.extract_slice %n[0, 0] [%rows, 8] [1, 1] : [4x8xf32] to [?x8xf32]",
    f"bufferization.materialize_in_destination %kept in writable %out_part : ([?x8xf32], {PART}) -> ()",
)
ROW, COLUMN = "memref<3xf32, strided<[2], offset: 22>>", "memref<3xf32, strided<[10], offset: 19>>"
INNER = "memref<4x6xf32, strided<[10, 1], offset: 12>>"

SCATTER = function(
    f"%x: memref<2x4xf32>, %at: memref<2x4xi32>, %out: {FLAT}",
    "",
    "linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>],",
    'iterator_types = ["parallel", "parallel"]} ins(%x, %at : memref<2x4xf32>, memref<2x4xi32>) {',
    "^bb0(%v: f32, %k: i32):",
    "%t = arith.cmpi sge, %k, %izero : i32; %i = arith.index_cast %k : i32 to index",
    f"scf.if %t {{ memref.store %v, %out[%i] : {FLAT} }}; linalg.yield }}",
)


WITH_AN_OUTPUT = SCATTER.replace(
    "ins(%x, %at : memref<2x4xf32>, memref<2x4xi32>)", "ins(%x : memref<2x4xf32>) outs(%at : memref<2x4xi32>)"
).replace("linalg.yield", "linalg.yield %k : i32")
POSITIONS = np.int32([[-1, 7, 2, 0], [-5, 2, 4, -1]])


def scattered(x, at):
    return put(blank(9), at[at >= 0], x[at >= 0])


CASES = {
    "a masked scatter": Case(SCATTER, [whole(2, 4), POSITIONS], scattered),
    "a scatter beside an output": Case(WITH_AN_OUTPUT, [whole(2, 4), POSITIONS], scattered),
    "a scatter of nothing": Case(WITH_AN_OUTPUT, [whole(2, 4), np.full((2, 4), -1, "i4")], scattered),
    "a masked block of a pointer": Case(MASKED_BLOCK, [whole(90), 5, 20, 1, 3], negated_block),
    "a block that lies across": Case(MASKED_BLOCK, [whole(90), 5, 1, 9, 4], negated_block),
    "a view of a view": on_buffers(
        lambda x: put(blank(6, 10), np.s_[1:4, 9], x[2, 2:8:2]),
        f"%inner = memref.subview %x[1, 2] [4, 6] [1, 1] : {M} to {INNER}",
        f"%row = memref.subview %inner[1, 0] [1, 3] [1, 2] : {INNER} to {ROW}",
        f"%column = memref.subview %out[1, 9] [3, 1] [1, 1] : {M} to {COLUMN}",
        f"memref.copy %row, %column : {ROW} to {COLUMN}",
    ),
    "other shapes of one buffer": on_buffers(
        lambda x: put(x.ravel(), np.s_[8:14], -x.ravel()[25:31]).reshape(6, 10) * 2,
        f"memref.copy %x, %out : {M} to {M}",
        f"%flat = memref.collapse_shape %out [[0, 1]] : {M} into memref<60xf32>",
        "%to = memref.subview %flat[8] [6] [1] : memref<60xf32> to memref<6xf32, strided<[1], offset: 8>>",
        "%grid = memref.expand_shape %to [[0, 1]] output_shape [2, 3]",
        ": memref<6xf32, strided<[1], offset: 8>> into memref<2x3xf32, strided<[3, 1], offset: 8>>",
        "%from = memref.reinterpret_cast %x to offset: [25], sizes: [2, 3], strides: [3, 1]",
        f": {M} to memref<2x3xf32, strided<[3, 1], offset: 25>>",
        named(
            "negf",
            {"%from": "memref<2x3xf32, strided<[3, 1], offset: 25>>"},
            {"%grid": "memref<2x3xf32, strided<[3, 1], offset: 8>>"},
        ),
        named("add", {"%out": M, "%out ": M}, {"%out": M}),
    ),
    "a product that accumulates": on_buffers(
        lambda x: BLANK + x @ x.T,
        named("matmul_transpose_b", {"%x": M, "%x ": M}, {"%out": "memref<6x6xf32>"}),
        out="memref<6x6xf32>",
    ),
    "loops over elements": on_buffers(
        lambda x: x.cumsum(1) + 100,
        "affine.for %i = 0 to 6 { %start = arith.constant 100.0 : f32",
        "%last = affine.for %j = 0 to 10 iter_args(%sum = %start) -> f32 {",
        f"%v = affine.load %x[%i, %j] : {M}; %next = arith.addf %sum, %v : f32",
        f"memref.store %next, %out[%i, %j] : {M}; affine.yield %next : f32 }} }}",
    ),
    "a transposed view": on_buffers(
        lambda x: x.T,
        f"%t = memref.transpose %x (i, j) -> (j, i) : {M} to memref<10x6xf32, strided<[1, 10]>>",
        "memref.copy %t, %out : memref<10x6xf32, strided<[1, 10]>> to memref<10x6xf32>",
        out="memref<10x6xf32>",
    ),
    "a triangle": on_buffers(
        lambda x: np.where(np.tri(6, 10, 1), x, blank()),
        "affine.for %i = 0 to 6 { affine.for %j = 0 to 10 { affine.if affine_set<(i, j) : (i - j + 1 >= 0)>(%i, %j) {",
        f"%v = affine.load %x[%i, %j] : {M}; affine.store %v, %out[%i, %j] : {M} }} }} }}",
    ),
    "a constant global": Case(
        'memref.global "private" constant @table : memref<3xi32> = dense<[4, -5, 6]>\n'
        + function(
            "%x: memref<3xi32>, %out: memref<3xi32>",
            "",
            "%table = memref.get_global @table : memref<3xi32>",
            named("mul", {"%x": "memref<3xi32>", "%table": "memref<3xi32>"}, {"%out": "memref<3xi32>"}),
        ),
        [whole(3, dtype="i4")],
        lambda x: x * np.int32([4, -5, 6]),
    ),
}
