"""A kernel gives what the same Python gives on NumPy, whatever objects and tensors its loops and branches change."""

# ruff: noqa: SIM113

import collections
import contextlib
import contextvars
import dataclasses
import functools
import io
import itertools
import logging
import operator
import threading
import time
import types

import numpy as np
import pytest

import ptoc
from support.python_state import Rows, arguments, compare
from support.targets import TARGETS, on_every_target

RIGHT = {}


loop, zeros = ptoc.loop, ptoc.zeros


STEP = 0


class Slotted:
    __slots__ = ("at",)


class Schedule:
    calls = 0

    def __init__(self):
        self.rate = 1.0

    def decay(self):
        self.rate /= 2

    @property
    def next_rate(self):
        self.rate += 1
        return self.rate


Pair = collections.namedtuple("Pair", "low high")


@dataclasses.dataclass
class Totals:
    value: object = 0.0
    seen: list = dataclasses.field(default_factory=list)


def right(function):
    RIGHT[function.__name__] = function


@right
def items_and_attributes(x: Rows, out: Rows):
    cells, table, cursor, slotted = [0, [5]], {"at": 0}, types.SimpleNamespace(at=0), Slotted()
    slotted.at, alias = 0, cells
    for i in loop(len(x)):
        cells[0] += 1
        cells[1][0] -= 1
        table.update(at=table["at"] + 2)
        setattr(slotted, "at", slotted.at + 3)  # noqa: B010
        out[cursor.at] = x[i] + alias[0] * cells[1][0] + table["at"] * slotted.at
        cursor.at += 1


@right
def class_attribute_and_global(x: Rows, out: Rows):
    global STEP
    STEP = Schedule.calls = 0
    for i in loop(len(x)):
        STEP += 2
        type(Schedule()).calls += 1
        out[i] = STEP * Schedule().calls


@right
def methods_and_properties(x: Rows, out: Rows):
    first, second = Schedule(), Schedule()
    for i in loop(len(x)):
        out[i] = x[i] * first.rate + second.next_rate
        first.decay()


@right
def closure_default_and_function_attribute(x: Rows, out: Rows):
    def counter():
        count = 0

        def step(memory=[0]):  # noqa: B006
            nonlocal count
            count, memory[0], step.calls = count + 1, memory[0] + 10, step.calls + 100
            return count + memory[0] + step.calls

        step.calls = 0
        return step

    step = functools.partial(counter())
    for i in loop(len(x)):
        out[i] = step()


@right
def thread_local_and_context_variable(x: Rows, out: Rows):
    LOCAL.count = 0
    SETTING.set(0)
    for i in loop(len(x)):
        LOCAL.count += 1
        SETTING.set(SETTING.get() + 10)
        out[i] = LOCAL.count + SETTING.get()


LOCAL, SETTING = threading.local(), contextvars.ContextVar("setting")


@right
def rotated_containers(x: Rows, out: Rows):
    ring, pair, state = collections.deque([1, 2, 3]), Pair(0, 1), {"a": 0}
    for i in loop(len(x)):
        out[i] = ring[0] + pair.high * state["a"]
        ring.rotate()
        pair, state = Pair(pair.high, pair.high + 2), {"a": state["a"] + 1}


@right
def items_set_in_one_arm(x: Rows, out: Rows):
    for i in loop(len(x)):
        settings, schedule = {"scale": 1.0}, Schedule()
        if i == 0:
            settings["scale"] = 5
        elif i % 2:
            schedule.decay()
        out[i] = x[i] * settings["scale"] * schedule.rate


@right
def changes_in_an_expression(x: Rows, out: Rows):
    schedule = Schedule()
    for i in loop(len(x)):
        _ = i % 2 == 0 and schedule.decay()
        out[i] = schedule.rate


@right
def text_chosen_by_a_size(x: Rows, out: Rows):
    mode = "long" if len(x) > 4 else "short"
    out[:] = x * {"long": 2, "short": 3}[mode] + {1: 10, 5: 20}.get(len(x), 0)


@right
def generator_of_indices(x: Rows, out: Rows):
    def rows():
        count = 0
        for i in loop(len(x)):
            count += 2
            yield i, count

    def again():
        yield from rows()

    total = 0
    for i, count in again():
        total += 1
        out[i] = x[i] * count + total


@right
def logs_that_feed_nothing(x: Rows, out: Rows):
    log, seen, by_name, hits, text = [], set(), collections.defaultdict(list), np.zeros(1), ""
    push, numbers, stream = log.append, itertools.count(), io.StringIO()
    for i in loop(len(x)):
        push(f"row {i} at {time.time():.1f}, number {next(numbers) + 1}")
        log += [x[i]]
        if i % 2:
            seen.add("odd")
            by_name["odd"].append(len(log))
        hits[0] += 1
        text += "."
        print(len(log), text, hits, file=stream)
        logging.getLogger("kernels").debug("%s", i)
        out[i] = x[i]
    print(sorted(seen), ", ".join(by_name), stream.getvalue())
    io.StringIO().write(" by ".join(f"{size}" for size in x.shape))


@right
def unknown_values_that_the_body_leaves_alone(x: Rows, out: Rows):
    weights = iter([2.0, 3.0, 4.0])
    first = next(weights)
    for i in loop(len(x)):
        for k, (a, b) in enumerate(zip([1, 2], [3, 4], strict=True)):
            out[i, k] = x[i, k] * first + a * b
    out[:] = out * next(weights)


@right
def sum_that_starts_as_a_number(x: Rows, out: Rows):
    total = 0.0
    for i in loop(len(x)):
        total += x[i]
    out[:] = total


@right
def number_that_becomes_a_tensor(x: Rows, out: Rows):
    total, previous = 0.0, 1
    for i in loop(len(x)):
        out[i] = previous
        previous = total
        total = total + x[i] if i else x[i] * 2
        total = total + 1
    out[:] = out + total


@right
def tensors_in_containers(x: Rows, out: Rows):
    totals, record, delays = {"sum": zeros(3)}, Totals(), collections.deque([zeros(3), zeros(3)], maxlen=2)
    for i in loop(len(x)):
        totals["sum"] = totals["sum"] + x[i]
        record.value = record.value - x[i] * 2
        out[i] = totals["sum"] * record.value + delays[0]
        delays.append(x[i])


@right
def nonlocal_in_one_arm(x: Rows, out: Rows):
    total = zeros(3)

    def add(row):
        nonlocal total
        total = total + row

    for i in loop(len(x)):
        if i % 2:
            add(x[i])
        out[i] = total


@right
def rotation(x: Rows, out: Rows):
    a, b, c = zeros(3) + 1, zeros(3) + 2, zeros(3) + 3
    for i in loop(len(x)):
        out[i] = a * x[i]
        a, b, c = b, c, a
    out[:] = out + b


@right
def ping_pong(x: Rows, out: Rows):
    source, target, count = x, out, 0
    for _ in loop(len(x)):
        target[:] = source * 2 + count
        source, target, count = target, source, count + 1
    target[:] = source - 1


@right
def ping_pong_in_a_list(x: Rows, out: Rows):
    buffers = [x, out]
    for _ in loop(2):
        for j in loop(3):
            buffers[1][:] = buffers[0] + j
            buffers.reverse()


@right
def ping_pong_of_locals_with_other_names(x: Rows, out: Rows):
    first, second = zeros(3), zeros(3)
    a, b = first, second
    for i in loop(len(x)):
        b[:] = a + x[i]
        a, b = b, a
    out[:] = first * 100 + second


@right
def types_are_pythons(x: Rows, out: Rows):
    for i in loop(len(x)):
        kinds = isinstance(i, int), type(len(x)) is int, isinstance(i / 2, float), i is None, isinstance(i, list)
        out[i] = sum(kind * 2**at for at, kind in enumerate(kinds)) + (i in {1: 0, 3: 0}) * 100


@right
def flag_stays_a_bool(x: Rows, out: Rows):
    is_first = True
    for _ in loop(3):
        is_first = False
    out[:] = (is_first is False) + 2 * ((len(x) + 1 > len(x)) is True) + 4 * np.isscalar(len(x))


@right
def loops_in_a_row_share_names(x: Rows, out: Rows):
    i = size = 0
    for repeat in range(2):
        for i in loop(len(x)):
            row, size, parts = x[i], i + 1, [i, "row"]
            for j in loop(3):
                out[i, j] = row[j] * size + parts[0] + repeat
        for j in loop(len(x)):
            with contextlib.nullcontext():
                row, size = x[j, 0], j * 2
            out[j] = out[j] + row + size


@right
def counter_in_a_deep_nest(x: Rows, out: Rows):
    count, total = 0, zeros(3)
    for _ in loop(len(x)):
        for _ in loop(2):
            for _ in loop(2):
                for k in loop(3):
                    if k == 1:
                        continue
                    count += 1
                    total = total + count
    out[:] = total


@right
def cached_helper_and_assignment_expression(x: Rows, out: Rows):
    count, weight = 0, functools.cache(lambda: 3)
    for i in loop(len(x)):
        out[i] = (count := count + 2) * weight()


def test_an_attribute_of_a_tensor_is_carried():
    def kernel(x, out):
        x.count = 0
        for i in loop(5):
            x.count += 1
            out[i] = x.count

    ptoc.jit(kernel)(*(given := arguments(5)))
    assert list(given[1][:, 0]) == [1, 2, 3, 4, 5]


@right
def counter_on_a_library_module(x: Rows, out: Rows):
    operator.ptoc_test_count = 0
    for i in loop(len(x)):
        operator.ptoc_test_count += 1
        out[i] = operator.ptoc_test_count


@right
def dispatch_on_the_type_of_an_index(x: Rows, out: Rows):
    weight = functools.singledispatch(lambda _: 1.0)
    weight.register(int, lambda _: 2.0)
    for i in loop(len(x)):
        out[i] = weight(i)


@right
def isinstance_in_a_constructor(x: Rows, out: Rows):
    class Weight:
        def __init__(self, index):
            self.value = 2.0 if isinstance(index, int) and isinstance(index / 2, float) else 3.0

    for i in loop(len(x)):
        if i > 0:
            out[i] = Weight(i).value


@pytest.mark.parametrize("name", RIGHT)
def test_a_kernel_gives_what_numpy_gives(name):
    compare(TARGETS[0], RIGHT[name], (5, 2, 0, 6))


@on_every_target
@pytest.mark.parametrize("name", ["ping_pong", "tensors_in_containers"])
def test_on_every_target(name, target):
    compare(target, RIGHT[name], [5])


def test_a_body_that_is_traced_again_prints_and_logs_once(capsys):
    log = []

    def kernel(x, out):
        total, count = zeros(3), 0
        for i in loop(5):
            for j in loop(3):
                print("count", count)
                log.append(f"{count}")
                total, count = total + x[i, j], count + 1
        out[:] = total + count

    ptoc.jit(kernel)(*arguments(5))
    assert capsys.readouterr().out == "count 0\n"
    assert log == ["0"] and type(log) is list and type(log[0]) is str
