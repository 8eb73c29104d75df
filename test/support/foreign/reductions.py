"""Reductions. Most formulas go along the axis in order, as MLIR's loops do."""

from functools import reduce

import numpy as np

from support.foreign.case import Case, drawn, normal, whole
from support.mlir_text import filled, function, generic

AWKWARD = drawn([-np.inf, -1, -1, -0.0, -0.0, 0.0, 0.0, 1, np.nan], 96, 4)
STARTS = drawn([-np.inf, -np.inf, -1, -0.0, 0.0, 1, np.nan], 96)


def along_rows(body, step, x=AWKWARD, start=STARTS, type="f32", tolerance=0):
    matrix, vector = f"[{x.shape[0]}x{x.shape[1]}x{type}]", f"[{len(x)}x{type}]"
    text = function(
        f"%x: {matrix}, %s: {vector}", vector, "%r = " + generic("i, j | i", {"%x": matrix}, {"%s": vector}, body), "%r"
    )
    return Case(text, [x, start], lambda x, start: reduce(step, x.T, start), tolerance)


def maximum(o, a):
    return np.where(o == a, np.where(np.signbit(o), a, o), np.maximum(o, a))


def arg_extreme(body, step, start=None):
    """The body has the element %a, its position %i, and the best so far %o and %p."""

    def formula(x, best, at):
        for i, column in enumerate(x.T):
            best, at = step(column, np.int32(i), best, at)
        return best, at

    outs = {"%s" if start is None else "%first": "[96xf32]", "%at": "[96xi32]"}
    lines = [] if start is None else [filled("%first", start, "[96xf32]")]
    body = f"%j = linalg.index 1 : index; %i = arith.index_cast %j : index to i32; {body}"
    lines.append("%r:2 = " + generic("i, j | i | i", {"%x": "[96x4xf32]"}, outs, body))
    text = function("%x: [96x4xf32], %s: [96xf32], %at: [96xi32]", "[96xf32], [96xi32]", *lines, "%r#0, %r#1")
    starts = STARTS if start is None else np.full(96, -np.inf, "f4")
    return Case(text, [AWKWARD, starts, drawn([-1, 0, 2], 96, dtype="i4")], formula)


def taking(takes):
    return lambda a, i, o, p: (np.where(takes(a, i, o, p), a, o), np.where(takes(a, i, o, p), i, p))


TAKE = "%v = arith.select %t, %a, %o : f32; %w = arith.select %t, %i, %p : i32; %v, %w"
JAX = """%g = arith.cmpf ogt, %o, %a : f32; %n = arith.cmpf une, %o, %o : f32; %keep = arith.ori %g, %n : i1
  %e = arith.cmpf oeq, %o, %a : f32; %l = arith.cmpi slt, %p, %i : i32; %tie = arith.andi %e, %l : i1
  %stay = arith.ori %keep, %tie : i1
  %v = arith.select %keep, %o, %a : f32; %w = arith.select %stay, %p, %i : i32; %v, %w"""


def jax_step(a, i, o, p):
    keep = (o > a) | np.isnan(o)
    return np.where(keep, o, a), np.where(keep | ((o == a) & (p < i)), p, i)


def softmax(x, axis):
    powers = np.exp(x - x.max(axis, keepdims=True))
    return powers / powers.sum(axis, keepdims=True)


def variance(x):
    """As torch-mlir writes it, in f64."""
    rows, wide, column = "[4x40xf32]", "[4x40xf64]", "[4x1xf64]"
    both, summing = "i, j | i, j", "%v = arith.addf %a, %o : f64; %v"
    text = function(
        f"%x: {rows}",
        "[4x1xf32]",
        "%none = arith.constant 0.0 : f64; %n = arith.constant 40.0 : f64; %m = arith.constant 39.0 : f64",
        f"%e = tensor.empty() : {wide}; %out = tensor.empty() : [4x1xf32]",
        filled("%z", "%none", column),
        "%w = " + generic(both, {"%x": rows}, {"%e": wide}, "%v = arith.extf %a : f32 to f64; %v"),
        "%s = " + generic("i, j | i, 0", {"%w": wide}, {"%z": column}, summing),
        "%mean = " + generic(both, {"%s": column}, {"%z": column}, "%v = arith.divf %a, %n : f64; %v"),
        "%d = "
        + generic(
            "i, j | i, 0 | i, j", {"%w": wide, "%mean": column}, {"%e": wide}, "%v = arith.subf %a, %b : f64; %v"
        ),
        "%q = " + generic(both, {"%d": wide}, {"%e": wide}, "%v = arith.mulf %a, %a : f64; %v"),
        "%t = " + generic("i, j | i, 0", {"%q": wide}, {"%z": column}, summing),
        "%r = "
        + generic(
            both,
            {"%t": column},
            {"%out": "[4x1xf32]"},
            "%v = arith.divf %a, %m : f64; %u = arith.truncf %v : f64 to f32; %u",
        ),
        "%r",
    )
    return Case(text, [x], lambda x: x.astype("f8").var(1, ddof=1, keepdims=True).astype("f4"), 5e-7)


def compared_in_f64(predicate, formula):
    body = f"%k = arith.constant 0.1 : f64; %w = arith.extf %a : f32 to f64; %v = arith.cmpf {predicate} : f64; %v"
    lines = "%e = tensor.empty() : [4xi1]", "%r = " + generic("i | i", {"%x": "[4xf32]"}, {"%e": "[4xi1]"}, body)
    x = np.float32([np.nextafter(np.float32(0.1), 0), 0.1, 0.2, np.nan])
    return Case(function("%x: [4xf32]", "[4xi1]", *lines, "%r"), [x], lambda x: formula(x.astype("f8")))


INTEGERS = {"x": whole(5, 9, dtype="i4") * 999, "start": whole(5, dtype="i4"), "type": "i32"}
BITS = {"x": drawn([0, 1, 1], 16, 3, dtype="?"), "start": drawn([0, 1], 16, dtype="?"), "type": "i1"}
PLAIN = {"x": whole(5, 9), "start": whole(5) * 100}

CASES = {
    "maximum orders zeros": along_rows("%v = arith.maximumf %a, %o : f32; %v", maximum),
    "minimum orders zeros": along_rows("%v = arith.minimumf %o, %a : f32; %v", lambda o, a: -maximum(-o, -a)),
    "maxnum skips NaNs": along_rows(
        "%v = arith.maxnumf %a, %o : f32; %v", np.fmax, drawn([np.nan, 2, -np.inf], 96, 4), tolerance=1e-9
    ),
    "a maximum by selection": along_rows(
        "%t = arith.cmpf ogt, %a, %o : f32; %v = arith.select %t, %a, %o : f32; %v", lambda o, a: np.where(a > o, a, o)
    ),
    "a selection that is not associative": along_rows(
        "%t = arith.cmpf ugt, %a, %o : f32; %v = arith.select %t, %a, %o : f32; %v", lambda o, a: np.where(a <= o, o, a)
    ),
    "a product": along_rows("%v = arith.mulf %a, %o : f32; %v", np.multiply, **PLAIN),
    "a difference": along_rows("%v = arith.subf %o, %a : f32; %v", np.subtract, **PLAIN),
    "a reversed difference": along_rows("%v = arith.subf %a, %o : f32; %v", lambda o, a: a - o, **PLAIN),
    "fused squares": along_rows("%v = math.fma %a, %a, %o : f32; %v", lambda o, a: o + a * a, **PLAIN),
    "a count": along_rows("%v = arith.addf %o, %one : f32; %v", lambda o, a: o + 1, **PLAIN),
    "a masked sum of two terms": along_rows(
        "%t = arith.cmpf ogt, %a, %zero : f32; %u = arith.addf %o, %a : f32; %w = arith.addf %one, %u : f32;"
        "%v = arith.select %t, %o, %w : f32; %v",
        lambda o, a: np.where(a > 0, o, o + a + 1),
        **PLAIN,
    ),
    "Horner's rule": along_rows(
        "%u = arith.addf %o, %o : f32; %v = arith.addf %u, %a : f32; %v", lambda o, a: 2 * o + a, **PLAIN
    ),
    "an unsigned maximum": along_rows(
        "%v = arith.maxui %a, %o : i32; %v", lambda o, a: np.maximum(o.view("u4"), a.view("u4")).view("i4"), **INTEGERS
    ),
    "xor of integers": along_rows("%v = arith.xori %a, %o : i32; %v", np.bitwise_xor, **INTEGERS),
    "all": along_rows("%v = arith.andi %a, %o : i1; %v", np.logical_and, **BITS),
    "parity": along_rows("%v = arith.xori %a, %o : i1; %v", np.logical_xor, **BITS),
    "torch-mlir's argmax": arg_extreme(
        "%v = arith.maximumf %a, %o : f32; %t = arith.cmpf ogt, %a, %o : f32;"
        "%w = arith.select %t, %i, %p : i32; %v, %w",
        lambda a, i, o, p: (maximum(o, a), np.where(a > o, i, p)),
    ),
    "JAX's argmax": arg_extreme(JAX, jax_step),
    "Triton's argmin": arg_extreme(
        "%e = arith.cmpf oeq, %a, %o : f32; %l = arith.cmpi slt, %i, %p : i32; %tie = arith.andi %e, %l : i1;"
        f"%g = arith.cmpf olt, %a, %o : f32; %t = arith.ori %g, %tie : i1; {TAKE}",
        taking(lambda a, i, o, p: (a < o) | ((a == o) & (i < p))),
    ),
    "the last argmax": arg_extreme(
        f"%t = arith.cmpf oge, %a, %o : f32; {TAKE}", taking(lambda a, i, o, p: a >= o), "%lowest"
    ),
    "several axes and results": Case(
        function(
            "%x: [?x3x?xf32], %s: [3xf32]",
            "[3xf32], [3xf32]",
            """%r:2 = linalg.reduce ins(%x, %x : [?x3x?xf32], [?x3x?xf32]) outs(%s, %s : [3xf32], [3xf32])
                 dimensions = [0, 2] (%a: f32, %b: f32, %o: f32, %p: f32) {
               %v = arith.addf %a, %o : f32; %w = arith.minimumf %b, %p : f32; linalg.yield %v, %w : f32, f32 }""",
            "%r#0, %r#1",
        ),
        [whole(4, 3, 5), whole(3) * 99],
        lambda x, s: (s + x.sum((0, 2)), np.minimum(s, x.min((0, 2)))),
    ),
    "an empty axis": Case(
        function(
            "%x: [3x?xf32], %s: [3xf32]",
            "[3xf32]",
            "%r = linalg.reduce { arith.maximumf } ins(%x : [3x?xf32]) outs(%s : [3xf32]) dimensions = [1]",
            "%r",
        ),
        [whole(3, 0), whole(3)],
        lambda x, s: s,
    ),
    "softmax down the columns": Case(
        function(
            "%x: [9x5xf32]",
            "[9x5xf32]",
            "%r = linalg.softmax dimension(0) ins(%x : [9x5xf32]) outs(%x : [9x5xf32]) -> [9x5xf32]",
            "%r",
        ),
        [normal(9, 5) + 200],
        lambda x: softmax(x, 0),
        1e-6,
    ),
    "a variance in f64": variance(
        normal(4, 40) * np.float32([[3], [3], [0], [4e18]]) + np.float32([[0], [1e7], [3e38], [0]])
    ),
    "at most a number in f64": compared_in_f64("ole, %w, %k", lambda x: x <= 0.1),
    "a number in f64 is below": compared_in_f64("ult, %k, %w", lambda x: ~(x <= 0.1)),
    "equal to a number in f64": compared_in_f64("oeq, %w, %k", lambda x: x == 0.1),
}
