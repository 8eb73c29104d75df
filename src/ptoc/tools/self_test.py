"""`pto-run --self-test`: runs known kernels on a target, compares them with the CPU's, and prints a report."""

import platform
import sys
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any, Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ptoc.dialects.elements import ElementType
from ptoc.driver import Target
from ptoc.errors import PtoError
from ptoc.tools.reporting import FAULT, SUCCESS
from ptoc.tools.self_test_cases import CASES, SHAPES, SMALL_SHAPES, Case
from ptoc.tools.self_test_cube import CUBE_CASES
from ptoc.tools.self_test_mixed import MIXED_CASES
from ptoc.tools.self_test_sorts import SORT_CASES
from ptoc.tools.self_test_tiles import TILE_CASES

_BAR_WIDTH: Final = 30


class _Outcome(NamedTuple):
    cell: str
    failure: str | None = None


def self_test(
    target: str, arch: str | None, cases: Sequence[Case] = (*CASES, *TILE_CASES, *SORT_CASES, *CUBE_CASES, *MIXED_CASES)
) -> int:
    """The report is Markdown, on standard output."""
    chosen = Target.named(target, arch)
    reference = "interp" if target == "cpu" else "cpu"
    heading = [f"ptoc {version('ptoc')} self-test: {_describe(chosen)}, against {reference}"]
    heading.append(f"Python {platform.python_version()}, NumPy {np.__version__}, {platform.platform()}")
    heading.append(f"Shapes: {', '.join(f'{rows}x{cols}' for rows, cols in _shapes(chosen))}")
    pending = [(case, element) for case in cases for element in case.types]
    outcomes: dict[tuple[str, ElementType], _Outcome] = {}
    for done, (case, element) in enumerate(pending):
        _show_progress(done, len(pending), f"{case.name}, {element}")
        outcomes[case.name, element] = _run(case, element, chosen, reference)
    _show_progress(len(pending), len(pending), "")
    failures = [f"{name}, {element}: {each.failure}" for (name, element), each in outcomes.items() if each.failure]
    details = ["```", *failures, "```", ""] if failures else []
    summary = f"{len(pending) - len(failures)} of {len(pending)} passed. A number is the largest difference, in ULP."
    print("\n".join([*heading, "", *_table(outcomes), "", *details, summary]))
    return FAULT if failures else SUCCESS


def _describe(target: Target) -> str:
    """Also stops the test before it starts, if there is no device."""
    if target.name != "npu":
        return f"{target.name} ({target.arch or 'a3'})" if target.is_chip else target.name
    from ptoc.driver.device import device_for
    from ptoc.runtime.npu import session

    return f"{device_for(target)}, CANN in {session().toolkit.root.resolve()}"


def _shapes(target: Target) -> Sequence[tuple[int, int]]:
    return SMALL_SHAPES if target.name in ("interp", "sim") else SHAPES


def _run(case: Case, element: ElementType, target: Target, reference: str) -> _Outcome:
    try:
        tested, trusted = case.kernel(element, target.name, target.arch), case.kernel(element, reference, None)
    except PtoError as error:
        return _Outcome("ERROR", str(error))
    result = case.to or element
    allowed, worst = min(case.ulps, 1 if result.is_half else case.ulps) * result.is_float, 0
    for shape in case.shapes(_shapes(target)):
        inputs = case.inputs(element, shape)
        (out, found), (other, expected) = case.output(element, shape), case.output(element, shape)
        try:
            trusted(*inputs, other)
            tested(*inputs, out)
        except PtoError as error:
            return _Outcome("ERROR", f"on {shape[0]}x{shape[1]}, {error}")
        distances = _distances(found, expected, result)
        if wrong := np.count_nonzero(distances > allowed):
            row, col = map(int, np.unravel_index(np.argmax(distances), distances.shape))
            is_inside = 0 < row <= len(out) and col < out.shape[1]
            where = f"[{row - 1}, {col}]" + " (outside the output)" * (not is_inside)
            if is_inside and out.shape == inputs[0].shape == inputs[1].shape:
                where += f", from x = {inputs[0][row - 1, col]} and y = {inputs[1][row - 1, col]},"
            values = f"{where} is {found[row, col]}, not {expected[row, col]}"
            return _Outcome("WRONG", f"on {shape[0]}x{shape[1]}, {wrong} elements differ; {values}")
        worst = max(worst, int(distances.max()))
    return _Outcome(f"ok ({worst})" if worst else "ok")


def _distances(found: NDArray[Any], expected: NDArray[Any], element: ElementType) -> NDArray[Any]:
    """How many values of the type lie between each pair. Any two NaNs agree, and so do the zeros."""
    if not element.is_float:
        return (found != expected).astype(np.int64)

    def rank(values: NDArray[Any]) -> NDArray[Any]:
        bits = values.view(f"i{element.size}").astype(np.int64)
        return np.where(values != values, 1 << 40, np.where(bits < 0, -(1 << (element.bits - 1)) - bits, bits))

    return np.abs(rank(found) - rank(expected))


def _table(outcomes: dict[tuple[str, ElementType], _Outcome]) -> list[str]:
    types = [each for each in ElementType if any(each is element for _, element in outcomes)]
    rows = [["op", *map(str, types)]]
    for name in dict.fromkeys(name for name, _ in outcomes):
        rows.append([name, *(outcomes.get((name, each), _Outcome("")).cell for each in types)])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return [f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows]


def _show_progress(done: int, total: int, label: str) -> None:
    """A terminal gets one line that is redrawn; a log gets a line whenever the bar grows by a tenth."""
    line = f"[{'#' * (_BAR_WIDTH * done // total):<{_BAR_WIDTH}}] {done}/{total} {label}".rstrip()
    if sys.stderr.isatty():
        print(f"\r{line}\x1b[K", end="\n" * (done == total), file=sys.stderr, flush=True)
    elif 10 * done // total != 10 * (done - 1) // total:
        print(line, file=sys.stderr, flush=True)
