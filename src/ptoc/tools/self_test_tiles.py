"""The kernels of `pto-run --self-test` that are one tile op each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray
from xdsl.dialects.builtin import BoolAttr, ModuleOp, UnitAttr, i32
from xdsl.ir import SSAValue

import ptoc.driver
from ptoc.dialects import pto
from ptoc.dialects.elements.types import BF16, F16, F32, I8, I16, I32, ElementType
from ptoc.dialects.pto.builder import TileBuilder
from ptoc.tools.self_test_cases import Case

_SIDE: Final = 64
_MOVED: Final = (F32, F16, BF16, I32, I8)


@dataclass(frozen=True)
class TileCase(Case):
    """Its formula takes a builder and the square tiles x, y and out. All of out is loaded before and stored after."""

    formula: Callable[..., Any]
    has_indices: bool = False
    """Whether y holds i32 that count the elements of a tile."""

    def shapes(self, wanted: Sequence[tuple[int, int]]) -> Sequence[tuple[int, int]]:
        return [(_SIDE, _SIDE)]

    def kernel(self, element: ElementType, target: str, arch: str | None) -> Callable[..., Any]:
        module = ModuleOp([], {pto.PORTABLE: UnitAttr()})
        types = {"x": element, "y": I32 if self.has_indices else element, "out": self.to or element}
        b = TileBuilder.kernel(module, "kernel", **{name: pto.PtrType(type) for name, type in types.items()})
        views = [b.view(pointer, (_SIDE, _SIDE)) for pointer in b.parameters]
        tiles = [
            b.load(b.tile(type, (_SIDE, _SIDE)), view, (0, 0)) for type, view in zip(types.values(), views, strict=True)
        ]
        self.formula(b, *tiles)
        b.store(tiles[-1], views[-1], (0, 0))
        return ptoc.driver.compile(module, target, arch)

    def inputs(self, element: ElementType, shape: tuple[int, int]) -> list[NDArray[Any]]:
        x, y = super().inputs(element, shape)
        return [x, np.random.default_rng(shape).integers(0, x.size, shape, np.int32) if self.has_indices else y]


_Formula = Callable[[TileBuilder, SSAValue, SSAValue, SSAValue], object]


def _case(name: str, formula: _Formula, types: tuple[ElementType, ...] = _MOVED, has_indices: bool = False) -> TileCase:
    return TileCase(name, formula, types, has_indices=has_indices)


def _corner(b: TileBuilder, tile: SSAValue, rows: int, cols: int) -> SSAValue:
    return b.subview(tile, (0, 0), (_SIDE, _SIDE), (rows, cols))


def _partial(op: type[pto.PartialOp]) -> TileCase:
    return _case(op.name[4:], lambda b, x, y, out: b.compute(op, [x, _corner(b, y, 9, 37)], out), (F32, F16, I32))


def _listed(b: TileBuilder, x: SSAValue, y: SSAValue, out: SSAValue) -> None:
    """What follows a list is undefined, so only the counts are compared."""
    lists, attributes = b.tile(I32, (_SIDE, _SIDE)), {"cmpMode": pto.CmpModeAttr(pto.CmpMode.GT)}
    b.insert(pto.TGatherCompareOp([x, b.constant(1, pto.tile_of(x).element.signless)], lists, attributes, [out]))


def _fenced(b: TileBuilder, x: SSAValue, y: SSAValue, out: SSAValue) -> None:
    b.compute(pto.TMovOp, [x], out)
    b.insert(pto.CacheInvalidOp(b.parameters[0]))
    b.insert(pto.CacheInvalidOp())
    b.insert(pto.FenceOp())


_ODD, _DOWN = pto.MaskPattern.P1010, {"descending": BoolAttr.from_bool(True)}

TILE_CASES: Final = (
    _case("tci", lambda b, x, y, out: b.compute(pto.TCiOp, [7], out), (I32, I16)),
    _case("tci, descending", lambda b, x, y, out: b.compute(pto.TCiOp, [7], out, _DOWN), (I32, I16)),
    _case("ttri", lambda b, x, y, out: b.compute(pto.TTriOp, [b.constant(-3, i32)], out), (F32, F16, I32)),
    _case("tgather", lambda b, x, y, out: b.compute(pto.TGatherOp, [x, y], out), has_indices=True),
    _case(
        "tgather by pattern",
        lambda b, x, y, out: b.insert(pto.TGatherPatternOp.of(x, _corner(b, out, _SIDE, 32), _ODD)),
    ),
    TileCase("tgather by comparing", _listed, (F32, F16), to=I32),
    _case("tscatter", lambda b, x, y, out: b.compute(pto.TScatterOp, [x, y], out), has_indices=True),
    _case(
        "tscatter by pattern",
        lambda b, x, y, out: b.insert(pto.TScatterPatternOp.of(_corner(b, x, _SIDE, 32), out, _ODD)),
    ),
    _case("ttrans", lambda b, x, y, out: b.compute(pto.TTransOp, [_corner(b, x, 48, 37)], out)),
    _case(
        "tconcat",
        lambda b, x, y, out: b.compute(pto.TConcatOp, [_corner(b, x, _SIDE, 13), _corner(b, y, _SIDE, 51)], out),
    ),
    _case(
        "tinsert", lambda b, x, y, out: b.compute(pto.TInsertOp, [_corner(b, x, 5, 20), b.index(3), b.index(32)], out)
    ),
    *map(_partial, (pto.TPartAddOp, pto.TPartMulOp, pto.TPartMaxOp, pto.TPartMinOp)),
    _case("cacheinvalid and fence", _fenced, (F32,)),
)
