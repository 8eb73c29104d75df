"""The pass that replaces each scheduled op by Ascend C calls."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import singledispatchmethod

from xdsl.context import Context
from xdsl.dialects import arith, cf, func
from xdsl.dialects.builtin import FunctionType, ModuleOp, UnitAttr, UnrealizedConversionCastOp, i64
from xdsl.ir import Attribute, Block, BlockArgument, Operation
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from ptoc.dialects import pto
from ptoc.dialects.ascendc import KERNEL, control, is_launchable
from ptoc.dialects.ascendc.output import PrintfOp
from ptoc.dialects.ascendc.tensors import GlobalTensorOp, InvalidateCacheOp
from ptoc.dialects.ascendc.types import PointerType
from ptoc.dialects.building import Index
from ptoc.dialects.elements import ElementType
from ptoc.dialects.locations import error_at
from ptoc.dialects.pto import Pipe, PtrType, TileType, arch_of
from ptoc.dialects.pto.analysis.flow import ports
from ptoc.dialects.pto.analysis.ranges import SUBBLOCK_INDICES, Ranges
from ptoc.dialects.pto.base import writes_global_memory
from ptoc.dialects.pto.handles import ViewRef, is_handle
from ptoc.dialects.pto.streaming import Bypass
from ptoc.errors import PtoError
from ptoc.lowering.ascend.cube_forms import unread_moves
from ptoc.lowering.ascend.functions import check_emittable, cores_in_block
from ptoc.lowering.ascend.ownership import device_functions
from ptoc.lowering.ascend.schedule.carrying import recreated
from ptoc.lowering.ascend.scratch_gap import ScratchGap
from ptoc.lowering.ascend.to_ascendc import cube, rearranging
from ptoc.lowering.ascend.to_ascendc.builder import CoreBuilder
from ptoc.lowering.ascend.to_ascendc.elementwise import lower_elementwise
from ptoc.lowering.ascend.to_ascendc.events import Events
from ptoc.lowering.ascend.to_ascendc.flow import TileFlow
from ptoc.lowering.ascend.to_ascendc.handles import Handles, flat_types
from ptoc.lowering.ascend.to_ascendc.mat_gather import lower_mat_gather
from ptoc.lowering.ascend.to_ascendc.ordering import lower_arg_reduction, lower_merge, lower_sort
from ptoc.lowering.ascend.to_ascendc.output import lower_tprint
from ptoc.lowering.ascend.to_ascendc.reductions import lower_reduction
from ptoc.lowering.ascend.to_ascendc.streaming import lower_bypass
from ptoc.lowering.ascend.to_ascendc.transfers import get_value, lower_transfer, set_value


@dataclass(frozen=True)
class ConvertToAscendC(ModulePass):
    """Lowers scheduled tile IR. A function that can be launched, and that nothing calls, becomes a kernel."""

    name = "pto-convert-to-ascendc"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        functions = [each for each in device_functions(op) if KERNEL not in each.attributes]
        called = {each.callee.string_value() for each in op.walk() if isinstance(each, func.CallOp)}
        flow, unread = TileFlow(op), unread_moves(op)
        kernels = {each for each in functions if is_launchable(each) and each.sym_name.data not in called}
        # Each looks at the other half of its kernel, which has to be tile IR still.
        lowerings = [
            FunctionLowering(each, flow, unread, each in kernels) for each in functions if not each.is_declaration
        ]
        for lowering in lowerings:
            lowering.run()
        for function in functions:
            if function in kernels:
                function.attributes[KERNEL] = UnitAttr()
            function.function_type = _signature(function, flow)


def _signature(function: func.FuncOp, flow: TileFlow) -> FunctionType:
    def flat(types: Sequence[Attribute], *, is_result: bool) -> list[Attribute]:
        holders = ports(function.sym_name.data, types, is_result=is_result)
        return [part for holder in holders for part in flat_types(flow, holder)]

    old = function.function_type
    inputs = flat(old.inputs.data, is_result=False) if function.is_declaration else function.body.blocks[0].arg_types
    outputs = flat(old.outputs.data, is_result=True)
    if (len(inputs), len(outputs)) != (len(old.inputs), len(old.outputs)):
        function.arg_attrs = function.res_attrs = None
    return FunctionType.from_lists(inputs, outputs)


class FunctionLowering:
    """Lowers in program order. Replaced ops stay until the end, since later ones still ask about their operands."""

    def __init__(self, function: func.FuncOp, flow: TileFlow, unread: set[Operation], is_kernel: bool) -> None:
        self._function, self._flow, self._unread, self._is_kernel = function, flow, unread, is_kernel
        self._arch, self._entry = arch_of(function), function.body.blocks[0]
        self._ops = list(function.body.walk())
        self._is_closed = is_kernel and not any(isinstance(op, func.CallOp) for op in self._ops)
        self._may_be_stale = not self._is_closed
        self._replaced: list[Operation] = []
        self._replaced_arguments: list[BlockArgument] = []

        check_emittable(self._ops)
        ranges = Ranges()
        for op in self._ops:
            ranges.visit(op)
        scratch_gap = ScratchGap(function, ranges, is_closed=self._is_closed)
        self._b = CoreBuilder(InsertPoint.at_start(self._entry), self._arch, ranges, scratch_gap)
        self._handles = Handles(self._b, flow, self._entry)
        self._events = Events(self._b, pto.core_of(function), (op for op in self._ops if isinstance(op, pto.FlagOp)))

    def run(self) -> None:
        b, ops = self._b, list(self._entry.ops)
        if len(self._function.body.blocks) > 1:
            raise error_at(self._function, "branches between blocks cannot become Ascend C; use scf ops")
        b.point, b.location = InsertPoint.before(ops[0]), self._function.location
        if self._is_kernel:
            self._enter_kernel()
        else:
            self._expand_arguments(self._entry)
        for op in ops:
            meets_others = any(isinstance(each, pto.CrossCoreOp) for each in op.walk())  # which may have stored
            self._may_be_stale = self._may_be_stale or meets_others or writes_global_memory(op)
            self._lower(op)
        if self._is_kernel:
            b.point, b.location = InsertPoint.before(ops[-1]), ops[-1].location
            b.insert(control.PipeBarrierOp(Pipe.ALL))
        for op in reversed(self._replaced):
            Rewriter.erase_op(op, safe_erase=False)
        for argument in self._replaced_arguments:
            argument.block.erase_arg(argument)

    def _enter_kernel(self) -> None:
        b = self._b
        b.insert(control.InitSocStateOp())
        values = (value for op in self._ops for value in op.operands)
        is_cube = pto.stated_kind(self._function) is pto.KernelKind.CUBE  # whose f32 sums obey the switch too
        if is_cube or not self._is_closed or any(_is_half(value.type) for value in values):
            b.insert(control.DisableSaturationOp())
        bypass, parameters = Bypass.of(self._function), self._entry.args
        for argument in parameters:
            if isinstance(argument.type, PtrType):
                pointer = self._entry.insert_arg(PointerType.of(argument.type.element), argument.index)
                tensor = b.insert(GlobalTensorOp(pointer)).result
                pointer.name_hint, tensor.name_hint = argument.name_hint, f"{argument.name_hint or 'arg'}_gm"
                self._handles.views[argument] = ViewRef(tensor)
                self._replaced_arguments.append(argument)
        lower_bypass(b, bypass, parameters, self._handles.views)

    def _lower(self, op: Operation) -> None:
        b = self._b
        b.point, b.location = InsertPoint.before(op), op.location
        if isinstance(op, pto.PtoOp):
            for old, new in zip(op.results, self.lower_op(op) or (), strict=False):
                value = b.index(new)
                if value.name_hint is None and not isinstance(value.owner, arith.ConstantOp | Block):
                    value.name_hint = old.name_hint
                old.replace_all_uses_with(value)
            self._replaced.append(op)
        elif isinstance(op, cf.AssertOp):
            b.require(op, op.arg, op.msg.data)
            self._replaced.append(op)
        elif any(is_handle(value) for value in (*op.operands, *op.results)):
            self._expand(op)
        else:
            self._lower_regions(op)

    def _lower_regions(self, op: Operation) -> None:
        for region in op.regions:
            for block in region.blocks:
                ops = list(block.ops)
                self._expand_arguments(block)
                for each in ops:
                    self._lower(each)

    @singledispatchmethod
    def lower_op(self, op: pto.PtoOp) -> Sequence[Index] | None:
        """Gives what replaces the op's scalar results, if it has any."""
        raise error_at(op, f"{op.name} has no counterpart in Ascend C")

    @lower_op.register
    def _handle(self, op: pto.AnyHandleOp) -> Sequence[Index]:
        return self._handles.lower(op)

    @lower_op.register
    def _elementwise(self, op: pto.ElementwiseOp) -> None:
        lower_elementwise(self._b, self._handles, op)

    @lower_op.register
    def _reduction(self, op: pto.ReductionOp) -> None:
        lower_reduction(self._b, self._handles, op)

    @lower_op.register
    def _arg_reduction(self, op: pto.ArgReductionOp) -> None:
        lower_arg_reduction(self._b, self._handles, op)

    @lower_op.register
    def _sort(self, op: pto.TSort32Op) -> None:
        lower_sort(self._b, self._handles, op)

    @lower_op.register
    def _merge(self, op: pto.TMrgSortOp) -> None:
        lower_merge(self._b, self._handles, op)

    @lower_op.register
    def _count(self, op: pto.TCiOp) -> None:
        rearranging.lower_count(self._b, self._handles, op)

    @lower_op.register
    def _gather(self, op: pto.TGatherOp) -> None:
        rearranging.lower_gather(self._b, self._handles, op)

    @lower_op.register
    def _gather_pattern(self, op: pto.TGatherPatternOp) -> None:
        rearranging.lower_gather_pattern(self._b, self._handles, op)

    @lower_op.register
    def _scatter(self, op: pto.TScatterOp) -> None:
        rearranging.lower_scatter(self._b, self._handles, op)

    @lower_op.register
    def _transpose(self, op: pto.TTransOp) -> None:
        rearranging.lower_transpose(self._b, self._handles, op)

    @lower_op.register
    def _transfer(self, op: pto.TransferOp) -> None:
        lower_transfer(self._b, self._handles, op)

    @lower_op.register
    def _matmul(self, op: pto.MatmulOp) -> None:
        cube.lower_matmul(self._b, self._handles, op)

    @lower_op.register
    def _cube_transfer(self, op: pto.CubeTransferOp) -> None:
        cube.lower_cube_transfer(self._b, self._handles, op)

    @lower_op.register
    def _cube_move(self, op: pto.CubeMoveOp) -> None:
        with suppress(*[PtoError] * (op in self._unread)):
            cube.lower_cube_move(self._b, self._handles, op)

    @lower_op.register
    def _fill(self, op: pto.MatFillOp) -> None:
        cube.lower_fill(self._b, self._handles, op)

    @lower_op.register
    def _mat_gather(self, op: pto.MatGatherOp) -> None:
        lower_mat_gather(self._b, self._handles, op, may_be_stale=self._may_be_stale)

    @lower_op.register
    def _set_value(self, op: pto.TSetValOp) -> None:
        set_value(self._b, self._handles.buffers[op.memory].tensor, op.offset, op.value)

    @lower_op.register
    def _get_value(self, op: pto.TGetValOp) -> Sequence[Index]:
        return [get_value(self._b, self._handles.buffers[op.memory].tensor, op.offset, op.result.type)]

    @lower_op.register
    def _load_scalar(self, op: pto.LoadScalarOp) -> Sequence[Index]:
        b, pointer = self._b, self._handles.views[op.memory]
        offset = b.index(b.add(pointer.offset, op.offset))
        if self._may_be_stale:  # the scalar cache does not notice a store
            b.insert(InvalidateCacheOp(b.offset(pointer.base, offset)))
        return [get_value(b, pointer.base, offset, op.result.type)]

    @lower_op.register
    def _print_numbers(self, op: pto.PrintOp) -> None:
        self._b.insert(PrintfOp(op.format.data, op.numbers))

    @lower_op.register
    def _print_array(self, op: pto.TPrintOp) -> None:
        lower_tprint(self._b, self._handles, op)

    @lower_op.register
    def _sync(self, op: pto.SyncOp) -> None:
        self._events.lower(op)

    @lower_op.register
    def _reserve(self, op: pto.ReserveBufferOp) -> None:
        """Only the scratch gap has to know of it."""

    @lower_op.register
    def _signal(self, op: pto.SignalOp) -> None:
        kind = control.CrossCoreSetFlagOp if op.IS_SET else control.CrossCoreWaitFlagOp
        self._b.insert(kind(op.pipe, self._b.index(op.flag), op.mode))

    @lower_op.register
    def _fence(self, op: pto.FenceOp) -> None:
        self._events.lower(op)
        self._b.insert(control.DataSyncBarrierOp())

    @lower_op.register
    def _invalidate_cache(self, op: pto.CacheInvalidOp) -> None:
        b, view = self._b, None if op.start is None else self._handles.views[op.start]
        b.insert(
            control.InvalidateWholeCacheOp() if view is None else InvalidateCacheOp(b.offset(view.base, view.offset))
        )

    @lower_op.register
    def _block_index(self, op: pto.GetBlockIdxOp) -> Sequence[Index]:
        b, cores = self._b, cores_in_block(self._function)
        index = b.insert(control.GetBlockIdxOp()).result
        if cores > 1:
            index = b.insert(arith.DivSIOp(index, b.constant(cores, i64))).result
        b.ranges.assume(index, b.ranges.of(op.result))
        return [index]

    @lower_op.register
    def _block_count(self, op: pto.GetBlockNumOp) -> Sequence[Index]:
        count = self._b.insert(control.GetBlockNumOp()).result
        self._b.ranges.assume(count, self._b.ranges.of(op.result))
        return [count]

    @lower_op.register
    def _subblock_index(self, op: pto.GetSubblockIdxOp) -> Sequence[Index]:
        if cores_in_block(self._function) == 1:
            return [self._b.constant(0, i64)]
        index = self._b.insert(control.GetSubBlockIdxOp()).result
        self._b.ranges.assume(index, SUBBLOCK_INDICES)
        return [index]

    @lower_op.register
    def _subblock_count(self, op: pto.GetSubblockNumOp) -> Sequence[Index]:
        return [self._b.constant(cores_in_block(self._function), i64)]

    @lower_op.register
    def _section(self, op: pto.SectionVectorOp) -> None:
        ops = list(op.body.ops)
        Rewriter.inline_block(op.body.block, InsertPoint.before(op))
        for each in ops:
            self._lower(each)

    def _expand(self, op: Operation) -> None:
        """Rebuilds an op that passes handles on, to pass the values that stand for them."""
        b, handles = self._b, self._handles
        if isinstance(op, arith.SelectOp):
            pairs = zip(handles.flatten(op.lhs, op), handles.flatten(op.rhs, op), strict=True)
            parts = [b.insert(arith.SelectOp(op.cond, chosen, other)).result for chosen, other in pairs]
            handles.unflatten(op.result, iter(parts))
        elif isinstance(op, UnrealizedConversionCastOp) and isinstance(type := op.results[0].type, PtrType):
            start, *_ = handles.flatten(op.operands[0], op)
            handles.unflatten(op.results[0], iter([b.global_as(start, type.element)]))
        elif op.dialect_name() in ("scf", "func"):
            operands = [part for operand in op.operands for part in handles.flatten(operand, op)]
            rebuilt = recreated(
                op, operands, [type for result in op.results for type in flat_types(self._flow, result)]
            )
            results = iter(b.insert(rebuilt).results)
            for result in op.results:
                handles.unflatten(result, results)
            self._lower_regions(rebuilt)
        else:
            raise error_at(op, f"{op.name} on tiles, views or pointers cannot become Ascend C")
        self._replaced.append(op)

    def _expand_arguments(self, block: Block) -> None:
        for argument in block.args:
            if is_handle(argument):
                types = flat_types(self._flow, argument)
                self._handles.unflatten(argument, (block.insert_arg(type, argument.index) for type in types))
                self._replaced_arguments.append(argument)


def _is_half(type: Attribute) -> bool:
    element = type.data.element if isinstance(type, TileType) else ElementType.find(type)
    return element is not None and element.is_half
