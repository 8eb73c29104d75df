"""Turns a selected expression into ops, keeping its intermediate values in as few scratch tiles as it can."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from xdsl.ir import SSAValue
from xdsl.rewriter import InsertPoint

from ptoc.dialects import pto
from ptoc.dialects.elements import Apply, Constant, ElementType, Expr, Operand, ordered
from ptoc.dialects.elements import primitives as p
from ptoc.dialects.elements.arithmetic import Identity
from ptoc.dialects.elements.types import BOOL, I16, I32, U16
from ptoc.dialects.pto import BLOCK_BYTES, Access
from ptoc.dialects.pto.analysis.places import Overlap
from ptoc.dialects.pto.chips.conditions import scratch_for
from ptoc.lowering.ascend.legalise.instructions import copy, instruction, on_words, scratch_tile
from ptoc.lowering.ascend.legalise.scalar_loops import Value, loop_over
from ptoc.lowering.ascend.legalise.selection import ON_WORDS, Selection, Spread
from ptoc.lowering.ascend.legalise.site import Site
from ptoc.lowering.ascend.legalise.steps import Step, steps_of, stored, works_in_place
from ptoc.lowering.ascend.legalise.views import Indices, Shape, TileSlice, padded
from ptoc.lowering.scalars import emit_expression


class Emission:
    """One evaluation of a selection into `dst`. Tile operands are aligned rows: a column is given transposed."""

    def __init__(self, site: Site, selection: Selection, operands: Sequence[Value], dst: TileSlice) -> None:
        self._site, self._selection, self._operands, self._dst = site, selection, operands, dst
        self._views: dict[Expr, TileSlice] = {}
        self._scalars: dict[Expr, SSAValue] = {}
        self._free: list[TileSlice] = []

    def run(self, overlap: Overlap) -> None:
        """`overlap` is the worst between the destination and an operand."""
        root, dst, steps = self._selection.root, self._dst, steps_of(self._selection)
        is_direct = bool(steps) and self._can_write_dst(steps[-1], overlap)
        if is_direct and overlap is Overlap.NONE and works_in_place(steps[-1]) and dst.element is not BOOL:
            self._free.append(dst)
        uses = Counter(stored(x) for step in steps for x in step.inputs)
        for step in steps:
            uses.subtract(stored(x) for x in step.inputs)
            dying = [x for x in dict.fromkeys(map(stored, step.inputs)) if not uses[x] and x in self._views]
            if is_direct and step is steps[-1]:
                result = self._site.retyped(dst, step.node.type)
            else:
                result = self._result_view(step, dying)
            self._emit(step, result)
            self._views[step.node] = result
            self._free += [self._views[x] for x in dying if self._views[x].root is not result.root]
        if not is_direct:
            self._copy_out(self._view(root), overlap if not steps else Overlap.NONE)

    def _copy_out(self, result: TileSlice, overlap: Overlap) -> None:
        if overlap is not Overlap.NONE:
            staged = self._site.scratch_like(result)
            copy(self._site, result, staged)
            result = staged
        copy(self._site, result, self._dst)

    def _can_write_dst(self, step: Step, overlap: Overlap) -> bool:
        if not self._dst.tolerates_writes_of(self._granule(step)) and self._dst.element is not BOOL:
            return False
        if self._mask_width(step) > self._dst.shape[1]:
            return False
        reads_operand = any(isinstance(stored(x), Operand) and not self._is_scalar(x) for x in step.inputs)
        return overlap is Overlap.NONE or not reads_operand or (overlap is Overlap.SAME and works_in_place(step))

    def _granule(self, step: Step) -> int:
        """The unit in which the step writes a row."""
        node = step.node
        if step.body is None and isinstance(node.function, Spread):
            access = self._selection.access(node, node.operands[0])
            return {Access.PER_COLUMN: BLOCK_BYTES, Access.ROW_BLOCK: 2}.get(access, 1)
        on_bytes = self._site.chip.has(p.BitOr(), node.type)
        return 2 if step.body is None and node.function in ON_WORDS and not on_bytes else 1

    def _mask_width(self, step: Step) -> int:
        """How many bits wide the step's result has to be, if it is the mask of a chip that wants a byte for each."""
        node = step.node
        compares_tiles = step.body is None and node.function.is_predicate and not self._is_scalar(node.operands[1])
        return 8 * self._dst.bound[1] if compares_tiles and self._site.chip.compares_in_one_shape else 0

    def _result_view(self, step: Step, dying: Sequence[Expr]) -> TileSlice:
        node, site = step.node, self._site
        extent, granule = self._selection.extent(node), self._granule(step)
        if works_in_place(step):
            for source in dying:
                view = self._views[source]
                is_alike = source.type.bits == node.type.bits and self._selection.extent(source) is extent
                if is_alike and (node.type is BOOL or view.tolerates_writes_of(granule)):
                    return site.retyped(view, node.type)
        bound, valid = self._region(extent)
        width = padded(max(bound[1], self._mask_width(step)), node.type)
        for position, free in enumerate(self._free):
            if (view := self._reused(free, node.type, (bound[0], width), valid, granule)) is not None:
                del self._free[position]
                return view
        return site.scratch(node.type, bound, valid, width=width)

    def _reused(
        self, free: TileSlice, element: ElementType, shape: Shape, valid: Indices, granule: int
    ) -> TileSlice | None:
        dst = self._dst
        if free.root is dst.root:
            fits = element.bits == dst.element.bits and valid == dst.valid and dst.tolerates_writes_of(granule)
            return self._site.retyped(dst, element) if fits else None
        pitch = shape[1] * element.bits // 8
        if pto.tile_of(free.root).bytes not in (shape[0] * pitch, 2 * shape[0] * pitch):
            return None
        return replace(free, element=element, pitch=pitch, shape=shape, valid=valid)

    def _region(self, extent: Access) -> tuple[Shape, Indices]:
        (most_rows, most_columns), (rows, columns) = self._dst.bound, self._dst.valid
        match extent:
            case Access.ELEMENT:
                return (most_rows, most_columns), (rows, columns)
            case Access.PER_COLUMN:
                return (1, most_columns), (1, columns)
            case Access.PER_ROW:
                return (1, most_rows), (1, rows)
            case _:
                return (1, 1), (1, 1)

    def _emit(self, step: Step, result: TileSlice) -> None:
        node, site = step.node, self._site
        inputs = [self._input(node, x) for x in step.inputs]
        if step.body is not None:
            if node.type is BOOL:
                self._fill_mask(site.builder.constant(0, U16.signless), result)
            loop_over(site, step.body, inputs, result)
        elif isinstance(node.function, Spread):
            self._spread(node.operands[0], inputs[0], result)
        elif node.function in ON_WORDS:
            on_words(site, ON_WORDS[node.function], [self._view(x) for x in node.operands], result)
        else:
            op = instruction(site, node.function, inputs, result)
            if (needed := scratch_for(op, site.chip)) is not None:
                op.set_scratch(self._shared_scratch(op, needed))

    def _shared_scratch(self, op: pto.TileOp, needed: pto.Tile) -> SSAValue:
        for free in self._free:
            if free.root is not self._dst.root and pto.tile_of(free.root).bytes == needed.bytes:
                view = replace(free, element=needed.element, pitch=needed.bytes, shape=needed.shape, valid=needed.shape)
                with self._site.builder.inside(InsertPoint.before(op)):
                    return self._site.handle(view)
        tile = scratch_tile(self._site, op, needed)
        self._free.append(self._site.view(tile))
        return tile

    def _spread(self, x: Expr, source: tuple[Value, Access], result: TileSlice) -> None:
        site, (value, access) = self._site, source
        if x.type is BOOL:
            self._fill_mask(self._scalar(p.where(x, Constant(-1, U16), 0)), result)
        elif access is Access.ROW_BLOCK:
            # No instruction repeats a block along a row, but adding it to zero as integers keeps its bits.
            assert isinstance(value, TileSlice)
            element = I16 if x.type.bits <= 16 else I32
            words = site.retyped(result, element)
            instruction(site, Identity(), [(site.builder.constant(0, element.signless), Access.SCALAR)], words)
            instruction(site, p.Add(), [(words, Access.ELEMENT), (site.retyped(value, element), access)], words)
        else:
            instruction(site, Identity(), [source], result)

    def _fill_mask(self, word: SSAValue, mask: TileSlice) -> None:
        instruction(self._site, Identity(), [(word, Access.SCALAR)], self._site.retyped(mask, U16))

    def _input(self, node: Apply, x: Expr) -> tuple[Value, Access]:
        if self._is_scalar(x):
            return self._scalar(x), Access.SCALAR
        access = Access.MASK if x.type is BOOL else self._selection.access(node, x)
        return self._view(x).transposed if access is Access.PER_ROW else self._view(x), access

    def _is_scalar(self, x: Expr) -> bool:
        return self._selection.extent(x) is Access.SCALAR

    def _view(self, x: Expr) -> TileSlice:
        source = stored(x)
        view = self._operands[source.index] if isinstance(source, Operand) else self._views[source]
        assert isinstance(view, TileSlice)
        return self._site.retyped(view, x.type)

    def _scalar(self, x: Expr) -> SSAValue:
        for node in ordered(x, known=self._scalars):
            if isinstance(node, Operand):
                value = self._operands[node.index]
                assert isinstance(value, SSAValue)
            elif isinstance(node, Apply):
                alone = Apply(
                    node.function,
                    [y if isinstance(y, Constant) else Operand(i, y.type) for i, y in enumerate(node.operands)],
                )
                value = emit_expression(self._site.builder, alone, [self._scalars[y] for y in node.operands])
            else:
                value = emit_expression(self._site.builder, node, ())
            self._scalars[node] = value
        return self._scalars[x]
