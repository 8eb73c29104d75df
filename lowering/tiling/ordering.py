"""Finds the parameters whose reads would see another's writes, if the two were given one array."""

from xdsl.dialects import func, scf
from xdsl.ir import Block, SSAValue

from ptoc.dialects.pto_tensor import LoadOp, WriteOp

Pairs = frozenset[tuple[int, int]]


def reads_after_writes(function: func.FuncOp, in_place: Pairs) -> Pairs:
    """The (written, read) pairs of parameters where a load of one may follow a store to the other.

    For a pair of `in_place`, no iteration of a loop reads what another writes.
    """
    positions: dict[SSAValue, int] = {parameter: parameter.index for parameter in function.args}
    pairs: set[tuple[int, int]] = set()

    def visit(block: Block, earlier: set[int], in_loop: frozenset[int]) -> None:
        for op in block.ops:
            if isinstance(op, WriteOp) and op.target in positions:
                earlier.add(positions[op.target])
            elif isinstance(op, LoadOp) and (read := positions.get(op.source)) is not None:
                writers = earlier | {at for at in in_loop if (at, read) not in in_place}
                pairs.update((at, read) for at in writers - {read})
            stores = (each for each in op.walk() if isinstance(each, WriteOp)) if isinstance(op, scf.ForOp) else ()
            written = {positions[store.target] for store in stores if store.target in positions}
            for inner in (inner for region in op.regions for inner in region.blocks):
                visit(inner, earlier, in_loop | written)

    visit(function.body.block, set(), frozenset())
    return frozenset(pairs)
