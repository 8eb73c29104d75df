"""`debug_nans` names the first line that makes a NaN or an infinity, and no other."""

import linecache

import ml_dtypes
import numpy as np
import pytest

import ptoc
from support import cube_programs
from support.tile_text import function

on_hosts = pytest.mark.parametrize("target", ["cpu", "interp", "sim"])


def ones(*shape, dtype=np.float32):
    return np.ones(shape, dtype)


def with_element(array, index, value):
    array[index] = value
    return array


def report(kernel, *arguments, target="interp"):
    """The line that is blamed, and all that is said of it."""
    before = [np.copy(each) for each in arguments]
    with pytest.raises(ptoc.PtoError) as caught:
        ptoc.jit(kernel).on(target, debug_nans=True)(*arguments)
    assert all(np.array_equal(a, b, equal_nan=True) for a, b in zip(arguments, before, strict=True))
    error = caught.value
    line = linecache.getline(error.location.file, error.location.line).strip()
    return line, [error.message, *(note.message for note in error.notes)]


@on_hosts
def test_program_order_counts_and_not_the_order_of_tiles(target):
    def kernel(x, y, out):
        a = ptoc.log(x)
        b = ptoc.sqrt(y)
        out[:] = b + a

    x, y = with_element(ones(300, 1000), (299, 998), 0), with_element(ones(300, 1000), (0, 0), -1)
    assert report(kernel, x, y, ones(300, 1000), target=target) == (
        "a = ptoc.log(x)",
        [
            "'log' makes a negative infinity at element [299, 998] of its result, from 0.0",
            "the operand comes from x[299, 998]",
        ],
    )


@on_hosts
def test_an_element_of_a_view_is_named_in_the_callers_tensor(target):
    def kernel(x: ptoc.Tensor([ptoc.DYNAMIC, 8]), y, out: ptoc.Tensor([ptoc.DYNAMIC, 8])):
        for i in ptoc.loop(0, x.shape[0], 4):
            part = ptoc.view(x, [4, 8], [i, 0]) - 1
            ptoc.assemble(part / (y.T[1:2] * part), [i, 0], out)

    x = with_element(ones(10, 8) + 1, (9, 5), 1)
    assert report(kernel, x, ones(8, 3), ones(10, 8), target=target)[1] == [
        "'div' makes a NaN at element [1, 5] of its result, from 0.0 and 0.0",
        "operand 1 comes from x[9, 5]",
        "operand 2 comes from x[9, 5], y[5, 1]",
        "in iteration 2 of this loop, counting from 0",
    ]


@on_hosts
def test_nothing_outside_a_valid_shape_raises_an_alarm(target, capsys):
    @ptoc.jit
    def kernel(x, out):
        for i in ptoc.loop(0, 10, 4):
            part = ptoc.view(x, [4, 8], [i, 0], valid_shape=[ptoc.min(10 - i, 4), 5])
            ptoc.assemble(ptoc.softmax(ptoc.log(part) / part, -1), [i, 0], out)
        ptoc.print("once")

    x, out = with_element(ones(10, 8), np.s_[:, 5:], 0), np.zeros((10, 8), np.float32)
    for _ in range(2):
        kernel.on(target, debug_nans=True)(x, out)
    assert np.allclose(out[:, :5], 0.2)
    assert capsys.readouterr().out == "once\n" * 2
    with pytest.raises(ptoc.PtoError, match=r"x\[7, 2\]"):
        kernel.on(target, debug_nans=True)(with_element(x, (7, 2), -1), out)


def test_sums_products_casts_and_scatters():
    def total(x, out):
        out[:] = ptoc.sum(x[1:], -1)

    def product(x, out):
        out[:] = x @ x.T

    def narrowed(x, out):
        out[:] = ptoc.cast(x.reshape([12]), ptoc.DT_FP16)

    def added(x, rows, out):
        ptoc.index_add_(out, 0, rows, x)

    x = with_element(ones(3, 4), np.s_[2, 1:], 2e38)
    assert report(total, x, ones(2))[1] == [
        "'reduce add' makes an infinity at element [1] of its result, from 4 values between 1.0 and 2e+38",
        "the operand comes from x[2, 0:4]",
    ]
    assert report(product, x, ones(3, 3))[1][1:] == ["operand 1 comes from x[0, 0:4]", "operand 2 comes from x[2, 0:4]"]
    assert report(narrowed, x, ones(12, dtype=np.float16))[1][1] == "the operand comes from x[2, 1]"
    assert "infinity at element [1, 0]" in report(added, ones(3, 4) * 2e38, np.int32([1, 0, 1]), ones(2, 4))[1][0]


def test_what_the_caller_gave_is_passed_on():
    @ptoc.jit
    def kernel(x, out):
        out[:] = ptoc.exp(x) * 2 - ptoc.amax(x, -1, True)

    x = np.array([[1, np.nan], [np.inf, 1], [-np.inf, 2]], ml_dtypes.bfloat16)
    kernel.on("interp", debug_nans=True)(x, out := np.zeros_like(x))
    assert np.isnan(out[:2, 0]).all()


def test_a_nan_from_the_kernels_own_mask_counts():
    def kernel(x, out):
        masked = ptoc.where(x > 0, x, -np.inf)
        out[:] = ptoc.softmax(masked, -1)

    x = with_element(ones(3, 4), np.s_[:, 0], 0)
    ptoc.jit(kernel).on("interp", debug_nans=True)(x, ones(3, 4))
    line, (message, *_) = report(kernel, with_element(x, 1, 0), ones(3, 4))
    assert line == "out[:] = ptoc.softmax(masked, -1)"
    assert message == "'sub' makes a NaN at element [1, 0] of its result, from -inf and -inf"


def test_what_was_printed_before_the_fault_is_shown(capsys):
    def kernel(x):
        ptoc.print("before", x)
        x[:] = 1 / (x - 1)
        ptoc.print("after")

    report(kernel, ones(2), target="cpu")
    assert capsys.readouterr().out == "before [1. 1.]\n"


TILES = function(
    "%x: !pto.ptr<f32>, %out: !pto.ptr<f32>",
    """
    %block = pto.get_block_idx
    %n = arith.index_cast %block : i64 to index
    %at = arith.muli %n, %c16 : index
    %a = pto.alloc_tile : !T<2x8xf32>
    %b = pto.alloc_tile valid_row = %c2 valid_col = %c3 : !T<2x8xf32, valid=?x?>
    load %a, %x at %at
    tabs %a -> %b
    tlog %b -> %b
    store %a, %out at %at
    """,
)


@on_hosts
def test_tile_programs(target):
    kernel, x = ptoc.compile(TILES, target, debug_nans=True), with_element(ones(6, 8), np.s_[:, 3:], 0)
    kernel(x, out := ones(6, 8), blocks=3)
    assert (out == x).all()
    with pytest.raises(ptoc.PtoError) as caught:
        kernel(with_element(x, (5, 1), 0), out, blocks=3)
    assert "pto.tlog ins(" in TILES.splitlines()[caught.value.location.line - 1]
    assert [caught.value.message, *(note.message for note in caught.value.notes)] == [
        "'pto.tlog' makes a negative infinity at element [1, 1] of its tile, from 0.0",
        "the operand comes from x[5, 1]",
        "in block 2",
    ]


def test_a_device_cannot_stop():
    with pytest.raises(ptoc.PtoError, match="npu target has no debug_nans"):
        ptoc.compile(TILES, "npu", debug_nans=True)


def test_a_product_of_tiles():
    program = cube_programs.matmul("f32", 5, 40, 20)
    a, b, out = program.arguments()
    a[3 * 40 + 7] = b[7 * 20 + 11] = 1e30
    with pytest.raises(ptoc.PtoError, match=r"'pto.tmatmul.*' makes an infinity at element \[3, 11\]"):
        ptoc.compile(program.text, "sim", debug_nans=True)(a, b, out)
