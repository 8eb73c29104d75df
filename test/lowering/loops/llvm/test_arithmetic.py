"""arith ops against Python's integers and NumPy's conversions."""

import itertools
import operator

import numpy as np
import pytest

from support.native import DTYPES, HOST, assert_same, mapped, on_host_and_baseline

HALVES = pytest.mark.parametrize("half", ["f16", "bf16"])
EVERY_HALF = np.arange(1 << 16, dtype=np.uint16)


def truncated(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


DIVISIONS = {
    "divsi": truncated,
    "remsi": lambda a, b: a - b * truncated(a, b),
    "floordivsi": operator.floordiv,
    "ceildivsi": lambda a, b: -(-a // b),
    "divui": operator.floordiv,
    "remui": operator.mod,
    "ceildivui": lambda a, b: -(-a // b),
}


@pytest.mark.parametrize("bits", [8, 16, 32, 64])
@pytest.mark.parametrize("name", DIVISIONS)
def test_division_is_exact_and_never_traps(name, bits):
    top = 1 << bits - 1
    values = [0, 1, -1, 2, 3, -3, 7, -7, 100, top - 1, top - 2, -top, 1 - top, top // 3]
    if name.endswith("ui"):
        values = [value % (2 * top) for value in values]
    pairs = list(itertools.product(values, repeat=2))
    a, b, expected = (
        np.array([value % (2 * top) for value in column], f"uint{bits}").view(f"int{bits}")
        for column in (*zip(*pairs, strict=True), [DIVISIONS[name](a, b) if b else 0 for a, b in pairs])
    )
    type = f"i{bits}"
    assert_same(mapped(f"%r = arith.{name} %a, %b : {type}", (type, type), type, HOST, a, b), expected)


@on_host_and_baseline
@pytest.mark.parametrize(
    ("name", "reference"),
    [("maximumf", np.maximum), ("minimumf", np.minimum), ("maxnumf", np.fmax), ("minnumf", np.fmin)],
)
def test_extrema_treat_nan_on_either_side(name, reference, machine):
    a, b = (grid.ravel() for grid in np.meshgrid(*[np.array([1, -2, np.inf, -np.inf, np.nan], np.float32)] * 2))
    assert_same(mapped(f"%r = arith.{name} %a, %b : f32", ("f32", "f32"), "f32", machine, a, b), reference(a, b))
    with_constant = f"%b = arith.constant 0.5 : f32\n%r = arith.{name} %a, %b : f32"
    assert_same(mapped(with_constant, ("f32",), "f32", machine, a), reference(a, np.float32(0.5)))


@pytest.mark.parametrize("operands", ["%a, %derived", "%derived, %a"])
@pytest.mark.parametrize(("name", "reference"), [("maximumf", np.maximum), ("minimumf", np.minimum)])
@pytest.mark.parametrize(("step", "derive"), [("mulf", np.multiply), ("subf", np.subtract), ("maxnumf", np.fmax)])
@np.errstate(all="ignore")
def test_extrema_of_a_value_and_one_derived_from_it(step, derive, name, reference, operands):
    a, b = (grid.ravel() for grid in np.meshgrid(*[np.array([1, -2, 0.5, np.inf, -np.inf, np.nan], np.float32)] * 2))
    body = f"%derived = arith.{step} %a, %b : f32\n%r = arith.{name} {operands} : f32"
    assert_same(mapped(body, ("f32", "f32"), "f32", HOST, a, b), reference(a, derive(a, b)))


def test_extended_products():
    a, b = np.array([-(2**31), 2**31 - 1, -3, 70000], np.int32), np.array([-(2**31), 2**31 - 1, 5, 70000], np.int32)
    high = mapped("%low, %r = arith.mulsi_extended %a, %b : i32", ("i32", "i32"), "i32", HOST, a, b)
    assert_same(high, (a.astype(np.int64) * b >> 32).astype(np.int32))


def test_only_marked_products_are_contracted():
    a = np.full(40, 1 + 2.0**-12, np.float32)
    body = "%p = arith.mulf %a, %a : f32\n%r = arith.subf %p, %b : f32"
    assert not mapped(body, ("f32", "f32"), "f32", HOST, a, a * a).any()


@on_host_and_baseline
@HALVES
@np.errstate(all="ignore")
def test_every_half_widens(half, machine):
    x = EVERY_HALF.view(DTYPES[half])
    assert_same(mapped(f"%r = arith.extf %a : {half} to f32", (half,), "f32", machine, x), x.astype(np.float32))


@on_host_and_baseline
@HALVES
@pytest.mark.parametrize("source", ["f32", "f64"])
@np.errstate(all="ignore")
def test_floats_on_and_beside_every_tie_round_once(source, half, machine):
    count = int(np.array(np.inf, DTYPES[half]).view(np.uint16))
    exact = EVERY_HALF[:count].view(DTYPES[half]).astype(np.float64)
    ties = (exact + np.diff(exact, append=2 * exact[-1] - exact[-2]) / 2).astype(DTYPES[source])
    below = EVERY_HALF[:count]
    x = np.concatenate(
        [np.nextafter(ties, 0), ties, np.nextafter(ties, np.inf), np.array([np.inf, np.nan], ties.dtype)]
    )
    bits = np.concatenate([below, below + (below & 1), below + 1, np.array([count, 0x7FFF], np.uint16)])
    x, expected = np.append(x, -x), np.append(bits, bits | 0x8000).view(DTYPES[half])
    assert_same(mapped(f"%r = arith.truncf %a : {source} to {half}", (source,), half, machine, x), expected)


@on_host_and_baseline
@HALVES
@np.errstate(all="ignore")
def test_half_arithmetic_rounds_each_op(half, machine):
    a, b = EVERY_HALF.view(DTYPES[half]), np.random.default_rng(0).permutation(EVERY_HALF).view(DTYPES[half])
    body = f"%k = arith.constant 0.3 : {half}\n%p = arith.mulf %a, %k : {half}\n%r = arith.addf %p, %b : {half}"
    assert_same(mapped(body, (half, half), half, machine, a, b), a * DTYPES[half](0.3) + b)


@on_host_and_baseline
def test_integers_round_to_bf16_once(machine):
    tie = (1 << 60) + (1 << 52)
    x = np.array([tie - 1, tie, tie + 1, -tie - 1, 257, 0], np.int64)
    expected = np.array([2.0**60, 2.0**60, 2.0**60 + 2.0**53, -(2.0**60) - 2.0**53, 256, 0], DTYPES["bf16"])
    assert_same(mapped("%r = arith.sitofp %a : i64 to bf16", ("i64",), "bf16", machine, x), expected)


def test_booleans_are_bytes():
    a, b = np.arange(70) % 2 == 0, np.arange(70) % 3 == 0
    assert_same(mapped("%r = arith.xori %a, %b : i1", ("i1", "i1"), "i1", HOST, a, b), a ^ b)
