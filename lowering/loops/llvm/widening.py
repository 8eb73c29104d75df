"""An innermost `scf.parallel` as explicit vector code.

The main loop runs several registers at a time, which hides the latency of long dependent chains. What
is left runs one register at a time, under a mask. That narrow loop also runs first, up to a cache line's start, so
that the main loop stores whole lines.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import cast

from xdsl.dialects import arith, memref, scf
from xdsl.ir import Operation, Region, SSAValue

from ptoc.llvm_text import I64, Value
from ptoc.lowering.loops.llvm import arithmetic
from ptoc.lowering.loops.llvm.access import CACHE_LINE, Lanes
from ptoc.lowering.loops.llvm.blocks import BlockEmitter
from ptoc.lowering.loops.llvm.buffers import is_memref
from ptoc.lowering.loops.llvm.lanes import CacheHints, LaneEmitter
from ptoc.lowering.loops.llvm.lookups import Lookup
from ptoc.lowering.loops.llvm.prefetching import prefetch_run

_REGISTERS_AT_ONCE = 4
_INSTRUCTION_BUDGET = 600
"""A body is widened to several registers while it stays within this size. Longer ones only compile more slowly."""
_INSTRUCTIONS = {"math.exp": 20, "math.log": 30, "math.sin": 70, "math.cos": 70, "math.powf": 130}
_ALIGNED_FROM = 512
"""Shorter loops lose more on their masked start than alignment wins."""
_LIGHT_INSTRUCTIONS_PER_BYTE = 0.75
"""The processor keeps the reads of a loop this light ahead on its own, and prefetches only slow it."""

_FLOAT_IDENTITIES = {"arith.addf": -0.0, "arith.mulf": 1.0, "arith.maximumf": -math.inf, "arith.minimumf": math.inf}
_INTEGER_IDENTITIES = {"arith.addi": 0, "arith.ori": 0, "arith.xori": 0, "arith.muli": 1}
_IDEMPOTENT = (
    arith.AndIOp,
    arith.MaxSIOp,
    arith.MinSIOp,
    arith.MaxUIOp,
    arith.MinUIOp,
    arith.MaxnumfOp,
    arith.MinnumfOp,
)


@dataclass(frozen=True)
class Body:
    """The ops of a parallel loop, sorted by whether they depend on the induction variable that is widened."""

    index: SSAValue
    invariant: Sequence[Operation]
    repeated: Sequence[Operation]
    reduce: Operation

    @staticmethod
    def of(loop: scf.ParallelOp, axis: int) -> "Body | None":
        """None if the loop cannot be widened along `axis`."""
        index, (*ops, reduce) = loop.body.block.args[axis], loop.body.block.ops
        varying: set[SSAValue] = {index}
        invariant: list[Operation] = []
        repeated: list[Operation] = []
        has_stored = False
        for op in ops:
            if not all(_can_widen(inner, varying) for inner in op.walk()):
                return None
            has_stored = has_stored or any(isinstance(inner, memref.StoreOp) for inner in op.walk())
            follows_store = has_stored and not arithmetic.is_arithmetic(op)
            if op.regions or follows_store or not varying.isdisjoint(op.operands):
                repeated.append(op)
                varying.update(op.results)
            else:
                invariant.append(op)
        if not all(_combiner(region) is not None for region in reduce.regions):
            return None
        return Body(index, invariant, repeated, reduce)

    @property
    def instructions(self) -> int:
        return sum(_INSTRUCTIONS.get(inner.name, 1) for op in self.repeated for inner in op.walk())

    @property
    def divides_by_a_function(self) -> bool:
        """As a sigmoid does. That makes a long chain of ops, each waiting for the last."""
        waiting: set[SSAValue] = set()
        for op in self.repeated:
            if op.name in _INSTRUCTIONS or not waiting.isdisjoint(op.operands):
                if isinstance(op, arith.DivfOp):
                    return True
                waiting.update(op.results)
        return False


def _can_widen(op: Operation, varying: set[SSAValue]) -> bool:
    """Also adds to `varying`, so ops must be asked in order."""
    if any(is_memref(result.type) for result in op.results):
        return False
    if isinstance(op, scf.ForOp):
        varying.update(op.body.block.args[1:], op.results)
        return varying.isdisjoint((op.lb, op.ub, op.step))
    if not varying.isdisjoint(op.operands):
        varying.update(op.results)
    return arithmetic.is_arithmetic(op) or isinstance(op, memref.LoadOp | memref.StoreOp | scf.YieldOp)


def _combiner(region: Region) -> Operation | None:
    """The one op of a reduction, if partial results may start from a value that we know."""
    *ops, terminator = region.block.ops
    if len(ops) != 1 or set(ops[0].operands) != set(region.block.args) or terminator.operands[0] not in ops[0].results:
        return None
    op = ops[0]
    return op if op.name in _FLOAT_IDENTITIES or op.name in _INTEGER_IDENTITIES or isinstance(op, _IDEMPOTENT) else None


class WideLoop:
    """Emits `body` for `start <= index < stop`."""

    def __init__(self, outer: BlockEmitter, body: Body, start: Value, stop: Value, step: Value, hints: CacheHints):
        self.outer, self.code, self.body, self.hints = outer, outer.code, body, hints
        self.start, self.step = start, step
        span = stop - start
        self.count = span if step.known == 1 else arithmetic.ceil_divide(span, step)
        self.combiners = [op for op in map(_combiner, body.reduce.regions) if op is not None]
        self.narrow = outer.features.lanes
        self.wide = self.narrow * _REGISTERS_AT_ONCE * (2 if body.divides_by_a_function else 1)
        while self.wide > self.narrow and body.instructions * (self.wide // self.narrow) > _INSTRUCTION_BUDGET:
            self.wide //= 2

    def emit(self, initial: Sequence[Value]) -> Sequence[Value]:
        """Returns `initial` combined with what the iterations reduce."""
        code = self.code
        if self.count.known is not None:
            return self._emit_iterations(initial) if self.count.known > 0 else initial
        after = code.block("endparallel", [value.type for value in initial])
        code.leave_if(self.count <= 0, after, *initial)
        code.jump(after, *self._emit_iterations(initial))
        return code.enter(after)

    def _emit_iterations(self, initial: Sequence[Value]) -> Sequence[Value]:
        for op in self.body.invariant:
            self.outer.emit(op)
        for op in self.body.repeated:
            if isinstance(op, memref.LoadOp) and op in self.hints.prefetches.looked_up and (run := self._run_start(op)):
                self._prefetch_row(op, run)
        is_long = self.count.known is None or self.count.known >= _ALIGNED_FROM
        # A reduction is never aligned: its order, and so its rounding, would depend on an address.
        if is_long and self.wide > self.narrow and not self.combiners and (head := self._unaligned_head()):
            self._emit_aligned(head)
            return ()
        partial = [self._identity(op, value) for op, value in zip(self.combiners, initial, strict=True)]
        partial = self._emit_known(int(self.count.known), partial) if self.count.known else self._emit_unknown(partial)
        return self._combine(initial, self._reduce_lanes(partial, 1))

    def _emit_unknown(self, partial: Sequence[Value]) -> Sequence[Value]:
        done = self.code.index(0)
        if self.wide > self.narrow:
            done, partial = self._full_vectors(self.wide, done, self.count, partial)
        return self._masked_vectors(done, self.count, self._reduce_lanes(partial, self.narrow))

    def _emit_known(self, count: int, partial: Sequence[Value]) -> Sequence[Value]:
        """With a constant count no mask is needed: the last vector is simply shorter."""
        code, done = self.code, 0
        if count >= self.wide:
            _, partial = self._full_vectors(self.wide, code.index(0), self.count, partial)
            done = count - count % self.wide
        if done == count:
            return partial
        lanes = 1 << (count - done - 1).bit_length()
        access = Lanes(lanes, code.index(count - done), self.outer.features)
        return self._vector(access, code.index(done), self._reduce_lanes(partial, lanes))

    def _emit_aligned(self, head: Value) -> None:
        """The head and the tail share one copy of the narrow loop."""
        code = self.code
        is_long = self.count >= _ALIGNED_FROM
        masked, main, after = code.block("masked", [I64, I64]), code.block("main"), code.block("endaligned")
        code.jump(masked, code.index(0), is_long.select(head, 0))
        start, stop = code.enter(masked)
        self._masked_vectors(start, stop, ())
        code.branch(stop.eq(self.count), after, main)
        code.enter(main)
        done = self._aligned_vectors(stop, replace(self.hints, may_stream=self.hints.may_stream or is_long))
        code.jump(masked, done, self.count)
        code.enter(after)

    def _aligned_vectors(self, start: Value, hints: CacheHints) -> Value:
        """Returns the first iteration that is left."""
        accesses = [op for op in self.body.repeated if isinstance(op, memref.LoadOp | memref.StoreOp)]
        traffic = sum(self.outer.buffer(op.memref).element.bits // 8 for op in accesses)
        if self.body.instructions <= _LIGHT_INSTRUCTIONS_PER_BYTE * traffic:
            hints = replace(hints, prefetches=hints.prefetches.of_reductions())
        return self._full_vectors(self.wide, start, self.count, (), hints)[0]

    def _unaligned_head(self) -> Value | None:
        """How many iterations come before the last store reaches a cache line, if it is contiguous."""
        stores = [op for op in self.body.repeated if isinstance(op, memref.StoreOp)]
        if not stores or (address := self._run_start(stores[-1])) is None:
            return None
        size = self.outer.buffer(stores[-1].memref).element.bits // 8
        return (-address.convert("ptrtoint", I64) & CACHE_LINE - 1) >> size.bit_length() - 1

    def _prefetch_row(self, load: memref.LoadOp, start: Value) -> None:
        element, lookup = self.outer.buffer(load.memref).element, Lookup.of(load, cast(Operation, load.parent_op()))
        if lookup is not None and (distance := lookup.distance(self.outer)) is not None:
            start = start.offset(distance, element)
        prefetch_run(start, self.count * (element.bits // 8))

    def _run_start(self, access: memref.LoadOp | memref.StoreOp) -> Value | None:
        """Its address in the first iteration, if it is contiguous."""
        needed = set(access.indices)
        index_ops: list[Operation] = []
        for op in reversed(self.body.repeated):
            if not needed.isdisjoint(op.results):
                index_ops.append(op)
                needed.update(op.operands)
        if not all(isinstance(op, arith.AddiOp | arith.SubiOp | arith.MuliOp) for op in index_ops):
            return None
        emitter = self._emitter(Lanes(self.narrow, self.code.index(1), self.outer.features), self.code.index(0))
        for op in reversed(index_ops):
            emitter.emit(op)
        match emitter.stride(emitter.buffer(access.memref), access.indices):
            case address, stride if stride.known == 1:
                return address
            case _:
                return None

    def _full_vectors(
        self, lanes: int, start: Value, stop: Value, partial: Sequence[Value], hints: CacheHints | None = None
    ) -> tuple[Value, Sequence[Value]]:
        """Also returns the first iteration that is left."""
        access = Lanes(lanes, self.code.index(lanes), self.outer.features)
        with self.code.loop(start, stop - (lanes - 1), lanes, [value.spread(lanes) for value in partial]) as loop:
            loop.carried = self._vector(access, loop.index, loop.carried, hints or self.hints)
        return loop.index, loop.carried

    def _masked_vectors(self, start: Value, stop: Value, partial: Sequence[Value]) -> Sequence[Value]:
        with self.code.loop(start, stop, self.narrow, partial) as loop:
            access = Lanes(
                self.narrow, self.code.intrinsic("smin", stop - loop.index, self.narrow), self.outer.features
            )
            loop.carried = self._vector(access, loop.index, loop.carried)
        return loop.carried

    def _emitter(self, access: Lanes, iteration: Value, hints: CacheHints | None = None) -> LaneEmitter:
        emitter = LaneEmitter(self.outer, access, hints)
        emitter.bind_linear(self.body.index, self.start + iteration * self.step, self.step)
        return emitter

    def _vector(
        self, access: Lanes, iteration: Value, partial: Sequence[Value], hints: CacheHints | None = None
    ) -> list[Value]:
        emitter = self._emitter(access, iteration, hints)
        for op in self.body.repeated:
            emitter.emit(op)
        combined = self._combine(partial, emitter.flatten(self.body.reduce.operands, self.body.reduce))
        if access.is_full:
            return combined
        return [access.mask().select(new, old) for new, old in zip(combined, partial, strict=True)]

    def _identity(self, combiner: Operation, initial: Value) -> Value:
        if combiner.name in _INTEGER_IDENTITIES:
            return initial.like(_INTEGER_IDENTITIES[combiner.name])
        if combiner.name not in _FLOAT_IDENTITIES:
            return initial
        return arithmetic.float_constant(
            self.code, _FLOAT_IDENTITIES[combiner.name], combiner.results[0].type, combiner
        )

    def _combine(self, left: Sequence[Value], right: Sequence[Value]) -> list[Value]:
        triples = zip(self.combiners, left, right, strict=True)
        return [arithmetic.compute(op, (a, b), self.outer.features)[0] for op, a, b in triples]

    def _reduce_lanes(self, partial: Sequence[Value], lanes: int) -> Sequence[Value]:
        """Combine the halves of partial results until `lanes` lanes are left."""
        while partial and (count := partial[0].type.lanes) > lanes:
            lower, upper = range(count // 2), range(count // 2, count)
            partial = self._combine(
                [each.shuffle(lower) for each in partial], [each.shuffle(upper) for each in partial]
            )
        return [value.spread(lanes) for value in partial]
