"""The ops that print. They take no time, beyond that of emptying the pipes."""

from functools import singledispatch
from typing import Any

import numpy as np
from xdsl.ir import Operation

from ptoc.dialects import pto
from ptoc.dialects.elements import ElementType
from ptoc.dialects.locations import error_at
from ptoc.dialects.printouts import conversions_of
from ptoc.dialects.pto.effects import Prints
from ptoc.runtime.coroutines import Coroutine
from ptoc.runtime.printing import show, strided
from ptoc.runtime.simulator.boxes import Rectangle, as_stored
from ptoc.runtime.simulator.core import CoreState
from ptoc.runtime.simulator.global_memory import GlobalView
from ptoc.runtime.simulator.queues import check_loans
from ptoc.runtime.simulator.tile_memory import TileHandle


def prints(op: Operation) -> bool:
    return op.has_trait(Prints, value_if_unregistered=False)


@singledispatch
def run(op: Operation, state: CoreState, *operands: Any) -> Coroutine:
    raise error_at(op, f"the simulator has no model of {op.name}")


@run.register
def _numbers(op: pto.PrintOp, state: CoreState, *numbers: Any) -> Coroutine:
    shown: list[Any] = []
    for conversion, type, number in zip(conversions_of(op.format.data), op.numbers.types, numbers, strict=True):
        element = ElementType.find(type)
        is_unsigned = element is not None and not element.is_float and (conversion.is_unsigned or not element.is_signed)
        shown.append(int(number) % (1 << element.bits) if element is not None and is_unsigned else number)
    show(op.printout, *shown)
    return state.until_issuing()


@run.register
def _array(op: pto.TPrintOp, state: CoreState, source: TileHandle | GlobalView, *_: object) -> Coroutine:
    yield from state.drain_all()
    check_loans(op, [source])
    if not isinstance(source, TileHandle):
        sizes, strides = zip(*source.axes, strict=True)
        array = strided(op.printout, source.base.data, source.offset, sizes, strides)
    elif not (region := source.region).rows or not region.cols:
        array = np.empty((region.rows, region.cols), op.element.numpy)
    elif (tile := pto.tile_of(op.source)).is_boxed:
        array = Rectangle(state.tiles, op, tile, as_stored(tile, region)).read()[0]
    else:
        array = state.tiles.cells(op, tile, region, aligned=False).values
    show(op.printout, array)
    return ()
