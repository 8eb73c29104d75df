"""Changes to Python's state that one run of a body cannot follow are refused before anything is written."""

# ruff: noqa: SIM113

import contextlib
import dataclasses
import functools
import heapq
import io
import itertools
import random
import types

import numpy as np
import pytest

import ptoc
from support.kernels import refused
from support.python_state import Rows, arguments

REFUSED = {}


loop, zeros = ptoc.loop, ptoc.zeros


STEP = 0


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


@dataclasses.dataclass
class Totals:
    value: object = 0.0
    seen: list = dataclasses.field(default_factory=list)


def refusing(*words):
    return lambda function: REFUSED.update({function.__name__: (function, words)})


class Noisy:
    @property
    def noise(self):
        return random.random()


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


@refusing("the environment changes")
def environment_imported_inside(x, out):
    import os

    os.environ["PTOC_TEST_VALUE"] = "1"
    for i in loop(5):
        out[i] = float(os.environ["PTOC_TEST_VALUE"])
        os.environ["PTOC_TEST_VALUE"] = "2"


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
