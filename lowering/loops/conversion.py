"""The pass that turns tile functions into loops."""

from dataclasses import dataclass
from typing import Literal, cast

from xdsl.context import Context
from xdsl.dialects import func, memref
from xdsl.dialects.builtin import ModuleOp, StringAttr, UnitAttr
from xdsl.ir import Block, Operation, Region
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from ptoc.dialects.checks import CORE_ATTRIBUTE, checks_of, set_checks
from ptoc.dialects.pto import MIXED_KERNEL, PORTABLE, KernelKind, SignalOp, SyncAllOp, has_mark, kernel_name
from ptoc.dialects.pto.program import programs_of
from ptoc.errors import Note
from ptoc.lowering.calls import functions_in
from ptoc.lowering.expansion import expand_irregular_ops
from ptoc.lowering.loops.divisions import guard_divisions
from ptoc.lowering.loops.functions import FunctionConverter
from ptoc.lowering.loops.fusion import plan_nests
from ptoc.lowering.loops.graph import GraphBuilder
from ptoc.lowering.loops.nests import NestWriter
from ptoc.lowering.loops.numbering import is_arithmetic
from ptoc.lowering.loops.statements import Dataflow, find_dataflow
from ptoc.lowering.signature import is_tile_function, parameters_of, record_parameters, why_not_launchable


@dataclass(frozen=True)
class ConvertToLoops(ModulePass):
    """Converts tile functions that have no calls to loops, fusing where that is provably safe.

    A pointer becomes a `memref<?xT>`. Each function gains the parameters `block_idx` and `block_num`, and returns a
    status: 0, or the number of the check that failed.
    """

    name = "pto-convert-to-loops"

    fuse: bool = True
    """Off, every op gets loops of its own and every tile its memory."""
    checks: bool = True
    """Off, accesses are trusted to stay inside their buffers."""
    strict: bool = False
    """Marks each divisor, for the interpreter to stop at a zero."""
    machine: Literal["ascend", "cpu", "interp"] = "cpu"
    """For `interp`, columns are reduced by parallel loops too. A processor does better going row by row."""

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        messages = list(checks_of(op))
        same_views = {stage: sorted(p.in_place) for p in programs_of(op).values() for stage in p.stages}
        # The second half of a mixed kernel goes with the first.
        for function in (each for each in functions_in(op) if each.parent is not None and is_tile_function(each)):
            name = kernel_name(function) or function.sym_name.data
            pairs = [pair for pair in same_views.get(name, ()) if max(pair) < len(function.args)]
            if _waits_for_other_cores(function):
                self._convert_group(function, pairs, messages)
            else:
                Rewriter.replace_op(function, self._convert(function, pairs, messages), safe_erase=False)
        set_checks(op, messages)

    def _convert(self, old: func.FuncOp, same_views: list[tuple[int, int]], messages: list[Note]) -> func.FuncOp:
        _expand(old)
        converter = FunctionConverter(old, messages, self.checks, in_order=self.machine != "interp")
        self._write_loops(converter, same_views)
        return _standing_for(old, _finished(converter, old, old.sym_name.data, old.sym_visibility))

    def _convert_group(self, old: func.FuncOp, same_views: list[tuple[int, int]], messages: list[Note]) -> None:
        """A private function for each kind of core, and a scheduler that has the kernel's name."""
        from ptoc.lowering.loops.groups.cores import CoreConverter
        from ptoc.lowering.loops.groups.scheduler import scheduler
        from ptoc.lowering.loops.groups.signals import Group

        group = Group.of(old)
        for function in group.functions.values():
            _expand(function)
        cores: dict[KernelKind, tuple[func.FuncOp, int]] = {}
        for kind, function in group.functions.items():
            converter = CoreConverter(group, kind, messages, self.checks, in_order=self.machine != "interp")
            self._write_loops(converter, same_views)
            converter.make_resumable()
            core = _finished(converter, function, f"{group.name}.{kind}", StringAttr("private"))
            core.attributes[CORE_ATTRIBUTE] = UnitAttr()
            cores[kind] = core, converter.frame_bytes
        new = [*(core for core, _ in cores.values()), _standing_for(old, scheduler(group, cores, messages))]
        Rewriter.insert_op(new, InsertPoint.before(old))
        for function in group.functions.values():
            Rewriter.erase_op(function, safe_erase=False)

    def _write_loops(self, converter: FunctionConverter, same_views: list[tuple[int, int]]) -> None:
        converter.convert(same_views)
        dataflow = find_dataflow(list(converter.runs)) if self.fuse else Dataflow({}, set())
        graphs = GraphBuilder(dataflow, self.strict)
        writer = NestWriter(converter.builder, converter.memory, reduces_in_order=self.machine != "interp")
        for run, marker in converter.runs.items():
            if marker is not None:
                with converter.builder.inside(InsertPoint.before(marker)):
                    for nest in plan_nests(graphs.build(run.statements), self.fuse):
                        writer.write(nest)
                Rewriter.erase_op(marker)


def _waits_for_other_cores(function: func.FuncOp) -> bool:
    if kernel_name(function) is not None:
        return True
    may_wait = not has_mark(function, PORTABLE) and not function.function_type.outputs.data
    return may_wait and any(isinstance(op, SignalOp | SyncAllOp) for op in function.walk())


def _expand(function: func.FuncOp) -> None:
    guard_divisions(function, expand_irregular_ops(function, FunctionConverter.has_entry))


def _finished(converter: FunctionConverter, old: func.FuncOp, name: str, visibility: StringAttr | None) -> func.FuncOp:
    converter.finish()
    entry = converter.entry
    _erase_unused(entry)
    new = func.FuncOp(name, (entry.arg_types, cast(Operation, entry.last_op).operand_types), Region(entry), visibility)
    new.location = old.location
    return new


def _standing_for(old: func.FuncOp, new: func.FuncOp) -> func.FuncOp:
    # The pto dialect's own attributes would keep upstream from parsing the result.
    new.attributes.update({key: value for key, value in old.attributes.items() if not value.name.startswith("pto.")})
    new.attributes.pop(MIXED_KERNEL, None)
    if why_not_launchable(old) is None:
        record_parameters(new, parameters_of(old))
    return new


def _erase_unused(block: Block) -> None:
    """Drops the index arithmetic and the memory of what fusion made needless."""
    for op in list(block.walk(reverse=True, region_first=True)):
        is_removable = (is_arithmetic(op) and not op.attributes) or isinstance(op, memref.AllocaOp | memref.ViewOp)
        if is_removable and all(result.first_use is None for result in op.results):
            Rewriter.erase_op(op)
