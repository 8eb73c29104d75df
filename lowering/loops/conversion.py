"""The pass that turns tile functions into loops."""

from dataclasses import dataclass
from typing import Literal, cast

from xdsl.context import Context
from xdsl.dialects import func, memref
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, Region
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from ptoc.dialects.checks import checks_of, set_checks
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
        for function in filter(is_tile_function, functions_in(op)):
            pairs = [pair for pair in same_views.get(function.sym_name.data, ()) if max(pair) < len(function.args)]
            Rewriter.replace_op(function, self._convert(function, pairs, messages), safe_erase=False)
        set_checks(op, messages)

    def _convert(self, old: func.FuncOp, same_views: list[tuple[int, int]], messages: list[Note]) -> func.FuncOp:
        guard_divisions(old, expand_irregular_ops(old, FunctionConverter.has_entry))
        converter = FunctionConverter(old, messages, self.checks, in_order=self.machine != "interp")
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
        converter.finish()
        entry = converter.entry
        _erase_unused(entry)

        types = entry.arg_types, cast(Operation, entry.last_op).operand_types
        new = func.FuncOp(old.sym_name.data, types, Region(entry), old.sym_visibility)
        new.location = old.location
        # The pto dialect's own attributes would keep upstream from parsing the result.
        new.attributes.update(
            {key: value for key, value in old.attributes.items() if not value.name.startswith("pto.")}
        )
        if why_not_launchable(old) is None:
            record_parameters(new, parameters_of(old))
        return new


def _erase_unused(block: Block) -> None:
    """Drops the index arithmetic and the memory of what fusion made needless."""
    for op in list(block.walk(reverse=True, region_first=True)):
        is_removable = (is_arithmetic(op) and not op.attributes) or isinstance(op, memref.AllocaOp | memref.ViewOp)
        if is_removable and all(result.first_use is None for result in op.results):
            Rewriter.erase_op(op)
