"""Expands the ops that compute or copy element by element."""

from collections.abc import Sequence
from dataclasses import replace

from xdsl.dialects import arith
from xdsl.dialects.builtin import FloatAttr, IndexType, UnrealizedConversionCastOp, f32, f64, i64
from xdsl.ir import Operation, SSAValue

from ptoc.dialects import pto
from ptoc.dialects.building import Builder, constant_of, folded
from ptoc.dialects.elements import Apply, Cast, Constant, ElementType, Expr, Operand, ordered
from ptoc.dialects.elements.types import BOOL
from ptoc.dialects.locations import error_at
from ptoc.dialects.pto import BLOCK_BYTES, Access, Pipe
from ptoc.dialects.pto.analysis.places import Overlap, overlap
from ptoc.lowering.ascend.legalise.evaluation import along_rows, evaluate
from ptoc.lowering.ascend.legalise.permutes import can_shift, shift
from ptoc.lowering.ascend.legalise.scalar_loops import Value, loop_over
from ptoc.lowering.ascend.legalise.sequences import relaxed
from ptoc.lowering.ascend.legalise.site import Site
from ptoc.lowering.ascend.legalise.strips import Strip, strip_shape, strips
from ptoc.lowering.ascend.legalise.views import TileSlice


def expand_elementwise(op: pto.ElementwiseOp, site: Site) -> None:
    dst, region = site.view(op.dst), site.view(op.region)
    if isinstance(op, pto.TMovOp):
        source = site.view(op.ins[0])
        rows, columns = map(site.builder.minimum, dst.valid, source.valid)
        dst = site.part(
            dst, (0, 0), (min(dst.bound[0], source.bound[0]), min(dst.bound[1], source.bound[1])), (rows, columns)
        )
    if op.element is BOOL:
        region = site.retyped(region, BOOL)
    if op.writes_mask:
        dst = site.part(site.retyped(dst, BOOL), (0, 0), region.bound, region.valid)
    masks = [value for value, access in op.inputs() if access is Access.MASK] + [op.dst] * op.writes_mask
    if masks and not isinstance(dst.valid[0], int):
        # A column is padded to whole blocks, so it may have room for more rows than its mask.
        rows = min(dst.bound[0], *(pto.tile_of(mask).rows for mask in masks))
        dst = site.part(dst, (0, 0), (rows, dst.bound[1]), dst.valid)
    inputs: list[tuple[Value, Access]] = []
    overlaps: list[Overlap] = []
    operands: list[Expr] = []
    for index, (value, access) in enumerate(op.inputs()):
        if access is Access.SCALAR:
            value, operand = _scalar(site.builder, op, value, index)
            inputs.append((value, access))
            overlaps.append(Overlap.NONE)
        else:
            view = site.retyped(site.view(value), BOOL) if access is Access.MASK else site.view(value)
            operand = Operand(index, view.element)
            inputs.append((view, access))
            found = _overlap(site, op.dst, value)
            in_step = access is (Access.MASK if op.writes_mask else Access.ELEMENT)
            in_step = in_step and view.is_row_major == dst.is_row_major
            overlaps.append(found if in_step or found is Overlap.NONE else Overlap.PARTIAL)
        operands.append(operand)
    expr = op.expression()
    expr = _substituted(relaxed(expr, op.leeway, site.chip) if isinstance(expr, Apply) else expr, operands)
    fill(site, expr, inputs, dst, overlaps, prefers_scalar=op.pipe is Pipe.S)


def expand_extract(op: pto.TExtractOp, site: Site) -> None:
    source, row, column = op.ins
    dst = site.view(op.dst)
    window = site.part(site.view(source), (folded(row), folded(column)), dst.bound, dst.valid)
    found = Overlap.NONE if _overlap(site, op.dst, source) is Overlap.NONE else Overlap.PARTIAL
    if found is Overlap.NONE and not dst.is_empty and can_shift(site, window, dst):
        shift(site, window, dst)
    else:
        fill(site, Operand(0, dst.element), [(window, Access.ELEMENT)], dst, [found])


def expand_fill_pad(op: pto.TFillPadOp, site: Site) -> None:
    build, source, dst = site.builder, site.view(op.ins[0]), site.view(op.dst)
    found = _overlap(site, op.dst, op.ins[0])
    is_in_place = found is Overlap.SAME and source.is_row_major == dst.is_row_major
    if not dst.is_row_major:
        source, dst = source.transposed, dst.transposed
    pad, (height, width) = Constant(pto.tile_of(op.dst).pad_value, dst.element), dst.shape
    dst = replace(dst, valid=dst.shape, owns_padding=False)
    rows, columns = (
        extent if most <= size else build.minimum(extent, size)
        for extent, most, size in zip(source.valid, source.bound, dst.shape, strict=True)
    )
    if found is Overlap.NONE:
        fill(site, pad, [], dst)
    if not is_in_place or site.handles.distance(op.dst, op.ins[0]) != 0:
        kept = site.part(dst, (0, 0), (min(height, source.bound[0]), min(width, source.bound[1])), (rows, columns))
        overlaps = [found if is_in_place or found is Overlap.NONE else Overlap.PARTIAL]
        fill(site, Operand(0, dst.element), [(source, Access.ELEMENT)], kept, overlaps)
    if found is Overlap.NONE:
        return
    # Vector ops start on a block, so the scalar pipe fills each row up to the next one.
    lanes = BLOCK_BYTES // dst.element.size
    boundary = build.mul(build.ceil_div(columns, lanes), lanes)
    ragged = site.part(dst, (0, columns), (height, lanes), (rows, build.sub(build.minimum(boundary, width), columns)))
    if not ragged.is_empty:
        loop_over(site, pad, [], ragged)
    rest = build.maximum(build.sub(width, boundary), 0)
    fill(site, pad, [], site.part(dst, (0, boundary), dst.shape, (rows, rest)))
    fill(site, pad, [], site.part(dst, (rows, 0), dst.shape, (build.sub(height, rows), width)))


def fill(
    site: Site,
    expr: Expr,
    inputs: Sequence[tuple[Value, Access]],
    dst: TileSlice,
    overlaps: Sequence[Overlap] = (),
    *,
    prefers_scalar: bool = False,
) -> None:
    """Like `evaluate`, but in strips if the site has a limit. `overlaps` tells how each input lies to `dst`."""
    if dst.is_empty:
        return
    inputs, dst = along_rows(inputs, dst)
    inputs, overlaps = list(inputs), list(overlaps or [Overlap.NONE] * len(inputs))
    has_masks = dst.element is BOOL or any(access is Access.MASK for _, access in inputs)
    shape, backwards = strip_shape(dst.bound, site.limit, has_masks=has_masks), None
    for index, (value, access) in enumerate(inputs):
        if shape != dst.bound and overlaps[index] > Overlap.SAME and isinstance(value, TileSlice):
            direction = _safe_direction(site, value, dst) if access in (Access.ELEMENT, Access.MASK) else None
            if direction is not None and backwards in (None, direction):
                backwards = direction
            else:
                inputs[index], overlaps[index] = (_saved(site, value, access, dst), access), Overlap.NONE
    with strips(site, dst, shape, backwards=bool(backwards)) as strip:
        parts = [(strip.of(site, x, access) if isinstance(x, TileSlice) else x, access) for x, access in inputs]
        worst = max(overlaps, default=Overlap.NONE)
        evaluate(site, expr, parts, strip.of(site, dst), worst, prefers_scalar=prefers_scalar)


def _safe_direction(site: Site, source: TileSlice, dst: TileSlice) -> bool | None:
    """Whether strips must go backwards so that none overwrites what a later one reads. None if neither way does."""
    if not (source.is_row_major and dst.is_row_major) or source.pitch is None or dst.pitch is None:
        return None
    starts: list[int] = []
    for view in (dst, source):
        row, column = map(constant_of, view.origin)
        if row is None or column is None:
            return None
        starts.append(row * (view.pitch or 0) + column * view.element.bits // 8)
    if (roots := site.handles.distance(dst.root, source.root)) is None:
        return None
    leads = roots + starts[0] - starts[1], dst.pitch - source.pitch, dst.element.bits - source.element.bits
    return False if max(leads) <= 0 else True if min(leads) >= 0 else None


def _saved(site: Site, view: TileSlice, access: Access, region: TileSlice) -> TileSlice:
    """A copy of all that `region` reads of an operand."""
    read = Strip((0, 0), region.bound, region.valid).of(site, view, access)
    is_turned = access is Access.PER_ROW or not read.is_row_major
    copy = site.scratch_like(read.transposed).transposed if is_turned else site.scratch_like(read)
    fill(site, Operand(0, read.element), [(read, Access.MASK if access is Access.MASK else Access.ELEMENT)], copy)
    return copy


def _overlap(site: Site, dst: SSAValue, source: SSAValue) -> Overlap:
    return overlap(site.handles.places.of(dst), site.handles.places.of(source))


def _scalar(build: Builder, op: pto.ElementwiseOp, value: SSAValue, index: int) -> tuple[SSAValue, Expr]:
    """A scalar operand in a type that `arith` computes in, and the expression that makes it an element."""
    element = ElementType.BOOL if index < op.function.conditions else op.element
    made: Operation | object = value.owner
    if value.type == f64:
        if isinstance(made, arith.ConstantOp) and isinstance(made.value, FloatAttr):
            return value, Cast(element)(Constant(made.value.value.data, ElementType.F32))
        value = build.insert(arith.TruncFOp(value, f32)).result
    elif isinstance(value.type, IndexType):
        known = constant_of(value)
        value = build.insert(arith.IndexCastOp(value, i64)).result if known is None else build.constant(known, i64)
    if (given := ElementType.find(value.type)) is None:
        raise error_at(op, f"unsupported scalar type {value.type} in '{op.name}'")
    if given.signless == element.signless:
        given = element
    literal = (
        made.value.value.data if isinstance(made, arith.ConstantOp) and isinstance(made.value, FloatAttr) else None
    )
    known = constant_of(value) if literal is None else literal
    if value.type != given.signless:
        value = build.insert(UnrealizedConversionCastOp.get([value], [given.signless])).results[0]
    operand = Operand(index, given) if known is None else Constant(known, given)
    return value, operand if given is element else Cast(element)(operand)


def _substituted(expr: Expr, operands: Sequence[Expr]) -> Expr:
    rebuilt: dict[Expr, Expr] = {}
    for node in ordered(expr):
        if isinstance(node, Apply):
            rebuilt[node] = Apply(node.function, [rebuilt[x] for x in node.operands])
        else:
            rebuilt[node] = operands[node.index] if isinstance(node, Operand) else node
    return rebuilt[expr]
