"""Asks for a caller's memory before a loop needs it. The processor's own prefetcher stops at each page's end.

Only an access that moves from tile to tile is worth it. A second pass over a tile finds that tile in the cache, and
would leave the memory idle, so it asks for the next tile instead.
"""

from dataclasses import dataclass

from xdsl.dialects import arith, func, memref, scf
from xdsl.ir import Block, BlockArgument, Operation, SSAValue

from ptoc.dialects.llvm_text import I32, VOID, Type, Value
from ptoc.lowering.loops.llvm.access import CACHE_LINE

_NEAR_BYTES = 2048
_FOR_READING, _INTO_FIRST_LEVEL, _DATA = 0, 3, 1


@dataclass(frozen=True)
class Prefetches:
    """For the accesses of one nest of parallel loops."""

    near: frozenset[Operation] = frozenset()
    repeated: frozenset[Operation] = frozenset()

    def emit(self, op: Operation, address: Value, vector: Type, tile_elements: Value) -> None:
        """Prefetches for `op`, which accesses a contiguous `vector` at `address`."""
        if op in self.repeated:
            address = address.offset(tile_elements, Type(vector.element))
        elif op in self.near:
            address = address.offset(_NEAR_BYTES)
        else:
            return
        code = address.code
        hints = [code.constant(hint, I32) for hint in (_FOR_READING, _INTO_FIRST_LEVEL, _DATA)]
        for start in range(0, vector.lanes * vector.bits // 8, CACHE_LINE):
            code.call(VOID, "llvm.prefetch.p0", address.offset(start), *hints)


class PrefetchPlanner:
    """Is given the outermost parallel loops of a function, in order."""

    def __init__(self) -> None:
        self._loaded: set[tuple[Block | None, SSAValue]] = set()

    def plan(self, nest: scf.ParallelOp) -> Prefetches:
        moving: set[SSAValue] = set()
        accesses: list[memref.LoadOp | memref.StoreOp] = []
        for op in nest.body.walk():
            is_access = isinstance(op, memref.LoadOp | memref.StoreOp)
            if any(v in moving or _is_outer_variable(v, nest) for v in (op.indices if is_access else op.operands)):
                if not is_access:
                    moving.update(op.results)
                elif _is_parameter(op.memref):
                    accesses.append(op)
        loads = {op: (nest.parent, op.memref) for op in accesses if isinstance(op, memref.LoadOp)}
        repeated = frozenset(op for op, source in loads.items() if source in self._loaded)
        self._loaded.update(loads.values())
        return Prefetches(frozenset(accesses), repeated)


def _is_outer_variable(value: SSAValue, nest: Operation) -> bool:
    return not isinstance(value.owner, arith.ConstantOp) and not nest.is_ancestor(value.owner)


def _is_parameter(value: SSAValue) -> bool:
    return isinstance(value, BlockArgument) and isinstance(value.block.parent_op(), func.FuncOp)
