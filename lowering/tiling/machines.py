"""What tiling needs to know about the machine that will run the tiles."""

from dataclasses import dataclass

from ptoc.dialects.pto import Arch
from ptoc.dialects.pto.chips import Chip, chip_of


@dataclass(frozen=True)
class Machine:
    chip: Chip | None
    """The chip, whose copies need unit strides and whose tiles are real memory; None for a CPU."""
    grain: int
    """The fewest elements that are worth a block."""
    blocks: int
    """How many blocks there should be work for, when there is enough."""
    narrowest: int
    """The fewest columns to which a tile is cut to make work for more blocks."""
    reduced: int = 1 << 11
    """How many elements of whole rows a CPU reduces at once: its first cache holds them and the next tile's too."""
    crossed: int = 64
    """The most columns of a tile with a transposed operand: the lines of one row are still cached for the next."""
    colliding: int = 16
    """The same, if those lines compete for few sets of the cache."""
    sorted: int = 1 << 18
    """The longest row that is sorted in one tile."""

    @staticmethod
    def cpu() -> "Machine":
        return Machine(None, grain=1 << 14, blocks=16, narrowest=256)

    @staticmethod
    def interpreter() -> "Machine":
        """Each op on a tile is a call of NumPy's, whose cost only large tiles hide."""
        return Machine(None, grain=1 << 16, blocks=1, narrowest=256, reduced=1 << 16, crossed=256, colliding=256)

    @staticmethod
    def ascend(arch: Arch) -> "Machine":
        chip = chip_of(arch)
        return Machine(chip, grain=1 << 12, blocks=chip.vector_core.count, narrowest=64, sorted=1 << 11)

    @property
    def is_chip(self) -> bool:
        return self.chip is not None
