"""The simulator's model of each op that runs on a pipe."""

from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache, partial, singledispatch
from typing import Any

import numpy as np

from ptoc.dialects import pto
from ptoc.dialects.checks import INDEX_ATTRIBUTE
from ptoc.dialects.locations import error_at
from ptoc.runtime.scalars import dtype_of
from ptoc.runtime.simulator import cube_copies, movement
from ptoc.runtime.simulator.core import CoreState, Work
from ptoc.runtime.simulator.matmul import multiply
from ptoc.runtime.simulator.ordering import Merge, RowSearch, Sort
from ptoc.runtime.simulator.rearranging import Clamp, Rearranging
from ptoc.runtime.simulator.tile_memory import Region
from ptoc.runtime.simulator.vector import Elementwise, Reduction

Model = Callable[..., Work]
"""From the values of an op's operands to its work."""

_BINDINGS_KEPT = 64


@singledispatch
def model_of(op: pto.PipeOp, state: CoreState, strict: bool) -> Model:
    raise error_at(op, f"the simulator has no model of {op.name}")


@model_of.register
def _elementwise(op: pto.ElementwiseOp, state: CoreState, strict: bool) -> Model:
    return _cached(op, (Clamp if INDEX_ATTRIBUTE in op.attributes else Elementwise)(op, state.tiles, strict).bind)


@model_of.register
def _reduction(op: pto.ReductionOp, state: CoreState, strict: bool) -> Model:
    return _cached(op, Reduction(op, state.tiles, strict).bind)


@model_of.register
def _arg_reduction(op: pto.ArgReductionOp, state: CoreState, strict: bool) -> Model:
    return _cached(op, RowSearch(op, state.tiles, strict).bind)


@model_of.register
def _sort(op: pto.TSort32Op, state: CoreState, strict: bool) -> Model:
    return _cached(op, Sort(op, state.tiles, strict).bind)


@model_of.register
def _merge(op: pto.TMrgSortOp, state: CoreState, strict: bool) -> Model:
    merge = Merge(op, state.tiles, strict)
    return lambda *operands: merge.bind(operands)


@model_of.register
def _count(op: pto.TCiOp, state: CoreState, strict: bool) -> Model:
    return _cached(op, partial(Rearranging(op, state.tiles).count, op.step))


@model_of.register
def _gather(op: pto.TGatherOp, state: CoreState, strict: bool) -> Model:
    return _cached(op, partial(Rearranging(op, state.tiles).gather, op.reported_name))


@model_of.register
def _gather_pattern(op: pto.TGatherPatternOp, state: CoreState, strict: bool) -> Model:
    return _cached(op, partial(Rearranging(op, state.tiles).gather_pattern, op.pattern))


@model_of.register
def _scatter(op: pto.TScatterOp, state: CoreState, strict: bool) -> Model:
    return _cached(op, partial(Rearranging(op, state.tiles).scatter, op.reported_name))


@model_of.register
def _transpose(op: pto.TTransOp, state: CoreState, strict: bool) -> Model:
    return _cached(op, Rearranging(op, state.tiles).transpose)


@model_of.register
def _load(op: pto.TLoadOp, state: CoreState, strict: bool) -> Model:
    return partial(movement.load, op, state)


@model_of.register
def _store(op: pto.TStoreOp, state: CoreState, strict: bool) -> Model:
    return partial(movement.store, op, state, strict=strict)


@model_of.register
def _load_scalar(op: pto.LoadScalarOp, state: CoreState, strict: bool) -> Model:
    return partial(movement.load_scalar, op, state)


@model_of.register
def _get_value(op: pto.TGetValOp, state: CoreState, strict: bool) -> Model:
    return partial(movement.get_value, op, state)


@model_of.register
def _set_value(op: pto.TSetValOp, state: CoreState, strict: bool) -> Model:
    return partial(movement.set_value, op, state)


@model_of.register
def _matmul(op: pto.MatmulOp, state: CoreState, strict: bool) -> Model:
    return _cached(op, partial(multiply, op, state.tiles))


@model_of.register
def _cube_move(op: pto.CubeMoveOp, state: CoreState, strict: bool) -> Model:
    return lru_cache(_BINDINGS_KEPT)(cube_copies.Move(op, state).bind)


@model_of.register
def _cube_transfer(op: pto.CubeTransferOp, state: CoreState, strict: bool) -> Model:
    transfer = cube_copies.Transfer(op, state, strict)
    return transfer.load if op.IS_LOAD else transfer.store


@model_of.register
def _mat_fill(op: pto.MatFillOp, state: CoreState, strict: bool) -> Model:
    return partial(cube_copies.fill, op, state)


@model_of.register
def _mat_gather(op: pto.MatGatherOp, state: CoreState, strict: bool) -> Model:
    return partial(cube_copies.gather, op, state)


def _cached(op: pto.TileOp, bind: Callable[[Sequence[Any]], Work]) -> Model:
    """A loop gives a vector op the same few operands again and again, so binding them once pays."""
    cached = lru_cache(_BINDINGS_KEPT)(bind)
    if not any(role is pto.Access.SCALAR for role in op.form):
        return lambda *operands: cached(operands)
    dtype = dtype_of(next(value.type for value in op.ins if not isinstance(value.type, pto.TileType)))

    def key(operand: Any) -> Hashable:
        return operand if isinstance(operand, Region) else np.asarray(operand, dtype).tobytes()  # -0 is not 0

    return lambda *operands: cached(tuple(map(key, operands)))
