"""Integers that come from data.

No register outlives a stage or passes between blocks, so an item is read from global memory wherever it is needed.
That is its own place in a buffer if nothing can overwrite it meanwhile, and otherwise a workspace of one element.
"""

from bisect import bisect_right
from collections.abc import Iterator, Sequence

from xdsl.ir import SSAValue

from ptoc.dialects.pto_tensor import ItemOp, LoadOp, ReshapeOp, SliceOp, element_of
from ptoc.lowering.tiling.dependence import GlobalAccess
from ptoc.lowering.tiling.indices import ONE, ZERO, Symbol
from ptoc.lowering.tiling.source import GlobalBuffer, Item, ProgramPoint, Scope, Shape, Source, TensorStore, Window


def locate_items(source: Source, found: Sequence[tuple[ItemOp, Symbol, ProgramPoint]]) -> None:
    """Records where each item is read from. All the stores of `source` are known by now."""
    stores: dict[GlobalBuffer, list[int]] = {}
    for store in source.stores:
        stores.setdefault(store.buffer, []).append(store.place.position)
    for op, symbol, place in found:
        home = _in_memory(source, op.source)
        if home is None or _is_overwritten(home[2], stores.get(home[0], [])):
            home = GlobalBuffer.dense(element_of(op.source), (), place.scope), (), place
            source.stores.append(TensorStore(op, op.source, home[0], Window.whole(()), place))
        source.items[symbol] = item = Item(op, ProgramPoint(place.position + 2, place.scope), home[0], home[1])
        place.scope.items.append(item)


def _in_memory(source: Source, value: SSAValue) -> tuple[GlobalBuffer, Shape, ProgramPoint] | None:
    """The element of a buffer that `value` is a copy of, and where it is loaded."""
    index: Shape = ()
    while True:
        match op := value.owner:
            case LoadOp():
                return source.buffers[op.source], source.windows[op].locate(index), source.places[value]
            case SliceOp():
                value, index = op.source, source.windows[op].locate(index)
            case ReshapeOp() if all(extent == ONE for extent in source.shapes[op.source]):
                value, index = op.source, (ZERO,) * len(source.shapes[op.source])
            case _:
                return None


def _is_overwritten(load: ProgramPoint, stores: Sequence[int]) -> bool:
    return bisect_right(stores, load.position) < bisect_right(stores, load.scope.end)


def item_reads(scope: Scope, position: int) -> Iterator[GlobalAccess]:
    """What work at this point may read for its bounds, its addresses, and the branches and checks that lead to it."""
    for outer in scope.outwards():
        yield from (GlobalAccess(item.buffer, item.index) for item in outer.items if item.place.position < position)


def has_scalar_work_between(scope: Scope, first: int, second: int) -> bool:
    """Whether an item, a check or a print stands between two positions of `scope`, which no kernel may then span."""
    return any(first < each.place.position < second for each in (*scope.items, *scope.checks, *scope.prints))
