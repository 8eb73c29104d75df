"""torch's rules for whole graphs: types, strides, views, mutation, sizes, gradients and ops that ptoc lacks."""

import logging
import subprocess
import sys

import numpy as np
import pytest
import torch
from torch._dynamo.exc import BackendCompilerFailed
from torch.nn import functional

import ptoc
from support.compiled import assert_same, builds, check, compiled, options_for, partitions
from support.targets import on_every_target

FLOATS = (torch.float32, torch.bfloat16, torch.float16)


def test_torch_finds_the_back_end_and_ptoc_needs_no_torch():
    script = """
import sys, ptoc.frontend, ptoc.tools.run
assert "torch" not in sys.modules
import torch
assert torch.compile(lambda x: x * 2, backend="ptoc", options={"fallback": False})(torch.ones(3)).tolist() == [2] * 3
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_each_op_rounds_as_in_eager_torch(dtype):
    def function(x, y, count):
        return (x * y + x) * 70000 / 1e5 - y, x + count, x * torch.tensor(0.1), x > 0.1, count / 2, count * 1.5

    x, y = torch.randn(2, 5, 33, dtype=dtype) / 4
    x[0, 0] = 0.1
    check(function, x, y, torch.arange(33) * 9, rtol=0, atol=0)


def test_integers_and_bools_promote_and_wrap():
    def function(small, flags):
        return (
            small + 100,
            small * small.long(),
            flags + flags,
            flags.sum(),
            small >> 1,
            small << 2,
            ~flags,
            small // -3,
        )

    check(function, torch.arange(-128, 128, 7, dtype=torch.int8), torch.arange(9) % 2 == 0)


def test_copies_aliases_and_constants():
    def function(x, y):
        z = torch.ops.aten.alias(x * 2) + torch.tensor([1.0, 2.0, 3.0])
        z[1:] = y
        return z, torch.empty(3, 2, dtype=torch.int16).T.copy_(x[:2] * 9)

    check(function, torch.randn(4, 3), torch.arange(3))


def test_an_integer_product():
    a, b = torch.randint(-128, 128, (2, 24, 24), dtype=torch.int8)
    check(torch._int_mm, a, b)


@on_every_target
def test_strided_and_broadcast_operands(target):
    def function(x, y, z):
        return x + 1, x.T[::2, 1:] * 2, (y * z).permute(2, 0, 1).exp(), y.unfold(2, 3, 2).sum(-1), x.diagonal() - 1

    ours = compiled(function, **options_for(target))
    check(function, torch.randn(12, 9).T, torch.randn(3, 4, 8).transpose(0, 1), torch.randn(8), ours=ours)


def test_views_of_inputs_and_of_results_share_their_memory():
    def function(x):
        y = x * 2
        return x[1:], y, y[:, 1], x * 2

    x = torch.randn(3, 4)
    of_input, y, column, twin = compiled(function)(x)
    y.zero_()
    assert of_input.data_ptr() == x[1:].data_ptr() and not column.any() and twin.equal(x * 2)


def test_mutated_inputs():
    def function(cache, rows, at, count):
        before = cache.sum()
        cache.index_copy_(0, at, rows)
        cache[:, 0] += 1
        cache[cache > 1.5] = 0
        count.add_(1)
        return before, cache * count

    check(function, torch.randn(6, 4), torch.randn(2, 4), torch.tensor([4, 1]), torch.tensor(3))


def test_inputs_that_overlap_and_are_written():
    def function(x, y):
        x.mul_(2)
        return x[:4] + y

    ours, theirs = torch.arange(8.0), torch.arange(8.0)
    assert_same(
        (compiled(function, fallback=True)(ours[:6], ours[3:7]), ours), (function(theirs[:6], theirs[3:7]), theirs)
    )


def test_a_result_outlives_the_next_call():
    ours = compiled(lambda x: ((x @ x).relu() @ x) + 1)
    x = torch.randn(8, 8)
    first = ours(x)
    kept = first.clone()
    ours(x * 2)
    assert first.equal(kept)


@on_every_target
def test_new_sizes_compile_nothing(target):
    def function(x, past, weight):
        joined = torch.cat([past, x @ weight.T], 1)
        positions = torch.arange(x.shape[1]) + past.shape[1]
        return joined.softmax(1).flatten(0, 1), positions, x[:, -1] / x.shape[1] ** 0.5, x.mean(1)

    ours, weight = compiled(function, dynamic=True, **options_for(target)), torch.randn(16, 8)
    check(function, torch.randn(2, 3, 8), torch.randn(2, 5, 16), weight, ours=ours)
    with builds() as build:
        for batch, new, old in ((3, 7, 2), (2, 2, 40), (5, 19, 19)):
            check(function, torch.randn(batch, new, 8), torch.randn(batch, old, 16), weight, ours=ours)
    assert not build.called


def test_a_float_that_changes():
    def function(x, scale):
        return x * scale + 1

    ours = compiled(function)
    for scale in (0.5, 0.25, 3.5, -1e30):
        check(function, torch.randn(7), scale, ours=ours)


def test_a_float_of_numpy_and_a_threshold_that_changes():
    def function(x, threshold):
        return x / np.sqrt(x.shape[0]), x > threshold

    ours = compiled(function)
    for threshold in (0.5, 0.25, -0.75):
        check(function, torch.randn(7), threshold, ours=ours)


def test_a_comparison_in_the_default_type_of_f64():
    torch.set_default_dtype(torch.float64)
    try:
        assert compiled(lambda x: x > 2.0**24, fallback=True)(torch.tensor([2**24 + 1])).item()
    finally:
        torch.set_default_dtype(torch.float32)


def test_average_pooling_keeps_the_channels_last():
    def function(x):
        return functional.avg_pool2d(x, 2), functional.avg_pool2d(x, (3, 2), (1, 2), (1, 0), count_include_pad=False)

    check(function, torch.randn(2, 3, 9, 6).bfloat16().contiguous(memory_format=torch.channels_last))


@pytest.mark.parametrize("trains", [False, True])
def test_ops_that_only_look_alike_are_not_merged(trains):
    def function(x):
        noise = torch.randn_like(x) - torch.randn_like(x) + x.clone().uniform_() - x.clone().uniform_()
        return x * noise, x.copysign(x * 0.0) - x.copysign(x * -0.0)

    x = torch.randn(5, requires_grad=trains)
    torch.manual_seed(1)
    found = compiled(function, fallback=True)(x)
    torch.manual_seed(1)
    assert_same(found, function(x))


def test_ops_that_are_alike_run_once():
    with partitions() as found:
        check(lambda x: x.T[1:].exp() + x.T[1:].exp(), torch.randn(3, 4))
    assert [len(group.ops) for group in found[0].groups] == [2]


def test_empty_tensors():
    check(lambda x, y: (x + 1, x.sum(0), torch.cat([x, y]), x.T @ x), torch.empty(0, 3), torch.randn(2, 3))


def test_equal_layers_share_kernels_and_memory():
    def function(x, weights):
        for weight in weights:
            x = x + functional.silu(functional.rms_norm(x, [32]) @ weight.T)
        return x

    with builds() as build, partitions() as found:
        check(function, torch.randn(5, 32), list(torch.randn(12, 32, 32).unbind()), rtol=1e-4, atol=1e-4)
    [segment] = found[0].segments
    assert len(segment.launches) == 24 and build.call_count == 2
    assert segment._sized().slots[-1] <= 3 * 5 * 32 * 4


@on_every_target
def test_a_transposed_weight_is_read_where_it_lies(target):
    weight, ours = torch.randn(48, 32), compiled(functional.linear, **options_for(target))
    with partitions() as found:
        ours(x := torch.randn(4, 32), weight)
    [segment], seen = found[0].segments, []
    segment.observer = lambda _, arguments: seen.extend(arguments)
    assert_same(ours(x, weight), x @ weight.T)
    assert any(each.data_ptr() == weight.data_ptr() and each.is_contiguous() for each in seen)


def test_an_index_out_of_range_is_an_error_at_its_line():
    def function(table, ids):
        return functional.embedding(ids, table) * 2

    with pytest.raises(ptoc.PtoError, match=r"embedding.*7") as caught:
        compiled(function)(torch.randn(4, 3), torch.tensor([1, 7]))
    assert (caught.value.location.file, caught.value.location.line) == (__file__, function.__code__.co_firstlineno + 1)


def lacking(x):
    return torch.lgamma(x * 2).T.double().sin().float() + torch.rand(3, 4)


def test_an_op_that_ptoc_lacks_runs_in_torch_and_is_logged(caplog):
    x, ours = torch.rand(4, 3) + 1, compiled(lacking, fallback=True)
    with caplog.at_level(logging.WARNING, "ptoc"):
        ours(x)
    torch.manual_seed(1)
    found = ours(x)
    torch.manual_seed(1)
    assert_same(found, lacking(x))
    [line] = [record.getMessage() for record in caplog.records if record.name == "ptoc"]
    assert all(name in line for name in ("aten.lgamma", "aten.rand", "aten.sin.default on float64"))
    assert "mul" not in line and "permute" not in line


def test_with_fallback_off_it_is_an_error():
    with pytest.raises(BackendCompilerFailed, match=r"(?s)test_graphs.py.*aten\.lgamma"):
        compiled(lacking)(torch.rand(4, 3))


def test_an_integer_division_by_zero_still_raises():
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        compiled(lambda x, y: x % y, fallback=True)(torch.tensor([1]), torch.tensor([0]))


def test_an_op_that_gives_other_strides_and_another_type_than_it_said():
    @torch.library.custom_op("ptoc_test::columns_first", mutates_args=())
    def columns_first(x: torch.Tensor) -> torch.Tensor:
        return x.half().T.contiguous().T

    columns_first.register_fake(torch.empty_like)
    x = torch.arange(15.0).view(3, 5)
    assert compiled(lambda x: columns_first(x) + 1, fallback=True)(x).equal(x + 1)


def test_sizes_that_depend_on_data():
    def function(x):
        return (x[x > 0] * 2).sum() + x

    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
        check(function, torch.randn(9), ours=compiled(function, fallback=True))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"traget": "sim"}, "no option 'traget'"),
        ({"target": "gpu"}, "unknown target"),
        ({"fallback": "no"}, "True or False"),
    ],
)
def test_a_wrong_option(options, message):
    with pytest.raises(BackendCompilerFailed, match=message):
        compiled(lambda x: x + 1, **options)(torch.ones(2))


def test_npu_without_a_device_is_an_error_and_no_fallback():
    with pytest.raises((BackendCompilerFailed, ptoc.PtoError), match=r"CANN|NPU"):
        compiled(lambda x: x + 1, target="npu", fallback=True)(torch.ones(2))


def test_npu_on_the_stand_in(npu):
    def function(x, y):
        return (x * y).exp().sum(1)

    check(function, *torch.randn(2, 6, 40), ours=compiled(function, target="npu"))


@pytest.mark.parametrize("masking", ["none", "causal", "mask"])
def test_attention_and_its_gradients(masking):
    mask = torch.rand(2, 1, 5, 7) > 0.4 if masking == "mask" else None
    if mask is not None:
        mask[0, 0, 2] = False

    def function(q, k, v):
        return functional.scaled_dot_product_attention(q, k, v, mask, is_causal=masking == "causal", enable_gqa=True)

    operands = [torch.randn(2, heads, length, 16, requires_grad=True) for heads, length in ((4, 5), (2, 7), (2, 7))]
    found, expected, gradient = compiled(function)(*operands), function(*operands), torch.randn(2, 4, 5, 16)
    assert_same(found, expected)
    torch.testing.assert_close(*(torch.autograd.grad(each, operands, gradient) for each in (found, expected)))


@on_every_target
def test_attention_that_is_written_out_is_one_kernel(target):
    def function(q, k, v, mask):
        return (q @ k.mT / 4 + mask).softmax(-1) @ v

    operands = *torch.randn(3, 1, 2, 256, 16), torch.randn(256, 256)
    with partitions() as found:
        check(function, *operands, ours=compiled(function, **options_for(target)), rtol=1e-4, atol=1e-4)
    assert len(found[0].launches) == 1


def test_attention_with_values_of_another_depth_and_a_row_masked_out():
    mask = torch.ones(5, 7, dtype=torch.bool).tril(-1)
    operands = torch.randn(2, 2, 5, 16), torch.randn(2, 2, 7, 16), torch.randn(2, 2, 7, 8), mask
    check(functional.scaled_dot_product_attention, *operands)


def test_a_long_compile_shows_progress_only_on_a_terminal(capsys, monkeypatch):
    from ptoc.torch_backend import progress

    monkeypatch.setattr(progress, "_PATIENCE", 0)
    compiled(lambda x: x + 1)(torch.ones(2))
    assert "ptoc:" not in capsys.readouterr().err
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    compiled(lambda x: x + 2)(torch.ones(2))
    shown = capsys.readouterr().err
    assert "ptoc: tracing the graph" in shown and shown.endswith("\r\x1b[K")
