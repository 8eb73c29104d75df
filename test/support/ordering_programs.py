"""Kernels around a sort, a merge or an arg reduction, each with a definition in NumPy alone."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from xdsl.dialects.builtin import IndexType, ModuleOp, UnitAttr

from ptoc.dialects import pto
from ptoc.dialects.elements.types import I32, U32
from ptoc.dialects.pto import Layout, PtrType
from ptoc.embedding import TileBuilder

SPECIAL = (np.nan, -np.nan, 0.0, -0.0, np.inf, -np.inf, 1e-7)


@dataclass(frozen=True)
class Program:
    module: ModuleOp
    calls: Callable[[bool], Iterator[tuple[list, np.ndarray]]]
    """Arguments, and what the last array among them has to hold afterwards. With True, some scores are special."""


def start(**parameters):
    module = ModuleOp([], {pto.PORTABLE: UnitAttr()})
    types = {name: IndexType() if element is int else PtrType(element) for name, element in parameters.items()}
    return module, TileBuilder.kernel(module, "k", **types)


def loaded(b, pointer, shape, valid=None, layout=Layout.ROW_MAJOR):
    tile = b.tile(pto.pointer_of(pointer).element, shape, valid, layout)
    return b.load(tile, b.view(pointer, shape), [0, 0])


def scores(rng, element, shape, is_special):
    """Few distinct values, so that there are many ties."""
    if element.is_integer:
        pool = [element.lowest, element.highest, 0, 1, 2, 3, element.highest // 2 + 1, element.lowest // 2]
        return rng.choice(np.array(pool, element.numpy), shape)
    pool = [*(np.arange(-6, 7) / 4), -np.inf, *SPECIAL * is_special]
    return rng.choice(pool, shape).astype(element.numpy)


def descending(values):
    """The stable order of one row. Python's sort compares exactly, and takes -0 for +0."""
    numbers = [value.item() if values.dtype.kind in "iu" else float(value) for value in values]
    return sorted(range(len(numbers)), key=lambda at: (0, 0) if numbers[at] != numbers[at] else (1, -numbers[at]))


def records(values, indices):
    """One 64-bit integer for each."""
    return values.view(f"u{values.itemsize}").astype(np.uint64) | indices.astype(np.uint64) << np.uint64(32)


def sort(element, shape, *, shares_indices=False, room=None):
    (rows, cols), per_record, room = shape, 8 // element.size, room or shape[1]
    module, b = start(a=element, indices=U32, rows=int, cols=int, out=element)
    a, indices, height, width, out = b.parameters
    numbers = loaded(b, indices, (1, cols) if shares_indices else shape, (1 if shares_indices else height, width))
    dst = b.tile(element, (rows, room * per_record), (height, b.mul(b.minimum(width, room), per_record)))
    b.compute(pto.TSort32Op, [loaded(b, a, shape, (height, width)), numbers], dst)
    b.store(dst, b.view(out, (rows, room * per_record)), [0, 0])

    def calls(is_special):
        rng = np.random.default_rng(cols)
        for height, width in (shape, (rows, cols - 19), (1, 5), (0, cols), (rows, 0)):
            values, numbers = (
                scores(rng, element, shape, is_special),
                np.sort(rng.integers(0, 1 << 32, shape, np.uint32)),
            )
            expected = np.zeros((rows, cols), np.uint64)
            for row in range(height):
                for first in range(0, width, 32):
                    order = first + np.array(descending(values[row, first:width][:32]))
                    run = records(values[row, order], numbers[0 if shares_indices else row, order])
                    expected[row, first : first + len(run)] = run
            blank = np.zeros((rows, room * per_record), element.numpy)
            yield [values, numbers, height, width, blank], expected[:, :room].copy()

    return Program(module, calls)


def _sorted_list(rng, element, count, is_special):
    values = scores(rng, element, count, is_special)
    values = values[descending(values)]
    return values, records(values, rng.integers(0, 1 << 32, count, np.uint32))


def _merged(lists):
    values, packed = (np.concatenate(each) for each in zip(*lists, strict=True))
    return packed[descending(values)]


def merge_of_runs(element, rows, count, run=None):
    """`count` and `run` are in records. Without a `run`, it is an argument."""
    per_record = 8 // element.size
    shape = rows, count * per_record
    module, b = start(a=element, length=int, out=element)
    a, length, out = b.parameters
    length = length if run is None else b.constant(run * per_record, I32.signless)
    b.store(b.compute(pto.TMrgSortOp, [loaded(b, a, shape), length], loaded(b, out, shape)), b.view(out, shape), [0, 0])

    def calls(is_special):
        rng = np.random.default_rng(count)
        for each in [run] if run else (32, 64, 3, 0):
            given, expected = np.ones((rows, count), np.uint64), np.zeros((rows, count), np.uint64)
            for row in range(rows):
                for first in range(0, count - 4 * each + 1, 4 * each) if each else ():
                    lists = [_sorted_list(rng, element, each, is_special) for _ in range(4)]
                    given[row, first : first + 4 * each] = np.concatenate([packed for _, packed in lists])
                    expected[row, first : first + 4 * each] = _merged(lists)
            yield [given.view(element.numpy), each * per_record, np.zeros(shape, element.numpy)], expected

    return Program(module, calls)


def merge_of_lists(element, rows, counts, kept):
    """The first list's length is an argument. All sizes are in records."""
    per_record, most = 8 // element.size, -(-max(*counts, kept) // 4) * 4
    module, b = start(a=element, first=int, out=element)
    a, first, out = b.parameters
    lists = []
    for way, (count, valid) in enumerate(zip(counts, (first, *counts[1:]), strict=True)):
        tile = b.tile(element, (rows, -(-count // 4) * 4 * per_record), (rows, b.mul(valid, per_record)))
        lists.append(b.load(tile, b.view(a, (len(counts), rows, most * per_record)), [way, 0, 0]))
    total = b.minimum(b.add(first, sum(counts[1:])), kept)
    dst = b.tile(element, (rows, -(-kept // 4) * 4 * per_record), (rows, b.mul(total, per_record)))
    b.insert(pto.TMrgSortOp.of_lists(b, lists, dst))
    b.store(dst, b.view(out, (rows, kept * per_record)), [0, 0])

    def calls(is_special):
        rng = np.random.default_rng(counts)
        for first in (counts[0], 1, 0):
            given, expected = np.zeros((len(counts), rows, most), np.uint64), np.zeros((rows, kept), np.uint64)
            for row in range(rows):
                lists = [_sorted_list(rng, element, count, is_special) for count in (first, *counts[1:])]
                for way, (_, packed) in enumerate(lists):
                    given[way, row, : len(packed)] = packed
                leading = _merged(lists)[:kept]
                expected[row, : len(leading)] = leading
            yield [given.view(element.numpy), first, np.zeros((rows, kept * per_record), element.numpy)], expected

    return Program(module, calls)


def arg_reduction(op, element, shape, result=I32, layout=Layout.ROW_MAJOR):
    module, b = start(a=element, rows=int, cols=int, out=result)
    a, height, width, out = b.parameters
    count = shape[1 - op.AXIS]
    if op.AXIS == 1:
        dst, window = b.tile(result, (-(-count // 8) * 8, 1), (height, 1), Layout.COL_MAJOR), b.view(out, (count, 1))
    else:
        dst, window = b.tile(result, (1, count), (1, width)), b.view(out, (1, count))
    b.store(b.compute(op, [loaded(b, a, shape, (height, width), layout)], dst), window, [0, 0])
    find = np.argmax if "max" in op.name else np.argmin

    def calls(is_special):
        rng = np.random.default_rng(shape)
        for height, width in (shape, (shape[0] - 1, shape[1] - 3), (1, 1), (0, 5), (2, 0)):
            values = scores(rng, element, shape, False)
            # In a long line of few values, the first extreme would always be near the start.
            values[rng.random(shape) < 1 - 3 / max(shape[op.AXIS], 4)] = 0
            if is_special:
                rare = rng.random(shape) < 2 / shape[op.AXIS]
                values[rare] = scores(rng, element, rare.sum(), True)
            valid = values[:height, :width].astype(float if element.is_float else values.dtype)
            expected = np.full(count, 7, result.numpy)
            expected[: valid.shape[1 - op.AXIS]] = find(valid, op.AXIS) if valid.size else 0
            yield [values, height, width, np.full(count, 7, result.numpy)], expected

    return Program(module, calls)


def check(kernel, program, *, is_special):
    for arguments, expected in program.calls(is_special):
        kernel(*arguments)
        sizes = [each for each in arguments if isinstance(each, int)]
        bits = f"u{expected.itemsize}"
        found = arguments[-1].reshape(-1).view(bits).reshape(expected.shape)
        np.testing.assert_array_equal(found, expected.view(bits), f"with the sizes {sizes}")
