"""The greatest error found in each approximated f32 function, in ULPs against its f64 record, as a Markdown table.

Takes names of functions, or measures all. Exits with 1 if an error is beyond its bound.
"""

import sys
from pathlib import Path

import numpy as np

import ptoc

sys.path.insert(0, str(Path(__file__).parents[1] / "test"))

from support.ops.comparison import CHIP_ULPS, ulp_error
from support.ops.records import EXPORTED
from support.targets import TARGETS

SAMPLES = 1 << 22
CHIP_SAMPLES = 1 << 18
"""The simulator gets the first of them."""


def operand(generator: np.random.Generator) -> np.ndarray:
    """In equal parts: any bit pattern, [-1, 1], near -1 and 1, a normal spread, and the range where exp is finite."""
    kinds = [
        generator.integers(0, 1 << 32, SAMPLES, np.uint32).view(np.float32),
        generator.uniform(-1, 1, SAMPLES),
        generator.choice([-1, 1], SAMPLES) + generator.normal(size=SAMPLES) * 2 ** generator.uniform(-24, 0, SAMPLES),
        generator.normal(0, 4, SAMPLES),
        generator.uniform(-110, 110, SAMPLES),
    ]
    values = np.choose(generator.integers(0, len(kinds), SAMPLES), [kind.astype(np.float32) for kind in kinds])
    return np.where(np.isnan(values), np.float32(0), values)


def applying(name: str) -> ptoc.JitKernel:
    return ptoc.jit(lambda out, *operands: out.move(getattr(ptoc, name)(*operands)))


def main(names: list[str]) -> int:
    generator = np.random.default_rng(0)
    operands, exceeded = [operand(generator), operand(generator)], False
    print(f"| Function | {' | '.join(map(str, TARGETS))} |\n|---|{'--:|' * len(TARGETS)}")
    for record in EXPORTED:
        if not record.ulps or (names and record.name not in names):
            continue
        kernel, (true,), errors = applying(record.name), record.on_tiles(*operands[: record.arity]), []
        for target in TARGETS:
            out = np.empty(CHIP_SAMPLES if target.is_chip else SAMPLES, np.float32)
            target.run(kernel, out, *(x[: len(out)] for x in operands[: record.arity]))
            errors.append(ulp_error(out, true[: len(out)]).max())
            exceeded |= errors[-1] > (CHIP_ULPS if target.is_chip else record.ulps)
        figures = (f"{np.ceil(100 * error) / 100:.2f}" for error in errors)
        print(f"| `{record.name}` | {' | '.join(figures)} |", flush=True)
    return int(exceeded)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
