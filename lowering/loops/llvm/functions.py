"""Functions: their parameters, memory, calls and parallel loops."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from xdsl.dialects import func, memref, scf
from xdsl.dialects.builtin import DYNAMIC_INDEX, IntegerAttr, ModuleOp
from xdsl.ir import Operation, SSAValue

from ptoc.dialects.checks import FAILED_INDEX_ATTRIBUTE, PRODUCT_ATTRIBUTE, failed_index_symbol
from ptoc.dialects.locations import error_at
from ptoc.dialects.pto.program import Program, programs_of
from ptoc.llvm_text import I1, I8, PTR, VOID, Function, Module, Type, Value, symbol
from ptoc.lowering.loops.llvm import buffers
from ptoc.lowering.loops.llvm.access import CACHE_LINE
from ptoc.lowering.loops.llvm.blocks import BlockEmitter, flat_types
from ptoc.lowering.loops.llvm.buffers import MemRefDescriptor, is_memref
from ptoc.lowering.loops.llvm.features import Features
from ptoc.lowering.loops.llvm.lanes import CacheHints
from ptoc.lowering.loops.llvm.polling import Polling
from ptoc.lowering.loops.llvm.prefetching import UNCACHED_BYTES, PrefetchPlanner
from ptoc.lowering.loops.llvm.widening import Body, WideLoop

_STREAMED_BYTES = UNCACHED_BYTES
"""An output of this size is written past the cache."""


@dataclass(frozen=True)
class Callee:
    """An emitted function. Its first parameter is `scratch_bytes` of memory, for its buffers and its callees'."""

    symbol: str
    result: Type
    scratch_bytes: int | None
    """None for a function that the runtime supplies, which has no such parameter."""


def emit_function(
    op: func.FuncOp, module: Module, features: Features, callees: Mapping[str, Callee], poll: str | None
) -> Callee:
    if len(op.body.blocks) != 1:
        raise error_at(op, "the cpu target needs functions of one block")
    results = flat_types(op.function_type.outputs, op)
    result = VOID if not results else results[0] if len(results) == 1 else Type(f"{{{', '.join(map(str, results))}}}")
    code = Function(module, f"kernel.{op.sym_name.data}", result, [PTR, *flat_types(op.function_type.inputs, op)])
    emitter = _FunctionEmitter(code, features, callees, None if poll is None else Polling(code, poll))
    emitter.emit_body(op)
    return Callee(code.name, result, emitter.scratch_bytes)


class _FunctionEmitter(BlockEmitter):
    def __init__(self, code: Function, features: Features, callees: Mapping[str, Callee], polling: Polling | None):
        super().__init__(code, features, {})
        self.callees, self._polling = callees, polling
        self.scratch_bytes = 0
        self._packed_bytes = 0
        self._may_read_undefined = True
        """Tiling writes what it reads. A hand-written kernel need not, and must not see what an earlier one left."""
        self._planner = PrefetchPlanner()
        self._hints: CacheHints | None = None
        """Of the parallel loops that are being emitted."""

    def emit_body(self, op: func.FuncOp) -> None:
        code, block = self.code, op.body.block
        self.bind(block.args, code.parameters[1:], op)
        self._may_read_undefined = not _programs_with(op)
        small = _small_arrays(op)
        self._planner.cached = {each for each in block.args if each.index in small}
        outputs = [each for each in block.args if each.index not in small and _is_only_written(each)]
        streams = [self._allow_streaming(parameter) for parameter in outputs]
        results = self.emit_block(block)
        self._reserve(self._packed_bytes)
        if streams:
            with code.when(code.any_of(streams)):
                code.statement("fence seq_cst")  # streaming stores are not ordered with other stores
        if len(results) <= 1:
            code.ret(*results)
            return
        packed = code.poison(code.result)
        for position, result in enumerate(results):
            packed = code.instruction(code.result, f"insertvalue {packed}, {result}, {position}")
        code.ret(packed)

    def _allow_streaming(self, parameter: SSAValue) -> Value:
        """Not where the same memory is an input too: then its lines are in the cache already."""
        buffer = self.buffer(parameter)
        size = math.prod(buffer.sizes, start=self.code.index(buffer.element.bits // 8))
        others = [
            other
            for other in self.values.values()
            if isinstance(other, MemRefDescriptor) and other.base is not buffer.base
        ]
        streams = (size >= _STREAMED_BYTES) & ~self.code.any_of(buffer.base.eq(other.base) for other in others)
        self.values[parameter] = replace(buffer, streams=streams)
        return streams

    def emit_arithmetic(self, op: Operation) -> None:
        super().emit_arithmetic(op)
        if isinstance(status := op.attributes.get(FAILED_INDEX_ATTRIBUTE), IntegerAttr):
            name, (index, limit) = failed_index_symbol(status.value.data), self.flatten(op.operands, op)
            self.code.module.declarations[name] = f"{symbol(name)} = global <2 x i64> zeroinitializer, align 16"
            # One store, so that blocks which fail together leave the pair of one of them.
            self.code.statement(f"store volatile {index.spread(2).with_lane(1, limit)}, ptr {symbol(name)}, align 16")

    def emit_other(self, op: Operation) -> None:
        match op:
            case scf.ParallelOp() if PRODUCT_ATTRIBUTE in op.attributes:
                self._emit_product(op)
            case scf.ParallelOp():
                self._emit_nest(op)
            case memref.AllocaOp() | memref.AllocOp():
                self._emit_allocation(op)
            case memref.DeallocOp():
                pass
            case func.CallOp():
                self._emit_call(op)
            case _:
                super().emit_other(op)

    def after_iteration(self, loop: Operation) -> None:
        if self._polling is not None and self._hints is None:
            self._polling.after_iteration(loop)

    def _emit_product(self, op: scf.ParallelOp) -> None:
        from ptoc.lowering.loops.llvm.products import emit_product

        # What a product packs is dead when it ends, so all share the memory that follows the function's buffers.
        self._packed_bytes = max(self._packed_bytes, emit_product(op, self, self._reserve(0)))

    def _emit_nest(self, op: scf.ParallelOp) -> None:
        """Widens the last axis that has more than one iteration."""
        bounds = zip(op.lowerBound, op.upperBound, strict=True)
        counts = [self.value(stop) - self.value(start) for start, stop in bounds]
        axis = max((axis for axis, count in enumerate(counts) if count.known != 1), default=0)
        order = [*(other for other in range(len(counts)) if other != axis), axis]
        outer = self._hints
        # Rows that were reduced follow each other in the output, so even short ones are worth streaming.
        may_stream = self.code.constant(1, I1) if self._planner.is_later_pass(op) else None
        hints = outer or CacheHints(self._planner.plan(op), self.code.index(1), may_stream)
        self._hints = replace(hints, tile_elements=math.prod(counts, start=hints.tile_elements))
        self.bind(op.results, self._emit_parallel(op, order, Body.of(op, axis), self.flatten(op.initVals, op)), op)
        self._hints = outer

    def _emit_parallel(
        self, op: scf.ParallelOp, axes: Sequence[int], body: Body | None, carried: Sequence[Value]
    ) -> Sequence[Value]:
        if not axes:
            return self._emit_iteration(op, carried)
        axis, *inner = axes
        start, stop, step = (self.value(bounds[axis]) for bounds in (op.lowerBound, op.upperBound, op.step))
        if body is not None and self._hints is not None and not inner:
            return WideLoop(self, body, start, stop, step, self._hints).emit(carried)
        with self.code.loop(start, stop, step, carried) as loop:
            self.values[op.body.block.args[axis]] = loop.index
            loop.carried = list(self._emit_parallel(op, inner, body, loop.carried))
        return loop.carried

    def _emit_iteration(self, op: scf.ParallelOp, carried: Sequence[Value]) -> list[Value]:
        *_, reduce = op.body.block.ops
        combined: list[Value] = []
        for region, old, new in zip(reduce.regions, carried, self.emit_block(op.body.block), strict=True):
            self.bind(region.block.args, (old, new), op)
            combined += self.emit_block(region.block)
        return combined

    def _reserve(self, size: int) -> Value:
        address = self.code.parameters[0].offset(self.scratch_bytes)
        self.scratch_bytes += size + -size % CACHE_LINE
        return address

    def _emit_allocation(self, op: memref.AllocaOp | memref.AllocOp) -> None:
        type = op.memref.type
        assert is_memref(type)
        shape, element = type.get_shape(), buffers.stored_type(type, op)
        if DYNAMIC_INDEX in shape or buffers.part_types(type, op) != [PTR]:
            raise error_at(op, f"the cpu target needs local buffers of a static size, but found {type}")
        size = math.prod(shape) * element.bits // 8
        base, code = self._reserve(size), self.code
        if self._may_read_undefined:  # all ones, as on interp and sim
            code.call(VOID, "llvm.memset.p0.i64", base, code.constant(-1, I8), code.index(size), code.constant(0, I1))
        self.values[op.memref] = buffers.dense(base, element, [self.code.index(n) for n in shape])

    def _emit_call(self, op: func.CallOp) -> None:
        code, callee = self.code, self.callees[op.callee.string_value()]
        scratch = [] if callee.scratch_bytes is None else [self._reserve(callee.scratch_bytes)]
        result = code.call(callee.result, callee.symbol, *scratch, *self.flatten(op.operands, op))
        types = flat_types(op.result_types, op)
        if len(types) <= 1:
            self.bind(op.results, [result] * len(types), op)
            return
        self.bind(op.results, [code.instruction(t, f"extractvalue {result}, {i}") for i, t in enumerate(types)], op)


def _programs_with(op: func.FuncOp) -> list[Program]:
    """The tensor programs of which the function is a stage."""
    module = op.parent_op()
    programs = programs_of(module).values() if isinstance(module, ModuleOp) else ()
    return [program for program in programs if op.sym_name.data in program.stages]


def _small_arrays(op: func.FuncOp) -> set[int]:
    """The positions of the parameters that came from tensors too small to stream."""
    return {
        position
        for program in _programs_with(op)
        for position, parameter in enumerate(program.parameters)
        if parameter.is_array
        and math.prod(math.inf if size is None else size for size in parameter.shape) * parameter.element_type.size
        < _STREAMED_BYTES
    }


def _is_only_written(buffer: SSAValue) -> bool:
    return (
        is_memref(buffer.type)
        and buffer.first_use is not None
        and all(
            isinstance(user, memref.StoreOp | memref.DimOp)
            or (isinstance(user, buffers.VIEW_OPS) and _is_only_written(user.results[0]))
            for user in (use.operation for use in buffer.uses)
        )
    )
