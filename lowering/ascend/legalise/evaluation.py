"""Evaluates an expression on any views, by first moving what the vector pipe cannot reach into scratch tiles."""

from collections.abc import Sequence

from ptoc.dialects import pto
from ptoc.dialects.elements import ElementType, Expr, Operand
from ptoc.dialects.elements.primitives import maximum
from ptoc.dialects.elements.types import BOOL, U8
from ptoc.dialects.pto import BLOCK_BYTES, Access
from ptoc.dialects.pto.analysis.places import Overlap
from ptoc.lowering.ascend.legalise.emission import Emission
from ptoc.lowering.ascend.legalise.instructions import copy, give_scratch
from ptoc.lowering.ascend.legalise.scalar_loops import Value, loop_over
from ptoc.lowering.ascend.legalise.selection import Selection
from ptoc.lowering.ascend.legalise.site import Site
from ptoc.lowering.ascend.legalise.views import TileSlice

Inputs = Sequence[tuple[Value, Access]]

_TRANSPOSED = {Access.PER_ROW: Access.PER_COLUMN, Access.PER_COLUMN: Access.PER_ROW}


def evaluate(
    site: Site,
    expr: Expr,
    inputs: Inputs,
    dst: TileSlice,
    overlap: Overlap = Overlap.NONE,
    *,
    prefers_scalar: bool = False,
) -> None:
    """Sets the valid region of `dst` to `expr`, as if every input were read first. Nothing else is written.

    `overlap` is the worst between `dst` and an input.
    """
    if dst.is_empty:
        return
    inputs, dst = along_rows(inputs, dst)
    accesses = [_simplest(access, dst) for _, access in inputs]
    operands = [
        _as_rows(site, value, access, dst) if isinstance(value, TileSlice) else value
        for (value, _), access in zip(inputs, accesses, strict=True)
    ]
    selection = Selection(expr, accesses, site.chip, prefers_scalar=prefers_scalar)
    result = dst if dst.suits_vectors else site.scratch_like(dst)
    emission = Emission(site, selection, operands, result)
    emission.run(overlap if result is dst else Overlap.NONE)
    if result is not dst:
        move(site, result, dst)


def along_rows(inputs: Inputs, dst: TileSlice) -> tuple[Inputs, TileSlice]:
    """The same operation, transposed if that makes its destination row-major. Masks and blocks cannot be."""
    if dst.is_row_major or any(access in (Access.MASK, Access.ROW_BLOCK) for _, access in inputs):
        return inputs, dst
    flipped = [
        (x.transposed if isinstance(x, TileSlice) else x, _TRANSPOSED.get(access, access)) for x, access in inputs
    ]
    return flipped, dst.transposed


def move(site: Site, source: TileSlice, dst: TileSlice) -> None:
    """Copies between views of any layout and alignment that do not overlap."""
    if dst.element is BOOL and not (source.suits_vectors and dst.suits_vectors):
        source, dst = site.retyped(source, U8), site.retyped(dst, U8)
    source, dst = source.resized(dst.valid).by_rows, dst.by_rows
    if (not source.is_row_major and (not dst.is_row_major or dst.valid[0] == 1)) or (
        not dst.is_row_major and dst.valid[0] == 1
    ):
        source, dst = source.transposed, dst.transposed
    is_column, same = dst.valid[1] == 1, Operand(0, dst.element)
    if source.suits_vectors and dst.suits_vectors:
        copy(site, source, dst)
    elif is_column and source.is_aligned and dst.suits_vectors:
        evaluate(site, same, [(source, Access.PER_ROW)], dst)
    elif is_column and source.suits_vectors and dst.is_aligned and (carrier := _gathering_type(site, dst.element)):
        # The maximum of a row of one element is that element, and lands in a column.
        column = site.part(site.retyped(dst, carrier), (0, 0), dst.bound, dst.valid)
        op = pto.reduction(
            maximum, 1, site.handle(site.retyped(source, carrier), source.bound), site.handle(column, dst.bound)
        )
        give_scratch(site, site.builder.insert(op))
    else:
        loop_over(site, same, [(source, Access.ELEMENT)], dst)


def _gathering_type(site: Site, element: ElementType) -> ElementType | None:
    candidates = (ElementType.integer(element.bits), element)
    return next((carrier for carrier in candidates if site.chip.lists(pto.TRowMaxOp, carrier)), None)


def _simplest(access: Access, region: TileSlice) -> Access:
    rows, columns = region.valid
    if rows != 1 or access not in (Access.PER_ROW, Access.PER_COLUMN, Access.SINGLE):
        return access
    return Access.ELEMENT if access is Access.PER_COLUMN or columns == 1 else Access.PER_ROW


def _as_rows(site: Site, view: TileSlice, access: Access, region: TileSlice) -> TileSlice:
    """The part of an operand that is read, as aligned rows. A column becomes one row."""
    rows = 1 if access in (Access.PER_COLUMN, Access.SINGLE) else region.valid[0]
    columns = 1 if access in (Access.PER_ROW, Access.SINGLE) else region.valid[1]
    if access is Access.ROW_BLOCK:
        columns = BLOCK_BYTES // view.element.size
    view = view.resized((rows, columns))
    if access is Access.PER_ROW:
        view = view.transposed
    view = view.by_rows
    if view.suits_vectors and (access is not Access.ROW_BLOCK or view.pitch == BLOCK_BYTES):
        return view
    staged = site.scratch_like(view)
    move(site, view, staged)
    return staged
