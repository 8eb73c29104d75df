"""Kernels for the ops that count, gather, scatter, transpose and join, each with what NumPy says that it gives.

Every tile is loaded whole and stored whole, so a write outside the op's region shows.
"""

import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import product

import numpy as np
from xdsl.dialects.builtin import BoolAttr, IndexType, IntegerAttr, ModuleOp, UnitAttr, i32

from ptoc.dialects import pto
from ptoc.dialects.elements import ElementType
from ptoc.dialects.elements.types import BF16, F16, F32, I8, I16, I32, I64, U8, U16, U32, U64
from ptoc.dialects.printing import to_text
from ptoc.dialects.pto import Layout, MaskPattern, PtrType
from ptoc.embedding import TileBuilder

TYPES = (F32, F16, BF16, I8, U8, I16, U16, I32, U32, I64, U64)
KEPT = {
    "P0101": (0, 2),
    "P1010": (1, 2),
    "P0001": (0, 4),
    "P0010": (1, 4),
    "P0100": (2, 4),
    "P1000": (3, 4),
    "P1111": (0, 1),
}


@dataclass
class Operand:
    """A tile. `values` is its physical shape; with `margin` it is a subview of a tile that is so much larger."""

    values: np.ndarray
    valid: tuple[int, int] | None = None
    layout: Layout = Layout.ROW_MAJOR
    margin: tuple[int, int] = (0, 0)

    @property
    def region(self):
        rows, cols = self.valid or self.values.shape
        return self.values[:rows, :cols]


@dataclass
class Case:
    """`build` takes a builder and the tiles, and `model` changes the `Operand`s. A number is a run-time index."""

    name: str
    operands: list[Operand | int]
    build: Callable
    model: Callable
    is_dynamic: bool = False
    """Whether the valid shapes are known only at run time."""
    specified: Callable = field(default=lambda *arrays: arrays)

    @property
    def text(self):
        module = ModuleOp([], {pto.PORTABLE: UnitAttr()})
        types = [IndexType() if isinstance(each, int) else PtrType(_element(each)) for each in self.operands]
        b = TileBuilder.kernel(module, "k", **{f"p{at}": type for at, type in enumerate(types)}, zero=IndexType())
        *parameters, zero = b.parameters
        values, stores = [], []
        for operand, parameter in zip(self.operands, parameters, strict=True):
            if isinstance(operand, int):
                values.append(parameter)
                continue
            shape = np.add(operand.values.shape, operand.margin).tolist()
            view = b.view(parameter, shape, [1, shape[0]] if operand.layout is Layout.COL_MAJOR else None)
            stores.append((b.load(b.tile(_element(operand), tuple(shape), None, operand.layout), view, [0, 0]), view))
            valid = operand.region.shape
            if self.is_dynamic:
                valid = tuple(
                    b.minimum(b.maximum(b.add(zero, extent), 0), most)
                    for extent, most in zip(valid, operand.values.shape, strict=True)
                )
            values.append(b.subview(stores[-1][0], operand.margin, operand.values.shape, valid))
        self.build(b, *values)
        for tile, view in stores:
            b.store(tile, view, [0, 0])
        return to_text(module)

    def check(self, kernel):
        expected = [
            each if isinstance(each, int) else Operand(each.values.copy(), each.valid, each.layout, each.margin)
            for each in self.operands
        ]
        with np.errstate(all="ignore"):
            self.model(*expected)
        found = self.run(kernel)
        wanted = [_whole(each) for each in expected if not isinstance(each, int)]
        for got, want in zip(self.specified(*found), self.specified(*wanted), strict=True):
            np.testing.assert_array_equal(got.view(f"u{got.itemsize}"), want.view(f"u{got.itemsize}"), self.name)

    def arguments(self):
        return [*(each if isinstance(each, int) else _whole(each).flatten(_order(each)) for each in self.operands), 0]

    def run(self, kernel):
        kernel(*(arguments := self.arguments()))
        pairs = zip(arguments, self.operands, strict=False)
        return [
            flat.reshape(_whole(each).shape, order=_order(each)) for flat, each in pairs if not isinstance(each, int)
        ]


def _element(operand):
    return ElementType.of(operand.values.dtype)


def _order(operand):
    return "C" if operand.layout is Layout.ROW_MAJOR else "F"


def _whole(operand):
    return np.pad(operand.values, [(each, 0) for each in operand.margin], constant_values=7)


class Maker:
    """Makes the cases for one element type. Data is random bits, since nothing here may change a NaN."""

    def __init__(self, element, is_dynamic=False):
        self.element, self.is_dynamic = element, is_dynamic
        self.rng = np.random.default_rng(zlib.crc32(f"{element}".encode()))

    def tile(self, shape, valid=None, element=None, **options):
        dtype = (element or self.element).numpy
        return Operand(
            self.rng.integers(0, 256, (shape[0], shape[1] * dtype.itemsize), np.uint8).view(dtype), valid, **options
        )

    def indices(self, shape, valid, limit, element=I32, **options):
        """Those outside the valid region are far out of range."""
        operand = Operand(
            np.full((shape[0], shape[1] + -shape[1] % 32), element.highest, element.numpy), valid, **options
        )
        operand.region[...] = self.rng.integers(0, limit, operand.region.shape)
        return operand

    def case(self, name, operands, build, model, **options):
        return Case(
            f"{name}-{self.element}{'-dynamic' * self.is_dynamic}", operands, build, model, self.is_dynamic, **options
        )

    def count(self, shape=(2, 96), valid=(2, 77), start=120, step=1, **options):
        def model(d):
            exact = start + step * np.arange(valid[1])
            d.values[0, : valid[1]] = exact.astype(np.float32 if self.element.is_float else np.int64).astype(
                d.values.dtype
            )

        def build(b, d):
            b.compute(pto.TCiOp, [start], d, {"descending": BoolAttr.from_bool(step < 0)})

        return self.case(f"tci{step:+}", [self.tile(shape, valid, **options)], build, model)

    def triangle(self, diagonal, is_upper):
        def model(d):
            d.region[...] = (np.triu if is_upper else np.tril)(np.ones(d.region.shape), diagonal)

        def build(b, d):
            b.insert(pto.TTriOp([b.constant(diagonal, i32)], d, {"upperOrLower": IntegerAttr(int(is_upper), i32)}))

        return self.case(f"ttri{diagonal:+}{'-upper' * is_upper}", [self.tile((8, 32), (7, 21))], build, model)

    def gather(self, source=(4, 64), shape=(5, 96), valid=(3, 70), index=I32, layout=Layout.ROW_MAJOR, **options):
        def model(a, indices, d):
            d.region[...] = a.values.flatten(_order(a))[indices.region]

        limit = min(source[0] * source[1], index.highest)
        operands = [
            self.tile(source, (1, 1), layout=layout),
            self.indices(shape, valid, limit, index),
            self.tile(shape, valid, **options),
        ]
        return self.case(
            f"tgather-{index}", operands, lambda b, *tiles: b.compute(pto.TGatherOp, tiles[:2], tiles[2]), model
        )

    def scatter(self, shape=(4, 64), valid=(3, 50), index=I32, **options):
        def model(a, indices, d):
            d.values[...] = 0
            for position, value in zip(indices.region.flat, a.region.flat, strict=True):
                d.values[divmod(int(position), 32)] = value

        operands = [
            self.tile(shape, valid, **options),
            self.indices(shape, valid, 96, index),
            self.tile((3, 32), (2, 9)),
        ]
        return self.case(
            f"tscatter-{index}", operands, lambda b, *tiles: b.compute(pto.TScatterOp, tiles[:2], tiles[2]), model
        )

    def pattern(self, name, axis, gathers, dense=(3, 32), valid=(2, 27), **options):
        first, step = KEPT[name]
        kept = (slice(None), slice(first, None, step))[:: 1 if axis else -1]

        def spread(extents):
            return tuple(extent * step if each == axis else extent for each, extent in enumerate(extents))

        def model(a, d):
            if gathers:
                d.region[...] = a.region[kept]
            else:
                d.region[...] = 0
                d.region[kept] = a.region

        op = pto.TGatherPatternOp if gathers else pto.TScatterPatternOp
        operands = [self.tile(spread(dense), spread(valid)), self.tile(dense, valid, **options)][
            :: 1 if gathers else -1
        ]
        return self.case(
            f"{op.name[4:]}-{name}-{axis}",
            operands,
            lambda b, a, d: b.insert(op.of(a, d, MaskPattern(name), axis)),
            model,
        )

    def transpose(self, shape=(32, 64), valid=(19, 45), layouts=(Layout.ROW_MAJOR,) * 2, **options):
        def model(a, d):
            d.values[: valid[1], : valid[0]] = a.region.T

        operands = [
            self.tile(shape, valid, layout=layouts[0], **options),
            self.tile(shape[::-1], (1, 1), layout=layouts[1]),
        ]
        return self.case("ttrans", operands, lambda b, a, d: b.compute(pto.TTransOp, [a], d), model)

    def insert(self, top, left, valid=(3, 50), **options):
        def model(a, d, *_):
            d.values[top : top + valid[0], left : left + valid[1]] = a.region

        def build(b, a, d, *offsets):
            b.compute(pto.TInsertOp, [a, *(offsets if self.is_dynamic else map(b.index, (top, left)))], d)

        return self.case(
            f"tinsert-{left}",
            [self.tile((4, 64), valid, **options), self.tile((6, 96), (1, 1)), top, left],
            build,
            model,
        )

    def concat(self, first, second):
        def model(a, b, d):
            d.values[:3, : first + second] = np.concatenate([a.region, b.region], 1)

        operands = [
            self.tile((4, 64), (3, first)),
            self.tile((4, 64), (3, second)),
            self.tile((4, 128), (3, first + second)),
        ]
        return self.case(
            f"tconcat-{first}", operands, lambda b, *tiles: b.compute(pto.TConcatOp, tiles[:2], tiles[2]), model
        )

    def partial(self, op, combine, first, second):
        def model(a, b, d):
            for source in (a, b):
                d.values[tuple(map(slice, source.region.shape))] = source.region
            common = tuple(map(slice, map(min, first, second)))
            d.values[common] = combine(a.values[common], b.values[common])

        a, b = (
            Operand(self.rng.integers(1, 12, (4, 64)).astype(self.element.numpy), valid) for valid in (first, second)
        )
        operands = [a, b, self.tile((4, 64), tuple(map(max, first, second)))]
        return self.case(op.name[4:], operands, lambda b, *tiles: b.compute(op, tiles[:2], tiles[2]), model)

    def compare(self, mode, holds):
        def model(a, d, counts):
            for row, values in enumerate(a.region):
                (columns,) = np.nonzero(holds(values, 3))
                d.values[row, : len(columns)], counts.values[0, row] = 5 + row * 32 + columns, len(columns)

        def build(b, a, d, counts):
            attributes = {"cmpMode": pto.CmpModeAttr(mode), "offset": IntegerAttr(5, i32)}
            b.insert(pto.TGatherCompareOp([a, b.constant(3, self.element.signless)], d, attributes, [counts]))

        def specified(a, d, counts):
            return a, counts, *(d[row, : counts[0, row]] for row in range(3))

        source = Operand(self.rng.integers(-2, 6, (4, 32)).astype(self.element.numpy), (3, 29))
        operands = [source, self.tile((4, 32), None, I32), self.tile((1, 8), None, I32)]
        return self.case(f"tgather-{mode}", operands, build, model, specified=specified)

    def check_indices(self, to, limit=100, layout=Layout.ROW_MAJOR):
        def model(indices, d, _):
            d.region[...] = indices.region

        operands = [
            self.indices((32, 32), (5, 21), limit, self.element),
            self.tile((32, 32), (5, 21), to, layout=layout),
            limit,
        ]
        return self.case(
            f"tcheck_indices-{to}", operands, lambda b, a, d, n: b.compute(pto.TCheckIndicesOp, [a, n], d), model
        )


PARTIAL = {pto.TPartAddOp: np.add, pto.TPartMulOp: np.multiply, pto.TPartMaxOp: np.maximum, pto.TPartMinOp: np.minimum}


def _each_op(make, turn):
    """`turn` varies what is not worth crossing with every type."""
    pattern = list(KEPT)[turn % len(KEPT)]
    yield make.count(step=(1, -1)[turn % 2], start=(120, 5)[turn % 2])
    yield make.triangle((0, 3, -2, 40, -9)[turn % 5], turn % 2 == 0)
    yield make.gather(index=(I32, I16, I64, U32, U8, U16, U64, I8)[turn % 8])
    yield make.scatter(index=(I32, I16, I64, U16)[turn % 4])
    yield from (make.pattern(pattern, axis, gathers) for axis, gathers in product((0, 1), (True, False)))
    yield make.transpose()
    yield make.insert(2, (32, 7, 45)[turn % 3])
    yield make.concat((32, 13, 0)[turn % 3], 51)
    yield make.partial(
        *list(PARTIAL.items())[turn % 4], *[((4, 50), (2, 33)), ((1, 64), (3, 64)), ((4, 9), (2, 40))][turn % 3]
    )
    yield make.compare(*[(pto.CmpMode.GT, np.greater), (pto.CmpMode.EQ, np.equal)][turn % 2])
    if make.element.is_integer:
        yield make.check_indices((I32, I64, I16)[turn % 3])


def _awkward(make):
    """Whole tiles, empty ones, other layouts, subviews off a block, and tiles that leave little room for scratch."""
    column, off = Layout.COL_MAJOR, {"margin": (1, 32)}
    yield from (make.count((1, 64), (1, valid)) for valid in (0, 1, 64))
    yield make.count((32, 32), (1, 20), layout=column)
    yield from (make.gather(shape=(4, 64), valid=valid) for valid in ((4, 64), (0, 5)))
    yield make.gather((32, 32), (32, 32), (9, 5), layout=column)
    yield make.gather(shape=(5, 93), margin=(1, 3))
    yield make.gather(**off)
    yield make.scatter(shape=(4, 61), margin=(0, 3))
    yield make.scatter(valid=(0, 0))
    for gathers in (True, False):
        yield make.pattern("P1010", 1, gathers, (4, 32), (4, 32))
        yield make.pattern("P0100", 1, gathers, (4, 32), (4, 32), **off)
        yield make.pattern("P1000", 1, gathers, (32, 32), (5, 0))
        yield make.pattern("P0101", 1, gathers, (32, 32), (5, 9), layout=column)
    yield from (make.transpose(valid=valid) for valid in ((32, 64), (0, 3), (1, 1)))
    yield make.transpose(**off)
    yield from (make.transpose(layouts=layouts) for layouts in ((column, column), (column, Layout.ROW_MAJOR)))
    yield make.insert(0, 0, (4, 64))
    yield make.insert(3, 33, (3, 63), **off)
    yield make.insert(6, 96, (0, 0))


def _crowded():
    make = Maker(F32)
    yield make.gather((1, 512), (64, 320), (63, 317))
    yield make.transpose((200, 104), (197, 101))
    yield make.pattern("P1010", 1, True, (48, 296), (47, 291))
    yield make.pattern("P1010", 1, False, (48, 296), (47, 291))
    yield Maker(I64).count((1, 21000), (1, 20999))


def cases() -> Iterator[Case]:
    for turn, element in enumerate(TYPES):
        yield from _each_op(Maker(element, is_dynamic=turn % 2 == 1), turn)
    yield from _each_op(Maker(F32, is_dynamic=True), 1)
    yield from _awkward(Maker(F32))
    yield from _awkward(Maker(I16, is_dynamic=True))
    yield from _crowded()
