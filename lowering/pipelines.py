"""The order of the passes, from any level to any stage below it.

Each stage is imported when it is first needed: start-up is most of the time that a small kernel takes.
"""

from collections.abc import Callable, Sequence
from dataclasses import fields
from enum import StrEnum
from importlib import import_module
from typing import Any, Literal

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, TensorType
from xdsl.passes import ModulePass

from ptoc.dialects.limits import reporting_stack_overflow
from ptoc.dialects.loading import DIALECTS
from ptoc.dialects.locations import error_at
from ptoc.dialects.pto import PORTABLE, SCHEDULED, Arch, PtrType, TileType, ViewType, set_arch
from ptoc.dialects.pto.rules import check_ptoas_rules
from ptoc.errors import PtoError
from ptoc.lowering.foreign import FOREIGN_DIALECTS, has_foreign_functions, mark_loops_as_entries


class Stage(StrEnum):
    """A level of IR, and the passes that lead to it from the level above."""

    LINALG = "linalg"
    TENSOR = "tensor"
    TILES = "tiles"
    LOOPS = "loops"
    SCHEDULED = "scheduled"
    ASCENDC = "ascendc"


Machine = Literal["cpu", "interp", "ascend"]
Observer = Callable[[ModulePass, ModuleOp], None]

_ABOVE = {
    Stage.TENSOR: Stage.LINALG,
    Stage.TILES: Stage.TENSOR,
    Stage.LOOPS: Stage.TILES,
    Stage.SCHEDULED: Stage.TILES,
    Stage.ASCENDC: Stage.SCHEDULED,
}

_PASS_LISTS = {
    Stage.TENSOR: ["linalg.PASSES"],
    Stage.TILES: ["tiling.PASSES"],
    Stage.LOOPS: ["loops.PASSES"],
    Stage.SCHEDULED: ["ascend.schedule.PREPARATION", "ascend.legalise.PASSES", "ascend.schedule.PASSES"],
    Stage.ASCENDC: ["ascend.to_ascendc.PASSES"],
}

EMITTERS = {
    "ascendc": (Stage.ASCENDC, "ascend.emit_ascendc.emit"),
    "pto-isa": (Stage.SCHEDULED, "ascend.pto_isa.emit"),
    "llvm": (Stage.LOOPS, "loops.llvm.emit"),
}
"""For each kind of source, the stage that it is printed from and the function that prints it."""


def passes_of(stage: Stage) -> tuple[type[ModulePass], ...]:
    return tuple(each for name in _PASS_LISTS.get(stage, ()) for each in _load(name))


def stage_of(module: ModuleOp) -> Stage | None:
    """The highest level that has ops in `module`, or None for plain upstream IR such as our loops."""
    dialects: set[str] = set()
    for op in module.walk():
        dialect = op.name.partition(".")[0]
        dialects.add(dialect)
        if dialect in ("arith", "math") and any(isinstance(type, TensorType) for type in op.result_types):
            dialects.add("linalg")
        arguments = (argument for region in op.regions for block in region.blocks for argument in block.args)
        if any(isinstance(argument.type, PtrType | ViewType | TileType) for argument in arguments):
            dialects.add("pto")
    has_foreign = not FOREIGN_DIALECTS.isdisjoint(dialects) or (
        dialects.isdisjoint(DIALECTS) and has_foreign_functions(module)
    )
    if has_foreign and SCHEDULED not in module.attributes:  # what scheduling has left is the host's
        return Stage.LINALG
    if "pto_tensor" in dialects:
        return Stage.TENSOR
    if "ascendc" in dialects:
        return Stage.ASCENDC
    if SCHEDULED in module.attributes:
        return Stage.SCHEDULED if "pto" in dialects else None
    return Stage.TILES if "pto" in dialects else None


def lower(
    module: ModuleOp,
    stage: Stage | str,
    arch: Arch | str | None = None,
    *,
    machine: Machine | None = None,
    strict: bool = False,
    context: Context | None = None,
    after_each: Observer | None = None,
) -> ModuleOp:
    """Runs, in place, every pass that `module` still needs to reach `stage`, and returns it.

    `arch` overrides the module's own. `machine` says what tiles are sized for; by default the CPU on the way to
    loops, and otherwise the chip. `strict` marks the divisors in loops, for the interpreter to stop at a zero.
    """
    if stage not in list(Stage):
        raise PtoError(f"unknown stage '{stage}': expected one of {', '.join(Stage)}")
    goal = Stage(stage)
    if arch is not None:
        set_arch(module, Arch.named(arch))
    context = context or Context()
    options = {"machine": machine or ("cpu" if goal is Stage.LOOPS else "ascend"), "strict": strict}
    with reporting_stack_overflow():
        start = stage_of(module)
        if start is None and goal in (Stage.SCHEDULED, Stage.ASCENDC) and mark_loops_as_entries(module):
            start = Stage.LINALG
        if start is Stage.TILES and PORTABLE not in module.attributes:
            check_ptoas_rules(module)
        for step in _route(module, start, goal):
            for definition in passes_of(step):
                each = definition(**{f.name: options[f.name] for f in fields(definition) if f.name in options})
                each.apply(context, module)
                if after_each is not None:
                    after_each(each, module)
    return module


def emit(module: ModuleOp, kind: str, arch: Arch | str | None = None) -> str:
    """Lowers `module` in place as far as needed, and prints it as `ascendc`, `pto-isa` or `llvm` source."""
    if kind not in EMITTERS:
        raise PtoError(f"cannot emit '{kind}': expected one of {', '.join(EMITTERS)}")
    stage, emitter = EMITTERS[kind]
    lower(module, stage, arch)
    with reporting_stack_overflow():
        return _load(emitter)(module)


def _route(module: ModuleOp, start: Stage | None, goal: Stage) -> Sequence[Stage]:
    if start is None:
        if goal in (Stage.SCHEDULED, Stage.ASCENDC) and any(op.name.startswith("memref.") for op in module.walk()):
            raise error_at(module, f"this IR is already loops for the CPU, so it cannot become {goal} IR")
        start = Stage.TILES if Stage.TILES in _lineage(goal) else goal  # an entry may have only scalars
    if start is Stage.SCHEDULED and goal is Stage.LOOPS:
        start = Stage.TILES  # scheduled IR is tile IR, and the loops ignore its flags
    if goal in _lineage(start):
        return []
    if start not in (wanted := _lineage(goal)):
        raise error_at(module, f"this is {start} IR, which cannot become {goal} IR")
    return wanted[: wanted.index(start)][::-1]


def _lineage(stage: Stage) -> list[Stage]:
    """`stage` and the stages above it, nearest first."""
    return [stage, *_lineage(_ABOVE[stage])] if stage in _ABOVE else [stage]


def _load(path: str) -> Any:
    package, _, name = path.rpartition(".")
    return getattr(import_module(f"ptoc.lowering.{package}"), name)
