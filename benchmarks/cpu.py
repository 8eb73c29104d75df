"""The cpu target beside NumPy, numexpr, torch, torch.compile, JAX and numba. Prints Markdown, and draws a chart."""

import argparse
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from functools import partial
from importlib import import_module, metadata
from pathlib import Path

import numpy as np
from timing import best_times, duration, print_table
from workloads import COPY, SHAPES, WORKLOADS, Workload

from ptoc.runtime.cpu import Machine

SIZES = ("1K", "256K", "16M")
PEERS = {
    "NumPy": "with_numpy.variants",
    "numexpr": "with_numexpr.variants",
    "torch": "with_torch.eager_variants",
    "torch.compile": "with_torch.compiled_variants",
    "JAX": "with_jax.variants",
    "numba": "with_numba.variants",
}

Times = dict[str, dict[str, dict[str, float]]]
"""Seconds by size, workload and contestant."""


def measure(workload: Workload, size: str, threads: int, peers: list[str]) -> dict[str, float]:
    inputs, out = workload.arrays(size)
    calls = {"ptoc/0": partial(workload.kernel, *inputs, out)}
    for peer in peers:
        module, function = PEERS[peer].split(".")
        variants = getattr(import_module(f"peers.{module}"), function)(workload.function, inputs, out, threads)
        calls |= {f"{peer}/{number}": call for number, call in enumerate(variants)}
    for name, call in calls.items():
        out[...] = np.nan
        result = call()
        workload.check(inputs, np.array(result) if name.startswith("JAX") else out, name)
    return best_of_each(calls, threads)


def best_of_each(calls: Mapping[str, Callable[[], object]], threads: int) -> dict[str, float]:
    """The time of each contestant's fastest variant. A call is named CONTESTANT/VARIANT."""
    best: dict[str, float] = {}
    for name, seconds in best_times(calls, warm_up=0.025 * (threads > 1)).items():
        contestant = name.split("/")[0]
        best[contestant] = min(seconds, best.get(contestant, math.inf))
    return best


def measure_all(options: argparse.Namespace) -> Times:
    chosen = [each for each in WORKLOADS if not options.only or each.function in options.only]
    times: Times = {size: {} for size in options.sizes}
    for size in options.sizes:
        for workload in [*chosen, COPY] if size == "16M" else chosen:
            times[size][workload.name] = row = measure(workload, size, options.threads, options.peers)
            cells = ", ".join(f"{name} {duration(seconds)}" for name, seconds in row.items())
            print(f"{options.threads} x {size} {workload.name}: {cells}", file=sys.stderr)
    return times


def measure_in_child(threads: int) -> Times:
    """Libraries size their pools when they load, and JAX's follows only the processors that it may use."""
    variables = ("PTOC_NUM_THREADS", "OMP_NUM_THREADS", "NUMBA_NUM_THREADS", "NUMEXPR_MAX_THREADS")
    processors = sorted(os.sched_getaffinity(0))[-threads:]
    with tempfile.NamedTemporaryFile("r") as results:
        subprocess.run(
            [sys.executable, *sys.argv, "--threads", str(threads), "--results", results.name],
            env=os.environ | dict.fromkeys(variables, str(threads)),
            preexec_fn=lambda: os.sched_setaffinity(0, processors),
            check=True,
        )
        return json.load(results)


def speed_up(row: dict[str, float]) -> tuple[float, str]:
    peer = min((name for name in row if name != "ptoc"), key=row.__getitem__)
    return row[peer] / row["ptoc"], peer


def workload_rows(times: Times, size: str) -> dict[str, dict[str, float]]:
    return {name: row for name, row in times[size].items() if name != COPY.name}


def label(threads: int) -> str:
    return f"{threads} thread{'s' * (threads > 1)}"


def cells(row: dict[str, float]) -> list[str]:
    ratio, peer = speed_up(row)
    return [duration(row["ptoc"]), f"**{ratio:.2f}** {peer}" if ratio < 1 else f"{ratio:.2f} {peer}"]


def report_speed_ups(threads: int, times: Times) -> None:
    columns = [workload_rows(times, size) for size in times]

    rows = [[name, *(cell for column in columns for cell in cells(column[name]))] for name in columns[0]]
    means = [statistics.geometric_mean(speed_up(row)[0] for row in column.values()) for column in columns]
    rows.append(["geometric mean", *(cell for mean in means for cell in ("", f"{mean:.2f}"))])
    header = ["workload", *(cell for size in times for cell in (size, "x best peer"))]
    print_table(f"Against the best peer, {label(threads)}", header, rows)


def report_bandwidth(results: dict[int, Times]) -> None:
    """Bytes read and written per second, against the fastest copy by anyone."""
    matrix_bytes, columns = 4 * math.prod(SHAPES["16M"]), []
    for times in results.values():
        copies = times["16M"][COPY.name]
        roof = 2 * matrix_bytes / min(copies.values())
        rates = {f"copy: {name}": 2 * matrix_bytes / seconds for name, seconds in copies.items()}
        for workload in WORKLOADS:
            if workload.memory_bound and workload.name in times["16M"]:
                moved = matrix_bytes * (workload.operands.count("matrix") + 1)
                rates[workload.name] = moved / times["16M"][workload.name]["ptoc"]
        columns.append({name: f"{rate / 1e9:.1f} GB/s ({rate / roof:.0%})" for name, rate in rates.items()})
    rows = [[name, *(column[name] for column in columns)] for name in columns[0]]
    print_table("Bandwidth at 16M elements", ["kernel", *map(label, results)], rows)


def draw(results: dict[int, Times], path: Path) -> None:
    from matplotlib import rcParams
    from matplotlib.figure import Figure

    rcParams["svg.fonttype"] = "none"
    sizes = list(results[1])
    figure = Figure(figsize=(11, 0.4 + 3.4 * len(results)), layout="constrained")
    grid = figure.subplots(len(results), len(sizes), sharex="col", sharey=True, squeeze=False)
    for axes_row, (threads, times) in zip(grid, results.items(), strict=True):
        for axes, size in zip(axes_row, sizes, strict=True):
            rows = workload_rows(times, size)
            ratios, peers = zip(*map(speed_up, rows.values()), strict=True)
            bars = axes.barh(list(rows), ratios, color=["#3b75af" if ratio >= 1 else "#d1603d" for ratio in ratios])
            axes.bar_label(bars, [f"{r:.2f}  {peer}" for r, peer in zip(ratios, peers, strict=True)], padding=3, size=8)
            axes.axvline(1, color="black", linewidth=0.8, zorder=0)
            axes.set_title(f"{size} elements, {label(threads)}", size=10)
            axes.spines[["top", "right"]].set_visible(False)
            axes.margins(x=0.4)
    grid[0, 0].invert_yaxis()
    figure.suptitle("ptoc's speed as a multiple of the fastest peer's, which is named")
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=sorted({each.function for each in WORKLOADS}))
    parser.add_argument("--sizes", nargs="+", choices=SHAPES, default=SIZES)
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=list(PEERS))
    parser.add_argument("--chart", type=Path, default=Path("build/performance.svg"))
    parser.add_argument("--threads", type=int, help=argparse.SUPPRESS)
    parser.add_argument("--results", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.results:
        options.results.write_text(json.dumps(measure_all(options)))
        return
    results = {threads: measure_in_child(threads) for threads in sorted({1, len(os.sched_getaffinity(0))})}
    versions = ", ".join(f"{name} {metadata.version(name)}" for name in ("numpy", "numexpr", "torch", "jax", "numba"))
    print(f"Processor: {Machine.host().cpu}. Python {sys.version.split()[0]}, {versions}.")
    for threads, times in results.items():
        report_speed_ups(threads, times)
    if "16M" in options.sizes:
        report_bandwidth(results)
    draw(results, options.chart)


if __name__ == "__main__":
    main()
