"""A fused f32 SwiGLU on 256K elements against NumPy with a preallocated output, on one thread."""

import os
from functools import partial

from peers import with_numpy
from timing import best_times, duration
from workloads import WORKLOADS


def main() -> None:
    os.environ["PTOC_NUM_THREADS"] = "1"
    workload = next(each for each in WORKLOADS if each.name == "swiglu f32")
    inputs, out = workload.arrays("256K")
    calls = {"ptoc": partial(workload.kernel, *inputs, out), "NumPy": partial(with_numpy.swiglu, *inputs, out, None)}
    for name, call in calls.items():
        out[...] = 0
        call()
        workload.check(inputs, out, name)
    times = best_times(calls, rounds=100)
    print(f"ptoc {duration(times['ptoc'])}, NumPy {duration(times['NumPy'])}: {times['NumPy'] / times['ptoc']:.1f}x")


if __name__ == "__main__":
    main()
