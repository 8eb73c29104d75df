"""Compares random Python kernels with the same text run eagerly on NumPy, for as long as it is told to.

    python test/fuzz_kernels.py --minutes 20 --seed 1000

Each kernel has its own seed, counting up from the first. A kernel counts as refused if any call of it is refused that
NumPy accepts. The exit status is 1 after a wrong value or a traceback, or if 5% of the kernels or more are refused.
"""

import argparse
import itertools
import os
import tempfile
import time
from collections import Counter

from support.random_kernels.shrinking import cause, shrunk
from support.random_kernels.trials import Trial, Verdict
from support.targets import TARGETS


def main():
    targets = {str(target): target for target in TARGETS}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--minutes", type=float, default=1, help="with 0, only the first kernel runs")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--targets", nargs="+", choices=targets, default=list(targets))
    parser.add_argument("--shrink", action="store_true", help="cut each kernel down before it is printed")
    parser.add_argument("--refused", action="store_true", help="also print the kernels that are refused")
    options = parser.parse_args()
    chosen, end = [targets[name] for name in options.targets], time.monotonic() + 60 * options.minutes
    counts, refusals, compared = Counter(), {}, 0
    for seed in itertools.count(options.seed):
        outcome = (trial := Trial.of(seed)).run(chosen)
        counts[outcome.verdict] += 1
        compared += outcome.compared
        if outcome.verdict is Verdict.REFUSED:
            refusals.setdefault(cause(outcome)[1], []).append(seed)
        if outcome.verdict >= (Verdict.REFUSED if options.refused else Verdict.WRONG):
            if options.shrink:
                outcome = (trial := shrunk(trial, chosen)).run(chosen)
            print(f"# seed {seed}: {outcome.reason}\n{trial}{outcome.detail}\n", flush=True)
        if time.monotonic() >= end:
            break
    for reason, seeds in sorted(refusals.items(), key=lambda item: -len(item[1])):
        print(f"{len(seeds):5} refused, first with seed {seeds[0]}: {reason}")
    share = counts[Verdict.REFUSED] / counts.total()
    print(f"{counts.total()} kernels:", ", ".join(f"{counts[each]} {each.name.lower()}" for each in Verdict))
    print(f"{share:.1%} refused; {compared} calls gave the right values")
    return int(max(counts) > Verdict.REFUSED or share >= 0.05)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as os.environ["PTOC_CACHE_DIR"]:
        raise SystemExit(main())
