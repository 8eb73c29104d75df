"""The pass that leaves only instructions."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property, partial, singledispatch
from typing import cast

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp, UnitAttr
from xdsl.ir import Block, Operation, Region
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.transforms.dead_code_elimination import is_trivially_dead

from ptoc.dialects import pto
from ptoc.dialects.building import Builder
from ptoc.dialects.elements.leeway import PRECISION_FAMILIES, Leeway
from ptoc.dialects.locations import error_at
from ptoc.dialects.pto import BLOCK_BYTES, PORTABLE, Access, Pipe, PipeAttr, Space, TileType, tile_of
from ptoc.dialects.pto.analysis.places import CHECK_BOUNDS, Places
from ptoc.dialects.pto.builder import TileBuilder
from ptoc.dialects.pto.chips import Chip
from ptoc.dialects.pto.chips.conditions import is_instruction, lacks_scratch
from ptoc.lowering.ascend.functions import TileFunctionPass, allocation_of
from ptoc.lowering.ascend.legalise import rearranging
from ptoc.lowering.ascend.legalise.arg_reductions import expand_arg_reduction
from ptoc.lowering.ascend.legalise.carried_views import expand_carried_views
from ptoc.lowering.ascend.legalise.cube import expand_cube_op, expand_push, has_short_stride
from ptoc.lowering.ascend.legalise.elementwise import expand_elementwise, expand_extract, expand_fill_pad
from ptoc.lowering.ascend.legalise.folding import RADICES
from ptoc.lowering.ascend.legalise.instructions import give_scratch
from ptoc.lowering.ascend.legalise.reductions import expand_reduction, fold_reduction
from ptoc.lowering.ascend.legalise.scratch_budget import ScratchBudget
from ptoc.lowering.ascend.legalise.site import Site, TileFacts
from ptoc.lowering.ascend.legalise.sorts import expand_sort
from ptoc.lowering.ascend.legalise.transfers import expand_store_scalar, expand_transfer, is_one_copy
from ptoc.lowering.ascend.legalise.views import is_multiple
from ptoc.lowering.ascend.lifetimes import Allocation, Lifetimes
from ptoc.lowering.ascend.sections import STANDS_FOR, enclosing_home_pipe, has_own_flags, scope_of
from ptoc.lowering.expansion import expand_irregular_ops

_ABOVE_UNBOUNDED_BYTES = 8 << 10
"""The scratch to count on beside a tile that could be anywhere."""
_LEAST_GENEROUS_BYTES = 8 << 10
"""With less scratch than this, narrow strips would cost more than double buffering gains."""


@dataclass(frozen=True)
class Legalise(TileFunctionPass):
    """Replaces each op by instructions that the chip has and that mean exactly the same.

    Scratch tiles get no address. An op whose scratch would not fit beside the live tiles works in strips.
    """

    name = "pto-legalise"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        super().apply(ctx, op)
        op.attributes.pop(PORTABLE, None)

    def apply_to(self, function: func.FuncOp, chip: Chip) -> None:
        expand_carried_views(function)
        _mark_bounds_to_check(function)
        _settle_precisions(function, chip)
        _FunctionLegaliser(function, chip).run()


@singledispatch
def legalise_op(op: pto.PipeOp, site: Site) -> None:
    """Builds instructions for an op that is not one. An irregular op with no entry has been expanded by now."""
    raise error_at(op, f"{site.chip.name} has no instruction for {op.name}")


legalise_op.register(pto.ElementwiseOp, expand_elementwise)
legalise_op.register(pto.ReductionOp, expand_reduction)
legalise_op.register(pto.ArgReductionOp, expand_arg_reduction)
legalise_op.register(pto.TExtractOp, expand_extract)
legalise_op.register(pto.TFillPadOp, expand_fill_pad)
legalise_op.register(pto.TCiOp, rearranging.expand_count)
legalise_op.register(pto.TCheckIndicesOp, rearranging.expand_check_indices)
legalise_op.register(pto.TGatherOp, rearranging.expand_gather)
legalise_op.register(pto.TGatherPatternOp, rearranging.expand_gather_pattern)
legalise_op.register(pto.TScatterOp, rearranging.expand_scatter)
legalise_op.register(pto.TScatterPatternOp, rearranging.expand_scatter_pattern)
legalise_op.register(pto.TTransOp, rearranging.expand_transpose)
legalise_op.register(pto.TransferOp, expand_transfer)
legalise_op.register(pto.CubeOp, expand_cube_op)
legalise_op.register(pto.PushOp, expand_push)
legalise_op.register(pto.StoreScalarOp, expand_store_scalar)


@singledispatch
def expand_for_chip(
    op: pto.IrregularOp, b: TileBuilder, chip: Chip, places: Places, free_bytes: Mapping[Operation, int]
) -> None:
    """Builds tile ops, which are legalised in turn, for an irregular op that has no entry in `legalise_op`."""
    op.expand(b)


expand_for_chip.register(pto.SortOp, expand_sort)


def _has_entry(op: pto.PipeOp) -> bool:
    return legalise_op.dispatch(type(op)) is not legalise_op.dispatch(object)


class _FunctionLegaliser:
    def __init__(self, function: func.FuncOp, chip: Chip) -> None:
        self._function, self._chip = function, chip
        self._has_own_flags = cache(has_own_flags)
        self._expand_irregular_ops()
        for op in function.walk():
            if isinstance(op, pto.TileOp) and not self._has_own_flags(scope_of(op)):
                _drop_scratch(op)
        self._handles = TileFacts(function)
        self._builder = Builder(InsertPoint.at_start(function.body.blocks[0]))
        self._lifetimes = self._lifetimes_of(self._handles.places)

    def _lifetimes_of(self, places: Places) -> Lifetimes:
        core = self._chip.vector_core  # only its tiles serve as scratch
        ceiling = core.memories[Space.VEC].budget - _ABOVE_UNBOUNDED_BYTES
        return Lifetimes(self._function, places, core, Space.VEC, ceiling)

    def run(self) -> None:
        for op in self._lifetimes.ops:
            if isinstance(op, pto.PipeOp):
                self._legalise(op)
        for op in reversed(list(self._function.body.walk())):
            # An unused read stays, so that the simulator still reports it if it races or is out of bounds.
            if not op.regions and not isinstance(op, pto.PipeOp) and is_trivially_dead(op):
                Rewriter.erase_op(op)

    def _expand_irregular_ops(self) -> None:
        """This comes before the analyses, since an expansion has tiles of its own and ops to legalise in turn."""
        places = Places()

        def is_kept(op: pto.IrregularOp) -> bool:
            return rearranging.suits_entry(op, places) if _has_entry(op) else is_instruction(op, self._chip, places)

        for op in list(self._function.walk()):
            if isinstance(op, pto.IrregularOp) and not is_kept(op) and self._is_under_user_flags(op):
                section = Builder.before(op).insert(pto.SectionVectorOp(Region(Block())))
                section.attributes[STANDS_FOR] = PipeAttr(op.pipe)
                op.detach()
                section.body.block.add_op(op)
        expand = partial(expand_for_chip, chip=self._chip, places=places, free_bytes=self._free_bytes_at_sorts(places))
        expand_irregular_ops(self._function, is_kept, expand)

    def _free_bytes_at_sorts(self, places: Places) -> Mapping[Operation, int]:
        if not (sorts := [op for op in self._function.walk() if isinstance(op, pto.SortOp)]):
            return {}
        budget = ScratchBudget(self._lifetimes_of(places), generous=False)
        return {op: budget.free_bytes(op) for op in sorts}

    def _is_under_user_flags(self, op: Operation) -> bool:
        """Whether a user's flags order `op`. Inside an expansion the compiler's do."""
        return self._has_own_flags(scope_of(op)) and enclosing_home_pipe(op) is None

    @cached_property
    def _budgets(self) -> list[ScratchBudget]:
        return [ScratchBudget(self._lifetimes, generous=generous) for generous in (True, False)]

    def _legalise(self, op: pto.PipeOp) -> None:
        if isinstance(op, pto.ReductionOp) and self._is_left_to_compiler(op) and self._fold(op):
            return
        if self._is_instruction(op):
            if not isinstance(op, pto.TileOp) or not lacks_scratch(op, self._chip):
                return
            section, scratch = self._attempt(op, None, partial(_keep, op))
            if not _has_entry(op) or self._budget(op).holds(op, scratch):
                return self._replace(op, section)
            Rewriter.erase_op(section, safe_erase=False)
        section, scratch = self._attempt(op, None)
        limit = max(
            (x.type.data.rows * x.type.data.cols for x in op.operands if isinstance(x.type, TileType)), default=0
        )
        while scratch and limit > BLOCK_BYTES and not (budget := self._budget(op)).holds(op, scratch):
            Rewriter.erase_op(section, safe_erase=False)
            if budget.free_bytes(op) < _LEAST_GENEROUS_BYTES and (freed := self._work_in_place(op)) is not None:
                budget.release(freed)
            else:
                # Scratch grows with the strip, so the share that fits is a good guess.
                limit = max(int(limit * min(max(budget.free_bytes(op) / sum(scratch), 1 / 64), 3 / 4)), BLOCK_BYTES)
            section, scratch = self._attempt(op, limit)
        self._replace(op, section)

    def _is_left_to_compiler(self, op: pto.ReductionOp) -> bool:
        """Whoever gives addresses or flags has chosen the instructions too."""
        tiles = (allocation_of(place.root) for place in self._handles.places.of(op.source))
        return all(tile is not None and tile.addr is None for tile in tiles) and not self._has_own_flags(scope_of(op))

    def _fold(self, op: pto.ReductionOp) -> bool:
        """Replaces `op` by a faster sequence, if there is one whose scratch fits."""
        for radix in RADICES:
            build = partial(fold_reduction, op, radix=radix, is_instruction=self._is_instruction(op))
            section, scratch = self._attempt(op, None, build)
            if scratch and self._budget(op).holds(op, scratch):
                self._replace(op, section)
                return True
            Rewriter.erase_op(section, safe_erase=False)
            if not scratch:
                break
        return False

    def _budget(self, op: Operation) -> ScratchBudget:
        generous, tight = self._budgets
        return generous if generous.free_bytes(op) >= _LEAST_GENEROUS_BYTES else tight

    def _work_in_place(self, op: pto.PipeOp) -> Allocation | None:
        """Makes a source that dies at `op` serve as its result, if one can, and gives the buffer that this saves."""
        if not isinstance(op, pto.ElementwiseOp) or not self._handles.is_private(op.dst) or op.writes_mask:
            return None
        now, result = self._lifetimes.time[op], cast(pto.AllocTileOp, op.dst.owner)
        if self._lifetimes.by_tile[result].live[0] != now or op.dst in op.reads() or result.parent is not op.parent:
            return None
        for source, access in op.inputs():
            if access is Access.ELEMENT and self._handles.is_private(source) and source.type == op.dst.type:
                tile = cast(pto.AllocTileOp, source.owner)
                if (buffer := self._lifetimes.by_tile[tile]).live[1] == now and [*tile.operands] == [*result.operands]:
                    op.dst.replace_all_uses_with(source)
                    return buffer
        return None

    def _is_instruction(self, op: pto.PipeOp) -> bool:
        """Whether `op` is right as it stands, for all values at run time, once it has its scratch tile."""
        handles = self._handles
        if isinstance(op, pto.IrregularOp) and _has_entry(op):
            return False  # its entry knows what values at run time ask for, such as a clamp of indices
        if isinstance(op, pto.ReductionOp) and 0 in handles.known_valid(op.dst):
            return False
        if isinstance(op, pto.ElementwiseOp) and _has_better_form(op, self._chip):
            return False
        if not is_instruction(op, self._chip, handles.places):
            return False
        if isinstance(op, pto.CubeTransferOp):
            return has_short_stride(op)
        if isinstance(op, pto.TransferOp):
            return is_one_copy(handles, op)
        if not isinstance(op, pto.TMovOp | pto.TColExpandOp):
            return True
        # PTO-ISA copies in whole blocks, and a tmov only where both tiles are valid.
        rows, columns = handles.known_valid(op.dst)
        if (
            rows is None
            or columns is None
            or (isinstance(op, pto.TMovOp) and handles.known_valid(op.ins[0]) != (rows, columns))
        ):
            return False
        return is_multiple(columns, tile_of(op.dst).element) or handles.is_private(op.dst)

    def _site(self, limit: int | None) -> Site:
        return Site(self._builder, self._chip, self._handles, limit)

    def _attempt(
        self, op: pto.PipeOp, limit: int | None, build: Callable[[Site], None] | None = None
    ) -> tuple[Operation, list[int]]:
        """Builds the replacement in a section before `op`. Gives that, and the sizes of its scratch tiles."""
        builder, site = self._builder, self._site(limit)
        builder.point, builder.location = InsertPoint.before(op), op.location
        section = builder.insert(pto.SectionVectorOp(Region(Block())))
        builder.point = InsertPoint.at_end(section.body.block)
        (build or partial(legalise_op, op))(site)
        return section, site.scratch_sizes

    def _replace(self, op: pto.PipeOp, section: Operation) -> None:
        block = section.regions[0].block
        if self._is_under_user_flags(op) and not _is_like(op.pipe, block):
            section.attributes[STANDS_FOR] = PipeAttr(op.pipe)
        else:
            Rewriter.inline_block(block, InsertPoint.before(section))
            Rewriter.erase_op(section)
        Rewriter.erase_op(op)


def _keep(op: pto.TileOp, site: Site) -> None:
    kept = op.clone()
    kept.location = op.location
    give_scratch(site, site.builder.insert(kept))


def _settle_precisions(function: func.FuncOp, chip: Chip) -> None:
    """A tile program gets the plain instructions unless it asks for others, as it does from PTOAS."""
    if not chip.flushes_subnormals or pto.has_mark(function, PORTABLE):
        return
    for op in (op for op in function.walk() if isinstance(op, pto.ElementwiseOp)):
        if op.function.name in PRECISION_FAMILIES and op.precision is None and op.element.is_float:
            op.allow(Leeway.INTRINSIC)


def _has_better_form(op: pto.ElementwiseOp, chip: Chip) -> bool:
    """Whether the instruction is less accurate than `op` has to be, or may be more."""
    return (op.function, op.element) in chip.inexact if op.leeway is None else op.leeway is not Leeway.INTRINSIC


def _mark_bounds_to_check(function: func.FuncOp) -> None:
    """Looks at the kernel's own subviews, before the legaliser adds any."""
    places = Places()
    for alias in (op.result for op in function.walk() if isinstance(op, pto.TileAliasOp)):
        for place in places.of(alias):
            tile = allocation_of(place.root)
            if tile is not None and tile.addr is None and not place.is_inside(*places.of(place.root)):
                tile.attributes[CHECK_BOUNDS] = UnitAttr()


def _drop_scratch(op: pto.TileOp) -> None:
    """A scratch tile without an address is often far larger than the chip needs, so the op gets a new one if any."""
    made = None if op.scratch is None else op.scratch.owner
    is_required = isinstance(op, pto.TRowExpandDivOp) and op.is_high_precision
    if isinstance(made, pto.AllocTileOp) and made.addr is None and not is_required:
        op.set_scratch(None)


def _is_like(pipe: Pipe, block: Block) -> bool:
    """Whether a user's flags for one op on `pipe` also cover what has replaced it."""
    ops = [op for op in block.walk() if isinstance(op, pto.PipeOp | pto.AllocTileOp)]
    return len(ops) <= 1 and all(isinstance(op, pto.PipeOp) and op.pipe is pipe and op.parent is block for op in ops)
