"""The function that runs a group's cores in turn, until all have finished or none can go on."""

from collections.abc import Mapping
from functools import reduce

from xdsl.dialects import arith, func, memref
from xdsl.dialects.builtin import IndexType, MemRefType, i8, i32
from xdsl.ir import Block, Region, SSAValue
from xdsl.rewriter import InsertPoint

from ptoc.dialects.building import Builder, Index
from ptoc.dialects.checks import DEADLOCK, WAIT_BITS
from ptoc.dialects.locations import location_of
from ptoc.dialects.pto import KernelKind
from ptoc.dialects.pto.types import round_up
from ptoc.errors import Note
from ptoc.lowering.loops.functions import has_atomics
from ptoc.lowering.loops.groups.cores import BYTES, counter_count
from ptoc.lowering.loops.groups.counters import CORES, CUBE_CORE, FINISHED, Counter, Counters
from ptoc.lowering.loops.groups.frames import CELL_BYTES
from ptoc.lowering.loops.groups.resuming import spin
from ptoc.lowering.loops.groups.signals import Group
from ptoc.lowering.loops.storage import ALIGNMENT

_OWN_PARAMETERS = 4 + CORES
"""How many a core's function has after those of the kernel."""


def scheduler(group: Group, cores: Mapping[KernelKind, tuple[func.FuncOp, int]], messages: list[Note]) -> func.FuncOp:
    """`cores` are the converted functions, each with the size of its frame."""
    like = next(iter(cores.values()))[0]
    parameters = like.args[:-_OWN_PARAMETERS]
    entry = Block(arg_types=[parameter.type for parameter in parameters])
    for argument, parameter in zip(entry.args, parameters, strict=True):
        argument.name_hint = parameter.name_hint
    function = func.FuncOp(group.name, (entry.arg_types, [i32]), Region(entry))
    function.location = like.location
    b, (block, blocks) = Builder(InsertPoint.at_end(entry), like.location), entry.args[-2:]

    def run(first: Index, count: Index) -> list[Index]:
        return [_Run(b, group, cores, entry).run(first, count)]

    def run_together() -> list[Index]:
        fault = f"its blocks wait for one another, so this kernel runs on at most {group.resident_blocks} of them"
        messages.append(Note(fault, location_of(like)))
        return b.branch(
            b.compare("sle", blocks, group.resident_blocks), lambda: run(0, blocks), lambda: [len(messages)]
        )

    def run_if_sound(block: SSAValue, status: Index) -> list[Index]:
        return b.branch(b.compare("eq", status, 0), lambda: run(block, 1), lambda: [status])

    def run_in_order() -> list[Index]:
        """So that plain additions are atomic, and sums are repeatable."""
        return b.fold(0, blocks, [0], run_if_sound)

    if group.resident_blocks > 1 or has_atomics(group.ops):
        run_all = run_together if group.resident_blocks > 1 else run_in_order
        (status,) = b.branch(b.compare("eq", block, 0), run_all, lambda: [0])
    else:
        (status,) = run(block, 1)
    b.insert(func.ReturnOp(b.insert(arith.IndexCastOp(b.index(status), i32))))
    return function


class _Run:
    """Of some blocks that run together."""

    def __init__(
        self, b: Builder, group: Group, cores: Mapping[KernelKind, tuple[func.FuncOp, int]], entry: Block
    ) -> None:
        self._b, self._entry, self._count = b, entry, counter_count(group)
        self._functions = {core: cores[kind][0] for kind in cores for core in group.cores(kind)}
        sizes = {core: cores[kind][1] for kind in cores for core in group.cores(kind)}
        self._frames = [sum(size for other, size in sizes.items() if other < core) for core in range(CORES)]
        self._first_frame, self._group_bytes = round_up(self._count * CELL_BYTES, ALIGNMENT), sum(sizes.values())
        total = self._first_frame + group.resident_blocks * self._group_bytes
        memory = b.insert(memref.AllocaOp.get(i8, ALIGNMENT, [total])).memref
        self._memory = b.insert(memref.CastOp.get(memory, BYTES)).dest
        cells = b.insert(memref.ViewOp(self._memory, b.index(0), [], MemRefType(IndexType(), [self._count]))).result
        self._first = Counters(b, cells, 0, CUBE_CORE)

    def run(self, first_block: Index, groups: Index) -> Index:
        """Gives the status."""
        b, first = self._b, self._first
        with b.loop(0, self._count) as position:
            b.insert(memref.StoreOp.get(b.index(0), first.cells, [position]))
        first.set(Counter.PROGRESS, 1)

        def goes_on() -> bool | SSAValue:
            """A round in which no wait ended has changed nothing."""
            with b.loop(0, groups) as group:
                for core in self._functions:
                    self._resume(core, group, b.add(first_block, group), groups)
            progress = first.get(Counter.PROGRESS)
            first.set(Counter.PROGRESS, 0)
            return b.both(b.compare("sgt", progress, 0), b.compare("eq", first.get(Counter.STATUS), 0))

        with spin(b, goes_on):
            pass
        return b.fold(0, groups, [first.get(Counter.STATUS)], self._or_deadlock)[0]

    def _resume(self, core: int, group: Index, block: Index, groups: Index) -> None:
        b, function, own = self._b, self._functions[core], self._first.of(core, group)
        is_sound = b.compare("eq", self._first.get(Counter.STATUS), 0)
        with b.when(b.both(is_sound, b.compare("ne", own.get(Counter.STATE), FINISHED))):
            *arguments, _, blocks = self._entry.args
            start = b.add(self._first_frame, b.mul(own.group, self._group_bytes))
            numbers = [groups, own.group, own.core, *(b.add(start, frame) for frame in self._frames)]
            operands = [*arguments, b.index(block), blocks, self._memory, *map(b.index, numbers)]
            status = b.insert(func.CallOp(function.sym_name.data, operands, [i32])).results[0]
            self._first.set(Counter.STATUS, b.insert(arith.IndexCastOp(status, IndexType())).result)

    def _or_deadlock(self, group: SSAValue, status: Index) -> list[Index]:
        """The status so far or, if that is 0 and cores of this group still wait, the one that says where."""
        b, unnumbered = self._b, (1 << WAIT_BITS) - 1
        states = {core: self._first.of(core, group).get(Counter.STATE) for core in self._functions}
        waits = (b.mul(b.minimum(b.maximum(b.sub(0, s), 0), unnumbered), 1 << WAIT_BITS * c) for c, s in states.items())
        fields = reduce(b.add, waits)
        is_first = b.both(b.compare("eq", status, 0), b.compare("ne", fields, 0))
        return [b.select(is_first, b.add(DEADLOCK, fields), status)]
