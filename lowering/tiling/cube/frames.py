"""Sees a kernel with products as a batch of matrices, and finds the factors that the cube cannot read in place."""

from collections.abc import Container, Iterator
from typing import NamedTuple, cast

from xdsl.ir import SSAValue

from ptoc.lowering.tiling.axes import merged_axes
from ptoc.lowering.tiling.cube.factors import under_free_views
from ptoc.lowering.tiling.dependence import GlobalAccess
from ptoc.lowering.tiling.graph import Product, Read, TileNode
from ptoc.lowering.tiling.indices import ONE, Axis, Index
from ptoc.lowering.tiling.kernels import Kernel
from ptoc.lowering.tiling.source import Source


class Matrix(NamedTuple):
    """Global memory along two axes. An axis is None if the matrix has just one row, or one column."""

    access: GlobalAccess
    rows: Axis | None
    columns: Axis | None

    @property
    def strides(self) -> list[Index | None]:
        return [None if axis is None else self.access.address.coefficient(axis) for axis in (self.rows, self.columns)]

    @property
    def lies_in_rows(self) -> bool:
        down, across = self.strides
        return across == ONE or (across is None and down != ONE)

    @property
    def transposed(self) -> "Matrix":
        return Matrix(self.access, self.columns, self.rows)

    @property
    def has_whole_rows(self) -> bool:
        """Whether each row is contiguous, and none is known to lie before the one above it."""
        down, across = self.strides
        return (across is None or across == ONE) and (down is None or down.high > 0)


class Frame(NamedTuple):
    """A kernel's axes, merged where memory allows. Those that are neither `rows` nor `columns` are a batch."""

    extents: dict[Axis, Index]
    rows: Axis | None
    columns: Axis | None

    @staticmethod
    def of(kernel: Kernel) -> "Frame":
        """The columns are contiguous in the first result if they can be. The factors then swap sides if need be."""
        extents, written = merged_axes(kernel), kernel.writes[0].access.address
        left, right = kernel.products[0].operands

        def side(own: TileNode, other: TileNode) -> Axis | None:
            def fitness(axis: Axis) -> tuple[bool, bool, float]:
                is_adjacent = isinstance(own, Read) and own.access.address.coefficient(axis) == ONE
                return is_adjacent, written.coefficient(axis) == ONE, extents[axis].high

            return max((axis for axis in extents if axis in own.axes - other.axes), key=fitness, default=None)

        rows, columns = side(left, right), side(right, left)
        is_turned = rows is not None and columns is not None and written.coefficient(rows) == ONE
        return Frame(extents, columns, rows) if is_turned else Frame(extents, rows, columns)

    def factors(self, product: Product) -> tuple[TileNode, TileNode] | None:
        """The one that has the rows and the one that has the columns. None if they have other axes."""
        for left, right in product.operands, product.operands[::-1]:
            sides = (self.rows, left.axes - right.axes), (self.columns, right.axes - left.axes)
            if all(axis is None or axis in own for axis, own in sides):
                return left, right
        return None

    def matrices(self, product: Product) -> tuple[Matrix, Matrix]:
        left, right = cast(tuple[Read, Read], self.factors(product))
        return Matrix(left.access, self.rows, product.axis), Matrix(right.access, product.axis, self.columns)


def values_to_cut(kernel: Kernel, source: Source, cut: Container[SSAValue]) -> Iterator[SSAValue]:
    """The cube reads its factors from global memory, in contiguous lines, and all for tiles of one frame."""
    if not kernel.products or kernel.hinders_products:
        return
    frame = Frame.of(kernel)
    for product in kernel.products:
        (result,) = product.op.results
        if (factors := frame.factors(product)) is None:
            yield result
            continue
        # Then the strides may come from a view of the result, and a copy of a factor would not mend them.
        lengths = {None, 1, *(axis.extent.high for axis in kernel.outer)}
        is_rearranged = result not in cut and any(n.constant not in lengths for n in source.shapes[result])
        for node, factor in zip(product.operands, product.op.operands, strict=True):
            side, values = frame.rows if node is factors[0] else frame.columns, [under_free_views(factor), result]
            if isinstance(node, Read):
                lines = Matrix(node.access, side, product.axis)
                if lines.has_whole_rows or lines.transposed.has_whole_rows:
                    continue
                values = [result] if is_rearranged else values
            yield next((value for value in values if value not in cut), result)
