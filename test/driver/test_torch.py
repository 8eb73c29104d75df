"""Kernels among torch's own machinery: autograd, its kinds of tensors, and `torch.compile`."""

import subprocess
import sys
import textwrap

import numpy as np
import pytest
import torch
from torch._subclasses import FakeTensorMode
from torch.autograd import forward_ad

import ptoc

on_host_targets = pytest.mark.parametrize("target", ["cpu", "interp", "sim"])


def triple(x, out):
    out[:] = x * 3


def jitted(target="cpu"):
    return ptoc.jit(triple).on(target)


def from_text(target="cpu"):
    return ptoc.compile(ptoc.jit(triple).emit(*np.ones((2, 6), np.float32), to="tensor"), target)


both_kinds = pytest.mark.parametrize("make", [jitted, from_text])


@on_host_targets
@both_kinds
@pytest.mark.parametrize("step", [1, 2], ids=["dense", "strided"])
def test_each_write_moves_the_version_of_the_output_alone(make, target, step):
    kernel, x, base = make(target), torch.ones(6), torch.ones(6 * step)
    for _ in range(3):
        before = base._version
        kernel(x, base[::step])
        assert base._version > before
        assert x._version == 0


def test_autograd_refuses_a_saved_value_that_a_kernel_overwrote():
    kernel, weight = jitted(), torch.ones(6, requires_grad=True)
    for _ in range(3):
        saved = torch.ones(6)
        loss = (weight * saved).sum()
        kernel(torch.ones(6), saved)
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            loss.backward()


@both_kinds
def test_inference_tensors_have_no_version_and_others_keep_theirs(make):
    kernel, normal = make(), torch.zeros(6)
    with torch.inference_mode():
        for value in 1.0, 2.0, 3.0:
            x, out, before = torch.full((6,), value), torch.zeros(6), normal._version
            kernel(x, out)
            kernel(x, normal)
            assert out.tolist() == normal.tolist() == [value * 3] * 6
            assert normal._version > before


class Tagged(torch.Tensor):
    def numpy(self):
        return np.zeros(6, np.float32)


@pytest.mark.parametrize(
    "wrap", [torch.nn.Parameter, lambda t: t.as_subclass(Tagged), torch._lazy_clone], ids=["parameter", "own", "lazy"]
)
def test_tensors_that_hold_their_values_are_right(wrap):
    kernel = jitted()
    for _ in range(3):
        x, out = wrap(torch.ones(6)), wrap(torch.zeros(6))
        with torch.no_grad():
            kernel(x, out)
        assert out.tolist() == [3] * 6
        assert out._version > 0


def test_a_write_to_a_lazy_clone_leaves_its_source():
    kernel, source = jitted(), torch.zeros(6)
    for _ in range(3):
        kernel(torch.ones(6), torch._lazy_clone(source))
    assert source.tolist() == [0] * 6


def with_tangent(call):
    with forward_ad.dual_level():
        call(torch.ones(6))
        call(forward_ad.make_dual(torch.ones(6), torch.ones(6)))


REFUSED = {
    "lazily negated": lambda call: call(torch._neg_view(torch.ones(6))),
    "complex": lambda call: call(torch.ones(6, dtype=torch.complex64).conj()),
    "no memory": lambda call: call(torch._efficientzerotensor(6)),
    "FakeTensor": lambda call: call(FakeTensorMode().from_tensor(torch.ones(6))),
    "UninitializedBuffer": lambda call: call(torch.nn.UninitializedBuffer()),
    "torch.vmap": lambda call: torch.vmap(call)(torch.ones(2, 6)),
    "a transform": lambda call: torch.func.functionalize(call)(torch.ones(6)),
    "such as": lambda call: torch.func.jvp(call, (torch.ones(6),), (torch.ones(6),)),
    "tangent": with_tangent,
    "meta": lambda call: call(torch.ones(6, device="meta")),
}


@pytest.mark.parametrize("message", REFUSED)
def test_tensors_whose_memory_is_not_their_value_are_refused_after_a_plain_call_too(message):
    kernel, out = jitted(), torch.zeros(6)
    kernel(torch.ones(6), out)
    with pytest.raises(ptoc.PtoError, match=message):
        REFUSED[message](lambda x: kernel(x, out))


@both_kinds
@pytest.mark.parametrize("target", ["cpu", "sim"])
def test_a_kernel_runs_inside_torch_compile(make, target):
    kernel = make(target)

    def model(x):
        out = torch.empty_like(x)
        kernel(x + 1, out)
        return out - 1

    torch.compiler.reset()
    compiled = torch.compile(model, backend="aot_eager")
    for value in 1.0, 2.0, 3.0:
        assert compiled(torch.full((6,), value)).tolist() == [value * 3 + 2] * 6


def test_an_error_inside_torch_compile_is_at_the_callers_line():
    kernel = jitted()

    def model(x):
        kernel(x + 1)

    with pytest.raises(ptoc.PtoError, match=r"wrong call(.|\n)*kernel\(x \+ 1\)"):
        torch.compile(model, backend="eager")(torch.ones(6))


def test_torch_may_be_imported_after_a_kernel_has_run(tmp_path):
    script = """
        import sys, numpy as np, ptoc

        @ptoc.jit
        def triple(x, out):
            out[:] = x * 3

        triple(*np.ones((2, 6), np.float32))
        assert "torch" not in sys.modules
        import torch
        triple(*torch.ones(2, 5))
        assert "torch._dynamo" not in sys.modules

        @torch.compile(backend="eager")
        def model(x):
            middle, out = torch.empty_like(x), torch.empty_like(x)
            triple(x + 1, out=middle)
            triple.on("interp")(middle, out)
            return out.sum()

        print(*(int(model(torch.ones(size))) for size in (2, 2, 3, 5)))
    """
    (tmp_path / "late.py").write_text(textwrap.dedent(script))
    done = subprocess.run([sys.executable, tmp_path / "late.py"], capture_output=True, text=True, timeout=120)
    assert (done.stdout, done.stderr) == ("36 36 54 90\n", "")
