"""Timing rivals against each other on a machine whose speed drifts, and printing the result as Markdown."""

import itertools
import math
import signal
import statistics
import time
import timeit
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar

import numpy as np

_T = TypeVar("_T")
BATCH_SECONDS = 0.0005
BATCHES_PER_TURN = 4
EXTRA_SECONDS = 1.0


def best_times(calls: Mapping[str, Callable[[], object]], rounds: int = 25, warm_up: float = 0.0) -> dict[str, float]:
    """Seconds per call: each rival's best batch, from `rounds` turns and then as many as fit in `EXTRA_SECONDS`.

    A shared host is quiet only for moments, and it takes many short batches for every rival to meet one.
    Before each turn a rival runs untimed for `warm_up` seconds, in which its threads spread over the processors and
    the previous rival's stop spinning. One that is far behind the best two sits out the later rounds.
    """
    counts = {name: _batch_size(call, warm_up) for name, call in calls.items()}
    best = dict.fromkeys(calls, math.inf)
    end = math.inf
    for round in itertools.count():
        if round == rounds:
            end = time.perf_counter() + EXTRA_SECONDS
        elif time.perf_counter() > end:
            break
        for name, call in calls.items():
            if round >= 3 and best[name] > 3 * sorted(best.values())[:2][-1]:
                continue
            is_brief = best[name] < BATCHES_PER_TURN * BATCH_SECONDS
            if is_brief or warm_up:
                _keep_calling(call, warm_up)
            batches = timeit.repeat(call, number=counts[name], repeat=BATCHES_PER_TURN if is_brief else 1)
            best[name] = min(best[name], min(batches) / counts[name])
    return best


def seconds_of(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def paced(work: Callable[[], _T]) -> tuple[_T, float, float]:
    """The result, its processor time, and how often the host could have run a fixed loop in that time.

    Long work cannot take turns with a rival. The loop is timed all along it, which cancels part of the host's drift.
    """
    speeds: list[float] = []

    def sample(*_: object) -> None:
        speeds.append(1 / seconds_of(lambda: {str(number): number for number in range(500)}))

    signal.signal(signal.SIGALRM, sample)
    sample()
    signal.setitimer(signal.ITIMER_REAL, 0.005, 0.005)
    start = time.process_time()
    try:
        result = work()
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
    seconds = time.process_time() - start
    sample()
    return result, seconds, seconds * statistics.mean(speeds)


def _keep_calling(call: Callable[[], object], seconds: float) -> None:
    end = time.perf_counter() + seconds
    call()
    while time.perf_counter() < end:
        call()


def _batch_size(call: Callable[[], object], warm_up: float) -> int:
    _keep_calling(call, warm_up)
    count = 1
    while (seconds := min(timeit.repeat(call, number=count, repeat=2))) < BATCH_SECONDS / 4:
        count *= 4
    return max(1, round(count * BATCH_SECONDS / seconds))


def aligned(values: np.ndarray) -> np.ndarray:
    """A copy that starts on a cache line, as torch's and JAX's own arrays do."""
    memory = np.empty(values.nbytes + 64, np.uint8)
    start = -memory.ctypes.data % 64
    copy = memory[start : start + values.nbytes].view(values.dtype).reshape(values.shape)
    copy[...] = values
    return copy


def duration(seconds: float) -> str:
    seconds = float(f"{seconds:.3g}")
    scale, unit = next(((s, u) for s, u in ((1, "s"), (1e-3, "ms"), (1e-6, "µs")) if seconds >= s), (1e-9, "ns"))
    return f"{seconds / scale:g} {unit}"


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"\n### {title}\n")
    for row in (header, ["---", *["---:"] * (len(header) - 1)], *rows):
        print(f"| {' | '.join(row)} |", flush=True)
