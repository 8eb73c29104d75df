"""Random loops and branches of products and vector ops. The simulator reports any signal that their cores lack."""

import linecache
import random

import numpy as np
import pytest

import ptoc
from support.chips import ARCHS
from support.ops.case import IS_EXHAUSTIVE

ITERATIONS = 3
STATEMENTS = (
    "{0}[:] = {1} @ {2}",
    "{0}[:] = {1}.T @ x[i] - {2}",
    "{0}[:] = ({1} * 0.5) @ {2}.T",
    "{0}[:] = {1}.T - {2}",
    "{0}[:1] = {1}[1:2] + {2}[:1]",
    "{0}[:] = {1} - row_max({2}) / 64",
    "{0}[:, :4] = {1} @ x[picks[i]][:, :4]",
    "out[i] = out[i] @ {1}",
    "out[i] = out[i].T + {1}",
    "picks[i] = picks[i] * 2 % 3",
)
HEADERS = "for j in loop(2):", "for j in loop(picks[i]):", "if picks[i] == 1:", "if i != 1:"


def lines_of(choose, depth):
    for _ in range(choose.randint(1, 3) + (depth == 0)):
        if depth < 2 and choose.random() < 0.35:
            yield choose.choice(HEADERS).replace(" j ", f" j{depth} ")
            yield from (f"    {line}" for line in lines_of(choose, depth + 1))
        else:
            yield choose.choice(STATEMENTS).format(*choose.choices("ab", k=3))


def defined(source, **names):
    file = f"<kernel {hash(source)}>"
    linecache.cache[file] = len(source), None, source.splitlines(True), file
    exec(compile(source, file, "exec"), names)
    return names["kernel"]


@pytest.mark.parametrize("seed", range(60 if IS_EXHAUSTIVE else 3))
def test_values_are_those_of_the_same_text_on_numpy(seed):
    choose, generator = random.Random(seed), np.random.default_rng(seed)
    side = choose.choice([8, 72])  # of which only the second is shared by the vector cores
    start = "a, b = empty(), empty()", "a[:] = x[i]", "b[:] = x[0]"
    body = "".join(f"        {line}\n" for line in (*start, *lines_of(choose, 0), "out[i] = out[i] + a @ b"))
    print(source := f"def kernel(x, picks, out):\n    for i in loop({ITERATIONS}):\n{body}")
    x = (generator.standard_normal((ITERATIONS, side, side)) * 0.3 / side**0.5).astype(np.float32)
    want, found = ((x, np.int32([1, 2, 0]), x[::-1].copy()) for _ in range(2))

    defined(source, loop=range, empty=lambda: np.empty_like(x[0]), row_max=lambda t: t.max(1, keepdims=True))(*want)
    names = {"empty": lambda: ptoc.tensor([side, side], ptoc.DT_FP32), "row_max": lambda t: ptoc.amax(t, 1, True)}
    ptoc.jit(defined(source, loop=ptoc.loop, **names)).on("sim", ARCHS[seed % 2])(*found)
    assert np.isfinite(want[-1]).all()
    for result, wanted in zip(found[-1], want[-1], strict=True):
        np.testing.assert_allclose(result, wanted, rtol=0, atol=1e-5 * abs(wanted).max(), equal_nan=False)
