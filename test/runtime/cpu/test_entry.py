"""The native entry repeats a checked call, and hands every call that differs from it to the slow path."""

import copy
import gc
import math
import sys
import weakref
from functools import partial
from types import MethodType, ModuleType, SimpleNamespace

import numpy as np
import pytest
import torch

from ptoc.errors import Note, PtoError
from ptoc.runtime.arguments import span_of
from ptoc.runtime.cpu import NativeExecutor
from ptoc.runtime.repeating import ABSENT, Guard, Launch, Read, Repeating
from support.native import HOST, entry, map_text, object_code

DOUBLE = NativeExecutor(object_code(map_text("%r = arith.addf %a, %a : f32", ("f32",), "f32"), HOST))


def remembered(x, out, *extra, guards=(), blocks=1, spans=None, **keywords):
    """A native function that doubles `x` into `out`, and that returns "slow" for a call that it does not know."""
    native = Repeating(lambda *arguments, **keywords: "slow")
    flat = [*(spans or (span_of(x), span_of(out))), math.prod(x.shape)]
    launch = Launch(DOUBLE, ["k"], flat, blocks, {0: False, 1: True})
    native.remember((x, out, *extra), keywords, launch, guards=guards)
    return native


def arrays(shape=(4, 6)):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape), np.zeros(shape, np.float32)


@pytest.mark.parametrize("shape", [(), (5,), (4, 6)])
def test_other_arrays_of_the_same_layout_run_natively(shape):
    function, (x, out) = remembered(*arrays(shape)), arrays(shape)
    x += 1
    assert function(x, out) is None
    np.testing.assert_array_equal(out, 2 * x)


@pytest.mark.parametrize("library", [np, torch])
def test_empty_arrays_run_natively(library):
    spans = [np.zeros(0, np.float32)] * 2
    function = remembered(*(library.zeros((0, 6), dtype=library.float32) for _ in range(2)), spans=spans)
    assert function(*(library.zeros((0, 6), dtype=library.float32) for _ in range(2))) is None
    assert function(*(library.zeros((1, 6), dtype=library.float32) for _ in range(2))) == "slow"


def test_reversed_arrays_start_at_their_lowest_address():
    function, (x, out) = remembered(*(each[::-1] for each in arrays())), arrays()
    assert function(x[::-1], out[::-1]) is None
    np.testing.assert_array_equal(out, 2 * x)


def read_only(array):
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    "change",
    [
        lambda out: out.view(np.int32),
        lambda out: out.view(">f4"),
        lambda out: out[:3],
        lambda out: out.reshape(6, 4),
        lambda out: out[None],
        lambda out: out[::-1],
        lambda out: np.asfortranarray(out),
        lambda out: np.zeros(97, np.uint8)[1:].view(np.float32).reshape(4, 6),
        np.ma.array,
        np.ndarray.tolist,
        read_only,
    ],
)
def test_any_other_array_takes_the_slow_path(change):
    x, out = arrays()
    assert remembered(x, out)(x, change(out)) == "slow"


def test_only_an_overlap_that_was_checked_runs_natively():
    memory = np.ones(30, np.float32)
    apart, in_place = remembered(*arrays((10,))), remembered(memory[:10], memory[:10])
    for shift, overlaps in [(-10, False), (-9, True), (0, True), (9, True), (10, False)]:
        out = memory[10 + shift : 20 + shift]
        assert (apart(memory[10:20], out) == "slow") == overlaps
        assert (in_place(memory[10:20], out) == "slow") == (shift != 0)  # its kernel may have merged the two


def test_a_call_on_copies_is_not_remembered():
    x, out = arrays()
    assert remembered(x, out, spans=(x.flatten(), out.ravel()))(x, out) == "slow"


@pytest.mark.parametrize(
    ("value", "same", "others"),
    [
        (1000, int("1000"), [1000.0, 1001, None]),
        (1, 1, [True]),
        (0.0, float("0"), [-0.0, 0]),
        (float("nan"), float("nan"), [0.0]),
        ("ab", "".join("ab"), ["a"]),
        ((1, [2.5]), (1, [2.5]), [(1, [2.0]), (1, (2.5,)), (1,), (True, [2.5])]),
    ],
)
def test_other_arguments_are_compared_by_type_and_value(value, same, others):
    x, out = arrays()
    positional, by_name = remembered(x, out, value), remembered(x, out, scale=value)
    assert positional(x, out, same) is None and by_name(x, out, scale=same) is None
    assert all(positional(x, out, other) == by_name(x, out, scale=other) == "slow" for other in others)
    assert positional(x, out) == positional(x, out, scale=same) == by_name(x, out, size=same) == "slow"


def test_a_list_that_changes_is_another_argument():
    (x, out), sizes = arrays(), [1, 2]
    function = remembered(x, out, sizes)
    sizes[0] = 3
    assert function(x, out, sizes) == "slow"


@pytest.mark.parametrize(
    "change",
    [
        lambda names, config: names.update(scale=2.5),
        lambda names, config: names.pop("scale"),
        lambda names, config: names.update(range=None),
        lambda names, config: setattr(config, "mode", "b"),
        lambda names, config: config.sizes.append(1),
    ],
)
def test_guards(change):
    names, config, (x, out) = {"scale": 1.5}, SimpleNamespace(mode="a", sizes=[]), arrays()
    guards = [
        Guard(Read.ITEM, names, "scale", 1.5),
        Guard(Read.ITEM, names, "range", ABSENT),
        Guard(Read.ATTRIBUTE, config, "mode", "a"),
        Guard(Read.CALL, config.sizes, len, 0),
    ]
    function = remembered(x, out, guards=guards)
    assert function(x, out) is None
    change(names, config)
    assert function(x, out) == "slow"


def test_guards_on_modules_and_code():
    module, (x, out) = ModuleType("settings"), arrays()
    module.scale = 1.5

    def helper():
        return 1

    guards = [Guard(Read.ATTRIBUTE, module, "scale", 1.5), Guard(Read.ATTRIBUTE, helper, "__code__", helper.__code__)]
    function = remembered(x, out, guards=guards)
    for scale, outcome in (float("1.5"), None), (2.5, "slow"), (1.5, None):
        module.scale = scale
        assert function(x, out) == outcome
    helper.__code__ = (lambda: 2).__code__
    assert function(x, out) == "slow"


def test_calls_leak_no_references_and_keep_no_arrays():
    value, (x, out) = object(), arrays()
    function = remembered(x, out, (value,), guards=[Guard(Read.ITEM, [value], 0, value)])
    before = sys.getrefcount(value), sys.getrefcount(x)
    for _ in range(100):
        function(x, out, (value,))
        function(x, out, 0)
    assert (sys.getrefcount(value), sys.getrefcount(x)) == before
    reference = weakref.ref(x)
    del x
    gc.collect()
    assert reference() is None


def test_stages_share_a_workspace_and_a_failure_raises():
    parameters = "%x: memref<?xi32>, %work: memref<?xi32>"
    first = entry(
        parameters, "%v = memref.load %x[%block] : memref<?xi32>\nmemref.store %v, %work[%block] : memref<?xi32>"
    )
    second = entry(parameters, "%v = memref.load %work[%block] : memref<?xi32>", "%v").replace("@k", "@second")
    executor = NativeExecutor(object_code(first + second, HOST), [Note("one", None), Note("two", None)])
    native, x = Repeating(lambda *arguments: "slow"), np.zeros(3, np.int32)
    native.remember((x,), {}, Launch(executor, ["k", "second"], [x, np.empty(3, np.int32)], 3, {0: False}))
    assert native(x) is None
    with pytest.raises(PtoError, match="two"):
        native(np.array([0, 2, 1], np.int32))


def test_every_way_to_call_reaches_the_entry():
    x, out = arrays()
    function = remembered(x, out, mode=1)
    for call in function, function.__call__, copy.copy(function), partial(function), MethodType(function, x):
        leading = () if isinstance(call, MethodType) else (x,)
        assert call(*leading, out, mode=1) is None
        assert call(*leading, out, mode=2) == "slow"
    assert Repeating(lambda: "no entry yet")() == "no entry yet"


def test_a_call_goes_to_whatever_replaces_the_entry():
    function = remembered(*arrays())
    function.__call__ = lambda *arguments: "replaced"
    assert function(*arrays()) == "replaced"


def test_a_subclass_keeps_its_own_call():
    class Logged(Repeating):
        def __call__(self, *arguments):
            return "logged"

    function, (x, out) = Logged(print), arrays()
    function.remember((x, out), {}, Launch(DOUBLE, ["k"], [span_of(x), span_of(out), x.size], 1, {0: False, 1: True}))
    assert function(x, out) == "logged"


@pytest.mark.parametrize("convert", [np.asarray, torch.from_numpy], ids=["numpy", "torch"])
@pytest.mark.parametrize("by_keyword", [False, True])
def test_hundreds_of_shapes_are_remembered(convert, by_keyword):
    native = Repeating(lambda *arguments, **keywords: "slow")
    calls = [arrays((rows, columns)) for rows in range(1, 20) for columns in range(1, 20)]

    def passed(x, out):
        return ((convert(x),), {"out": convert(out)}) if by_keyword else ((convert(x), convert(out)), {})

    for x, out in calls:
        native.remember(
            *passed(x, out), Launch(DOUBLE, ["k"], [span_of(x), span_of(out), x.size], 1, {0: False, 1: True})
        )
    for x, out in [*calls, *calls[::-7], arrays((20, 20))]:
        arguments, keywords = passed(x, out)
        out[...] = 0
        assert native(*arguments, **keywords) == ("slow" if x.size == 400 else None)
        np.testing.assert_array_equal(out, 2 * x * (x.size != 400))


def test_the_oldest_shapes_are_forgotten():
    native, (x, out) = Repeating(lambda *arguments: "slow"), arrays((2200,))
    for size in range(1, len(x)):
        views = x[:size], out[:size]
        native.remember(views, {}, Launch(DOUBLE, ["k"], [*views, size], 1, {0: False, 1: True}))
    assert [native(x[:size], out[:size]) for size in (1, 1000, 2199)] == ["slow", None, None]


def test_switching_between_shapes_leaks_nothing():
    native, calls = Repeating(lambda *arguments: "slow"), [arrays((size,)) for size in (3, 4, 5)]
    for x, out in calls[:2]:
        native.remember((x, out), {}, Launch(DOUBLE, ["k"], [x, out, x.size], 1, {0: False, 1: True}))
    counts = []
    for _ in range(3):
        assert [native(*call) for call in calls] == [None, None, "slow"]
        counts.append([sys.getrefcount(cases) for cases in native._entry._by_signature.values()])
    assert counts[0] == counts[1] == counts[2]
