"""How well scheduled kernels use a chip, by the simulator's cost model. No chip was measured."""

import sys
import time

import numpy as np
from workloads import WORKLOADS, Workload

ELEMENTWISE = ("add", "mul_no_nan", "exp", "gelu", "swiglu f32", "swiglu bf16")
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
    busy = profile.utilisation(profile.bounding_pipe)
    traffic = (profile.bytes_loaded + profile.bytes_stored) / sum(array.nbytes for array in (*inputs, out))
    is_met = busy >= (0.85 if workload.name in BY_ROWS else 0.9) and traffic <= MOST_TRAFFIC and seconds < MOST_SECONDS
    cells = workload.name, arch, f"{profile.cycles:,}", f"{profile.bounding_pipe} {busy:.1%}", f"{traffic:.3f}"
    print(f"| {' | '.join(cells)} | {seconds:.1f} s |{'' if is_met else ' misses a goal'}", flush=True)
    return is_met


def main() -> int:
    print("| Kernel | Arch | Modelled cycles | Busiest pipe | Bytes moved / least | Compile and simulate |")
    print("|---|---|--:|---|--:|--:|")
    chosen = [workload for workload in WORKLOADS if workload.name in (*ELEMENTWISE, *BY_ROWS)]
    results = [measure(workload, arch) for workload in chosen for arch in ("a3", "a5")]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
