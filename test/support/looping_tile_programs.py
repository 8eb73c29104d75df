"""Random tile functions of nested loops and branches, for the scheduler to place and synchronise.

Tiles have no addresses, and windows of two arrays depend on the loop counters, so that iterations do or do not meet in
global memory. All values are integers, and every tile is defined before it is read, so results must be exact.
"""

import random

from support.tile_text import function

ROWS, COLUMNS = 4, 16
ARRAY_ELEMENTS = 4096
TILE = f"!T<{ROWS}x{COLUMNS}xi32>"
_ELEMENTS = ROWS * COLUMNS

HELPER = f"""
func.func private @blend(%a: {TILE}, %b: {TILE}) {{
  %t = pto.alloc_tile : {TILE}
  pto.tadd ins(%a, %b : {TILE}, {TILE}) outs(%t : {TILE})
  pto.tmax ins(%t, %a : {TILE}, {TILE}) outs(%b : {TILE})
  return
}}"""


def looping_program(seed: int) -> str:
    """A function of (x, y, n, m): two i32 arrays of `ARRAY_ELEMENTS`, and two trip counts from 0 to 5."""
    writer = Writer(random.Random(seed))
    writer.block([], [], depth=0)
    return function(
        "%x: !pto.ptr<i32>, %y: !pto.ptr<i32>, %n: index, %m: index", "\n".join(writer.lines), others=HELPER
    )


class Writer:
    def __init__(self, generator):
        self._random, self._count, self.lines = generator, 0, []
        rare = [self._scalar, self._global_scalar, self._call, self._expanded, self._barrier]
        self._kinds = [self._load, self._load, self._store, self._compute, self._compute]
        self._kinds += generator.sample(rare, generator.randrange(len(rare)))

    def block(self, tiles, counters, depth):
        tiles = list(tiles)
        if not tiles or self._random.random() < 0.6:
            self._load(tiles, counters)
        for _ in range(self._random.randrange(1, 6 - depth)):
            if depth < 3 and self._random.random() < 0.6 / (depth + 1):
                self._random.choice([self._for, self._for, self._for, self._if, self._if, self._while])(
                    tiles, counters, depth
                )
            else:
                self._random.choice(self._kinds)(tiles, counters)
        if depth == 0 or self._random.random() < 0.6:
            self._store(tiles, counters)

    def _name(self):
        self._count += 1
        return f"%v{self._count}"

    def _define(self, text):
        self.lines.append(f"{(name := self._name())} = {text}")
        return name

    def _some(self, tiles):
        return self._random.choice(tiles[-3:] if self._random.random() < 0.7 else tiles)

    def _destination(self, tiles):
        if tiles and self._random.random() < 0.35:
            return self._some(tiles)
        tiles.append(self._define(f"pto.alloc_tile : {TILE}"))
        return tiles[-1]

    def _offset(self, counters):
        offset = f"%c{self._random.choice([0, 0, _ELEMENTS, 2 * _ELEMENTS, COLUMNS, 1024])}"
        for counter in counters:
            if stride := self._random.choice([0, _ELEMENTS, _ELEMENTS, 2 * _ELEMENTS, COLUMNS]):
                step = self._define(f"arith.muli {counter}, %c{stride} : index")
                offset = self._define(f"arith.addi {offset}, {step} : index")
        return offset

    def _load(self, tiles, counters):
        array = self._random.choice(["%x", "%x", "%x", "%y"])
        self.lines.append(f"load {self._destination(tiles)}, {array} at {self._offset(counters)}")

    def _store(self, tiles, counters):
        array = self._random.choice(["%y", "%y", "%y", "%x"])
        self.lines.append(f"store {self._some(tiles)}, {array} at {self._offset(counters)}")

    def _compute(self, tiles, counters, names=("tadd", "tsub", "tmul", "tmax")):
        sources = f"{self._some(tiles)}, {self._some(tiles)}"
        self.lines.append(f"{self._random.choice(names)} {sources} -> {self._destination(tiles)}")

    def _expanded(self, tiles, counters):
        self._compute(tiles, counters, ("txor", "trem"))

    def _scalar(self, tiles, counters):
        value = self._define(f"pto.tgetval ins({self._some(tiles)}, %n : {TILE}, index) outs : i32")
        self.lines.append(f"tsetval %m, {value} -> {self._some(tiles)}")

    def _global_scalar(self, tiles, counters):
        value = self._define(f"pto.load_scalar %y[{self._offset(counters)}] : !pto.ptr<i32> -> i32")
        self.lines.append(f"pto.store_scalar {value}, %y[{self._offset(counters)}] : !pto.ptr<i32>, i32")

    def _call(self, tiles, counters):
        self.lines.append(f"func.call @blend({self._some(tiles)}, {self._some(tiles)}) : ({TILE}, {TILE}) -> ()")

    def _barrier(self, tiles, counters):
        self.lines.append(f"pto.barrier <PIPE_{self._random.choice(['V', 'MTE3', 'ALL'])}>")

    def _for(self, tiles, counters, depth):
        counter, stop = self._name(), self._random.choice(["%n", "%n", "%m", "%c1", "%c4"])
        start, step = self._random.choice([("%c0", "%c1")] * 3 + [("%c1", "%c1"), ("%c0", "%c2")])
        self.lines.append(f"scf.for {counter} = {start} to {stop} step {step} {{")
        if depth < 2 and self._random.random() < 0.4:
            self._random.choice([self._for, self._for, self._guarded_for])(tiles, [*counters, counter], depth + 1)
        else:
            self.block(tiles, [*counters, counter], depth + 1)
        self.lines.append("}")

    def _guarded_for(self, tiles, counters, depth):
        self.lines.append(f"scf.if {self._define(f'arith.cmpi ne, {counters[-1]}, %c1 : index')} {{")
        self._for(tiles, counters, depth)
        self.lines.append("}")

    def _while(self, tiles, counters, depth):
        carried, counter, goes_on = self._name(), self._name(), self._name()
        self.lines += [
            f"{self._name()} = scf.while ({carried} = %c0) : (index) -> index {{",
            f"{goes_on} = arith.cmpi slt, {carried}, %m : index",
            f"scf.condition({goes_on}) {carried} : index",
            f"}} do {{ ^bb0({counter}: index):",
        ]
        self.block(tiles, [*counters, counter], depth + 1)
        self.lines += [f"scf.yield {self._define(f'arith.addi {counter}, %c1 : index')} : index", "}"]

    def _if(self, tiles, counters, depth):
        parity = self._define(
            f"arith.remsi {self._random.choice([*counters, '%n'])}, %c{self._random.choice([2, 3])} : index"
        )
        self.lines.append(f"scf.if {self._define(f'arith.cmpi eq, {parity}, %c0 : index')} {{")
        self.block(tiles, counters, depth + 1)
        if self._random.random() < 0.5:
            self.lines.append("} else {")
            self.block(tiles, counters, depth + 1)
        self.lines.append("}")
