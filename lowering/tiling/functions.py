"""Builds the tile functions of a tensor function, and the `Program` that says how to call them."""

from collections.abc import Generator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Final, cast

from xdsl.dialects import arith, func
from xdsl.dialects.builtin import IndexType, UnitAttr
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.rewriter import InsertPoint

from ptoc.dialects import pto
from ptoc.dialects.elements import ElementType
from ptoc.dialects.elements.types import BOOL, U8
from ptoc.dialects.locations import error_at
from ptoc.dialects.pto import Arch
from ptoc.dialects.pto.builder import TileBuilder
from ptoc.dialects.pto.chips import chip_of
from ptoc.dialects.pto.hardware import MAX_BLOCKS, VECTOR_CORES
from ptoc.dialects.pto.mixed import GROUP_STAGE, ON_VECTOR_CORES
from ptoc.dialects.pto.program import Program, Workspace, dynamic_axes
from ptoc.lowering.tiling.indices import ONE, ZERO, Index, Symbol, greatest, least, product
from ptoc.lowering.tiling.kernels import Kernel, kernels_of
from ptoc.lowering.tiling.layout import Layout, layouts_of, with_spills
from ptoc.lowering.tiling.machines import Machine
from ptoc.lowering.tiling.names import named
from ptoc.lowering.tiling.ordering import reads_after_writes
from ptoc.lowering.tiling.scalars import ScalarEmitter
from ptoc.lowering.tiling.size_checks import size_checks
from ptoc.lowering.tiling.size_formulas import SizeFormulas
from ptoc.lowering.tiling.sizes import ceiling
from ptoc.lowering.tiling.source import GlobalBuffer, Print, Scope, Source
from ptoc.lowering.tiling.stages import Footprint, Loop, Task, in_place_pairs, stages_of
from ptoc.lowering.tiling.streaming import bypass_l2
from ptoc.lowering.tiling.tile_loops import Team, TileLoops
from ptoc.lowering.tiling.tiles import Tiles

_MANY_TRIPS: Final = 16
_MOST_COPIES: Final = max(chip_of(arch).vector_core.count for arch in Arch)
"""Of a buffer that is local to a loop's iteration. No more blocks than this work on such a loop."""
_BLOCK: Final = Symbol(1 << 33, 0)


@dataclass(frozen=True)
class _Allocation:
    """Where a workspace is among the flat arguments, and how many copies of how many elements it holds."""

    position: int
    elements: Index
    copies: Index


def tile_function(
    source: Source, written: Source, machine: Machine, taken: set[str]
) -> tuple[list[func.FuncOp], Program]:
    """What a call has to satisfy follows from the function as it was `written`, before it was put in strips.

    The names of further stages avoid those that are `taken`.
    """
    checks = size_checks(written)
    kernels = [_planned(kernel, machine) for kernel in kernels_of(source, machine)]
    stages = stages_of(sorted([*kernels, *source.prints], key=lambda work: work.position), machine.grain)
    tasks = [task for stage in stages for task in stage]
    everything = Footprint()
    workspaces: dict[GlobalBuffer, _Allocation] = {}
    for task in tasks:
        everything.add(task.footprint)
        for buffer in task.footprint.buffers:
            if buffer.parameter is None and buffer not in workspaces:
                position = len(source.parameters) + len(_dynamic_names(source)) + len(workspaces)
                copies = _copies(task, machine) if buffer.scope.loops or buffer.is_scratch else ONE
                workspaces[buffer] = _Allocation(position, _elements(buffer, source), copies)

    name = source.function.sym_name.data
    names = [name] if len(stages) == 1 else [_unused(f"{name}_stage{n}", taken) for n in range(len(stages))]
    functions = [_StageBuilder(source, machine, workspaces).build(*pair) for pair in zip(names, stages, strict=True)]
    reads, writes = ({buffer.parameter for buffer in uses} for uses in (everything.reads, everything.writes))
    blocks = least(greatest(1, *(task.blocks for task in tasks)), MAX_BLOCKS)
    formulas = SizeFormulas(source)
    bypass_l2(functions, kernels, machine, formulas)
    in_place = in_place_pairs(tasks)
    has_strips = source is not written and not machine.is_chip
    ordered = reads_after_writes(written.function, in_place)
    return functions, Program(
        name,
        tuple(replace(p, read=n in reads, written=n in writes) for n, p in enumerate(source.parameters)),
        tuple(names),
        tuple(
            Workspace(
                _in_memory(buffer.element),
                formulas.of_index(room.elements * room.copies),
                buffer.contents,
                formulas.of_index(room.elements) if has_strips and room.copies != ONE else None,
            )
            for buffer, room in workspaces.items()
        ),
        in_place - ordered,
        formulas.of_index(blocks),
        checks,
        ordered,
    )


def _planned(kernel: Kernel, machine: Machine) -> Kernel:
    if machine.chip is None or not kernel.products:
        return with_spills(kernel, machine)
    from ptoc.lowering.tiling.cube.plans import for_cube

    return for_cube(kernel, machine.chip)


def _needs_cube(tasks: Sequence[Task], machine: Machine) -> bool:
    return machine.is_chip and any(task.has_products for task in tasks)


def _elements(buffer: GlobalBuffer, source: Source) -> Index:
    bounds = [bound for extent in buffer.shape if (bound := ceiling(extent)) is not None]
    if len(bounds) < len(buffer.shape):
        message = "a temporary tensor needs memory, but its size cannot be bounded by the sizes of the arguments"
        raise error_at(buffer.scope.op, message)
    return product(bounds)


def _copies(task: Task, machine: Machine) -> Index:
    return least(greatest(task.blocks, 1), _MOST_COPIES // (VECTOR_CORES if _needs_cube([task], machine) else 1))


def _has_locals(task: Task) -> bool:
    """Whether each block needs its own copy of some buffers for it."""
    if isinstance(work := task.work, Kernel):
        return bool(work.scratch)
    return isinstance(work, Loop) and any(work.scope in buffer.scope.outwards() for buffer in task.footprint.buffers)


def _vector_cores_for(task: Task) -> int:
    """How many of a group's vector cores take it over as a whole. Within a loop, the group has one copy of locals."""
    is_shared = not task.is_solo and not (task.scope.loops and _has_locals(task))
    return 0 if task.has_products else VECTOR_CORES if is_shared else int(not isinstance(task.work, Loop))


def _unused(name: str, taken: set[str]) -> str:
    while name in taken:
        name += "_"
    taken.add(name)
    return name


def _in_memory(element: ElementType) -> ElementType:
    return U8 if element is BOOL else element


def _dynamic_names(source: Source) -> list[str]:
    return [
        f"{parameter.name}_{kind}_{'ijklmnop'[axis]}"
        for parameter in source.parameters
        if parameter.is_array
        for kind, extents in (("size", parameter.shape), ("stride", parameter.strides or ()))
        for axis in dynamic_axes(extents)
    ]


class _StageBuilder:
    def __init__(self, source: Source, machine: Machine, workspaces: dict[GlobalBuffer, _Allocation]) -> None:
        self._source, self._machine, self._workspaces = source, machine, workspaces
        parameters: list[tuple[str, Attribute]] = [
            *((p.name, pto.PtrType(_in_memory(p.element_type)) if p.is_array else p.type) for p in source.parameters),
            *((name, IndexType()) for name in _dynamic_names(source)),
            *(("workspace", pto.PtrType(_in_memory(buffer.element))) for buffer in workspaces),
        ]
        self._block = Block([end := func.ReturnOp()], arg_types=[type for _, type in parameters])
        for argument, (name, _) in zip(self._block.args, parameters, strict=True):
            argument.name_hint = name
        end.location = source.function.location
        self._builder = TileBuilder(InsertPoint.before(end), source.function.location)
        self._scalars = ScalarEmitter(source, self._builder, self._block.args, self._base_of)
        self._is_for_group = False
        """Whether a block is a group here, so that work has to be put on one kind of its cores."""

    def build(self, name: str, tasks: Sequence[Task]) -> func.FuncOp:
        function = func.FuncOp(name, (self._block.arg_types, ()), Region(self._block))
        function.attributes[pto.ENTRY] = UnitAttr()
        function.location = self._source.function.location
        self._is_for_group = _needs_cube(tasks, self._machine)
        if tasks:
            block = self._query(pto.GetBlockIdxOp(), "block")
            self._scalars.bind(_BLOCK, block)
            blocks = 2 if all(task.is_solo for task in tasks) else self._query(pto.GetBlockNumOp(), "blocks")
            self._emit_all(tasks, Team(block, named(self._builder.add(block, 1), "next_block"), blocks))
        if self._is_for_group and any(ON_VECTOR_CORES in op.attributes for op in function.walk()):
            function.attributes[GROUP_STAGE] = UnitAttr()
        elif self._is_for_group:
            function.attributes[pto.KernelKindAttr.name] = pto.KernelKindAttr(pto.KernelKind.CUBE)
        return function

    def _query(self, op: pto.CoreQueryOp, name: str) -> SSAValue:
        value = self._builder.insert(arith.IndexCastOp(self._builder.insert(op).result, IndexType())).result
        value.name_hint = name
        return value

    def _emit_all(self, tasks: Sequence[Task], team: Team, depth: int = 0) -> None:
        """Emits `tasks`, which lie in the same `depth` arms of branches."""

        def arm_of(task: Task) -> Scope | None:
            return next(iter(task.scope.branches[depth:]), None)

        for branch, group in groupby(tasks, lambda task: None if (arm := arm_of(task)) is None else arm.op):
            members = list(group)
            if branch is None:
                self._emit_run(members, team)
                continue
            first = cast(Scope, arm_of(members[0]))
            with self._builder.at(branch.location), self._scalars.guarded(cast(Scope, first.parent), first.start):
                condition = self._scalars.copy(cast(SSAValue, first.condition))
                for holds in self._scalars.either(condition):
                    self._emit_all([t for t in members if cast(Scope, arm_of(t)).taken_if == holds], team, depth + 1)

    def _emit_run(self, tasks: Sequence[Task], team: Team) -> None:
        for is_solo, group in groupby(tasks, lambda task: task.is_solo):
            with self._scalars.when(not is_solo or self._builder.compare("eq", team.start, 0)):
                for task in group:
                    with self._scalars.guarded(task.scope, task.position):
                        self._emit(task, Team() if is_solo else team)

    def _emit(self, task: Task, team: Team) -> None:
        work, has_locals = task.work, _has_locals(task)
        op = (
            work.writes[0].store.op
            if isinstance(work, Kernel)
            else work.scope.op
            if isinstance(work, Loop)
            else work.op
        )
        cores = _vector_cores_for(task) if self._is_for_group else 0
        with self._builder.at(op.location), self._on_vector_cores(cores, team) as team:
            if cores == VECTOR_CORES and not task.scope.loops:
                self._scalars.bind(_BLOCK, team.start)
            with self._equipped(task, team, has_locals) as team:
                if isinstance(work, Loop):
                    self._emit_loop(work, team, has_locals)
                elif isinstance(work, Print):
                    self._emit_print(work)
                elif self._is_for_group:
                    self._emit_on_cube(work, team)
                elif work.products:
                    self._emit_products(work, team)
                else:
                    self._emit_kernel(work, team, layouts_of(work, self._machine))

    @contextmanager
    def _on_vector_cores(self, cores: int, team: Team) -> Generator[Team]:
        """For work that so many vector cores of each group in `team` share. With none, it stays with the groups."""
        if not cores:
            yield team
            return
        b, self._is_for_group = self._builder, False
        with self._scalars.when(True), b.loop(0, cores) as core:
            cast(Operation, b.point.block.parent_op()).attributes[ON_VECTOR_CORES] = UnitAttr()
            if cores > 1:
                parts = b.sub(team.stop, team.start)
                start = named(b.add(b.mul(team.start, cores), b.mul(named(core, "core"), parts)), "from_part")
                team = Team(start, named(b.add(start, parts), "to_part"), b.mul(team.size, cores))
            yield team
        self._is_for_group = True

    def _emit_print(self, work: Print) -> None:
        from ptoc.lowering.tiling.output import emit_print

        emit_print(work, self._scalars, self._base_of)

    def _emit_products(self, kernel: Kernel, team: Team) -> None:
        from ptoc.lowering.tiling.product_loops import emit_product_kernel

        emit_product_kernel(kernel, self._machine, self._scalars, self._base_of, team)

    def _emit_on_cube(self, kernel: Kernel, team: Team) -> None:
        from ptoc.lowering.tiling.cube.loops import emit_cube_kernel

        def emit_epilogue(epilogue: Kernel) -> None:
            layouts = layouts_of(epilogue, replace(self._machine, blocks=VECTOR_CORES))
            cores = VECTOR_CORES if any(layout.looped for _, layout in layouts) else 1
            with self._on_vector_cores(cores, Team()) as pair:
                self._emit_kernel(epilogue, pair, layouts)

        emit_cube_kernel(kernel, team, self._scalars, self._base_of, emit_epilogue)

    @contextmanager
    def _equipped(self, task: Task, team: Team, has_copies: bool) -> Generator[Team]:
        """The blocks that work on `task`. If it has buffers with a copy for each block, only those that have one."""
        is_at_work: bool | SSAValue = True
        if has_copies and not task.scope.loops and not task.is_solo:
            team = replace(
                team, size=self._builder.minimum(team.size, self._scalars.index(_copies(task, self._machine)))
            )
            is_at_work = self._builder.compare("slt", team.start, team.size)
        with self._scalars.when(is_at_work):
            yield team

    def _emit_loop(self, loop: Loop, team: Team, has_locals: bool) -> None:
        b, trips = self._builder, self._scalars.index(loop.counter.extent)
        # With few iterations for each block, one that two blocks' shares meet in is divided between them.
        divides = loop.shares_body and team.size != 1 and loop.counter.extent.low < _MANY_TRIPS * self._machine.blocks
        run = team.touched(trips, b) if divides else team.share(trips, b)
        with self._scalars.loop(*run, independent=loop.is_independent and not has_locals) as number:
            self._scalars.bind(loop.counter, named(number, "iteration"))
            self._emit_all(loop.body, team.within(number, trips, b) if divides else Team())

    def _emit_kernel(self, kernel: Kernel, team: Team, layouts: Sequence[tuple[float, Layout]]) -> None:
        (longest, layout), *others = layouts
        scalars, is_chip = self._scalars, self._machine.is_chip
        suits = scalars.all_positive([-kernel.inner[0].extent + int(longest) + 1] if others else [])
        for is_chosen in scalars.either(suits):
            if is_chosen:
                tiles = Tiles(scalars, layout, kernel, self._base_of, self._machine.chip)
                TileLoops(kernel, layout, scalars, tiles, hoists=is_chip).emit(team)
            else:
                self._emit_kernel(kernel, team, others)

    def _base_of(self, buffer: GlobalBuffer) -> tuple[SSAValue, Index]:
        """The pointer to a buffer, and how far past it the first element lies."""
        if buffer.parameter is not None:
            return self._block.args[buffer.parameter], buffer.origin
        room = self._workspaces[buffer]
        return self._block.args[room.position], ZERO if room.copies == ONE else room.elements * _BLOCK
