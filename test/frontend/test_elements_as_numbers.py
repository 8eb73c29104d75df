"""An integer element of a tensor is a number that the kernel reads as it runs."""

import numpy as np
import pytest

import ptoc
from support.everywhere import Kernels
from support.kernels import integers, refused
from support.numpy_twin import Rows, on_numpy
from support.targets import on_every_target

KERNELS = {}


def like_numpy(*numbers):
    """Each of `numbers` is the array `n` for one call, beside nine rows in `x` and in `out`."""
    return lambda function: KERNELS.setdefault(function.__name__, (function, numbers))[0]


@like_numpy([0, 3], [2, 9], [5, 5], [7, 2])
def loop_bounds(n, x: Rows, out: Rows):
    total = ptoc.zeros(x.shape[1])
    for i in ptoc.loop(n[0], n[1]):
        total = total + x[i]
        out[i] = total
    for i in range(n[0]):
        out[i] = -x[i - 1] * i


@like_numpy([1, 8], [3, 4], [20, 9])
def loop_step(n, x: Rows, out: Rows):
    for i in ptoc.loop(0, n[1], n[0]):
        out[i] = x[i]
    for i in ptoc.loop(n[1] - 1, -1, -2):
        out[i] += i


@like_numpy([0, 9], [2, 5], [7, 30], [-3, -1], [-30, 2], [5, 3], [2**31 - 1, -(2**31)])
def slice_bounds(n, x: Rows, out: Rows):
    a, b = n[0], n[1]
    out[a:b] = x[a:b] * 2
    out[0] += ptoc.sum(x[a:], 0) + ptoc.sum(x[:b:2], 0) + ptoc.sum(x[b:a:-1], 0) + len(x[a:b])


@like_numpy([0, 1], [1, 0], [2, 2], [5, 5], [-2, -2])
def pages(n, x: Rows, out: Rows):
    out[n[1] * 4 : (n[1] + 1) * 4] = x[n[0] * 4 : n[0] * 4 + 4] + 1


@like_numpy([1, 2, 3, 0], [3, 3, 0, 2])
def chained_reads(n, x: Rows, out: Rows):
    out[n[n[n[0]]]] = x[n[1] * 2 + n[2] // 2 - n[3] % 2]


@like_numpy([3, -1, 0, 100, 8], [-1, -1, -1, -1, -1])
def conditions(n, x: Rows, out: Rows):
    for i in ptoc.loop(5):
        if n[i] >= 0 and n[i] < len(x):
            out[i] = x[n[i]]
        elif not n[i] + 1:
            out[i] = 0.0
        if n[i] in (0, 100) or x[i, 0] > 3:
            out[i + 4] += 1


@like_numpy([0, 2, -1, -1], [2, 1, 7, -1], [3, 8, 0, 4])
def read_only_where_reached(n, x: Rows, out: Rows):
    for i in ptoc.loop(6):
        row = n[i + 1] if i < n[0] else 0
        if i < n[0] and x[n[i + 1], 0] != 100:
            out[i] = x[row]


@like_numpy([4, 2], [-5, 20])
def extremes(n, x: Rows, out: Rows):
    out[max(n[0], 0)] = x[min(n[1], n[0] + 10, len(x) - 1)]


@like_numpy([1, 0], [3, 5])
def after_writes(n, x: Rows, out: Rows):
    before = n[0]
    n[0] = before + 2
    out[before] = x[n[0]]
    n[:] = n + 1
    for _ in ptoc.loop(2):
        out[n[1]] = x[before] + x[n[0]]
        n[1] += 1


@like_numpy([1, 0, 2], [3, 2, 1])
def of_computed_tensors(n, x: Rows, out: Rows):
    doubled = n * 2
    for i in ptoc.loop(3):
        out[doubled[i]] = x[ptoc.amax(n) + i]
        doubled[2] = doubled[i] + 1


@like_numpy([1, 0, 1, 1, 0, 0, 7], [0] * 7)
def compaction(n, x: Rows, out: Rows):
    count = 0
    for i in ptoc.loop(7):
        if n[i]:
            out[count] = x[i]
            count += 1
    out[8], n[0] = count, count


@like_numpy([2, 0, 3, 4], [1, 1, 1, 0])
def segments(n, x: Rows, out: Rows):
    start, steps, longest = 0, 0, n[0]
    for i in ptoc.loop(4):
        out[i] = ptoc.sum(x[start : start + n[i]], 0)
        start += n[i]
        longest = max(longest, n[i])
        for _ in ptoc.loop(n[i]):
            steps += 2
    out[4], out[5] = steps, longest


@like_numpy([4, 2], [8, 8])
def beside_floats(n, x: Rows, out: Rows):
    out[0] = x[0] * n[0] + x[1] / n[1] + float(n[0]) + ptoc.mean(x[: n[0]], 0)
    for i in ptoc.loop(1, int(n[1])):
        out[i] = x[i] * (1 / i)


@like_numpy([0, 3], [2, 9])
def long_values(n, x: Rows, out: Rows):
    part = ptoc.reshape(x[n[0] : n[1]], [-1])
    out[0] = ptoc.sum(part) + part[-1] + ptoc.concat([x[: n[0]], x[n[1] - 1 :]])[0]
    out[n[0] : n[1]] = out[n[0] : n[1]][::-1]


@like_numpy([0, 3, 5, 1, 7], [2, 1, 8, 0, 99])
def lookups(n, x: Rows, out: Rows):
    order = n[2:]
    out[order[: n[0]]] = x[: n[0]]
    out[: n[1]] += x[order[: n[1]]]


@on_every_target
@pytest.mark.parametrize("name", KERNELS)
def test_gives_what_numpy_gives(target, name):
    function, calls = KERNELS[name]
    kernel = ptoc.jit(function)
    for numbers in calls:
        got, want = ([np.array(numbers, np.int32), integers(9, 6), integers(9, 6, seed=1)] for _ in range(2))
        on_numpy(function, *want)
        target.run(kernel, *got)
        for a, b in zip(got, want, strict=True):
            np.testing.assert_allclose(a, b, rtol=1e-6, err_msg=str(numbers))


def colliding(n, x, out):
    for i in ptoc.loop(len(n)):
        out[n[i]] += x[i]


def moving_on(n, x, out):
    """Many blocks read an element that one of them writes, before and afterwards."""
    n[1] = n[0] + 1
    if n[1] > 2:
        n[2] = 0
    out[n[1]] = x[n[2]]
    n[:] = n + 1
    out[n[0] + 2] = x[n[1]]


@on_every_target
@pytest.mark.parametrize("function", [colliding, moving_on])
def test_blocks_wait_for_each_other(target, function):
    got, want = ([np.array([2, 0, 2, 2, 5, 0]), integers(6, 40_000), integers(6, 40_000, seed=1)] for _ in range(2))
    on_numpy(function, *want)
    target.run(ptoc.jit(function), *got)
    for a, b in zip(got, want, strict=True):
        np.testing.assert_array_equal(a, b)


PAGE, WIDTH = 16, 40
Table = ptoc.Tensor([ptoc.DYNAMIC, ptoc.DYNAMIC], ptoc.DT_INT32)


def paged_softmax(query: Rows, cache: Rows, table: Table, lengths: Rows, out: Rows):
    for b in ptoc.loop(len(query)):
        length = lengths[b]
        length.as_variable()
        top, weight, total = ptoc.full([1, WIDTH], -1e30), ptoc.zeros(1, WIDTH), ptoc.zeros(1, WIDTH)
        for i in ptoc.loop(ptoc.ceildiv(length, PAGE)):
            rows = (length - i * PAGE).min(PAGE)
            page = ptoc.view(cache, [PAGE, WIDTH], [table[b, i] * PAGE, 0], valid_shape=[rows, WIDTH])
            scores = page * query[b]
            new_top = ptoc.maximum(top, ptoc.amax(scores, 0, keepdim=True))
            weights, fade = ptoc.exp(scores - new_top), ptoc.exp(top - new_top)
            weight[:] = weight * fade + ptoc.sum(weights, 0, keepdim=True)
            total[:] = total * fade + ptoc.sum(weights * page, 0, keepdim=True)
            top[:] = new_top
        if length > 0:
            out[b] = total / weight


def paged_arguments(lengths, seed=0):
    """The arguments, of which three are strided, and what `out` should become."""
    rng, counts = np.random.default_rng(seed), [-(-length // PAGE) for length in lengths]
    query = rng.standard_normal((len(lengths), WIDTH), np.float32)
    cache = np.full(((sum(counts) + 2) * PAGE, 2 * WIDTH), np.nan, np.float32)[:, :WIDTH]
    table, free = np.full((max(counts) + 1, len(lengths)), -1, np.int32).T, list(rng.permutation(sum(counts) + 2))
    want = np.zeros_like(query)
    for b, length in enumerate(lengths):
        table[b, : counts[b]] = [free.pop() for _ in range(counts[b])]
        rows = [table[b, t // PAGE] * PAGE + t % PAGE for t in range(length)]
        cache[rows] = values = rng.standard_normal((length, WIDTH), np.float32)
        weights = np.exp(values.astype("d") * query[b])
        want[b] = (weights * values).sum(0) / weights.sum(0) if length else 0
    return (query, cache, table, np.array(lengths[::-1], np.int32)[::-1], np.zeros_like(want)), want


@on_every_target
def test_paged_softmax_is_traced_once(target, capsys):
    def traced(query: Rows, cache: Rows, table: Table, lengths: Rows, out: Rows):
        print("traced")
        paged_softmax(query, cache, table, lengths, out)

    kernel = ptoc.jit(traced)
    for seed, lengths in enumerate(([17, 0, 48, 1], [5, 33], [16, 16, 70])):
        arguments, want = paged_arguments(lengths, seed)
        target.run(kernel, *arguments)
        np.testing.assert_allclose(arguments[-1], want, rtol=1e-4, atol=1e-5)
    assert capsys.readouterr().out == "traced\n"


@pytest.mark.parametrize("arch", ["a3", "a5"])
def test_emitted_ir_runs_as_ascend_c(arch):
    arguments, want = paged_arguments([17, 0, 48, 1])
    arguments = [np.ascontiguousarray(array) for array in arguments]
    cache, position, token = others = np.zeros((6, 8), "f"), np.array([4]), np.ones(8, "f")
    calls = {"softmax": (ptoc.jit(paged_softmax), arguments), "append": (append, others)}
    kernels = Kernels({name: kernel.emit(*arrays, to="tensor") for name, (kernel, arrays) in calls.items()})
    kernels.at(f"host-{arch}", "softmax")(*arguments)
    np.testing.assert_allclose(arguments[-1], want, rtol=1e-4, atol=1e-5)
    for _ in range(4):  # a chip cannot stop, so it skips what follows an index that is out of range
        kernels.at(f"host-{arch}", "append")(cache, position, token)
    assert list(cache[:, 0]) == [0, 0, 0, 0, 1, 1] and position == 6
    assert all("TSTORE" in kernel.emit(*arrays, to="pto-isa", arch=arch) for kernel, arrays in calls.values())


def test_sequences_are_shared_among_the_cores():
    kernel = ptoc.jit(paged_softmax).on("sim")
    two, sixteen = (kernel.profile(*paged_arguments([64] * count)[0]) for count in (2, 16))
    assert sixteen.cycles < 1.5 * two.cycles


@ptoc.jit
def append(cache: Rows, position, token):
    cache[position[0]] = token
    position[0] += 1


def test_a_write_moves_only_its_token():
    for rows in (8, 4096):
        cache, position = np.zeros((rows, 64), "f"), np.array([5], np.int32)
        profile = append.on("sim").profile(cache, position, np.ones(64, "f"))
        assert max(profile.bytes_loaded, profile.bytes_stored) < 2 * 64 * 4
        assert position == 6 and cache[5].all() and cache.sum() == 64


@on_every_target
@pytest.mark.parametrize(
    "dtype", [np.int8, np.uint8, np.int16, np.uint32, np.int64, np.uint64], ids=lambda t: t.__name__
)
def test_each_integer_type(target, dtype):
    top = min(np.iinfo(dtype).max, 200)
    cache, position = np.zeros((256, 8), "f"), np.array([top], dtype)
    target.run(append, cache, position, np.ones(8, "f"))
    assert cache[top].all() and cache.sum() == 8
    assert position == np.array([top], dtype) + 1


@on_every_target
@pytest.mark.parametrize(("rows", "index"), [(6, 6), (6, -1), (6, 2**40), (6, -(2**63)), (0, 0)])
def test_an_index_out_of_range_touches_nothing(target, rows, index):
    memory, position = np.zeros((10, 8), "f"), np.array([index])
    with refused("'cache[...]'", "out of range", str(index), at="cache[position[0]]"):
        target.run(append, memory[2 : 2 + rows], position, np.ones(8, "f"))
    assert not memory.any() and position == index


@on_every_target
def test_an_unused_page_is_an_error_only_if_it_is_read(target):
    @ptoc.jit
    def page(n, x, out):
        out[0:, 0:] = ptoc.view(x, [4, 6], [n[0] * 4, 0], valid_shape=[n[1], 6])

    out = np.zeros((4, 6), "f")
    target.run(page, np.array([-1, 0], np.int32), integers(9, 6), out)
    with refused("'view'", "found -4", at="ptoc.view"):
        target.run(page, np.array([-1, 2], np.int32), integers(9, 6), out)
    assert not out.any()


@on_every_target
def test_sizes_from_data_are_checked(target):
    @ptoc.jit
    def add(n, x, out):
        out[0] = ptoc.sum(x[: n[0]] + x[n[1] :], 0)

    x, out = integers(9, 6), np.zeros((1, 6), "f")
    target.run(add, np.array([3, 6]), x, out)
    np.testing.assert_array_equal(out[0], (x[:3] + x[6:]).sum(0))
    with refused("must be equal", at="x[: n[0]] + "):
        target.run(add, np.array([3, 5]), x, out)


def test_an_element_is_still_a_tensor():
    def function(n, out):
        state = n[0]
        for _ in ptoc.loop(3):
            state[...] = (state * 1103515245 + 12345) % 1000003
        out[0], out[1], out[2] = state, len(state.shape), ptoc.where(n[0] > n[1], n[0], ptoc.sum(n))

    state, out = np.array([7], np.int32), np.zeros(3, np.int32)
    ptoc.jit(function)(np.array([7, 9], np.int32), out)
    for _ in range(3):
        state = (state * 1103515245 + 12345) % 1000003
    assert list(out) == [state[0], 0, 16]


def list_index(n, x):
    x[0] = [1.0, 2.0][n[0]]


def while_loop(n, x):
    while n[0] > 0:
        x[0] = 1.0


def power(n, x):
    for i in ptoc.loop(n[0]):
        x[i] = 0.9**i


def changing_float(n, x):
    weight = 1.0
    for i in ptoc.loop(4):
        if n[0] > i:
            weight *= 0.9
        x[i] = weight


def written_number(n, x):
    row = n[0]
    for _ in ptoc.loop(2):
        x[row] = 1.0
        row[...] = row + 1


def unbounded_local(n, x):
    local = ptoc.zeros(n[0])
    local[0] = 1.0
    x[0] = ptoc.sum(local)


@pytest.mark.parametrize(
    ("function", "says", "at"),
    [
        (list_index, "not known until the kernel runs", "[1.0, 2.0]"),
        (while_loop, "depends on a tensor's elements", "n[0] > 0"),
        (power, "depend on a tensor's elements", "x[i]"),
        (changing_float, "depend on a tensor's elements", "x[i]"),
        (written_number, "NumPy cannot write to a number", "row[...]"),
        (unbounded_local, "cap it with min()", "local[0]"),
    ],
)
def test_refused(function, says, at):
    with refused(says, at=at):
        ptoc.jit(function)(np.array([1], np.int32), np.zeros(4, "f"))
