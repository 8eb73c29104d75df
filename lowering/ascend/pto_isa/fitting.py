"""Gives each instruction operands in the form that the PTO-ISA library takes for granted."""

from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import singledispatchmethod

from xdsl.context import Context
from xdsl.dialects import arith
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from ptoc.dialects import pto
from ptoc.dialects.building import Builder, Index, constant_of
from ptoc.dialects.elements import ElementType
from ptoc.dialects.elements.reductions import identity_of
from ptoc.dialects.locations import error_at
from ptoc.dialects.pto import BLOCK_BYTES, Access, Pipe, TileType, arch_of, tile_of
from ptoc.dialects.pto.analysis.ranges import INT32, Range, Ranges
from ptoc.dialects.pto.builder import TileBuilder
from ptoc.dialects.pto.chips import chip_of
from ptoc.lowering.ascend.functions import check_emittable
from ptoc.lowering.ascend.to_ascendc.flow import TileFlow

KNOWN_RANGES: Mapping[type[Operation], Range] = {pto.GetValidShapeOp: Range(0, INT32.high)}

_LAST_EVENT = len(pto.Event) - 1
_Extents = tuple[Index, Index]


@dataclass(frozen=True)
class FitToIsa(ModulePass):
    """Skips empty regions, and gives the operands of an instruction one valid shape and, where it needs it, one type.

    The library tells a broadcast's operands apart by their valid shapes, steps through some operands with another's
    pitch, and on A2 and A3 copies whole blocks. None of that is part of what the ops mean.
    """

    name = "pto-fit-to-isa"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        ops, ranges = list(op.walk()), Ranges(KNOWN_RANGES)
        check_emittable(ops)
        for each in ops:
            ranges.visit(each)
        if any(isinstance(each, pto.TRowExpandOp | pto.TSelSOp | pto.ReductionOp | pto.ArgReductionOp) for each in ops):
            _vacate_first_event(ops, ranges)
        fitting = Fitting(TileFlow(op), ranges)
        for each in ops:
            if isinstance(each, pto.PtoOp):
                fitting.fit(each)


def _vacate_first_event(ops: Sequence[Operation], ranges: Ranges) -> None:
    """Some instructions use event 0 between the vector and scalar pipes, whether or not it is pending."""
    flags = [op for op in ops if isinstance(op, pto.FlagOp) and {op.source, op.target} == {Pipe.V, Pipe.S}]
    events = [ranges.of(flag.event) for flag in flags]
    if not any(event.low <= 0 for event in events) or any(event.high >= _LAST_EVENT for event in events):
        return
    for flag in flags:
        b = Builder.before(flag)
        if isinstance(event := b.add(flag.event, 1), int):
            b.insert((pto.SetFlagOp if flag.IS_SET else pto.WaitFlagOp)(flag.source, flag.target, event))
        else:
            b.insert((pto.SetFlagDynOp if flag.IS_SET else pto.WaitFlagDynOp)(flag.source, flag.target, event))
        Rewriter.erase_op(flag)


class Fitting:
    """Visits ops in program order."""

    def __init__(self, flow: TileFlow, ranges: Ranges) -> None:
        self._flow, self._ranges = flow, ranges
        self._given: dict[SSAValue, _Extents] = {}
        self._asked: dict[SSAValue, Sequence[SSAValue]] = {}
        """The valid shapes that have been read back for the op at hand."""

    @singledispatchmethod
    def fit(self, op: pto.PtoOp) -> None:
        if isinstance(op, pto.TileOp):  # other ops have no operands to fit
            raise error_at(op, f"{op.name} has no counterpart in PTO-ISA")

    @fit.register
    def _make_tile(self, op: pto.TileHandleOp) -> None:
        self._given[op.result] = op.valid_shape

    @fit.register
    def _set_valid_shape(self, op: pto.SetValidShapeOp) -> None:
        self._given[op.tile] = op.valid_shape

    @fit.register
    def _fit_transfer(self, op: pto.TransferOp) -> None:
        with self._replacing(op, op.tile) as (b, region), b.when(self._is_filled(b, region)):
            b.insert(op.clone())

    @fit.register
    def _fit_matmul(self, op: pto.MatmulOp) -> None:
        with self._replacing(op, op.left) as (b, left):
            m, k, n = op.sizes(left, self._valid(b, op.right))
            with b.when(b.both(self._is_filled(b, (m, k)), self._is_filled(b, (n, 1)))):
                b.insert(op.clone())

    @fit.register
    def _fit_cube_transfer(self, op: pto.CubeTransferOp) -> None:
        with self._replacing(op, op.tile) as (b, region):
            is_filled = True if op.copies_whole_window else self._is_filled(b, region)  # the printer has the window
            with b.when(is_filled):
                b.insert(op.clone())

    @fit.register
    def _fit_cube_move(self, op: pto.CubeMoveOp) -> None:
        is_whole = op.fills_dst and tile_of(op.dst).compact != 1 and tile_of(op.dst).is_boxed
        with self._replacing(op, op.region) as (b, region), b.when(is_whole or self._is_filled(b, region)):
            b.insert(op.clone())

    @fit.register
    def _fit_whole_mat(self, op: pto.MatFillOp | pto.MatGatherOp) -> None:
        """These take any valid shape."""

    @fit.register
    def _fit_elementwise(self, op: pto.ElementwiseOp) -> None:
        with self._replacing(op, op.region) as (b, region), b.when(self._is_filled(b, region)):
            self._elementwise(b, op, region)

    @fit.register
    def _fit_column_expand(self, op: pto.TColExpandOp) -> None:
        with self._replacing(op, op.region) as (b, region), b.when(self._is_filled(b, region)):
            self._in_whole_blocks(b, op, region, lambda: self._elementwise(b, op, region))

    @fit.register
    def _fit_reduction(self, op: pto.ReductionOp) -> None:
        def rebuild() -> None:
            dst = self._part(b, op.dst, (region[0], 1) if op.axis == 1 else (1, region[1]))
            b.insert(type(op)(op.ins, dst, op.attributes))

        with self._replacing(op, op.source) as (b, region):
            self._fill_if_nothing_to_reduce(b, op, region)
            with b.when(self._is_filled(b, region)):
                if op.axis == 1:
                    rebuild()
                else:
                    self._in_whole_blocks(b, op, region, rebuild)

    @fit.register
    def _fit_ordering(self, op: pto.OrderingOp) -> None:
        """Legalisation has given the operands their shapes."""
        with self._replacing(op, op.dst) as (b, region), b.when(self._is_filled(b, region)):
            b.insert(op.clone())

    @fit.register
    def _fit_whole(self, op: pto.TTransOp) -> None:
        """Its tiles are wholly valid."""

    @fit.register
    def _fit_unless_empty(self, op: pto.TCiOp | pto.TGatherPatternOp) -> None:
        with self._replacing(op, op.dst) as (b, region), b.when(self._is_filled(b, region)):
            b.insert(op.clone())

    @fit.register
    def _fit_gather(self, op: pto.TGatherOp) -> None:
        """The library steps through the scratch tile with the pitch of the destination."""
        source, *in_step = op.operands

        def issue(row: Index | None) -> None:
            *ins, dst = (self._part(b, tile, region if row is None else (1, region[1]), row) for tile in in_step)
            b.insert(pto.TGatherOp([source, *ins], dst))

        with self._replacing(op, op.dst) as (b, region), b.when(self._is_filled(b, region)):
            if tile_of(op.dst).rows == 1 or len({self._flow.pitch(tile) for tile in in_step[1:]}) == 1:
                issue(None)
            else:
                with b.loop(0, region[0]) as row:
                    issue(row)

    @fit.register
    def _fit_scatter(self, op: pto.TScatterOp) -> None:
        """A3's TSCATTER is this loop after a second clearing, and A5's takes duplicates in any order."""
        source, indices = op.ins
        with self._replacing(op, source) as (b, region), b.when(self._is_filled(b, region)):
            tiles = TileBuilder(b.point, b.location)
            with tiles.positions(*region) as position:
                tiles.insert(pto.TSetValOp(tiles.get_index(indices, *position), tiles.get(source, *position), op.dst))

    @contextmanager
    def _replacing(self, op: pto.TileOp, tile: SSAValue) -> Generator[tuple[Builder, _Extents]]:
        """Gives a builder before `op` and the valid shape of `tile`, and then erases `op`."""
        b = Builder.before(op)
        self._asked.clear()
        yield b, self._valid(b, tile)
        Rewriter.erase_op(op)

    def _in_whole_blocks(self, b: Builder, op: pto.TileOp, region: _Extents, rebuild: Callable[[], None]) -> None:
        """For an instruction that may copy whole blocks inside. It is only used where the rows end on a block."""
        if not chip_of(arch_of(op)).isa_copies_whole_blocks:
            return rebuild()
        tail = b.rem(region[1], BLOCK_BYTES // tile_of(op.dst).element.size)
        is_whole, is_ragged = b.compare("eq", tail, 0), b.compare("ne", tail, 0)
        if is_whole is not False:
            with b.when(is_whole):
                rebuild()
        if is_ragged is not False:
            with b.when(is_ragged):
                self._row_by_row(b, op, region)

    def _row_by_row(self, b: Builder, op: pto.TileOp, region: _Extents) -> None:
        """Does the same work with instructions that write no more than the valid region."""
        (rows, cols), source = region, op.ins[0]
        size = 1, min(tile_of(source).cols, tile_of(op.dst).cols)

        def line(value: SSAValue, row: Index) -> SSAValue:
            return self._part(b, value, (1, cols), row, size)

        if not isinstance(op, pto.ReductionOp):
            with b.loop(0, rows) as row:
                self._copy_exactly(b, line(op.dst, row), line(source, 0))
            return
        self._copy_exactly(b, results := line(op.dst, 0), line(source, 0))
        combine = pto.ptoas_op(op.function, (Access.ELEMENT, Access.ELEMENT))
        assert combine is not None
        with b.loop(1, rows) as row:
            b.insert(pto.BarrierOp(Pipe.V))
            b.insert(combine([results, line(source, row)], results))

    def _copy_exactly(self, b: Builder, dst: SSAValue, source: SSAValue) -> None:
        bits = ElementType.integer(tile_of(dst).element.bits)
        dst, source = (self._as_integers(b, tile, bits) for tile in (dst, source))
        b.insert(pto.TAddSOp([source, b.constant(0, bits.signless)], dst))

    def _fill_if_nothing_to_reduce(self, b: Builder, op: pto.ReductionOp, region: _Extents) -> None:
        kept, count, tile = region[1 - op.axis], region[op.axis], tile_of(op.dst)
        if self._ranges.of(count).low > 0:
            return
        identity = b.constant(identity_of(op.function, tile.element), tile.element.signless)
        step = 1 if op.axis == 0 or not tile.is_row_major else self._flow.pitch(op.dst) or tile.pitch
        with b.when(b.compare("sle", count, 0)):
            _hand_over(b, Pipe.V, Pipe.S)
            with b.loop(0, kept) as position:
                b.insert(pto.TSetValOp(b.index(b.mul(position, step)), identity, op.dst))
            _hand_over(b, Pipe.S, Pipe.V)

    def _elementwise(self, b: Builder, op: pto.ElementwiseOp, region: _Extents) -> None:
        roles = [Access.MASK if op.writes_mask else Access.ELEMENT, *(access for _, access in op.inputs())]
        operands = [op.dst, *(value for value, _ in op.inputs())]
        full = [value for value, role in zip(operands, roles, strict=True) if role is Access.ELEMENT]
        by_row = Access.PER_ROW in roles or Access.ROW_BLOCK in roles
        size = min(tile_of(value).rows for value in full), min(tile_of(value).cols for value in full)

        def issue(row: Index | None) -> None:
            rows, cols = (region[0] if row is None else 1), region[1]
            common = None if by_row or isinstance(op, pto.TCvtOp) else size if row is None else (1, size[1])

            def operand(value: SSAValue, role: Access) -> SSAValue:
                match role:
                    case Access.SCALAR:
                        return value
                    case Access.ELEMENT:
                        return self._part(b, value, (rows, cols), row, common)
                    case Access.PER_COLUMN:
                        return self._part(b, value, (1, cols))
                    case Access.PER_ROW:
                        return self._part(b, value, (rows, 1))
                    case _:
                        return self._part(b, value, (rows, self._valid(b, value)[1]), row)

            dst, *sources = map(operand, operands, roles)
            self._instruction(b, op, dst, sources, cols)

        has_one_pitch = len({self._flow.pitch(value) for value in full}) == 1
        if (has_one_pitch and not _flushes(op)) or by_row or size[0] == 1 or isinstance(op, pto.TCvtOp):
            issue(None)
        else:
            with b.loop(0, region[0]) as row:
                row.name_hint = "row"
                issue(row)

    def _instruction(
        self, b: Builder, op: pto.ElementwiseOp, dst: SSAValue, sources: Sequence[SSAValue], cols: Index
    ) -> None:
        chip, element = chip_of(arch_of(op)), op.element
        ends_within_block = not isinstance(cols, int) or cols * element.size % BLOCK_BYTES
        if isinstance(op, pto.TMovOp) and ends_within_block and chip.isa_copies_whole_blocks:
            self._copy_exactly(b, dst, sources[0])
            return
        if isinstance(op, pto.TSelSOp) and chip.isa_selects_on_scalar_pipe:
            _hand_over(b, Pipe.V, Pipe.S)
        rebuilt = b.insert((pto.TColExpandDivOp if _flushes(op) else type(op))(sources, dst, op.attributes))
        if op.scratch is not None and isinstance(op, pto.TSelOp | pto.TSelSOp):
            rebuilt.set_scratch(op.scratch)

    def _as_integers(self, b: Builder, value: SSAValue, bits: ElementType) -> SSAValue:
        tile, valid = tile_of(value), self._valid(b, value)
        if tile.element is bits:
            return value
        result = b.insert(pto.BitcastOp(value, tile.replace(element=bits).type))
        result.result.name_hint = f"{value.name_hint or 'tile'}_bits"
        self.fit(result)
        return self._part(b, result.result, valid)

    def _part(
        self,
        b: Builder,
        value: SSAValue,
        valid: _Extents,
        row: Index | None = None,
        size: tuple[int, int] | None = None,
    ) -> SSAValue:
        """`value`, or its one `row`, with this valid shape and, if one is given, this size."""
        tile = tile_of(value)
        rows, cols = size or (tile.rows if row is None else 1, tile.cols)
        if row is None and (rows, cols) == tile.shape and valid == self._valid(b, value):
            return value
        # A user's operand may be smaller than the region. The op then reads whatever lies past it.
        valid = _at_most(valid[0], rows), _at_most(valid[1], cols)
        type = TileType(
            tile.replace(rows=rows, cols=cols, valid_rows=constant_of(valid[0]), valid_cols=constant_of(valid[1]))
        )
        part = b.insert(
            pto.SubviewOp(value, b.index(0 if row is None else row), b.index(0), type, [*map(b.index, valid)])
        )
        part.result.name_hint = f"{value.name_hint or 'tile'}_{'part' if row is None else 'row'}"
        self.fit(part)
        return part.result

    def _valid(self, b: Builder, value: SSAValue) -> _Extents:
        if value in self._given and not self._flow.is_mutable(value):
            return self._given[value]
        rows, cols = tile_of(value).valid
        if rows is not None and cols is not None:
            return rows, cols
        if value not in self._asked:
            self._asked[value] = b.insert(pto.GetValidShapeOp(value)).results
            for extent, name in zip(self._asked[value], ("rows", "cols"), strict=True):
                extent.name_hint = name
        asked = self._asked[value]
        return asked[0] if rows is None else rows, asked[1] if cols is None else cols

    def _is_filled(self, b: Builder, region: _Extents) -> bool | SSAValue:
        if any(self._ranges.of(extent).high <= 0 for extent in region):
            return False
        tests = [b.truth(b.compare("sgt", n, 0)) for n in dict.fromkeys(region) if self._ranges.of(n).low <= 0]
        return True if not tests else tests[0] if len(tests) == 1 else b.insert(arith.AndIOp(tests[0], tests[1])).result


def _flushes(op: pto.ElementwiseOp) -> bool:
    """Even A5's precise TDIV flushes subnormal f32s to zero. TCOLEXPANDDIV does not, and on one row is the same."""
    is_precise = isinstance(op, pto.TDivOp) and op.leeway is None
    return is_precise and op.element is ElementType.F32 and chip_of(arch_of(op)).flushes_subnormals


def _at_most(extent: Index, most: int) -> Index:
    return min(extent, most) if isinstance(extent, int) else extent


def _hand_over(b: Builder, source: Pipe, target: Pipe) -> None:
    """As the library does within an instruction, with the same id."""
    b.insert(pto.SetFlagOp(source, target, 0))
    b.insert(pto.WaitFlagOp(source, target, 0))
