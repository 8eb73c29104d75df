"""Tests of exported operators. test_shipping.py runs them in a process of their own, in the folder that it built."""

import ctypes

import pytest
import torch
import torch_npu

torch.ops.load_library("liboperators.so")
ops = torch.ops.ptoc
generator = torch.Generator().manual_seed(0)


def numbers(*shape, dtype=torch.float32):
    return torch.randint(-2, 3, shape, generator=generator).to(dtype)


def layer(x, w):
    y = x.float() @ w.float()
    return ((y - y.amax(0)) @ w.float()).abs().half() + x


def test_results_are_returned_or_written():
    x, w = numbers(70, 32, dtype=torch.half), numbers(32, 32, dtype=torch.half)
    assert torch.equal(ops.layer(x.npu(), w.npu()).cpu(), layer(x, w))
    out = torch.empty_like(x.npu())
    version = out._version
    assert ops.layer(x.npu(), w.npu(), out) is None
    assert torch.equal(out.cpu(), layer(x, w)) and out._version > version
    assert ops.layer(x.npu()[:0], w.npu()).shape == (0, 32)


def test_several_results_whose_shapes_are_formulas():
    a, b, c = numbers(3, 32), numbers(2, 32), numbers(3, 32)
    both, greater = ops.time(a.npu(), b.npu(), c.npu())
    assert torch.equal(both.cpu(), torch.cat([a, b])) and torch.equal(greater.cpu(), a > c)


def test_inputs_of_any_layout_and_outputs_of_the_stated_one():
    wide, tall = numbers(9, 70), numbers(32, 9)
    on_device, y = wide.npu(), tall.npu().T
    for view in (lambda x: x[:, :32], lambda x: x[:, :64:2], lambda x: x[:1, :32].expand(9, 32)):
        assert torch.equal(ops.add(view(on_device), y).cpu(), view(wide) + tall.T)
    ops.add(on_device[:, :32], y, on_device[:, 35:67])
    wide[:, 35:67] = wide[:, :32] + tall.T
    assert torch.equal(on_device.cpu(), wide)
    with pytest.raises(RuntimeError, match=r"out is written, and has the strides \[1, 9\]"):
        ops.add(on_device[:, :32], y, y)


def test_scalars():
    x = numbers(5, 3)
    assert torch.equal(ops.if_op(x.npu(), 0.5, -7).cpu(), x / 2 + torch.tensor([1, 20, 300]) - 7)
    assert torch.equal(ops.head(x.ravel().npu(), 4).cpu(), x.ravel()[:4])
    with pytest.raises(RuntimeError, match="is 256, which does not fit in 8 bits"):
        ops.if_op(x.npu(), 0.5, 256)


def test_a_tile_function_takes_tensors_of_any_shape():
    x, y = numbers(4, 4, dtype=torch.half), torch.empty(16, dtype=torch.half, device="npu")
    ops.k2_x2Estep(x.npu(), 0.25, y)
    assert torch.equal(y.cpu(), x.ravel() + 0.25) and ops.k2_x2Estep.overloads() == ["into"]
    both = torch.empty(24, dtype=torch.half, device="npu")
    with pytest.raises(RuntimeError, match="refer to a single memory location"):
        ops.k2_x2Estep(both[:16], 0.25, both[8:])


@pytest.mark.parametrize("device", ["npu", "meta"])
def test_wrong_types_and_shapes(device):
    x = numbers(4, 32).to(device)
    for other, message in (
        (numbers(4, 32, dtype=torch.half), "y must have elements of Float"),
        (numbers(32), "y must have 2 axes, found 1"),
        (numbers(4, 31), r"y.shape\[1\] must be 32, found 31"),
        (numbers(5, 32), r"needs y.shape\[0\] == x.shape\[0\]"),
    ):
        with pytest.raises(RuntimeError, match=f"ptoc::add: {message}"):
            ops.add(x, other.to(device))


def test_wrong_memory():
    x, y = numbers(4, 32).npu(), numbers(4, 32).npu()
    with pytest.raises(RuntimeError, match="y is on cpu"):
        ops.add(x, y.cpu())
    with pytest.raises(RuntimeError, match=r"out must not overlap another array.* \(status -\d+\)"):
        ops.add(x[1:], y[1:], x[:-1])
    torch_npu.library.stand_in_make_private(ctypes.c_void_p(y.data_ptr()))
    with pytest.raises(RuntimeError, match="y is in a private format"):
        ops.add(x, y)


def test_a_gradient_is_an_error_and_not_zero():
    x = torch.empty(4, 32, device="meta", requires_grad=True)
    with pytest.raises(RuntimeError, match="derivative for ptoc::add is not implemented"):
        ops.add(x, x).sum().backward()


def test_torch_compile_traces_one_graph_for_all_sizes():
    def both(a, b, out):
        ops.add(a, a, out)
        return ops.time(out, b, a)[0], ops.head(a[0], b.shape[0])

    graphs = []

    def backend(graph, inputs):
        graphs.append(graph)
        return torch._dynamo.lookup_backend("aot_eager")(graph, inputs)

    compiled = torch.compile(both, backend=backend, dynamic=True, fullgraph=True)
    for rows, more in ((3, 2), (7, 5)):
        a, b = numbers(rows, 32), numbers(more, 32)
        joined, head = compiled(a.npu(), b.npu(), out := torch.empty(rows, 32, device="npu"))
        assert torch.equal(joined.cpu(), torch.cat([a + a, b])) and torch.equal(out.cpu(), a + a)
        assert torch.equal(head.cpu(), a[0, :more])
    assert len(graphs) == 1
