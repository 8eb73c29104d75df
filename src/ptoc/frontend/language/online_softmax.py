"""Flash attention's softmax, one block of keys at a time. Keys lie along axis 0, and queries along axis 1."""

import math

from ptoc.frontend.language.calls import builtin
from ptoc.frontend.language.constants import DataType
from ptoc.frontend.language.elementwise import cast, exp, maximum, where
from ptoc.frontend.language.operands import widened
from ptoc.frontend.language.reductions import amax, sum
from ptoc.frontend.language.tensor import Scalar, Tensor


@builtin()
def online_softmax(scores: Tensor, scale: Scalar) -> tuple[Tensor, Tensor, Tensor]:
    """For s = scores * scale: exp(s - max) in bf16, and each column's max and sum of those, in f32 before rounding."""
    scaled = widened(scores, "online_softmax") * scale
    greatest = amax(scaled, 0, keepdim=True)
    weights = exp(scaled - _shift(greatest))
    return cast(weights, DataType.DT_BF16), greatest, sum(weights, 0, keepdim=True)


@builtin()
def online_softmax_update(
    previous_max: Tensor,
    previous_sum: Tensor,
    previous_output: Tensor,
    current_max: Tensor,
    current_sum: Tensor,
    current_output: Tensor,
) -> tuple[Tensor, Tensor, Tensor]:
    """The max, the sum and the output of two blocks together, in f32. The output is not yet divided by the sum."""
    given = previous_max, previous_sum, previous_output, current_max, current_sum, current_output
    old_max, old_sum, old_output, new_max, new_sum, new_output = (widened(x, "online_softmax_update") for x in given)
    greatest = maximum(old_max, new_max)
    shift = _shift(greatest)
    old, new = exp(old_max - shift), exp(new_max - shift)
    return greatest, old * old_sum + new * new_sum, old * old_output + new * new_output


def _shift(greatest: Tensor) -> Tensor:
    """What is taken from a column. One that is masked out with -inf then has weights of 0, and no NaN."""
    return where(greatest == -math.inf, 0, greatest)
