"""What the driver asks of every target."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol, runtime_checkable

from ptoc.dialects.checks import DEADLOCK, INDEX_FAULT, WAIT_BITS, index_details, waits_among
from ptoc.errors import HazardError, Note, PtoError


class Executor(Protocol):
    """Runs the functions of one lowered module."""

    def run(self, functions: Sequence[str], arguments: Sequence[Any], blocks: int) -> None:
        """Launches each function in turn, on `blocks` blocks.

        A pointer's argument is a flat, contiguous, aligned array of the pointer's element size; on `npu` it may be a
        flat torch_npu tensor. A scalar's is a Python `int` in the signed range of its type, or a Python `float`.
        The driver has checked them all. A fault of the kernel raises `PtoError`.
        """

    def suitable_blocks(self, arguments: Sequence[Any], at_most: int) -> int:
        """How many blocks to launch when the caller leaves it open."""
        ...


@runtime_checkable
class Profiler(Protocol):
    def profile(self, functions: Sequence[str], arguments: Sequence[Any], blocks: int) -> Any:
        """`Executor.run`, returning what was measured."""


def failure(status: int, checks: Sequence[Note], failed_index: Callable[[], Sequence[int]] | None = None) -> PtoError:
    """The error for the non-zero status of a function of loops, given `checks_of` its module.

    `failed_index` gives the index and its limit, if the check is one of an index from data.
    """
    if status >= DEADLOCK:
        return _deadlock(status, waits_among(checks))
    if not 0 < status <= len(checks):
        return PtoError(f"the kernel failed with status {status}")
    check = checks[status - 1]
    details = index_details(*failed_index()) if failed_index and check.message.endswith(INDEX_FAULT) else ""
    return PtoError(check.message + details, check.location)


def _deadlock(status: int, waits: Sequence[Note]) -> PtoError:
    largest, notes = (1 << WAIT_BITS) - 1, list[Note]()
    for position, core in enumerate(("the cube core", "vector core 0", "vector core 1")):
        if number := status >> WAIT_BITS * position & largest:
            wait = waits[number - 1] if number < min(largest, len(waits) + 1) else Note("waits")
            notes.append(Note(f"{core} {wait.message}", wait.location))
    first, *others = notes or [Note("a core waits")]
    return HazardError(f"deadlock: {first.message}, and no core can go on", first.location, others)
