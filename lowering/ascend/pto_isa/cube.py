"""The cube's calls in PTO-ISA. Fitting has guarded those that may be empty."""

from collections.abc import Sequence
from contextlib import nullcontext, suppress
from functools import reduce
from typing import Final

from xdsl.ir import Operation, SSAValue

from ptoc.dialects import pto
from ptoc.dialects.building import constant_of
from ptoc.dialects.elements.types import F32, U64
from ptoc.dialects.pto import BLOCK_BYTES, Phase, Space, TileType, tile_of, view_of
from ptoc.dialects.pto.chips import chip_of
from ptoc.dialects.pto.cube_copies import element_of
from ptoc.dialects.pto.handles import ViewAxis, line_stride, window_axes
from ptoc.dialects.pto.hardware import BOX_ROWS, MAX_BOXING_STRIDE
from ptoc.dialects.pto.tables import OutOfBounds
from ptoc.errors import PtoError
from ptoc.lowering.ascend import cube_forms
from ptoc.lowering.ascend.cpp import Code, call, cast, infix, member
from ptoc.lowering.ascend.cpp.code import type_name
from ptoc.lowering.ascend.functions import cannot_emit
from ptoc.lowering.ascend.pto_isa import helpers, views
from ptoc.lowering.ascend.pto_isa.handles import HandlePrinter, Number
from ptoc.lowering.ascend.pto_isa.views import spelt

_MAX_GAP_BLOCKS: Final = 65535


def _require(
    p: HandlePrinter, op: Operation, found: Number, wanted: Number, what: str, *, unless_one: Number = 0
) -> None:
    """Refuses `op` if the two differ or, if only a run can tell, stops the kernel."""
    if found == wanted or unless_one == 1:
        return
    if isinstance(found, int) and isinstance(wanted, int) and isinstance(unless_one, int):
        raise cannot_emit(op, f"in PTO-ISA {what}")
    differs = infix(spelt(found), "!=", spelt(wanted))
    p.trap_if(differs if isinstance(unless_one, int) else infix(differs, "&&", infix(unless_one, ">", spelt(1))))


def _require_contiguous(
    p: HandlePrinter, op: Operation, axes: Sequence[ViewAxis[Code]], what: str, step: Number = 1
) -> None:
    for axis in reversed(axes):
        _require(p, op, axis.stride, step, what, unless_one=axis.size)
        step = views.multiply(step, axis.size)


def _add_call(p: HandlePrinter, name: str, template: Sequence[str], *arguments: Code | str | int) -> None:
    specialised = f"{name}<{', '.join(template)}>" if template else name
    p.text.add(f"{call(specialised, *arguments)};")


def print_matmul(op: pto.MatmulOp, p: HandlePrinter) -> None:
    if not op.IS_GEMV and not tile_of(op.left).is_boxed:
        raise cannot_emit(op, "in PTO-ISA only pto.tgemv takes a left tile of one plain row")
    name, dst = op.name.removeprefix("pto.").upper().replace(".", "_"), p.tile(op.dst)
    phase = [f"AccPhase::{op.phase.title()}"] * (op.phase is not Phase.NONE)
    _add_call(p, name, phase, *[dst] * (1 + op.ACCUMULATES), *map(p.tile, op.ins[op.ACCUMULATES :]))


def print_cube_transfer(op: pto.CubeTransferOp, p: HandlePrinter) -> None:
    cube_forms.check_transfer(op)
    tile, axes, code = tile_of(op.tile), p.view(op.window).axes, p.tile(op.tile)
    rows, columns = window_axes(axes, tile, is_boxed=op.has_boxed_window)
    element = type_name(element_of(op.dst) if tile.space is Space.ACC else tile.element)
    shape: list[Number] = [
        found if known is None else known for known, found in zip(tile.valid, p.valid_shape(op.tile), strict=True)
    ]
    if op.copies_whole_window:  # some versions of the library go by the valid shape
        shape = [reduce(views.multiply, (axis.size for axis in each)) for each in (rows, columns)]
        code = code if tuple(shape) == tile.valid else p.handle_like(op.tile, code.type, shape)
    if op.has_boxed_window:
        window = _boxed_window(p, op, element, shape)
    else:
        by_rows = op.goes_by_rows(rows[-1], columns[0])
        stride = line_stride(axes, tile.replace(layout=pto.Layout.ROW_MAJOR), views.unless_one)
        stride = stride if by_rows else columns[0].stride
        if not tile.is_boxed:
            _require_whole_blocks(p, op, shape[:: 1 if by_rows else -1], stride)
        elif op.IS_LOAD and not _is_short(stride):  # a single line may have any stride, but the copy's is in range
            lines = shape[not by_rows]
            stride = 1 if lines == 1 else stride if isinstance(lines, int) else views.unless_one(lines, stride, 1)
        window = p.plane(op.window, element, shape, stride, by_rows)
    if op.IS_LOAD:
        return _print_load(p, code, window, shape if op.copies_whole_window else ())
    name, types, words = _quantising(p, "TSTORE", op)
    is_flagged = isinstance(op, pto.CubeStoreOp) and op.phase is not Phase.NONE
    if is_flagged and types:
        raise cannot_emit(op, "in PTO-ISA a store with a scaling tile has no stPhase")
    phase = [f"STPhase::{op.phase.title()}"] if is_flagged else []
    modes = [f"AtomicType::Atomic{'Add' if op.is_atomic else 'None'}", *["ReluPreMode::NormalRelu"] * op.has_relu]
    template = [code.type, window.type, *types, *modes] if op.is_atomic or op.has_relu else []
    _add_call(p, name, [*phase, *template], window, code, *words)


def _print_load(p: HandlePrinter, tile: Code, window: Code, sizes: Sequence[Number]) -> None:
    tests = [infix(spelt(size), ">", spelt(0)) for size in sizes if not isinstance(size, int) or size <= 0]
    with p.braces(f"if ({' && '.join(map(str, tests))})") if tests else nullcontext():
        _add_call(p, "TLOAD", [], tile, window)


def _require_whole_blocks(p: HandlePrinter, op: pto.CubeTransferOp, shape: Sequence[Number], stride: Number) -> None:
    """But for a load of one line, the library copies a plain `mat` tile in blocks, with short gaps."""
    tile, (lines, length) = tile_of(op.tile), shape
    if op.IS_LOAD and tile.shape[not tile.is_row_major] == 1:
        return
    lanes, what = BLOCK_BYTES // tile.element.size, f"the lines of this copy are multiples of {BLOCK_BYTES} bytes"
    _require(p, op, _remainder(length, lanes), 0, what)
    _require(p, op, _remainder(stride, lanes), 0, f"{what} apart", unless_one=lines)
    most = _MAX_GAP_BLOCKS * lanes
    is_far = int(stride > most) if isinstance(stride, int) else infix(stride, ">", spelt(most))
    _require(p, op, is_far, 0, f"the lines of this copy are at most {most} elements apart", unless_one=lines)


def _boxed_window(p: HandlePrinter, op: pto.CubeTransferOp, element: str, shape: Sequence[Number]) -> Code:
    tile, view = tile_of(op.tile), p.view(op.window)
    width = cube_forms.box_columns(op, view_of(op.window), tile)
    wanted = max(BOX_ROWS, BLOCK_BYTES // element_of(op.dst).size) if tile.space is Space.ACC else tile.box_shape[1]
    _require(p, op, width, wanted, f"the boxes of this nz window have {wanted} columns")
    batch, across, down, *box = view.axes
    # The store from acc takes no strides.
    dense = view.axes if tile.space is Space.ACC else (down, *box)
    _require_contiguous(p, op, dense, "the boxes of this nz window follow each other")
    for extent, along in zip(shape, ((down, box[0]), (batch, across, box[1])), strict=True):
        _require(p, op, extent, reduce(views.multiply, (axis.size for axis in along)), "an nz window is copied whole")
    varying = "DYNAMIC, DYNAMIC, DYNAMIC"
    axes = f"Shape<{varying}, {BOX_ROWS}, {width}>, pto::Stride<{varying}, {width}, 1>"
    type = f"GlobalTensor<{element}, {axes}, Layout::NZ>"
    sizes, strides = (", ".join(map(str, each)) for each in zip(batch, across, down, strict=True))
    alias, name = p.names.claim("BoxedWindow"), p.names.claim(op.window.name_hint or "window")
    p.text.add(f"using {alias} = {type};")
    p.text.add(f"{alias} {name}(reinterpret_cast<__gm__ {element}*>({view.offset}), {{{sizes}}}, {{{strides}}});")
    return Code(name, alias)


def _quantising(p: HandlePrinter, name: str, op: pto.CubeCopyOp) -> tuple[str, list[str], list[Code]]:
    """The name of the call, and what the quantisation adds to its template arguments and to its arguments."""
    if (words := op.quantisation) is None:
        return name, [], []
    if not isinstance(words.type, TileType):
        return name, [], [cast(p.code(words), type_name(U64))]
    return f"{name}_FP", [p.tile(words).type], [p.tile(words)]


def print_cube_move(op: pto.CubeMoveOp, p: HandlePrinter) -> None:
    with suppress(*[PtoError] * (op in p.unread)):
        _print_move(p, op)


def _print_move(p: HandlePrinter, op: pto.CubeMoveOp) -> None:
    source, dst = p.tile(op.source), p.tile(op.dst)
    stored = [_stored_shape(p, value, op) for value in (op.source, op.dst)]
    name = op.name.removeprefix("pto.").upper()
    offsets: Sequence[Number] = [*map(p.code, op.offsets)]
    if op.route == (Space.ACC, Space.VEC) and not offsets:
        if not tile_of(op.dst).is_boxed and not _suits_tmov(p, op):
            name, offsets, dst = (
                "TEXTRACT",
                [0, 0],
                p.handle_like(op.dst, dst.type, p.valid_shape(op.source)),
            )
    elif not offsets and op.route == (Space.VEC, Space.MAT) and tile_of(op.dst).valid != tile_of(op.dst).shape:
        name, offsets = "TINSERT", [0, 0]  # TMOV would take dst's valid rows for its pitch
    elif not offsets and stored[0] != stored[1]:  # TMOV wants one shape, and a subview has its parent's pitch
        name, offsets = "TEXTRACT" if op.fills_dst else "TINSERT", [0, 0]
    if op.fills_dst:
        _check_move_from_mat(p, op, stored)
        if tile_of(op.dst).space in (Space.BIAS, Space.SCALING):
            name, offsets = "TMOV", []
    elif op.route[0] is Space.ACC:
        _check_move_from_acc(p, op, name)
    else:
        _check_move_from_vec(op, name)
    name, types, words = _quantising(p, name, op)
    modes = ["ReluPreMode::NormalRelu"] * op.has_relu
    if op.acc_to_vec_mode is not None:
        name, modes = name.removesuffix("_FP"), [f"AccToVecMode::{_camel(op.acc_to_vec_mode.data)}", *modes]
    _add_call(p, name, [dst.type, source.type, *types, *modes] if modes else [], dst, source, *words, *offsets)


def _suits_tmov(p: HandlePrinter, op: pto.CubeMoveOp) -> bool:
    """On the way to `vec`, TMOV takes every accumulator for compact, and does not round its rows up to blocks."""
    source, width = tile_of(op.source), cube_forms.columns_from_acc(tile_of(op.dst))
    is_dense = source.compact == 1 or (source.valid_rows or 0) > p.pitch_of(op.source, op) - BOX_ROWS
    return is_dense and source.valid_cols is not None and source.valid_cols % width == 0


def _stored_shape(p: HandlePrinter, value: SSAValue, user: Operation) -> tuple[int, int]:
    tile, pitch = tile_of(value), p.pitch_of(value, user)
    return tile.shape if not tile.is_boxed else (tile.rows, pitch) if tile.is_row_major else (pitch, tile.cols)


def _check_move_from_mat(p: HandlePrinter, op: pto.CubeMoveOp, stored: Sequence[tuple[int, int]]) -> None:
    source, dst, chip = tile_of(op.source), tile_of(op.dst), chip_of(pto.arch_of(op))
    cube_forms.check_move_from_mat(op, p.pitch_of(op.source, op))
    if stored[1] != dst.shape and dst.compact != 1:
        raise cannot_emit(op, f"in PTO-ISA it would overwrite the rest of the {dst.space} tile around this subview")
    if not dst.is_boxed:
        unit = {Space.BIAS: cube_forms.BIAS_BYTES, Space.SCALING: 128}.get(dst.space, BOX_ROWS * BLOCK_BYTES)
        is_whole = source.shape == dst.shape and not any(constant_of(offset) != 0 for offset in op.offsets)
        if source.rows != 1 or any(tile.cols * source.element.size % unit for tile in (source, dst)):
            raise cannot_emit(op, f"in PTO-ISA both tiles have to be one row of a multiple of {unit} bytes")
        if dst.space is not Space.LEFT and not is_whole:
            raise cannot_emit(op, f"in PTO-ISA only a whole tile moves to {dst.space}")
        return
    for rows, cols in stored:
        if rows % (side := cube_forms.square_side(op)) or cols % side:
            raise cube_forms.does_not_fit_squares(op, source.replace(rows=rows, cols=cols))
    packs_pairs = dst.element is F32 and dst.compact == 1 and source.box is not dst.box and chip.transposes_squares
    if packs_pairs and dst.space is Space.LEFT and (dst.valid_cols is None or -dst.valid_cols % BOX_ROWS >= 8):
        # The library then rounds k up to 16, and the product learns of that only through this handle.
        if not any(isinstance(use.operation, pto.MatmulOp) for use in op.dst.uses):
            raise cannot_emit(op, "in PTO-ISA a compact left tile of transposed f32 goes straight into its product")
        p.text.add(f"{member(p.tile(op.dst), '.SetKAligned(true)')};")


def _check_move_from_acc(p: HandlePrinter, op: pto.CubeMoveOp, name: str) -> None:
    cube_forms.check_copy_from_acc(op)
    source, pitch = tile_of(op.source), p.pitch_of(op.source, op)
    rows = p.valid_shape(op.source)[0] if source.valid_rows is None else source.valid_rows
    columns = p.valid_shape(op.source)[1] if source.valid_cols is None else source.valid_cols
    for axis, step, what in cube_forms.halving_rules(op):
        region = tile_of(op.region).valid[axis]
        _require(p, op, _remainder(p.valid_shape(op.region)[axis] if region is None else region, step), 0, what)
    if name == "TINSERT":
        _require(p, op, rows, pitch, "an insert copies every row of the accumulator, valid or not")
        width = cube_forms.columns_from_acc(tile_of(op.dst))
        _require(p, op, _remainder(columns, width), 0, cube_forms.INSERTS_WHOLE_BOXES.format(width))
    elif name == "TEXTRACT" and op.route[1] is Space.VEC and tile_of(op.dst).is_boxed:
        raise cannot_emit(op, "in PTO-ISA an extract from acc to vec needs a row-major tile")
    elif source.compact == 1 and pitch > BOX_ROWS and (op.route[1] is Space.MAT or tile_of(op.dst).is_boxed):
        short = pitch - BOX_ROWS
        is_short = int(rows <= short) if isinstance(rows, int) else infix(rows, "<=", spelt(short))
        _require(p, op, is_short, 0, "a move ignores that an accumulator is compact")


def print_fill(op: pto.MatFillOp, p: HandlePrinter) -> None:
    tile, dst = tile_of(op.dst), p.tile(op.dst)
    if _stored_shape(p, op.dst, op) != tile.shape:
        raise cannot_emit(op, "in PTO-ISA it would overwrite the rest of the mat tile around this subview")
    if isinstance(op, pto.MatExpandOp):
        return _add_call(p, "TEXPANDS", [], dst, p.scalars.converted(op.ins[0], tile.element))
    _add_call(p, "TFILLPAD", [], dst, dst)


def print_mat_gather(op: pto.MatGatherOp, p: HandlePrinter) -> None:
    if p.has_stores:  # the schedule orders only MTE2, and the scalar pipe takes part
        p.helpers |= {helpers.FENCE, helpers.INVALIDATE}
        p.text.add("Fence();")
        p.text.add("InvalidateCache(nullptr, true);")
    tile, (table, *others) = tile_of(op.dst), op.ins
    if _stored_shape(p, op.dst, op) != tile.shape:
        raise cannot_emit(op, "in PTO-ISA it would overwrite the rest of the mat tile around this subview")
    *leading, last = p.view(table).axes
    long = [axis for axis in leading if axis.size != 1] or [ViewAxis(1, last.size)]
    _require_contiguous(p, op, [last] if op.moves_rows else [*long, last], "its table is contiguous")
    _require_contiguous(p, op, long, "the rows of its table are evenly spaced", long[-1].stride)
    count, element = reduce(views.multiply, (axis.size for axis in long)), type_name(tile.element)
    windows = [p.plane(table, element, (count, last.size), long[-1].stride, True)]
    valid = p.valid_shape(op.dst)
    shapes = [(1, valid[0])] if op.moves_rows else [valid, tile.shape]
    for window, shape, type in zip(others, shapes, ("int32_t", element), strict=False):
        _require_contiguous(p, op, p.view(window).axes, "its indices and its scratch window are contiguous")
        windows.append(p.plane(window, type, shape, shape[1], True))
    mode = OutOfBounds.ZERO if op.out_of_bounds is OutOfBounds.ERROR else op.out_of_bounds
    template = [f"Coalesce::{'Row' if op.moves_rows else 'Elem'}", f"GatherOOB::{mode.title()}"]
    _add_call(p, "MGATHER", template, p.tile(op.dst), *windows)


def _check_move_from_vec(op: pto.CubeMoveOp, name: str) -> None:
    """The library changes a layout only in A5's TMOV from plain rows to NZ. Its other moves copy bytes as they lie."""
    source, dst, chip = tile_of(op.source), tile_of(op.dst), chip_of(pto.arch_of(op))
    is_boxing = name == "TMOV" and dst.space is Space.VEC and source.is_row_major and dst.is_nz
    is_alike = (source.layout, source.box_shape) == (dst.layout, dst.box_shape) and (
        name != "TMOV" or dst.space is Space.MAT
    )
    if not (is_alike or (is_boxing and chip.cube_calls.has_second_versions)):
        raise cannot_emit(op, f"PTO-ISA has no {name} between these layouts on {chip.name}")


def _is_short(stride: Number) -> bool:
    return isinstance(stride, int) and 0 < stride <= MAX_BOXING_STRIDE


def _remainder(number: Number, step: int) -> Number:
    return number % step if isinstance(number, int) else infix(number, "%", spelt(step), number.type)


def _camel(name: str) -> str:
    return name.title().replace("_", "")
