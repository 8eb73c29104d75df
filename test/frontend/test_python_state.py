"""A kernel gives what the same Python gives on NumPy, whatever state its loops and branches change, or is refused."""

# ruff: noqa: SIM113

import collections
import contextlib
import contextvars
import dataclasses
import functools
import heapq
import io
import itertools
import logging
import math
import operator
import random
import threading
import time
import types

import numpy as np
import pytest

import ptoc
from ptoc import DYNAMIC, Tensor
from support.kernels import integers, refused
from support.targets import TARGETS, on_every_target

Rows = Tensor([DYNAMIC, ...])
RIGHT, REFUSED = {}, {}
loop, zeros = ptoc.loop, ptoc.zeros
STEP = 0


def right(function):
    RIGHT[function.__name__] = function


def refusing(*words):
    return lambda function: REFUSED.update({function.__name__: (function, words)})


def eagerly(function, *arrays):
    """Runs it as plain Python on NumPy."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(globals(), "loop", range)
        patch.setitem(globals(), "zeros", lambda shape: np.zeros(shape, np.float32))
        function(*arrays)


def arguments(rows):
    return integers(rows, 3), np.full((rows, 3), 77, np.float32)


def compare(target, function, sizes):
    kernel = ptoc.jit(function)
    for rows in sizes:
        got, want = arguments(rows), arguments(rows)
        target.run(kernel, *got)
        eagerly(function, *want)
        np.testing.assert_array_equal(got, want, err_msg=f"{rows} rows")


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


class Noisy:
    @property
    def noise(self):
        return random.random()


Pair = collections.namedtuple("Pair", "low high")


@dataclasses.dataclass
class Totals:
    value: object = 0.0
    seen: list = dataclasses.field(default_factory=list)


# Numbers


@right
def offset(x: Rows, out: Rows):
    at = 0
    for i in loop(x.shape[0] // 2):
        out[at : at + 2] = x[i]
        at += 2
    out[at:] = 5.0


@right
def cursor_from_the_end(x: Rows, out: Rows):
    at = len(x)
    for i in loop(len(x)):
        at -= 1
        out[at] = x[i] + at


@right
def offset_with_a_step(x: Rows, out: Rows):
    count, last = 1, -5
    for i in loop(len(x) - 1, -1, -2):
        out[i] = x[i] * count + last
        count, last = count + 3, i
    out[:] = out + count * last


@right
def sum_of_indices(x: Rows, out: Rows):
    total = 0
    for i in loop(len(x)):
        total += i
        out[i] = total


@right
def counter_through_nested_loops(x: Rows, out: Rows):
    count = 0
    for i in loop(len(x)):
        for j in loop(3):
            out[i, j] = count
            count += 1


@right
def counter_through_a_triangle(x: Rows, out: Rows):
    count = 0
    for i in loop(len(x)):
        for _ in loop(i):
            count += 2
        out[i] = count


@right
def compaction(x: Rows, out: Rows):
    kept = 0
    for i in loop(len(x)):
        if i % 3 != 1:
            out[kept] = x[i]
            kept += 1
    out[:] = out + kept


@right
def ragged_offset(x: Rows, out: Rows):
    at = 0
    for i in loop((len(x) + 1) // 2):
        size = min(2, len(x) - at)
        out[at : at + size] = x[at : at + size] + i
        at += size


@right
def fibonacci(x: Rows, out: Rows):
    a, b = 0, 1
    for i in loop(len(x)):
        out[i] = a
        a, b = b, a + b


@right
def flag_and_sign(x: Rows, out: Rows):
    is_first, sign, parity = True, 1, 0
    for i in loop(len(x)):
        out[i] = x[i] if is_first else x[i] * sign + parity
        is_first, sign, parity = False, -sign, parity ^ 1


@right
def float_in_double_precision(x: Rows, out: Rows):
    moment = 1e8
    for i in loop(len(x)):
        moment += 0.1
        out[i] = x[i] * (moment - 1e8)


@right
def float_that_starts_again(x: Rows, out: Rows):
    scale = 1
    for i in loop(len(x)):
        out[i] = x[i] * scale
        scale *= 0.5
        if scale < 0.2:
            scale = 1.0


@right
def numpy_scalars(x: Rows, out: Rows):
    scale, count = np.float32(0.1), 0
    for i in loop(len(x)):
        count += 1
        out[i] = x[i] * scale + float(np.float32(count))
        scale = scale * 3


@right
def number_set_in_a_loop_that_may_not_run(x: Rows, out: Rows):
    scale, name = 1.0, "none"
    for i in loop(4, len(x)):
        out[i] = 0.0
        scale, name = 0.5, "some"
    out[:] = x * scale + (name == "some")


@right
def number_that_only_a_later_iteration_changes(x: Rows, out: Rows):
    count, late = 0, 0
    for i in loop(len(x)):
        if count == 2:
            late = 10
        count += 1
        out[i] = late


@right
def division_that_the_first_iteration_skips(x: Rows, out: Rows):
    count = 0
    for i in loop(len(x)):
        if count > 0:
            out[i] = x[i] * (1 / count)
        count += 1


@right
def counter_as_a_bound(x: Rows, out: Rows):
    count = 0
    for i in loop(len(x)):
        for j in range(count):
            out[i] = out[i] + x[j]
        count += 1


# Numbers in other places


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


# Tensors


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


# What cannot be followed


@refusing("'state.seen' is first set")
def count_of_attributes(x, out):
    state = types.SimpleNamespace()
    for i in loop(5):
        out[i] = len(vars(state))
        state.seen = True


@refusing("globals")
def global_by_name(x, out):
    for i in loop(5):
        globals()["STEP"] += 1
        out[i] = globals()["STEP"]


@refusing("cached function")
def cached_function_that_counts(x, out):
    calls = []
    once = functools.cache(lambda: calls.append(0))
    for _ in loop(5):
        once()
    out[:] = len(calls)


@refusing("'weights' changes")
def list_that_is_being_iterated(x, out):
    weights = [1]
    for weight in weights:
        out[:] = out + weight
        for _ in loop(2):
            if weight == 1:
                weights.append(2)


@refusing("'schedule' changes")
def class_that_changes(x, out):
    schedule = Schedule()
    for i in loop(5):
        out[i] = isinstance(schedule, Schedule)
        schedule.__class__ = Totals


@refusing("shuffle")
def shuffled_list(x, out):
    order = [1, 2, 3, 4]
    for i in loop(5):
        random.shuffle(order)
        out[i] = order[0]


@refusing("'a'")
def new_list_with_two_names(x, out):
    a, b = [0], [0]
    for i in loop(5):
        a[0] += 1
        out[i] = b[0]
        a = b = [5]


@refusing("one of two lists")
def new_list_with_two_names_in_one_arm(x: Rows, out: Rows):
    a, b = [0], [0]
    if len(x) > 2:
        a = b = [5]
    a[0] += 1
    out[:] = b[0]


@refusing("Python needs the value of i")
def refusal_that_is_caught(x, out):
    for i in loop(5):
        try:
            out[i] = [1, 2, 3][i]
        except Exception:
            out[i] = 0


@refusing("Python needs the value of i")
def refusal_that_is_suppressed(x, out):
    out[:] = 0
    for i in loop(5):
        with contextlib.suppress(Exception):
            out[i] = [1, 2, 3][i]


@refusing("'mode'", "'a'", "'b'")
def text_that_changes(x, out):
    mode = "a"
    for i in loop(5):
        out[i] = x[i] * (1.0 if mode == "a" else 2.0)
        mode = "b"


@refusing("'log' changes")
def length_of_a_log(x, out):
    log = []
    holder = (log,)
    for i in loop(5):
        out[i] = len(holder[0])
        log.append(0)


@refusing("'log' changes")
def length_of_a_log_afterwards(x, out):
    log = []
    for i in loop(5):
        log.append(x[i])
    out[:] = sum(log)


@refusing("'queue' changes")
def popped_list(x, out):
    queue = [5, 4, 3, 2, 1]
    for i in loop(5):
        out[i] = heapq.heappop(queue)


@refusing("'seen' changes")
def set_changed_in_one_arm(x: Rows, out: Rows):
    seen = set()
    if len(x) > 9:
        seen.add(1)
    out[:] = 1 if 1 in seen else 2


@refusing("'cache' changes")
def new_key(x, out):
    cache = {}
    for i in loop(5):
        if "row" not in cache:
            cache["row"] = x[i]
        out[i] = cache["row"]


@refusing("'state.seen'")
def new_attribute(x, out):
    state = types.SimpleNamespace()
    for i in loop(5):
        out[i] = 1 if hasattr(state, "seen") else 2
        state.seen = True


@refusing("changes")
def numpy_array_through_a_view(x, out):
    counts = np.zeros(2)
    view = counts[:1]
    for i in loop(5):
        view += 1
        out[i] = counts[0]


@refusing("'numbers'", "count")
def iterator(x, out):
    numbers = itertools.count()
    for i in loop(5):
        out[i] = next(numbers)


@refusing("list_iterator")
def iterator_through_its_method(x, out):
    take = iter([1, 2, 3, 4, 5, 6]).__next__
    for _ in loop(5):
        take()
    out[:] = take()


@refusing("generator")
def generator_that_writes(x, out):
    def steps():
        for k in range(5):
            out[k] = x[k]
            yield

    writer = steps()
    for _ in loop(5):
        next(writer)


@refusing("'rng'")
def random_generator(x, out):
    rng = np.random.default_rng(0)
    for i in loop(5):
        out[i] = rng.random()


@refusing("another result")
def random_function(x, out):
    for i in loop(5):
        out[i] = np.random.randint(2)


@refusing("another result")
def random_function_after_a_branch(x: Rows, out: Rows):
    if len(x) > 9:
        random.random()
    out[:] = random.random()


@refusing("property")
def random_property(x, out):
    source = Noisy()
    for i in loop(5):
        out[i] = source.noise


@refusing("Python needs the value of i")
def index_as_a_key(x, out):
    for i in loop(5):
        out[i] = {0: 10.0}.get(i, 1.0)


@refusing("Python needs the value of step")
def counter_into_a_list(x, out):
    step = 0
    for i in loop(5):
        out[i] = [5, 6, 7, 8, 9][step]
        step += 1


@refusing("write ==")
def identity_of_a_condition(x, out):
    for i in loop(5):
        out[i] = 1 if (i == 0) is True else 2


@refusing("`is` cannot compare a tensor")
def identity_of_a_carried_tensor(x, out):
    row = first = x[0]
    for i in loop(5):
        out[i] = 1 if row is first else 2
        row = row + 1


@refusing("type of this value")
def type_of_a_number_that_becomes_a_tensor(x, out):
    total = 0.0
    for i in loop(5):
        total = x[i] if isinstance(total, float) else total * x[i]
        out[i] = total


@refusing("`match`")
def match_on_a_type(x, out):
    for i in loop(5):
        match i:
            case int():
                out[i] = 1
            case _:
                out[i] = 2


@refusing("write `not`")
def inverted_condition(x, out):
    for i in loop(5):
        out[i] = 1 if ~(i == 0) else 2


@refusing("one iteration")
def comprehension(x, out):
    out[:] = len([0 for _ in loop(5)])


@refusing("one iteration")
def counted_generator(x, out):
    def rows():
        yield from loop(5)

    for count, i in enumerate(rows()):
        out[i] = count


@refusing("only one arm")
def value_of_an_earlier_iteration(x, out):
    for i in loop(5):
        if i % 2 == 0:
            source = x
        out[i] = source[i]


@refusing("UnboundLocalError", "before the loop")
def variable_of_the_last_iteration(x, out):
    for i in loop(5):
        if i > 0:
            out[i] = previous  # noqa: F821
        previous = x[i]  # noqa: F841


@refusing("one of two lists")
def list_chosen_and_changed(x: Rows, out: Rows):
    a, b = [1], [2]
    chosen = a if len(x) > 2 else b
    chosen[0] = 5
    out[:] = a[0]


@refusing("'chosen'")
def list_swapped_and_changed(x, out):
    a, b = [1], [2]
    chosen, other = a, b
    for _ in loop(5):
        chosen[0] += 1
        chosen, other = other, chosen
    out[:] = a[0] * b[0]


@right
def counter_on_a_library_module(x: Rows, out: Rows):
    operator.ptoc_test_count = 0
    for i in loop(len(x)):
        operator.ptoc_test_count += 1
        out[i] = operator.ptoc_test_count


@refusing("the environment changes")
def environment_imported_inside(x, out):
    import os

    os.environ["PTOC_TEST_VALUE"] = "1"
    for i in loop(5):
        out[i] = float(os.environ["PTOC_TEST_VALUE"])
        os.environ["PTOC_TEST_VALUE"] = "2"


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


@refusing("exact type")
def exact_type_in_a_constructor(x, out):
    class Weight:
        def __init__(self, index):
            self.value = 2.0 if type(index) is int else 3.0

    for i in loop(5):
        out[i] = Weight(i).value


@refusing("exact type")
def exact_type_in_a_special_method(x, out):
    class Weights:
        def __getitem__(self, index):
            return 2.0 if type(index) is int else 3.0

    for i in loop(5):
        out[i] = Weights()[i]


@refusing("exact type")
def exact_type_of_a_size_in_a_constructor(x: Rows, out: Rows):
    class Weight:
        def __init__(self, size):
            self.value = 2.0 if type(size) is int else 3.0

    out[:] = Weight(len(x)).value


@refusing("getvalue")
def printed_size_read_back(x: Rows, out: Rows):
    print(len(x), file=(text := io.StringIO()))
    out[:] = x * len(text.getvalue())


@refusing("'work' changes")
def list_that_grows_behind_enumerate(x, out):
    work = [0]
    for number, _ in enumerate(work):
        out[:] = number
        for _ in loop(3 * (number == 0)):
            work.append(0)


@refusing("too long")
def float_in_a_long_loop(x, out):
    scale = 1.0
    for _ in loop(1000):
        out[:] = out + x * scale
        scale *= 0.999


@pytest.mark.parametrize("name", RIGHT)
def test_a_kernel_gives_what_numpy_gives(name):
    compare(TARGETS[0], RIGHT[name], (5, 2, 0, 6))


@on_every_target
@pytest.mark.parametrize("name", ["compaction", "float_in_double_precision", "ping_pong", "tensors_in_containers"])
def test_on_every_target(name, target):
    compare(target, RIGHT[name], [5])


@pytest.mark.parametrize("name", REFUSED)
def test_a_kernel_is_refused_before_it_writes(name):
    (function, words), given = REFUSED[name], arguments(5)
    with refused(*words, at=""):
        ptoc.jit(function)(*given)
    np.testing.assert_array_equal(given, arguments(5))


@pytest.mark.parametrize(
    "spell",
    [
        lambda i: f"{i}",
        lambda i: f"{i / 2:.0f}",
        lambda i: str([i])[1],
        lambda i: repr(i),
        lambda i: format(i, "d"),
        lambda i: "%s" % i,  # noqa: UP031
        lambda i: "{}".format(i),  # noqa: UP032
        lambda i: "".join(map(str, [i])),
        lambda i: next(iter(map(str, [i]))),
        lambda i: (f"{i}" + "0").strip()[0],
    ],
)
def test_text_made_from_an_index_cannot_feed_the_kernel(spell):
    def kernel(x, out):
        for i in loop(5):
            out[i] = x[i] if spell(i) == "1" else 0

    with refused("text", at="x[i] if"):
        ptoc.jit(kernel)(*arguments(5))


NUMBERS = [
    lambda n: 1 / (n + 1),
    lambda n: n * 0.1,
    lambda n: 1 - n / 7,
    lambda n: 0.3 - 0.1 * n,
    lambda n: (n + 1e9) - 1e9,
    lambda n: 1 / (1 - 0.999999 ** (n + 1)),
    lambda n: 1 / math.sqrt(n + 1) + math.sqrt(n),
    lambda n: (n + 1) ** -0.5 + 2 ** (n - 3) + 2**n,
    lambda n: (n * 2**62 + 1) // 2**60 + (n + 9999) ** 8 % 11,
    lambda n: n * 10**30,
    lambda n: (n - 3) // -2 + (n - 3) % -2 + 7 // (2 * n - 5) + 7 % (2 * n - 5),
    lambda n: (n - 2.5) // 2 + (n - 2.5) % 2,
    lambda n: (1 << n) + (-n >> 1) + (n ^ 5) + (n | 8) + (n & 6) + ~n + n.bit_length(),
    lambda n: round(n / 2) + round(n / 3, 1) + int(-n / 2) + int(n * 0.7) + math.ceil(n * 0.1 * 30),
    lambda n: (n * 0.1 == 0.3) + 2 * (n * 0.1 > 0.3) + 4 * (n < math.inf) + 8 * (n / 3 <= 1),
    lambda n: (n > 1) + (n > 2) - (n > 3) * 5 + (True + (n > 0)) / 2,
    lambda n: math.exp(n) + math.log2(n + 1) + math.gcd(n, 6) + math.factorial(n) + math.isnan(n),
    lambda n: float(np.sqrt(n)) + int(np.minimum(n, 2)) + sum(divmod(n, 4)) + pow(n, 2, 3),
    lambda n: 6 / n if n else abs(n - 0.5),
    lambda n: min(n / 3, 1) + max(0.5, n) + operator.truediv(n, 8),
]


@pytest.mark.parametrize("function", NUMBERS)
def test_arithmetic_on_an_index_is_pythons(function):
    def kernel(x, out):
        for i in loop(len(x)):
            out[i] = x[i] * 0 + function(i)

    compare(TARGETS[0], kernel, [7])


@pytest.mark.parametrize("function", NUMBERS)
def test_arithmetic_on_a_dynamic_size_is_pythons(function):
    def kernel(x: Rows, out: Rows):
        out[:] = x * 0 + function(len(x))

    compare(TARGETS[0], kernel, (3, 6))


@pytest.mark.parametrize("function", [lambda n: 1 / n, lambda n: 5 // n, lambda n: 5 % n, lambda n: math.log(n)])
def test_what_python_cannot_compute_is_refused(function):
    def kernel(x, out):
        for i in loop(5):
            out[i] = x[i] * function(i)

    with pytest.raises(ptoc.PtoError, match=r"zero|is 0"):
        ptoc.jit(kernel)(*arguments(5))


def test_common_fractions_and_counters_need_one_trace_for_any_size():
    traces = []

    def kernel(x: Rows, out: Rows):
        traces.append(1)
        at = odd = 0
        for i in loop(len(x)):
            out[at] = x[i] * (1 / len(x)) + i * 0.1 + math.sqrt(i)
            at += 1
            if i % 2:
                odd += 1

    compare(TARGETS[0], kernel, (3, 1000, 8))
    assert len(traces) == 1 + 3  # and one for each eager run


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
