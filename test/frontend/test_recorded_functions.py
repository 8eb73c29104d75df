"""PyPTO's kernels without `jit`: `with function(...)`, `cond` and `from_torch`."""

import textwrap

import numpy as np
import pytest

import ptoc
from ptoc import DT_FP32, DT_INT32, cond, from_torch, function, loop, tensor
from support.kernels import integers, load_torch, refused

run = ptoc.runtime._device_run_once_data_from_host


def test_the_block_is_recorded_and_runs_on_flat_arrays():
    a, out = tensor((5, 8), DT_FP32, "a"), tensor([5, 8], DT_FP32, "out")
    ptoc.runtime._device_init()
    with function("main", a, out):
        for i in loop(3, name="rows", idx_name="row"):
            tile = ptoc.view(a, [2, 8], [i * 2, 0])
            ptoc.assemble(tile * 2, [i * 2, 0], out)
            del tile
    assert isinstance(a, tensor) and a.shape == [5, 8]
    for seed in range(2):
        x, y = np.random.default_rng(seed).random(40, "f"), np.zeros(160, np.uint8)
        run(from_torch(x), from_torch(y))
        assert (y.view("f") == x * 2).all()
    ptoc.runtime._device_fini()


BRANCHES = """
with function("main", a, out):
    total = ptoc.zeros(3)
    for i in loop(6):
        out[i] = a[i]
        if cond(ptoc.is_loop_begin(i)):
            factor = 2.0
        elif cond(i % 2 == 0) and not cond(i == 4):
            factor, total = 3.0, total + a[i]
        else:
            factor = 5.0
        for j in loop(3):
            if cond(j <= i):
                out[i, j] = out[i, j] * factor + total[j]
"""


@pytest.mark.parametrize("in_function", [False, True], ids=["module", "function"])
def test_cond_takes_every_path_in_code_with_no_source(in_function):
    text = f"def main():{textwrap.indent(BRANCHES, '    ')}main()" if in_function else BRANCHES
    exec(text, {**globals(), "a": tensor([6, 3], DT_FP32), "out": tensor([6, 3], DT_FP32)})
    x, got = integers(6, 3), np.zeros((6, 3), "f")
    run(x, got)
    scaled = x * np.float32([2, 5, 3, 5, 5, 5])[:, None] + x[2] * (np.arange(6) >= 2)[:, None]
    assert (got == np.where(np.tri(6, 3, dtype=bool), scaled, x)).all()


def test_cond_reads_data_only_where_the_block_does():
    table, flags, out = tensor([4], DT_INT32), tensor([2], DT_INT32), tensor([4], DT_FP32)
    with function("main", table, flags, out):
        for i in loop(4):
            out[i] = 1
            if cond(table[i] >= 0) and cond(flags[table[i]] > 0):
                out[i] = 2
        for _ in loop(1):
            if cond(flags[0] == 0):
                out[:] = out * 10
    run(np.int32([1, -1, 0, 1]), np.int32([0, 7]), got := np.zeros(4, "f"))
    assert got.tolist() == [20, 10, 10, 20]


def test_a_cond_on_what_the_iteration_writes_is_refused():
    counts = tensor([4], DT_INT32)
    with refused("may compute or write", at=("if cond(", "cond(")), function("main", counts):
        for i in loop(4):
            counts[i] = counts[i] - 1
            if cond(counts[i] < 0):
                counts[i] = 0


def test_numbers_are_carried_unless_they_depend_on_the_path():
    out = tensor([8], DT_FP32)
    with function("main", out):
        at = 1
        for i in loop(3):
            if cond(i != 1):
                out[at] = 1
            at += 2
    run(got := np.zeros(8, "f"))
    assert got.tolist() == [0, 1, 0, 0, 0, 1, 0, 0]
    with refused("'at'", at="out[at]"), function("main", out):
        at = 0
        for i in loop(3):
            out[at] = 1
            if cond(i != 1):
                at += 2


def test_helpers_outer_tensors_and_a_parameter_with_no_shape():
    def add_rows(source, total):
        for i in loop(source.shape[0]):
            if cond(i == 0):
                total[:] = source[i]
            else:
                total[:] = total + source[i]

    a, scratch, out = tensor([-1, 3], DT_FP32), tensor([3], DT_FP32), tensor()
    for factor in 2, 3:
        with function("main", [out], [a]):
            add_rows(a, scratch)
            out.move(scratch * factor)
        for rows in 2, 7:
            run(got := np.zeros(3, "f"), (x := integers(rows, 3)).ravel())
            assert (got == x.sum(0) * factor).all()


def test_arrays_that_do_not_fit_are_refused_before_any_write():
    a, out, got = tensor([-1, 4], DT_FP32, "a"), tensor([-1, 4], DT_FP32, "out"), np.zeros((2, 4), "f")
    with function("main", a, out):
        out[:] = a + 1
    misfits = {
        "2 tensors, but got 1": [got],
        "f32[6] cannot be": [integers(6), got],
        "does not hold for a.shape[0] = 3": [integers(3, 4), got],
        "has gaps": [integers(16)[::2], got],
        "found list": [[1.0] * 8, got],
    }
    for words, arrays in misfits.items():
        with refused(words, at="run("):
            run(*arrays)
    assert not got.any()


def test_a_block_that_fails_or_writes_nothing_leaves_nothing_to_run():
    a = tensor([4], DT_FP32)
    with function("main", a):
        doubled = a * 2
    assert doubled.shape == [4]
    with pytest.raises(ptoc.PtoError, match="writes nothing"):
        run(integers(4))
    with refused("inside another", at="function("), function("outer", a):
        a[:] = 1
        function("inner", a).__enter__()
    with refused("no function to run", at="run("):
        run(integers(4))


def test_from_torch_declares_a_tensor_and_stands_for_it():
    torch = load_torch()
    x, y = torch.arange(6.0).reshape(2, 3), torch.zeros(2, 3)
    a, out = from_torch(x, "a", tensor_format=ptoc.TileOpFormat.TILEOP_NZ), from_torch(y, dynamic_axis=[0])
    assert (a.name, a.shape, a.dtype, a.format.name) == ("a", [2, 3], DT_FP32, "TILEOP_NZ")
    assert isinstance(out.shape[0], ptoc.SymbolicScalar) and from_torch(x[0, 0]).shape == [1]
    with function("main", a, out):
        out[:] = a + 1
    run(a, out)
    assert torch.equal(y, x + 1)


def test_a_kernel_takes_what_from_torch_gives():
    traces, counts = [], []

    @ptoc.jit(target="interp")
    def negate(bits, out):
        traces.append(1)
        out[:] = bits ^ -(2**31)

    for size in 2, 5, 7:
        x, y = integers(size), np.zeros(size, "f")
        negate(*(from_torch(each, dynamic_axis=[0], dtype=DT_INT32) for each in (x, y)))
        assert (y == -x).all()
        counts.append(len(traces))
    assert counts[0] == counts[-1]
