"""What a kernel captures is read again at each call, whatever holds it."""

import array
import builtins
import collections
import contextvars
import ctypes
import dataclasses
import enum
import functools
import importlib.util
import itertools
import logging
import math
import os
import pathlib
import random
import sys
import threading
import time
import types
import weakref

import numpy as np
import pytest

import ptoc
from support.kernels import load_torch, refused


def factor_of(kernel, *arguments):
    out = np.zeros(2, "f")
    kernel(np.ones(2, "f"), out, *arguments)
    return out[0]


def scaling_by(read):
    return ptoc.jit(lambda x, out: out.move(x * read()))


def is_native(kernel):
    x, out, functions = np.ones(2, "f"), np.zeros(2, "f"), []
    kernel(x, out)
    sys.setprofile(lambda frame, event, _: functions.append(frame.f_code.co_name))
    kernel(x, out)
    sys.setprofile(None)
    return "_checked_call" not in functions


@dataclasses.dataclass
class Box:
    value: float = 0.0

    def __getitem__(self, key):
        return self.value

    @functools.cached_property
    def cached(self):
        return self.value

    def save(self):
        pathlib.Path("box").write_text(str(time.time()))


class Proxy:
    def __init__(self, target):
        self.__target = target

    def __getattr__(self, name):
        return getattr(self.__target, name)


def setter(holder, name="value"):
    return functools.partial(setattr, holder, name)


def thread_local():
    state = threading.local()
    return lambda: state.value, setter(state)


def context_variable():
    variable = contextvars.ContextVar("value")
    return lambda: variable.get(), variable.set


def standard_array():
    values = array.array("d", [0])
    return lambda: values[0], functools.partial(values.__setitem__, 0)


def environment():
    return lambda: float(os.getenv("PTOC_TEST_VALUE")), lambda value: os.environ.update(PTOC_TEST_VALUE=str(value))


def learning_rate():
    torch = load_torch()
    optimiser = torch.optim.SGD([torch.ones(1, requires_grad=True)], lr=1.0)
    return lambda: optimiser.param_groups[0]["lr"], lambda value: optimiser.param_groups[0].update(lr=value)


def gradient():
    torch = load_torch()
    weight = torch.ones(1, requires_grad=True)
    return lambda: weight.grad.item(), lambda value: setattr(weight, "grad", torch.tensor([value]))


def parameter_of_a_layer():
    torch = load_torch()

    class Layer(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.weight = torch.nn.Parameter(torch.randn(1))

    layer = Layer()
    return lambda: layer.weight.item(), lambda value: layer.weight.data.fill_(value)


def special_method():
    box = Box()
    return lambda: box["any"], setter(box)


def computed_name():
    box = Box()
    return lambda: getattr(box, "eulav"[::-1]), setter(box)


def proxy():
    box = Box()
    outer = Proxy(box)
    return lambda: outer.value, setter(box)


def partial_keywords():
    function = functools.partial(lambda value: value, value=0)
    return function, lambda value: function.keywords.update(value=value)


def function_attribute():
    def read():
        return read.value

    return read, setter(read)


def chain_map():
    inner = {}
    chain = collections.ChainMap({}, types.MappingProxyType(inner))
    return lambda: chain["value"], lambda value: inner.update(value=value)


def default_factory():
    box = Box()
    table = collections.defaultdict(lambda: box.value)
    return lambda: table.default_factory(), setter(box)


def order_of_a_dict():
    table = collections.OrderedDict.fromkeys([2.0, 3.0, 5.0])
    return lambda: next(reversed(table)), table.move_to_end


def value_of_an_enum():
    mode = enum.Enum("Mode", {"FAST": [0]}).FAST
    return lambda: mode.value[0], functools.partial(mode.value.__setitem__, 0)


def attribute_that_hides_a_method():
    box = Box()
    return lambda: box.__getitem__(0), lambda value: setattr(box, "__getitem__", lambda _: value)


def long_list():
    values = [0.0] * 1000
    return lambda: values[-1], functools.partial(values.__setitem__, -1)


def weak_reference():
    box = Box()
    reference = weakref.ref(box)
    return lambda: reference().value, setter(box)


def weak_proxy():
    box = Box()
    outer = weakref.proxy(box)
    return lambda: outer.value, setter(box)


def foreign_object():
    number = ctypes.c_double()
    return lambda: number.value, setter(number)


def memory_view():
    view = memoryview(bytearray(1))
    return lambda: view[0], lambda value: view.__setitem__(0, int(value))


def cleared_cache():
    box = Box()
    read = functools.cache(lambda: box.value)
    return read, lambda value: (setattr(box, "value", value), read.cache_clear())


def level_of_a_logger():
    logger = logging.Logger("kernels")
    return lambda: logger.level, lambda value: logger.setLevel(int(value))


def import_inside():
    def read():
        import os

        return float(os.environ["PTOC_TEST_VALUE"])

    return read, environment()[1]


def global_by_name():
    return lambda: globals()["VALUE"], lambda value: globals().update(VALUE=value)


def attribute_of_a_library():
    return lambda: sys.ptoc_test_value, setter(sys, "ptoc_test_value")


def patched_library_function():
    return lambda: math.cbrt(8), lambda value: setattr(math, "cbrt", lambda _: value)


def patched_builtin():
    return lambda: ptoc_test_value, setter(builtins, "ptoc_test_value")  # noqa: F821


def attribute_of_a_metaclass():
    class Kind(type):
        value = 0

    class Settings(metaclass=Kind):
        pass

    return lambda: Settings.value, setter(Kind)


def list_in_an_enum():
    Scale = enum.Enum("Scale", {"CURRENT": [0]})
    return lambda: Scale.CURRENT.value[0], functools.partial(Scale.CURRENT.value.__setitem__, 0)


def registered_overload():
    function = functools.singledispatch(lambda _: 0)
    return lambda: function(1), lambda value: function.register(int, lambda _: value)


KNOWN = [
    *(patched_builtin, attribute_of_a_metaclass, list_in_an_enum),
    *(thread_local, context_variable, standard_array, environment, learning_rate, gradient, parameter_of_a_layer),
    *(special_method, partial_keywords, function_attribute, chain_map, default_factory, order_of_a_dict),
    *(value_of_an_enum, attribute_that_hides_a_method, long_list, attribute_of_a_library),
]
OTHERS = [
    *(computed_name, proxy, weak_reference, weak_proxy, foreign_object, memory_view, cleared_cache),
    *(level_of_a_logger, import_inside, global_by_name, patched_library_function, registered_overload),
]


@pytest.mark.parametrize("make", KNOWN + OTHERS)
def test_a_captured_value_is_fresh(make, monkeypatch):
    monkeypatch.setenv("PTOC_TEST_VALUE", "0")
    monkeypatch.setattr(sys, "ptoc_test_value", 0, raising=False)
    monkeypatch.setattr(builtins, "ptoc_test_value", 0, raising=False)
    monkeypatch.setattr(math, "cbrt", math.cbrt)
    read, write = make()
    kernel = scaling_by(read)
    for value in (2.0, 2.0, 3.0, 5.0, 2.0):
        write(value)
        assert factor_of(kernel) == value
    assert make in OTHERS or is_native(kernel)


def test_pure_functions_and_messages_keep_the_native_path():
    logger, box, table = logging.getLogger("kernels"), Box(4.0), np.arange(3.0)

    def read():
        print("tracing", file=sys.stderr)
        logger.debug("tracing")
        return math.sqrt(dataclasses.replace(box).value) * np.float32(np.sum(table)) + len(list(itertools.product("a")))

    assert factor_of(kernel := scaling_by(read)) == 7
    assert is_native(kernel)


def test_a_file_and_a_clock_are_read_at_each_call(tmp_path, monkeypatch):
    path = tmp_path / "value"
    kernels = [scaling_by(lambda: float(path.read_text())), scaling_by(lambda: np.loadtxt(str(path)))]
    for value in (2, 2, 3):
        path.write_text(str(value))
        assert [factor_of(kernel) for kernel in kernels] == [value] * 2
    start = time.perf_counter_ns()
    kernel = scaling_by(lambda: (time.perf_counter_ns() - start) // 1000)
    assert factor_of(kernel) < factor_of(kernel) < factor_of(kernel)


@pytest.mark.parametrize(
    ("seed", "draw"),
    [
        (random.seed, lambda: random.random()),
        (np.random.seed, lambda: np.random.rand()),
    ],
)
def test_each_call_draws_one_random_number(seed, draw):
    seed(0)
    want = [np.float32(draw()) for _ in range(3)]
    seed(0)
    kernel = scaling_by(draw)
    assert [factor_of(kernel) for _ in range(3)] == want


def test_each_call_draws_one_random_number_from_torch():
    torch = load_torch()
    test_each_call_draws_one_random_number(torch.manual_seed, lambda: torch.rand(1).item())


def test_a_weak_reference_dies():
    box = Box(2.0)
    reference = weakref.ref(box)
    kernel = scaling_by(lambda: 7 if reference() is None else reference().value)
    assert factor_of(kernel) == factor_of(kernel) == 2
    del box
    assert factor_of(kernel) == 7


def test_state_that_the_kernel_changes_and_uses_moves_at_each_call():
    steps, history, numbers, box = [0], [], itertools.count(1), Box()

    def by_item():
        steps[0] += 1
        return steps[0]

    def by_length():
        history.append(0)
        return len(history)

    def in_a_loop(x, out):
        for i in ptoc.loop(2):
            out[i] = box.value + 1
            box.value += 0.5

    def in_an_argument(x, out, counts):
        counts["calls"] += 1
        out[:] = counts["calls"]

    for kernel in (*map(scaling_by, (by_item, by_length, lambda: next(numbers))), ptoc.jit(in_a_loop)):
        assert [factor_of(kernel) for _ in range(4)] == [1, 2, 3, 4]
    kernel, counts = ptoc.jit(in_an_argument), {"calls": 0}
    assert [factor_of(kernel, counts) for _ in range(4)] == [1, 2, 3, 4]
    assert type(box.value) is float


def test_a_count_of_traces_is_no_reason_to_trace():
    traces, box = [], Box()

    @ptoc.jit
    def kernel(x, out):
        traces.append(len(traces))
        box.value += 1
        out[:] = x

    assert is_native(kernel) and traces == [0] and box.value == 1
    traces.clear()
    assert is_native(kernel) and traces == []


def test_a_later_call_cannot_use_what_a_loop_left_unknown():
    log = []

    @ptoc.jit
    def kernel(x, out):
        out[:] = len(log)
        for _ in ptoc.loop(3):
            log.append(0)

    assert factor_of(kernel) == 0
    with refused("'log' changes", at="out[:]"):
        factor_of(kernel)


def test_a_refused_kernel_leaves_plain_values_behind():
    box, log = Box(1), []

    @ptoc.jit
    def kernel(x, out):
        for i in ptoc.loop(2):
            box.value += 1
            log.append(0)
            out[i] = box.value * len(log)

    with refused("'log' changes", at="out[i]"):
        factor_of(kernel)
    assert type(box.value) is int and type(log) is list


@pytest.mark.parametrize(
    ("loaded", "edited"),
    [
        ("return -x", "return +x"),
        ("return x if x is not None else 0", "return x if x is     None else 0"),
        ("return x * (2 if True and x.ndim else 3)", "return x * (2 if True or  x.ndim else 3)"),
        ("return x * len([1, 1])", "return x * len({1, 1})"),
        ("assert x.ndim == 1; return x * 2", "assert x.ndim == 1; return x * 3"),
        ("return x * 2", "return x * ("),
    ],
)
def test_the_loaded_function_runs_and_not_its_edited_file(loaded, edited, tmp_path):
    path = tmp_path / "formulas.py"
    path.write_text(f"def formula(x):\n    {loaded}\n")
    spec = importlib.util.spec_from_file_location("formulas", path)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    path.write_text(f"def formula(x):\n    {edited}\n")
    assert factor_of(ptoc.jit(lambda x, out: out.move(module.formula(x)))) == module.formula(np.ones(2))[0]
