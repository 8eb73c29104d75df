"""Executes `func` and `scf` ops, for the executors that walk IR.

Each function is translated once into closures over a list of values, so that running it asks xDSL nothing.
"""

from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from xdsl.dialects import arith, func, scf
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.traits import IsTerminator, SymbolTable

from ptoc.dialects.locations import error_at
from ptoc.runtime import scalars

Frame = list[Any]
"""The values of one call, by slot."""
Step = Callable[[Frame], None]

_DEEPEST_CALLS = 100


@dataclass(frozen=True)
class Body:
    """A translated block."""

    parameters: list[int]
    steps: list[Step]
    yielded: list[int]

    def __call__(self, frame: Frame, arguments: Sequence[Any] = ()) -> list[Any]:
        """Runs the block and returns the operands of its terminator."""
        for slot, value in zip(self.parameters, arguments, strict=True):
            frame[slot] = value
        for step in self.steps:
            step(frame)
        return [frame[slot] for slot in self.yielded]


class Evaluator:
    """Runs the functions of a module. Values of types that it does not know are passed around untouched.

    A subclass adds ops by overriding `function_of`, or `step` for an op that has a region.
    """

    def __init__(self, module: ModuleOp) -> None:
        self.module = module
        self._slots: dict[SSAValue, int] = {}
        self._functions: dict[func.FuncOp, tuple[Body, int]] = {}
        self._callers: list[func.FuncOp] = []

    def call(self, function: func.FuncOp, arguments: Sequence[Any]) -> list[Any]:
        """The results of `function`. Scalar arguments are in the form of `scalars.scalar`."""
        with np.errstate(all="ignore"):
            body, size = self.translate(function)
            return body([None] * size, arguments)

    def translate(self, function: func.FuncOp) -> tuple[Body, int]:
        """The body of `function` and the size of its frame. Raises if it holds an op that cannot be run."""
        if function not in self._functions:
            with self.translating(function) as slots:
                self._functions[function] = self.body(function.body), len(slots)
        return self._functions[function]

    @contextmanager
    def translating(self, function: func.FuncOp) -> Generator[dict[SSAValue, int]]:
        """Gives the slots of `function`'s frame, which fill up as its ops are translated."""
        outer, self._slots = self._slots, {}
        self._callers.append(function)
        try:
            yield self._slots
        finally:
            self._slots = outer
            self._callers.pop()

    def function_of(self, op: Operation) -> Callable[..., Any]:
        """The function from `op`'s operands to its result, or to a sequence if it has several."""
        if (function := scalars.function_of(op)) is not None:
            return function
        if isinstance(op, arith.SelectOp):
            return _choose
        raise error_at(op, f"cannot run '{op.name}'")

    def step(self, op: Operation) -> Step:
        """The closure that executes `op`."""
        match op:
            case scf.ForOp():
                function = self._for(op)
            case scf.IfOp():
                function = self._if(op)
            case scf.WhileOp():
                function = self._while(op)
            case scf.ExecuteRegionOp():
                function = self.body(op.region)
            case func.CallOp():
                function = self._call(op)
            case _:
                return _apply(self.function_of(op), self.slots(op.operands), self.slots(op.results))
        return self.assigning(op, function)

    def body(self, region: Region) -> Body:
        """Translates a region of at most one block."""
        parameters, ops, yielded = parts_of(region)
        return Body(self.slots(parameters), [self.step(op) for op in ops], self.slots(yielded))

    def slots(self, values: Sequence[SSAValue]) -> list[int]:
        return [self._slots.setdefault(value, len(self._slots)) for value in values]

    def assigning(self, op: Operation, function: Callable[[Frame], Sequence[Any]]) -> Step:
        """The step that makes what `function` returns the results of `op`."""
        results = self.slots(op.results)

        def step(frame: Frame) -> None:
            for slot, value in zip(results, function(frame), strict=True):
                frame[slot] = value

        return step

    def _for(self, op: scf.ForOp) -> Callable[[Frame], Sequence[Any]]:
        operands, body = self.slots(op.operands), self.body(op.body)

        def run(frame: Frame) -> Sequence[Any]:
            start, stop, stride, *carried = (frame[slot] for slot in operands)
            for index in iterations(op, start, stop, stride):
                carried = body(frame, (index, *carried))
            return carried

        return run

    def _if(self, op: scf.IfOp) -> Callable[[Frame], Sequence[Any]]:
        (condition,) = self.slots(op.operands)
        then, otherwise = self.body(op.true_region), self.body(op.false_region)
        return lambda frame: then(frame) if frame[condition] else otherwise(frame)

    def _while(self, op: scf.WhileOp) -> Callable[[Frame], Sequence[Any]]:
        operands, before, after = self.slots(op.operands), self.body(op.before_region), self.body(op.after_region)

        def run(frame: Frame) -> Sequence[Any]:
            carried = [frame[slot] for slot in operands]
            while True:
                continues, *forwarded = before(frame, carried)
                if not continues:
                    return forwarded
                carried = after(frame, forwarded)

        return run

    def _call(self, op: func.CallOp) -> Callable[[Frame], Sequence[Any]]:
        operands, (body, size) = self.slots(op.operands), self.translate(self.callee_of(op))
        return lambda frame: body([None] * size, [frame[slot] for slot in operands])

    def callee_of(self, op: func.CallOp) -> func.FuncOp:
        name = op.callee.string_value()
        callee = SymbolTable.lookup_symbol(op, name)
        if not isinstance(callee, func.FuncOp) or callee.is_declaration:
            raise error_at(op, f"cannot run a call to @{name}, which has no body")
        if callee in self._callers:
            raise error_at(op, f"@{name} calls itself, and a kernel cannot be recursive")
        if len(self._callers) > _DEEPEST_CALLS:
            raise error_at(op, f"calls nest deeper than the limit of {_DEEPEST_CALLS}")
        return callee


def parts_of(region: Region) -> tuple[Sequence[SSAValue], list[Operation], Sequence[SSAValue]]:
    """The parameters of a region of at most one block, its ops without the terminator, and what that yields."""
    if len(region.blocks) > 1 and region.parent is not None:
        raise error_at(region.parent, f"cannot run '{region.parent.name}' with more than one block")
    block = region.blocks.first or Block()
    ops = list(block.ops)
    yielded = ops.pop().operands if ops and ops[-1].has_trait(IsTerminator) else ()
    return block.args, ops, yielded


def iterations(loop: Operation, start: int, stop: int, step: int) -> range:
    if step <= 0:
        raise error_at(loop, f"'scf.for' needs a positive step, found {step}")
    return range(start, stop, step)


def _choose(condition: bool, a: Any, b: Any) -> Any:
    return a if condition else b


def _apply(function: Callable[..., Any], operands: list[int], results: list[int]) -> Step:
    """Calls `function` on slots. The usual signatures are spelt out, which halves the cost of a scalar op."""
    match operands, results:
        case [a], [result]:

            def step(frame: Frame) -> None:
                frame[result] = function(frame[a])

        case [a, b], [result]:

            def step(frame: Frame) -> None:
                frame[result] = function(frame[a], frame[b])

        case _, [result]:

            def step(frame: Frame) -> None:
                frame[result] = function(*[frame[slot] for slot in operands])

        case _:

            def step(frame: Frame) -> None:
                values = function(*[frame[slot] for slot in operands])
                for index, slot in enumerate(results):
                    frame[slot] = values[index]

    return step
