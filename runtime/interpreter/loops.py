"""Executes `memref` ops and `scf.parallel`, on top of the shared control flow."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, cast

import numpy as np
from xdsl.dialects import arith, func, memref, scf
from xdsl.dialects.builtin import IndexType, IntegerAttr, MemRefType, ModuleOp, NoneAttr, StringAttr
from xdsl.ir import Attribute, Block, Operation, SSAValue

from ptoc.dialects.checks import FAILED_INDEX_ATTRIBUTE, ZERO_DIVISOR_ATTRIBUTE, checks_of
from ptoc.dialects.locations import error_at
from ptoc.dialects.printouts import printouts_of
from ptoc.runtime import scalars
from ptoc.runtime.control_flow import Body, Evaluator, Frame, Step
from ptoc.runtime.executor import failure
from ptoc.runtime.interpreter import lanes, strict
from ptoc.runtime.interpreter.lanes import Lanes, Ramp
from ptoc.runtime.printing import show_flat

_LANES_AT_ONCE = 1 << 16
"""Enough to hide the cost of a NumPy call, and few enough for the cache."""
_UNDEFINED_BYTE = 0xFF
"""What fresh memory holds: a NaN in every float type, so that using it shows."""


class Interpreter(Evaluator):
    """An executor for the output of `--lower-to-loops`. With `strict`, it stops at the first zero divisor."""

    def __init__(self, module: ModuleOp, strict: bool = False) -> None:
        super().__init__(module)
        self._strict, self._printouts = strict, printouts_of(module)
        self._entries = {op.sym_name.data: op for op in module.walk() if isinstance(op, func.FuncOp)}
        self._axes: list[SSAValue] = []
        """While translating: the induction variables of the enclosing parallel loops."""
        self._rank = 0

    def run(self, functions: Sequence[str], arguments: Sequence[Any], blocks: int) -> None:
        for entry in (self._entries[name] for name in functions):
            values = [
                _as_parameter(value, parameter.type)
                for value, parameter in zip(arguments, entry.args[:-2], strict=True)
            ]
            for block in range(blocks):
                if status := self.call(entry, [*values, block, blocks])[0]:
                    raise failure(status, checks_of(self.module))

    def suitable_blocks(self, arguments: Sequence[Any], at_most: int) -> int:
        """Blocks run one after another, and any number of them gives the same values."""
        return 1

    def step(self, op: Operation) -> Step:
        if isinstance(op, scf.ParallelOp):
            return self.assigning(op, self._parallel(op))
        if self._axes and op.regions and not isinstance(op, scf.ForOp):
            raise error_at(op, f"cannot run '{op.name}' inside 'scf.parallel'")
        if isinstance(op, func.CallOp) and (found := self._printouts.get(op.callee.string_value())) is not None:
            operands = self.slots(op.operands)
            return lambda frame: show_flat(found[0], *(frame[slot] for slot in operands))
        step = super().step(op)
        name = op.attributes.get(ZERO_DIVISOR_ATTRIBUTE)
        return self._stopping(op, name.data, step) if self._strict and isinstance(name, StringAttr) else step

    def function_of(self, op: Operation) -> Callable[..., Any]:
        if isinstance(status := op.attributes.get(FAILED_INDEX_ATTRIBUTE), IntegerAttr):
            return partial(self._fail, status.value.data)
        function = self._on_memory(op) or super().function_of(op)
        keeps_ramps = isinstance(op, arith.AddiOp | arith.MuliOp | memref.LoadOp | memref.StoreOp)
        if self._axes and not keeps_ramps and any(isinstance(value.type, IndexType) for value in op.operands):
            return lambda *operands: function(*map(lanes.spread, operands))
        return function

    def _fail(self, status: int, index: int, limit: int) -> None:
        raise failure(status, checks_of(self.module), lambda: (index, limit))

    def _on_memory(self, op: Operation) -> Callable[..., Any] | None:
        match op:
            case memref.LoadOp() if _flat_dtype(op.memref.type) is not None:
                return _checked(op, lanes.load)
            case memref.StoreOp() if _flat_dtype(op.memref.type) is not None:
                return _checked(op, lanes.store)
            case memref.AllocaOp() if (dtype := _flat_dtype(op.memref.type)) is not None and not op.operands:
                size = op.memref.type.element_count() * dtype.itemsize
                return lambda: np.full(size, _UNDEFINED_BYTE, np.uint8).view(dtype)
            case memref.ViewOp() if (viewed := _flat_dtype(op.result.type)) is not None and not op.sizes:
                return _checked(op, _viewer(viewed, op.result.type.element_count()))
            case memref.CastOp() if _flat_dtype(op.source.type) is not None:
                return _unchanged
            case memref.DimOp() if _flat_dtype(op.source.type) is not None:
                return _length
            case _:
                return None

    def _parallel(self, op: scf.ParallelOp) -> Callable[[Frame], Sequence[Any]]:
        first = len(self._axes)
        if first == 0:
            self._rank = _depth(op)
        rank, block = self._rank, op.body.block
        self._axes += block.args
        body = self._releasing(block, self.body(op.body))
        combiners = [self.body(region) for region in cast(scf.ReduceOp, block.last_op).reductions]
        del self._axes[first:]
        bounds = [self.slots(values) for values in zip(op.lowerBound, op.upperBound, op.step, strict=True)]
        initial, dtypes = self.slots(op.initVals), [scalars.dtype_of(value.type) for value in op.initVals]

        def run(frame: Frame) -> Sequence[Any]:
            limits = [[frame[slot] for slot in bound] for bound in bounds]
            if not all(isinstance(limit, int) for bound in limits for limit in bound) or any(b[2] <= 0 for b in limits):
                raise error_at(op, "cannot run 'scf.parallel' with uneven bounds or a step that is not positive")
            ranges = [range(*bound) for bound in limits]
            totals = [frame[slot] for slot in initial]
            # Only the outermost loop is cut up, since the values of an inner one must line up with its lanes.
            for part in _parts(ranges, _LANES_AT_ONCE if first == 0 else None):
                ramps = [Ramp.along(first + axis, rank, indices) for axis, indices in enumerate(part)]
                for position, value in enumerate(body(frame, ramps)):
                    values = np.asarray(lanes.spread(value), dtypes[position])
                    total = _reduce(frame, combiners[position], totals[position], values, ramps, first)
                    totals[position] = total if first else scalars.unboxed(total.reshape(()))
            return totals

        return run

    def _releasing(self, block: Block, body: Body) -> Body:
        """`body`, dropping each array after its last use, so that a long chain holds few at a time."""
        ops = list(block.ops)
        last_use = {value: at for at, op in enumerate(ops) for inner in op.walk() for value in inner.operands}
        released: list[list[SSAValue]] = [[] for _ in ops]
        for op in ops:
            for value in op.results:
                # A strict error reads the index of a load again.
                if value in last_use and not isinstance(value.type, IndexType):
                    released[last_use[value]].append(value)
        steps: list[Step] = []
        for step, values in zip(body.steps, released, strict=False):
            steps += [step, _clearing(self.slots(values))] if values else [step]
        return Body(body.parameters, steps, body.yielded)

    def _stopping(self, test: Operation, name: str, step: Step) -> Step:
        (result,), axes = self.slots(test.results), self.slots(self._axes)
        origin = strict.origin_of(test)
        source = origin and (origin[0], self.slots(origin[1].indices)[0])

        def checked(frame: Frame) -> None:
            step(frame)
            if np.any(frame[result]):
                indices = [frame[slot] for slot in axes]
                raise strict.zero_divisor(test, name, frame[result], indices, source and (source[0], frame[source[1]]))

        return checked


def _as_parameter(value: Any, type: Attribute) -> Any:
    dtype = _flat_dtype(type)
    return scalars.scalar(value, type) if dtype is None else value.view(dtype)


def _flat_dtype(type: Attribute) -> np.dtype[Any] | None:
    """The dtype of a contiguous memref of rank 1, which is the only kind that the loops use."""
    if not isinstance(type, MemRefType):
        return None
    flat = cast(MemRefType, type)
    return scalars.dtype_of(flat.element_type) if len(flat.shape) == 1 and flat.layout == NoneAttr() else None


def _unchanged(memory: Lanes) -> Lanes:
    return memory


def _length(memory: Lanes, _axis: int) -> int:
    return len(memory)


def _viewer(dtype: np.dtype[Any], count: int) -> Callable[[Lanes, int], Lanes]:
    def view(memory: Lanes, shift: int) -> Lanes:
        end = shift + count * dtype.itemsize
        if shift < 0 or end > len(memory):
            raise lanes.OutOfBounds(shift if shift < 0 else end - 1)
        return memory[shift:end].view(dtype)

    return view


def _checked(op: Operation, access: Callable[..., Any]) -> Callable[..., Any]:
    def checked(*operands: Any) -> Any:
        try:
            return access(*operands)
        except lanes.OutOfBounds as stray:
            size = len(operands[-2])
            raise error_at(op, f"'{op.name}' reaches element {stray.index} of a buffer of {size}") from None

    return checked


def _clearing(slots: list[int]) -> Step:
    def clear(frame: Frame) -> None:
        for slot in slots:
            frame[slot] = None

    return clear


def _depth(op: Operation) -> int:
    """The most induction variables of parallel loops that are in scope at once under `op`."""
    inner = (_depth(child) for region in op.regions for block in region.blocks for child in block.ops if child.regions)
    return max(inner, default=0) + (len(op.lowerBound) if isinstance(op, scf.ParallelOp) else 0)


def _parts(ranges: list[range], limit: int | None) -> Iterator[Sequence[range]]:
    """Boxes of at most `limit` points that make up `ranges`. None of them is empty."""
    if not all(ranges):
        return iter(())
    pieces: list[list[range]] = []
    for indices in reversed(ranges):
        length = len(indices) if limit is None else min(len(indices), limit)
        pieces.insert(0, [indices[start : start + length] for start in range(0, len(indices), length)])
        limit = limit and limit // length
    return itertools.product(*pieces)


def _reduce(frame: Frame, combiner: Body, total: Any, values: Lanes, ramps: Sequence[Ramp], first: int) -> Lanes:
    def combine(a: Any, b: Any) -> Lanes:
        return combiner(frame, (a, b))[0]

    values = np.broadcast_to(values, np.broadcast_shapes(values.shape, *(ramp.shape for ramp in ramps)))
    for axis in range(first, first + len(ramps)):
        values = lanes.fold(combine, values, axis)
    return combine(total, values)
