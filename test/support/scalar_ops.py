"""A kernel with every scalar op of `arith` for one type, and what exact arithmetic says that each gives."""

import math
import operator
from fractions import Fraction
from itertools import product

import ml_dtypes
import numpy as np

from support.exact_numbers import FLOATS, rounded
from support.tile_text import function

INTEGERS = {"i1": 1, "i8": 8, "i16": 16, "i32": 32, "i64": 64, "index": 64}
RELATIONS = {name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}


def bits_of(type):
    return INTEGERS.get(type) or ml_dtypes.finfo(FLOATS[type]).bits


def encoded(value, type):
    if type in INTEGERS:
        return int(value) % (1 << INTEGERS[type])
    value = math.nan if value != value else rounded(value, type)
    return int(np.array(value).astype(FLOATS[type]).view(f"u{bits_of(type) // 8}"))


def edge_values(type):
    if type == "i1":
        return [0, -1]
    if type in INTEGERS:
        half = 1 << INTEGERS[type] - 1
        just_past_a_tie = half // 2 + (half >> 9) + 1  # in bf16
        return [-half, -77, -1, 0, 1, 3, INTEGERS[type] - 1, INTEGERS[type], just_past_a_tie, half - 1]
    limits = ml_dtypes.finfo(FLOATS[type])
    values = [
        -math.inf,
        -300.5,
        -0.0,
        0.0,
        limits.smallest_subnormal,
        0.1,
        1 + 2**-8 + 2**-40,
        3,
        3e9,
        limits.max,
        math.nan,
    ]
    return [rounded(float(value), type) for value in values]


def integer_ops(type):
    """The text that defines `%r`, the type of `%r`, and its value for the signed operands."""
    bits = INTEGERS[type]

    def unsigned(function):
        return lambda *operands: function(*(x % (1 << bits) for x in operands))

    def dividing(round):
        return lambda a, b: round(Fraction(a, b)) if b else 0

    def remainder(a, b):
        return a - b * math.trunc(Fraction(a, b)) if b else 0

    binary = {
        "addi": operator.add,
        "subi": operator.sub,
        "muli": operator.mul,
        "andi": operator.and_,
        "ori": operator.or_,
        "xori": operator.xor,
        "minsi": min,
        "maxsi": max,
        "minui": unsigned(min),
        "maxui": unsigned(max),
        "divsi": dividing(math.trunc),
        "floordivsi": dividing(math.floor),
        "ceildivsi": dividing(math.ceil),
        "divui": unsigned(dividing(math.floor)),
        "ceildivui": unsigned(dividing(math.ceil)),
        "remsi": remainder,
        "remui": unsigned(remainder),
        "shli": unsigned(lambda a, b: a << min(b, bits)),
        "shrui": unsigned(lambda a, b: a >> min(b, bits)),
        "shrsi": lambda a, b: a >> min(b % (1 << bits), bits),
    }
    for name, meaning in binary.items():
        yield f"%r = arith.{name} %a, %b : {type}", type, meaning
    for name, product_of in ("mulsi", operator.mul), ("mului", unsigned(operator.mul)):
        yield f"%r, %o = arith.{name}_extended %a, %b : {type}", type, product_of
        yield f"%o, %r = arith.{name}_extended %a, %b : {type}", type, lambda a, b, f=product_of: f(a, b) >> bits
    if type != "index":  # which xDSL refuses
        yield f"%r, %o = arith.addui_extended %a, %b : {type}, i1", type, operator.add
        yield f"%o, %r = arith.addui_extended %a, %b : {type}, i1", "i1", unsigned(lambda a, b: (a + b) >> bits)
    for name, relation in RELATIONS.items():
        for prefix in [""] if name in ("eq", "ne") else "su":
            yield (
                f"%r = arith.cmpi {prefix}{name}, %a, %b : {type}",
                "i1",
                unsigned(relation) if prefix == "u" else relation,
            )
    yield f"%o = arith.cmpi slt, %a, %b : {type}\n%r = arith.select %o, %a, %b : {type}", type, min
    for to in (*INTEGERS, *FLOATS):
        if "index" in (type, to):
            names = ["index_cast", "index_castui"] * (to != type and to in INTEGERS)
        elif to in FLOATS:
            names = ["sitofp", "uitofp"]
        else:
            names = ["extsi", "extui"] if INTEGERS[to] > bits else ["trunci"] * (INTEGERS[to] < bits)
        for name in names:
            yield (
                f"%r = arith.{name} %a : {type} to {to}",
                to,
                (unsigned if "ui" in name else lambda f: f)(lambda a, b: a),
            )


def float_ops(type):
    def in_f64(ufunc):
        return lambda a, b: float(ufunc(a, b))

    def extreme(choose, skips_nan):
        def meaning(a, b):
            numbers = [x for x in (a, b) if x == x]
            is_nan = len(numbers) < (1 if skips_nan else 2)
            return math.nan if is_nan else choose(numbers, key=lambda x: (x, math.copysign(1, x)))

        return meaning

    binary = {"addf": np.add, "subf": np.subtract, "mulf": np.multiply, "divf": np.divide, "remf": np.fmod}
    binary |= {"maximumf": extreme(max, False), "minimumf": extreme(min, False)}
    binary |= {"maxnumf": extreme(max, True), "minnumf": extreme(min, True)}
    for name, meaning in binary.items():
        yield f"%r = arith.{name} %a, %b : {type}", type, in_f64(meaning)
    yield f"%r = arith.negf %a : {type}", type, lambda a, b: -a
    orders = {"ord": lambda a, b: a == a and b == b, "uno": lambda a, b: a != a or b != b}
    orders |= {"true": lambda a, b: True, "false": lambda a, b: False}
    for name, relation in RELATIONS.items():
        orders[f"o{name}"] = lambda a, b, holds=relation: a == a and b == b and holds(a, b)
        orders[f"u{name}"] = lambda a, b, holds=relation: a != a or b != b or holds(a, b)
    for name, meaning in orders.items():
        yield f"%r = arith.cmpf {name}, %a, %b : {type}", "i1", meaning
    for to, name in product(INTEGERS.keys() - {"index"}, ("fptosi", "fptoui")):
        yield f"%r = arith.{name} %a : {type} to {to}", to, lambda a, b: int(a) if math.isfinite(a) else 0
    for to in FLOATS:
        if growth := bits_of(to) - bits_of(type):
            yield f"%r = arith.{'extf' if growth > 0 else 'truncf'} %a : {type} to {to}", to, lambda a, b: a


def converting(name, source, steps, type):
    """The lines that take `source` through each op of `steps` that changes its type, and the last value."""
    lines = []
    for op, to in steps:
        if to != type:
            lines.append(f"{name}_{to} = arith.{op} {source} : {type} to {to}")
            source, type = f"{name}_{to}", to
    return lines, source


def kernel_of(type, ops):
    """Reads pairs of operands as the bits in an i64, and stores a row of results likewise for each."""
    row, body = f"!T<1x{len(ops) + -len(ops) % 4}xi64>", []
    narrowing = [("trunci", f"i{bits_of(type)}"), ("index_cast" if type == "index" else "bitcast", type)]
    operands = {}
    for name, pointer in ("%a", "%x"), ("%b", "%y"):
        lines, operands[name] = converting(name, f"{name}_bits", narrowing, "i64")
        body += [f"{name}_bits = pto.load_scalar {pointer}[%i] : !pto.ptr<i64> -> i64", *lines]
    for at, (text, to, _) in enumerate(ops):
        for old, new in {**operands, "%r": f"%r{at}", "%o": f"%o{at}"}.items():
            text = text.replace(old, new)
        widening = [("index_cast" if to == "index" else "bitcast", f"i{bits_of(to)}"), ("extui", "i64")]
        lines, result = converting(f"%r{at}", f"%r{at}", widening, to)
        body += [text, *lines, f"pto.tsetval ins(%c{at}, {result} : index, i64) outs(%row : {row})"]
    body += [f"%at = arith.muli %i, %c{len(ops) + -len(ops) % 4} : index", "store %row, %z at %at"]
    loop = "\n".join([f"%row = pto.alloc_tile : {row}", "scf.for %i = %c0 to %n step %c1 {", *body, "}"])
    return function("%x: !pto.ptr<i64>, %y: !pto.ptr<i64>, %z: !pto.ptr<i64>, %n: index", loop)


def ops_of(type):
    return list((integer_ops if type in INTEGERS else float_ops)(type))


@np.errstate(all="ignore")
def mismatches(kernel, type, ops):
    pairs = list(product(edge_values(type), repeat=2))
    x, y = np.array([[encoded(value, type) for value in side] for side in zip(*pairs, strict=True)], np.uint64)
    kernel(x, y, results := np.zeros((len(pairs), len(ops) + -len(ops) % 4), np.uint64), len(pairs))
    wrong = {}
    for (text, to, meaning), column in zip(ops, results.T.tolist(), strict=False):
        for (a, b), found in zip(pairs, column, strict=True):
            if to in FLOATS and found & ~(1 << bits_of(to) - 1) > encoded(math.inf, to):
                found = encoded(math.nan, to)
            if found != (expected := encoded(meaning(a, b), to)):
                wrong.setdefault(text, f"{found:#x} and not {expected:#x} for {a} and {b}")
    return wrong


def cases_for_chips():
    """The ops of each type, without f64, which a chip lacks."""
    return {type: [op for op in ops_of(type) if op[1] != "f64"] for type in (*INTEGERS, *FLOATS) if type != "f64"}
