"""softmax(q @ k) @ v on a group's three cores, with a running maximum and sum over tiles of keys."""

from itertools import pairwise

import numpy as np

from support.cube_programs import exact, numbers
from support.mixed_programs import Group

_TILE, _HALF, _SLOT_BYTES = (32, 32), (16, 32), 4096
_SLOTS, _AHEAD = 4, 3


def flash_attention(arch, steps=9, blocks=1):
    """Its text, its arguments, and what the last of them becomes. The cube runs some tiles of scores ahead."""
    group = Group(arch, q="f16", k="f16", v="f16", slots="f32", out="f32")
    group.queue(3, _SLOT_BYTES, _SLOTS)
    rows, keys = 32 * blocks, 32 * steps
    _multiply(group.cube, rows, keys)
    _normalise(group.vector, rows, keys)

    q, k, v = numbers("f16", rows, 32) / 8, numbers("f16", 32, keys) / 8, numbers("f16", keys, 32, seed=1)
    weights = np.exp(exact(q, k))
    scratch, out = np.zeros(blocks * 2 * _SLOTS * _SLOT_BYTES // 4, "f4"), np.zeros(rows * 32, "f4")
    expected = exact(weights / weights.sum(1, keepdims=True), v)
    return str(group), [q.ravel(), k.ravel(), v.ravel(), scratch, out], expected.ravel()


def _multiply(cube, rows, keys):
    def load(pointer, whole, origin):
        return cube.op("tload", [cube.window(pointer, whole, origin, _TILE)], cube.tile("mat", _TILE, "f16"))

    query = load("q", (rows, 32), (cube.index("muli", cube.query("block_idx"), 32), 0))
    cube(f"scf.for %key = %c0 to %c{keys + 32 * _AHEAD} step %c32 {{")
    cube.when("slt", "%key", keys)
    cube.push(cube.product(query, load("k", (32, keys), (0, "%key")), 32, 32, 32, "f16"), 1)
    cube("}")
    cube.when("sge", "%key", 32 * _AHEAD)
    values = load("v", (keys, 32), (cube.index("subi", "%key", 32 * _AHEAD), 0))
    partial = cube.product(cube.pop(_TILE, "f16", 1), values, 32, 32, 32, "f16")
    cube.free(1)
    cube.push(partial, 1)
    cube("}\n}")


def _normalise(vector, rows, keys):
    def new(name, *operands):
        return vector.op(name, list(operands), vector.plain(_HALF))

    def across_rows(reduction, tile):
        column = vector.tile("vec", (16, 1), "f32", None, "blayout=col_major")
        return new("trowexpand", vector.op(reduction, [tile, vector.plain(_HALF)], column))

    highest, divisor, total, *rescales = (
        new("texpands", vector.value(f"arith.constant {number}", "f32")) for number in (-1e4, *[0.0] * (3 + _AHEAD))
    )
    vector(f"scf.for %key = %c0 to %c{keys + 32 * _AHEAD} step %c32 {{")
    vector.when("slt", "%key", keys)
    scores = vector.pop(_HALF, "f32", 1)
    raised = new("tmax", highest, across_rows("trowmax", scores))
    weights = new("texp", new("tsub", scores, raised))
    vector.free(1)
    vector.push(vector.op("tcvt", [weights], vector.plain(_HALF, "f16")), 1)
    vector.op("texp", [new("tsub", highest, raised)], rescales[-1])
    vector.op("tadd", [new("tmul", divisor, rescales[-1]), across_rows("trowsum", weights)], divisor)
    vector.op("tmov", [raised], highest)
    vector("}")
    vector.when("sge", "%key", 32 * _AHEAD)
    vector.op("tadd", [new("tmul", total, rescales[0]), vector.pop(_HALF, "f32", 1)], total)
    vector.free(1)
    vector("}")
    for older, newer in pairwise(rescales):  # each is needed again when its partial result arrives
        vector.op("tmov", [newer], older)
    vector("}")
    first = vector.index("muli", vector.query("block_idx"), 32)
    row = vector.index("addi", first, vector.index("muli", vector.query("subblock_idx"), 16))
    vector.op("tstore", [new("tdiv", total, divisor)], vector.window("out", (rows, 32), (row, 0), _HALF))
