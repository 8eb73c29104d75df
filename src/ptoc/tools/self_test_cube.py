"""The kernels of `pto-run --self-test` that multiply on the cube. Factors are small integers, so sums are exact."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray
from xdsl.dialects.builtin import ModuleOp, i64
from xdsl.ir import SSAValue

import ptoc.driver
from ptoc.dialects import pto
from ptoc.dialects.building import Index
from ptoc.dialects.elements.requantisation import quantisation_word
from ptoc.dialects.elements.types import BF16, F16, F32, I8, I32, SUM_TYPES, ElementType
from ptoc.dialects.pto import BoxLayout, Layout, Space
from ptoc.dialects.pto.attributes import AtomicType, AtomicTypeAttr, ReluMode, ReluModeAttr
from ptoc.dialects.pto.builder import TileBuilder
from ptoc.tools.self_test_cases import Case

SIDE: Final = 64
"""Of every tile."""
_K, _N = 75, 45
NZ, ZN = (Layout.COL_MAJOR, BoxLayout.ROW_MAJOR), (Layout.ROW_MAJOR, BoxLayout.COL_MAJOR)
_FLOATS: Final = (F32, F16, BF16)


@dataclass(frozen=True)
class CubeCase(Case):
    """out = x @ y, in two steps along k."""

    m: int = 50
    is_transposed: bool = False
    """Both factors are stored by columns."""
    has_relu: bool = False
    is_atomic: bool = False
    scale: float | None = None

    def shapes(self, wanted: Sequence[tuple[int, int]]) -> Sequence[tuple[int, int]]:
        return [(self.m, _N)]

    def inputs(self, element: ElementType, shape: tuple[int, int]) -> list[NDArray[Any]]:
        random = np.random.default_rng(shape)
        return [random.integers(-6, 7, each).astype(element.numpy) for each in ((self.m, _K), (_K, _N))]

    def kernel(self, element: ElementType, target: str, arch: str | None) -> Callable[..., Any]:
        module, types = ModuleOp([]), {"x": element, "y": element, "out": self.to or element}
        b = TileBuilder.kernel(module, "kernel", **{name: pto.PtrType(type) for name, type in types.items()})
        x, y, out = b.parameters
        total = boxed_tile(b, Space.ACC, SUM_TYPES[element], (self.m, _N), NZ)
        for first in range(0, _K, SIDE):
            depth = min(_K - first, SIDE)
            left = self._factor(b, Space.LEFT, x, (self.m, _K), (0, first), (self.m, depth))
            right = self._factor(b, Space.RIGHT, y, (_K, _N), (first, 0), (depth, _N))
            b.compute(*((pto.TMatmulAccOp, [total, left, right]) if first else (pto.TMatmulOp, [left, right])), total)
        modes = {
            "reluPreMode": ReluModeAttr(ReluMode.NORMAL) if self.has_relu else None,
            "atomicType": AtomicTypeAttr(AtomicType.ADD) if self.is_atomic else None,
        }
        words = [] if self.scale is None else [b.constant(quantisation_word(self.scale, -3, signed=True), i64)]
        window = window_of(b, b.view(out, (self.m, _N)), (0, 0), (self.m, _N))
        b.compute(pto.TStoreOp, [total, *words], window, {key: mode for key, mode in modes.items() if mode is not None})
        return ptoc.driver.compile(module, target, arch)

    def _factor(
        self,
        b: TileBuilder,
        space: Space,
        pointer: SSAValue,
        shape: tuple[int, int],
        origin: tuple[int, int],
        valid: tuple[int, int],
    ) -> SSAValue:
        element = pto.pointer_of(pointer).element
        window = window_of(b, b.view(pointer, shape, (1, shape[0]) if self.is_transposed else None), origin, valid)
        panel = b.compute(
            pto.TLoadOp, [window], boxed_tile(b, Space.MAT, element, valid, ZN if self.is_transposed else NZ)
        )
        return b.compute(pto.TMovOp, [panel], boxed_tile(b, space, element, valid, NZ if space is Space.LEFT else ZN))


def boxed_tile(
    b: TileBuilder, space: Space, element: ElementType, valid: tuple[int, int], layouts: tuple[Layout, BoxLayout]
) -> SSAValue:
    fractal, compact = 1024 if space is Space.ACC else 512, int(space is not Space.MAT)
    tile = pto.Tile(element, SIDE, SIDE, *valid, *layouts, fractal, compact=compact, space=space)
    return b.insert(pto.AllocTileOp(tile.type)).result


def window_of(b: TileBuilder, view: SSAValue, origin: tuple[Index, Index], sizes: tuple[int, int]) -> SSAValue:
    return b.insert(pto.PartitionViewOp(view, [*map(b.index, origin)], [*map(b.index, sizes)])).result


def _case(name: str, types: tuple[ElementType, ...], to: ElementType, **options: Any) -> CubeCase:
    return CubeCase(name, np.matmul, types, to=to, **options)


CUBE_CASES: Final = (
    *(
        _case(name, types, to, **options)
        for name, options in {
            "matmul": {},
            "matmul, transposed": {"is_transposed": True},
            "matmul, one row": {"m": 1},
            "matmul, added": {"is_atomic": True},
        }.items()
        for types, to in ((_FLOATS, F32), ((I8,), I32))
    ),
    _case("matmul, relu to bf16", (F16,), BF16, has_relu=True),
    _case("matmul, quantised", (F16, I8), I8, scale=0.37),
)
