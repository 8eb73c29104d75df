"""Whole kernels on the cpu target: for other processors than the host, and on arrays that are large."""

import math
import re
import tracemalloc

import ml_dtypes
import numpy as np
import pytest

import ptoc
from ptoc.dialects.parsing import parse
from ptoc.driver import Target
from ptoc.driver.native import build_native
from ptoc.lowering.loops import llvm
from ptoc.lowering.pipelines import lower
from ptoc.runtime.cpu import Machine
from support.native import BASELINE, WITHOUT_AVX512, on_host_and_baseline


@ptoc.jit
def swiglu(x, y, out):
    out[:] = x * ptoc.sigmoid(x) * y


@ptoc.jit
def geglu(x, y, out):
    out[:] = ptoc.gelu(x) * y


@ptoc.jit
def softmax(x, y, out):
    out[:] = ptoc.softmax(x + y, -1)


@ptoc.jit
def mixture(x, y, out):
    out[:] = ptoc.where(x < y, ptoc.floor(ptoc.fmod(x, y)), ptoc.log(ptoc.abs(y) + 2)) - ptoc.amax(x, 0, keepdim=True)


def _softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


REFERENCES = {
    swiglu: lambda x, y: x / (1 + np.exp(-x)) * y,
    geglu: lambda x, y: x * np.vectorize(math.erfc)(-x / math.sqrt(2)) / 2 * y,
    softmax: lambda x, y: _softmax(x + y),
    mixture: lambda x, y: np.where(x < y, np.floor(np.fmod(x, y)), np.log(abs(y) + 2)) - x.max(0),
}
every_kernel = pytest.mark.parametrize("kernel", REFERENCES, ids=lambda kernel: kernel.__name__)
every_float = pytest.mark.parametrize("dtype", [np.float32, np.float16, ml_dtypes.bfloat16])


def arrays(shape, dtype=np.float32):
    return list(np.random.default_rng(0).uniform(-2, 2, (3, *shape)).astype(dtype))


def check(kernel, x, y, out):
    expected = REFERENCES[kernel](x.astype(np.float64), y.astype(np.float64))
    epsilon = float(ml_dtypes.finfo(out.dtype).eps)
    # The mixture ends in a difference of values near 2, whose errors do not shrink with it.
    np.testing.assert_allclose(out.astype(np.float64), expected, 8 * epsilon, 4 * epsilon * (kernel is mixture) + 1e-7)


@every_kernel
@every_float
@pytest.mark.parametrize("machine", [BASELINE, WITHOUT_AVX512], ids=["baseline", "without-avx512"])
def test_values_with_features_switched_off(kernel, dtype, machine):
    arguments = arrays((37, 531), dtype)
    build_native(parse(kernel.emit(*arguments, to="tensor")), Target("cpu"), kernel.__name__, machine)(*arguments)
    check(kernel, *arguments)


@every_kernel
@every_float
def test_kernels_compile_for_aarch64(kernel, dtype):
    machine, elf_aarch64 = Machine("aarch64-unknown-linux-gnu"), 183
    module = lower(parse(kernel.emit(*arrays((300, 531), dtype), to="tensor")), "loops")
    code = machine.compile(llvm.emit(module, machine.triple, machine.features))
    assert int.from_bytes(code[18:20], "little") == elf_aarch64
    assert not any(routine in code for routine in (b"expf", b"logf", b"fmodf", b"__trunc", b"__extend"))


@pytest.mark.parametrize("size", [1, 2, 3, 5, 17])
@on_host_and_baseline
def test_a_sum_that_is_kept_whole_for_fusing_works_in_short_vectors(size, machine):
    arguments = arrays((size,))
    text = geglu.emit(*arguments, to="tensor")
    assert "llvm.arithmetic.fence" in llvm.emit(lower(parse(text), "loops"), machine.triple, machine.features)
    build_native(parse(text), Target("cpu"), "geglu", machine)(*arguments)
    check(geglu, *arguments)


@every_kernel
def test_large_arrays_need_no_temporary_of_their_size(kernel):
    """These are large enough to be shared among threads, prefetched and stored past the cache."""
    kernel(*arrays((3, 5)))
    arguments = arrays((2051, 2053))
    tracemalloc.start()
    try:
        kernel(*arguments)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < arguments[0].nbytes / 4
    check(kernel, *arguments)
    private = re.findall(r"alloca.*memref<(\d+)x", kernel.emit(*arguments, to="loops"))
    assert max(map(int, private), default=0) <= 1 << 16


@pytest.mark.parametrize("size", [(1 << 22) + 1, (1 << 22) + 16384 + 64 + 5])
@pytest.mark.parametrize("start", [0, 3])
def test_a_memory_bound_loop_covers_each_element_and_no_other(size, start):
    @ptoc.jit
    def double(x: ptoc.Tensor([ptoc.DYNAMIC], ptoc.DT_INT32), out: ptoc.Tensor([ptoc.DYNAMIC], ptoc.DT_INT32)):
        out[:] = x + x

    x, memory = np.arange(size, dtype=np.int32), np.full(size + 200, -1, np.int32)
    double(x, memory[start:][:size])
    assert np.array_equal(memory[start:][:size], 2 * x)
    assert np.count_nonzero(memory == -1) == 200


@on_host_and_baseline
def test_a_long_chain_is_cut_into_short_blocks_and_keeps_its_values(machine):
    def steps(xp, x, y):
        for step in range(250):
            x = xp.where(x < y, xp.maximum(x * y + step / 64, -0.5), x - 1.25) / 1.5
        return x

    kernel, (x, y, out) = ptoc.jit(lambda x, y, out: out.move(steps(ptoc, x, y))), arrays((1000,))
    y[7] = np.nan
    text = llvm.emit(parse(kernel.emit(x, y, out, to="loops")), machine.triple, machine.features)
    assert max(block.count("\n") for block in text.split(":\n")) < 400
    build_native(parse(kernel.emit(x, y, out, to="tensor")), Target("cpu"), "lambda", machine)(x, y, out)
    np.testing.assert_array_equal(out, steps(np, x, y))


@pytest.mark.parametrize(("dtype", "tail"), [(np.uint8, 46), (np.uint8, 44), (np.uint8, 1), (np.int16, 23)])
def test_an_odd_tail_of_narrow_elements(dtype, tail):
    @ptoc.jit
    def kernel(x, y, greater, backwards):
        greater[:], backwards[:, ::-1] = ptoc.maximum(x, y), x + y[:, ::-1]

    whole = np.random.default_rng(0).integers(100, size=(4, 3, 128), dtype=dtype)
    before = whole.copy()
    kernel(*(parts := whole[..., : 64 + tail]))
    x, y, greater, backwards = parts
    assert (greater == np.maximum(x, y)).all() and (backwards == x[:, ::-1] + y).all()
    assert (whole[..., 64 + tail :] == before[..., 64 + tail :]).all()
