"""The kernels that are timed, as a user writes them, with their inputs and their values in f64."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import ml_dtypes
import numpy as np
from timing import aligned

import ptoc

EPSILON = 1e-6
SHAPES = {"1K": (4, 256), "256K": (256, 1024), "1M": (1024, 1024), "16M": (4096, 4096)}


@ptoc.jit
def copy(x, out):
    out[:] = x


@ptoc.jit
def add(x, y, out):
    out[:] = x + y


@ptoc.jit
def mul_no_nan(x, y, out):
    out[:] = ptoc.mul_no_nan(x, y)


@ptoc.jit
def exp(x, out):
    out[:] = ptoc.exp(x)


@ptoc.jit
def gelu(x, out):
    out[:] = ptoc.gelu(x)


@ptoc.jit
def gelu_tanh(x, out):
    out[:] = ptoc.gelu(x, approximate="tanh")


@ptoc.jit
def swiglu(gate, up, out):
    out[:] = gate * ptoc.sigmoid(gate) * up


def ten_ops(xp, x, y):
    """`xp` is any module with NumPy's names."""
    t = (x * y + x) * 0.5 - y
    return xp.minimum(xp.maximum(xp.abs(t), y) * x + 1.0, x)


@ptoc.jit
def chain(x, y, out):
    out[:] = ten_ops(ptoc, x, y)


@ptoc.jit
def softmax(x, out):
    out[:] = ptoc.softmax(x, -1)


@ptoc.jit
def rms_norm(x, weight, out):
    mean_square = ptoc.sum(x * x, -1, keepdim=True) / x.shape[-1]
    out[:] = x * ptoc.rsqrt(mean_square + EPSILON) * weight


def _gelu(x):
    return 0.5 * x * (1 + np.vectorize(math.erf)(x / math.sqrt(2)))


def _gelu_tanh(x):
    return 0.5 * x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))


def _swiglu(gate, up):
    return gate / (1 + np.exp(-gate)) * up


@dataclass(frozen=True)
class Workload:
    name: str
    kernel: Callable[..., None]
    reference: Callable[..., np.ndarray]
    operands: tuple[str, ...]
    """Each is a "matrix", a "row" or a "column"."""
    dtype: type = np.float32
    memory_bound: bool = False

    @property
    def function(self) -> str:
        """What the peers call it."""
        return self.name.split()[0]

    def arrays(self, size: str) -> tuple[list[np.ndarray], np.ndarray]:
        rows, columns = SHAPES[size]
        shapes = {"matrix": (rows, columns), "row": (1, columns), "column": (rows, 1)}
        random = np.random.default_rng(0)
        inputs = [
            aligned(random.standard_normal(shapes[kind], np.float32).astype(self.dtype)) for kind in self.operands
        ]
        if self.function == "mul_no_nan":
            inputs[0][::3], inputs[1][:, ::5] = np.inf, 0
        return inputs, aligned(np.zeros((rows, columns), self.dtype))

    def check(self, inputs: list[np.ndarray], result: np.ndarray, who: str) -> None:
        """Loose enough for a peer's cheaper functions, on rows from all over the result."""
        rows = np.unique(np.linspace(0, len(result) - 1, 24).astype(int))
        with np.errstate(invalid="ignore"):
            expected = self.reference(*((x[rows] if len(x) > 1 else x).astype(np.float64) for x in inputs))
        tolerance = 1e-5 if self.dtype is np.float32 else 4 * float(ml_dtypes.finfo(self.dtype).eps)
        actual = result[rows].astype(np.float64)
        np.testing.assert_allclose(actual, expected, tolerance, tolerance / 4, err_msg=f"{who} on {self.name}")


_ONE, _TWO = ("matrix",), ("matrix", "matrix")
COPY = Workload("copy", copy, lambda x: x, _ONE)
WORKLOADS = [
    Workload("add", add, np.add, _TWO, memory_bound=True),
    Workload("mul_no_nan", mul_no_nan, lambda x, y: np.where(y == 0, 0, x * y), ("column", "row"), memory_bound=True),
    Workload("exp", exp, np.exp, _ONE),
    Workload("gelu", gelu, _gelu, _ONE),
    Workload("gelu_tanh", gelu_tanh, _gelu_tanh, _ONE),
    Workload("swiglu f32", swiglu, _swiglu, _TWO),
    Workload("swiglu bf16", swiglu, _swiglu, _TWO, ml_dtypes.bfloat16),
    Workload("swiglu f16", swiglu, _swiglu, _TWO, np.float16),
    Workload("chain", chain, lambda x, y: ten_ops(np, x, y), _TWO, memory_bound=True),
    Workload("softmax", softmax, lambda x: np.exp(x) / np.exp(x).sum(-1, keepdims=True), _ONE),
    Workload(
        "rms_norm",
        rms_norm,
        lambda x, weight: x / np.sqrt((x * x).mean(-1, keepdims=True) + EPSILON) * weight,
        ("matrix", "row"),
        memory_bound=True,
    ),
]
