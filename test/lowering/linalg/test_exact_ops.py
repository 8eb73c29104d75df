"""The ops for which MLIR asks more than ptoc's functions of the same name: zeros are ordered, and `fma` rounds once."""

from fractions import Fraction
from itertools import product

import ml_dtypes
import numpy as np
import pytest

import ptoc
from support.exact_numbers import FLOATS, rounded
from support.targets import on_every_target


def run(target, body, type, *inputs):
    """`T` in the body is the type of the operands and of `%r`."""
    parameters = ", ".join(f"%{name}: T" for name in "abc"[: len(inputs)])
    text = f"func.func @f({parameters}) -> T {{\n{body}\nreturn %r : T\n}}"
    text = text.replace("T", f"tensor<{len(inputs[0])}x{type}>")
    ptoc.compile(text, *target)(*inputs, out := np.zeros(len(inputs[0]), FLOATS[type]))
    return out.astype(float)


def assert_same(found, expected):
    np.testing.assert_array_equal(found, expected)
    is_number = ~np.isnan(found)
    np.testing.assert_array_equal(np.signbit(found[is_number]), np.signbit(np.asarray(expected)[is_number]))


@on_every_target
@pytest.mark.parametrize(("op", "choose"), [("maximumf", max), ("minimumf", min)])
def test_minus_zero_is_less_than_zero(op, choose, target):
    def expected(pairs):
        return [np.nan if np.isnan(pair).any() else choose(pair, key=lambda x: (x, ~np.signbit(x))) for pair in pairs]

    values = [-np.inf, -1e-45, -0.0, 0.0, 1e-45, 2, np.inf, np.nan]
    a, b = np.float32(list(product(values, repeat=2))).T.copy()
    assert_same(run(target, f"%r = arith.{op} %a, %b : T", "f32", a, b), expected(zip(a, b, strict=True)))
    for literal in 0.0, -0.0, 2.0:
        body = f"%k = arith.constant dense<{literal}> : T\n%r = arith.{op} %k, %a : T"
        assert_same(run(target, body, "f32", a), expected((x, literal) for x in a))


def fma_operands(dtype):
    """Any bits; sums that cancel; products on a tie that only c breaks, at every size; and special values."""
    random, limits, count = np.random.default_rng(0), ml_dtypes.finfo(dtype), 400
    anything = random.integers(0, 256, (3, count * limits.bits // 8), np.uint8).view(dtype).astype(float)
    a, b = random.normal(size=(2, count)).astype(dtype).astype(float)
    sizes = 2.0 ** random.integers(limits.minexp - limits.nmant, limits.maxexp, count)
    odd = 1 + (2 * random.integers(0, 9, count) + 1) * float(limits.eps)
    tiny, largest = float(limits.smallest_subnormal), float(limits.max)
    special = [0.0, -0.0, tiny, -0.5, 2, largest, -largest, np.inf, np.nan]
    groups = [
        anything,
        [a, b, -a * b],
        [odd, 1.5 * sizes, random.choice([-tiny, 0, tiny], count)],
        [odd * 2.0**-8, (2 - odd) * tiny * 2**7, random.integers(-(2**limits.nmant), 2**limits.nmant, count) * tiny],
        np.array(list(product(special, repeat=3))).T,
    ]
    return np.concatenate(groups, 1).astype(dtype, order="C")


@on_every_target
@pytest.mark.parametrize("type", ["f32", "f16", "bf16"])
def test_fma_rounds_once(type, target):
    def fused(a, b, c):
        if not np.isfinite([a, b, c]).all() or not (exact := Fraction(a) * Fraction(b) + Fraction(c)):
            return a * b + c
        return rounded(exact, type)

    with np.errstate(all="ignore"):
        operands = fma_operands(FLOATS[type])
        expected = [fused(*each) for each in operands.astype(float).T.tolist()]
    assert_same(run(target, "%r = math.fma %a, %b, %c : T", type, *operands), expected)


@on_every_target
def test_an_unsigned_index(target):
    text = """
    func.func @f(%a: tensor<2xi8>) -> tensor<2xi32> {
      %none = tensor.empty() : tensor<2xi32>
      %r = linalg.map ins(%a : tensor<2xi8>) outs(%none : tensor<2xi32>) (%x: i8) {
        %i = arith.index_castui %x : i8 to index
        %y = arith.index_cast %i : index to i32
        linalg.yield %y : i32
      }
      return %r : tensor<2xi32>
    }"""
    ptoc.compile(text, *target)(np.int8([-56, 7]), out := np.zeros(2, np.int32))
    assert out.tolist() == [200, 7]
