"""How far compiled kernels are from their bounds. Every figure is modelled by the simulator: no chip was measured."""

import sys
import time
from dataclasses import replace

import ml_dtypes
import numpy as np
from workloads import WORKLOADS, Workload

import ptoc


@ptoc.jit
def rope(x, angles, out):
    a, b, cos, sin = x[:, 0::2], x[:, 1::2], angles[:, 0::2], angles[:, 1::2]
    out[:, 0::2], out[:, 1::2] = a * cos - b * sin, b * cos + a * sin


def _rope(x, angles):
    return (x.view(complex) * angles.view(complex)).view(float)


_BY_NAME = {workload.name: workload for workload in WORKLOADS}
KERNELS = [
    *(_BY_NAME[name] for name in ("add", "mul_no_nan", "exp", "gelu")),
    replace(_BY_NAME["gelu"], name="gelu f16", dtype=np.float16),
    *(_BY_NAME[name] for name in ("swiglu f32", "swiglu bf16", "softmax", "rms_norm")),
    Workload("rope, interleaved bf16", rope, _rope, ("matrix", "row"), ml_dtypes.bfloat16),
]
MOST_TIMES_BOUND = {"gelu": 4.5, "gelu f16": 2.5}
"""These wait for the vector pipe. The others have to stay within `NEAR`."""
NEAR = 1.6
"""Long copies reach five sixths of A3's peak, and a launch takes up to a sixth of these kernels' bounds."""
BY_ROWS = ("softmax", "rms_norm")
MOST_TRAFFIC, MOST_SECONDS = 1.05, 20


def measure(workload: Workload, arch: str) -> bool:
    """Prints a row of the table, and gives whether it meets its goals."""
    inputs, out = workload.arrays("16M")
    if workload.name in BY_ROWS:
        *inputs, out = (np.resize(x, (16384 if len(x) > 1 else 1, 1000)) for x in (*inputs, out))
    start = time.perf_counter()
    profile = workload.kernel.on("sim", arch=arch).profile(*inputs, out)
    seconds = time.perf_counter() - start
    workload.check(inputs, out, "sim")
    traffic = (profile.bytes_loaded + profile.bytes_stored) / sum(array.nbytes for array in (*inputs, out))
    is_near = profile.times_bound <= MOST_TIMES_BOUND.get(workload.name, NEAR)
    is_met = is_near and traffic <= MOST_TRAFFIC and seconds < MOST_SECONDS
    times = f"{profile.microseconds:,.1f}", f"{profile.bound.microseconds:,.1f}", f"{profile.times_bound:.2f}"
    cells = workload.name, arch, *times, f"{traffic:.3f}", f"{seconds:.1f} s"
    print(f"| {' | '.join(cells)} |{'' if is_met else ' misses a goal'}", flush=True)
    return is_met


def main() -> int:
    print("| Kernel | Arch | Modelled us | Bound, us | Times the bound | Bytes moved / least | Compile and simulate |")
    print("|---|---|--:|--:|--:|--:|--:|")
    results = [measure(workload, arch) for workload in KERNELS for arch in ("a3", "a5")]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
