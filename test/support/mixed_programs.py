"""Kernels that span a group's cube and vector cores, each with what NumPy alone says that it gives.

Each is launched as @kernel. None has flags within a core, so the scheduler adds those.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from support.cube_programs import DTYPES, NZ, Program, Text, exact, numbers

PEERS = {"cube": "aiv", "vector": "aic"}
SPLIT_AXES = (None, 0, 1, 0, 1)


class Core(Text):
    """The code for one kind of core."""

    def __init__(self, kind, arch, **pointers):
        super().__init__(kind, **pointers)
        self._arch, self._peer = arch, PEERS[kind]

    def index(self, op, *operands):
        return self.value(f"arith.{op} {', '.join(f'%c{x}' if isinstance(x, int) else x for x in operands)}")

    def query(self, name):
        self(f"{(answer := f'%q{len(self._lines)}')} = pto.get_{name}")
        return self.value(f"arith.index_cast {answer}", "i64 to index")

    def when(self, predicate, a, b):
        self(f"scf.if {self.index(f'cmpi {predicate},', a, b)} {{")

    def plain(self, shape, element="f32", valid=None):
        return self.tile("vec", shape, element, valid, "")

    def push(self, tile, split, queue=0):
        if self._arch == "a5" and "<vec" in (type := self.types[tile]):
            rows, columns, element = type.split(", ")[1].rstrip(">").split("x")
            tile = self.op("tmov", [tile], self.tile("vec", (rows, columns), element))
        self(f"pto.tpush_to_{self._peer}({tile} : {self.types[tile]}) {{id = {queue}, split = {split}}}")

    def pop(self, shape, element, split, queue=0, valid=None):
        fields = ["mat" if self._kind == "cube" else "vec", f"{shape[0]}x{shape[1]}x{element}"]
        fields += ["valid=?x?"] * bool(valid) + [NZ] * (self._kind == "cube")
        given = f"({', '.join(f'%c{x}' if isinstance(x, int) else x for x in valid)})" if valid else ""
        return self._entry(f"tpop_from_{self._peer}{given}", f"!pto.tile_buf<{', '.join(fields)}>", split, queue)

    def slot(self, step, shape, element, split, queue=0):
        """The view that `talloc_to` or `tpop_from` gives, and a window on all of it."""
        dims = f"<{shape[0]}x{shape[1]}x{element}>"
        view = self._entry(f"{step}_{self._peer}", f"!pto.tensor_view{dims}", split, queue)
        part = f"pto.partition_view {view}, offsets = [%c0, %c0], sizes = [%c{shape[0]}, %c{shape[1]}]"
        return view, self.value(part, f"{self.types[view]} -> !pto.partition_tensor_view{dims}")

    def free(self, split, queue=0, view=None):
        named = f"({view} : {self.types[view]})" if view else ""
        self(f"pto.tfree_from_{self._peer}{named} {{id = {queue}, split = {split}}}")

    def _entry(self, op, type, split, queue):
        self(f"{(name := f'%e{len(self._lines)}')} = pto.{op} {{id = {queue}, split = {split}}} -> {type}")
        self.types[name] = type
        return name

    def reserve(self, space, size, queue, style):
        """The address of a ring's slots, which the consumer reserves and the producer imports."""
        name, is_own = f"%{space}{queue}", (space == "mat") == (self._kind == "cube")
        if is_own:
            keys = f"size = {size}, location = #pto.address_space<{space}>, auto = true"
        else:
            keys = f"peer_func = @kernel{'' if style == 'sections' else '_' + self._peer}"
        self(f'{name} = pto.{"reserve" if is_own else "import_reserved"}_buffer {{name = "{name[1:]}", {keys}}} -> i32')
        return name

    def declare(self, keys, operands):
        self(f"pto.{'aic' if self._kind == 'cube' else 'aiv'}_initialize_pipe {{{keys}}} ({', '.join(operands)})")


class Group:
    """A kernel in one of three styles: a `pair` of functions, `sections`, or an entry that `calls` a pair."""

    def __init__(self, arch, style="pair", **pointers):
        self._arch, self._style, self._pointers = arch, style, pointers
        self.cores = self.cube, self.vector = [Core(kind, arch, **pointers) for kind in PEERS]

    def queue(self, directions, slot_size, slots, queue=0, keys=""):
        """On a3, it passes through the parameter `slots`, or `slots1` for queue 1."""
        for core in self.cores:
            operands = [f"gm_slot_buffer = %slots{queue or ''} : !pto.ptr<f32>"] * (self._arch != "a5")
            for bit, (name, space) in enumerate((("c2v", "vec"), ("v2c", "mat"))):
                if directions >> bit & 1:
                    address = core.reserve(space, slot_size * slots, queue, self._style)
                    operands.append(f"{name}_consumer_buf = {address} : i32")
            sizes = f"dir_mask = {directions}, slot_size = {slot_size}, slot_num = {slots}"
            core.declare(f"id = {queue}, {sizes}{keys}", operands)

    def __str__(self):
        entry, pair = (
            Text(None, **self._pointers),
            self.cube.function("kernel_aic") + self.vector.function("kernel_aiv"),
        )
        if self._style == "pair":
            return pair
        if self._style == "calls":
            types = ", ".join(f"!pto.ptr<{element}>" for element in self._pointers.values())
            for suffix in PEERS.values():
                entry(
                    f"func.call @kernel_{suffix}({', '.join(f'%{name}' for name in self._pointers)}) : ({types}) -> ()"
                )
            return str(entry) + pair.replace("func.func", "func.func private")
        sections = (
            line
            for kind, core in zip(PEERS, self.cores, strict=True)
            for line in (f"pto.section.{kind} {{", *core.body(), "}")
        )
        return str(entry).replace("return", "\n  ".join([*sections, "return"]))


def _program(text, inputs, expected, blocks=1, element="f32"):
    return Program(
        str(text), inputs, np.full(expected.shape, 77, DTYPES[element]), expected.astype(DTYPES[element]), blocks
    )


def _scratch(size, element="f32"):
    return np.zeros(size // np.dtype(DTYPES[element]).itemsize, DTYPES[element])


def _half(core, shape, split):
    """The shape of a vector core's part of an entry, and where that starts."""
    axis, origin = SPLIT_AXES[split], [0, 0]
    part = tuple(extent // 2 if each == axis else extent for each, extent in enumerate(shape))
    if axis is not None:
        origin[axis] = core.index("muli", core.query("subblock_idx"), part[axis])
    return part, origin


def _steps(core, steps, rows):
    """Opens a loop over this block's steps, and gives the first row of each."""
    first = core.index("muli", core.query("block_idx"), steps * rows)
    core(f"scf.for %row = {first} to {core.index('addi', first, steps * rows)} step %c{rows} {{")
    return "%row"


def _load(core, pointer, whole, origin, shape, space="mat"):
    element = core._pointers[pointer]
    tile = core.tile(space, shape, element, None, "" if space == "vec" else None)
    return core.op("tload", [core.window(pointer, whole, origin, shape)], tile)


def to_vectors(arch, split, *, style="pair", steps=5, slots=2, blocks=1, keys="", result="f32"):
    """The cube pushes 32 rows of a product in each step, and the vector cores double them."""
    group, rows = Group(arch, style, a="f16", b="f16", slots="f32", c=result), 32 * steps * blocks
    group.queue(1, 8192, slots, keys=keys)
    cube, vector = group.cores
    right = cube.loaded("b", (32, 64))
    left = _load(cube, "a", (rows, 32), (_steps(cube, steps, 32), 0), (32, 32))
    cube.push(cube.product(left, right, 32, 32, 64, "f16"), split)
    cube("}")

    shape, (top, first_column) = _half(vector, (32, 64), split)
    is_shared = split == 0 and arch != "a5"  # both cores pop the whole entry, and only one may store it
    row = vector.index("addi", _steps(vector, steps, 32), top)
    entry = vector.pop(shape, result, split)
    doubled = vector.op("tadd", [entry, entry], vector.plain(shape, result))
    vector.free(split)
    if is_shared:
        vector.when("eq", vector.query("subblock_idx"), 0)
    vector.op("tstore", [doubled], vector.window("c", (rows, 64), (row, first_column), shape))
    vector("}\n}" if is_shared else "}")
    a, b = numbers("f16", rows, 32, most=4), numbers("f16", 32, 64, most=4)
    product = np.maximum(exact(a, b), 0) if "normal_relu" in keys else exact(a, b)
    return _program(group, [a, b, _scratch(blocks * slots * 8192)], 2 * product, blocks, result)


def odd_halves(arch, split):
    """An entry of 31x63, of which vector core 0 gets the larger part."""
    group, valid, axis = Group(arch, a="f16", b="f16", slots="f32", c="f32"), [31, 63], SPLIT_AXES[split]
    group.queue(1, 8192, 2)
    cube, vector = group.cores
    factors = (("left", "a", (32, 32)), ("right", "b", (32, 64)))
    moved = [
        cube.op("tmov", [cube.loaded(name, shape)], cube.tile(space, shape, "f16")) for space, name, shape in factors
    ]
    cube.push(cube.op("tmatmul", moved, cube.tile("acc", (32, 64), "f32", valid)), split)

    shape, origin = _half(vector, (32, 64), split)
    valid[axis] = vector.index("subi", shape[axis], vector.query("subblock_idx"))
    vector.op("tstore", [vector.pop(shape, "f32", split, valid=valid)], vector.window("c", (31, 63), origin, valid))
    vector.free(split)
    a, b = numbers("f16", 32, 32), numbers("f16", 32, 64)
    return _program(group, [a, b, _scratch(2 * 8192)], exact(a, b)[:31, :63])


def to_cube(arch, split, *, style="pair", steps=5, slots=4, blocks=1):
    """The vector cores double 32 rows of the left factor in each step, and the cube multiplies them."""
    group, rows = Group(arch, style, a="f16", b="f16", slots="f32", c="f32"), 32 * steps * blocks
    group.queue(2, 4096, slots)
    cube, vector = group.cores
    shape, (top, first_column) = _half(vector, (32, 64), split)
    row = vector.index("addi", _steps(vector, steps, 32), top)
    if is_replayed := split == 0 and arch != "a5":  # core 1 pushes too, but an empty tile
        vector.when("eq", vector.query("subblock_idx"), 0)
    part = _load(vector, "a", (rows, 64), (row, first_column), shape, "vec")
    vector.push(vector.op("tadd", [part, part], vector.plain(shape, "f16")), split)
    if is_replayed:
        vector("} else {")
        vector.push(vector.plain(shape, "f16", (0, 0)), split)
        vector("}")
    vector("}")

    right, row = cube.loaded("b", (64, 32)), _steps(cube, steps, 32)
    total = cube.product(cube.pop((32, 64), "f16", split), right, 32, 64, 32, "f16")
    cube.free(split)
    cube.op("tstore", [total], cube.window("c", (rows, 32), (row, 0), (32, 32)))
    cube("}")
    a, b = numbers("f16", rows, 64), numbers("f16", 64, 32)
    return _program(group, [a, b, _scratch(blocks * slots * 4096)], 2 * exact(a, b), blocks)


def attention(arch, *, style="pair", steps=6, ahead=1, blocks=2, queues=1):
    """relu(q @ k) @ v over tiles of keys: scores go to the vector cores, weights back, and partial results out again.

    The cube runs `ahead` tiles of scores in front. With two queues, the weights have one of their own.
    """
    group = Group(arch, style, q="f16", k="f16", v="f16", slots="f32", slots1="f32", out="f32")
    for queue, directions in enumerate((3,) if queues == 1 else (1, 2)):
        group.queue(directions, 4096, 4, queue)
    (cube, vector), rows, keys, back = group.cores, 32 * blocks, 32 * steps, queues - 1
    query = _load(cube, "q", (rows, 32), (cube.index("muli", cube.query("block_idx"), 32), 0), (32, 32))
    cube(f"scf.for %key = %c0 to %c{keys + 32 * ahead} step %c32 {{")
    cube.when("slt", "%key", keys)
    cube.push(cube.product(query, _load(cube, "k", (32, keys), (0, "%key"), (32, 32)), 32, 32, 32, "f16"), 1)
    cube("}")
    cube.when("sge", "%key", 32 * ahead)
    values = _load(cube, "v", (keys, 32), (cube.index("subi", "%key", 32 * ahead), 0), (32, 32))
    partial = cube.product(cube.pop((32, 32), "f16", 1, back), values, 32, 32, 32, "f16")
    cube.free(1, back)
    cube.push(partial, 1)
    cube("}\n}")

    shape, (top, _) = _half(vector, (32, 32), 1)
    total = vector.op("texpands", [vector.value("arith.constant 0.0", "f32")], vector.plain(shape))
    vector(f"scf.for %key = %c0 to %c{keys + 32 * ahead} step %c32 {{")
    vector.when("slt", "%key", keys)
    weights = vector.op("trelu", [vector.pop(shape, "f32", 1)], vector.plain(shape))
    vector.free(1)
    vector.push(vector.op("tcvt", [weights], vector.plain(shape, "f16")), 1, back)
    vector("}")
    vector.when("sge", "%key", 32 * ahead)
    vector.op("tadd", [total, vector.pop(shape, "f32", 1)], total)
    vector.free(1)
    vector("}\n}")
    row = vector.index("addi", vector.index("muli", vector.query("block_idx"), 32), top)
    vector.op("tstore", [total], vector.window("out", (rows, 32), (row, 0), shape))
    q, k, v = numbers("f16", rows, 32), numbers("f16", 32, keys), numbers("f16", keys, 32, seed=1)
    scratch = _scratch(blocks * 8 * 4096)
    return _program(group, [q, k, v, scratch, scratch], exact(np.maximum(exact(q, k), 0), v), blocks)


def slot_views(arch, split, steps=5):
    """Entries are views of slots in global memory, which the kernel stores to and loads from, in both directions."""
    group, rows = Group(arch, a="f16", b="f16", inward="f16", outward="f32", c="f32"), 32 * steps
    cube, vector = group.cores
    part, (top, first_column) = _half(vector, (32, 32), split)
    for core, shape in zip(group.cores, ((32, 32), part), strict=True):
        for queue, (pointer, element, size) in enumerate((("outward", "f32", 4096), ("inward", "f16", 2048))):
            made = f"pto.make_tensor_view %{pointer}, shape = [%c{shape[0]}, %c{shape[1]}], strides = [%c32, %c1]"
            view = core.value(made, f"!pto.tensor_view<{shape[0]}x{shape[1]}x{element}>")
            keys = f"id = {queue}, dir_mask = {queue + 1}, slot_size = {size}, slot_num = 2"
            core.declare(keys, [f"gm_slot_tensor = {view} : {core.types[view]}"])

    def send(core, tile, shape, element, queue):
        view, window = core.slot("talloc_to", shape, element, split, queue)
        core.op("tstore", [tile], window)
        core.push(view, split, queue)

    def receive(core, tile, shape, element, queue):
        view, window = core.slot("tpop_from", shape, element, split, queue)
        core.op("tload", [window], tile)
        core.free(split, queue, view)
        return tile

    right, _ = cube.loaded("b", (32, 32)), _steps(cube, steps, 32)
    left = receive(cube, cube.tile("mat", (32, 32), "f16"), (32, 32), "f16", 1)
    send(cube, cube.product(left, right, 32, 32, 32, "f16"), (32, 32), "f32", 0)
    cube("}")
    origin = vector.index("addi", _steps(vector, steps, 32), top), first_column
    send(vector, _load(vector, "a", (rows, 32), origin, part, "vec"), part, "f16", 1)
    result = receive(vector, vector.plain(part), part, "f32", 0)
    vector.op("tstore", [result], vector.window("c", (rows, 32), origin, part))
    vector("}")
    a, b = numbers("f16", rows, 32), numbers("f16", 32, 32, seed=1)
    return _program(group, [a, b, _scratch(4096, "f16"), _scratch(8192)], exact(a, b))


def raw_signals(arch, *, style="sections", steps=3, blocks=2, mode=2):
    """A product passes through one place in global memory: flag 0 says that it is full, and flag 1 that it is free."""
    group, rows = Group(arch, style, a="f16", b="f16", stage="f32", c="f32"), 32 * steps * blocks
    (cube, vector), stated = group.cores, f"{{ffts_mode = {mode} : i32}}"
    offsets = (0, 16) if mode == 4 else (0,)
    right, place = cube.loaded("b", (32, 32)), cube.index("muli", cube.query("block_idx"), 32)
    left = _load(cube, "a", (rows, 32), (_steps(cube, steps, 32), 0), (32, 32))
    total = cube.product(left, right, 32, 32, 32, "f16")
    cube.op("tstore", [total], cube.window("stage", (32 * blocks, 32), (place, 0), (32, 32)))
    for op, flag in ("set", 0), ("wait", 1):
        for offset in offsets:
            cube(f"pto.sync.{op} <PIPE_FIX>, {flag + offset} {stated}")
    cube("}")

    shape, (top, _) = _half(vector, (32, 32), 1)
    place = vector.index("addi", vector.index("muli", vector.query("block_idx"), 32), top)
    row = vector.index("addi", _steps(vector, steps, 32), top)
    vector(f"pto.sync.wait <PIPE_MTE2>, 0 {stated}")
    part = _load(vector, "stage", (32 * blocks, 32), (place, 0), shape, "vec")
    vector(f"pto.sync.set <PIPE_MTE2>, 1 {stated}")
    vector.op(
        "tstore", [vector.op("tneg", [part], vector.plain(shape))], vector.window("c", (rows, 32), (row, 0), shape)
    )
    vector("}")
    a, b = numbers("f16", rows, 32), numbers("f16", 32, 32, seed=1)
    return _program(group, [a, b, _scratch(blocks * 4096)], -exact(a, b), blocks)


def _sync_all(core, kinds):
    core(f"pto.syncall() mode = #pto.sync_all_mode<hard>, core_type = #pto.sync_core_type<{kinds}>")


def across_blocks(arch, *, style="pair", blocks=3):
    """After a `syncall`, each block's vector cores take what the next block's cube has stored."""
    group, rows = Group(arch, style, a="f16", b="f16", stage="f32", c="f32"), 32 * blocks
    cube, vector = group.cores
    origin = cube.index("muli", cube.query("block_idx"), 32), 0
    total = cube.product(_load(cube, "a", (rows, 32), origin, (32, 32)), cube.loaded("b", (32, 32)), 32, 32, 32, "f16")
    cube.op("tstore", [total], cube.window("stage", (rows, 32), origin, (32, 32)))
    for core in group.cores:
        _sync_all(core, "mix")
    shape, (top, _) = _half(vector, (32, 32), 1)
    row = vector.index("addi", vector.index("muli", vector.query("block_idx"), 32), top)
    part = _load(
        vector, "stage", (rows, 32), (vector.index("remsi", vector.index("addi", row, 32), rows), 0), shape, "vec"
    )
    vector.op("tstore", [part], vector.window("c", (rows, 32), (row, 0), shape))
    a, b = numbers("f16", rows, 32), numbers("f16", 32, 32, seed=1)
    return _program(group, [a, b, _scratch(blocks * 4096)], np.roll(exact(a, b), -32, 0), blocks)


def among_vectors(arch, how, blocks=3):
    """Each vector core takes its neighbour's row: in the group after mode 1, and otherwise among all blocks."""
    group, rows = Group(arch, a="f32", stage="f32", c="f32"), 2 * blocks
    vector = group.vector
    row = vector.index("addi", vector.index("muli", vector.query("block_idx"), 2), vector.query("subblock_idx"))
    own = _load(vector, "a", (rows, 64), (row, 0), (1, 64), "vec")
    vector.op("tstore", [own], vector.window("stage", (rows, 64), (row, 0), (1, 64)))
    if how == "syncall":
        _sync_all(vector, "aiv_only")
    else:
        vector(f"pto.sync.set <PIPE_MTE3>, 5 {{ffts_mode = {how} : i32}}")
        vector(f"pto.sync.wait <PIPE_MTE2>, 5 {{ffts_mode = {how} : i32}}")
    other = vector.index("xori", row, 1) if how == 1 else vector.index("remsi", vector.index("addi", row, 1), rows)
    taken = _load(vector, "stage", (rows, 64), (other, 0), (1, 64), "vec")
    vector.op("tstore", [taken], vector.window("c", (rows, 64), (row, 0), (1, 64)))
    a, order = numbers("f32", rows, 64), np.arange(rows)
    return _program(group, [a, _scratch(rows * 256)], a[order ^ 1 if how == 1 else (order + 1) % rows], blocks)


def in_sequence(arch):
    """One function with no sections or signals, whose cube and vector steps pass data through global memory."""
    t = Core("vector", arch, a="f16", b="f16", stage="f32", narrow="f16", c="f32")
    t._kind, shape = None, (32, 32)
    t.op("tstore", [t.product(t.loaded("a", shape), t.loaded("b", shape), 32, 32, 32, "f16")], t.window("stage", shape))
    positive = t.op("trelu", [t.loaded("stage", shape, "", "vec")], t.plain(shape))
    t.op("tstore", [t.op("tcvt", [positive], t.plain(shape, "f16"))], t.window("narrow", shape))
    t.op(
        "tstore", [t.product(t.loaded("narrow", shape), t.loaded("b", shape), 32, 32, 32, "f16")], t.window("c", shape)
    )
    a, b = numbers("f16", 32, 32), numbers("f16", 32, 32, seed=1)
    return _program(t, [a, b, _scratch(4096), _scratch(2048, "f16")], exact(np.maximum(exact(a, b), 0), b))


def moved_to_vectors(arch, split):
    """The cube moves an accumulator straight into the memory of both vector cores, in a function with no sections."""
    t = Core("vector", arch, a="f16", b="f16", c="f32")
    t._kind, mode = None, f"{{accToVecMode = #pto.acc_to_vec_mode<dual_mode_split_{' mn'[split]}>}}"
    shape, origin = _half(t, (32, 64), split)
    total = t.product(t.loaded("a", (32, 32)), t.loaded("b", (32, 64)), 32, 32, 64, "f16")
    half = t.op("tmov", [total], t.plain(shape), mode)
    t.op("tstore", [t.op("tneg", [half], t.plain(shape))], t.window("c", (32, 64), origin, shape))
    a, b = numbers("f16", 32, 32), numbers("f16", 32, 64)
    return _program(t, [a, b], -exact(a, b))


class Case(NamedTuple):
    make: Callable[[str], Program]
    """It takes the arch."""
    archs: tuple[str, ...] = ("a3", "a5")


def _case(function, *arguments, archs=("a3", "a5"), **keywords):
    return Case(lambda arch: function(arch, *arguments, **keywords), archs)


_EPILOGUE = ", acc_push_epilogue = #pto.acc_push_epilogue<layout = nz2nd, quant = f32_f16, relu = normal_relu>"

CASES = {
    "to-vectors-whole": _case(to_vectors, 0, slots=1),
    "to-vectors-rows": _case(to_vectors, 1, steps=11, slots=8, blocks=3),
    "to-vectors-columns": _case(to_vectors, 2, style="sections", slots=3),
    "to-vectors-calls": _case(to_vectors, 1, style="calls", blocks=2),
    "to-vectors-converted": _case(to_vectors, 0, keys=_EPILOGUE, result="f16"),
    "to-vectors-few-local-slots": _case(to_vectors, 1, slots=4, keys=", local_slot_num = 1", archs=("a3",)),
    "odd-rows": _case(odd_halves, 3),
    "odd-columns": _case(odd_halves, 4),
    "to-cube-whole": _case(to_cube, 0, style="sections"),
    "to-cube-rows": _case(to_cube, 1, blocks=2),
    "to-cube-columns": _case(to_cube, 2, slots=2),
    "attention": _case(attention),
    "attention-sections": _case(attention, style="sections", ahead=0, steps=3),
    "attention-two-queues": _case(attention, queues=2, blocks=1),
    "slot-views-rows": _case(slot_views, 1),
    "slot-views-columns": _case(slot_views, 2),
    "raw-signals": _case(raw_signals),
    "raw-signals-one-by-one": _case(raw_signals, style="pair", mode=4, archs=("a5",)),
    "syncall": _case(across_blocks),
    "syncall-sections": _case(across_blocks, style="sections", blocks=5),
    "syncall-vectors": _case(among_vectors, "syncall"),
    "signal-all-vectors": _case(among_vectors, 0),
    "signal-vector-pair": _case(among_vectors, 1),
    "in-sequence": _case(in_sequence),
    "moved-rows": _case(moved_to_vectors, 1, archs=("a5",)),
    "moved-columns": _case(moved_to_vectors, 2, archs=("a5",)),
}
