"""Random chains of the ops that make pointers, views and tiles, and a model of them in NumPy's own views.

Each program is `@k(%x, %y1, %y2, %y4, %zero, %n)`. It loads a tile through a chain of views of `%x`, stores what a
chain of aliases shows of that tile, overwrites that part, and stores the whole tile through another chain of views.
Numbers that depend on `%zero` are known only at run time, and `%n` steers the control flow that chooses handles.
"""

import math
import random
from collections.abc import Callable
from itertools import count
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from support.tile_text import function

_LENGTH, _PART = 1 << 16, 2048
_SIZES = {"i8": 1, "i16": 2, "f16": 2, "i32": 4, "f32": 4}
_ROWS, _COLUMNS = 8, 32


class Handle(NamedTuple):
    name: str
    type: str
    of: Callable[[np.ndarray, int], np.ndarray]
    """Its elements, as a view of the flat memory, for a value of `%n`."""


class Tile(NamedTuple):
    element: str
    shape: tuple[int, int]
    by_columns: bool = False

    def __str__(self):
        return f"!T<{self.shape[0]}x{self.shape[1]}x{self.element}{', blayout=col_major' * self.by_columns}>"

    def laid_over(self, source, memory):
        """A dense array of this type that starts where `source` does."""
        start = source.ctypes.data - memory.ctypes.data
        return np.ndarray(self.shape, f"i{_SIZES[self.element]}", memory, start, order="F" if self.by_columns else "C")


class Chain:
    def __init__(self, seed):
        self._random, self._lines, self._names = random.Random(seed), [], count()
        whole = Tile("i32", (_ROWS, _COLUMNS))
        root = self._define("pto.alloc_tile : {}", whole, lambda memory, n: whole.laid_over(memory, memory))
        self._source = self._chosen(self._windows("%x", 0))
        self._transfer("tload", self._source, root)
        self._alias, self._tile = root, whole
        for _ in range(self._random.randint(1, 4)):
            self._alias, self._tile = self._random.choice([self._subview, self._subview, self._reinterpret])()
        self._transfer("tstore", self._alias, self._dense(0))
        self._transfer("tload", self._dense(_PART), self._alias)
        self._target = self._chosen(self._windows("%y4", 2 * _PART))
        self._transfer("tstore", root, self._target)
        pointers = "%x: !pto.ptr<i32>, %y1: !pto.ptr<i8>, %y2: !pto.ptr<i16>, %y4: !pto.ptr<i32>"
        self.text = function(f"{pointers}, %zero: index, %n: index", "\n".join(self._lines))

    @staticmethod
    def arrays(seed):
        generator = np.random.default_rng(seed)
        return [generator.integers(1, 127, _LENGTH * size, np.int8).view(f"i{size}") for size in (4, 1, 2, 4)]

    def check(self, kernel):
        for n in range(3):
            found = self.arrays(n)
            self._model(expected := [array.copy() for array in found], n)
            kernel(*found, 0, n)
            for ours, theirs in zip(found, expected, strict=True):
                np.testing.assert_array_equal(ours, theirs, f"with n = {n} in\n{self.text}")

    def _model(self, arrays, n):
        x, y1, y2, y4 = arrays
        memory = self._source.of(x, n).flatten()
        alias = self._alias.of(memory, n)
        y, order = {1: y1, 2: y2, 4: y4}[alias.itemsize], "F" if self._tile.by_columns else "C"
        y[: alias.size] = alias.ravel(order)
        alias[...] = y[_PART : _PART + alias.size].reshape(alias.shape, order=order)
        target = self._target.of(y4, n)
        target[...] = memory.reshape(target.shape)

    def _define(self, text, type, of):
        name = f"%h{next(self._names)}"
        self._lines.append(f"{name} = {text.format(type)}")
        return Handle(name, str(type), of)

    def _indices(self, numbers, dynamic=0.3):
        names = []
        for number in numbers:
            names.append(f"%c{number}")
            if self._random.random() < dynamic:
                names[-1] = self._define(f"arith.addi %zero, %c{number} : index", "", None).name
        return ", ".join(names)

    def _transfer(self, kind, source, dst):
        self._lines.append(f"pto.{kind} ins({source.name} : {source.type}) outs({dst.name} : {dst.type})")

    def _chosen(self, pair):
        """The first of two handles of one type or, through some control flow, either."""
        first, second = pair
        a, b, type, k = first.name, second.name, first.type, next(self._names)
        self._lines.append(f"%odd{k} = arith.cmpi eq, %n, %c1 : index")
        ways = [
            f"arith.select %odd{k}, {b}, {a} : {type}",
            f"scf.if %odd{k} -> ({type}) {{\nscf.yield {b} : {type}\n}} else {{\nscf.yield {a} : {type}\n}}",
            f"""scf.for %i{k} = %c0 to %n step %c1 iter_args(%p{k} = {a}, %q{k} = {b}) -> ({type}, {type}) {{
              scf.yield %q{k}, %p{k} : {type}, {type}
            }}""",
            f"""scf.while (%p{k} = {a}, %go{k} = %odd{k}) : ({type}, i1) -> ({type}) {{
              scf.condition(%go{k}) %p{k} : {type}
            }} do {{
            ^bb0(%q{k}: {type}):
              %stop{k} = arith.constant false
              scf.yield {b}, %stop{k} : {type}, i1
            }}""",
        ]
        if self._random.random() < 0.35:
            return first
        way = self._random.choice(ways)
        self._lines.append(f"%chosen{k}{f', %other{k}' * way.startswith('scf.for')} = {way}")
        return Handle(f"%chosen{k}", type, lambda memory, n: pair[n % 2].of(memory, n))

    # Global memory

    def _windows(self, pointer, start):
        """Two windows of one type, each with the elements of the whole tile."""
        rows, columns, choose = _ROWS, _COLUMNS, self._random.choice
        spellings = [[rows, columns], [1, rows, columns], [rows, 1, columns], [2, rows // 2, columns]]
        stated = choose(["8x32", "?x?", "1x8x32", "?x?x?"])
        if stated == "?x?x?":
            spellings = spellings[1:]
        elif stated == "1x8x32":
            spellings = [[rows, columns], [1, rows, columns], [rows * columns], [1, 1, rows, columns]]
        elif stated == "8x32":
            spellings += [[rows, columns, 1], [rows * columns]]
        return [self._window(pointer, start, choose(spellings), stated) for _ in range(2)]

    def _window(self, pointer, start, sizes, stated):
        pick, rank = self._random, len(sizes)
        margins = [[pick.randint(0, 1) for _ in sizes] for _ in range(pick.randint(1, 2))]
        shape = [size + sum(margin) for size, *margin in zip(sizes, *margins, strict=True)]
        strides, step = [0] * rank, pick.choice([1, 1, 1, 2])
        for axis in pick.sample(range(rank), rank) if pick.random() < 0.25 else reversed(range(rank)):
            strides[axis], step = step, step * shape[axis] + pick.choice([0, 0, 3])
        start += pick.randint(0, 9)
        moved = self._define(f"pto.addptr {pointer}, {self._indices([start])} : <i32> -> <i32>", "", None)
        view = self._define(
            f"pto.make_tensor_view {moved.name}, shape = [{self._indices(shape)}], "
            f"strides = [{self._indices(strides)}] : {{}}",
            f"!pto.tensor_view<{'?x' * rank}i32>",
            lambda memory, n: as_strided(memory[start:], shape, [4 * stride for stride in strides]),
        )
        extents = shape
        for offsets in margins:
            extents = [extent - offset for extent, offset in zip(extents, offsets, strict=True)]
            type = f"{stated}x" if offsets is margins[-1] else "?x" * rank
            view = self._partition(view, offsets, extents, f"!pto.partition_tensor_view<{type}i32>")
        return view

    def _partition(self, view, offsets, sizes, type):
        is_reshaped = type.count("x") != len(sizes)
        return self._define(
            f"pto.partition_view {view.name}, offsets = [{self._indices(offsets)}], "
            f"sizes = [{self._indices(sizes, 0 if is_reshaped else 0.3)}] : {view.type} -> {{}}",
            type,
            lambda memory, n: view.of(memory, n)[tuple(slice(a, a + b) for a, b in zip(offsets, sizes, strict=True))],
        )

    def _dense(self, start):
        """A window of an output array that is laid out like the alias."""
        (rows, columns), size = self._tile.shape, _SIZES[self._tile.element]
        element, strides = f"i{8 * size}", f"%c1, %c{rows}" if self._tile.by_columns else f"%c{columns}, %c1"
        moved = self._define(f"pto.addptr %y{size}, %c{start} : <{element}> -> <{element}>", "", None)
        view = self._define(
            f"pto.make_tensor_view {moved.name}, shape = [%c{rows}, %c{columns}], strides = [{strides}] : {{}}",
            f"!pto.tensor_view<?x?x{element}>",
            None,
        )
        return self._partition(view, [0, 0], [rows, columns], f"!pto.partition_tensor_view<?x?x{element}>")

    # Tiles

    def _subview(self):
        pick, source, parent = self._random, self._alias, self._tile
        # Mostly on block boundaries, since a chip reaches any other window only by its scalar pipe.
        units = [1, 32 // _SIZES[parent.element] if pick.random() < 0.7 else 1][:: -1 if parent.by_columns else 1]
        steps = [unit if unit <= extent else 1 for unit, extent in zip(units, parent.shape, strict=True)]
        shape = tuple(step * pick.randint(1, extent // step) for step, extent in zip(steps, parent.shape, strict=True))
        tile = parent._replace(shape=shape)

        def subview():
            i, j = (pick.randrange(0, a - b + 1, step) for a, b, step in zip(parent.shape, shape, steps, strict=True))
            return self._define(
                f"pto.subview {source.name}[{self._indices([i, j])}] sizes {list(shape)} : {source.type} -> {{}}",
                tile,
                lambda memory, n: source.of(memory, n)[i : i + shape[0], j : j + shape[1]],
            )

        return self._chosen([subview(), subview()]), tile

    def _reinterpret(self):
        pick, source, before = self._random, self._alias, self._tile
        size = _SIZES[before.element]
        element = pick.choice([name for name, other in _SIZES.items() if other <= size])
        if pick.random() < 0.5:
            tile, kind = before._replace(element=element), "bitcast"
        else:
            total = math.prod(before.shape) * size // _SIZES[element]
            rows = pick.choice([rows for rows in range(1, 17) if total % rows == 0])
            by_columns = pick.random() < 0.2
            tile, kind = Tile(element, (rows, total // rows)[:: -1 if by_columns else 1], by_columns), "treshape"

        def of(memory, n):
            elements = source.of(memory, n)
            return elements if kind == "bitcast" and _SIZES[element] == size else tile.laid_over(elements, memory)

        return self._define(f"pto.{kind} {source.name} : {source.type} -> {{}}", tile, of), tile
