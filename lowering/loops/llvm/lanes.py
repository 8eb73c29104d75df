"""The body of a parallel loop, emitted for a vector of iterations at once.

A value is uniform (one scalar for all lanes), linear (the scalar of the first lane, and a stride) or varying (a
vector). Indices stay linear through sums and products, and their stride picks the kind of access.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.dialects import arith, memref
from xdsl.ir import Operation, SSAValue

from ptoc.llvm_text import I64, Type, Value
from ptoc.lowering.loops.llvm.access import Lanes, stream
from ptoc.lowering.loops.llvm.blocks import BlockEmitter
from ptoc.lowering.loops.llvm.buffers import MemRefDescriptor
from ptoc.lowering.loops.llvm.prefetching import Prefetches


@dataclass(frozen=True)
class CacheHints:
    """How the full vectors of a loop treat the cache."""

    prefetches: Prefetches
    tile_elements: Value
    may_stream: Value | None = None


class LaneEmitter(BlockEmitter):
    def __init__(self, outer: BlockEmitter, access: Lanes, hints: CacheHints | None = None):
        super().__init__(outer.code, outer.features, outer.values)
        self.lanes, self.access, self._hints = access.count, access, hints
        self.strides: dict[SSAValue, Value] = {}

    def bind_linear(self, target: SSAValue, first: Value, stride: Value) -> None:
        self.values[target] = first
        if stride.known != 0 and self.lanes > 1:
            self.strides[target] = stride

    def value(self, source: SSAValue) -> Value:
        first = super().value(source)
        if source not in self.strides:
            return first
        return first + self.code.vector(range(self.lanes), I64) * self.strides[source]

    def _linear(self, sources: Sequence[SSAValue]) -> tuple[list[Value], list[Value]] | None:
        """The first lanes and the strides of 64-bit integers, unless one of them is varying."""
        firsts = [BlockEmitter.value(self, source) for source in sources]
        if any(first.type != I64 for first in firsts):
            return None
        return firsts, [self.strides.get(source, self.code.index(0)) for source in sources]

    def emit_arithmetic(self, op: Operation) -> None:
        result = op.results[0]
        match op, self._linear(op.operands):
            case arith.AddiOp(), ([a, b], [a_stride, b_stride]):
                self.bind_linear(result, a + b, a_stride + b_stride)
            case arith.SubiOp(), ([a, b], [a_stride, b_stride]):
                self.bind_linear(result, a - b, a_stride - b_stride)
            case arith.MuliOp(), ([a, b], [a_stride, b_stride]) if 0 in (a_stride.known, b_stride.known):
                self.bind_linear(result, a * b, a * b_stride + b * a_stride)
            case _:
                super().emit_arithmetic(op)

    def stride(self, buffer: MemRefDescriptor, indices: Sequence[SSAValue]) -> tuple[Value, Value] | None:
        """The address of the first lane and the elements from lane to lane, if that is a fixed number."""
        linear = self._linear(indices)
        if linear is None:
            return None
        firsts, strides = linear
        steps = (stride * step for stride, step in zip(strides, buffer.strides, strict=True))
        return buffer.address(firsts), sum(steps, self.code.index(0))

    def load(self, op: memref.LoadOp, buffer: MemRefDescriptor) -> Value:
        match self.stride(buffer, op.indices):
            case None:
                return self.access.gather(buffer.base, buffer.element, buffer.position(self.flatten(op.indices, op)))
            case address, stride if stride.known == 0:
                return address.load(buffer.element)
            case address, stride:
                self._prefetch(op, address, buffer, stride)
                return self.access.load(address, buffer.element, stride)

    def store(self, op: memref.StoreOp, buffer: MemRefDescriptor, value: Value) -> None:
        match self.stride(buffer, op.indices):
            case None:
                self.access.scatter(value, buffer.base, buffer.position(self.flatten(op.indices, op)))
            case address, stride:

                def through_cache() -> None:
                    self._prefetch(op, address, buffer, stride)
                    self.access.store(value, address, stride)

                may_stream = self._hints and self._hints.may_stream
                if buffer.streams is None or may_stream is None or stride.known != 1:
                    through_cache()
                else:
                    stream(value.spread(self.lanes), address, buffer.streams & may_stream, through_cache)

    def _prefetch(self, op: Operation, address: Value, buffer: MemRefDescriptor, stride: Value) -> None:
        if self._hints is not None and stride.known == 1:
            vector = Type(buffer.element.element, self.lanes)
            self._hints.prefetches.emit(op, address, vector, self._hints.tile_elements, buffer.sizes[0])
