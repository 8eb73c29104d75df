"""The resources that the ops' memory effects name: each address space, all valid shapes, all signals, the output."""

from collections.abc import Iterable
from dataclasses import dataclass

from xdsl.ir import Operation, SSAValue
from xdsl.traits import EffectInstance, MemoryEffect, MemoryEffectKind, Resource

from ptoc.dialects.pto.hardware import Space
from ptoc.dialects.pto.types import space_of


@dataclass(frozen=True)
class Contents(Resource):
    """The elements in one address space."""

    space: Space

    def name(self) -> str:
        return self.space


@dataclass(frozen=True)
class ValidShapes(Resource):
    """The valid shapes of tiles. Each belongs to a handle, and not to the memory behind it."""

    def name(self) -> str:
        return "valid shapes"


@dataclass(frozen=True)
class Signals(Resource):
    """The counters between cores."""

    def name(self) -> str:
        return "signals"


@dataclass(frozen=True)
class Output(Resource):
    """What the kernel has printed."""

    def name(self) -> str:
        return "output"


def on_contents(kind: MemoryEffectKind, values: Iterable[SSAValue]) -> set[EffectInstance]:
    return {EffectInstance(kind, value, Contents(space)) for value in values if (space := space_of(value)) is not None}


def on_valid_shapes(kind: MemoryEffectKind, values: Iterable[SSAValue]) -> set[EffectInstance]:
    return {EffectInstance(kind, value, ValidShapes()) for value in values if space_of(value) not in (None, Space.GM)}


class AllocatesTile(MemoryEffect):
    @classmethod
    def get_effects(cls, op: Operation) -> set[EffectInstance]:
        return on_contents(MemoryEffectKind.ALLOC, op.results)


class AllocatesValidShape(MemoryEffect):
    """Two such ops with equal operands are not one: `set_validshape` can change either result alone."""

    @classmethod
    def get_effects(cls, op: Operation) -> set[EffectInstance]:
        return on_valid_shapes(MemoryEffectKind.ALLOC, op.results)


class ReadsValidShapes(MemoryEffect):
    @classmethod
    def get_effects(cls, op: Operation) -> set[EffectInstance]:
        return on_valid_shapes(MemoryEffectKind.READ, op.operands)


class WritesValidShape(MemoryEffect):
    @classmethod
    def get_effects(cls, op: Operation) -> set[EffectInstance]:
        return on_valid_shapes(MemoryEffectKind.WRITE, op.operands)


class Prints(MemoryEffect):
    @classmethod
    def get_effects(cls, op: Operation) -> set[EffectInstance]:
        return {EffectInstance(MemoryEffectKind.WRITE, resource=Output())}


class Synchronises(MemoryEffect):
    """Another core relies on such an op, so it is never dropped or merged with one like it."""

    @classmethod
    def get_effects(cls, op: Operation) -> set[EffectInstance]:
        return {EffectInstance(MemoryEffectKind.WRITE, resource=Signals())}
