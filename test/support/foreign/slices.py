"""The ops of `tensor`, lookups in bodies, and constants."""

import numpy as np

from support.foreign.case import Case, drawn, whole
from support.mlir_text import function, generic

X = "[6x10xf32]"
TABLE = whole(6, 10)


def put(x, where, value):
    x = x.copy()
    x[where] = value
    return x


def of_x(result, formula, *lines):
    return Case(function(f"%x: {X}", result, *lines), [whole(6, 10)], formula)


def through_map(maps, result, formula):
    return of_x(
        result,
        formula,
        f"%e = tensor.empty() : {result}",
        "%r = " + generic(maps, {"%x": X}, {"%e": result}, "; %a"),
        "%r",
    )


def looking_up(body, formula, ids):
    """The body has the index %n from data, and the loops' %i and %j."""
    body = f"%n = arith.index_cast %a : i32 to index; %i = linalg.index 0 : index; %j = linalg.index 1 : index; {body}"
    lines = (
        "%e = tensor.empty() : [4x5xf32]",
        "%r = " + generic("i | i, j", {"%ids": "[4xi32]"}, {"%e": "[4x5xf32]"}, body),
    )
    return Case(function(f"%x: {X}, %ids: [4xi32]", "[4x5xf32]", *lines, "%r"), [whole(6, 10), np.int32(ids)], formula)


CASES = {
    "a strided slice of fewer axes": Case(
        function(
            "%x: [4x?x10xf32], %at: index, %n: index, %step: index",
            "[?x3xf32]",
            "%r = tensor.extract_slice %x[%at, 1, 2] [1, %n, 3] [1, %step, 3] : [4x?x10xf32] to [?x3xf32]",
            "%r",
        ),
        [whole(4, 9, 10), 2, 4, 2],
        lambda x, at, n, step: x[at, 1::step, 2::3][:n],
    ),
    "inserts leave the old tensor as it was": of_x(
        f"{X}, {X}, {X}",
        lambda x: (a := put(x, np.s_[4, 1:9:2], x[0, :4]), put(a, (1, 2), x[5, 3]), put(a, np.s_[:4, 0], x[0, :4])),
        f"%row = tensor.extract_slice %x[0, 0] [1, 4] [1, 1] : {X} to [4xf32]",
        f"%a = tensor.insert_slice %row into %x[4, 1] [1, 4] [1, 2] : [4xf32] into {X}",
        f"%v = tensor.extract %a[%c5, %c3] : {X}; %b = tensor.insert %v into %a[%c1, %c2] : {X}",
        f"%c = tensor.insert_slice %row into %a[0, 0] [4, 1] [1, 1] : [4xf32] into {X}",
        "%a, %b, %c",
    ),
    "a dynamic concat": Case(
        function(
            "%x: [?x?xf32], %y: [?x2xf32]",
            "[?x?xf32]",
            "%r = tensor.concat dim(1) %x, %y, %x : ([?x?xf32], [?x2xf32], [?x?xf32]) -> [?x?xf32]",
            "%r",
        ),
        [whole(3, 5), whole(3, 2)],
        lambda x, y: np.hstack([x, y, x]),
    ),
    "a dynamic pad": Case(
        function(
            "%x: [?x4xf32], %n: index, %v: f32",
            "[?x?xf32]",
            "%r = tensor.pad %x low[%n, 0] high[1, %n] { ^bb0(%i: index, %j: index): tensor.yield %v : f32 }",
            ": [?x4xf32] to [?x?xf32]",
            "%r",
        ),
        [whole(3, 4), 2, 0.5],
        lambda x, n, v: np.pad(x, [(n, 1), (0, n)], constant_values=v),
    ),
    "a pad to a static size": Case(
        function(
            "%x: [?xf32], %n: index",
            "[8xf32]",
            "%r = tensor.pad %x low[0] high[%n] { ^bb0(%i: index): tensor.yield %one : f32 } : [?xf32] to [8xf32]",
            "%r",
        ),
        [whole(5), 3],
        lambda x, n: np.pad(x, (0, n), constant_values=1),
    ),
    "a dynamic size of 1 keeps its axis": Case(
        function(
            "%x: [3x4x5xf32]",
            "[?x?xf32]",
            "%r = tensor.extract_slice %x[2, 1, 3] [%c1, %c3, 1] [1, 1, 1] : [3x4x5xf32] to [?x?xf32]",
            "%r",
        ),
        [whole(3, 4, 5)],
        lambda x: x[2:, 1:, 3],
    ),
    "a concat with a dynamic result": of_x(
        "[?x10xf32]", lambda x: np.vstack([x, x]), f"%r = tensor.concat dim(0) %x, %x : ({X}, {X}) -> [?x10xf32]", "%r"
    ),
    "a pad that varies": of_x(
        "[8x11xf32]",
        lambda x: put(np.tile(np.arange(11, dtype="f4"), (8, 1)), np.s_[2:, :10], x),
        "%r = tensor.pad %x low[2, 0] high[0, 1] { ^bb0(%i: index, %j: index):",
        "%k = arith.index_cast %j : index to i32; %v = arith.sitofp %k : i32 to f32; tensor.yield %v : f32",
        f"}} : {X} to [8x11xf32]",
        "%r",
    ),
    "a reshape to sizes in a tensor": Case(
        function(
            "%x: [?x6xf32]",
            "[?x2xf32]",
            "%n = tensor.dim %x, %c0 : [?x6xf32]; %m = arith.muli %n, %c3 : index",
            "%shape = tensor.from_elements %m, %c2 : [2xindex]",
            "%r = tensor.reshape %x(%shape) : ([?x6xf32], [2xindex]) -> [?x2xf32]",
            "%r",
        ),
        [whole(5, 6)],
        lambda x: x.reshape(-1, 2),
    ),
    "scalars as results": of_x(
        "f32, [2xf32]",
        lambda x: (x[1, 2] * x[3, 4], np.float32([x[3, 4], 1])),
        f"%a = tensor.extract %x[%c1, %c2] : {X}; %b = tensor.extract %x[%c3, %c4] : {X}",
        "%v = arith.mulf %a, %b : f32; %r = tensor.from_elements %b, %one : [2xf32]",
        "%v, %r",
    ),
    "a dynamic broadcast": Case(
        function(
            "%x: [?xf32]",
            "[?x3xf32]",
            "%n = tensor.dim %x, %c0 : [?xf32]; %six = arith.muli %c6, %n : index; %m = arith.divsi %six, %c6 : index",
            '%t = arith.cmpi sge, %m, %c0 : index; cf.assert %t, "negative"; %e = tensor.empty(%m) : [?x3xf32]',
            "%r = "
            + generic(
                "i, j",
                {},
                {"%e": "[?x3xf32]"},
                "%i = linalg.index 0 : index; %u = arith.cmpi eq, %n, %c1 : index;"
                "%k = arith.select %u, %c0, %i : index; %v = tensor.extract %x[%k] : [?xf32]; %v",
            ),
            "%r",
        ),
        [whole(5)],
        lambda x: np.tile(x[:, None], 3),
    ),
    "a generated tensor": of_x(
        "[3xf32]",
        lambda x: x[:3, 4],
        "%r = scf.execute_region -> [3xf32] { %g = tensor.generate { ^bb0(%i: index):",
        f"%v = tensor.extract %x[%i, %c4] : {X}; tensor.yield %v : f32 }} : [3xf32]; scf.yield %g : [3xf32] }}",
        "%r",
    ),
    "a diagonal": through_map("i, i + 2 | i", "[6xf32]", lambda x: x.diagonal(2)),
    "a reversal": through_map("5 - i, j * 2 | j, i", "[5x6xf32]", lambda x: x[::-1, ::2].T),
    "a map that divides": through_map("i floordiv 10, i mod 10 | i", "[60xf32]", np.ravel),
    "an output that is partly written": of_x(
        X,
        lambda x: put(x, 2, x[2] + x[4]),
        "%r = " + generic("4, j | 2, j", {"%x": X}, {"%x ": X}, "%v = arith.addf %a, %o : f32; %v"),
        "%r",
    ),
    "rows by index, backwards": looking_up(
        f"%k = arith.subi %c9, %j : index; %v = tensor.extract %x[%n, %k] : {X}; %v",
        lambda x, n: x[n, :4:-1],
        [5, 0, 5, 2],
    ),
    "elements by index": looking_up(
        f"%k = arith.addi %n, %j : index; %v = tensor.extract %x[%i, %k] : {X}; %v",
        lambda x, n: np.take_along_axis(x[:4], n[:, None] + np.arange(5), 1),
        [5, 0, 3, 2],
    ),
    "a lookup that a branch guards": looking_up(
        "%t = arith.cmpi ult, %n, %c6 : index; %v = scf.if %t -> f32 {"
        f"%u = tensor.extract %x[%n, %j] : {X}; scf.yield %u : f32 }} else {{ scf.yield %one : f32 }}; %v",
        lambda x, n: np.where(((n >= 0) & (n < 6))[:, None], x[n % 6, :5], np.float32(1)),
        [5, -1, 99, 2],
    ),
    "a table": of_x(
        X,
        lambda x: x * TABLE,
        f'%t = arith.constant dense<"0x{TABLE.tobytes().hex()}"> : {X}; %r = arith.mulf %x, %t : {X}',
        "%r",
    ),
    "a table of truth values": Case(
        function(
            "%x: [3xi1]",
            "[3xi1]",
            "%t = arith.constant dense<[true, false, true]> : [3xi1]; %r = arith.xori %x, %t : [3xi1]",
            "%r",
        ),
        [drawn([0, 1], 3, dtype="?")],
        lambda x: x ^ [True, False, True],
    ),
    "bits": of_x("[6x10xi32]", lambda x: x.view("i4"), f"%r = arith.bitcast %x : {X} to [6x10xi32]", "%r"),
}
