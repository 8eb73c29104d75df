"""Timing rivals against each other on a machine whose speed drifts, and printing the result as Markdown."""

import math
import time
import timeit
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

BATCH_SECONDS = 0.002


def best_times(calls: Mapping[str, Callable[[], object]], rounds: int = 25, warm_up: float = 0.0) -> dict[str, float]:
    """Seconds per call: the best of `rounds` batches, with the rivals taking turns.

    Before each batch a rival runs untimed for `warm_up` seconds, in which its threads spread over the processors and
    the previous rival's stop spinning. One that is far behind the best two sits out the later rounds.
    """
    counts = {name: _batch_size(call, warm_up) for name, call in calls.items()}
    best = dict.fromkeys(calls, math.inf)
    for round in range(rounds):
        for name, call in calls.items():
            if round >= 3 and best[name] > 3 * sorted(best.values())[:2][-1]:
                continue
            if counts[name] > 1 or warm_up:
                _keep_calling(call, warm_up)
            best[name] = min(best[name], timeit.timeit(call, number=counts[name]) / counts[name])
    return best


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
