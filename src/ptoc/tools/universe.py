"""Registers ptoc's dialects, passes and emitters with xDSL, so that stock `xdsl-opt` has them.

Every xDSL tool in the environment imports this module, so it loads nothing until it is asked.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import IO

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.universe import Universe
from xdsl.utils.target import Target

from ptoc.dialects.loading import DIALECTS

PASS_NAMES: dict[str, tuple[str, ...]] = {
    "tensor": ("pto-convert-linalg",),
    "tiles": ("pto-tile-tensors",),
    "loops": (
        "pto-form-groups",
        "pto-inline-calls",
        "pto-prepare-cube",
        "pto-guard-divisions",
        "pto-define-scalar-ops",
        "pto-convert-to-loops",
    ),
    "scheduled": (
        "pto-form-groups",
        "pto-inline-tile-calls",
        "pto-prepare-cube",
        "pto-renew-carried-tiles",
        "pto-sink-tiles",
        "pto-legalise",
        "pto-double-buffer",
        "pto-hoist-constants",
        "pto-plan-memory",
        "pto-insert-sync",
    ),
    "ascendc": (
        "pto-legalise-signals",
        "pto-expand-queues",
        "pto-split-copies",
        "pto-convert-to-ascendc",
        "pto-tidy-ascendc",
    ),
}
"""The passes of each stage, in order. They are listed here so that naming them imports none."""


def _load_pass(stage: str, name: str) -> type[ModulePass]:
    from ptoc.lowering.pipelines import Stage, passes_of

    return next(each for each in passes_of(Stage(stage)) if each.name == name)


def _load_isa_pass() -> type[ModulePass]:
    from ptoc.lowering.ascend.pto_isa import FitToIsa

    return FitToIsa


def _pipeline(stage: str, pass_name: str) -> type[ModulePass]:
    @dataclass(frozen=True)
    class Pipeline(ModulePass):
        """Runs every pass that the module still needs to reach a stage."""

        name = pass_name

        arch: str | None = None

        def apply(self, ctx: Context, op: ModuleOp) -> None:
            from ptoc.lowering.pipelines import lower

            lower(op, stage, self.arch, context=ctx)

    return Pipeline


def _emitter(kind: str, target_name: str) -> type[Target]:
    @dataclass(frozen=True)
    class Emitter(Target):
        """Lowers the module as far as needed and prints it as source."""

        name = target_name

        arch: str | None = None

        def emit(self, ctx: Context, module: ModuleOp, output: IO[str]) -> None:
            from ptoc.lowering.pipelines import emit

            output.write(emit(module, kind, self.arch))

    return Emitter


_PIPELINES = {
    "pto-lower-to-tiles": "tiles",
    "pto-lower-to-loops": "loops",
    "pto-schedule": "scheduled",
    "pto-lower-to-ascend": "ascendc",
}
_EMITTERS = {"pto-ascendc": "ascendc", "pto-isa": "pto-isa", "pto-llvm": "llvm"}

PASSES: dict[str, Callable[[], type[ModulePass]]] = {
    **{name: partial(_load_pass, stage, name) for stage, names in PASS_NAMES.items() for name in names},
    "pto-fit-to-isa": _load_isa_pass,
    **{name: partial(_pipeline, stage, name) for name, stage in _PIPELINES.items()},
}

UNIVERSE = Universe(
    all_dialects=DIALECTS,
    all_passes=PASSES,
    all_targets={name: partial(_emitter, kind, name) for name, kind in _EMITTERS.items()},
)
