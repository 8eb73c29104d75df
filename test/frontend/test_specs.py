"""`emit` and `export` without arrays."""

import numpy as np
import pytest

import ptoc
from ptoc import DT_FP16, DT_FP32, DYNAMIC, PtoError, Tensor

ROWS, ANY = Tensor([DYNAMIC, 8], DT_FP32), Tensor([DYNAMIC, DYNAMIC], DT_FP32)


def ramp(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape) % 7


def compiled(function, *specs, **keywords):
    return ptoc.compile(ptoc.jit(function).emit(*specs, to="tensor", **keywords), "interp")


def double(x, out):
    out[:] = x * 2


def test_a_spec_gives_the_source_that_an_array_does():
    kernel, x = ptoc.jit(double), np.zeros((4, 128), np.float16)
    spec = Tensor([4, 128], DT_FP16)
    assert kernel.emit(spec, spec) == kernel.emit(x, out=spec) == kernel.emit(x, x.copy())


def test_annotations_stand_for_arguments_that_are_left_out():
    def scale(x: ROWS, out: ROWS, factor, shift=1.0):
        out[:] = x * factor + shift

    kernel = compiled(scale, factor=3)
    for rows in (0, 1, 5):
        kernel(x := ramp(rows, 8), out := np.empty((rows, 8), np.float32))
        assert (out == x * 3 + 1).all()
    with pytest.raises(PtoError, match="must have size 5"):
        kernel(ramp(5, 8), ramp(6, 8))


def test_specs_can_be_in_lists_and_take_what_they_lack_from_annotations():
    def total(parts, out: Tensor([DYNAMIC, 8], DT_FP32)):
        out[:] = parts[0] + parts[1]

    compiled(total, [ROWS, ROWS], Tensor([DYNAMIC, DYNAMIC]))(x := ramp(3, 8), x + 1, out := ramp(3, 8))
    assert (out == 2 * x + 1).all()


def stack(x: ROWS, y: ROWS, out: ROWS):
    out[:] = ptoc.concat([x, y, x], 0)


def product(x: ANY, y: Tensor([8, 4], DT_FP32), out: ANY):
    out[:] = x @ y


def pairs(x: ROWS, y: ROWS, out: Tensor([DYNAMIC, 16], DT_FP32)):
    out[:] = ptoc.reshape(x + y, [x.shape[0] // 2, 16])


def flatten(x: ANY, y: ANY, out: Tensor([DYNAMIC], DT_FP32)):
    out[:] = ptoc.reshape(x - y, [x.shape[0] * x.shape[1]])


@pytest.mark.parametrize(
    ("function", "shapes", "expected"),
    [
        (stack, [(3, 8), (2, 8)], lambda x, y: np.concatenate([x, y, x])),
        (product, [(3, 8), (8, 4)], np.matmul),
        (pairs, [(6, 8), (6, 8)], lambda x, y: (x + y).reshape(3, 16)),
        (flatten, [(3, 5), (3, 5)], lambda x, y: (x - y).ravel()),
    ],
)
def test_dynamic_sizes_need_not_be_equal(function, shapes, expected):
    x, y = ramp(*shapes[0]), ramp(*shapes[1]) + 1
    compiled(function)(x, y, out := np.zeros_like(expected(x, y)))
    assert (out == expected(x, y)).all()


def test_tiles_of_a_dynamic_size_may_be_ragged_or_whole():
    def tiled(x: ROWS, out: ROWS):
        for i in ptoc.loop((x.shape[0] + 3) // 4):
            out[i * 4 : i * 4 + 4] = x[i * 4 : i * 4 + 4] + 1

    kernel = compiled(tiled)
    for rows in (3, 8, 9):
        kernel(x := ramp(rows, 8), out := ramp(rows, 8))
        assert (out == x + 1).all()


def test_a_loop_over_a_dynamic_size_may_index_a_static_axis():
    def shifted(x: ROWS, shifts: Tensor([5, 8], DT_FP32), out: ROWS):
        for i in ptoc.loop(x.shape[0]):
            out[i] = x[i] + shifts[i]

    kernel = compiled(shifted)
    kernel(x := ramp(3, 8), ramp(5, 8), out := ramp(3, 8))
    assert (out == 2 * x).all()
    with pytest.raises(PtoError):
        kernel(ramp(6, 8), ramp(5, 8), ramp(6, 8))


def test_axes_that_share_a_name_must_be_equal():
    named = Tensor([ptoc.SymbolicScalar("n"), 8], DT_FP32)
    with pytest.raises(PtoError, match="must have size 2"):
        compiled(double, named, named)(ramp(2, 8), ramp(3, 8))


def test_the_size_that_was_traced_with_never_reaches_the_kernel():
    def mean(x: ROWS, out: Tensor([1, 8], DT_FP32)):
        out[:] = ptoc.sum(x, 0, True) / len(range(x.shape[0]))

    with pytest.raises(PtoError, match="make that axis static"):
        compiled(mean)


def test_a_fault_says_which_sizes_were_tried():
    def wrong(x: ROWS, out: Tensor([DYNAMIC, 9], DT_FP32)):
        out[:] = x

    with pytest.raises(PtoError, match=r"(?s)test_specs.py.*traced with x.shape\[0\] = \d+"):
        compiled(wrong)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (Tensor([4, 8]), "lacks an element type"),
        (Tensor([], DT_FP32), "lacks a size or DYNAMIC for each axis"),
        (Tensor([4, ...], DT_FP32), "lacks a size"),
        (Tensor([ptoc.STATIC], DT_FP32), "lacks a size"),
        (Tensor([-2], DT_FP32), "lacks a size"),
        (Tensor([1 << 40] * 2, DT_FP32), "larger than any array"),
        (Tensor([1] * 9, DT_FP32), "at most 8"),
    ],
)
def test_a_spec_has_to_say_enough(spec, message):
    with pytest.raises(PtoError, match=message):
        ptoc.jit(double).emit(spec, ROWS)


def test_without_arguments_the_annotations_have_to_say_enough():
    def vague(x: Tensor([], DT_FP32), out: ROWS):
        out[:] = x

    with pytest.raises(PtoError, match="no Tensor annotation on 'x'"):
        ptoc.jit(double).emit()
    with pytest.raises(PtoError, match=r"the annotation Tensor\(\[\], DT_FP32\) of 'x' lacks a size"):
        ptoc.jit(vague).emit()


def test_export_takes_a_name_and_an_arch(tmp_path):
    written = ptoc.jit(double).export(tmp_path / "a/b", ROWS, ROWS, arch="a5", name="twice")
    assert sorted(path.name for path in written) == ["CMakeLists.txt", "twice.asc", "twice.h", "twice_torch.cpp"]
    assert sorted(written) == sorted((tmp_path / "a/b").iterdir())
    assert "dav-3510" in (tmp_path / "a/b/CMakeLists.txt").read_text()
    with pytest.raises(PtoError, match="takes a folder first"):
        ptoc.jit(double).export(ROWS, ROWS)


def test_kernels_whose_names_differ_outside_ascii_stay_apart(tmp_path):
    for name in ("加", "乘"):
        kernel = lambda x, out: double(x, out)  # noqa: E731
        kernel.__name__ = name
        ptoc.jit(kernel).export(tmp_path, ROWS, ROWS)
    assert len(list(tmp_path.glob("*.h"))) == 2
