"""The kernel that most tests of the runtime share, so that it is built once."""

import numpy as np

ADD = """
func.func @add(%x: tensor<?xf32>, %y: tensor<?xf32>) -> tensor<?xf32> {
  %sum = arith.addf %x, %y : tensor<?xf32>
  return %sum : tensor<?xf32>
}"""


def ones_and_zeros(length):
    return np.ones(length, np.float32), np.ones(length, np.float32), np.zeros(length, np.float32)
