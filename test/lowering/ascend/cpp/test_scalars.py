"""Scalar code, printed as C++ and run on the host model, which stops at undefined behaviour."""

import itertools

import ml_dtypes
import numpy as np
import pytest

import ptoc
from ptoc.embedding import emit, parse
from support.host_model.runner import load
from support.tile_text import function

DTYPES = {"f32": np.float32, "f16": np.float16, "bf16": ml_dtypes.bfloat16}
DTYPES |= {f"i{bits}": np.dtype(f"int{bits}") for bits in (8, 32, 64)}
COUNT = 256

INTEGER = "addi subi muli divsi divui remsi remui floordivsi ceildivsi ceildivui minsi maxsi minui maxui andi ori xori"
SHIFTS = "shli shrsi shrui"
FLOAT = "addf subf mulf divf maximumf minimumf maxnumf minnumf"
ORDERS = "eq ne slt sle sgt sge ult ule ugt uge"
FLOAT_ORDERS = "oeq one olt ole ogt oge ord ueq une ult ule ugt uge uno"


def edge_values(type):
    if type.startswith("i"):
        low, high = np.iinfo(DTYPES[type]).min, np.iinfo(DTYPES[type]).max
        return np.array([low, low + 1, -77, -3, -2, -1, 0, 1, 2, 3, 7, 8, 63, 100, high - 1, high], DTYPES[type])
    floats = [-np.inf, -65504, -300.5, -1, -0.1, -0.0, 0, 1e-7, 0.5, 1, 1 + 2**-7, 3, 257, 65504, np.inf, np.nan]
    return np.array(floats).astype(DTYPES[type])


def cases(type):
    """Lines that compute `%r` from `%a` and `%b`, each with the type of `%r`."""
    is_integer = type.startswith("i")
    for op in (f"{INTEGER} {SHIFTS}" if is_integer else FLOAT).split():
        yield f"%r = arith.{op} %a, %b : {type}", type
    for order in (ORDERS if is_integer else FLOAT_ORDERS).split():
        yield (
            f"%t = arith.cmp{'i' if is_integer else 'f'} {order}, %a, %b : {type}\n%r = arith.extui %t : i1 to i8",
            "i8",
        )
    for to in DTYPES:
        is_wider = np.dtype(DTYPES[to]).itemsize - np.dtype(DTYPES[type]).itemsize
        if is_integer != to.startswith("i"):
            ops = ["sitofp", "uitofp"] if is_integer else ["fptosi", "fptoui"]
        elif is_integer:
            ops = ["extsi", "extui"] if is_wider > 0 else ["trunci"] * (is_wider < 0)
        else:
            ops = ["extf"] if is_wider > 0 else ["truncf"] * (is_wider < 0)
        yield from ((f"%r = arith.{op} %a : {type} to {to}", to) for op in ops)


def elementwise(lines, type, to):
    body = f"""
      %out = pto.alloc_tile : !T<1x{COUNT}x{to}>
      scf.for %i = %c0 to %c{COUNT} step %c1 {{
        %a = pto.load_scalar %x[%i] : !pto.ptr<{type}> -> {type}
        %b = pto.load_scalar %y[%i] : !pto.ptr<{type}> -> {type}
        {lines}
        pto.tsetval ins(%i, %r : index, {to}) outs(%out : !T<1x{COUNT}x{to}>)
      }}
      store %out, %z"""
    return function(f"%x: !pto.ptr<{type}>, %y: !pto.ptr<{type}>, %z: !pto.ptr<{to}>", body)


@pytest.mark.parametrize("type", DTYPES)
def test_every_op_agrees_with_the_interpreter_on_edge_values(type):
    x, y = map(np.array, zip(*itertools.product(edge_values(type), repeat=2), strict=True))
    texts = {case: elementwise(case[0], type, case[1]) for case in cases(type)}
    libraries = load([emit(parse(text), "ascendc") for text in texts.values()], "a3")
    for ((lines, to), text), library in zip(texts.items(), libraries, strict=True):
        found, expected = np.zeros((2, COUNT), DTYPES[to])
        library.launch("k", [x, y, found])
        ptoc.compile(text, "interp")(x, y, expected)
        if not to.startswith("i"):
            found, expected = found.astype(np.float32), expected.astype(np.float32)
        defined = slice(None)
        if "fpto" in lines:  # a float that the integer cannot hold gives any value
            limits = np.iinfo(np.dtype(f"{'u' * ('fptoui' in lines)}int{to[1:]}"))
            defined = (limits.min <= x.astype(float)) & (x.astype(float) <= limits.max)
        np.testing.assert_array_equal(found[defined], expected[defined], lines)


LITERALS = {
    "f32": [0x80000000, 0x7F800000, 0xFF800000, 0x7FC00000, 0x00000001, 0x7F7FFFFF, 0x3DCCCCCD, 0x4B800001],
    "f16": [0x8000, 0x7C00, 0xFC00, 0x7E00, 0x0001, 0x7BFF, 0x2E66],
    "bf16": [0x8000, 0x7F80, 0xFF80, 0x7FC0, 0x0001, 0x7F7F, 0x3DCD],
    "i64": [2**63, 2**63 - 1, 2**64 - 1, 2**64 - 2**31, 2**31],
}


def test_literals_are_exact():
    def filling(type, patterns):
        lines = (
            f"%v{at} = arith.constant 0x{bits:X} : {type}\n"
            f"pto.tsetval ins(%c{at}, %v{at} : index, {type}) outs(%t : !T<1x16x{type}>)"
            for at, bits in enumerate(patterns)
        )
        body = "\n".join([f"%t = pto.alloc_tile : !T<1x16x{type}>", *lines, "store %t, %z"])
        return emit(parse(function(f"%z: !pto.ptr<{type}>", body)), "ascendc")

    for (type, patterns), library in zip(
        LITERALS.items(), load([*map(filling, *zip(*LITERALS.items(), strict=True))], "a3"), strict=True
    ):
        library.launch("k", [found := np.zeros(16, f"u{np.dtype(DTYPES[type]).itemsize}")])
        assert found[: len(patterns)].tolist() == patterns
