"""Writes single vector instructions on aligned views, with the scratch tiles and shapes that the chip asks for."""

from collections.abc import Sequence

from xdsl.ir import Attribute, SSAValue
from xdsl.rewriter import InsertPoint

from ptoc.dialects import pto
from ptoc.dialects.elements import Cast, Function
from ptoc.dialects.elements.arithmetic import Identity
from ptoc.dialects.elements.leeway import PRECISION_FAMILIES
from ptoc.dialects.elements.primitives import BitOr
from ptoc.dialects.elements.types import BOOL, F16, I32, U8, U16
from ptoc.dialects.pto import Access, Tile
from ptoc.dialects.pto.attributes import PRECISION_ATTRS, Precision
from ptoc.dialects.pto.chips.conditions import scratch_for
from ptoc.lowering.ascend.legalise.scalar_loops import Value
from ptoc.lowering.ascend.legalise.sequences.floats import BoundedSqrt
from ptoc.lowering.ascend.legalise.sequences.plain import PRECISE
from ptoc.lowering.ascend.legalise.site import Site
from ptoc.lowering.ascend.legalise.views import TileSlice

_OWN_OPS: dict[type[Function], type[pto.ElementwiseOp]] = {Cast: pto.TCvtOp, BoundedSqrt: pto.TSqrtOp}
_ATTRIBUTES: dict[Function, dict[str, Attribute]] = {
    **{function: {"cmpMode": pto.CmpModeAttr(mode)} for mode, function in pto.COMPARISONS.items()},
    **{
        plain: {"precisionType": PRECISION_ATTRS[PRECISION_FAMILIES[precise.name]](Precision.DEFAULT)}
        for plain, precise in PRECISE.items()
    },
    BoundedSqrt(): {"precisionType": PRECISION_ATTRS["sqrt"](Precision.HIGH)},
}


def instruction(site: Site, function: Function, inputs: Sequence[tuple[Value, Access]], dst: TileSlice) -> pto.TileOp:
    """Inserts the op for `function`, still without its scratch tile."""
    form = tuple(Access.PER_ROW if access is Access.ROW_BLOCK else access for _, access in inputs)
    kind = _OWN_OPS.get(type(function)) or pto.ptoas_op(PRECISE.get(function, function), form)
    assert kind is not None, "selection leaves only instructions"
    shape = None
    if kind in (pto.TCvtOp, pto.TMovOp) or (kind is pto.TCmpOp and site.chip.compares_in_one_shape):
        shapes = [
            view.shape for view, _ in (*inputs, (dst, None)) if isinstance(view, TileSlice) and view.element is not BOOL
        ]
        shape = min(rows for rows, _ in shapes), min(columns for _, columns in shapes)
        if dst.element is BOOL:
            shape = min(shape[0], dst.shape[0]), min(shape[1], dst.shape[1] // 8)
    operands = [site.handle(value, shape) if isinstance(value, TileSlice) else value for value, _ in inputs]
    result = site.handle(dst, shape)
    if isinstance(function, Cast):
        return site.builder.insert(pto.TCvtOp.of(function, operands[0], result))
    return site.builder.insert(kind(operands, result, _ATTRIBUTES.get(function, {})))


def give_scratch(site: Site, op: pto.TileOp) -> None:
    if (tile := scratch_for(op, site.chip)) is not None:
        op.set_scratch(scratch_tile(site, op, tile))


def scratch_tile(site: Site, user: pto.TileOp, tile: Tile) -> SSAValue:
    """A new tile of this type, made just before the op that needs it."""
    with site.builder.inside(InsertPoint.before(user)):
        return site.scratch(tile.element, tile.shape, tile.shape).root


def on_words(site: Site, function: Function, sources: Sequence[TileSlice], dst: TileSlice) -> None:
    """A bitwise function of any type. On masks, and on bytes for A2/A3, it writes rows in whole 16-bit words."""
    element = dst.element if dst.element.is_integer and site.chip.has(function, dst.element) else U16
    inputs = [(site.retyped(source, element), Access.ELEMENT) for source in sources]
    instruction(site, function, inputs, site.retyped(dst, element))


def copy(site: Site, source: TileSlice, dst: TileSlice) -> None:
    """Copies the valid region between aligned row-major views of one type. Only a mask is written beyond it."""
    chip, element = site.chip, dst.element
    if element.bits == 64:
        copy(site, site.retyped(source, I32), site.retyped(dst, I32))
    elif chip.has(Identity(), element) and dst.tolerates_writes_of():
        instruction(site, Identity(), [(source, Access.ELEMENT)], dst)
    elif element.bits != 8 or chip.has(BitOr(), element) or dst.tolerates_writes_of(2):
        on_words(site, BitOr(), [source, source], dst)
    else:
        # Only a conversion writes single bytes.
        wide = site.scratch_like(dst, F16)
        instruction(site, chip.casts(U8, F16)[0], [(site.retyped(source, U8), Access.ELEMENT)], wide)
        instruction(site, chip.casts(F16, U8)[0], [(wide, Access.ELEMENT)], site.retyped(dst, U8))
