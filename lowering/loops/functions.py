"""Rebuilds one tile function: its scalar code and control flow as they are, and its tile ops as runs of statements."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, singledispatchmethod
from typing import TYPE_CHECKING, ClassVar

from xdsl.dialects import arith, func, scf
from xdsl.dialects.builtin import FloatAttr, IndexType, IntegerAttr, StringAttr, UnrealizedConversionCastOp, i32, i64
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from ptoc.dialects import pto
from ptoc.dialects.building import constant_of
from ptoc.dialects.checks import ASSERTION_ATTRIBUTE, INDEX_ATTRIBUTE
from ptoc.dialects.elements import ElementType
from ptoc.dialects.locations import error_at
from ptoc.dialects.pto.analysis.flow import HandleFlow
from ptoc.dialects.pto.handles import is_handle
from ptoc.errors import Note
from ptoc.lowering.loops.arg_reductions import ArgReductionLoops
from ptoc.lowering.loops.checks import Checker
from ptoc.lowering.loops.cube import CubeLoops
from ptoc.lowering.loops.grids import GridLoops
from ptoc.lowering.loops.indexing import IndexedLoops, has_flat_table, in_storage_order
from ptoc.lowering.loops.memory import AliasSet, ByteSpan, Extent, Index, Shape, StridedAccess
from ptoc.lowering.loops.nests import ElementAccessor
from ptoc.lowering.loops.numbering import NumberingBuilder, is_arithmetic
from ptoc.lowering.loops.scans import ScanLoops
from ptoc.lowering.loops.sorts import SortLoops
from ptoc.lowering.loops.statements import Run, Statement
from ptoc.lowering.loops.storage import Storage
from ptoc.lowering.loops.tile_ops import SINGLE, StatementReader
from ptoc.lowering.loops.tiles import TileMemory
from ptoc.lowering.loops.values import Values

if TYPE_CHECKING:
    from ptoc.lowering.loops.output import PrintCalls

_FOLDED_INDEX_OPS: dict[type[Operation], Callable[[NumberingBuilder, Index, Index], Index]] = {
    arith.AddiOp: NumberingBuilder.add,
    arith.SubiOp: NumberingBuilder.sub,
    arith.MuliOp: NumberingBuilder.mul,
    arith.DivSIOp: NumberingBuilder.div,
    arith.RemSIOp: NumberingBuilder.rem,
    arith.MinSIOp: NumberingBuilder.minimum,
    arith.MaxSIOp: NumberingBuilder.maximum,
}


class FunctionConverter:
    """Fills `entry`. The loops of each of `runs` remain to be written, in place of its marker op."""

    STORAGE: ClassVar = Storage

    def __init__(self, function: func.FuncOp, messages: list[Note], checks: bool, in_order: bool = True) -> None:
        self._function = function
        self.entry = Block([prologue := scf.YieldOp()])
        self._prologue = prologue
        self.builder = b = NumberingBuilder(self.entry, function.location)
        self._storage = self.STORAGE(b, prologue, function)
        self.memory = ElementAccessor(b, self._storage)
        self._flow = HandleFlow(function)
        self._checker = Checker(b, messages, checks)
        self._tiles = TileMemory(b, self._checker, self._storage, self._flow)
        self._values = Values(b, self._checker, self._tiles, self._flow)
        is_generated = pto.has_mark(function, pto.PORTABLE)
        self._reader = StatementReader(b, self._checker, self._tiles, self._values, is_generated)
        self._indexed = IndexedLoops(b, self._checker, self.memory, in_order)
        self._scans, self._sorts = ScanLoops(b, self.memory, in_order), SortLoops(b, self.memory, in_order)
        self._searches = ArgReductionLoops(b, self.memory, in_order)
        self._grids = GridLoops(b, self._checker, self.memory, in_order)
        self._cube = CubeLoops(self._grids, self._values, self._reader, self._indexed)
        self.runs: dict[Run, Operation | None] = {}
        self._run = Run(None)
        self._written: set[AliasSet] = set()
        self._block_index: Index = 0
        self._block_count: Index = 1

    def convert(self, same_views: Sequence[tuple[int, int]]) -> None:
        """`same_views` are the pairs of pointers that a call may give one array; it gives others distinct ones."""
        b, function = self.builder, self._function
        for argument, space in zip(function.args, self._spaces(same_views), strict=True):
            self._values.add_parameter(argument, self.entry, space)
        block, blocks = (self.entry.insert_arg(IndexType(), len(self.entry.args)) for _ in range(2))
        block.name_hint, blocks.name_hint = "block_idx", "block_num"

        def kernel(index: SSAValue, _carried: Iterator[SSAValue]) -> list[SSAValue]:
            self._block_index, self._block_count = index, blocks
            return self._convert_body()

        if self._runs_all_blocks():
            # Block 0 does the work of all, in order, so that plain additions are atomic and sums are repeatable.
            count = b.index(b.select(b.compare("eq", block, 0), blocks, 0))
            results = self._loop(b.index(0), count, b.index(1), [], kernel, is_tile_loop=False)
        else:
            results = kernel(block, iter(()))
        status = self._checker.status
        code = b.constant(status, i32) if isinstance(status, int) else b.insert(arith.IndexCastOp(status, i32)).result
        b.insert(func.ReturnOp(code, *results))
        b.forget()

    def finish(self) -> None:
        self._tiles.finish()
        self._storage.finish()
        Rewriter.erase_op(self._prologue)

    def _runs_all_blocks(self) -> bool:
        return has_atomics(self._function.walk()) and not self._function.function_type.outputs.data

    def _convert_body(self) -> list[SSAValue]:
        returned = self._convert_block(self._function.body.block)
        return [self._values.scalar(value) for value in returned if not is_handle(value)]

    def _spaces(self, same_views: Sequence[tuple[int, int]]) -> list[AliasSet]:
        arguments, memory = self._function.args, self._flow.memory
        in_step = bool(same_views) and all(len(self._flow.roots(a)) == 1 for a in arguments if is_handle(a))
        spaces = {memory[argument]: AliasSet(in_step) for argument in arguments}
        if not all(isinstance(a.type, pto.PtrType) for a in arguments if is_handle(a)):
            return [AliasSet()] * len(arguments)  # the tiles and views of a device function may overlap in any way
        chosen = [spaces[memory[argument]] for argument in arguments]
        for first, second in same_views:
            joined = chosen[second]
            chosen = [chosen[first] if space is joined else space for space in chosen]
        return chosen

    def _convert_block(self, block: Block) -> Sequence[SSAValue]:
        """Converts all but the terminator, and returns that op's old operands."""
        b, location = self.builder, self.builder.location
        *ops, terminator = block.ops
        for op in ops:
            b.location = op.location
            self._before(op)
            self.convert_op(op)
        self._end_run()
        b.location = location
        return terminator.operands

    def _before(self, op: Operation) -> None:
        """For a subclass to add checks."""

    def _end_run(self) -> None:
        b, run = self.builder, self._run
        self.runs[run] = None
        if run.statements:
            with b.when(self._checker.is_sound):
                self.runs[run] = b.insert(scf.YieldOp())
        self._run, self._written = Run(run.loop), set()
        self._tiles.forget_shapes()
        self._reader.forget_masks()

    @classmethod
    def has_entry(cls, op: Operation) -> bool:
        if isinstance(op, pto.TableOp):
            return has_flat_table(op)
        dispatch = vars(cls)["convert_op"].dispatcher.dispatch
        return dispatch(type(op)) is not dispatch(object)

    @singledispatchmethod
    def convert_op(self, op: Operation) -> None:
        """Copies scalar code. An irregular op with no entry has been expanded by now."""
        if isinstance(op, arith.ConstantOp) and isinstance(op.value, IntegerAttr | FloatAttr):
            return  # built where it is first used
        b, values = self.builder, self._values
        if type(op) in _FOLDED_INDEX_OPS and isinstance(op.results[0].type, IndexType):
            values.set_index(op.results[0], _FOLDED_INDEX_OPS[type(op)](b, *map(values.index, op.operands)))
            return
        if isinstance(name := op.attributes.get(INDEX_ATTRIBUTE), StringAttr) and isinstance(op, arith.CmpiOp):
            holds = self._checker.require_index(values.index(op.lhs), values.index(op.rhs), op, name.data)
            values.scalars[op.result] = b.truth(holds)
            return
        if isinstance(message := op.attributes.get(ASSERTION_ATTRIBUTE), StringAttr) and isinstance(op, arith.CmpiOp):
            holds = b.compare("ne", values.index(op.lhs), values.index(op.rhs))
            self._checker.require_that(holds, op, message.data)
            values.scalars[op.result] = b.truth(holds)
            return
        for inner in op.walk():
            if isinstance(inner, pto.PtoOp | func.CallOp) or any(map(is_handle, (*inner.operands, *inner.results))):
                hint = "; run pto-inline-calls first" * isinstance(inner, func.CallOp | pto.SectionVectorOp)
                raise error_at(op, f"cannot lower '{op.name}' in a tile function to loops{hint}")
        if not is_arithmetic(op):
            self._end_run()
        outside = {v: values.scalar(v) for inner in op.walk() for v in inner.operands if not op.is_ancestor(v.owner)}
        values.scalars.update(zip(op.results, b.insert(op.clone(outside)).results, strict=True))

    @convert_op.register
    def _same_bits(self, op: UnrealizedConversionCastOp) -> None:
        """Between integers that differ only in signedness, which the loops do not have."""
        source, *others = (ElementType.find(value.type) for value in (*op.inputs, *op.outputs))
        if source is None or len(op.inputs) != 1 or [each and each.signless for each in others] != [source.signless]:
            raise error_at(op, f"'{op.name}' can only change the signedness of an integer")
        self._values.scalars[op.outputs[0]] = self._values.scalar(op.inputs[0])

    @convert_op.register
    def _handle(self, op: pto.AnyHandleOp) -> None:
        self._values.convert(op)

    @convert_op.register
    def _sync(self, op: pto.SyncOp) -> None:
        """The loops run in program order."""

    @convert_op.register
    def _block_query(self, op: pto.GetBlockIdxOp | pto.GetBlockNumOp) -> None:
        index = self._block_index if isinstance(op, pto.GetBlockIdxOp) else self._block_count
        self._values.scalars[op.result] = self.builder.insert(arith.IndexCastOp(self.builder.index(index), i64)).result

    @convert_op.register
    def _subblock_query(self, op: pto.SubblockQueryOp) -> None:
        b, answer = self.builder, self._subblock_answer(op)
        self._values.scalars[op.result] = (
            b.constant(answer, i64) if isinstance(answer, int) else b.insert(arith.IndexCastOp(answer, i64)).result
        )

    def _subblock_answer(self, op: pto.SubblockQueryOp) -> Index:
        return op.VALUE

    @convert_op.register
    def _declaration(self, op: pto.BufferOp | pto.InitializePipeOp | pto.SetFftsOp) -> None:
        """`rings_of` says all that the loops need."""

    @convert_op.register
    def _cross_core(self, op: pto.QueueOp | pto.SignalOp | pto.SyncAllOp) -> None:
        self._between_cores(op)

    def _between_cores(self, op: Operation) -> None:
        raise error_at(op, f"'{op.name}' needs a kernel with no results, in the form that pto-form-groups gives")

    @convert_op.register
    def _elementwise(self, op: pto.ElementwiseOp) -> None:
        self._append(self._reader.elementwise(op))

    @convert_op.register
    def _reduction(self, op: pto.ReductionOp) -> None:
        self._append(self._reader.reduction(op))

    @convert_op.register
    def _transfer(self, op: pto.TransferOp) -> None:
        self._append(self._reader.transfer(op))

    @convert_op.register
    def _extract(self, op: pto.TExtractOp) -> None:
        self._append(self._reader.extract(op))

    @convert_op.register
    def _fill_pad(self, op: pto.TFillPadOp) -> None:
        self._append(self._reader.fill_pad(op))

    @convert_op.register
    def _count(self, op: pto.TCiOp) -> None:
        self._append(self._reader.count(op))

    @convert_op.register
    def _transpose(self, op: pto.TTransOp) -> None:
        self._append(self._reader.transpose(op))

    @convert_op.register
    def _gather_pattern(self, op: pto.TGatherPatternOp) -> None:
        self._append(self._reader.gather_pattern(op))

    @convert_op.register
    def _scatter_pattern(self, op: pto.TScatterPatternOp) -> None:
        self._append(self._reader.scatter_pattern(op))

    @convert_op.register
    def _check_indices(self, op: pto.TCheckIndicesOp) -> None:
        shape, indices = self._reader.valid_shape(op.dst, op), self._values.tile(op.ins[0]).access
        self._end_run_before(op, (indices, shape))
        self._indexed.require_below(op, indices, shape, self._values.index(op.ins[1]))
        self._append([self._reader.cast(op, shape, indices, self._values.tile(op.dst).access)])

    @convert_op.register
    def _gather(self, op: pto.TGatherOp) -> None:
        source, indices, target = (self._values.tile(tile) for tile in (*op.sources, op.dst))
        shape = self._reader.valid_shape(op.dst, op)
        self._end_run_before(op, (source.access, _whole(source.type)), (indices.access, shape))
        self._checker.require_inside(target.access, shape, op)
        self._indexed.require_elements(op, indices.access, shape, source)
        self._indexed.gather(in_storage_order(source), indices.access, shape, target.access)

    @convert_op.register
    def _scatter(self, op: pto.TScatterOp) -> None:
        source, indices, target = (self._values.tile(tile) for tile in op.operands)
        shape = self._reader.valid_shape(op.ins[0], op)
        self._append([self._reader.clear(op, _whole(target.type), target.access)])
        self._end_run_before(op, (source.access, shape), (indices.access, shape))
        self._indexed.require_elements(op, indices.access, shape, target)
        self._indexed.scatter(source.access, indices.access, shape, in_storage_order(target))

    @convert_op.register
    def _look_up(self, op: pto.TableOp) -> None:
        tile, indices = (self._values.tile(each).access for each in (op.tile, op.indices))
        shape, view = self._reader.valid_shape(op.tile, op), self._values.view(op.window)
        size, stride = view.axes[-1]
        table = StridedAccess(view.base, tile.element, view.offset, (0, stride))
        self._end_run_before(op, (indices, shape), (tile, shape))
        self._checker.require_inside(table, Shape(Extent(1, 1), Extent(size, 1 << 62)), op)
        self._indexed.require_below(op, indices, shape, size)
        if isinstance(op, pto.MScatterOp):
            self._indexed.scatter(tile, indices, shape, table, op.combination is pto.ScatterAtomic.ADD)
            self._written.add(view.base.space)
        else:
            self._indexed.gather(table, indices, shape, tile)

    @convert_op.register
    def _scan(self, op: pto.ScanOp) -> None:
        shape, target = self._reader.valid_shape(op.dst, op), self._values.tile(op.dst).access
        source = self._origin(op.ins[0], shape, op)
        carried = None if op.carried is None else self._values.tile(op.carried).access
        self._end_run_before(op, (source, shape), *([(carried, shape.without(op.AXIS))] if carried else []))
        self._checker.require_inside(target, shape, op)
        with self.builder.when(self._checker.is_sound):
            self._scans.scan(op, shape, source, carried, target)

    @convert_op.register
    def _arg_reduction(self, op: pto.ArgReductionOp) -> None:
        b, shape, room = self.builder, *(self._reader.valid_shape(tile, op) for tile in (op.source, op.dst))
        source, target = self._origin(op.source, shape, op), self._values.tile(op.dst).access
        lines, places = shape[1 - op.AXIS], room[1 - op.AXIS]
        count = b.select(b.compare("sgt", room[op.AXIS].value, 0), b.minimum(lines.value, places.value), 0)
        lines = Extent.of(count, min(lines.bound, places.bound))
        shape = Shape(lines, shape.columns) if op.AXIS else Shape(shape.rows, lines)
        self._end_run_before(op, (source, shape))
        self._checker.require_inside(target, shape.without(op.AXIS), op)
        with b.when(self._checker.is_sound):
            self._searches.search(op, shape, source, target)

    @convert_op.register
    def _sort(self, op: pto.TRowSortOp) -> None:
        first = self._reader.valid_shape(op.dst, op)
        shape = Shape(first.rows, self._reader.valid_shape(op.ins[0], op).columns)
        source, (values, positions) = self._origin(op.ins[0], shape, op), (self._values.tile(x).access for x in op.outs)
        self._end_run_before(op, (source, shape))
        for target in (values, positions):
            self._checker.require_inside(target, first, op)
        with self.builder.when(self._checker.is_sound):
            self._sorts.sort(op, shape, source, first, (values, positions))

    @convert_op.register
    def _product(self, op: pto.TProductOp) -> None:
        from ptoc.lowering.loops.products import ProductLoops, is_contiguous

        factors: list[tuple[StridedAccess, Shape]] = []
        for tile in op.ins:
            origin = self._origin(tile, shape := self._reader.valid_shape(tile, op), op)
            factors.append((origin if is_contiguous(origin) else self._values.tile(tile).access.over(shape), shape))
        sums = self._values.tile(op.dst).access, self._reader.valid_shape(op.dst, op)
        self._end_run_before(op, *factors, *[sums] * (op.accumulates is not None))
        ProductLoops(self.builder, self._checker, self.memory).write(op, factors, sums)

    def _origin(self, tile: SSAValue, shape: Shape, op: pto.TileOp) -> StridedAccess:
        """Where `op` can read `tile`: in the caller's array if it was just loaded from there, which saves the copy."""
        access = self._values.tile(tile).access.over(shape)
        writes_own_memory = all(self._values.tile(out).buffer.is_private for out in op.outs)
        return (writes_own_memory and self._run.loaded_from(access, shape)) or access

    @convert_op.register
    def _cube_op(self, op: pto.CubeOp) -> None:
        self._end_run_reading(op.operands)
        self._cube.write(op)

    @convert_op.register
    def _print_numbers(self, op: pto.PrintOp) -> None:
        self._end_run()
        self._prints.numbers(op)

    @convert_op.register
    def _print_array(self, op: pto.TPrintOp) -> None:
        self._end_run_reading([op.source])
        self._prints.array(op)

    @cached_property
    def _prints(self) -> "PrintCalls":
        from ptoc.lowering.loops.output import PrintCalls

        return PrintCalls(self._function, self._grids, self._storage, self._values, self._reader)

    def _end_run_reading(self, operands: Sequence[SSAValue]) -> None:
        """Prepares for loops that may read anything of these tiles."""
        for tile in (self._values.tile(value) for value in operands if isinstance(value.type, pto.TileType)):
            if isinstance(size := tile.buffer.source, int):
                whole = ByteSpan(tile.buffer.space, 0, size)
                self._run.read_after.append(whole if tile.type.is_boxed else tile.access.span(_whole(tile.type)))
        self._end_run()

    def _end_run_before(self, op: Operation, *reads: tuple[StridedAccess, Shape]) -> None:
        """Prepares for loops that are no statements, and that read these elements."""
        for access, shape in reads:
            self._checker.require_inside(access, shape, op)
            if access.buffer.is_private:
                self._run.read_after.append(access.span(shape))
        self._end_run()

    @convert_op.register
    def _write_scalar(self, op: pto.TSetValOp | pto.StoreScalarOp) -> None:
        self._append(self._reader.write_scalar(op))

    def _append(self, statements: Sequence[Statement]) -> None:
        self._run.statements += (s for s in statements if all(extent.bound for extent in s.written))
        self._written.update(statement.target.buffer.space for statement in statements)

    @convert_op.register
    def _read_scalar(self, op: pto.TGetValOp | pto.LoadScalarOp) -> None:
        b, access = self.builder, self._reader.element_at(op.memory, op.offset)
        if access.buffer.is_private:
            self._run.read_after.append(access.span(SINGLE))
        if access.buffer.is_private or access.buffer.space in self._written:
            self._end_run()
        inside = self._checker.require_inside(access, SINGLE, op)
        if inside is True:
            value = self.memory.load(access, (0, 0))
        else:
            then, type = Block(), access.element.signless
            with b.inside(InsertPoint.at_end(then)):
                b.insert(scf.YieldOp(self.memory.load(access, (0, 0))))
            value = b.insert(scf.IfOp(b.truth(inside), [type], [then], [scf.YieldOp(b.constant(0, type))])).results[0]
        if (element := ElementType.find(op.result.type)) is None:
            raise error_at(op, f"unsupported scalar type {op.result.type} in '{op.name}'")
        self._values.scalars[op.result] = self._reader.converted(value, access.element.ir, element, op)

    @convert_op.register
    def _select(self, op: arith.SelectOp) -> None:
        values, condition = self._values, self._values.scalar(op.cond)
        pairs = zip(*(values.flatten([value], op.results, op) for value in (op.lhs, op.rhs)), strict=True)
        chosen = [a if a is b else self.builder.insert(arith.SelectOp(condition, a, b)).result for a, b in pairs]
        values.unflatten(op.results, [op.lhs], iter(chosen), op)

    @convert_op.register
    def _if(self, op: scf.IfOp) -> None:
        b, values, checker = self.builder, self._values, self._checker
        self._end_run()
        before = checker.status
        branches: list[tuple[Block, list[SSAValue], Index]] = []
        yielded: Sequence[SSAValue] = ()
        for region in op.regions:
            checker.status = before
            with b.inside(InsertPoint.at_end(block := Block())):
                yielded = self._convert_block(region.block) if region.blocks and region.block.ops else ()
                branches.append((block, values.flatten(yielded, op.results, op), checker.status))
        may_fail = any(status != before for _, _, status in branches)
        for block, flat, status in branches:
            flat += [b.index(status)] if may_fail else []
            block.add_op(scf.YieldOp(*flat))
        (then, flat, _), (otherwise, _, _) = branches
        is_empty = not flat and otherwise.first_op is otherwise.last_op
        types = [value.type for value in flat]
        new = b.insert(scf.IfOp(values.scalar(op.cond), types, Region(then), Region([] if is_empty else otherwise)))
        values.unflatten(op.results, yielded, iter(new.results), op)
        checker.status = new.results[-1] if may_fail else before

    @convert_op.register
    def _for(self, op: scf.ForOp) -> None:
        b, values = self.builder, self._values
        induction, *carried = op.body.block.args
        start, stop, step = (values.scalar(value) for value in (op.lb, op.ub, op.step))
        self._end_run()
        if self._checker.enabled and (constant_of(step) or 0) <= 0:
            positive = b.insert(arith.CmpiOp(step, b.constant(0, step.type), "sgt")).result
            self._checker.require(positive, op, "needs a positive step")

        def body(index: SSAValue, flat: Iterator[SSAValue]) -> list[SSAValue]:
            values.unflatten([induction], [induction], iter([index]), op)
            values.unflatten(carried, op.iter_args, flat, op)
            return values.flatten(self._convert_block(op.body.block), carried, op)

        results = self._loop(start, stop, step, values.flatten(op.iter_args, carried, op), body, is_tile_loop=True)
        values.unflatten(op.results, op.iter_args, iter(results), op)

    def _loop(
        self,
        start: SSAValue,
        stop: SSAValue,
        step: SSAValue,
        initial: Sequence[SSAValue],
        body: Callable[[SSAValue, Iterator[SSAValue]], list[SSAValue]],
        is_tile_loop: bool,
    ) -> Sequence[SSAValue]:
        """An `scf.for`, or an `scf.while` if a check in the body may have to end it."""
        b, checker = self.builder, self._checker
        before, outer = checker.status, self._run.loop
        types = [start.type, *(value.type for value in initial)]
        block = Block(arg_types=types)
        self._run.loop = outer or (block if is_tile_loop else None)
        checker.status = 0
        with b.inside(InsertPoint.at_end(block)):
            yielded, status = body(block.args[0], iter(block.args[1:])), checker.status
            if status != 0:
                yielded = [b.insert(arith.AddiOp(block.args[0], step)).result, *yielded, b.index(status)]
            b.insert(scf.YieldOp(*yielded))
        self._run.loop, checker.status = outer, before
        if status == 0:
            if (is_sound := checker.is_sound) is not True:
                stop = b.insert(arith.SelectOp(b.truth(is_sound), stop, start)).result
            return b.insert(scf.ForOp(start, stop, step, initial, block)).results
        block.insert_arg(IndexType(), len(types))
        test = Block(arg_types=block.arg_types)
        with b.inside(InsertPoint.at_end(test)):
            within = b.insert(arith.CmpiOp(test.args[0], stop, "slt")).result
            b.insert(scf.ConditionOp(b.truth(b.both(within, b.compare("eq", test.args[-1], 0))), *test.args))
        loop = b.insert(scf.WhileOp([start, *initial, b.index(before)], test.arg_types, [test], [block]))
        checker.status = loop.results[-1]
        return loop.results[1:-1]

    @convert_op.register
    def _while(self, op: scf.WhileOp) -> None:
        b, values, checker = self.builder, self._values, self._checker
        old_before, old_after = op.before_region.block, op.after_region.block
        self._end_run()
        initial, outer = [*values.flatten(op.operands, old_before.args, op), b.index(checker.status)], self._run.loop
        before = Block(arg_types=[value.type for value in initial])
        self._run.loop = outer or before
        with b.inside(InsertPoint.at_end(before)):
            values.unflatten(old_before.args, op.operands, iter(before.args), op)
            checker.status = before.args[-1] if checker.enabled else 0
            condition, *forwarded = self._convert_block(old_before)
            flat = [*values.flatten(forwarded, op.results, op), b.index(checker.status)]
            b.insert(scf.ConditionOp(b.truth(b.both(values.scalar(condition), checker.is_sound)), *flat))
        after = Block(arg_types=[value.type for value in flat])
        with b.inside(InsertPoint.at_end(after)):
            values.unflatten(old_after.args, forwarded, iter(after.args), op)
            checker.status = 0
            yielded = values.flatten(self._convert_block(old_after), old_before.args, op)
            b.insert(scf.YieldOp(*yielded, b.index(checker.status)))
        self._run.loop = outer
        loop = b.insert(scf.WhileOp(initial, after.arg_types, [before], [after]))
        values.unflatten(op.results, forwarded, iter(loop.results), op)
        checker.status = loop.results[-1] if checker.enabled else 0


def has_atomics(ops: Iterable[Operation]) -> bool:
    return any(isinstance(op, pto.TransferOp | pto.CubeTransferOp) and op.is_atomic for op in ops)


def _whole(tile: pto.Tile) -> Shape:
    return Shape(*(Extent(size, size) for size in tile.shape))
