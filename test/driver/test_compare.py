"""`compare` allows what the documented accuracy does, and names the first line that goes beyond it."""

import linecache
import re
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import ptoc
from ptoc.dialects.elements import FUNCTIONS
from ptoc.driver.debugging.tolerance import is_approximate
from support.ops.case import IS_EXHAUSTIVE
from support.tile_text import flag, function

PLAIN = ptoc.PrecisionType.INTRINSIC


def normal(*shape, dtype=np.float32):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


def line_of(comparison):
    return linecache.getline(comparison.location.file, comparison.location.line).strip()


def test_the_approximate_functions_are_those_of_the_manual():
    table = re.findall(r"^\| `(\w+)` \| \d", (Path(__file__).parents[2] / "docs" / "accuracy.md").read_text(), re.M)
    assert {name for name, each in FUNCTIONS.items() if is_approximate(each)} == set(table)


@pytest.mark.parametrize("dtype", [np.float32, *[np.float16] * IS_EXHAUSTIVE, ml_dtypes.bfloat16])
def test_errors_that_a_kernel_magnifies_are_allowed(dtype, capsys):
    @ptoc.jit
    def kernel(x, w, cancelled, rounded, product):
        cancelled[:] = ptoc.sinh(x) - (ptoc.exp(x) - ptoc.exp(-x)) * 0.5
        rounded[:] = ptoc.cast(ptoc.cast(ptoc.tanh(x), ptoc.DT_FP32) * 3e6, ptoc.DT_INT32)
        product[:] = ptoc.softmax(x, -1) @ w
        ptoc.print(x)

    outputs = np.zeros((40, 300), dtype), np.zeros((40, 300), np.int32), np.zeros((40, 20), dtype)
    result = kernel.compare(normal(40, 300, dtype=dtype), normal(300, 20, dtype=dtype), *outputs, targets="cpu,sim:a5")
    assert result.agrees
    assert str(result) == "cpu and sim:a5 agree within the documented accuracy"
    assert not any(output.any() for output in outputs)
    assert capsys.readouterr().out == ""


def test_one_array_that_is_passed_twice_has_one_copy():
    @ptoc.jit
    def kernel(x, out):
        out[:] = x + 1
        out[:] = x * 2

    x = normal(5, 7)[:, ::2]
    assert str(kernel.compare(x, x, targets=["cpu", "interp", "sim"])) == "cpu, interp and sim agree exactly"
    assert (x == normal(5, 7)[:, ::2]).all()


def test_the_first_line_is_named_with_its_worst_element():
    @ptoc.jit
    def kernel(x, out):
        for i in ptoc.loop(0, 12, 4):
            weights = ptoc.tanh(x[i : i + 4]) + x[i : i + 4] * 100
            tiny = ptoc.exp(weights, precision_type=PLAIN)
            out[i : i + 4] = tiny * 1e38

    x = normal(12, 8) / 10
    x[9, 1], x[10, 6] = -0.94, -0.9
    result = kernel.compare(x, np.zeros_like(x), targets=["cpu", "sim:a3", "sim:a5"])
    assert not result.agrees
    assert line_of(result) == "tiny = ptoc.exp(weights, precision_type=PLAIN)"
    for part in (
        "differ in 2 of the 96 elements of 'out'\nthe worst is out[10, 6]: cpu gives 0.04",
        "'exp' is the first op that differs at element [2, 6]",
        "sim:a5 gives 0.0,",
        "comes from x[10, 6]",
        "in iteration 2",
        "flushes subnormal",
    ):
        assert part in str(result)


def test_code_that_depends_on_the_chip():
    @ptoc.jit
    def kernel(x, out):
        y = x + 1
        out[:] = y * 2 if ptoc.platform.npuarch == "DAV_3510" else y - 2

    result = kernel.compare(normal(4), normal(4), targets=["sim:a3", "sim:a5"])
    assert "run different code" in str(result)
    assert line_of(result).startswith("out[:] = ")


def tile_program(between):
    return function(
        "%x: !pto.ptr<f32>, %out: !pto.ptr<f32>, %k: f32",
        f"""
        %a = pto.alloc_tile : !T<4x8xf32>
        %b = pto.alloc_tile : !T<4x8xf32>
        %block = pto.get_block_idx
        %n = arith.index_cast %block : i64 to index
        %at = arith.muli %n, %c32 : index
        load %a, %x at %at
        {between}
        texp %a -> %b
        pto.barrier <PIPE_V>
        tmuls %b, %k -> %b
        {flag("V", "MTE3")}
        store %b, %out at %at
        """,
    )


def test_tile_programs():
    text, x = tile_program(flag("MTE2", "V")), normal(8, 8)
    kernel, x[6, 3] = ptoc.compile(text), -90
    assert kernel.compare(x, np.zeros_like(x), 1.0, targets=["cpu", "sim:a5"], blocks=2).agrees
    result = kernel.compare(x, np.zeros_like(x), 1e38, targets=["cpu", "sim:a5"], blocks=2)
    assert all(part in str(result) for part in ("'pto.texp'", "pto.texp ins(", "[2, 3]", "x[6, 3]", "in block 1"))


def test_ir_that_tiling_wrote():
    @ptoc.jit
    def kernel(x, out):
        out[:] = ptoc.exp(x, precision_type=PLAIN) * 1e38

    x = np.float32([-1, -90])
    result = ptoc.compile(kernel.emit(x, +x, to="tiles", arch="a5")).compare(x, +x)
    assert "'pto.texp' is the first op that differs at element [0, 1]" in str(result)


def test_a_fault_on_one_target_is_a_difference():
    result = ptoc.compile(tile_program("")).compare(normal(4, 8), normal(4, 8), 1.0)
    assert not result.agrees
    assert str(result).startswith("sim stops at a fault, and cpu runs to the end\n")
    assert isinstance(result.difference, ptoc.HazardError)


def test_a_device_with_a_faulty_instruction(npu, monkeypatch):
    @ptoc.jit
    def on_a_faulty_device(x, out):
        for i in ptoc.loop(2):
            shifted = ptoc.exp(x[i]) - 1
            size = ptoc.abs(shifted)
            out[i] = ptoc.sum(size, -1)

    monkeypatch.setenv("STAND_IN_PREFIX", '#include "kernel_operator.h"\n#define Abs Relu\n')
    x = np.abs(normal(2, 3, 8))
    assert on_a_faulty_device.compare(x, normal(2, 3), targets=["cpu", "npu"]).agrees
    x[1, 2, 5] = -1
    result = on_a_faulty_device.compare(x, normal(2, 3), targets=["cpu", "npu"])
    assert line_of(result) == "size = ptoc.abs(shifted)"
    assert all(part in str(result) for part in ("out[1, 2]", "npu gives 0.0,", "x[1, 2, 5]"))


@pytest.mark.parametrize(
    ("targets", "message"), [(["cpu"], "at least two"), (["cpu", "gpu"], "unknown target"), ("cpu,sim:a7", "a7")]
)
def test_wrong_targets(targets, message):
    with pytest.raises(ptoc.PtoError, match=message):
        ptoc.compile(tile_program("")).compare(normal(4, 8), normal(4, 8), 1.0, targets=targets)
