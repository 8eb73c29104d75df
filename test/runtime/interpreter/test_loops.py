"""The interpreter on loops that no pass has guarded."""

import numpy as np
import pytest

import ptoc
from ptoc.dialects.parsing import parse
from ptoc.runtime.interpreter import Interpreter
from support.native import entry, parallel


def run(body, *arguments):
    Interpreter(parse(entry("%x: memref<?xi64>, %n: index", body))).run(["k"], arguments, 1)


NUMBER = "%v = arith.index_cast %i : index to i64\n"


def test_a_loop_longer_than_one_batch_of_lanes():
    x = np.zeros(150_001, np.int64)
    run(parallel(NUMBER + "memref.store %v, %x[%i] : memref<?xi64>"), x, len(x))
    np.testing.assert_array_equal(x, range(len(x)))


@pytest.mark.parametrize(
    ("index", "stray"), [("arith.addi %i, %c1", 8), ("arith.subi %i, %c1", -1), ("arith.muli %i, %i", 49)]
)
@pytest.mark.parametrize("access", ["%r = memref.load %x[%j]", "memref.store %v, %x[%j]"])
def test_every_access_is_checked(index, stray, access):
    x = np.zeros(8, np.int64)
    with pytest.raises(ptoc.PtoError, match=rf":\d+:\d+: error: 'memref.\w+' reaches element {stray} of a buffer of 8"):
        run(parallel(f"{NUMBER}%j = {index} : index\n{access} : memref<?xi64>"), x, 8)
    assert not x.any()
