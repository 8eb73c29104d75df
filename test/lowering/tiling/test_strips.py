"""Attention and its like never hold the whole of their first product, and compute what they would otherwise."""

import numpy as np
import pytest

import ptoc
from ptoc.dialects.parsing import parse
from ptoc.driver.binding import bind
from ptoc.driver.entries import interface_of
from ptoc.driver.targets import Target
from ptoc.lowering.pipelines import Stage, lower
from support.attention_kernels import CASES, DEPTH, SCALE, Rows, attention, softmax
from support.ops.case import IS_EXHAUSTIVE

TARGETS = ["cpu", "interp", "sim:a3", "sim:a5"]
QUERIES, KEYS = 134, 520
"""Several strips, and on a chip several parts of each, all ragged."""
THREADS = 2
Heads = ptoc.Tensor([ptoc.DYNAMIC] * 3)


def on(target, function):
    return ptoc.jit(function).on(*target.split(":"))


def workspace_bytes(function, arguments, machine):
    module = parse(ptoc.jit(function).emit(*arguments, to="tensor"))
    interface = interface_of(lower(module, Stage.TILES, machine=machine), function.__name__)
    interface = interface.for_blocks_at_once(THREADS)
    flat = bind(interface, Target("cpu"), arguments).flat_arguments(interface)
    return sum(array.nbytes for array in flat[len(flat) - len(interface.program.workspaces) :])


def untouched(case, length):
    """The arguments for so many queries and keys, from the shapes that two small calls have."""
    small, large = (case.arguments(n, n)[0] for n in (100, 101))
    shapes = (
        [length if a != b else a for a, b in zip(x.shape, y.shape, strict=True)]
        for x, y in zip(small, large, strict=True)
    )
    return [np.empty(shape, case.dtype) for shape in shapes]


def _pairs():
    few_on_chip = {"bf16": "sim:a5", "by_hand": "sim:a3"}
    for turn, name in enumerate(CASES):
        yield from ((name, each) for each in (TARGETS if IS_EXHAUSTIVE else [few_on_chip.get(name, TARGETS[turn % 2])]))


@pytest.mark.parametrize(("name", "target"), list(_pairs()))
def test_values(name, target):
    CASES[name].check(on(target, CASES[name].function), QUERIES, KEYS)


@pytest.mark.parametrize("target", TARGETS if IS_EXHAUSTIVE else ["cpu"])
def test_one_kernel_takes_any_lengths(target):
    kernel = on(target, CASES["dynamic"].function)
    for queries, keys in (1, 1), (0, 5), (5, 0), (97, 3), (2, 1030):
        CASES["dynamic"].check(kernel, queries, keys)


@pytest.mark.parametrize(
    ("name", "machine"),
    [(name, machine) for name in CASES for machine in ("cpu", "ascend") if IS_EXHAUSTIVE or machine == "cpu"],
)
def test_the_workspace_does_not_grow_with_the_square_of_the_length(name, machine):
    case = CASES[name]
    # The copies for all groups of a chip are taken only by a long call.
    lengths = (8192, 16384) if (name, machine) == ("with_sink", "ascend") else (768, 1536)
    short, long = (workspace_bytes(case.function, untouched(case, length), machine) for length in lengths)
    assert long <= 2.01 * short


def test_on_a_chip_it_stops_growing():
    case = CASES["f16"]
    assert len({workspace_bytes(case.function, untouched(case, length), "ascend") for length in (4096, 16384)}) == 1


def test_any_number_of_blocks_finds_room():
    case = CASES["plain"]
    kernel = ptoc.compile(ptoc.jit(case.function).emit(*case.arguments(1000, 64)[0], to="tensor"))
    case.check(kernel, 1000, 64, blocks=11)


def test_lengths_that_disagree_are_refused():
    case = CASES["dynamic"]
    (q, k, v, out), _ = case.arguments(200, 50)
    text = ptoc.jit(case.function).emit(q, k, v, out, to="tensor")
    kernel = ptoc.compile("\n".join(line for line in text.splitlines() if "require_equal" not in line), target="interp")
    with pytest.raises(ptoc.PtoError, match="needs 200 elements along axis 1, but there are 150"):
        kernel(q, k, v, out[:, :150].copy())


def inputs(queries=200, keys=200):
    return CASES["plain"].inputs(queries, keys)


def test_the_result_may_overwrite_the_keys():
    q, k, v = inputs()
    want = attention(q, k, v)
    on("interp", CASES["plain"].function)(q, k, v, k)
    np.testing.assert_allclose(k, want, atol=1e-5)


def test_a_later_factor_sees_what_was_stored_from_all_strips():
    def function(q, k, v, out):
        scores = q @ k.T * SCALE
        v[:] = ptoc.amax(scores, 1, True) * q
        out[:] = ptoc.softmax(scores, 1) @ v

    q, k, v = inputs()
    on("interp", function)(q, k, v, out := np.empty_like(q))
    np.testing.assert_allclose(out, attention(q, k, (q @ k.T * SCALE).max(1, keepdims=True) * q), atol=1e-4)


def test_what_needs_all_rows_waits_for_them():
    def function(q, k, v, out, highest):
        scores = q @ k.T * SCALE
        highest[:] = ptoc.amax(ptoc.amax(scores, 1), 0, True)
        out[:] = ptoc.softmax(scores, 1) @ v

    q, k, v = inputs()
    on("interp", function)(q, k, v, out := np.empty_like(q), highest := np.empty(1, np.float32))
    np.testing.assert_allclose(out, attention(q, k, v), atol=1e-5)
    np.testing.assert_allclose(highest, (q @ k.T * SCALE).max(), rtol=1e-5)


def test_scores_that_meet_their_transpose_stay_whole():
    def function(q, k, v, out):
        scores = q @ k.T
        out[:] = ptoc.softmax(scores + scores.T, 1) @ v

    q, k, v = inputs()
    on("interp", function)(q, k, v, out := np.empty_like(q))
    np.testing.assert_allclose(out, softmax(q @ k.T + k @ q.T) @ v, atol=1e-4)


@pytest.mark.parametrize("target", TARGETS if IS_EXHAUSTIVE else ["interp"])
def test_a_mask_with_fewer_valid_rows_clips_the_result(target):
    def function(q, k, v, mask: ptoc.Tensor([ptoc.DYNAMIC, KEYS]), out):
        out[:] = ptoc.softmax(q @ k.T * SCALE + ptoc.view(mask, [300, KEYS], [0, 0]), 1) @ v

    q, k, v, mask = CASES["added_mask"].inputs(300, KEYS)
    on(target, function)(q, k, v, mask[:110], out := np.zeros_like(q))
    np.testing.assert_allclose(out[:110], attention(q[:110], k, v, mask[:110]), atol=1e-5)
    assert not out[110:].any()


def test_layers_of_weights_are_left_whole():
    def function(x: Rows, up, down, out: Rows):
        out[:] = ptoc.rms_norm(x @ up) @ down

    x, up = np.ones((2, DEPTH), np.float32), np.ones((DEPTH, 4 * DEPTH), np.float32)
    assert "_stage2" in ptoc.jit(function).emit(x, up, up.T.copy(), x.copy(), to="tiles")


@pytest.mark.parametrize("target", ["sim:a3", "sim:a5"] if IS_EXHAUSTIVE else ["sim:a3"])
def test_sweeps_cope_with_parts_and_rows_that_are_masked_out(target):
    case = CASES["added_mask"]
    q, k, v, mask = case.inputs(3, KEYS)
    mask[0, :512] = mask[1] = -np.inf
    on(target, case.function)(q, k, v, mask, out := np.empty_like(q))
    with np.errstate(invalid="ignore"):
        np.testing.assert_allclose(out, attention(q, k, v, mask), atol=1e-5)
    assert np.isnan(out[1]).all()


def test_keys_may_have_any_depth():
    def function(q: Heads, k: Heads, v: Heads, out: Heads):
        out[:] = ptoc.softmax(q @ k.mT, -1) @ v

    assert workspace_bytes(function, list(np.empty((4, 2, 2048, 600), np.float32)), "cpu") < 2048**2
