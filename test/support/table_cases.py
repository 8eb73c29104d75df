"""Kernels around an `mgather` or an `mscatter`, with a definition in NumPy alone."""

from dataclasses import dataclass

import numpy as np

from ptoc.dialects import pto
from ptoc.dialects.elements import ElementType
from ptoc.dialects.elements.types import BF16, F16, F32, I8, I16, I32, I64, U8, U32
from ptoc.dialects.pto import Coalesce, Layout, OutOfBounds, ScatterAtomic
from support.ordering_programs import loaded, start

MEMORY = 12, 80
"""The array, of which the table is a window."""
TILE, VALID = (8, 32), (6, 21)
UFUNCS = {ScatterAtomic.ADD: np.add, ScatterAtomic.MAX: np.maximum, ScatterAtomic.MIN: np.minimum}


@dataclass(frozen=True)
class Case:
    op: type
    coalesce: Coalesce
    element: ElementType
    mode: OutOfBounds = OutOfBounds.ERROR
    atomic: ScatterAtomic = ScatterAtomic.NONE
    index: ElementType = I32
    step: int = 1
    """From one column of the table to the next."""
    has_column: bool = False

    def __str__(self):
        fields = self.op.name[4:], self.coalesce, self.element, self.mode, self.atomic, self.index, self.step
        return "-".join(map(str, fields))

    @property
    def index_shape(self):
        return VALID if self.coalesce is Coalesce.ELEMENT else (VALID[0], 1) if self.has_column else (1, VALID[0])

    def module(self):
        module, b = start(memory=self.element, indices=self.index, values=self.element, entries=int)
        memory, indices, values, entries = b.parameters
        view = b.view(memory, (MEMORY[0], MEMORY[1] // self.step), (MEMORY[1], self.step))
        window = b.insert(pto.PartitionViewOp(view, [b.index(2), b.index(3)], [entries, b.index(VALID[1])])).result
        layout, shape = (Layout.COL_MAJOR, (32, 1)) if self.has_column else (Layout.ROW_MAJOR, TILE)
        numbers = b.load(b.tile(self.index, shape, self.index_shape, layout), b.view(indices, self.index_shape), [0, 0])
        attributes, tile = {"coalesce": pto.CoalesceAttr(self.coalesce)}, loaded(b, values, TILE, VALID)
        if self.op is pto.MGatherOp:
            b.compute(self.op, [window, numbers], tile, attributes | {"gatherOob": pto.GatherOobAttr(self.mode)})
            b.store(tile, b.view(values, TILE), [0, 0])
        else:
            attributes |= {"scatterOob": pto.ScatterOobAttr(self.mode)}
            b.compute(
                self.op, [tile, numbers], window, attributes | {"scatterAtomicOp": pto.ScatterAtomicAttr(self.atomic)}
            )
        return module

    def arguments(self, entries, *, strays):
        rng, size = np.random.default_rng(entries), entries * (VALID[1] if self.coalesce is Coalesce.ELEMENT else 1)
        memory, values = (rng.integers(-9, 9, shape).astype(self.element.numpy) for shape in (MEMORY, TILE))
        indices = rng.integers(0, max(size, 1), self.index_shape).astype(self.index.numpy)
        indices.flat[-1] = indices.flat[0]
        if strays:
            indices.flat[1:4] = np.array([size, -1, self.index.highest]).astype(self.index.numpy)
        return [memory, indices, values, entries]

    def apply(self, memory, indices, values, entries):
        """The definition. An index that is an error does what it does on a chip."""
        table = memory[2 : 2 + entries, 3 * self.step :: self.step][:, : VALID[1]]
        tile, has_rows = values[: VALID[0], : VALID[1]], self.coalesce is Coalesce.ROW
        size = len(table) if has_rows else table.size
        for position, index in enumerate(indices.view(f"u{indices.itemsize}").ravel().tolist()):
            if size:
                index = {OutOfBounds.CLAMP: min(index, size - 1), OutOfBounds.WRAP: index % size}.get(self.mode, index)
            here, there = (position, index) if has_rows else (divmod(position, VALID[1]), divmod(index, VALID[1]))
            if self.op is pto.MGatherOp:
                tile[here] = table[there] if index < size else 0
            elif index < size:
                table[there] = UFUNCS.get(self.atomic, lambda _, new: new)(table[there], tile[here])


GATHER, SCATTER, ROW, ELEMENT = pto.MGatherOp, pto.MScatterOp, Coalesce.ROW, Coalesce.ELEMENT
CASES = [
    Case(GATHER, ROW, F32),
    Case(GATHER, ROW, BF16, OutOfBounds.CLAMP, has_column=True),
    Case(GATHER, ROW, I64, OutOfBounds.WRAP, index=I64),
    Case(GATHER, ROW, U8, OutOfBounds.ZERO, step=2),
    Case(GATHER, ELEMENT, F16, index=I64, step=3),
    Case(GATHER, ELEMENT, I8, OutOfBounds.CLAMP, index=I16),
    Case(GATHER, ELEMENT, F32, OutOfBounds.WRAP),
    Case(GATHER, ELEMENT, BF16, OutOfBounds.ZERO, index=U32),
    Case(SCATTER, ROW, F16, step=2),
    Case(SCATTER, ROW, I8, OutOfBounds.CLAMP),
    Case(SCATTER, ROW, F32, OutOfBounds.SKIP, ScatterAtomic.ADD, has_column=True),
    Case(SCATTER, ROW, U32, OutOfBounds.WRAP, ScatterAtomic.ADD),
    Case(SCATTER, ROW, I32, OutOfBounds.SKIP, ScatterAtomic.MIN),
    Case(SCATTER, ELEMENT, I64),
    Case(SCATTER, ELEMENT, F16, OutOfBounds.WRAP, ScatterAtomic.ADD),
    Case(SCATTER, ELEMENT, F32, OutOfBounds.SKIP, ScatterAtomic.MAX),
]


def check(case, kernel, entries, *, strays):
    case.apply(*(expected := case.arguments(entries, strays=strays)))
    kernel(*(found := case.arguments(entries, strays=strays)))
    for position in (0, 2):
        np.testing.assert_array_equal(found[position], expected[position], f"with {entries} rows")
