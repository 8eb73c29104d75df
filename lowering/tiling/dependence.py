"""Whether two accesses to global memory can touch the same element."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from math import inf
from typing import Final

from ptoc.lowering.tiling.bounds import may_hold
from ptoc.lowering.tiling.indices import ZERO, Atom, Axis, Counter, DataIndex, Index, Symbol, Variable, data_indices
from ptoc.lowering.tiling.source import GlobalBuffer, Shape

_PRIMED: Final = 1 << 40
"""Added to a serial number to name the same variable at another time."""


@dataclass(frozen=True)
class GlobalAccess:
    """The element of `buffer` that a kernel touches at each point of its axes."""

    buffer: GlobalBuffer
    index: Shape
    overflows: bool = False
    """The index may run past the end of one axis of the buffer into the next, so only the address has a meaning."""
    is_serial: bool = False
    """Where its indices from data are the same twice, the second access has to see what the first wrote."""

    @cached_property
    def data_indices(self) -> tuple[DataIndex, ...]:
        return data_indices(self.index)

    @property
    def data_axes(self) -> frozenset[Axis]:
        """The axes along which its indices from data vary."""
        return frozenset[Axis]().union(*(atom.axes for atom in self.data_indices))

    @cached_property
    def moves_elements(self) -> bool:
        """Whether neighbours in a tile may lie anywhere: indices from data vary along the innermost axis."""
        if not self.data_axes or self.is_serial:
            return False
        innermost = next(index for index in reversed(self.index) if index.axes)
        return innermost.axes <= self.data_axes

    @cached_property
    def address(self) -> Index:
        return sum((i * stride for i, stride in zip(self.index, self.buffer.strides, strict=True)), ZERO)


def may_meet(a: GlobalAccess, b: GlobalAccess, apart_after: float = inf) -> bool:
    """Whether any element of `a` may be one of `b`.

    Loops and integers that are defined after the position `apart_after` take their values independently in the two.
    """
    return a.buffer is b.buffer and _may_equal(a, b, _priming(apart_after))


def may_meet_later(a: GlobalAccess, b: GlobalAccess, counter: Counter) -> bool:
    """Whether `a` in one iteration of a loop may touch what `b` touches in a later one."""
    later = Index.of(counter) + 1 + Symbol(counter.serial + _PRIMED, 0)
    return a.buffer is b.buffer and _may_equal(a, b, _priming(counter.serial, {counter: later}))


def _may_equal(a: GlobalAccess, b: GlobalAccess, prime: Callable[[Atom], Index]) -> bool:
    overflows = a.overflows or b.overflows or a.buffer.is_overflowed
    pairs = [(a.address, b.address)] if overflows else zip(a.index, b.index, strict=True)
    gaps = [lhs - rhs.map_atoms(prime) for lhs, rhs in pairs]
    if any(gap.low > 0 or gap.high < 0 for gap in gaps):
        return False
    # The axes of a buffer seldom share unknowns, and small systems are much quicker to solve than one large one.
    return all(may_hold([gap, -gap]) for gap in gaps)


def _priming(after: float, fixed: dict[Atom, Index] | None = None) -> Callable[[Atom], Index]:
    primed = fixed or {}

    def prime(atom: Atom) -> Index:
        if atom not in primed:
            parts = [part.map_atoms(prime) for part in atom.parts]
            if isinstance(atom, DataIndex):
                primed[atom] = Index.of(DataIndex(atom.serial + _PRIMED, parts[0], atom.axes))
            elif isinstance(atom, Variable) and (isinstance(atom, Axis) or atom.serial > after):
                primed[atom] = Index.of(type(atom)(atom.serial + _PRIMED, *parts))
            elif isinstance(atom, Symbol) and atom.serial > after:
                primed[atom] = Index.of(Symbol(atom.serial + _PRIMED, atom.low, atom.high))
            else:
                primed[atom] = atom.rebuilt(parts)
        return primed[atom]

    return prime
