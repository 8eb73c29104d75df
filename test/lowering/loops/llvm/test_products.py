"""Matrix products in every form that the emitter has, for processors with and without each instruction."""

import itertools

import ml_dtypes
import numpy as np
import pytest

import ptoc
from ptoc.dialects.parsing import parse
from ptoc.driver import Target
from ptoc.driver.native import build_native
from ptoc.lowering.loops import llvm
from ptoc.lowering.pipelines import lower
from ptoc.runtime.cpu import Machine
from support.native import BASELINE, HOST, WITHOUT_AVX512, before_a_guard_page
from support.ops.case import IS_EXHAUSTIVE

BF16 = ml_dtypes.bfloat16
TYPES = (np.float32, np.float16, BF16, np.int8)
MACHINES = {
    "host": HOST,
    "without-dot-products": Machine(HOST.triple, "", f"{HOST.features},-avx512vnni,-avxvnni,-avx512bf16"),
    "without-avx512": WITHOUT_AVX512,
    "avx2": Machine(HOST.triple, "", f"{WITHOUT_AVX512.features},-avxvnni"),
    "baseline": BASELINE,
}
ORDERS = ("CC", "CF", "FC", "FF")
Matrix = ptoc.Tensor([ptoc.DYNAMIC, ptoc.DYNAMIC])
Batch, Row = ptoc.Tensor([ptoc.DYNAMIC] * 3), ptoc.Tensor([1, ptoc.DYNAMIC])


@ptoc.jit
def static(a, b, out):
    out[:] = ptoc.matmul(a, b, out.dtype)


@ptoc.jit
def dynamic(a: Matrix, b: Matrix, out: Matrix):
    out[:] = ptoc.matmul(a, b, out.dtype)


def operands(sizes, dtype, orders):
    """Whole numbers, whose sums are exact. Reading past the end of either stops the process."""
    (m, k, n), limit = sizes, 128 if dtype is np.int8 else 30
    factors = []
    for shape, order in zip(((m, k), (k, n)), orders, strict=True):
        values = np.random.default_rng(shape).integers(-limit, limit, shape[0] * shape[1]).astype(dtype)
        factors.append(before_a_guard_page(values).reshape(shape, order=order))
    return *factors, np.full((m, n), 77, np.int32 if dtype is np.int8 else np.float32)


def built(kernel, arguments, machine):
    return build_native(parse(kernel.emit(*arguments, to="tensor")), Target("cpu"), kernel.__name__, machine)


def check(kernel, a, b, out, **keywords):
    kernel(a, b, out, **keywords)
    np.testing.assert_array_equal(out, a.astype(np.float64) @ b.astype(np.float64), f"{a.shape} by {b.shape}")


def cases():
    """By default the orders take turns."""
    crossed = itertools.product(enumerate(MACHINES), enumerate(TYPES), enumerate(ORDERS))
    return [
        pytest.param(MACHINES[machine], dtype, orders, id=f"{machine}-{dtype.__name__}-{orders}")
        for (i, machine), (j, dtype), (k, orders) in crossed
        if IS_EXHAUSTIVE or k == (i + j) % 4
    ]


@pytest.mark.parametrize(("machine", "dtype", "orders"), cases())
def test_dynamic_sizes(machine, dtype, orders):
    kernel = built(dynamic, operands((2, 2, 2), dtype, orders), machine)
    ragged = [*itertools.product((0, 1, 2, 3, 5, 9, 34, 41), (0, 1, 3, 17, 64, 131), (1, 5, 32, 33, 113))]
    ragged = ragged if IS_EXHAUSTIVE else ragged[::7]
    narrow = [(2100, 3, 1), (32, 64, 1), (77, 0, 2), (2049, 2, 10), (45, 65, 7), (33, 4200, 3)]
    for turn, sizes in enumerate([*ragged, *narrow, (263, 70, 300), (1, 2100, 70), (40, 2100, 70), (7, 300, 1)]):
        check(kernel, *operands(sizes, dtype, orders), blocks=1 + turn % 3)


@pytest.mark.parametrize(("machine", "dtype", "orders"), cases()[:: 1 if IS_EXHAUSTIVE else 3])
def test_static_sizes(machine, dtype, orders, request):
    choices = [(1, 70, 21), (3, 67, 5), (5, 200, 50), (37, 35, 9), (43, 3, 100), (50, 1400, 31), (300, 20, 48)]
    for sizes in choices if IS_EXHAUSTIVE else [choices[sum(request.node.name.encode()) % len(choices)]]:
        arguments = operands(sizes, dtype, orders)
        check(built(static, arguments, machine), *arguments)


@pytest.mark.parametrize("target", ["cpu", "interp"])
def test_few_dynamic_columns_with_batches_and_an_epilogue(target):
    @ptoc.jit
    def fused(a: Batch, b: Matrix, c: Matrix, v: Row, out: Batch):
        out[:] = out + ((a + 1) @ b) * (a @ c.mT) + a @ v.mT - v @ b

    sizes = [(33, 2, 3), (2, 3, 2), (31, 3, 1), (2100, 3, 1), (70, 64, 10), (70, 65, 10), (70, 3, 11), (40, 0, 2)]
    random = np.random.default_rng(0)
    for m, k, n in sizes if target == "cpu" else sizes[:2]:
        shapes = (2, m, k), (k, n), (n, k), (1, k), (2, m, n)
        a, b, c, v, out = (random.integers(-5, 5, shape).astype(np.float32) for shape in shapes)
        expected = out + ((a + 1) @ b) * (a @ c.T) + a @ v.T - v @ b
        fused.on(target)(a, b, c, v, out)
        np.testing.assert_array_equal(out, expected, f"{m} x {k} x {n}")


def test_only_columns_that_may_be_few_get_transposed_tiles():
    Rows, Columns = ptoc.Tensor([ptoc.DYNAMIC, 64]), ptoc.Tensor([64, ptoc.DYNAMIC])

    @ptoc.jit
    def deep(a: Rows, b: Columns, out: Matrix):
        out[:] = a @ b

    arguments = operands((40, 64, 3), np.float32, "CC")
    counts = [kernel.emit(*arguments, to="loops").count("pto.product") for kernel in (static, deep, dynamic)]
    assert counts == [1, 1, 2]


@pytest.mark.parametrize("orders", ["CC", "CF"])
def test_bf16_keeps_subnormal_factors_and_sums(orders):
    for rows, (x, y) in itertools.product((1, 40), [(-133, 100), (100, -130), (-70, -70), (-56, -57), (-56, -56)]):
        a, b, out = operands((rows, 33, 100), BF16, orders)
        a[:], b[:] = (factor.astype(np.float64) % 2 * 2.0**exponent for factor, exponent in ((a, x), (b, y)))
        check(dynamic, a, b, out)
    a[:], b[:] = 0, 0
    a[:, :2], b[:2] = np.array([129, -130]) * 2.0**-64, np.array([[129], [128]]) * 2.0**-63  # normal terms cancel
    check(dynamic, a, b, out)
    assert (out == 2.0**-127).all()


@pytest.mark.parametrize("dtype", TYPES[:3])
@pytest.mark.parametrize("orders", ["CC", "CF"])
def test_a_nan_or_an_infinity_stays_in_its_row_or_column(dtype, orders):
    for rows in (2, 41):
        a, b, out = operands((rows, 19, 37), dtype, orders)
        a[0, -1], a[1, 0], b[-1, -1], b[0, 3] = np.inf, np.nan, -np.inf, np.nan
        with np.errstate(invalid="ignore"):
            check(dynamic, a, b, out)


def test_int8_is_exact_at_its_limits():
    for rows, (x, y) in itertools.product((1, 40), itertools.product((-128, 127), repeat=2)):
        a, b = np.full((rows, 5000), x, np.int8), np.full((5000, 40), y, np.int8, order="F")
        check(dynamic, a, b, np.empty((rows, 40), np.int32))


@pytest.mark.parametrize(
    ("triple", "features", "dtype", "instruction"),
    [
        ("x86_64-unknown-linux-gnu", "+avx512bw,+avx512vl,+avx512bf16", BF16, "dpbf16ps.512"),
        ("x86_64-unknown-linux-gnu", "+avx512bw,+avx512vl,+avx512vnni", np.int8, "vpdpbusd.512"),
        ("x86_64-unknown-linux-gnu", "+avx2,+avxvnni", np.int8, "vpdpbusd.256"),
        ("aarch64-unknown-linux-gnu", "+dotprod", np.int8, "sdot"),
        ("aarch64-unknown-linux-gnu", "", BF16, "fmuladd.v4f32"),
    ],
)
def test_each_instruction_set_compiles(triple, features, dtype, instruction):
    module = lower(parse(static.emit(*operands((40, 50, 60), dtype, "CF"), to="tensor")), "loops")
    text = llvm.emit(module, triple, features)
    assert instruction in text
    assert b"__trunc" not in Machine(triple, "", features).compile(text)


def test_printed_loops_are_still_a_product():
    arguments = operands((40, 50, 60), np.float32, "CF")
    text = static.emit(*arguments, to="loops")
    assert "@product." in llvm.emit(parse(text))
    check(ptoc.compile(text), *arguments)
