"""`matmul` and `@` in a kernel, against NumPy. The operands are small whole numbers, so every sum is exact."""

import ml_dtypes
import numpy as np
import pytest

import ptoc
from support.kernels import check, integers, refused
from support.targets import TARGETS, on_every_target

CPU, INTERP = TARGETS[:2]
Matrix = ptoc.Tensor([ptoc.DYNAMIC, ptoc.DYNAMIC])


def product(a, b, out):
    out[:] = a @ b


@pytest.mark.parametrize(
    ("left", "right"),
    [((3, 5), (5, 4)), ((2, 1, 3, 5), (3, 5, 2)), ((5,), (2, 5, 4)), ((2, 3, 5), (5,)), ((5,), (5,)), ((3, 0), (0, 2))],
    ids=str,
)
def test_shapes_are_numpys(left, right):
    a, b = integers(*left), integers(*right, seed=1)
    check(INTERP, product, a @ b, a, b)


@pytest.mark.parametrize(
    ("given", "result"), [(np.float16, np.float16), (ml_dtypes.bfloat16, ml_dtypes.bfloat16), (np.int8, np.int32)]
)
def test_the_sums_are_wide_and_rounded_once(given, result):
    a, b = (integers(*shape) * 13 for shape in ((3, 12), (12, 5)))
    check(INTERP, product, (a @ (b / 13)).astype(result), a.astype(given), (b / 13).astype(given))


@on_every_target
def test_transposes_and_a_bias(target):
    def function(a, b, bias, out):
        steps = {"bias_tensor": bias, "relu_type": ptoc.ReLuType.RELU}
        out[:] = a.matmul(b, ptoc.DT_FP32, a_trans=True, b_trans=True, extend_params=steps)

    a, b, bias = (integers(*shape, dtype=np.float16) for shape in ((2, 5, 3), (1, 4, 5), (2, 1, 4)))
    check(target, function, np.maximum(a.swapaxes(1, 2) @ b.swapaxes(1, 2) + bias, 0).astype("f"), a, b, bias)


def test_transposed_forms():
    def function(a, b, out):
        out[:] = ptoc.experimental.transposed_batchmatmul(a.T, b.mT, ptoc.DT_FP32)

    a, b = integers(5, 2, 3), integers(2, 4, 5)
    check(INTERP, function, np.einsum("kbm,bnk->mbn", a, b), a, b)


@on_every_target
def test_only_what_is_valid_is_summed_and_written(target):
    def function(a, b, sizes, out):
        left = ptoc.view(a, [8, 8], [0, 0], valid_shape=[sizes[0], sizes[1]])
        ptoc.assemble(left @ ptoc.view(b, [8, 8], [0, 0]), [0, 0], out)

    a, b, want = integers(8, 8), integers(8, 6), np.full((8, 8), 77, "f")
    want[:3, :6] = a[:3, :5] @ b[:5]
    a[:, 5:] = b[5:] = np.nan
    check(target, function, want, a, b, np.int32([3, 5]))


def test_a_loop_over_slices_of_the_depth():
    @ptoc.jit
    def function(a: Matrix, b: Matrix, out: Matrix):
        total = ptoc.zeros(out.shape)
        for k in ptoc.loop(0, len(b), 4):
            total = total + a[:, k : k + 4] @ b[k : k + 4]
        out[:] = total

    for rows, depth in ((3, 9), (2, 6)):
        a, b = integers(rows, depth), integers(depth, 5)
        check(CPU, function, a @ b, a, b)


def cut(scale):
    """To ten bits of mantissa, towards zero."""
    mantissa, exponent = np.frexp(np.float32(scale))
    return np.ldexp(np.trunc(mantissa * 2**11) / 2**11, exponent).astype("f")


def test_a_scale_comes_after_the_relu_and_saturates():
    def function(a, b, out):
        out[:] = ptoc.matmul(a, b, ptoc.DT_INT8, extend_params={"scale": -1.7, "relu_type": ptoc.ReLuType.RELU})

    a, b = integers(6, 9), integers(9, 7)
    want = np.clip(np.rint(np.maximum(a @ b, 0) * cut(-1.7)), -128, 127)
    assert want.min() == -128
    check(INTERP, function, want.astype(np.int8), a, b)


@on_every_target
def test_a_scale_for_each_column(target):
    def function(a, b, bias, words, out):
        out[:] = ptoc.matmul(a, b, ptoc.DT_FP16, extend_params={"scale_tensor": words, "bias_tensor": bias})

    a, b, bias = integers(3, 9, dtype=np.int8), integers(9, 4, dtype=np.int8), integers(1, 4, dtype=np.int32)
    scales = np.float32([[0.1, -0.3, 1 / 3, 7.7]])
    want = (a.astype(int) @ b + bias).astype("f") * cut(scales)
    check(target, function, want.astype(np.float16), a, b, bias, scales.view(np.uint32).astype(np.uint64) | 1 << 46)


@pytest.mark.parametrize(("mode", "steps"), [("CAST_RINT", [0, 2, 0, 1]), ("CAST_ROUND", [1, 2, 0, 1])])
def test_tf32(mode, steps):
    def function(a, b, out):
        out[:] = ptoc.matmul(a, b, extend_params={"trans_mode": ptoc.TransMode[mode]})

    a = -(1 + np.float32([[0.5], [1.5], [0.49], [0.51], [np.nan]]) / 1024)
    a.view(np.int32)[-1] = 0x7FFFFFFF  # which a carry would turn into zero
    check(INTERP, function, -(1 + np.float32([*steps, np.nan])[:, None] / 1024), a, np.ones((1, 1), "f"))


def test_an_empty_tensor_is_no_bias():
    def function(a, bias, out):
        out[:] = ptoc.matmul(a, a, extend_params={"bias_tensor": bias, "scale": 0.0})

    a = integers(3, 3)
    check(INTERP, function, a @ a, a, np.empty(0, "f"))


MISFITS = {
    "[3, 4] and [3, 4]": lambda x, n: ptoc.matmul(x, x),
    "[3, 1] and [4, 3]": lambda x, n: ptoc.matmul(x[:, :1], x.T),
    "batch axis": lambda x, n: ptoc.matmul(x.reshape([2, 3, 2]), x.reshape([3, 2, 2])),
    "rank 0": lambda x, n: ptoc.matmul(x, x[0, 0]),
    "b_trans": lambda x, n: ptoc.matmul(x, x[0], b_trans=True),
    "needs a tensor": lambda x, n: ptoc.matmul(x, 2),
    "both f32 and i8": lambda x, n: ptoc.matmul(x, n.T),
    "gives i32": lambda x, n: ptoc.matmul(n, n.T, ptoc.DT_FP16),
    "gives floats, but": lambda x, n: ptoc.matmul(x, x.T, ptoc.DT_INT8),
    "floats or i8": lambda x, n: ptoc.matmul(n, n.T, ptoc.DT_INT32, extend_params={"scale": 2}),
    "NZ": lambda x, n: ptoc.matmul(x, x.T, c_matrix_nz=True),
    "no key 'bias'": lambda x, n: ptoc.matmul(x, x.T, extend_params={"bias": x}),
    "shape [1, 3], but has [1, 4]": lambda x, n: ptoc.matmul(x, x.T, extend_params={"bias_tensor": x[:1]}),
    "shape [1, 3], but has [3, 3]": lambda x, n: ptoc.matmul(x, x.T, extend_params={"bias_tensor": x[:, :3]}),
    "must be of i32": lambda x, n: ptoc.matmul(n, n.T, extend_params={"bias_tensor": x[:1, :3]}),
    "ReLuType": lambda x, n: ptoc.matmul(x, x.T, extend_params={"relu_type": True}),
    "operands of f32": lambda x, n: ptoc.matmul(n, n.T, extend_params={"trans_mode": ptoc.TransMode.CAST_RINT}),
}


@pytest.mark.parametrize("words", MISFITS)
def test_what_does_not_fit(words):
    @ptoc.jit
    def function(x, n, out):
        out[:] = MISFITS[words](x, n)

    with refused(words, at="ptoc.matmul"):
        function(integers(3, 4), integers(3, 4, dtype=np.int8), integers(3, 3))


def test_dynamic_sizes_that_do_not_fit_after_some_that_did():
    @ptoc.jit(target="interp")
    def function(a: Matrix, b: Matrix, out):
        out[0] = 1
        out[:] = a @ b

    function(integers(2, 3), integers(3, 2), integers(2, 2))
    out = np.zeros((2, 2), "f")
    with refused("[2, 3] and [4, 2]", at="a @ b"):
        function(integers(2, 3), integers(4, 2), out)
    assert not out.any()
