"""Seeded random tensor functions, with arguments: views, reductions, concats, loops, branches and overlapping stores.

Elements are small integers, so that every result is exact in any order.
"""

import math
import random
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from xdsl.dialects import func, scf
from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType, ModuleOp, NoneAttr, StridedLayoutAttr
from xdsl.ir import Block, Region, SSAValue
from xdsl.rewriter import InsertPoint

from ptoc.dialects import pto_tensor as t
from ptoc.dialects.building import Builder
from ptoc.dialects.elements import FUNCTIONS, Cast
from ptoc.dialects.elements.types import BOOL, F16, F32, I8, I16, I32, I64

EXTENTS = [0, *[1] * 4, *[2, 3, 4, 5, 6, 7, 8, 9, 12, 16, 17] * 2, 24, 33, 64, 65, 100, 130, 257]
ELEMENTS = [*[F32] * 6, *[I32] * 4, F16, F16, I16, I8, I64]
MOST_ELEMENTS = 6000


@dataclass(frozen=True)
class Size:
    """An extent, the most that it is with these arguments, and the offset that it came with in a loop."""

    index: int | SSAValue
    most: int
    offset: int | SSAValue = 0

    @staticmethod
    def of(number):
        return Size(number, number)


ONE = Size.of(1)


def count(shape):
    return math.prod(max(size.most, 1) for size in shape)


def indices(shape):
    return tuple(size.index for size in shape)


def replaced(shape, axis, *sizes):
    return (*shape[:axis], *sizes, *shape[axis + 1 :])


class RandomProgram:
    """`module` holds the function `main`, and `arrays` its arguments. With `products`, it favours matrix products."""

    def __init__(self, seed, products=False):
        self.random, self._has_products = random.Random(seed), products
        self.arrays = []
        self._block = Block([end := func.ReturnOp()])
        self.function = func.FuncOp("main", ((), ()), Region(self._block))
        self._builder = Builder(InsertPoint.before(end))
        self._buffers, self._targets, self._values, self._counters = [], [], [], []
        self._dynamic = self.random.choice([0, 0, 0.5, 1])
        element = self.random.choice(ELEMENTS)
        for _ in range(self.random.randint(1, 2)):
            self._add_output(element)
        self._statements(2)
        self.function.update_function_type()
        self.module = ModuleOp([self.function])

    def _chance(self, probability):
        return self.random.random() < probability

    def _insert(self, op):
        return self._builder.insert(op).results[0]

    def _extent(self, room):
        return self.random.choice([extent for extent in EXTENTS if extent <= max(room, 2)])

    def _add_output(self, element):
        extents = []
        for _ in range(self.random.choice([0, 1, 1, 2, 2, 2, 2, 3, 3, 4])):
            extents.append(self._extent(MOST_ELEMENTS // 4 // max(math.prod(extents), 1)))
        self.random.shuffle(extents)
        if self._targets and self._chance(0.5):
            extents = [size.most for size in self._targets[0][1]]
        dynamic = [self._chance(self._dynamic) for _ in extents]
        buffer = self._parameter(element, extents, dynamic)
        shape = tuple(
            Size(self._insert(t.DimOp(buffer, axis)) if dynamic[axis] else n, n) for axis, n in enumerate(extents)
        )
        self._buffers.append((buffer, shape))
        self._targets.append((buffer, shape))

    def _parameter(self, element, extents, dynamic):
        array, layout = np.empty(extents, element.numpy), NoneAttr()
        if extents and self._chance(0.25):
            order = self.random.sample(range(len(extents)), len(extents))
            steps = [self.random.choice([1, 1, 1, 2, -1]) for _ in extents]
            base = np.zeros([extents[axis] * abs(steps[axis]) + 1 for axis in order], element.numpy)
            array = base.transpose(np.argsort(order))[tuple(slice(None, None, step) for step in steps)]
            array = array[tuple(map(slice, extents))]
            known = [stride // array.itemsize for stride in array.strides]
            layout = StridedLayoutAttr([None if any(dynamic) and self._chance(0.7) else stride for stride in known])
        numbers = np.random.default_rng(self.random.getrandbits(32))
        array[...] = numbers.integers(*((0, 2) if element is BOOL else (-9, 10)), extents)
        self.arrays.append(array)
        shape = [DYNAMIC_INDEX if is_dynamic else n for n, is_dynamic in zip(extents, dynamic, strict=True)]
        return self._block.insert_arg(MemRefType(element.ir, shape, layout), len(self._block.args))

    def _statements(self, depth):
        for _ in range(self.random.choice([1, 1, 2, 2, 3])):
            nested = [self._loop, self._loop, self._branch] if depth else []
            self.random.choice([*[self._store] * 6, self._local, *nested])(depth - 1)

    @contextmanager
    def _inside(self, block):
        lists = self._buffers, self._targets, self._values, self._counters
        lengths = [len(each) for each in lists]
        with self._builder.inside(InsertPoint.at_end(block)):
            yield
        for each, length in zip(lists, lengths, strict=True):
            del each[length:]

    def _loop(self, depth):
        b = self._builder
        sizes = [size for _, whole in self._targets for size in whole]
        stop = self.random.choice([*sizes, Size.of(self.random.randint(0, 4))])
        step = max(self.random.choice([1, 1, 2, 3, 8]), -(-stop.most // 6))
        bounds = [b.index(index) for index in (0, stop.index, step)]
        body = Block(arg_types=[bounds[0].type])
        b.insert(scf.ForOp(*bounds, [], body))
        with self._inside(body):
            self._counters.append((body.args[0], step))
            self._statements(depth)
            b.insert(scf.YieldOp())

    def _branch(self, depth):
        b = self._builder
        known = [size.index for _, shape in self._targets for size in shape]
        left = self.random.choice([counter for counter, _ in self._counters] or known or [0])
        condition = b.truth(b.compare(self.random.choice(["eq", "slt", "sgt"]), left, self.random.randint(0, 4)))
        branch = b.insert(scf.IfOp(condition, [], [Block()], [Block()]))
        for region in branch.regions:
            with self._inside(region.block):
                if self._chance(0.8):
                    self._statements(depth)
                b.insert(scf.YieldOp())

    def _local(self, _):
        buffer, shape = self.random.choice(self._targets)
        shape, element = self._window(shape)[1], t.element_of(buffer)
        local = self._insert(t.AllocOp(element, indices(shape)))
        self._builder.insert(t.StoreOp(self._value(element, shape, 2), local, t.Window.whole(indices(shape))))
        shape = tuple(Size(size.index, size.most) for size in shape)
        self._buffers += [(local, shape)] * 3
        self._targets.append((local, shape))

    def _store(self, _):
        buffer, shape = self.random.choice(self._targets)
        window, sizes = self._window(shape)
        value = self._stretchable(t.element_of(buffer), sizes, self.random.randint(0, 4), 0.1)
        self._builder.insert(t.StoreOp(value, buffer, window))

    def _window(self, shape):
        is_whole = self._chance(0.2 if self._counters else 0.5)
        spans = [(0, size, 1) if is_whole else self._span(size) for size in shape]
        offsets, sizes, steps = zip(*spans, strict=True) if spans else ((), (), ())
        return t.Window(offsets, indices(sizes), steps), sizes

    def _span(self, size):
        b = self._builder
        if self._counters and self._chance(0.5):
            counter, step = self.random.choice(self._counters)
            start, most = b.add(counter, self.random.choice([0, 0, 0, 1])), step + self._chance(0.15)
            length = b.minimum(b.maximum(b.sub(size.index, start), 0), most)
            return start, Size(length, min(most, size.most), start), 1
        if size.most == 0 or self._chance(0.5):
            return 0, size, 1
        if self._chance(0.3):
            return self.random.choice([0, 1]), Size(b.maximum(b.sub(size.index, 1), 0), size.most - 1), 1
        if self._chance(0.2):
            return b.sub(size.index, 1), size, -1
        if self._is_in_loop(size):
            return 0, size, 1
        step = self.random.choice([1, 1, 2, 3])
        length = self.random.randint(1, -(-size.most // step))
        return self.random.randint(0, size.most - 1 - (length - 1) * step), Size.of(length), step

    def _is_in_loop(self, size):
        return not isinstance(size.index, int) and size.index.owner.parent_block() is not self._block

    def _stretchable(self, element, shape, depth, chance=0.3):
        """A value that broadcasts to `shape`."""
        if self._chance(chance):
            shape = tuple(ONE if self._chance(0.5) else size for size in shape)
            shape = shape[self.random.choice([0, 0, 1]) :]
        return self._value(element, shape, depth)

    def _value(self, element, shape, depth):
        alike = [v for v, s in self._values if indices(s) == indices(shape) and t.element_of(v) is element]
        if alike and self._chance(0.3):
            return self.random.choice(alike)
        makers = [self._load] * 5 + [self._constant]
        if depth > 0:
            views = [self._slice, self._transpose, self._reshape, self._reshape, self._concat, self._broadcast]
            numbers = [*[self._arithmetic] * 5, self._select, *[self._reduce] * 2, *[self._normalise] * 2, self._cast]
            makers = [self._load, *views, *([self._compare] * 6 if element is BOOL else numbers)]
            makers += [self._product] * 12 * (self._has_products and element is not BOOL and len(shape) > 1)
        value = self.random.choice(makers)(element, shape, depth - 1)
        if t.shape_of(value) != tuple(n if isinstance(n, int) else DYNAMIC_INDEX for n in indices(shape)):
            value = self._insert(t.SliceOp(value, t.Window.whole(indices(shape))))
        self._values.append((value, shape))
        return value

    def _load(self, element, shape, _):
        b = self._builder
        fitting = [
            (buffer, whole)
            for buffer, whole in self._buffers
            if t.element_of(buffer) is element
            and len(whole) == len(shape)
            and all(a.most <= b.most for a, b in zip(shape, whole, strict=True))
        ]
        if not fitting or self._chance(0.3):
            whole, window = self._around(shape) if self._chance(0.3) else (shape, t.Window.whole(indices(shape)))
            dynamic = [not isinstance(size.index, int) and self._chance(0.8) for size in whole]
            buffer = self._parameter(element, [size.most for size in whole], dynamic)
            self._buffers.append((buffer, tuple(Size.of(size.most) for size in whole)))
            return self._insert(t.LoadOp(buffer, window))
        buffer, whole = self.random.choice(fitting)
        offsets = []
        for size, extent in zip(shape, whole, strict=True):
            spare = b.sub(extent.index, size.index)
            choices = [0, spare, *[size.offset] * 3, *(b.minimum(counter, spare) for counter, _ in self._counters)]
            offsets.append(self.random.choice(choices))
        return self._insert(t.LoadOp(buffer, t.Window(tuple(offsets), indices(shape), (1,) * len(shape))))

    def _around(self, shape):
        """A larger shape, and a window of it that has `shape`."""
        b, whole, offsets, steps = self._builder, [], [], []
        for size in shape:
            is_small = count([*whole, *shape[len(whole) :]]) < MOST_ELEMENTS
            step = self.random.choice([1, 1, 1, 2, -1, -2]) if is_small else 1
            margin = self.random.choice([0, 0, 1, 3]) * is_small
            whole.append(Size(b.add(b.mul(size.index, abs(step)), margin), size.most * abs(step) + margin))
            offsets.append(self.random.randint(0, margin) if step > 0 else b.sub(whole[-1].index, 1))
            steps.append(step)
        return tuple(whole), t.Window(tuple(offsets), indices(shape), tuple(steps))

    def _constant(self, element, shape, _):
        if element is not BOOL and shape and self._chance(0.5):
            axis = self.random.randrange(len(shape))
            ramp = self._apply(Cast(element), self._insert(t.ArangeOp(I32, shape[axis].index)))
            ramp = self._insert(t.ReshapeOp(ramp, [shape[axis].index, *[1] * (len(shape) - axis - 1)]))
            return self._insert(t.BroadcastOp(ramp, indices(shape)))
        number = self.random.randint(0, 1) if element is BOOL else self.random.randint(-3, 3)
        return self._insert(t.FullOp(self._builder.constant(number, element.signless), element, indices(shape)))

    def _apply(self, function, *operands):
        return self._insert(t.elementwise(FUNCTIONS.get(function, function), operands))

    def _pair(self, element, shape, depth):
        return self.random.sample([self._value(element, shape, depth), self._stretchable(element, shape, depth)], 2)

    def _arithmetic(self, element, shape, depth):
        if self._chance(0.1):
            return self._apply("neg", self._value(element, shape, depth))
        name = self.random.choice(["add", "add", "sub", "sub", "mul", "maximum", "minimum"])
        return self._apply(name, *self._pair(element, shape, depth))

    def _compare(self, _, shape, depth):
        if self._chance(0.3):
            return self._apply("logical_or", *self._pair(BOOL, shape, depth))
        return self._apply("lt", *self._pair(self.random.choice(ELEMENTS), shape, depth))

    def _select(self, element, shape, depth):
        return self._apply("where", self._stretchable(BOOL, shape, depth), *self._pair(element, shape, depth))

    def _cast(self, element, shape, depth):
        return self._apply(Cast(element), self._value(self.random.choice([*ELEMENTS, BOOL]), shape, depth))

    def _reduced(self, value, axis, keepdim):
        names = ["add", "add", "maximum", "minimum", *["mul"] * t.element_of(value).is_integer]
        return self._insert(t.ReduceOp(FUNCTIONS[self.random.choice(names)], value, axis, keepdim))

    def _reduce(self, element, shape, depth):
        if len(shape) == t.MAX_RANK:
            return self._load(element, shape, depth)
        size = Size.of(self._extent(MOST_ELEMENTS // count(shape)))
        known = [s for _, whole in self._targets for s in whole if s.most * count(shape) <= MOST_ELEMENTS]
        size = self.random.choice([size, *known[:2]])
        axis = self.random.randint(0, len(shape))
        keepdim = shape[axis : axis + 1] == (ONE,) and self._chance(0.7)
        return self._reduced(
            self._value(element, (*shape[:axis], size, *shape[axis + keepdim :]), depth), axis, keepdim
        )

    def _normalise(self, element, shape, depth):
        value = self._value(element, shape, depth)
        if not shape:
            return value
        return self._apply("sub", value, self._reduced(value, self.random.randrange(len(shape)), True))

    def _product(self, element, shape, depth):
        *batch, rows, columns = shape
        size = Size.of(self._extent(4 * MOST_ELEMENTS // max(count([*batch, rows]), count([*batch, columns]))))
        size = self.random.choice(
            [size, size, rows, columns] if count(shape) * max(rows.most, columns.most) < 1e6 else [size]
        )
        own = [self.random.choice([(n, n), (n, n), (n, ONE), (ONE, n)]) for n in batch]
        given = self.random.choice([F32, F32, F16]) if element.is_float else I8
        left = self._value(given, (*(n for n, _ in own), rows, size), depth)
        right = self._value(given, (*(n for _, n in own), size, columns), depth)
        sums = self._insert(t.MatmulOp(left, right))
        return sums if t.element_of(sums) is element else self._apply(Cast(element), sums)

    def _broadcast(self, element, shape, depth):
        return self._insert(t.BroadcastOp(self._stretchable(element, shape, depth, 1), indices(shape)))

    def _slice(self, element, shape, depth):
        whole, window = self._around(shape)
        return self._insert(t.SliceOp(self._value(element, whole, depth), window))

    def _transpose(self, element, shape, depth):
        order = self.random.sample(range(len(shape)), len(shape))
        source = self._value(element, tuple(shape[axis] for axis in order), depth)
        return self._insert(t.TransposeOp(source, np.argsort(order).tolist()))

    def _reshape(self, element, shape, depth):
        source = shape
        for _ in range(self.random.randint(1, 3)):
            axis = self.random.randint(0, len(source))
            if axis + 1 < len(source) and self._chance(0.7):
                a, b = source[axis : axis + 2]
                both = [Size(self._builder.mul(a.index, b.index), a.most * b.most)] if self._chance(0.8) else [b, a]
                source = (*source[:axis], *both, *source[axis + 2 :])
            elif len(source) < 5 and axis < len(source) and isinstance(extent := source[axis].index, int) and extent:
                factor = self.random.choice([n for n in range(1, extent + 1) if extent % n == 0])
                source = replaced(source, axis, Size.of(factor), Size.of(extent // factor))
            elif len(source) < 5:
                source = (*source[:axis], ONE, *source[axis:])
        return self._insert(t.ReshapeOp(self._value(element, source, depth), indices(shape)))

    def _concat(self, element, shape, depth):
        if not shape:
            return self._load(element, shape, depth)
        b, axis = self._builder, self.random.randrange(len(shape))
        rest, parts = shape[axis], []
        for _ in range(self.random.randint(1, 2)):
            most = self.random.randint(0, rest.most)
            parts.append(Size(b.minimum(rest.index, most), most))
            rest = Size(b.sub(rest.index, parts[-1].index), rest.most - most)
        inputs = [self._value(element, replaced(shape, axis, part), depth) for part in (*parts, rest)]
        return self._insert(t.ConcatOp(inputs, axis))
