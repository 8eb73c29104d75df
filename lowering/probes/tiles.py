"""Probes and captures in tile functions."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import singledispatch

from xdsl.dialects import arith, func
from xdsl.dialects.builtin import AnyFloat, IndexType, IntegerAttr, ModuleOp, i64
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import InsertPoint

from ptoc.dialects import pto
from ptoc.dialects.building import Index
from ptoc.dialects.elements import ElementType
from ptoc.dialects.elements.leeway import PRECISION_FAMILIES, Leeway
from ptoc.dialects.printouts import PROBE
from ptoc.dialects.pto import Access, TileType, tile_of
from ptoc.dialects.pto.builder import TileBuilder
from ptoc.dialects.pto.handles import is_handle
from ptoc.lowering.probes.sites import Kind, Operand, Site, Slots, iteration_numbers, slot_number


def find_sites(module: ModuleOp) -> list[Site]:
    return [site for op in module.walk() for site in _sites_of(op)]


def _site(op: Operation, kind: Kind, result: SSAValue | None, *operands: Operand, **details: object) -> Site:
    values = dict.fromkeys(operand.value for operand in operands)
    numbers, tiles = (tuple(x for x in values if is_handle(x) is wanted) for wanted in (False, True))
    return Site(op, op.name, kind, result, operands, numbers=numbers, before=tiles, **details)  # pyright: ignore[reportArgumentType]


@singledispatch
def _sites_of(op: Operation) -> Iterator[Site]:
    is_arithmetic = op.dialect_name() in ("arith", "math") and bool(op.operands) and len(op.results) == 1
    if is_arithmetic and isinstance(op.results[0].type, AnyFloat):
        yield _site(op, Kind.MAP, op.results[0], *map(Operand, op.operands))


@_sites_of.register
def _other(op: pto.TileOp) -> Iterator[Site]:
    for tile in op.writes():
        if isinstance(tile.type, TileType) and tile is not op.scratch:
            yield _site(op, Kind.MOVE, tile if tile.type.data.space in (pto.Space.VEC, pto.Space.ACC) else None)


@_sites_of.register
def _transfer(op: pto.TransferOp | pto.CubeTransferOp) -> Iterator[Site]:
    """A load shows its window too, which says where in the caller's array an element was."""
    if op.IS_LOAD and tile_of(op.tile).is_plain_vector:
        yield _site(op, Kind.MOVE, op.tile, Operand(op.window))
    elif not op.IS_LOAD and (op.is_atomic or pto.view_of(op.window).element is not tile_of(op.tile).element):
        yield _site(op, Kind.MOVE if op.is_atomic else Kind.MAP, op.window, Operand(op.tile))


@_sites_of.register
def _elementwise(op: pto.ElementwiseOp) -> Iterator[Site]:
    is_plain = op.function.name in PRECISION_FAMILIES and not op.is_high_precision
    operands = (Operand(value, access=access) for value, access in op.inputs() if access is not Access.MASK)
    if not op.writes_mask:
        leeway = op.leeway or (Leeway.INTRINSIC if is_plain else None)
        yield _site(op, Kind.MAP, op.dst, *operands, function=op.function, leeway=leeway)


@_sites_of.register
def _irregular_arithmetic(op: pto.PartialOp | pto.TDequantOp) -> Iterator[Site]:
    pairs = zip(op.ins, op.form, strict=True)
    yield _site(op, Kind.MAP, op.dst, *(Operand(x, access=role) for x, role in pairs if role is not Access.SCRATCH))


@_sites_of.register
def _reduction(op: pto.ReductionOp) -> Iterator[Site]:
    yield _site(op, Kind.REDUCTION, op.dst, Operand(op.source, (op.axis,)), function=op.function)


@_sites_of.register
def _scan(op: pto.ScanOp) -> Iterator[Site]:
    yield _site(op, Kind.SCAN, op.dst, *(Operand(tile, (op.AXIS,)) for tile in op.ins), function=op.FUNCTION)


@_sites_of.register
def _product(op: pto.MatmulOp) -> Iterator[Site]:
    bias = [] if op.bias is None else [Operand(op.bias, access=Access.PER_COLUMN)]
    starts = [*map(Operand, op.ins[: op.ACCUMULATES]), *bias]
    yield _site(op, Kind.PRODUCT, op.dst, Operand(op.left, (1,)), Operand(op.right, (0,)), *starts)


def add_probes(sites: Sequence[Site], ops: Mapping[Operation, Operation], copies: Mapping[SSAValue, SSAValue]) -> None:
    for number, site in enumerate(sites):
        op, mark = ops[site.op], {PROBE: IntegerAttr(number, i64)}
        b = TileBuilder(InsertPoint.before(op), op.location)
        _show(b, [*map(b.index, _counters(b, op)), *(copies[each] for each in site.numbers)]).with_attributes(mark)
        for tile in site.before:
            b.insert(pto.TPrintOp(copies[tile]).with_attributes(mark))
        if site.result is not None:
            b.point, result = InsertPoint.after(op), copies[site.result]
            (b.insert(pto.TPrintOp(result)) if is_handle(result) else _show(b, [result])).with_attributes(mark)


def capture_of(site: Site) -> ElementType | None:
    """The type in which its result is captured, if it can be."""
    return tile_of(site.result).element if site.result is not None and isinstance(site.result.type, TileType) else None


def capture_shape(site: Site, largest: tuple[int, ...]) -> tuple[int, ...]:
    """The lines of the whole tile, and their length."""
    assert site.result is not None
    return tile_of(site.result).shape[:: -1 if is_by_columns(site) else 1]


def is_by_columns(site: Site) -> bool:
    tile = site.result.type.data if site.result is not None and isinstance(site.result.type, TileType) else None
    return tile is not None and not tile.is_row_major and not tile.is_boxed


def add_captures(
    module: ModuleOp,
    slots: Mapping[Site, Slots],
    lengths: Mapping[ElementType, int],
    ops: Mapping[Operation, Operation],
    copies: Mapping[SSAValue, SSAValue],
) -> None:
    """Each function gains a pointer for each of `lengths`, and passes them on. All pipes wait around a capture."""
    functions = {op.sym_name.data: op for op in module.walk() if isinstance(op, func.FuncOp) and not op.is_declaration}
    pointers: dict[Operation, Mapping[ElementType, SSAValue]] = {}
    for function in functions.values():
        block = function.body.block
        own = {element: block.insert_arg(pto.PtrType(element), len(block.args)) for element in lengths}
        function.update_function_type()
        for op in function.walk():
            pointers[op] = own
            if isinstance(op, func.CallOp) and op.callee.string_value() in functions:
                op.operands = [*op.operands, *own.values()]
    for site, (element, start, counts, shape) in slots.items():
        assert site.result is not None
        op, tile = ops[site.op], copies[site.result]
        b = TileBuilder(InsertPoint.after(op), op.location)
        offset = b.add(start, b.mul(slot_number(b, _counters(b, op), counts), math.prod(shape)))
        strides = (1, shape[1]) if is_by_columns(site) else (shape[1], 1)
        view = b.view(b.moved(pointers[op][element], offset), tile_of(tile).shape, strides)
        b.insert(pto.BarrierOp(pto.Pipe.ALL))
        b.store(tile, view, (0, 0))
        b.insert(pto.BarrierOp(pto.Pipe.ALL))


def _counters(b: TileBuilder, op: Operation) -> list[Index]:
    """The block and the vector core come first."""
    core = b.insert(arith.IndexCastOp(b.insert(pto.GetSubblockIdxOp()), IndexType())).result
    return [b.block_index(), core, *iteration_numbers(b, op)]


def _show(b: TileBuilder, numbers: Sequence[SSAValue]) -> pto.PrintOp:
    return b.insert(pto.PrintOp("".join("%f" if isinstance(x.type, AnyFloat) else "%d" for x in numbers), numbers))
