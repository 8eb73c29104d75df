"""How a kernel with matrix products is cut into tiles for a CPU.

A tile of sums lies along an axis of each factor, and all other axes are batches. Tiles are tall, because the right
factor is packed again for each, and they are as wide as the second cache allows.
"""

from dataclasses import dataclass, replace
from itertools import permutations
from math import inf, prod
from typing import Final

from ptoc.dialects.elements import Cast
from ptoc.dialects.elements.primitives import Convert
from ptoc.dialects.elements.types import F32
from ptoc.dialects.pto.types import round_up
from ptoc.dialects.pto.vector_product import PRODUCT_COLUMNS
from ptoc.lowering.tiling.axes import orient
from ptoc.lowering.tiling.bounds import upper_bound
from ptoc.lowering.tiling.graph import Axes, Map, Product, Read, TileNode, ordered
from ptoc.lowering.tiling.indices import ONE, Axis, Index
from ptoc.lowering.tiling.kernels import Kernel
from ptoc.lowering.tiling.layout import Layout
from ptoc.lowering.tiling.machines import Machine

ROW_UNIT: Final = 6
"""A CPU holds the sums of so many rows in its registers."""
_LONG_DEPTH: Final = 4096
_SHORT_DEPTH: Final = 1024
"""In bytes. A tile of the right factor is long in the direction in which it lies in memory."""
_STREAMED_DEPTH: Final = 32 << 10
"""Of a right factor that is never packed."""
_MOST_ROWS: Final = 43 * ROW_UNIT
"""A left factor that has many more, and is read in place, gets tiles of twice this height."""
_COLUMNS: Final = 256
"""Of a tile of full height. A lower one is wider."""
_WIDEST: Final = 2048
_COMPUTED_COLUMNS: Final = 2 * PRODUCT_COLUMNS
"""Of a right factor that has to be computed into a tile, which should not leave the cache before it is packed."""
_FEW: Final = 4
"""A product with so few lines on one side reads the other factor in place."""
_NARROW: Final = 10
_SHALLOW: Final = 32
"""With no more columns and depth than these, going from row to row takes longer than the sums do."""
_MANY_ROWS: Final = 32


@dataclass(frozen=True)
class FactorLayout:
    node: TileNode
    layout: Layout
    along_depth: bool
    """Whether the depth goes along the tile's columns."""


@dataclass(frozen=True)
class ProductLayout:
    sums: Layout
    rows: Axis | None
    columns: Axis | None
    factors: dict[Product, tuple[FactorLayout, FactorLayout]]
    """The one along the rows comes first."""
    margins: tuple[Index, ...] = ()
    """The layout suits a call in which all of these are positive."""
    by_rows: bool = False
    """Whether the epilogue takes one row of sums at a time, which keeps its vectors along the columns."""

    @property
    def epilogue(self) -> Layout:
        if self.rows is None or not self.by_rows:
            return self.sums
        return replace(self.sums, rows=Axes(), steps=self.sums.steps | {self.rows: 1})

    @property
    def batches(self) -> list[Axis]:
        return [axis for axis in self.sums.outer if axis not in (self.rows, self.columns)]


def product_layouts(kernel: Kernel, machine: Machine) -> list[ProductLayout]:
    """The first that suits a call is used, and the last suits all.

    A call may show dynamic columns to be few. Its tiles are then transposed, so that vectors run along the many rows.
    """
    extents = orient(kernel, machine).outer
    bounds = {axis: max(upper_bound(extent), 1) for axis, extent in extents.items()}
    rows, columns = _sides(kernel, bounds)
    depths = {product.axis: upper_bound(product.axis.extent) for product in kernel.products}
    general = _layout(kernel, extents, bounds | depths, rows, columns)
    if rows is None or columns is None or bounds[rows] <= _MOST_ROWS or extents[columns].constant is not None:
        return [general]
    if extents[columns].low > _NARROW or any(depth.extent.low >= _SHALLOW for depth in depths):
        return [general]
    limits = {columns: min(bounds[columns], _NARROW)}
    for product in kernel.products:
        # Unless both factors lie along the depth, the transposed tiles pack the long one.
        if not _lies_along_depth(_factors(product, rows, columns)[1], columns, product.axis):
            limits[product.axis] = min(depths[product.axis], 2 * _SHALLOW)
    margins = [extents[rows] - (_MANY_ROWS - 1)]
    margins += (Index.of(int(most) + 1) - extents.get(axis, axis.extent) for axis, most in limits.items())
    transposed = _layout(kernel, extents, bounds | depths | limits, columns, rows)
    return [replace(transposed, margins=tuple(margins), by_rows=True), general]


def _layout(
    kernel: Kernel, extents: dict[Axis, Index], bounds: dict[Axis, float], rows: Axis | None, columns: Axis | None
) -> ProductLayout:
    pairs = {product: _factors(product, rows, columns) for product in kernel.products}
    steps = dict.fromkeys(extents, 1)
    if rows is not None:
        is_packed = any(x.type is not F32 or not _is_in_place(x, None, node.axis) for node, (x, _) in pairs.items())
        is_tall = not is_packed and extents[rows].low > 2 * _MOST_ROWS
        steps[rows] = _even_step(bounds[rows], _MOST_ROWS * (1 + is_tall), ROW_UNIT)
    if columns is not None:
        is_computed = any(not _is_in_place(x, columns, node.axis) for node, (_, x) in pairs.items())
        steps[columns] = _width(bounds[columns], 1 if rows is None else steps[rows], is_computed)

    def layout(down: Axis | None, across: Axis | None, steps: dict[Axis, int]) -> Layout:
        looped = Axes(axis for axis, step in steps.items() if bounds[axis] > step)
        return Layout(tuple(extents), (), _only(down), _only(across), extents, steps, looped)

    def factor(node: TileNode, line: Axis | None, depth: Axis, step: int, along_depth: bool) -> FactorLayout:
        sides = (line, depth) if along_depth else (depth, line)
        return FactorLayout(node, layout(*sides, steps | {depth: step}), along_depth)

    factors: dict[Product, tuple[FactorLayout, FactorLayout]] = {}
    for product, (left, right) in pairs.items():
        depth, has_few_rows = product.axis, rows is None or bounds[rows] <= _FEW
        along = has_few_rows or _lies_along_depth(left, rows, depth), _lies_along_depth(right, columns, depth)
        is_streamed = has_few_rows and _is_in_place(right, columns, depth)
        most = _STREAMED_DEPTH if is_streamed else _LONG_DEPTH if along[1] else _SHORT_DEPTH
        step = _depth_step(bounds[depth], most // right.type.size, _SHORT_DEPTH // right.type.size)
        factors[product] = factor(left, rows, depth, step, along[0]), factor(right, columns, depth, step, along[1])
    return ProductLayout(layout(rows, columns, steps), rows, columns, factors)


def _only(axis: Axis | None) -> Axes:
    return Axes() if axis is None else Axes([axis])


def _sides(kernel: Kernel, bounds: dict[Axis, float]) -> tuple[Axis | None, Axis | None]:
    """The rows and the columns: the longest two axes such that no factor has both, and no two factors share one."""
    written = kernel.writes[0].access.address

    def suits(sides: tuple[Axis | None, Axis | None]) -> bool:
        holders = [[[axis in x.axes for x in product.operands] for axis in sides] for product in kernel.products]
        return not any(all(each) for pair in holders for each in (*pair, *zip(*pair, strict=True)))

    def fitness(sides: tuple[Axis | None, Axis | None]) -> tuple[float, ...]:
        used = [axis for axis in sides if any(axis in product.axes for product in kernel.products)]
        height, width = (1 if axis is None else bounds[axis] for axis in sides)
        is_contiguous = sides[1] is not None and written.coefficient(sides[1]) == ONE
        area = prod(min(bounds[axis], _MOST_ROWS) for axis in used if axis is not None)
        return sides[1] in used, area, not (width <= _FEW < height / _FEW), is_contiguous, width

    axes = [axis for axis in bounds if bounds[axis] > 1]
    return max(filter(suits, permutations([*axes, None, None], 2)), key=fitness)


def _factors(product: Product, rows: Axis | None, columns: Axis | None) -> tuple[TileNode, TileNode]:
    left, right = map(_unwidened, product.operands)
    return (right, left) if columns in left.axes or rows in right.axes else (left, right)


def _unwidened(node: TileNode) -> TileNode:
    """A product widens halves as it reads them."""
    is_widening = isinstance(node, Map) and isinstance(node.function, Cast | Convert) and node.type is F32
    return node.operands[0] if is_widening and node.operands[0].type.is_half else node


def _is_in_place(node: TileNode, line: Axis | None, depth: Axis) -> bool:
    return isinstance(node, Read) and ONE in map(node.access.address.coefficient, (line or depth, depth))


def _lies_along_depth(node: TileNode, line: Axis | None, depth: Axis) -> bool:
    """Whether the elements that `node` reads lie no closer together from line to line than along the depth."""
    addresses = [x.access.address for x in ordered([node]) if isinstance(x, Read) and {line, depth} <= x.axes]
    if line is None:
        return True
    across, along = (sum(_magnitude(address.coefficient(axis)) for address in addresses) for axis in (line, depth))
    return along <= across


def _width(columns: float, height: int, is_computed: bool) -> int:
    if 2 * columns <= PRODUCT_COLUMNS:
        return PRODUCT_COLUMNS // 2
    widest = _COMPUTED_COLUMNS if is_computed else _COLUMNS * max(_MOST_ROWS // height, 1)
    return round_up(int(min(columns, widest, _WIDEST)), PRODUCT_COLUMNS)


def _depth_step(depth: float, most: int, slack: int) -> int:
    """One tile that is longer by `slack` is better than two."""
    return max(int(depth), 2) if depth <= most + slack else _even_step(depth, most, max(slack // 4, 1))


def _magnitude(stride: Index) -> float:
    return inf if stride.constant is None else abs(stride.constant)


def _even_step(extent: float, most: int, unit: int) -> int:
    """A multiple of `unit`, up to `most`, that cuts `extent` into nearly equal parts."""
    if extent <= most or extent == inf:
        return int(min(extent, most))
    return round_up(-(-int(extent) // -(-int(extent) // most)), unit)
