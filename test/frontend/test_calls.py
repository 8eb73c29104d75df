"""Arguments, annotations, targets, and when a kernel is compiled again."""

import copy
import dataclasses
import functools
import os
import pickle
import subprocess
import sys
import types
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import ptoc
from ptoc import DT_FP32, DYNAMIC, Tensor
from support.kernels import integers, load_torch, refused

X = integers(3, 5)
SCALE = 2


def scaled(x):
    return x * SCALE


def factor_of(kernel, *arguments, **keywords):
    """What `kernel` multiplies by. The calls after the first take the native entry."""
    outs = [np.zeros(4, "f") for _ in range(3)]
    for out in outs:
        kernel(np.ones(4, "f"), out, *arguments, **keywords)
    assert len({out.tobytes() for out in outs}) == 1
    return outs[0][0]


@dataclasses.dataclass
class Config:
    scale: float = 2
    extra: list = dataclasses.field(default_factory=list)

    @property
    def doubled(self):
        return 2 * self.scale


class Slotted:
    __slots__ = ("scale",)

    def __init__(self):
        self.scale = 2

    def get(self):
        return self.scale


def module_with_scale():
    module = types.ModuleType("settings")
    module.scale = 2
    return module


STATES = {
    "list": (lambda: [[2]], lambda s: s[0][0], lambda s: s[0].__setitem__(0, 5)),
    "length": (lambda: [0, 0], lambda s: len(s), lambda s: s.extend([0] * 3)),
    "dict": (dict, lambda s: s.get("scale", 2), lambda s: s.update(scale=5)),
    "set": (lambda: {2}, lambda s: max(s), lambda s: s.add(5)),
    "attribute": (Config, lambda s: s.scale, lambda s: setattr(s, "scale", 5)),
    "property": (Config, lambda s: s.doubled / 2, lambda s: setattr(s, "scale", 5)),
    "slot": (Slotted, lambda s: s.get(), lambda s: setattr(s, "scale", 5)),
    "class": (lambda: type("C", (), {"scale": 2})(), lambda s: s.scale, lambda s: setattr(type(s), "scale", 5)),
    "module": (module_with_scale, lambda s: s.scale, lambda s: setattr(s, "scale", 5)),
    "namespace": (lambda: types.SimpleNamespace(scale=2), lambda s: s.scale, lambda s: setattr(s, "scale", 5)),
    "array": (lambda: Config(np.full(3, 2.0)), lambda s: s.scale[1], lambda s: s.scale.fill(5)),
    "large array": (lambda: Config(np.full(9000, 2.0)), lambda s: s.scale[-1], lambda s: s.scale.fill(5)),
    "partial": (lambda: functools.partial(max, [2]), lambda s: s(), lambda s: s.args[0].append(5)),
    "layer": (lambda: load_torch().nn.LayerNorm(1, eps=2), lambda s: s.eps, lambda s: setattr(s, "eps", 5)),
    "code": (lambda: lambda: 2, lambda s: s(), lambda s: setattr(s, "__code__", (lambda: 5).__code__)),
    "default": (lambda: lambda n=2: n, lambda s: s(), lambda s: setattr(s, "__defaults__", (5,))),
}


@pytest.mark.parametrize("name", STATES)
@pytest.mark.parametrize("is_passed", [False, True], ids=["captured", "passed"])
def test_changed_state_gives_a_new_kernel(name, is_passed):
    make, read, change = STATES[name]
    state = make()
    passing = ptoc.jit(lambda x, out, given: out.move(x * read(given)))
    capturing = ptoc.jit(lambda x, out: out.move(x * read(state)))
    call = (passing, state) if is_passed else (capturing,)
    assert factor_of(*call) == 2
    change(state)
    assert factor_of(*call) == 5


def test_globals_closures_and_the_environment_are_watched(monkeypatch):
    config, offset = Config(1), 0

    @ptoc.jit
    def kernel(x, out):
        out[:] = scaled(x) * config.scale + offset + int(os.environ.get("TEST_OFFSET", "0"))

    assert factor_of(kernel) == 2
    monkeypatch.setitem(globals(), "SCALE", 3)
    assert factor_of(kernel) == 3
    offset = 10
    assert factor_of(kernel) == 13
    config.scale = 2
    assert factor_of(kernel) == 16
    monkeypatch.setitem(globals(), "scaled", lambda x: -x)
    assert factor_of(kernel) == 8
    monkeypatch.setenv("TEST_OFFSET", "1")
    assert factor_of(kernel) == 9


def test_numbers_that_python_calls_equal_differ():
    kernel = ptoc.jit(lambda x, out, zero: out.move(ptoc.copysign(x, zero) * (2 if zero is False else 1)))
    assert [factor_of(kernel, zero) for zero in (0.0, -0.0, 0, False, 0.0)] == [1, -1, 1, 2, 1]


def test_a_kernel_is_traced_once_for_each_kind_of_call():
    counts = {"traces": 0}

    @ptoc.jit
    def kernel(x: Tensor([DYNAMIC, ...]), out: Tensor([DYNAMIC, ...]), config=None):
        counts["traces"] += 1
        out[:] = x + 1

    for shape, traces in [((3, 5), 1), ((9, 5), 1), ((1, 5), 1), ((3, 6), 2), ((0, 5), 2), ((4, 6), 2)]:
        for target in ("cpu", "interp"):
            x, out = integers(*shape), np.zeros(shape, "f")
            kernel.on(target)(x, out, config=Config(extra=["equal, but not the same"]))
            np.testing.assert_array_equal(out, x + 1)
        assert counts["traces"] == traces


def test_dynamic_sizes_are_checked_at_each_call():
    @ptoc.jit
    def kernel(x: Tensor([DYNAMIC]), y: Tensor([DYNAMIC]), out: Tensor([DYNAMIC])):
        out[:] = x + y

    out = np.zeros(4, "f")
    for y in (integers(4), integers(1), integers(4, seed=1)):
        kernel(integers(4), y, out)
        np.testing.assert_array_equal(out, integers(4) + y)
    with refused("[4] and [3]", at="x + y"):
        kernel(integers(4), integers(3), out)


def test_a_repeated_call_runs_no_python():
    @ptoc.jit(runtime_options={"run_mode": ptoc.RunMode.SIM})
    def kernel(x, out, *, config):
        out[:] = scaled(x) * config.doubled

    out, config, events = np.zeros_like(X), Config(), []
    kernel(X, out=out, config=config)
    out[:] = 0
    sys.setprofile(lambda frame, event, _: events.append(event))
    kernel(X, out=out, config=config)
    sys.setprofile(None)
    assert "call" not in events
    np.testing.assert_array_equal(out, X * 8)


def test_keywords_defaults_lists_and_several_outputs():
    @ptoc.jit
    def kernel(parts, *outs, bias=None, weights=(1, 2)):
        for out, part, weight in zip(outs, parts, weights, strict=True):
            out[:] = part * weight if bias is None else part + bias

    a, b = np.zeros_like(X), np.zeros_like(X)
    kernel([X, -X], a, b)
    np.testing.assert_array_equal((a, b), (X, -2 * X))
    kernel([X, -X], b, a, bias=X[0])
    np.testing.assert_array_equal((a, b), (X[0] - X, X + X[0]))


def test_a_kernel_may_be_a_method():
    class Layer(load_torch().nn.Module):
        def __init__(self):
            super().__init__()
            self.scale = 2

        @ptoc.jit
        def forward(self, x, out):
            out[:] = x * self.scale

    layer = Layer()
    assert factor_of(layer) == 2
    layer.scale = 3
    assert factor_of(layer) == 3


@ptoc.jit
def triple(x, out):
    out[:] = x * 3


def test_a_kernel_is_pickled_and_copied_as_a_function_is():
    for kernel in (triple, triple.on("sim", "a5", strict=True)):
        assert pickle.loads(pickle.dumps(kernel)) is copy.deepcopy(kernel) is kernel


def test_threads_share_a_kernel():
    kernel = ptoc.jit(lambda x, out, n: out.move(x * n))
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda n: factor_of(kernel, n % 3), range(12))) == [0, 1, 2] * 4


def test_torch_tensors_are_not_copied_or_cut_from_their_graph():
    torch = load_torch()
    kernel = ptoc.jit(lambda x, out: out.move(x * 2))
    x, out = torch.arange(6, dtype=torch.bfloat16).reshape(2, 3), torch.zeros(3, 2, dtype=torch.bfloat16)
    kernel(x, out.T)
    assert torch.equal(out, x.T * 2)
    with refused("'out' is written, but is a leaf", "no_grad", at="kernel("):
        kernel(x, out.requires_grad_().T)
    with torch.no_grad():
        kernel(x, out.T)


def copy_with(annotation):
    @ptoc.jit
    def kernel(x: annotation, out):
        out[:] = x

    return kernel


@pytest.mark.parametrize(
    "annotation",
    [
        *(Tensor, Tensor(), Tensor([], DT_FP32), Tensor([3, 5], DT_FP32), ptoc.tensor((3, 5)), Tensor[...], np.ndarray),
        *(Tensor[[DYNAMIC, 5], DT_FP32], Tensor([..., 5]), Tensor([ptoc.STATIC, ptoc.dynamic("N")]), "Tensor([3, 5])"),
    ],
    ids=str,
)
def test_annotations_that_fit(annotation):
    out = np.zeros_like(X)
    copy_with(annotation).on("interp")(X, out)
    np.testing.assert_array_equal(out, X)


@pytest.mark.parametrize(
    ("annotation", "argument", "words"),
    [
        (Tensor([3, 4], DT_FP32), X, ["Tensor([3, 4], DT_FP32)", "[3, 5]"]),
        (Tensor([DYNAMIC] * 3), X, ["DYNAMIC", "[3, 5]"]),
        (Tensor([1, 3, 5, ...]), X, ["[3, 5]"]),
        (Tensor([], ptoc.DT_FP16), X, ["DT_FP16", "DT_FP32"]),
        (Tensor([ptoc.dynamic("N")] * 2), X, ["N is already 3"]),
        (Tensor(), [1.0], ["list", "NumPy array"]),
        (Tensor(), X.astype("d"), ["float64"]),
    ],
)
def test_annotations_that_an_argument_breaks(annotation, argument, words):
    kernel = copy_with(annotation)
    with refused("'x'", *words, at="kernel("):
        kernel(argument, np.zeros_like(X))


def test_the_run_mode_is_read_at_each_call():
    options = {"run_mode": ptoc.RunMode.SIM}
    kernel = ptoc.frontend.jit(runtime_options=options, pass_options={"any": 1})(lambda x, out: out.move(x))
    assert factor_of(kernel) == 1
    options["run_mode"] = ptoc.RunMode.NPU
    with pytest.raises(ptoc.PtoError, match=r"(?i)npu"):
        factor_of(kernel)
    assert factor_of(kernel.on("cpu")) == 1
    del options["run_mode"]
    assert factor_of(kernel) == 1
    with ptoc.options(runtime_options={"run_mode": 0}), pytest.raises(ptoc.PtoError, match=r"(?i)npu"):
        factor_of(kernel)


def test_the_environment_overrides_the_declared_target():
    code = """
import numpy as np, ptoc, sys
ptoc.jit(target="npu")(lambda x: x.move(x + 1))(x := np.ones(2, "f"))
print(x, "llvmlite" in sys.modules, "torch" in sys.modules)
"""
    output = subprocess.check_output(
        [sys.executable, "-c", code], env=os.environ | {"PTOC_TARGET": "interp"}, text=True
    )
    assert output == "[2. 2.] False False\n"


@pytest.mark.parametrize("level", ["tensor", "tiles", "loops"])
def test_emitted_ir_compiles_to_the_same_kernel(level):
    kernel, out = ptoc.jit(lambda x, out: out.move(x - ptoc.amax(x, 1, True) * 0.1)), np.zeros_like(X)
    ptoc.compile(kernel.emit(X, out, to=level))(X, out)
    np.testing.assert_array_equal(out, X - X.max(1, keepdims=True) * np.float32(0.1))


def test_strict_names_the_zero_divisor():
    @ptoc.jit
    def kernel(x, out):
        out[:] = 1 / x

    with refused("[1] of 'x'", at="1 / x"):
        kernel.on("interp", strict=True)(np.float32([1, 0]), np.zeros(2, "f"))


def test_emitted_source_uses_the_kernels_names():
    @ptoc.jit
    def kernel(x, out):
        weights = ptoc.exp(x)
        out[:] = weights * 2

    assert "Exp(weights, x_tile," in kernel.emit(X, X.copy(), to="ascendc")
