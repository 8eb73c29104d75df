"""The kernels of `pto-run --self-test`, and their inputs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from ptoc import frontend as pto
from ptoc.dialects.elements.types import BF16, BOOL, F16, F32, I8, I16, I32, I64, U8, ElementType

SHAPES: Final = ((1, 1), (3, 37), (64, 256), (301, 1030), (2, 70001))
"""One element, ragged rows, whole tiles, work for many cores, and rows longer than a tile."""
SMALL_SHAPES: Final = ((1, 1), (3, 37), (5, 260))
"""For the targets that run in Python."""

_FLOATS: Final = (F32, F16, BF16)
_EXPANDED: Final = 68
"""Units in the last place of f32: 64 for a function that is expanded on a chip, and 4 for the CPU's."""
_SPECIAL: Final = (0.0, -0.0, np.inf, -np.inf, np.nan, 1.0, 65504.0, 1e-7, 1e-40, 3e38, -3e38)


@dataclass(frozen=True)
class Case:
    name: str
    formula: Callable[[Any, Any], Any]
    types: tuple[ElementType, ...]
    ulps: int = 0
    """How far an f32 may be from the CPU's. A half type may be 1 off, if this is not 0."""
    to: ElementType | None = None
    y_shape: Callable[[int, int], tuple[int, int]] = lambda rows, cols: (rows, cols)
    out_shape: Callable[[int, int], tuple[int, int]] = lambda rows, cols: (rows, cols)
    is_tame: bool = False
    """Its inputs are positive and finite, so that the order of a sum hardly matters."""
    is_strided: bool = False

    def shapes(self, wanted: Sequence[tuple[int, int]]) -> Sequence[tuple[int, int]]:
        return wanted

    def kernel(self, element: ElementType, target: str, arch: str | None) -> Callable[..., Any]:
        formula = self.formula

        def kernel(x: Any, y: Any, out: Any) -> None:
            out[:] = formula(x, y)

        # One binary serves every shape. Only a static 1 broadcasts.
        shapes = (2, 2), self.y_shape(2, 2), self.out_shape(2, 2)
        kernel.__annotations__ = {
            name: pto.Tensor([1 if size == 1 else pto.DYNAMIC for size in shape])
            for name, shape in zip(("x", "y", "out"), shapes, strict=True)
        }
        return pto.jit(kernel).on(target, arch=arch)

    def inputs(self, element: ElementType, shape: tuple[int, int]) -> list[NDArray[Any]]:
        random = np.random.default_rng(shape)
        return [self._values(random, element, each) for each in (shape, self.y_shape(*shape))]

    def output(self, element: ElementType, shape: tuple[int, int]) -> tuple[NDArray[Any], NDArray[Any]]:
        """The array to pass, and the memory around it, which the kernel must leave as it is."""
        rows, cols = self.out_shape(*shape)
        memory = np.full((rows + 2, cols + 3 * self.is_strided), 1, (self.to or element).numpy)
        return memory[1:-1, :cols], memory

    def _values(self, random: np.random.Generator, element: ElementType, shape: tuple[int, int]) -> NDArray[Any]:
        if element.is_integer:
            bits = random.integers(int(element.lowest), int(element.highest), shape, element.numpy, endpoint=True)
            return bits >> random.integers(0, element.bits, shape).astype(element.numpy)
        if self.is_tame:
            return random.uniform(0.25, 1, shape).astype(element.numpy)
        values = np.where(random.random(shape) < 0.05, random.choice(_SPECIAL, shape), random.normal(0, 4, shape))
        with np.errstate(over="ignore"):
            return values.astype(element.numpy)


def _of_one(name: str, types: tuple[ElementType, ...], ulps: int = 0) -> Case:
    return Case(name, lambda x, _: getattr(pto, name)(x), types, ulps)


def _of_two(name: str, types: tuple[ElementType, ...], ulps: int = 0) -> Case:
    return Case(name, getattr(pto, name), types, ulps)


def _column(rows: int, _: int) -> tuple[int, int]:
    return rows, 1


def _row(_: int, cols: int) -> tuple[int, int]:
    return 1, cols


CASES: Final = (
    _of_two("add", (*_FLOATS, I32, I16, I8, I64)),
    _of_two("mul", (*_FLOATS, I32, U8)),
    _of_two("div", _FLOATS),
    _of_two("maximum", (*_FLOATS, I32)),
    _of_two("mul_no_nan", _FLOATS),
    _of_two("copysign", (F32, F16)),
    _of_two("remainder", (F32, I32)),
    _of_two("floor_div", (I32,)),
    _of_two("bitwise_xor", (I32, I16, U8)),
    _of_two("pow", (F32,), _EXPANDED),
    _of_one("abs", (F32, I32)),
    _of_one("relu", (F32, F16)),
    _of_one("floor", (F32, F16)),
    _of_one("sqrt", (F32, F16)),
    *(_of_one(name, _FLOATS, _EXPANDED) for name in ("exp", "log", "sigmoid")),
    *(_of_one(name, (F32,), _EXPANDED) for name in ("rsqrt", "tanh", "erf", "sin", "gelu")),
    Case("x * 3 - 2", lambda x, _: x * 3 - 2, (F32, F16, I32)),
    Case("x < y", pto.lt, (F32, F16, I32), to=BOOL),
    Case("x != y", pto.ne, (F32,), to=BOOL),
    Case("where", lambda x, y: pto.where(pto.gt(x, y), x, y), (*_FLOATS, I32)),
    Case("cast to f32", lambda x, _: pto.cast(x, pto.DT_FP32), (F16, BF16, I32, I8), to=F32),
    Case("cast to f16", lambda x, _: pto.cast(x, pto.DT_FP16), (F32, I16), to=F16),
    Case("cast to bf16", lambda x, _: pto.cast(x, pto.DT_BF16), (F32,), to=BF16),
    Case("cast to i32", lambda x, _: pto.cast(x, pto.DT_INT32), (F32, F16, I64), to=I32),
    Case("x - column", pto.sub, (F32, F16, I32), y_shape=_column),
    Case("x - row", pto.sub, (F32, F16), y_shape=_row),
    Case("into a window", pto.add, (F32, F16, I8), is_strided=True),
    Case("row sums", lambda x, _: pto.sum(x, 1, True), (*_FLOATS, I32), 256, out_shape=_column, is_tame=True),
    Case("column sums", lambda x, _: pto.sum(x, 0, True), (F32,), 256, out_shape=_row, is_tame=True),
    Case("row maxima", lambda x, _: pto.amax(x, 1, True), (F32, F16), out_shape=_column),
    Case("softmax", lambda x, _: pto.softmax(x, 1), _FLOATS, 256, is_tame=True),
    Case("swiglu", lambda x, y: x * pto.sigmoid(x) * y, (F32, BF16), 2 * _EXPANDED, is_tame=True),
)
