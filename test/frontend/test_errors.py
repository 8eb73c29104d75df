"""Each fault is reported at the user's own line, and before anything is written."""

import numpy as np
import pytest

import ptoc
from support.kernels import integers, refused

X, INDICES = integers(3, 5), integers(3, 5, dtype=np.int32)

FAULTS = {
    "x + x[:, :4]": (lambda x, n: x + x[:, :4], "[3, 5] and [3, 4]"),
    "x * n": (lambda x, n: x * n, "f32 and i32", "cast"),
    "n + 0.5": (lambda x, n: n + 0.5, "fraction", "cast"),
    "n - 2**40": (lambda x, n: n - 2**40, "does not fit i32"),
    "x & x": (lambda x, n: x & x, "does not take f32"),
    "x + 'one'": (lambda x, n: x + 'one', "str"),
    "x + X": (lambda x, n: x + X, "not one of the kernel's arguments"),
    "ptoc.sigmod": (lambda x, n: ptoc.sigmod(x), "did you mean 'sigmoid'"),
    "x.astype": (lambda x, n: x.astype("f"), "did you mean 'cast'"),
    "ptoc.matmul": (lambda x, n: ptoc.matmul(n, n), "got i32", "cast"),
    "ptoc.conv": (lambda x, n: ptoc.conv(x, x), "'conv' is unsupported"),
    "x @ x": (lambda x, n: x @ x, "[3, 5] and [3, 5]"),
    "x if x > 0": (lambda x, n: x if x > 0 else -x, "ptoc.where"),
    "max(x, 0)": (lambda x, n: max(x, 0), "ptoc.maximum"),
    "np.exp(x)": (lambda x, n: np.exp(x), "ptoc.exp"),
    "ptoc.exp(x, x)": (lambda x, n: ptoc.exp(x, x), "exactly 1 operand"),
    "ptoc.exp(1.0)": (lambda x, n: ptoc.exp(1.0), "needs a tensor"),
    "ptoc.cast(x)": (lambda x, n: ptoc.cast(x), "dtype"),
    "ptoc.cast(x, 'f16')": (lambda x, n: ptoc.cast(x, 'f16'), "DT_FP16"),
    "ptoc.where(x,": (lambda x, n: ptoc.where(x, x, x), "bool condition"),
    "ptoc.sum(x, 2)": (lambda x, n: ptoc.sum(x, 2), "axis 2", "rank 2"),
    "x[3]": (lambda x, n: x[3], "index 3", "size 3"),
    "x[0, 0, 0]": (lambda x, n: x[0, 0, 0], "too many indices"),
    "x.reshape": (lambda x, n: x.reshape([4, 4]), "[3, 5] to [4, 4]"),
    "ptoc.concat": (lambda x, n: ptoc.concat([x, x[:, 1:]]), "[3, 5] and [3, 4]"),
    "ptoc.view": (lambda x, n: ptoc.view(x, [1, 1], [0]), "offsets", "2 axes"),
    "ptoc.loop": (lambda x, n: ptoc.loop(0, 4, 0), "step"),
    "out[:] = fault": (lambda x, n: n, "i32 to 'out' of f32", "cast"),
    "out[:] = fault(": (lambda x, n: x[:2], "[2, 5]", "[3, 5]"),
}  # fmt: skip


@pytest.mark.parametrize("at", FAULTS)
def test_faults_in_a_kernel(at):
    fault, *words = FAULTS[at]

    @ptoc.jit
    def kernel(x, n, out):
        out[0] = 1
        out[:] = fault(x, n)

    out = np.zeros_like(X)
    with refused(*words, at=at):
        kernel(X, INDICES, out)
    assert not out.any()


def test_a_kernel_that_writes_nothing():
    def rebinds(x, out):
        out = x + x  # noqa: F841

    def adds(x, out):
        x[0] = 1
        out += x

    def returns(x, out):
        return x + x

    def forgets(x, out):
        ptoc.add(x, out)

    for kernel, words, at in [
        (rebinds, ["writes nothing", "`out[:] = ...`"], "out = x + x"),
        (adds, ["`out[:] += ...`"], "out += x"),
        (returns, ["returns a tensor", "out[:]"], "def returns"),
        (forgets, ["writes nothing"], "def forgets"),
    ]:
        with refused(*words, at=at):
            ptoc.jit(kernel)(X.copy(), X.copy())


def test_a_read_only_output():
    @ptoc.jit
    def kernel(first, second):
        first[:] = 1
        second[:] = 2

    first, second = np.zeros(3, "f"), np.zeros(3, "f")
    kernel(first.copy(), second)
    second.flags.writeable = False
    with refused("'second'", "read-only", at="second[:]"):
        kernel(first, second)
    assert not first.any()


def test_an_index_that_leaves_the_tensor_in_a_later_iteration():
    @ptoc.jit
    def kernel(x: ptoc.Tensor([ptoc.DYNAMIC, 5]), out):
        for i in ptoc.loop(3):
            out[i] = x[i]

    kernel(X, X.copy())
    out = np.zeros_like(X)
    with refused("index 2", "size 2", at="x[i]"):
        kernel(X[:2], out)
    assert not out.any()


def test_wrong_calls():
    kernel = ptoc.jit(lambda x, out: out.move(x))
    with refused("missing", "'out'", at="kernel(X)"):
        kernel(X)
    with refused("unknown target 'gpu'", at="kernel.on"):
        kernel.on("gpu")
    with refused("only the sim target", at="kernel.profile"):
        kernel.profile(X, X.copy())
    with refused("cannot emit 'cuda'", at="kernel.emit"):
        kernel.emit(X, X.copy(), to="cuda")
    with refused("no keyword 'traget'", at="ptoc.jit"):
        ptoc.jit(traget="cpu")
    with refused("only inside a kernel", at="ptoc.exp"):
        ptoc.exp(X)
