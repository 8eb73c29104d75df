"""Finds the index from which a looked-up row comes, so that the row of the next index can be asked for early."""

from collections.abc import Iterator
from typing import NamedTuple

from xdsl.dialects import arith, func, memref
from xdsl.ir import BlockArgument, Operation, SSAValue

from ptoc.llvm_text import I64, Value
from ptoc.lowering.loops.llvm.arithmetic import is_arithmetic
from ptoc.lowering.loops.llvm.blocks import BlockEmitter


class Lookup(NamedTuple):
    """A row lies `row * pitch` elements into its table, where `row` comes from the index that `source` loads."""

    source: memref.LoadOp
    row: SSAValue
    pitch: SSAValue

    @staticmethod
    def of(load: memref.LoadOp, nest: Operation) -> "Lookup | None":
        """All that it names is known ahead of `nest`."""
        for op in _sources(*load.indices):
            for row, pitch in (op.operands, op.operands[::-1]) if isinstance(op, arith.MuliOp) else ():
                indices = [
                    each for each in _sources(row) if isinstance(each, memref.LoadOp) and is_parameter(each.memref)
                ]
                if len(indices) == 1 and all(_comes_before(each, nest) for each in (row, pitch, *indices[0].indices)):
                    return Lookup(indices[0], row, pitch)
        return None

    def distance(self, emitter: BlockEmitter) -> Value | None:
        """The elements from this row to the next. It is only a guess, so it may lead anywhere."""
        indices, [position] = emitter.buffer(self.source.memref), self.source.indices
        if not indices.element.element.startswith("i"):
            return None
        following = emitter.code.intrinsic("umin", emitter.value(position) + 1, indices.sizes[0] - 1)
        row = indices.address([following]).load(indices.element).resize(I64, signed=True)
        return (row - emitter.value(self.row).resize(I64)) * emitter.value(self.pitch).resize(I64)


def is_parameter(value: SSAValue) -> bool:
    return isinstance(value, BlockArgument) and isinstance(value.block.parent_op(), func.FuncOp)


def is_looked_up(load: memref.LoadOp) -> bool:
    """Whether its position is worked out from another load."""
    return any(isinstance(op, memref.LoadOp) for op in _sources(*load.indices))


def _sources(*values: SSAValue) -> Iterator[Operation]:
    """The arithmetic and the loads that they come from, also by way of a local buffer."""
    pending, seen = [*values], set(values)
    while pending:
        if isinstance(op := pending.pop().owner, memref.LoadOp):
            stores = () if is_parameter(op.memref) else (use.operation for use in op.memref.uses)
            operands = [store.value for store in stores if isinstance(store, memref.StoreOp)]
        elif isinstance(op, Operation) and is_arithmetic(op):
            operands = op.operands
        else:
            continue
        yield op
        pending += [each for each in operands if each not in seen]
        seen.update(operands)


def _comes_before(value: SSAValue, nest: Operation) -> bool:
    owner = value.owner
    block = owner.parent if isinstance(owner, Operation) else owner
    # A local buffer may also be filled after the nest, from values that have not been emitted yet.
    around = None if block is None else block.find_ancestor_op_in_block(nest)
    return around is not None and (not isinstance(owner, Operation) or owner.is_before_in_block(around))
