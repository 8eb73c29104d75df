"""Runs a function that can pause, so that several cores can take turns in one thread.

Only the ops around one that can pause become generators. All others run as `Evaluator` has them, at its speed.
"""

from collections.abc import Callable, Generator, Sequence
from functools import cache
from typing import Any, NamedTuple, TypeAlias

from xdsl.dialects import func, scf
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, Region

from ptoc.runtime.control_flow import Evaluator, Frame, Step, iterations, parts_of

Coroutine: TypeAlias = Generator[None, None, Sequence[Any]]
"""It yields while it cannot go on, and returns its results."""


class _Pausing(NamedTuple):
    run: Callable[[Frame], Coroutine]
    results: list[int]


class PausingEvaluator(Evaluator):
    """A subclass says in `can_pause` which ops may have to wait, and runs those with `coroutine_of`."""

    def __init__(self, module: ModuleOp) -> None:
        super().__init__(module)
        self._holds_pause, self._started = cache(self._find_pause), cache(self._translate_pausing)

    def can_pause(self, op: Operation) -> bool:
        raise NotImplementedError

    def coroutine_of(self, op: Operation) -> Callable[..., Coroutine]:
        """The function from `op`'s operands to the coroutine that executes it."""
        raise NotImplementedError

    def coroutine(self, function: func.FuncOp) -> Callable[[Sequence[Any]], Coroutine]:
        """From the arguments of `function` to its coroutine. Raises if it holds an op that cannot be run."""
        return self._started(function)

    def _translate_pausing(self, function: func.FuncOp) -> Callable[[Sequence[Any]], Coroutine]:
        with self.translating(function) as slots:
            body = self._pausing_body(function.body)
        return lambda arguments: body([None] * len(slots), arguments)

    def _find_pause(self, op: Operation) -> bool:
        """Any call counts, since looking into it could go round in circles."""
        inner = (each for region in op.regions for block in region.blocks for each in block.ops)
        return isinstance(op, func.CallOp) or self.can_pause(op) or any(map(self._holds_pause, inner))

    def _pausing_body(self, region: Region) -> Callable[[Frame, Sequence[Any]], Coroutine]:
        given, ops, end = parts_of(region)
        steps: list[Step | _Pausing] = [
            _Pausing(self._pausing(op), self.slots(op.results)) if self._holds_pause(op) else self.step(op)
            for op in ops
        ]
        parameters, yielded = self.slots(given), self.slots(end)

        def run(frame: Frame, arguments: Sequence[Any]) -> Coroutine:
            for slot, value in zip(parameters, arguments, strict=True):
                frame[slot] = value
            for step in steps:
                if not isinstance(step, _Pausing):
                    step(frame)
                    continue
                for slot, value in zip(step.results, (yield from step.run(frame)), strict=True):
                    frame[slot] = value
            return [frame[slot] for slot in yielded]

        return run

    def _pausing(self, op: Operation) -> Callable[[Frame], Coroutine]:
        operands, bodies = self.slots(op.operands), [self._pausing_body(region) for region in op.regions]

        def counted(frame: Frame) -> Coroutine:
            start, stop, stride, *carried = (frame[slot] for slot in operands)
            for index in iterations(op, start, stop, stride):
                carried = yield from bodies[0](frame, (index, *carried))
            return carried

        def conditional(frame: Frame) -> Coroutine:
            carried: Sequence[Any] = [frame[slot] for slot in operands]
            while True:
                continues, *forwarded = yield from bodies[0](frame, carried)
                if not continues:
                    return forwarded
                carried = yield from bodies[1](frame, forwarded)

        match op:
            case scf.ForOp():
                return counted
            case scf.WhileOp():
                return conditional
            case scf.IfOp():
                return lambda frame: bodies[not frame[operands[0]]](frame, ())
            case func.CallOp():
                callee = self.coroutine(self.callee_of(op))
                return lambda frame: callee([frame[slot] for slot in operands])
            case _ if bodies:
                return lambda frame: bodies[0](frame, ())
            case _:
                function = self.coroutine_of(op)
                return lambda frame: function(*[frame[slot] for slot in operands])
