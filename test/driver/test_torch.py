"""Kernels among torch's own machinery: autograd, its kinds of tensors, and `torch.compile`."""

import subprocess
import sys
import textwrap

import numpy as np
import pytest
import torch
from torch._subclasses import FakeTensorMode
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx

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


@on_host_targets
@both_kinds
@pytest.mark.parametrize("step", [1, 2], ids=["dense", "strided"])
def test_a_backward_pass_through_an_output_is_an_error(make, target, step):
    kernel, weight = make(target), torch.ones(6, requires_grad=True)
    for requires_grad in False, True, True:
        x, base = torch.ones(6, requires_grad=requires_grad), torch.zeros(6 * step)
        kernel(x, base[::step])
        assert base[::step].tolist() == [3] * 6
        assert base.requires_grad == requires_grad
    for backward in torch.Tensor.backward, lambda loss: torch.autograd.grad(loss, x, allow_unused=True):
        with pytest.raises(ptoc.PtoError, match="reached 'out', which the kernel 'triple' wrote"):
            backward((base[::step] * weight).sum())


def test_overwriting_a_result_of_torch_ends_its_gradient():
    weight = torch.ones(6, requires_grad=True)
    jitted()(torch.ones(6), out := weight + 1)
    with pytest.raises(ptoc.PtoError, match="backward pass"):
        out.sum().backward()


def test_one_tensor_as_both_arguments_ends_its_gradient():
    jitted()(x := torch.ones(6, requires_grad=True) + 1, x)
    with pytest.raises(ptoc.PtoError, match="backward pass"):
        x.sum().backward()


def test_repeated_calls_mark_an_output_once_for_each_source():
    kernel, out = jitted(), torch.zeros(6)
    first, second = (torch.ones(6, requires_grad=True) for _ in range(2))
    kernel(first, out)
    node = out.grad_fn
    kernel(first, out)
    assert out.grad_fn is node
    kernel(second, out)
    with pytest.raises(ptoc.PtoError, match="backward pass"):
        torch.autograd.grad(out.sum(), second, allow_unused=True)


def test_an_output_that_autograd_protects_is_not_written():
    out = torch.zeros(2, 6)
    with pytest.raises(ptoc.PtoError, match="lets nothing change it in place"):
        jitted()(torch.ones(6, requires_grad=True), out.unbind()[0])
    assert not out.any()


def test_a_function_gives_a_kernel_its_gradient():
    kernel = jitted()

    def tripled(_context, x):
        kernel(x.contiguous(), out := torch.empty(6))
        return out

    class Triple(torch.autograd.Function):
        forward = backward = staticmethod(tripled)

    Triple.apply(x := torch.ones(6, requires_grad=True)).sum().backward()
    assert x.grad.tolist() == [3] * 6


@pytest.mark.filterwarnings("ignore:.*torch.jit.trace")
@pytest.mark.parametrize("trace", [torch.jit.trace, lambda function, x: make_fx(function)(x)], ids=["jit", "fx"])
def test_a_tracer_is_refused_unless_it_sees_a_custom_op(trace):
    kernel = jitted()

    def model(x: torch.Tensor) -> torch.Tensor:
        kernel(x, out := torch.empty_like(x))
        return out

    model(torch.ones(6))
    with pytest.raises(ptoc.PtoError, match="being traced"):
        trace(model, torch.ones(6))
    operator = torch.library.custom_op("test_torch::triple", model, mutates_args=())
    assert trace(lambda x: operator(x), torch.ones(6))(torch.full((6,), 2.0)).tolist() == [6] * 6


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
