"""Random nests of loops and branches that pop tiles from the cube core are scheduled without a hazard."""

import random
import re

import numpy as np
import pytest

import ptoc
from support.chips import ARCHS
from support.cube_programs import numbers
from support.looping_tile_programs import ARRAY_ELEMENTS, COLUMNS, HELPER, ROWS, TILE, Writer
from support.mixed_programs import Group
from support.ops.case import IS_EXHAUSTIVE
from support.tile_text import function

CONTROL_FLOW = re.compile(r"scf\.|^}|arith\.|tpop_from_aic")


class Popping(Writer):
    def __init__(self, generator):
        super().__init__(generator)
        self._kinds += [self._pop] * 3

    def _pop(self, tiles, counters):
        """One or two entries, each of which some pipe then reads."""
        count = self._random.choice([1, 1, 2])
        for entry in [self._define(f"pto.tpop_from_aic {{split = 1}} -> {TILE}") for _ in range(count)]:
            self._random.choice([self._store, self._compute, self._scalar])([entry], counters)
            self.lines.append(f"tadd {entry}, {self._some(tiles)} -> {self._destination(tiles)}")
            self.lines.append("pto.tfree_from_aic {split = 1}")


def popping_program(seed, arch):
    """The cube follows the vector cores' control flow, and pushes another product wherever they pop."""
    writer = Popping(generator := random.Random(seed))
    writer.block([], [], depth=0)
    group = Group(arch, a="i8", slots="f32", xs="i32", ys="i32")
    group.queue(1, 1024, generator.choice([3, 4, 8]))  # with two slots, holding two entries can deadlock
    cube, vector = group.cores
    for index, line in enumerate(filter(CONTROL_FLOW.search, writer.lines)):
        if "tpop" not in line:
            cube(line.replace("%v", "%u"))
            continue
        left, right = cube.tile("mat", (16, 32), "i8"), cube.loaded("a", (32, 32))
        cube.op("tload", [cube.window("a", (64, 32), (index % 48, 0), (16, 32))], left)
        moved = [
            cube.op("tmov", [left], cube.tile("left", (16, 32), "i8")),
            cube.op("textract", [right, 0, 0], cube.tile("right", (32, COLUMNS), "i8")),
        ]
        cube.push(cube.op("tmatmul", moved, cube.tile("acc", (16, COLUMNS), "i32", (2 * ROWS, COLUMNS))), 1)

    start = vector.index("muli", vector.query("subblock_idx"), ARRAY_ELEMENTS)
    for name in "xy":
        vector(f"%{name} = pto.addptr %{name}s, {start} : !pto.ptr<i32> -> !pto.ptr<i32>")
    spelt = function(
        "%x: !pto.ptr<i32>, %y: !pto.ptr<i32>, %n: index, %m: index", "\n".join(writer.lines), arch, HELPER
    )
    helper, body = re.search(r"(?s)\{\n(func.*?)\nfunc.func @k.*?\n(.*)\nreturn", spelt.replace("\n\n", "\n")).groups()
    vector(re.sub(r"%c\d+ = .*\n", "", body).replace("%v", "%u"))
    return helper + "\n" + str(group).replace("%ys: !pto.ptr<i32>", "%ys: !pto.ptr<i32>, %n: index, %m: index")


@pytest.mark.usefixtures("slow_waits")
@pytest.mark.parametrize("seed", range(80 if IS_EXHAUSTIVE else 4))
def test_random_programs(seed):
    text = popping_program(seed, arch := ARCHS[seed % 2])
    kernels = [ptoc.compile(text, target, arch, entry="kernel") for target in ("sim", "interp")]
    for counts in (0, 0), (1, 2), (3, 1), (4, 3):
        found, expected = np.tile(numbers("i32", 2, 2 * ARRAY_ELEMENTS), (2, 1, 1))
        for kernel, arrays in zip(kernels, (found, expected), strict=True):
            kernel(numbers("i8", 64 * 32), np.zeros(2048, np.float32), *arrays, *counts, blocks=1)
        np.testing.assert_array_equal(found, expected)
