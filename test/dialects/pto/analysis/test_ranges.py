"""Every value that random integer code can take lies in its range."""

import operator
import random

import pytest
from xdsl.dialects import arith
from xdsl.dialects.builtin import IntegerAttr, i8
from xdsl.ir import Block

from ptoc.dialects.pto.analysis.ranges import Ranges, range_of

OPS = {
    arith.AddiOp: operator.add,
    arith.SubiOp: operator.sub,
    arith.MuliOp: operator.mul,
    arith.MinSIOp: min,
    arith.MaxSIOp: max,
    arith.AndIOp: operator.and_,
    arith.OrIOp: operator.or_,
    arith.XOrIOp: operator.xor,
    arith.DivSIOp: lambda a, b: b and int(a / b),
    arith.RemSIOp: lambda a, b: b and a - b * int(a / b),
    arith.RemUIOp: lambda a, b: b and a % 256 % (b % 256),
}


@pytest.mark.parametrize("seed", range(4))
def test_ranges_hold_every_value(seed):
    pick, block = random.Random(seed), Block(arg_types=[i8])
    for _ in range(60):
        values = {block.args[0]: list(range(-128, 128))}
        for _ in range(8):
            number = pick.choice([1, 2, 3, 6, 12, 32, 100, -4])
            values[arith.ConstantOp(IntegerAttr(number, i8)).result] = [number] * 256
            kind, (a, b) = pick.choice(list(OPS)), pick.choices(list(values)[-4:], k=2)
            result = kind(a, b).result
            values[result] = [(x + 128) % 256 - 128 for x in map(OPS[kind], values[a], values[b])]
            for low, high, step in Ranges().of(result), range_of(result):
                assert all(low <= x <= high and (x % step if step else x) == 0 for x in values[result])
