"""SmolLM2-135M in f32 through torch.compile, beside eager torch and Inductor. Prints Markdown."""

import argparse
import itertools
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
from timing import best_times, duration, print_table, seconds_of
from transformers import AutoModelForCausalLM, DynamicCache

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
RIVALS = ("eager", "inductor", "ptoc")
PROMPT = 128


def forward_of(model: Any, rival: str, dynamic: bool | None = False) -> Callable[..., Any]:
    options = {"fallback": False} if rival == "ptoc" else None
    return (
        model.forward
        if rival == "eager"
        else torch.compile(model.forward, backend=rival, dynamic=dynamic, options=options)
    )


def tokens(count: int) -> torch.Tensor:
    return torch.randint(49152, (1, count), generator=torch.Generator().manual_seed(0))


def decoder(model: Any, rival: str) -> Callable[[], Any]:
    """Each step has a cache of another length, as in `generate`."""
    forward, token, cache = forward_of(model, rival, dynamic=None), tokens(1), DynamicCache(config=model.config)
    model(tokens(PROMPT), cache=cache)
    steps = itertools.count(1)

    def step() -> Any:
        if next(steps) % 64 == 0:
            cache.crop(-63)
            for layer in cache.layers:
                layer.keys, layer.values = layer.keys.contiguous(), layer.values.contiguous()
        return forward(token, position_ids=torch.tensor([[cache.get_seq_length()]]), cache=cache)

    for _ in range(2):  # the second makes the length symbolic
        step()
    return step


def speeds(model: Any) -> dict[str, dict[str, float]]:
    works: dict[str, Callable[[str], Callable[[], Any]]] = {
        "1 token": lambda rival: partial(forward_of(model, rival), tokens(1)),
        f"{PROMPT} tokens": lambda rival: partial(forward_of(model, rival), tokens(PROMPT)),
        f"1 token after {PROMPT}": partial(decoder, model),
    }
    times: dict[str, dict[str, float]] = {}
    for name, work in works.items():
        calls = {rival: work(rival) for rival in RIVALS}
        expected, found = calls["eager"]().logits, calls["ptoc"]().logits
        torch.testing.assert_close(found, expected, rtol=1e-3, atol=1e-3)
        times[name] = best_times(calls, rounds=10, warm_up=0.05)
        torch.compiler.reset()
    return times


def first_call(model: Any, rival: str) -> dict[str, float]:
    call = partial(forward_of(model, rival), tokens(PROMPT))
    seconds = seconds_of(call)
    for _ in range(3):
        call()
    sizes = dict(re.findall(r"(VmHWM|VmRSS):\s*(\d+)", Path("/proc/self/status").read_text()))
    return {"seconds": seconds, "peak": int(sizes["VmHWM"]) << 10, "resident": int(sizes["VmRSS"]) << 10}


def in_child(threads: int, caches: str, task: str) -> Any:
    settings = dict.fromkeys(("PTOC_NUM_THREADS", "OMP_NUM_THREADS"), str(threads))
    settings |= {"PTOC_CACHE_DIR": f"{caches}/ptoc", "TORCHINDUCTOR_CACHE_DIR": f"{caches}/inductor"}
    output = subprocess.check_output([sys.executable, __file__, "--task", task], env=os.environ | settings)
    return json.loads(output.splitlines()[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--task", help=argparse.SUPPRESS)
    if (task := parser.parse_args().task) is not None:
        model = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
        with torch.no_grad():
            print(json.dumps(speeds(model) if task == "speeds" else first_call(model, task)))
        return
    counts = sorted({1, len(os.sched_getaffinity(0))})
    with tempfile.TemporaryDirectory() as caches:
        firsts = {rival: in_child(counts[-1], caches, rival) for rival in RIVALS}
        rows = [
            [rival, duration(each["seconds"]), *(f"{each[key] / 1e6:,.0f} MB" for key in ("peak", "resident"))]
            for rival, each in firsts.items()
        ]
        print_table(
            f"A new process with empty caches, on {PROMPT} tokens",
            ["", "first call", "peak memory", "memory after"],
            rows,
        )
        rows = [
            [
                name,
                str(threads),
                *map(duration, times.values()),
                f"{min(times['eager'], times['inductor']) / times['ptoc']:.2f}",
            ]
            for threads in counts
            for name, times in in_child(threads, caches, "speeds").items()
        ]
        print_table("A forward pass", ["work", "threads", *RIVALS, "x best peer"], rows)


if __name__ == "__main__":
    main()
