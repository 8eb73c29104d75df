"""What a compiled kernel accepts as arguments, and what it says of the rest."""

import ml_dtypes
import numpy as np
import pytest
import torch

import ptoc
from ptoc.driver.binding import ArgumentError
from ptoc.embedding import lower, parse
from support.tile_text import compiled, function, on_cpu_and_interp

SIGNATURE = r"the kernel is k\(x: f32\*, y: f32\*, k: f32, n: i8\)"
SCALE = function(
    "%x: !pto.ptr<f32>, %y: !pto.ptr<f32>, %k: f32, %n: i8",
    """%t = pto.alloc_tile : !T<1x8xf32>
    scf.for %i = %c0 to %c32 step %c8 {
      load %t, %x at %i
      tmuls %t, %k -> %t
      tadds %t, %n -> %t
      store %t, %y at %i
    }""",
)


def numbers(size=32):
    return np.arange(size, dtype=np.float32)


def read_only(array):
    array.flags.writeable = False
    return array


def misaligned(array):
    copy = np.zeros(array.nbytes + 1, np.uint8)[1:].view(array.dtype)
    copy[:] = array
    return copy


LAYOUTS = {
    "matrix": lambda: numbers().reshape(4, 8),
    "fortran": lambda: np.asfortranarray(numbers().reshape(4, 8)),
    "strided": lambda: numbers().repeat(2)[::2],
    "reversed": lambda: numbers()[::-1].copy()[::-1],
    "byte-swapped": lambda: numbers().astype(numbers().dtype.newbyteorder()),
    "misaligned": lambda: misaligned(numbers()),
    "torch": lambda: torch.arange(32.0),
    "torch, transposed": lambda: torch.arange(32.0).reshape(4, 8).T.contiguous().T,
}


@on_cpu_and_interp
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_pointer_takes_its_elements_in_row_major_order(target, layout):
    for factor in 2, 2, 3:
        x, y = LAYOUTS[layout](), LAYOUTS[layout]()
        compiled(SCALE, target)(x, y, factor, 1)
        assert y.reshape(-1).tolist() == (numbers() * factor + 1).tolist()
        assert x.reshape(-1).tolist() == numbers().tolist()


@on_cpu_and_interp
@pytest.mark.parametrize("shift", [0, 3, 8, 32])
def test_overlapping_arguments_are_read_before_they_are_written(target, shift):
    compiled(SCALE, target)(numbers(), numbers(), 2.0, 0)
    memory = numbers(64)
    compiled(SCALE, target)(memory[:32], memory[shift:][:32], 2.0, 0)
    np.testing.assert_array_equal(memory[shift:][:32], numbers() * 2)


@on_cpu_and_interp
def test_scalars_come_in_many_forms(target):
    y = numbers()
    for k, n in (np.float16(2), np.int64(-1)), (np.array(2.0), 255), (torch.tensor(2), torch.tensor(-1)):
        compiled(SCALE, target)(read_only(numbers()), y, k, n)
        np.testing.assert_array_equal(y, numbers() * 2 - 1)


@pytest.mark.parametrize(
    ("position", "value", "message"),
    [
        (0, [1.0] * 32, "'x' must be a NumPy array or a torch tensor, found list"),
        (0, np.zeros(32), "'x' has elements of float64"),
        (0, np.zeros(32, ml_dtypes.bfloat16), "'x' must have elements of f32, found bf16"),
        (0, np.ma.array(numbers()), "'x' is a masked array"),
        (0, torch.ones(32, device="meta"), "'x' is on the device 'meta'"),
        (1, read_only(numbers()), "'y' is read-only"),
        (1, torch.ones(1).expand(32), "'y' is written, but several of its elements share one address"),
        (2, "2", "'k' must be a number, found str"),
        (2, numbers(), "'k' must be a number, found an array"),
        (3, 1.5, "'n' must be an integer, found 1.5"),
        (3, 256, "'n' is 256, which does not fit in i8"),
    ],
)
def test_a_wrong_argument_is_named_beside_the_signature(position, value, message):
    arguments = [numbers(), numbers(), 2.0, 0]
    compiled(SCALE, "cpu")(*arguments)
    arguments[position] = value
    with pytest.raises(ArgumentError, match=f"{message}.*{SIGNATURE}"):
        compiled(SCALE, "cpu")(*arguments)


def test_wrong_counts_and_keywords():
    kernel, arguments = compiled(SCALE, "cpu"), (numbers(), numbers(), 2.0, 0)
    with pytest.raises(ArgumentError, match=f"expected 4 arguments, found 3; {SIGNATURE}"):
        kernel(*arguments[:3])
    with pytest.raises(ArgumentError, match="unknown keyword 'block'"):
        kernel(*arguments, block=1)
    for blocks in 0, 65536, 2.0:
        with pytest.raises(ArgumentError, match="blocks must be an integer from 1 to 65535"):
            kernel(*arguments, blocks=blocks)


def test_two_outputs_may_not_overlap():
    body = "%t = pto.alloc_tile : !T<1x8xf32>\nload %t, %x\nstore %t, %x\nstore %t, %y"
    kernel, x = ptoc.compile(function("%x: !pto.ptr<f32>, %y: !pto.ptr<f32>", body), "interp"), numbers()
    with pytest.raises(ArgumentError, match="'x' and 'y' overlap, and the kernel writes to both"):
        kernel(x, x[4:])


THERE_AND_BACK = function(
    "%x: !pto.ptr<f32>, %y: !pto.ptr<f32>",
    """
    %a = pto.alloc_tile : !T<1x8xf32>
    %b = pto.alloc_tile : !T<1x8xf32>
    load %a, %x
    tadd %a, %a -> %a
    store %a, %y
    load %b, %x
    store %b, %y at %c8""",
)


@pytest.mark.parametrize("target", ["cpu", "interp", "sim", "npu"])
def test_one_array_for_two_pointers_is_one_buffer(request, target):
    if target == "npu":
        request.getfixturevalue("npu")
    kernel = ptoc.compile(THERE_AND_BACK, target)
    for _ in range(2):  # cpu repeats a call without Python
        kernel(x := np.ones(16, np.float32), y := np.zeros(16, np.float32))
        assert y.tolist() == [2] * 8 + [1] * 8
        kernel(x, x)
        assert x.tolist() == [2] * 16
    # Under any other overlap, it reads what the array held at the call.
    kernel((x := np.ones(16, np.float32))[:8], x)
    assert x.tolist() == [2] * 8 + [1] * 8


def test_scheduled_ir_takes_one_array_as_one_buffer_and_keeps_its_flags():
    scheduled = lower(parse(THERE_AND_BACK), "scheduled")
    ptoc.compile(scheduled, "cpu")(x := np.ones(16, np.float32), x)
    assert x.tolist() == [2] * 16
    with pytest.raises(ptoc.HazardError, match="not ordered after the write"):
        ptoc.compile(scheduled, "sim")(x, x)


def test_a_repeated_call_is_not_checked_in_python_again(monkeypatch):
    kernel, y, checked = ptoc.compile(SCALE), numbers(), []
    kernel(numbers(), y, 2.0, 0)
    run = kernel.run
    monkeypatch.setattr(kernel, "run", lambda *arguments: checked.append(arguments[0][2]) or run(*arguments))
    for factor in 2.0, 3, -0.0, 4, 3, 2.0:  # an int needs converting, so each is checked once
        kernel(numbers() + 1, y, factor, 0)
        np.testing.assert_array_equal(y, (numbers() + 1) * factor)
    assert checked == [3, 4]


def test_new_scalars_need_no_python_and_are_still_checked(monkeypatch):
    kernel, x, y = compiled(SCALE, "cpu"), numbers(), numbers()
    kernel(x, y, 2.0, 1)
    with monkeypatch.context() as patch:
        patch.setattr(type(kernel), "run", None)
        for k, n in (0.1, -128), (-0.0, 127), (1e30, 0), (np.inf, 5):
            kernel(x + 1, y, k, n)
            np.testing.assert_array_equal(y, (x + 1) * np.float32(k) + n)
    for k, n, meant in (3, 1, 1), (np.float32(0.5), np.int8(-2), -2), (2.0, True, 1), (2.0, 255, -1), (2.0, 254, -2):
        kernel(x, y, k, n)
        np.testing.assert_array_equal(y, x * k + meant)
    for k, n in (2.0, 256), (2.0, -129), (2.0, (1 << 64) + 1), (2.0, 1.0), ("2", 1), (None, 1):
        with pytest.raises(ArgumentError):
            kernel(x, y, k, n)


@on_cpu_and_interp
def test_printed_loops_refuse_one_array_twice(target):
    """The load of each step would have to see the store of the step before."""
    text = function(
        "%x: !pto.ptr<f32>, %y: !pto.ptr<f32>",
        """%t = pto.alloc_tile : !T<1x8xf32>
        scf.for %i = %c8 to %c32 step %c8 {
          %before = arith.subi %i, %c8 : index
          load %t, %x at %before
          store %t, %y at %i
        }""",
    )
    x, loops = numbers(), ptoc.compile(str(lower(parse(text), "loops")), target)
    loops(x, numbers())
    with pytest.raises(ArgumentError, match="'y' and 'x' are one array"):
        loops(x, x)
    compiled(text, target)(x, x)
    assert x.tolist() == list(range(8)) * 4
