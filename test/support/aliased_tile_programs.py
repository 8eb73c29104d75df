"""Random tile functions whose tiles share bytes, each with a plain NumPy model that imports nothing from ptoc.

All values are integers, so results must be exact. Valid shapes, offsets and branches depend on the arguments.
"""

import random
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from support.tile_text import function

SIDE = 8
"""Tiles are from 1 to 8 rows of 32 bytes."""
ARENA_TILES, ARRAY_TILES = 3, 4
_BINARY = {"add": np.add, "sub": np.subtract, "mul": np.multiply, "max": np.maximum}
_FOLDS = {"sum": np.add, "max": np.maximum, "min": np.minimum}
_TYPES = {
    "square": "!T<8x8xi32, valid=?x?>",
    "halves": "!T<8x16xi16, valid=?x?>",
    "column": "!T<8x1xi32, valid=?x?, blayout=col_major>",
    "row": "!T<1x8xi32, valid=?x?>",
    "part": "!T<4x8xi32, valid=?x?>",
}
_SHAPES = {"square": (8, 8), "halves": (8, 16), "column": (8, 1), "row": (1, 8), "part": (4, 8)}

State = dict[str, object]
Step = Callable[[State], None]


@dataclass
class _Tile:
    data: np.ndarray
    rows: int
    columns: int

    def under(self, other: "_Tile") -> np.ndarray:
        return self.data[: other.rows, : other.columns]


def _number(state: State, name: str) -> int:
    return state[name] if name in state else int(name[2:])


class Program:
    """`text` takes (x, y, n, m): two i32 arrays of `ARRAY_TILES` tiles, and two numbers from 0 to 8."""

    def __init__(self, seed: int, length: int = 14) -> None:
        self._random, self._lines, self._steps = random.Random(seed), [], []
        self._tiles: dict[str, str] = {}
        self._count, self._depth = 0, 0
        self._extents = self._random.choice([("%c8", "%c8"), ("%n", "%m"), ("%c5", "%m"), ("%c3", "%c7")])
        self._irregular = self._random.choice([0, 0, 0.2])
        # Each program has only some kinds of op, or few would have runs long enough to fuse.
        kinds = [self._broadcast, self._reduce, self._move, self._move, self._choose, self._scalar, self._extract]
        kinds += [self._bitcast, self._set_valid_shape, self._select, self._loop, self._branch]
        self._kinds = [self._binary, self._binary, *self._random.sample(kinds, self._random.choice([1, 3, 6, 12]))]
        arena = [self._allocate("square", 256 * slot, whole=True) for slot in range(ARENA_TILES)]
        for slot, tile in enumerate(arena):
            self._transfer("load", tile, "%x", f"%c{64 * slot}")
        self._tiles.clear()
        self._block(length)
        for slot, tile in enumerate(arena):
            if self._random.random() < 0.5:
                self._transfer("store", tile, "%y", f"%c{64 * slot}")
        self._transfer("store", self._some("square"), "%y", f"%c{64 * ARENA_TILES}")
        self.text = function("%x: !pto.ptr<i32>, %y: !pto.ptr<i32>, %n: index, %m: index", "\n".join(self._lines), "a5")

    def model(self, x: np.ndarray, y: np.ndarray, n: int, m: int) -> None:
        state: State = {"%x": x, "%y": y, "%n": n, "%m": m, "arena": np.zeros(256 * ARENA_TILES, np.uint8)}
        for step in self._steps:
            step(state)

    def _emit(self, line: str, step: Step) -> None:
        self._lines.append(line)
        self._steps.append(step)

    def _name(self, kind: str | None = None) -> str:
        self._count += 1
        name = f"%v{self._count}"
        if kind is not None:
            self._tiles[name] = kind
            self._lines.append(f"// {name}: {_TYPES[kind]}")
        return name

    def _valid(self, kind: str, whole: bool = False) -> tuple[str, str]:
        shape, usual = _SHAPES[kind], self._extents
        if self._random.random() < self._irregular:
            usual = self._random.choice(["%n", "%c8", "%c2"]), self._random.choice(["%m", "%c8", "%c3"])
        rows, columns = (f"%c{size}" if whole or size < SIDE else each for size, each in zip(shape, usual, strict=True))
        return rows, columns

    def _allocate(self, kind: str, address: int | None, whole: bool = False) -> str:
        name, (rows, columns) = self._name(kind), self._valid(kind, whole)
        dtype, shape = np.int16 if kind == "halves" else np.int32, _SHAPES[kind]

        def step(state: State) -> None:
            memory = np.zeros(256, np.uint8) if address is None else state["arena"]
            data = np.ndarray(shape, dtype, memory, address or 0)
            state[name] = _Tile(data, _number(state, rows), _number(state, columns))

        place = "" if address is None else f"addr = %a{address}"
        self._emit(f"{name} = pto.alloc_tile {place} valid_row = {rows} valid_col = {columns} : {_TYPES[kind]}", step)
        return name

    def _some(self, kind: str) -> str:
        known = [name for name, each in self._tiles.items() if each == kind]
        if known and self._random.random() < 0.65:
            return self._random.choice(known[-3:])
        if kind == "square" and self._random.random() < 0.3:
            name = self._allocate(kind, None, whole=True)
            self._transfer("load", name, "%x", self._offset())
            self._set_valid_shape(name)
            return name
        if kind == "part":
            return self._subview()
        return self._allocate(kind, self._random.choice([0, 0, 256, 32, 32, 288, 512]))

    def _offset(self) -> str:
        return self._random.choice(["%c0", "%c64", "%c128", "%c8", "%n"])

    def _transfer(self, kind: str, tile: str, array: str, offset: str) -> None:
        def step(state: State) -> None:
            held = state[tile]
            window = state[array][_number(state, offset) :][:64].reshape(8, 8)[: held.rows, : held.columns]
            np.copyto(*[held.under(held), window][:: 1 if kind == "load" else -1])

        self._emit(f"{kind} {tile}, {array} at {offset}", step)

    def _compute(self, name: str, sources: list[str], dst: str, compute: Callable[..., np.ndarray]) -> None:
        def step(state: State) -> None:
            target = state[dst]
            target.under(target)[...] = np.array(compute(*(state[source].under(target) for source in sources)))

        self._emit(f"{name} {', '.join(sources)} -> {dst}", step)

    def _block(self, length: int) -> None:
        kinds = [kind for kind in self._kinds if self._depth < 2 or kind not in (self._loop, self._branch)]
        for _ in range(length):
            self._random.choice(kinds)()

    def _binary(self) -> None:
        kind = self._random.choice(["square"] * 5 + ["halves", "row", "part"])
        name = self._random.choice(list(_BINARY))
        self._compute(f"t{name}", [self._some(kind), self._some(kind)], self._some(kind), _BINARY[name])

    def _broadcast(self) -> None:
        name, (axis, kind) = (
            self._random.choice(list(_BINARY)),
            self._random.choice([("row", "column"), ("col", "row")]),
        )
        sources = [self._some("square"), self._some(kind)]
        self._compute(f"t{axis}expand{name}", sources, self._some("square"), _BINARY[name])

    def _reduce(self) -> None:
        name, axis = self._random.choice(list(_FOLDS)), self._random.randrange(2)
        source, dst = self._some("square"), self._some(("row", "column")[axis])
        start = {"sum": 0, "max": -(2**31), "min": 2**31 - 1}[name]

        def step(state: State) -> None:
            values = state[source].under(state[source])
            folded = _FOLDS[name].reduce(values, axis, np.int32, keepdims=True, initial=start)
            state[dst].data[: folded.shape[0], : folded.shape[1]] = folded

        self._emit(f"t{('col', 'row')[axis]}{name} {source} -> {dst}", step)

    def _move(self) -> None:
        kind, array = self._random.choice(["load", "store"]), self._random.choice(["%x", "%y", "%y"])
        self._transfer(kind, self._some("square"), array, self._offset())

    def _choose(self) -> None:
        a, b, dst, mask = self._some("square"), self._some("square"), self._some("square"), self._name()
        self._set_valid_shape(a, valid := self._valid("square"))
        self._set_valid_shape(dst, valid)
        self._lines += [f"{mask} = pto.alloc_tile : !T<8x8xi32>", f"tcmp {a}, {b} {{cmpMode = #pto<cmp lt>}} -> {mask}"]
        self._compute("tsel", [b, a], dst, lambda q, p: np.where(p < q, q, p))
        self._lines[-1] = f"tsel {mask}, {b}, {a} -> {dst}"

    def _scalar(self) -> None:
        source, dst, value = self._some("square"), self._some("square"), self._name()
        read, written = self._random.choice(["%n", "%c9"]), self._random.choice(["%m", "%c63"])

        def step(state: State) -> None:
            state[dst].data.flat[_number(state, written)] = state[source].data.flat[_number(state, read)]

        line = f"{value} = pto.tgetval ins({source}, {read} : {_TYPES['square']}, index) outs : i32"
        self._emit(f"{line}\ntsetval {written}, {value} -> {dst}", step)

    def _extract(self) -> None:
        source, dst, row = self._some("square"), self._some("part"), self._random.randrange(5)

        def step(state: State) -> None:
            target = state[dst]
            target.under(target)[...] = state[source].data[row:][: target.rows, : target.columns].copy()

        self._emit(f"textract {source}, %c{row}, %c0 -> {dst}", step)

    def _subview(self) -> str:
        source, row, name = self._some("square"), self._random.randrange(5), self._name("part")

        def step(state: State) -> None:
            state[name] = _Tile(state[source].data[row : row + 4], min(state["%n"], 4), state["%m"])

        window = f"{source}[%c{row}, %c0] sizes [4, 8] valid [{name}r, %m]"
        self._lines.append(f"{name}r = arith.minsi %n, %c4 : index")
        self._emit(f"{name} = pto.subview {window} : {_TYPES['square']} -> {_TYPES['part']}", step)
        return name

    def _bitcast(self) -> None:
        source, name = self._some("square"), self._name("halves")
        line = f"{name} = pto.treshape {source} : {_TYPES['square']} -> {_TYPES['halves']}"
        self._emit(line, lambda state: state.update({name: _Tile(state[source].data.view(np.int16), 8, 16)}))

    def _set_valid_shape(self, tile: str | None = None, valid: tuple[str, str] | None = None) -> None:
        tile, (rows, columns) = tile or self._some("square"), valid or self._valid("square")

        def step(state: State) -> None:
            state[tile].rows, state[tile].columns = _number(state, rows), _number(state, columns)

        self._emit(f"pto.set_validshape {tile}, {rows}, {columns} : {_TYPES['square']}", step)

    def _condition(self) -> tuple[str, Callable[[State], bool]]:
        name, limit = self._name(), self._random.choice(["%m", "%c4"])
        self._lines.append(f"{name} = arith.cmpi slt, %n, {limit} : index")
        return name, lambda state: state["%n"] < _number(state, limit)

    def _select(self) -> None:
        a, b, (condition, holds), name = (
            self._some("square"),
            self._some("square"),
            self._condition(),
            self._name("square"),
        )
        line = f"{name} = arith.select {condition}, {a}, {b} : {_TYPES['square']}"
        self._emit(line, lambda state: state.update({name: state[a if holds(state) else b]}))

    def _region(self, carried: list[str]) -> Callable[[State], list[_Tile]]:
        """A block that yields two tiles."""
        outer, visible, self._steps = self._steps, dict(self._tiles), []
        self._depth += 1
        for name in carried:
            self._tiles[name] = "square"
            self._lines.append(f"// {name}: {_TYPES['square']}")
        self._block(self._random.randrange(1, 5))
        yielded = [self._some("square"), self._some("square")]
        self._lines.append(f"scf.yield {', '.join(yielded)} : {_TYPES['square']}, {_TYPES['square']}")
        steps, self._steps, self._tiles = self._steps, outer, visible
        self._depth -= 1

        def run(state: State) -> list[_Tile]:
            for step in steps:
                step(state)
            return [state[name] for name in yielded]

        return run

    def _results(self, line: int, run: Callable[[State], list[_Tile]]) -> None:
        names = [self._name("square"), self._name("square")]
        self._lines[line] = f"{', '.join(names)} = {self._lines[line]} -> ({_TYPES['square']}, {_TYPES['square']}) {{"
        self._emit("}", lambda state: state.update(zip(names, run(state), strict=True)))

    def _loop(self) -> None:
        initial, carried = [self._some("square"), self._some("square")], [self._name(), self._name()]
        count, line = self._random.choice(["%c3", "%m"]), len(self._lines)
        pairs = ", ".join(map(" = ".join, zip(carried, initial, strict=True)))
        self._lines.append(f"scf.for {self._name()} = %c0 to {count} step %c1 iter_args({pairs})")
        body = self._region(carried)

        def run(state: State) -> list[_Tile]:
            tiles = [state[name] for name in initial]
            for _ in range(_number(state, count)):
                state.update(zip(carried, tiles, strict=True))
                tiles = body(state)
            return tiles

        self._results(line, run)

    def _branch(self) -> None:
        (condition, holds), line = self._condition(), len(self._lines)
        self._lines.append(f"scf.if {condition}")
        then = self._region([])
        self._lines.append("} else {")
        otherwise = self._region([])
        self._results(line, lambda state: then(state) if holds(state) else otherwise(state))
