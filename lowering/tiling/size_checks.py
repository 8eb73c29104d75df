"""Finds what a tensor function takes for granted about its sizes, as checks that a caller makes before it runs."""

from collections.abc import Iterator
from dataclasses import replace
from functools import reduce

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import IndexType
from xdsl.ir import Operation, SSAValue

from ptoc.dialects import pto_tensor
from ptoc.dialects.locations import error_at, location_of
from ptoc.dialects.pto.program import Formula, Size, SizeCheck
from ptoc.lowering.tiling.indices import ZERO, Extremum, Index, greatest, least
from ptoc.lowering.tiling.size_formulas import NoFormulaError, SizeFormulas
from ptoc.lowering.tiling.source import Source


def size_checks(source: Source) -> tuple[SizeCheck, ...]:
    """Raises a `PtoError` for sizes that disagree in every call."""
    finder = _Finder(source)
    checks: dict[tuple[Size, Size], SizeCheck] = {}
    for check in (*finder.stated(), *finder.implied()):
        if (check.expected, check.found) not in checks:
            checks.setdefault((check.found, check.expected), check)
    return tuple(checks.values())


class _Finder:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._clipped = _clipped_integers(source)

    def stated(self) -> Iterator[SizeCheck]:
        for op in self._source.function.walk():
            if isinstance(op, pto_tensor.RequireEqualOp):
                try:
                    yield from self._equal(op, *self._source.symbolic(op.operands))
                except NoFormulaError as error:
                    message = f"cannot check before a call that two sizes agree here, because one {error}"
                    raise error_at(op, f"{message}; pass that size as an argument") from None

    def implied(self) -> Iterator[SizeCheck]:
        """A clipped size is meant to differ from others: that is how a tile at a tensor's edge is written."""
        source = self._source
        pending = [self._equal(op, *sizes) for op, extents in source.meetings for sizes in self._pairs(extents)]
        for op, shape in source.windowed.items():
            pending += (self._inside(op, axis, extent) for axis, extent in enumerate(shape))
        for checks in pending:
            try:
                yield from checks
            except NoFormulaError:
                continue

    def _pairs(self, extents: tuple[Index, ...]) -> list[tuple[Index, Index]]:
        exact = [extent for extent in extents if not self._is_clipped(extent)]
        return [(extent, exact[0]) for extent in exact[1:]]

    def _is_clipped(self, size: Index) -> bool:
        return size in self._clipped or any(
            isinstance(atom, Extremum) or Index.of(atom) in self._clipped or any(map(self._is_clipped, atom.parts))
            for atom in size.atoms
        )

    def _equal(self, op: Operation, first: Index, second: Index) -> Iterator[SizeCheck]:
        if first == second:
            return
        formulas = SizeFormulas(self._source)
        check = SizeCheck.equal(formulas.of_index(first), formulas.of_index(second), self._source.parameters)
        yield from self._check(op, check, formulas, [])

    def _inside(self, op: Operation, axis: int, extent: Index) -> Iterator[SizeCheck]:
        window = self._source.windows[op]
        first, size, step = window.offsets[axis], window.sizes[axis], window.steps[axis]
        low, high = (first, first + (size - 1) * step)[:: 1 if step > 0 else -1]
        if size.high <= 0 or any(map(self._is_clipped, (first, size, extent))):
            return
        for found, expected, message in (
            (greatest(high + 1, extent), extent, "needs {found} elements along axis {axis}, but there are {expected}"),
            (least(low, 0), ZERO, "reaches element {found} along axis {axis}"),
        ):
            if found != expected:
                formulas = SizeFormulas(self._source)
                message = f"the window of {op.name} {message.replace('{axis}', str(axis))}"
                check = SizeCheck(formulas.of_index(found), formulas.of_index(expected), message)
                yield from self._check(op, check, formulas, [formulas.of_index(n) for n in window.sizes if n.low <= 0])

    def _check(
        self, op: Operation, check: SizeCheck, formulas: SizeFormulas, counts: list[Size]
    ) -> Iterator[SizeCheck]:
        """`check`, for calls that reach `op` and in which all `counts` are positive."""
        counts = [*counts, *self._entries(op, formulas)]
        if any(isinstance(count, int) and count <= 0 for count in counts):
            return
        if open_counts := [count for count in counts if not isinstance(count, int)]:
            check = replace(check, when=reduce(lambda a, b: Formula("min", a, b), open_counts))
        elif isinstance(check.found, int) and isinstance(check.expected, int):
            raise error_at(op, check.describe(check.found, check.expected))
        yield replace(check, location=location_of(op))

    def _entries(self, op: Operation, formulas: SizeFormulas) -> Iterator[Size]:
        """For each loop and branch around `op`, a number that is positive if the code inside runs."""
        while (parent := op.parent_op()) is not None and parent is not self._source.function:
            if isinstance(parent, scf.ForOp):
                start, stop = self._source.symbolic((parent.lb, parent.ub))
                yield formulas.of_index(stop - start)
            elif isinstance(parent, scf.IfOp):
                yield formulas.of_condition(parent.cond, op.parent_region() is parent.true_region)
            op = parent


def _clipped_integers(source: Source) -> set[Index]:
    """Those that come from a minimum, a maximum or a choice. Their normal forms may no longer show it."""
    clipped: set[SSAValue] = set()
    for op in source.function.walk():
        chooses = isinstance(op, arith.MinSIOp | arith.MaxSIOp | arith.MinUIOp | arith.MaxUIOp | arith.SelectOp)
        if op.dialect_name() == "arith" and (chooses or not clipped.isdisjoint(op.operands)):
            clipped.update(op.results)
    return {source.indices[value] for value in clipped if isinstance(value.type, IndexType)}
