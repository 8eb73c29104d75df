"""The kernels of `pto-run --self-test` that span a group's cube and vector cores. Each computes out = x @ y."""

from collections.abc import Callable, Generator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Region, SSAValue
from xdsl.rewriter import InsertPoint

import ptoc.driver
from ptoc.dialects import pto
from ptoc.dialects.building import Index
from ptoc.dialects.elements.types import F16, F32, ElementType
from ptoc.dialects.pto import Arch, Direction, KernelKind, Space, Split, Tile
from ptoc.dialects.pto.builder import TileBuilder
from ptoc.dialects.pto.hardware import has_direct_rings
from ptoc.dialects.pto.queue_entries import (
    TFreeFromAicOp,
    TFreeFromAivOp,
    TPopFromAicOp,
    TPopFromAivOp,
    TPushToAicOp,
    TPushToAivOp,
)
from ptoc.dialects.pto.queues import AicInitializePipeOp, AivInitializePipeOp
from ptoc.tools.self_test_cases import Case
from ptoc.tools.self_test_cube import NZ, SIDE, ZN, boxed_tile, window_of

_BLOCKS, _STEPS, _SLOTS = 2, 5, 2
"""With more steps than slots, a producer has to wait for its consumer."""
_ROWS: Final = _BLOCKS * _STEPS * SIDE
_ENTRY: Final = SIDE, SIDE
_SLOT_BYTES: Final = SIDE * SIDE * F32.size


@dataclass(frozen=True)
class MixedCase(Case):
    split: Split | None = None
    """Of the queue that takes the products to the vector cores. Without one, they go through memory and `syncall`."""

    def shapes(self, wanted: Sequence[tuple[int, int]]) -> Sequence[tuple[int, int]]:
        return [(_ROWS, SIDE)]

    def inputs(self, element: ElementType, shape: tuple[int, int]) -> list[NDArray[Any]]:
        random = np.random.default_rng(shape)
        return [random.integers(-6, 7, each).astype(element.numpy) for each in (shape, _ENTRY)]

    def kernel(self, element: ElementType, target: str, arch: str | None) -> Callable[..., Any]:
        module, types = ModuleOp([]), {"x": element, "y": element, "stage": F32, "out": F32}
        b = TileBuilder.kernel(module, "kernel", **{name: pto.PtrType(type) for name, type in types.items()})
        if self.split is None:
            _across_blocks(b)
        elif self.split is Split.NONE:
            _whole_entries(b, is_direct=has_direct_rings(_arch_of(target, arch)))
        else:
            _both_ways(b, self.split)
        kernel = ptoc.driver.compile(module, target, arch)

        def launch(x: NDArray[Any], y: NDArray[Any], out: NDArray[Any]) -> None:
            kernel(x, y, np.zeros(out.size, np.float32), out, blocks=_BLOCKS)  # the rings need less than that

        return launch


def _arch_of(target: str, arch: str | None) -> Arch:
    if target != "npu":
        return Arch.named(arch or "a3")
    from ptoc.runtime.npu import session

    return session().device().arch


def _whole_entries(b: TileBuilder, *, is_direct: bool) -> None:
    """Only core 0 stores. A direct ring leaves core 1 out, and through global memory it pops too."""
    x, _, _, out = b.parameters
    _declare_queue(b, Direction.C2V)
    with _section(b, pto.SectionCubeOp), _steps(b) as row:
        b.insert(TPushToAivOp(_product(b, _loaded(b, x, row)), Split.NONE))
    with _section(b, pto.SectionVectorOp):
        is_first = b.compare("eq", _core(b), 0)
        with b.when(is_first if is_direct else True), _steps(b) as row:
            entry = b.insert(TPopFromAicOp(Tile(F32, *_ENTRY, *_ENTRY).type, Split.NONE)).result
            with b.when(is_first):
                b.store(entry, b.view(out, (_ROWS, SIDE)), (row, 0))
            b.insert(TFreeFromAicOp(Split.NONE))


def _both_ways(b: TileBuilder, split: Split) -> None:
    """Each vector core sends its half of the left factor, and gets its half of the product."""
    x, _, _, out = b.parameters
    element, half = pto.pointer_of(x).element, (SIDE, SIDE // 2) if split.axis else (SIDE // 2, SIDE)
    _declare_queue(b, Direction.C2V | Direction.V2C)
    with _section(b, pto.SectionCubeOp), _steps(b):
        panel = Tile(element, *_ENTRY, *_ENTRY, *NZ, space=Space.MAT)
        total = _product(b, b.insert(TPopFromAivOp(panel.type, split)).result)
        b.insert(TFreeFromAivOp(split))
        b.insert(TPushToAivOp(total, split))
    with _section(b, pto.SectionVectorOp), _steps(b) as row:
        start = b.mul(_core(b), SIDE // 2)
        origin = (row, start) if split.axis else (b.add(row, start), 0)
        b.insert(TPushToAicOp(b.load(b.tile(element, half), b.view(x, (_ROWS, SIDE)), origin), split))
        b.store(b.insert(TPopFromAicOp(Tile(F32, *half, *half).type, split)).result, b.view(out, (_ROWS, SIDE)), origin)
        b.insert(TFreeFromAicOp(split))


def _across_blocks(b: TileBuilder) -> None:
    """The vector cores copy what the cube of the next block has stored."""
    x, _, stage, out = b.parameters
    with _section(b, pto.SectionCubeOp), _steps(b) as row:
        window = window_of(b, b.view(stage, (_ROWS, SIDE)), (row, 0), _ENTRY)
        b.compute(pto.TStoreOp, [_product(b, _loaded(b, x, row))], window)
    b.insert(pto.SyncAllOp(KernelKind))
    with _section(b, pto.SectionVectorOp), _steps(b) as row:
        origin = b.add(b.rem(b.add(row, _STEPS * SIDE), _ROWS), b.mul(_core(b), SIDE // 2)), 0
        part = b.load(b.tile(F32, (SIDE // 2, SIDE)), b.view(stage, (_ROWS, SIDE)), origin)
        b.store(part, b.view(out, (_ROWS, SIDE)), origin)


def _declare_queue(b: TileBuilder, directions: Direction) -> None:
    rings = {
        f"{str(each.name).lower()}_consumer_buf": pto.ReserveBufferOp(each.space, _SLOTS * _SLOT_BYTES, each.space)
        for each in directions
    }
    operands = {"gm_slot_buffer": b.parameters[2], **{key: b.insert(op).result for key, op in rings.items()}}
    for section, declare in (pto.SectionCubeOp, AicInitializePipeOp), (pto.SectionVectorOp, AivInitializePipeOp):
        with _section(b, section):
            b.insert(declare(directions, _SLOT_BYTES, queue=0, slots=_SLOTS, local_slots=None, **operands))


@contextmanager
def _section(b: TileBuilder, kind: type[pto.SectionOp]) -> Generator[None]:
    outside, b.point = b.point, InsertPoint.at_end(b.insert(kind(Region(Block()))).body.block)
    yield
    b.point = outside


def _steps(b: TileBuilder) -> AbstractContextManager[SSAValue]:
    """A loop over the first rows of this block's steps."""
    first = b.mul(b.block_index(), _STEPS * SIDE)
    return b.loop(first, b.add(first, _STEPS * SIDE), SIDE)


def _core(b: TileBuilder) -> Index:
    return b.as_index(b.insert(pto.GetSubblockIdxOp()).result)


def _loaded(b: TileBuilder, pointer: SSAValue, row: Index) -> SSAValue:
    window = window_of(b, b.view(pointer, (b.add(row, SIDE), SIDE)), (row, 0), _ENTRY)
    return b.compute(pto.TLoadOp, [window], boxed_tile(b, Space.MAT, pto.pointer_of(pointer).element, _ENTRY, NZ))


def _product(b: TileBuilder, panel: SSAValue) -> SSAValue:
    element = pto.tile_of(panel).element
    left = b.compute(pto.TMovOp, [panel], boxed_tile(b, Space.LEFT, element, _ENTRY, NZ))
    right = b.compute(pto.TMovOp, [_loaded(b, b.parameters[1], 0)], boxed_tile(b, Space.RIGHT, element, _ENTRY, ZN))
    return b.compute(pto.TMatmulOp, [left, right], boxed_tile(b, Space.ACC, F32, _ENTRY, NZ))


MIXED_CASES: Final = tuple(
    MixedCase(name, np.matmul, (F16,), to=F32, split=split)
    for name, split in {
        "queues both ways, by rows": Split.ROWS,
        "queues both ways, by columns": Split.COLUMNS,
        "syncall": None,
        "a queue of whole tiles": Split.NONE,
    }.items()
)
