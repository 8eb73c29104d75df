"""The compiler's own speed: first calls, start-up, growth with the number of ops, and the interpreter.

Arguments pick among the parts: first-calls, start-up, growth and interp.
"""

import gc
import json
import os
import resource
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from timing import best_times, duration, paced, print_table, seconds_of

ROUNDS = 3
FIRST_CALLS = ("exp", "add", "gelu", "swiglu f32", "chain", "softmax", "rms_norm")
WHOLE_SCRIPT = "exp, with the import and the definition"
CORPUS_SILU = "valid/samples/Qwen3DecodeA3/kernels/aiv/silu.pto"


def in_child(function: Callable[..., dict], *arguments: str, **environment: str) -> dict:
    command = [sys.executable, __file__, "--child", function.__name__, *arguments]
    return json.loads(subprocess.check_output(command, env=os.environ | environment))


def peak_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def least(runs: list[dict]) -> dict:
    return {name: min(run[name] for run in runs) for name in runs[0]}


def first_calls(who: str) -> dict[str, float]:
    """In a fresh process. Whoever is measured has been imported, but has compiled nothing."""
    from workloads import WORKLOADS

    times = {}
    for name in FIRST_CALLS:
        workload = next(each for each in WORKLOADS if each.name == name)
        inputs, out = workload.arrays("256K")
        if who == "JAX":
            from peers import with_jax

            *_, call = with_jax.variants(workload.function, inputs, out, 1)
        else:
            call = partial(workload.kernel, *inputs, out)
        times[name] = seconds_of(call)
    return times


def whole_script(who: str) -> dict[str, float]:
    """In a fresh process that has imported NumPy. This counts what a library does before the first call, too."""
    x, out = np.zeros((2, 256, 1024), np.float32)

    def with_jax() -> None:
        import jax

        jax.config.update("jax_platforms", "cpu")
        jax.jit(lambda x: jax.numpy.exp(x))(x).block_until_ready()

    def with_ptoc() -> None:
        import ptoc

        @ptoc.jit
        def exp(x, out):
            out[:] = ptoc.exp(x)

        exp(x, out)

    return {WHOLE_SCRIPT: seconds_of(with_jax if who == "JAX" else with_ptoc)}


def report_first_calls() -> None:
    new, cached, jax = [], [], []
    for _ in range(ROUNDS):
        with tempfile.TemporaryDirectory() as cache:
            for runs, who in (new, "ptoc"), (cached, "ptoc"), (jax, "JAX"):
                runs.append(in_child(first_calls, who, PTOC_CACHE_DIR=f"{cache}/calls"))
                runs[-1] |= in_child(whole_script, who, PTOC_CACHE_DIR=f"{cache}/script")
    new, cached, jax = least(new), least(cached), least(jax)
    rows = [
        [
            name + ", the first of its process" * (name == FIRST_CALLS[0]),
            duration(jax[name]),
            *(cell for ours in (new, cached) for cell in (duration(ours[name]), f"{ours[name] / jax[name]:.2f}")),
        ]
        for name in jax
    ]
    print_table("A kernel's first call", ["kernel", "jax.jit", "new", "x jax.jit", "from disk", "x jax.jit"], rows)


def report_start_up() -> None:
    """On Qwen3's SiLU kernel if PTO_CORPUS names a copy of the corpus, and otherwise on our own SwiGLU."""
    scripts = Path(sysconfig.get_path("scripts"))
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"}
    with tempfile.TemporaryDirectory() as folder:
        empty, source = Path(folder, "empty.mlir"), Path(os.environ.get("PTO_CORPUS", folder), CORPUS_SILU)
        empty.write_text("builtin.module {}")  # it refuses a file with nothing in it
        if not source.exists():
            from workloads import swiglu

            source = Path(folder, "swiglu.pto")
            source.write_text(swiglu.emit(*np.zeros((3, 256, 1024), np.float32), to="tiles"))
        commands = {
            "xdsl-opt empty.mlir": [scripts / "xdsl-opt", empty],
            f"pto-opt --emit ascendc {source.name}": [scripts / "pto-opt", "--emit", "ascendc", source],
        }
        calls = {name: partial(subprocess.check_output, command, env=environment) for name, command in commands.items()}
        times = best_times(calls, rounds=7)
    rows = [[f"`{name}`", duration(t), f"{t / times['xdsl-opt empty.mlir']:.2f}"] for name, t in times.items()]
    print_table("Start-up", ["command", "time", "x xdsl-opt"], rows)


def stage_costs(ops: str) -> dict[str, tuple[float, float, int]]:
    """For a chain of `ops` elementwise ops: each stage's time and paced cost, and the process's growth by then."""
    import ptoc
    from ptoc.dialects.parsing import parse
    from ptoc.lowering.loops import llvm
    from ptoc.lowering.pipelines import emit, lower
    from ptoc.runtime.cpu import Machine

    def chain(x, y, out, count):
        for _ in range(count // 4):
            x = ptoc.maximum(x * y + 0.25, y) - x
        out[:] = x

    costs: dict[str, tuple[float, float, int]] = {}

    def stage(name: str, work: Callable, *arguments: object):
        gc.collect()
        result, seconds, steady_cost = paced(partial(work, *arguments))
        costs[name] = seconds, steady_cost, peak_bytes() - baseline
        return result

    host, arrays = Machine.host(), np.zeros((3, 256, 1024), np.float32)
    for count in 8, int(ops):  # the first round only imports
        baseline = peak_bytes()
        text = stage("trace and print", partial(ptoc.jit(chain).emit, to="tensor"), *arrays, count)
        for_cpu = stage("parse and verify", parse, text)
        for_chip = lower(for_cpu.clone(), "tiles")
        stage("tiles", partial(lower, machine="cpu"), for_cpu, "tiles")
        stage("loops", lower, for_cpu, "loops")
        stage("LLVM's code generator", host.compile, stage("LLVM IR", llvm.emit, for_cpu, host.triple, host.features))
        stage("schedule", lower, for_chip, "scheduled")
        stage("PTO-ISA source", emit, for_chip.clone(), "pto-isa")
        stage("ascendc", lower, for_chip, "ascendc")
        stage("Ascend C source", emit, for_chip, "ascendc")
    return costs


def report_growth() -> None:
    runs = [[in_child(stage_costs, ops) for ops in ("1000", "10000")] for _ in range(2)]
    few, many = ({name: np.min([run[name] for run in each], 0) for name in each[0]} for each in zip(*runs, strict=True))
    rows = []
    for name, (seconds, _, memory) in many.items():
        growth = [f"{ratio:.1f}" for ratio in (many[name] / few[name])[1:]]
        rows.append([name, duration(seconds), growth[0], f"{memory / 1e6:.0f} MB", growth[1]])
    print_table("10,000 ops against 1,000", ["stage", "time", "x 1,000", "peak memory so far", "x 1,000"], rows)


def report_interp() -> None:
    from peers import with_numpy
    from workloads import WORKLOADS

    rows = []
    for workload in WORKLOADS:
        inputs, out = workload.arrays("1M")
        for theirs in with_numpy.variants(workload.function, inputs, out, 1):
            ours = partial(workload.kernel.on("interp"), *inputs, out)
            ours()
            workload.check(inputs, out, "interp")
            interp, numpy = best_times({"interp": ours, "NumPy": theirs}, rounds=5).values()
            rows.append([workload.name, duration(interp), duration(numpy), f"{interp / numpy:.1f}"])
    print_table("The interpreter at 1M elements", ["workload", "interp", "NumPy", "x NumPy's time"], rows)


PARTS = {"first-calls": report_first_calls, "start-up": report_start_up, "growth": report_growth}
PARTS |= {"interp": report_interp}

if __name__ == "__main__":
    if sys.argv[1:2] == ["--child"]:
        print(json.dumps(globals()[sys.argv[2]](*sys.argv[3:])))
    else:
        for part in sys.argv[1:] or PARTS:
            PARTS[part]()
