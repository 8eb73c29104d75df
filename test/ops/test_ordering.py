"""Scans, sorts and the positions of extremes, against NumPy."""

import ml_dtypes
import numpy as np
import pytest

import ptoc
from support.targets import TARGETS, Target, on_every_target

FLOATS = [np.float32, np.float16, ml_dtypes.bfloat16]
INTEGERS = [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64, np.uint64]
Dynamic = ptoc.Tensor([ptoc.DYNAMIC, ptoc.DYNAMIC])


def by_turns(name, cases):
    """Each case runs on cpu, and on one of the other targets."""
    others = TARGETS[1:]
    pairs = [(case, target) for n, case in enumerate(cases) for target in (TARGETS[0], others[n % len(others)])]
    return pytest.mark.parametrize((name, "target"), pairs, ids=lambda x: getattr(x, "__name__", None) or str(x))


def awkward(shape, dtype=np.float32, *, nan=True):
    """Many ties, the type's extremes, and neighbours that differ in one bit."""
    rng, dtype = np.random.default_rng(sum(shape)), np.dtype(dtype)
    if dtype.kind == "b":
        return rng.random(shape) < 0.5
    if dtype.kind in "iu":
        info = np.iinfo(dtype)
        pool = rng.integers(info.min, info.max, 40, dtype, endpoint=True)
        return rng.choice(np.concatenate([pool, pool ^ dtype.type(1), np.array([info.min, info.max, 0], dtype)]), shape)
    info = ml_dtypes.finfo(dtype)
    special = [np.inf, -np.inf, 0.0, -0.0, info.max, info.min, info.smallest_subnormal, *[np.nan, -np.nan] * nan]
    plain = rng.normal(size=shape).round(2)
    return np.where(rng.random(shape) < 0.2, rng.choice(np.array(special, float), shape), plain).astype(dtype)


def order_of(x, dim=-1, descending=False):
    with np.errstate(invalid="ignore"):
        _, ranks = np.unique(x if x.dtype.kind in "iub" else x.astype(float), return_inverse=True)
    return np.argsort(ranks.reshape(x.shape) * (-1 if descending else 1), dim, kind="stable")


def assert_same(got, want):
    """Also in the sign of each zero."""
    if got.dtype.kind not in "iub":
        got, want = got.astype(float), want.astype(float)
        np.testing.assert_array_equal(np.signbit(got[got == 0]), np.signbit(want[got == 0]))
    np.testing.assert_array_equal(got, want)


@ptoc.jit
def top(x, values, indices, k, dim, largest):
    values[:], indices[:] = ptoc.topk(x, k, dim, largest)


def check_top(target, x, k, dim=-1, largest=True, kernel=top):
    order = np.take(order_of(x, dim, largest), range(k), dim)
    values, indices = np.zeros(order.shape, x.dtype), np.full(order.shape, -1, np.int32)
    target.run(kernel, x, values, indices, k, dim, largest)
    np.testing.assert_array_equal(indices, order)
    assert_same(values, np.take_along_axis(x, order, dim))


@by_turns("dtype", [*FLOATS, *INTEGERS, np.bool_])
def test_sorts_every_type(dtype, target):
    @ptoc.jit
    def both_ways(x, values, up, down):
        values[:], up[:] = ptoc.sort(x)
        down[:] = x.argsort(-1, True)

    x = awkward((3, 150), dtype)
    values, (up, down) = np.empty_like(x), np.empty((2, 3, 150), np.int32)
    target.run(both_ways, x, values, up, down)
    np.testing.assert_array_equal(up, order_of(x))
    np.testing.assert_array_equal(down, order_of(x, descending=True))
    assert_same(values, np.take_along_axis(x, up, -1))


@by_turns(
    "case",
    [
        *(((5, 64), 8, -1), ((5, 33), 1, -1), ((7,), 7, 0), ((4, 1), 1, 1), ((40, 3), 5, 0), ((2, 35, 9), 35, 1)),
        *(((2, 2049), 2049, 1), ((9000,), 50, 0), ((2, 7001), 1500, 1), ((2500, 2), 1, 0), ((0, 9), 2, 1)),
    ],
)
def test_topk(case, target):
    shape, k, dim = case
    check_top(target, awkward(shape), k, dim, largest=k % 2 == 0)


@by_turns("dtype", [np.float16, np.int8, np.int32, np.uint64])
def test_rows_longer_than_a_chip_holds(dtype, target):
    check_top(target, awkward((4200,), dtype), 1100)


@pytest.mark.parametrize("target", TARGETS[:2], ids=str)
def test_rows_longer_than_any_tile(target):
    check_top(target, awkward((262_144 + 77,)), 262_144 + 77 if target.name == "cpu" else 9, largest=False)


@pytest.mark.parametrize("order", [1, -1])
def test_topk_of_a_sorted_row(order):
    check_top(Target("cpu"), np.arange(5000, dtype=np.float32)[::order], 20)


@on_every_target
def test_dynamic_rows_compile_once(target):
    traces = []

    @ptoc.jit
    def dynamic(x: Dynamic, values: Dynamic, indices: Dynamic, k, dim, largest):
        values[:], indices[:] = ptoc.topk(x, k, dim, largest)

    for shape in ((3, 100), (2, 6), (0, 7), (1, 4500)):
        check_top(target, awkward(shape), 6, kernel=dynamic)
        traces.append(
            dynamic.emit(awkward(shape), *(np.zeros((shape[0], 6), t) for t in "fi"), 6, -1, True, to="tiles")
        )
    assert len(set(traces)) == 1
    with pytest.raises(ptoc.PtoError, match="k from 1 to the 5 valid elements along axis 1, but k is 6"):
        target.run(dynamic, awkward((2, 5)), np.zeros((2, 6), np.float32), np.zeros((2, 6), np.int32), 6, -1, True)
    with pytest.raises(ptoc.PtoError, match="axis 1 of argument 'x' must have a size of at least 6, found 5"):
        ptoc.compile(traces[0])(awkward((2, 5)), np.zeros((2, 6), np.float32), np.zeros((2, 6), np.int32))


@on_every_target
def test_a_length_from_data(target):
    @ptoc.jit
    def prefixes(x, lengths, out):
        for i in ptoc.loop(x.shape[0]):
            out[i] = ptoc.topk(ptoc.view(x, [1, 90], [i, 0], valid_shape=[1, lengths[i]]), 4).indices[0]

    x, out, lengths = awkward((3, 90)), np.empty((3, 4), np.int32), np.int32([90, 4, 33])
    target.run(prefixes, x, lengths, out)
    np.testing.assert_array_equal(out, [order_of(row[:n], 0, True)[:4] for row, n in zip(x, lengths, strict=True)])
    with pytest.raises(ptoc.PtoError, match="topk needs a k from 1 to the number of valid elements along axis 1"):
        target.run(prefixes, x, lengths - 1, out)


@pytest.mark.parametrize("k", [0, -1, 9])
def test_a_k_that_does_not_fit(k):
    with pytest.raises(ptoc.PtoError, match=f"k from 1 to the 8 valid elements along axis 0, but k is {k}"):
        top(awkward((8,)), np.zeros(1, np.float32), np.zeros(1, np.int32), k, 0, True)


@ptoc.jit
def extremes(x, largest, least, dim, keepdim=False):
    largest[:] = x.argmax(dim, keepdim)
    least[:] = ptoc.argmin(x, dim, keepdim)


def check_extremes(target, x, dim, keepdim=False):
    exact = x if x.dtype.kind in "iub" else x.astype(float)
    wanted = np.stack([f(exact, dim, keepdims=keepdim) for f in (np.argmax, np.argmin)])
    found = np.full(wanted.shape, -1, np.int32)
    target.run(extremes, x, found[0, ...], found[1, ...], dim, keepdim)
    np.testing.assert_array_equal(found, wanted)


@by_turns("dtype", [*FLOATS, *INTEGERS, np.bool_])
def test_extremes_of_every_type(dtype, target):
    check_extremes(target, awkward((9, 21), dtype), -1)
    if not target.is_chip:  # whose memory has the lines down its columns
        check_extremes(target, awkward((21, 9), dtype).T, -1)


@by_turns("case", [((90, 70), 0), ((70_001,), 0), ((3, 5, 40), 1), ((3, 1), 1), ((9000, 3), 0), ((5, 1000), 1)])
def test_extremes(case, target):
    shape, dim = case
    x = np.random.default_rng(1).normal(size=shape).round(1).astype(np.float32)
    cases = [x, np.where(x < 0, -0.0, 0.0), np.full(shape, -np.inf), np.full(shape, np.inf)]
    for special in (np.inf, np.nan):
        cases.append(x := x.copy())
        x.reshape(-1)[x.size // 2 :: 1 + x.size // 5] = special
    for each in cases:
        check_extremes(target, each.astype(np.float32), dim, keepdim=len(shape) == 3)


@on_every_target
def test_extremes_of_dynamic_rows(target):
    @ptoc.jit
    def dynamic(x: Dynamic, out: ptoc.Tensor([ptoc.DYNAMIC])):
        out[:] = ptoc.argmin(-x)

    for shape in ((9, 5), (3, 300), (2, 70_001 if target.name == "interp" else 20_000)):
        x, out = np.random.default_rng(6).normal(size=shape).round(1).astype(np.float32), np.empty(shape[0], np.int32)
        x[1, shape[1] // 2 :: 3] = np.nan
        target.run(dynamic, x, out)
        np.testing.assert_array_equal(out, x.argmax(-1))
    with pytest.raises(ptoc.PtoError, match="argmin needs at least one element along axis 1"):
        target.run(dynamic, x[:, :0], out)


@ptoc.jit
def running(x, factors, sums, products, dim):
    sums[:] = x.cumsum(dim)
    products[:] = ptoc.cumprod(factors, dim)


@by_turns(
    "case",
    [((5, 77), 1), ((77, 5), 0), ((3, 20, 9), 1), ((70_001,), 0), ((9000, 3), 0), ((4, 1), 1), ((3, 0), 1)],
)
def test_scans(case, target):
    """Of numbers for which every grouping is exact."""
    (shape, dim), rng = case, np.random.default_rng(2)
    x, factors = rng.integers(-9, 9, shape).astype(np.float32), rng.choice(np.float32([1, -1]), shape)
    factors.reshape(-1)[:: 1 + x.size // 30] = 2
    sums, products = np.empty((2, *shape), np.float32)
    target.run(running, x, factors, sums, products, dim)
    np.testing.assert_array_equal(sums, x.cumsum(dim))
    np.testing.assert_array_equal(products, factors.cumprod(dim))


@by_turns("dtype", [*FLOATS[1:], np.int16, np.int32, np.uint8, np.uint64, np.bool_])
def test_scans_work_in_a_wider_type(dtype, target):
    is_float = dtype in FLOATS
    x = np.full((2, 3000), 1, dtype) if is_float else awkward((2, 70), dtype)
    wide = np.float32 if is_float else np.uint64 if dtype is np.uint64 else np.int64
    sums, products = np.empty((2, *x.shape), dtype if is_float else wide)
    target.run(running, x, x, sums, products, -1)
    assert_same(sums, x.astype(wide).cumsum(-1).astype(sums.dtype))
    assert_same(products, x.astype(wide).cumprod(-1).astype(sums.dtype))


@on_every_target
def test_scans_pass_on_special_values_only_forwards(target):
    x = np.float32([[-0.0, -0.0, 1, np.inf, 2, -np.inf, 3, 4, 5, 6], [1, 2, 3, 4, 5, 6, 7, 8, np.nan, 1]])
    sums, products = np.empty((2, *x.shape), np.float32)
    target.run(running, x, x, sums, products, 1)
    with np.errstate(invalid="ignore"):
        assert_same(sums, x.cumsum(1))
        assert_same(products, x.cumprod(1))


@on_every_target
def test_only_the_valid_part_is_read(target):
    @ptoc.jit
    def by_tiles(x, sums, order, largest):
        for i in ptoc.loop(3):
            tile = ptoc.view(x, [2, 64], [0, i * 64], valid_shape=[2, 50 - 20 * i])
            ptoc.assemble(tile.cumsum(1), [0, i * 64], sums)
            ptoc.assemble(ptoc.argsort(tile), [0, i * 64], order)
            largest[:, i] = tile.argmax(1)

    x, parts = np.full((2, 192), np.nan, np.float32), [slice(i * 64, i * 64 + 50 - 20 * i) for i in range(3)]
    for part in parts:
        x[:, part] = np.random.default_rng(3).integers(0, 30, x[:, part].shape)
    sums, order, largest = np.full_like(x, -1), np.full(x.shape, -1, np.int32), np.empty((2, 3), np.int32)
    target.run(by_tiles, x, sums, order, largest)
    for i, part in enumerate(parts):
        np.testing.assert_array_equal(sums[:, part], x[:, part].cumsum(1))
        np.testing.assert_array_equal(order[:, part], order_of(x[:, part]))
        np.testing.assert_array_equal(largest[:, i], x[:, part].argmax(1))
    assert (sums[np.isnan(x)] == -1).all() and (order[np.isnan(x)] == -1).all()


@on_every_target
def test_strided_arrays_and_reads_of_a_part(target):
    @ptoc.jit
    def parts(x, suffixes, median):
        suffixes[:] = x[:, ::-1].cumsum(1)[:, ::-1]
        median[:] = x.sort(1).values[:, 20]
        x[:] = x.sort(1, True).values

    x = np.random.default_rng(4).integers(0, 99, (82, 6)).astype(np.float32).T[::-1, ::2]
    before, suffixes, median = x.copy(), np.empty_like(x), np.empty(6, np.float32)
    target.run(parts, x, suffixes, median)
    np.testing.assert_array_equal(suffixes, before[:, ::-1].cumsum(1)[:, ::-1])
    np.testing.assert_array_equal(median, np.median(before, 1))
    np.testing.assert_array_equal(x, np.sort(before)[:, ::-1])


@by_turns("length", [100, 100, 5000, 5000, 5000])
def test_neighbours_fuse(length, target):
    @ptoc.jit
    def nucleus(x, shares, count):
        best = ptoc.topk(x * 2 + 1, 70, algo=ptoc.TopKAlgo.RADIX_SELECT).values.cumsum(-1)
        shares[:] = best - ptoc.amax(best, -1, keepdim=True)
        count[:] = ptoc.sum(ptoc.cast(best < 3000, ptoc.DT_INT32), -1)

    x = np.random.default_rng(5).integers(0, 99, (4, length)).astype(np.float32)
    shares, count = np.empty((4, 70), np.float32), np.empty(4, np.int32)
    target.run(nucleus, x, shares, count)
    best = np.sort(x * 2 + 1)[:, :-71:-1].cumsum(-1)
    np.testing.assert_array_equal(shares, best - best[:, -1:])
    np.testing.assert_array_equal(count, (best < 3000).sum(-1))
    tiles = nucleus.emit(x, shares, count, to="tiles")
    assert tiles.count("func.func") == 1
    assert length > 2048 or (tiles.count("pto.tload"), tiles.count("pto.trowsort")) == (1, 1)


@pytest.mark.parametrize(("level", "target"), [("tensor", "cpu"), ("tiles", "cpu"), ("loops", "interp")])
def test_printed_ir_runs(level, target):
    x, values, indices = awkward((2, 300)), np.empty((2, 3), np.float32), np.empty((2, 3), np.int32)
    ptoc.compile(top.emit(x, values, indices, 3, -1, False, to=level), target)(x, values, indices)
    np.testing.assert_array_equal(indices, order_of(x)[:, :3])


def test_values_and_indices_come_from_one_sort():
    @ptoc.jit
    def last_of_the_best(x, pick, values, index):
        values[:], indices = ptoc.topk(x, 9)
        index[:] = ptoc.gather(indices, 1, pick)

    x, values, index = awkward((3, 99)), np.empty((3, 9), np.float32), np.empty((3, 1), np.int32)
    last_of_the_best(*(arrays := (x, np.full((3, 1), 8, np.int32), values, index)))
    np.testing.assert_array_equal(index[:, 0], order_of(x, descending=True)[:, 8])
    assert last_of_the_best.emit(*arrays, to="tiles").count("pto.trowsort") == 1


@pytest.mark.parametrize("arch", ["a3", "a5"])
def test_a_chip_sorts_and_scans_by_vectors(arch):
    """Also a row with NaN and both zeros, which its instructions cannot be given."""

    @ptoc.jit
    def both(x, order, sums):
        order[:], sums[:] = ptoc.argsort(x), ptoc.cumsum(x, -1)

    arrays = awkward((2000,)), np.empty(2000, np.int32), np.empty(2000, np.float32)
    assert both.on("sim", arch).profile(*arrays).pipe_cycles["S"] < 2000
    for to, calls in (("ascendc", ("Sort32", "MrgSort")), ("pto-isa", ("TSORT32", "TMRGSORT"))):
        source = both.emit(*arrays, to=to, arch=arch)
        assert all(call in source for call in calls)


def test_the_size_of_the_ir_does_not_follow_the_data():
    def lines(n):
        arrays = (np.zeros((4, n), type) for type in (np.float32, np.float32, np.int32))
        return top.emit(*arrays, n, -1, True, to="scheduled").count("\n")

    assert lines(262_144) == pytest.approx(lines(16_384), rel=0.02)


@pytest.mark.parametrize("npu", ["a3", "a5"], indirect=True)
def test_as_ascend_c_on_the_stand_in_npu(npu):
    @ptoc.jit
    def everything(x, n, values, indices, order, sums, least):
        values[:], indices[:] = ptoc.topk(x, 1100)
        order[:], sums[:], least[:] = ptoc.argsort(n), ptoc.cumsum(ptoc.cast(n % 9, ptoc.DT_FP32), 1), x.argmin()

    x, n = awkward((2, 4200)), awkward((3, 70), np.int32)
    values, indices, least = np.empty((2, 1100), np.float32), np.empty((2, 1100), np.int32), np.empty(2, np.int32)
    everything.on("npu")(x, n, values, indices, order := np.empty_like(n), sums := np.empty(n.shape, np.float32), least)
    np.testing.assert_array_equal(indices, order_of(x, descending=True)[:, :1100])
    assert_same(values, np.take_along_axis(x, indices, 1))
    np.testing.assert_array_equal(order, order_of(n))
    np.testing.assert_array_equal(sums, (n % 9).cumsum(1))
    np.testing.assert_array_equal(least, x.argmin(1))
