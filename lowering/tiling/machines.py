"""What tiling needs to know about the machine that will run the tiles."""

from dataclasses import dataclass

from ptoc.dialects.pto import Arch


@dataclass(frozen=True)
class Machine:
    arch: Arch | None
    """The chip, whose copies need unit strides and whose tiles are real memory; None for a CPU."""
    grain: int
    """The fewest elements that are worth a block."""
    blocks: int
    """How many blocks there should be work for, when there is enough."""
    narrowest: int
    """The fewest columns to which a tile is cut to make work for more blocks."""

    @staticmethod
    def cpu() -> "Machine":
        return Machine(None, grain=1 << 16, blocks=8, narrowest=256)

    @staticmethod
    def ascend(arch: Arch) -> "Machine":
        return Machine(arch, grain=1 << 12, blocks=64 if arch is Arch.A5 else 48, narrowest=64)

    @property
    def is_chip(self) -> bool:
        return self.arch is not None
