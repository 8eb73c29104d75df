"""Runs the kernels in examples/ against NumPy."""

import runpy
from pathlib import Path

import numpy as np
import pytest

from support.ops.case import IS_EXHAUSTIVE
from support.targets import Target, on_every_target

EXAMPLES = Path(__file__).parents[2] / "examples"


def gelu(x, _):
    return x, 0.5 * x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))


def swiglu(gate, up, _):
    return gate, up, gate / (1 + np.exp(-gate)) * up


def softmax(x, _):
    return x, np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def layer_norm(x, gamma, beta, _):
    return x, gamma, beta, (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5) * gamma + beta


def rms_norm(x, residual, gamma, _):
    total = (x + residual).astype(np.float16).astype(float)
    return x, total, gamma, total / np.sqrt((total**2).mean(-1, keepdims=True) + 1e-6) * gamma


def rope(x, cos, sin, _):
    turned = (x[..., :32] + 1j * x[..., 32:]) * (cos + 1j * sin)[:, None]
    return x, cos, sin, np.concatenate([turned.real, turned.imag], -1)


def adam(weights, gradient, mean, variance, step):
    mean, variance = 0.9 * mean + 0.1 * gradient, 0.999 * variance + 0.001 * gradient**2
    change = 1e-3 * (mean / (1 - 0.9**step)) / (np.sqrt(variance / (1 - 0.999**step)) + 1e-8)
    return weights - change, gradient, mean, variance, step


def quantise(x, *_):
    x = x.astype(np.float32)  # a quotient on a tie must round as it does in f32
    scales = np.maximum(np.abs(x).max(-1, keepdims=True), np.float32(1e-12)) / np.float32(127)
    return x, np.rint(x / scales), scales


def kv_cache(cache, pages, positions, keys, history):
    slots = (16 * pages[:, None] + np.arange(16)).astype(int).ravel()
    cache[slots[positions.astype(int)]] = keys
    return cache, pages, positions, keys, cache[slots[: len(history)]]


def top_k_sampling(logits, uniform, _):
    candidates = np.argsort(-logits, kind="stable")[:, :50]
    running = np.exp(np.take_along_axis(logits, candidates, 1) / 0.8).cumsum(1)
    return logits, uniform, np.take_along_axis(candidates, (running < uniform * running[:, -1:]).sum(1)[:, None], 1)


def moe_routing(logits, *_):
    experts = np.argsort(-logits, kind="stable")[:, :4]
    weights = softmax(np.take_along_axis(logits, experts, 1), None)[1]
    dispatch = [np.flatnonzero(experts == expert) for expert in range(logits.shape[1])]
    return logits, weights, experts, np.concatenate(dispatch), np.cumsum([*map(len, dispatch)])


def quantised_linear(x, weights, weight_scales, bias, _):
    _, values, scales = quantise(x)
    return x, weights, weight_scales, bias, values @ weights.T * scales * weight_scales + bias


def attention(q, k, v, mask=0):
    return softmax(q @ k.swapaxes(-1, -2) / np.sqrt(q.shape[-1]) + mask, None)[1] @ v


def flash_attention(q, k, v, _):
    return q, k, v, attention(q, k, v, np.where(np.tri(q.shape[1]), 0, -np.inf))


def paged_attention(q, keys, values, table, lengths, _):
    slots = (32 * table[..., None] + np.arange(32)).astype(int).reshape(len(q), -1)
    used = [row[: int(length)] for row, length in zip(slots, lengths, strict=True)]
    return q, keys, values, table, lengths, [attention(q[b], keys[at], values[at]) for b, at in enumerate(used)]


REFERENCES = {f.__name__: f for f in (gelu, swiglu, softmax, layer_norm, rms_norm, rope, adam, quantise, kv_cache)}
REFERENCES |= {f.__name__: f for f in (top_k_sampling, moe_routing, quantised_linear, flash_attention, paged_attention)}
QUICK = [name for name in REFERENCES if IS_EXHAUSTIVE or not name.endswith("attention")]
TOLERANCES = {"float32": (1e-5, 2e-6), "float16": (2**-10, 2**-24), "bfloat16": (2**-7, 0), "int8": (0, 0)}
"""Relative and absolute. Each f32 example subtracts values of about 1 somewhere; a half type is rounded once."""
TOLERANCES["int32"] = 0, 0
ROUNDED_WEIGHTS = 2**-11
"""Attention rounds its weights to f16, which moves their mean of values of about 1 by this much."""


def check_example(name, target):
    example = runpy.run_path(str(EXAMPLES / f"{name}.py"))
    arguments = example["inputs"]()
    with np.errstate(invalid="ignore"):  # a result starts as any bits
        wanted = REFERENCES[name](*(x.astype(float) for x in arguments))
    target.run(example[name], *arguments)
    for got, want in zip(arguments, wanted, strict=True):
        relative, absolute = TOLERANCES[got.dtype.name]
        absolute += ROUNDED_WEIGHTS * name.endswith("attention")
        np.testing.assert_allclose(got.astype(float), want, relative, absolute, equal_nan=got is not arguments[-1])


@on_every_target
@pytest.mark.parametrize("name", QUICK)
def test_values(name, target):
    check_example(name, target)


@pytest.mark.parametrize("target", [Target("cpu"), Target("sim", "a3")], ids=["cpu", "sim"])
@pytest.mark.parametrize("name", [name for name in REFERENCES if name not in QUICK])
def test_values_of_attention(name, target):
    check_example(name, target)


@pytest.mark.parametrize("name", QUICK)
def test_values_on_the_stand_in_npu(name, npu):
    check_example(name, Target("npu"))


@pytest.mark.parametrize("name", QUICK)
def test_runs_as_a_script_and_emits_both_kinds_of_source(name, capsys):
    example = runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
    assert capsys.readouterr().out.startswith("[")
    for to, call in (("ascendc", "DataCopy"), ("pto-isa", "TLOAD")):
        assert call in example[name].emit(*example["inputs"](), to=to, arch="a5")
