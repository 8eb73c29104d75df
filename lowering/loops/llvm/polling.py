"""Makes a kernel ask the runtime now and then whether to stop. Loops count their work, so that asking costs nothing."""

import math
from collections.abc import Iterable
from typing import cast

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import DenseArrayBase, IntegerAttr, IntegerType
from xdsl.ir import Operation, SSAValue

from ptoc.dialects.checks import PRODUCT_ATTRIBUTE
from ptoc.llvm_text import I32, I64, Function

_WORK_BETWEEN_POLLS = 1 << 22
"""In ops on one element: about a millisecond."""
_ASSUMED_ELEMENTS = 1024
"""Of a parallel loop whose bounds are not constants."""
_TERMS_PER_OP = 16
"""Of a matrix product."""


class Polling:
    """`poll` names a function that returns 0, or else a status for `code` to return."""

    def __init__(self, code: Function, poll: str) -> None:
        self._code, self._poll = code, poll
        self._work_left = code.stack(8)
        self._work_left.store(code.index(_WORK_BETWEEN_POLLS))

    def after_iteration(self, loop: Operation) -> None:
        code = self._code
        left = self._work_left.load(I64) - min(_work_inside(loop), _WORK_BETWEEN_POLLS)
        self._work_left.store(left)
        due, rest = code.block("poll"), code.block("polled")
        code.branch(left < 0, due, rest, rare=True)
        code.enter(due)
        self._work_left.store(code.index(_WORK_BETWEEN_POLLS))
        status = code.call(I32, self._poll)
        code.leave_if(status.eq(0), rest)
        code.statement("fence seq_cst")  # for streaming stores
        code.ret(status)
        code.enter(rest)


def _work_inside(op: Operation) -> int:
    return sum(_work(inner) for region in op.regions for block in region.blocks for inner in block.ops)


def _work(op: Operation) -> int:
    if isinstance(op, scf.ForOp | scf.WhileOp):
        return 1  # it counts its own
    if isinstance(most := op.attributes.get(PRODUCT_ATTRIBUTE), DenseArrayBase):
        return int(math.prod(cast("DenseArrayBase[IntegerType]", most).get_values())) // _TERMS_PER_OP
    if isinstance(op, scf.ParallelOp):
        return max(_ASSUMED_ELEMENTS, math.prod(_constants(op.upperBound))) * sum(1 for _ in op.body.walk())
    return 1 + _work_inside(op)


def _constants(values: Iterable[SSAValue]) -> Iterable[int]:
    for value in values:
        if isinstance(op := value.owner, arith.ConstantOp) and isinstance(op.value, IntegerAttr):
            yield op.value.value.data
