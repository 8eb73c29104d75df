"""Numbers that Python computes for each iteration at compile time, because index arithmetic cannot.

A table holds for the sizes of one call, so another size of a DYNAMIC axis is traced again.
"""

from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass
from typing import Any, Final, TypeVar

from ptoc.errors import Note, PtoError
from ptoc.frontend.tracing import algebra
from ptoc.frontend.tracing.algebra import Size
from ptoc.frontend.tracing.assumptions import Points, Range, variables_in
from ptoc.frontend.tracing.positions import error
from ptoc.frontend.tracing.trace import current_trace

MOST_ITERATIONS: Final = 1 << 16
_MOST_ENTRIES: Final = 128

Point = dict[Any, Any]
"""The value of each variable by its name. Whoever computes from it may keep results there, under other keys."""

_Value = TypeVar("_Value")


@dataclass(frozen=True)
class Table:
    """The values of the number `what`, at each value of the loop indices `names` that reaches the current scope."""

    what: str
    names: tuple[str, ...]
    rows: dict[tuple[int, ...], Any]

    @staticmethod
    def of(what: str, compute: Callable[[Point], Any], variables: Set[str]) -> "Table":
        trace = current_trace()
        if trace.depends_on_data(variables):
            raise _depends_on_data(what)
        loops = [level.name for level in trace.scope.nest if isinstance(level, Range) and level.name in variables]
        if not variables <= {*loops, *trace.sizes}:
            raise error(f"{what} depends on the index of a loop that has ended")
        nest = trace.nest if loops else ()
        for name in sorted({*variables, *variables_in(nest)} & trace.sizes.keys()):
            trace.agree(algebra.variable(name), trace.sizes[name])
        try:
            points = Points.reaching(nest, variables, trace.sizes, MOST_ITERATIONS)
        except OverflowError:
            raise too_long(what) from None
        rows: dict[tuple[int, ...], Any] = {}
        for key in (
            dict.fromkeys(zip(*(points.columns[name].tolist() for name in loops), strict=True)) if loops else [()]
        ):
            point: Point = {**trace.sizes, **dict(zip(loops, key, strict=True))}
            try:
                rows[key] = compute(point)
            except KeyError:  # a step of a recurrence does
                raise _depends_on_data(what) from None
            except (ArithmeticError, ValueError, TypeError) as fault:
                if loops or not trace.is_unreached():
                    where = " and ".join(f"{name} is {point[name]}" for name in sorted(variables))
                    raise error(f"Python cannot compute {what} when {where}: {fault}") from None
        return Table(what, tuple(loops), rows)._narrowed()

    def _narrowed(self) -> "Table":
        """Without the indices that make no difference."""
        for at in range(len(self.names)):
            rows = {key[:at] + key[at + 1 :]: value for key, value in self.rows.items()}
            if all(repr(rows[key[:at] + key[at + 1 :]]) == repr(value) for key, value in self.rows.items()):
                return Table(self.what, self.names[:at] + self.names[at + 1 :], rows)._narrowed()
        return self

    def size(self) -> Size:
        """Whole numbers, as a choice among straight lines."""
        if not all(abs(value) < 2**63 and value == int(value) for value in self.rows.values()):
            raise error(f"{self.what} does not fit a 64-bit index")
        key, entries = self._entries()
        lines: list[tuple[int, Size]] = []
        at = 0
        while at < len(entries):
            (start, first), end = entries[at], at + 1
            slope = (int(entries[end][1]) - int(first)) // (entries[end][0] - start) if end < len(entries) else 0
            slope = slope if abs(slope) < 2**31 else 0
            while end < len(entries) and entries[end][1] == int(first) + (entries[end][0] - start) * slope:
                end += 1
            lines.append((start, int(first) + (key - start) * slope if end > at + 1 else int(first)))
            at = end
        return self._tree(key, lines or [(0, 0)], algebra.select)

    def choice(self, select: Callable[[Size, Any, Any], Any]) -> Any:
        """Any numbers, as a choice that `select(condition, a, b)` builds."""
        key, entries = self._entries()
        steps = [entry for at, entry in enumerate(entries) if at == 0 or repr(entry[1]) != repr(entries[at - 1][1])]
        return self._tree(key, steps or [(0, 0)], select)

    def _entries(self) -> tuple[Size, list[tuple[int, Any]]]:
        """One size that tells the rows apart, and the rows in its order."""
        indices = {x.name: x.index for x in current_trace().scope.nest if isinstance(x, Range)}
        key: Size = 0
        keys = [0] * len(self.rows)
        for name, column in zip(self.names, zip(*self.rows, strict=True), strict=False):
            span = max(column) - min(column) + 1
            key = key * span + indices[name]
            keys = [each * span + value for each, value in zip(keys, column, strict=True)]
        return key, sorted(zip(keys, self.rows.values(), strict=True))

    def _tree(
        self, key: Size, entries: Sequence[tuple[int, _Value]], select: Callable[[Size, _Value, _Value], _Value]
    ) -> _Value:
        if len(entries) > _MOST_ENTRIES:
            raise too_long(self.what)
        if (middle := len(entries) // 2) == 0:
            return entries[0][1]
        high, low = (self._tree(key, half, select) for half in (entries[middle:], entries[:middle]))
        return select(algebra.at_least(key, entries[middle][0]), high, low)


def _depends_on_data(what: str) -> PtoError:
    return error(
        f"the kernel cannot compute {what} exactly as Python does, and cannot list its values, since they depend on "
        "a tensor's elements; compute it with tensors, starting from ptoc.full([], number)"
    )


def too_long(what: str) -> PtoError:
    return error(
        f"the kernel cannot compute {what} exactly as Python does, and this loop is too long to list its values; "
        "compute it with tensors, starting from ptoc.full([], number), or pass its values in an array",
        Note(f"ptoc lists up to {_MOST_ENTRIES} different values, over up to {MOST_ITERATIONS} iterations"),
    )
