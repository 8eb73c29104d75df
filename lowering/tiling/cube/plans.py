"""Settles the tiles of a kernel with products, and which core finishes each."""

from dataclasses import dataclass, replace
from math import inf, prod
from typing import Final

from ptoc.dialects.pto import KernelKind
from ptoc.dialects.pto.chips import Chip
from ptoc.lowering.tiling.bounds import upper_bound
from ptoc.lowering.tiling.cube.frames import Frame, Matrix
from ptoc.lowering.tiling.cube.shapes import Sizes, SumShape, sum_shape
from ptoc.lowering.tiling.cube.stores import DirectStore, direct_store
from ptoc.lowering.tiling.dependence import GlobalAccess
from ptoc.lowering.tiling.graph import Axes, Product, Ramp, Read, TileNode, moved, ordered
from ptoc.lowering.tiling.indices import ONE, ZERO, Axis, Index
from ptoc.lowering.tiling.kernels import Kernel
from ptoc.lowering.tiling.source import GlobalBuffer
from ptoc.lowering.tiling.tiles import Cursor

_LIKELY_SIZE: Final = 4096
_LIKELY_TRIPS: Final = 4


@dataclass(frozen=True, eq=False, kw_only=True)
class CubeKernel(Kernel):
    """Either all its writes are `stores`, or the cube puts each tile of sums in `staging` for the vector cores."""

    chip: Chip
    frame: Frame
    shape: SumShape
    stores: tuple[DirectStore, ...]
    staging: dict[Product, Matrix]

    @property
    def scratch(self) -> list[GlobalBuffer]:
        return [matrix.access.buffer for matrix in self.staging.values()]

    @property
    def steps(self) -> dict[Axis, int]:
        """How many elements a tile takes along each axis."""
        sides = {self.frame.rows: self.shape.rows, self.frame.columns: self.shape.columns}
        return {axis: sides.get(axis, 1) for axis in self.frame.extents}

    @property
    def tile_counts(self) -> dict[Axis, Index]:
        return {axis: self.frame.extents[axis].ceil_div(step) for axis, step in self.steps.items()}

    def epilogue(self, cursor: Cursor) -> Kernel:
        """The kernel within the tile at `cursor`, with each product read from where the cube has put it."""
        sides = (axis for axis in (self.frame.rows, self.frame.columns) if axis is not None)
        within = {axis: Axis(serial, cursor.lengths[axis]) for serial, axis in enumerate(sides)}
        local = {old: Index.of(new) for old, new in within.items()}
        values = {axis: cursor.starts.get(axis, ZERO) + local.get(axis, ZERO) for axis in self.outer}
        nodes: dict[TileNode, TileNode] = {
            x: Read(x.type, Axes(within.values()), x.op, moved(matrix.access, local), self.writes[0].store.place)
            for x, matrix in self.staging.items()
        }
        for node in ordered((write.value for write in self.writes), self.staging):
            axes = Axes(within[axis] for axis in node.axes if axis in within)
            nodes[node] = new = replace(node, axes=axes, operands=tuple(nodes[x] for x in node.operands))
            if isinstance(new, Read):
                new.access = moved(new.access, values)
            elif isinstance(new, Ramp):
                new.index = new.index.replace(values)
        axes = tuple(within.values())
        return Kernel(
            tuple(replace(x, axes=axes, access=moved(x.access, values), value=nodes[x.value]) for x in self.writes)
        )


def for_cube(kernel: Kernel, chip: Chip) -> CubeKernel:
    frame, products = Frame.of(kernel), kernel.products
    lengths = {axis: likely(extent) for axis, extent in frame.extents.items()}
    m, n = (1 if axis is None else lengths.pop(axis) for axis in (frame.rows, frame.columns))
    sizes = Sizes(prod(lengths.values()), m, sum(likely(product.axis.extent) for product in products), n)
    shape = sum_shape(sizes, [product.operands[0].type for product in products], chip, _blocks(kernel, chip))
    stores = [store for write in kernel.writes if (store := direct_store(write, frame))]
    has_shared_bias = len(stores) > 1 and any(store.bias for store in stores)  # it would start the sums of them all
    if len(stores) == len(kernel.writes) and not has_shared_bias:
        return CubeKernel(kernel.writes, chip=chip, frame=frame, shape=shape, stores=tuple(stores), staging={})
    staging = {product: _staging(product, frame, shape, kernel) for product in products}
    return CubeKernel(kernel.writes, chip=chip, frame=frame, shape=shape, stores=(), staging=staging)


def likely(extent: Index, otherwise: int = _LIKELY_SIZE) -> int:
    bound = upper_bound(extent)
    return otherwise if bound == inf else max(int(bound), 1)


def _staging(product: Product, frame: Frame, shape: SumShape, kernel: Kernel) -> Matrix:
    sides = frame.rows, frame.columns
    rows, columns = (ONE if axis is None else Index.of(extent) for axis, extent in zip(sides, shape, strict=True))
    buffer = GlobalBuffer(product.type, (rows, columns), (columns, ONE), kernel.scope, is_scratch=True)
    return Matrix(GlobalAccess(buffer, tuple(ZERO if axis is None else Index.of(axis) for axis in sides)), *sides)


def _blocks(kernel: Kernel, chip: Chip) -> int:
    """How many are likely to share the kernel. One has all of an iteration that keeps temporary tensors."""
    if any(access.buffer.scope.loops for access in kernel.accesses):
        return 1
    trips = prod(likely(loop.counter.extent, _LIKELY_TRIPS) for loop in kernel.scope.loops if loop.counter is not None)
    return max(chip.cores[KernelKind.CUBE].count // trips, 1)
