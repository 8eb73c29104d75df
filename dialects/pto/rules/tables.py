"""What PTOAS asks of gathers from, and scatters to, global memory."""

from ptoc.dialects.elements import ElementType
from ptoc.dialects.elements.types import F16, F32, I32, U32
from ptoc.dialects.pto.arch import Arch
from ptoc.dialects.pto.attributes import ViewLayout
from ptoc.dialects.pto.expectations import differ, expect_row_major, expect_valid, mismatch, spell
from ptoc.dialects.pto.rules.element_types import check_element_type
from ptoc.dialects.pto.tables import MGatherOp, MScatterOp, ScatterAtomic, TableOp
from ptoc.dialects.pto.types import tile_of
from ptoc.dialects.pto.views import MakeTensorViewOp, PartitionViewOp

_ATOMIC_TYPES: dict[ScatterAtomic, tuple[ElementType, ...]] = {
    ScatterAtomic.ADD: (F32, F16, I32, U32),
    ScatterAtomic.MAX: (F32, I32),
    ScatterAtomic.MIN: (F32, I32),
}


def check_gather(op: MGatherOp, arch: Arch, level: int | None) -> None:
    if op.coalesce is None:
        raise mismatch("a coalesce attribute, which is row or elem", "none")
    _check_operands(op, arch)


def check_scatter(op: MScatterOp, arch: Arch, level: int | None) -> None:
    if op.coalesce is None and (op.atomic, op.scatter_oob, op.conflict) != (None, None, None):
        raise mismatch("a coalesce attribute beside scatterAtomicOp, scatterOob or scatterConflict", "none")
    if op.conflict is not None and arch is not Arch.A5:
        raise mismatch("the arch a5 for scatterConflict", arch)
    element = tile_of(op.tile).element
    if element not in (accepted := _ATOMIC_TYPES.get(op.combination, (element,))):
        raise mismatch(f"elements of type {', '.join(map(str, accepted))} for an atomic {op.combination}", element)
    _check_operands(op, arch)


def _check_operands(op: TableOp, arch: Arch) -> None:
    tile, indices = tile_of(op.tile), tile_of(op.indices)
    check_element_type(op, arch, tile.element)
    expect_row_major(op.tile, "the tile")
    if indices.element.bits != 32:
        raise mismatch("indices of type i32", indices.element)
    if not op.moves_rows:
        expect_valid(op.indices, tile.valid, "the indices")
    elif all(
        differ(length, tile.valid_rows) or (width or 0) > 1 for width, length in (indices.valid, indices.valid[::-1])
    ):
        rows = spell([tile.valid_rows])
        raise mismatch(f"indices with the valid shape 1x{rows} or {rows}x1, one for each row", spell(indices.valid))
    view = op.window.owner
    while isinstance(view, PartitionViewOp):
        view = view.source.owner
    if isinstance(view, MakeTensorViewOp) and view.layout is not None and view.layout.data is not ViewLayout.ND:
        raise mismatch(f"a window with the layout {ViewLayout.ND}", view.layout.data)
