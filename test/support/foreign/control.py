"""Loops and branches around tensors."""

import numpy as np

from support.foreign.case import BLANK, Case, whole
from support.foreign.slices import put
from support.mlir_text import function, named

V, X = "[8xf32]", "[?x8xf32]"
RUN = "memref<8xf32, strided<[1], offset: ?>>"


def fibonacci(x, y, n):
    for _ in range(n):
        x, y = y, x + y
    return x, y


FIBONACCI = function(
    f"%x: {V}, %y: {V}, %n: index",
    f"{V}, {V}",
    f"%r:2 = scf.for %i = %c0 to %n step %c1 iter_args(%a = %x, %b = %y) -> ({V}, {V}) {{",
    f"%s = arith.addf %a, %b : {V}; scf.yield %b, %s : {V}, {V} }}",
    "%r#0, %r#1",
)
BRANCH = function(
    f"%x: {X}",
    f"{X}, f32",
    f"%v = tensor.extract %x[%c0, %c0] : {X}; %t = arith.cmpf ogt, %v, %zero : f32",
    f"%r:2 = scf.if %t -> ({X}, f32) {{ %n = arith.negf %x : {X}; scf.yield %n, %one : {X}, f32 }}",
    f"else {{ scf.yield %x, %v : {X}, f32 }}",
    "%r#0, %r#1",
)

CASES = {
    "a tiled product": Case(
        function(
            f"%x: {X}, %w: [8x8xf32]",
            X,
            f"%n = tensor.dim %x, %c0 : {X}",
            f"%r = scf.for %i = %c0 to %n step %c4 iter_args(%all = %x) -> {X} {{",
            "%m = affine.min affine_map<(d0)[s0] -> (4, s0 - d0)>(%i)[%n]",
            f"%rows = tensor.extract_slice %all[%i, 0] [%m, 8] [1, 1] : {X} to {X}",
            f"%done = scf.for %k = %c0 to %c8 step %c4 iter_args(%sum = %rows) -> {X} {{",
            f"%a = tensor.extract_slice %x[%i, %k] [%m, 4] [1, 1] : {X} to [?x4xf32]",
            "%b = tensor.extract_slice %w[%k, 0] [4, 8] [1, 1] : [8x8xf32] to [4x8xf32]",
            "%next = " + named("matmul", {"%a": "[?x4xf32]", "%b": "[4x8xf32]"}, {"%sum": X}),
            f"scf.yield %next : {X} }}",
            f"%new = tensor.insert_slice %done into %all[%i, 0] [%m, 8] [1, 1] : {X} into {X}; scf.yield %new : {X} }}",
            "%r",
        ),
        [whole(10, 8), whole(8, 8)],
        lambda x, w: x + x @ w,
        1e-9,
    ),
    "forall": Case(
        function(
            "%x: [6x8xf32]",
            "[6x8xf32]",
            "%r = scf.forall (%i) in (3) shared_outs(%o = %x) -> ([6x8xf32]) {",
            "%at = affine.apply affine_map<(d0) -> (5 - d0)>(%i)",
            f"%row = tensor.extract_slice %x[%at, 0] [1, 8] [1, 1] : [6x8xf32] to {V}",
            "scf.forall.in_parallel {",
            f"tensor.parallel_insert_slice %row into %o[%i, 0] [1, 8] [1, 1] : {V} into [6x8xf32] }} }}",
            "%r",
        ),
        [whole(6, 8)],
        lambda x: put(x, np.s_[:3], x[:2:-1]),
    ),
    "tensors that change places": Case(FIBONACCI, [whole(8), whole(8), 5], fibonacci),
    "no iterations": Case(FIBONACCI, [whole(8), whole(8), 0], fibonacci),
    "integers that a loop carries": Case(
        function(
            "%x: [40xf32]",
            "f32, i32",
            "%r:3 = scf.for %i = %c2 to %c9 step %c2",
            "iter_args(%at = %c1, %k = %ione, %s = %zero) -> (index, i32, f32) {",
            "%v = tensor.extract %x[%at] : [40xf32]; %sum = arith.addf %s, %v : f32",
            "%twice = arith.muli %at, %c2 : index; %more = arith.addi %k, %ione : i32",
            "scf.yield %twice, %more, %sum : index, i32, f32 }",
            "%last = tensor.extract %x[%r#0] : [40xf32]; %total = arith.addf %r#2, %last : f32",
            "%total, %r#1",
        ),
        [whole(40) + 9],
        lambda x: (x[[1, 2, 4, 8, 16]].sum(), np.int32(5)),
    ),
    "a pointer that advances": Case(
        function(
            "%x: memref<?xf32>, %step: index, %out: memref<8xf32>",
            "",
            f"%first = memref.reinterpret_cast %x to offset: [%c3], sizes: [8], strides: [1] : memref<?xf32> to {RUN}",
            f"%r:2 = scf.for %i = %c0 to %c4 step %c1 iter_args(%p = %first, %at = %c3) -> ({RUN}, index) {{",
            named("add", {"%p": RUN, "%out": "memref<8xf32>"}, {"%out": "memref<8xf32>"}),
            "%on = arith.addi %at, %step : index",
            f"%q = memref.reinterpret_cast %x to offset: [%on], sizes: [8], strides: [1] : memref<?xf32> to {RUN}",
            f"scf.yield %q, %on : {RUN}, index }}",
        ),
        [whole(43), 10],
        lambda x, step: BLANK + x[3:].reshape(4, 10)[:, :8].sum(0),
    ),
    "a counted while": Case(
        function(
            f"%x: {V}, %n: i32",
            f"{V}, i32",
            f"%r:2 = scf.while (%i = %ione, %a = %x) : (i32, {V}) -> ({V}, i32) {{",
            f"%t = arith.cmpi sle, %i, %n : i32; scf.condition(%t) %a, %i : {V}, i32",
            f"}} do {{ ^bb0(%b: {V}, %j: i32):",
            f"%s = arith.addf %b, %b : {V}; %k = arith.addi %j, %ione : i32; scf.yield %k, %s : i32, {V} }}",
            "%r#0, %r#1",
        ),
        [whole(8), 3],
        lambda x, n: (x * 2**n, np.int32(n + 1)),
    ),
    "a branch on data, taken": Case(BRANCH, [abs(whole(3, 8))], lambda x: (-x, np.float32(1))),
    "a branch on data, not taken": Case(BRANCH, [-abs(whole(3, 8))], lambda x: (x, x[0, 0])),
    "an early return": Case(
        function(
            "%x: memref<8xf32>, %n: index",
            "f32",
            "%t = arith.cmpi sgt, %n, %c7 : index; cf.cond_br %t, ^early, ^late(%n : index)",
            "^early: return %zero : f32; ^late(%i: index): %r = memref.load %x[%i] : memref<8xf32>",
            "%r",
        ),
        [whole(8), 2],
        lambda x, n: x[n],
    ),
    "a parallel sum": Case(
        function(
            "%x: memref<3x4xf32>",
            "f32",
            "%r = scf.parallel (%i, %j) = (%c0, %c1) to (%c3, %c4) step (%c1, %c2) init (%one) -> f32 {",
            "%v = memref.load %x[%i, %j] : memref<3x4xf32>; scf.reduce(%v : f32) { ^bb0(%a: f32, %b: f32):",
            "%s = arith.addf %a, %b : f32; scf.reduce.return %s : f32 } }",
            "%r",
        ),
        [whole(3, 4) + 9],
        lambda x: 1 + x[:, 1::2].sum(),
    ),
    "a switch": Case(
        function(
            f"%x: {V}, %n: index",
            V,
            f"%r = scf.index_switch %n -> {V}; case 1 {{ scf.yield %x : {V} }}",
            f"case 4 {{ %s = arith.addf %x, %x : {V}; scf.yield %s : {V} }}",
            f"default {{ %m = arith.negf %x : {V}; scf.yield %m : {V} }}",
            "%r",
        ),
        [whole(8), 4],
        lambda x, n: 2 * x,
    ),
}
