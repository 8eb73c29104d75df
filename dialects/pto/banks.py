"""When the operands of a vector instruction get in each other's way in tile memory."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

from ptoc.dialects.pto.hardware import BLOCK_BYTES, REPEAT_BYTES

_REPEAT_BLOCKS = REPEAT_BYTES // BLOCK_BYTES


class Stream(NamedTuple):
    """The blocks of one operand that an instruction goes through."""

    address: int
    stride: int = _REPEAT_BLOCKS
    """In blocks, from one repeat to the next."""
    width: int = _REPEAT_BLOCKS
    """The blocks in a repeat."""


class Banks(NamedTuple):
    """Consecutive blocks go to consecutive groups, and each group has one bank for every `span` bytes of memory.

    In one cycle a group serves one read, and a bank either a read or a write. A result is written one repeat later
    than its sources are read.
    """

    groups: int
    span: int

    def conflicts(self, dst: Stream | None, sources: Sequence[Stream], repeats: int) -> float:
        """The share of the repeats that need a second cycle. Each operand is taken to be in the banks of its middle."""

        def reduced(stream: Stream) -> tuple[int, Stream]:
            bank = (stream.address + stream.stride * BLOCK_BYTES * (repeats // 2)) // self.span
            return bank, stream._replace(address=stream.address % (self.groups * BLOCK_BYTES))

        return _conflicts(self.groups, None if dst is None else reduced(dst), tuple(map(reduced, sources)))


@lru_cache(4096)
def _conflicts(groups: int, dst: tuple[int, Stream] | None, sources: Sequence[tuple[int, Stream]]) -> float:
    def touched(stream: Stream, repeat: int) -> set[int]:
        first = stream.address // BLOCK_BYTES + repeat * stream.stride
        return {block % groups for block in range(first, first + stream.width)}

    def has_conflict(repeat: int) -> bool:
        reads = [(bank, touched(stream, repeat)) for bank, stream in sources]
        if any(one & other for (_, one), (_, other) in combinations(reads, 2)):
            return True
        return dst is not None and any(bank == dst[0] and read & touched(dst[1], repeat - 1) for bank, read in reads)

    return sum(map(has_conflict, range(groups))) / groups
