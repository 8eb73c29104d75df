"""The print of a tile or a view."""

from ptoc.dialects import pto
from ptoc.dialects.ascendc import control
from ptoc.dialects.ascendc.output import DumpOp, PrintfOp
from ptoc.dialects.printouts import INLINE
from ptoc.lowering.ascend.cpp.output import check_printable
from ptoc.lowering.ascend.functions import allocation_of
from ptoc.lowering.ascend.to_ascendc.builder import CoreBuilder
from ptoc.lowering.ascend.to_ascendc.handles import Handles


def lower_tprint(b: CoreBuilder, handles: Handles, op: pto.TPrintOp) -> None:
    check_printable(op)
    b.insert(control.PipeBarrierOp(pto.Pipe.ALL))
    if isinstance(type := op.source.type, pto.TileType):
        tensor, pitch, rows, columns = handles.grid(op.source)
        sizes, strides = (rows.value, columns.value), (pitch, 1) if type.data.is_row_major else (1, pitch)
        is_aligned = allocation_of(op.source) is not None
    else:
        view = handles.views[op.source]
        tensor, (sizes, strides), is_aligned = b.offset(view.base, view.offset), zip(*view.axes, strict=True), True
        b.insert(control.InvalidateWholeCacheOp())  # the scalar cache does not notice a store
    b.insert(DumpOp(tensor, [*map(b.index, sizes)], [*map(b.index, strides)], is_aligned))
    if INLINE not in op.attributes:
        b.insert(PrintfOp("\n"))
    b.insert(control.PipeBarrierOp(pto.Pipe.ALL))
