"""What a checked call costs on tiny arrays, what it gains from the call before, and what more threads gain."""

import json
import os
import subprocess
import sys
from functools import partial
from itertools import cycle

import numpy as np
from timing import aligned, best_times, duration, print_table
from workloads import WORKLOADS, add

import ptoc

SCALE = 2.0


@ptoc.jit
def with_captured_values(x, y, out):
    out[:] = ptoc.maximum(x * SCALE, y)


def report_overhead() -> None:
    import torch

    rows = []
    for library, arrays in (
        (np, [np.ones(8, np.float32) for _ in range(3)]),
        (torch, [torch.ones(8) for _ in range(3)]),
    ):
        x, y, out = arrays
        theirs = partial(np.add, x, y, out) if library is np else partial(torch.add, x, y, out=out)
        calls = {"add": partial(add, *arrays), "captured": partial(with_captured_values, *arrays), "theirs": theirs}
        for call in calls.values():
            call()
        rows.append([library.__name__, *map(duration, best_times(calls, rounds=25).values())])
    print_table("A call on 8 elements", ["arrays of", "ptoc add", "with captured values", "their add"], rows)


def call_in_turn(function, calls) -> None:
    function(*next(calls))


def report_reuse() -> None:
    """A launch starts where the last one ended, which only helps if they share arrays. On one thread, as NumPy is."""
    x, y, z, *_ = arrays = [aligned(np.zeros((256, 1024), np.float32)) for _ in range(300)]
    patterns = {
        "the same each time": [(x, y, z)],
        "the last result is an input": [(x, y, z), (z, y, x)],
        "none from the last 99 calls": [arrays[first : first + 3] for first in range(0, len(arrays), 3)],
    }
    rows = []
    for name, calls in patterns.items():
        for call in calls:
            add(*call)
        rivals = {"ptoc": add, "NumPy": np.add}
        turns = cycle(calls)
        ours, theirs = best_times({who: partial(call_in_turn, each, turns) for who, each in rivals.items()}).values()
        rows.append([name, duration(ours), duration(theirs), f"{theirs / ours:.2f}"])
    print_table("add at 256K elements", ["arrays", "ptoc", "NumPy", "x NumPy"], rows)


def compute_bound_times() -> dict[str, float]:
    times = {}
    for workload in WORKLOADS:
        if not workload.memory_bound:
            inputs, out = workload.arrays("1M")
            workload.kernel(*inputs, out)
            times |= best_times({workload.name: partial(workload.kernel, *inputs, out)}, rounds=40)
    return times


def report_threads() -> None:
    """A process reads its thread count once, so processes take turns."""
    runs: dict[int, list[dict[str, float]]] = {1: [], 2: []}
    for threads in [*runs] * 3:
        environment = os.environ | {"PTOC_NUM_THREADS": str(threads)}
        runs[threads].append(
            json.loads(subprocess.check_output([sys.executable, __file__, "--times"], env=environment))
        )
    one, two = ({name: min(run[name] for run in each) for name in each[0]} for each in runs.values())
    rows = [[name, duration(one[name]), duration(two[name]), f"{one[name] / two[name]:.2f}"] for name in one]
    print_table("Threads at 1M elements", ["workload", "1 thread", "2 threads", "speed-up"], rows)


if __name__ == "__main__":
    if sys.argv[1:] == ["--times"]:
        print(json.dumps(compute_bound_times()))
    elif sys.argv[1:] == ["--reuse"]:
        report_reuse()
    else:
        report_overhead()
        subprocess.run([sys.executable, __file__, "--reuse"], env=os.environ | {"PTOC_NUM_THREADS": "1"}, check=True)
        report_threads()
