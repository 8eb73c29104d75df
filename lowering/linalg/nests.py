"""Any structured op of `linalg`, seen as loops around a body."""

from collections.abc import Sequence
from typing import Any, NamedTuple, cast

from xdsl.dialects.linalg.abstract_ops import ConvOperation, LinalgStructuredOperation, PoolingOperation
from xdsl.ir import Block, Operation
from xdsl.ir.affine import AffineDimExpr, AffineMap
from xdsl.utils.exceptions import VerifyException

from ptoc.dialects.limits import MAX_RANK
from ptoc.lowering.linalg.tensors import stated_shape


class LinalgNest(NamedTuple):
    maps: Sequence[AffineMap]
    """Of each operand. The outputs come last."""
    outputs: int
    body: Block

    @property
    def loops(self) -> int:
        return self.maps[0].num_dims


def nest_of(op: Operation) -> LinalgNest:
    ranks = [len(stated_shape(type)) for type in op.operand_types]
    if op.name in ("linalg.map", "linalg.broadcast", "linalg.reduce"):
        loops = max(ranks)
        dimensions = () if op.name == "linalg.map" else cast(Any, op).dimensions.get_values()
        every, fewer = (
            AffineMap(loops, 0, tuple(AffineDimExpr(loop) for loop in range(loops) if loop not in left_out))
            for left_out in ((), dimensions)
        )
        outputs = len(ranks) // 2 if op.name == "linalg.reduce" else 1
        first, last = (every, fewer) if op.name == "linalg.reduce" else (fewer, every)
        nest = LinalgNest([*[first] * (len(ranks) - outputs), *[last] * outputs], outputs, op.regions[0].block)
    # The bodies that xDSL gives its own convolutions and poolings are not MLIR's.
    elif isinstance(op, LinalgStructuredOperation) and not isinstance(op, ConvOperation | PoolingOperation):
        nest = LinalgNest([each.data for each in op.get_indexing_maps()], len(op.outputs), op.body.block)
    else:
        raise VerifyException("ptoc cannot compile this op")
    _check(op, nest, ranks)
    return nest


def _check(op: Operation, nest: LinalgNest, ranks: Sequence[int]) -> None:
    if len(nest.maps) != len(ranks) or len({(each.num_dims, each.num_symbols) for each in nest.maps}) != 1:
        raise VerifyException("expected a map for each operand, all with the same loops")
    if nest.loops > MAX_RANK:
        raise VerifyException(f"it has {nest.loops} loops, and the limit is {MAX_RANK}")
    for type, rank, map in zip(op.operand_types, ranks, nest.maps, strict=True):
        if rank != len(map.results):
            raise VerifyException(f"expected an operand of rank {len(map.results)}, found {type}")
    if len(nest.body.args) not in (len(ranks), len(ranks) - (op.name == "linalg.map")):
        raise VerifyException(f"expected the body to have {len(ranks)} arguments, found {len(nest.body.args)}")
    if (yielded := len(cast(Operation, nest.body.last_op).operands)) != nest.outputs:
        raise VerifyException(f"expected the body to yield {nest.outputs} values, found {yielded}")
