"""What a checked call costs on tiny arrays, and what more threads gain on compute-bound kernels."""

import json
import os
import subprocess
import sys
from functools import partial

import numpy as np
from timing import best_times, duration, print_table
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


def compute_bound_times() -> dict[str, float]:
    times = {}
    for workload in WORKLOADS:
        if not workload.memory_bound:
            inputs, out = workload.arrays("1M")
            workload.kernel(*inputs, out)
            times |= best_times({workload.name: partial(workload.kernel, *inputs, out)}, rounds=8)
    return times


def report_threads() -> None:
    """A process reads its thread count once, so processes take turns."""
    runs: dict[int, list[dict[str, float]]] = {1: [], 2: []}
    for threads in [*runs] * 2:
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
    else:
        report_overhead()
        report_threads()
