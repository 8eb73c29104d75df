"""Finds what a tensor function takes for granted about its sizes, as checks that a caller makes before it runs."""

from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from itertools import combinations

from xdsl.dialects import arith, func, scf
from xdsl.dialects.builtin import IndexType
from xdsl.ir import Operation, SSAValue

from ptoc.dialects import pto_tensor
from ptoc.dialects.arith_extras import PREDICATES
from ptoc.dialects.locations import error_at, location_of
from ptoc.dialects.pto.program import Formula, Size, SizeCheck
from ptoc.lowering.tiling.bounds import may_hold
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
                    for check in self._equal(op, *self._source.symbolic(op.operands)):
                        yield (
                            check if op.reason is None else replace(check, message=f"{op.reason.data}: {check.message}")
                        )
                except NoFormulaError as error:
                    message = f"cannot check before a call that two sizes agree here, because one {error}"
                    raise error_at(op, f"{message}; pass that size as an argument") from None

    def implied(self) -> Iterator[SizeCheck]:
        """A clipped size is meant to differ from others: that is how a tile at a tensor's edge is written."""
        source = self._source
        pending = [self._equal(op, *sizes) for op, extents in source.meetings for sizes in self._pairs(op, extents)]
        for op, shape in source.windowed.items():
            pending += (self._inside(op, axis, extent) for axis, extent in enumerate(shape))
        for checks in pending:
            try:
                yield from checks
            except NoFormulaError:
                continue

    def _pairs(self, op: Operation, extents: tuple[Index, ...]) -> Iterator[tuple[Index, Index]]:
        """The extents that could each be the smaller. One that is sure to be is a minimum that was worked out early."""
        facts = [fact for branch, holds in _arms(op) for fact in self._facts(branch.cond, holds)]
        for a, b in combinations([extent for extent in extents if not self._is_clipped(extent)], 2):
            if may_hold([*facts, a - b - 1]) and may_hold([*facts, b - a - 1]):
                yield a, b

    def _facts(self, condition: SSAValue, holds: bool) -> list[Index]:
        """Integers that are not negative if `condition` is as `holds` says."""
        facts: list[Index] = []
        pending, indices = [condition], self._source.indices
        for value in pending:
            op = value.owner
            if isinstance(op, arith.AndIOp if holds else arith.OrIOp):
                pending += (operand for operand in op.operands if operand not in pending)
            elif isinstance(op, arith.CmpiOp) and op.lhs in indices:
                gap, predicate = indices[op.lhs] - indices[op.rhs], PREDICATES[op.name][op.predicate.value.data]
                apart = [side - 1 for side in (gap, -gap) if side.low >= 0]
                cases = {
                    "eq": ([gap, -gap], apart),
                    "ne": (apart, [gap, -gap]),
                    "sge": ([gap], [-gap - 1]),
                    "sgt": ([gap - 1], [-gap]),
                    "sle": ([-gap], [gap - 1]),
                    "slt": ([-gap - 1], [gap]),
                }
                facts += cases.get(predicate, ([], []))[not holds]
        return facts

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
        first, runs = window.offsets[axis], [n for n, along in enumerate(window.axes) if along == axis]
        sizes, steps = [window.sizes[n] for n in runs], [window.steps[n] for n in runs]
        if any(size.high <= 0 for size in sizes) or any(map(self._is_clipped, (first, *sizes, extent))):
            return
        if (
            window.along is not None
            and isinstance(op, pto_tensor.LoadOp | pto_tensor.WriteOp)
            and len(window.offsets) > 1
        ):
            return  # it may run into the next axis
        low = sum(((size - 1) * least(step, 0) for size, step in zip(sizes, steps, strict=True)), first)
        high = sum(((size - 1) * greatest(step, 0) for size, step in zip(sizes, steps, strict=True)), first)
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
        for branch, holds in _arms(op):
            yield formulas.of_condition(branch.cond, holds)
        for loop in (inner.parent_op() for inner in _outwards(op)):
            if isinstance(loop, scf.ForOp):
                start, stop = self._source.symbolic((loop.lb, loop.ub))
                yield formulas.of_index(stop - start)


def _outwards(op: Operation | None) -> Iterator[Operation]:
    while op is not None and not isinstance(op, func.FuncOp):
        yield op
        op = op.parent_op()


def _arms(op: Operation) -> Iterator[tuple[scf.IfOp, bool]]:
    """The branches around `op`, each with whether its condition holds there."""
    for inner in _outwards(op):
        if isinstance(branch := inner.parent_op(), scf.IfOp):
            yield branch, inner.parent_region() is branch.true_region


def _clipped_integers(source: Source) -> set[Index]:
    """Those that come from a minimum, a maximum or a choice. Their normal forms may no longer show it."""
    clipped: set[SSAValue] = set()
    for op in source.function.walk():
        chooses = isinstance(op, arith.MinSIOp | arith.MaxSIOp | arith.MinUIOp | arith.MaxUIOp | arith.SelectOp)
        if op.dialect_name() == "arith" and (chooses or not clipped.isdisjoint(op.operands)):
            clipped.update(op.results)
    return {source.indices[value] for value in clipped if isinstance(value.type, IndexType)}
