"""Code that calls the package `pypto`: PyPTO's names, and its meaning of the lines where NumPy's differs."""

import numpy as np
import pytest

import ptoc as pypto
from support.kernels import check, integers, refused
from support.targets import TARGETS, Target

INTERP = TARGETS[1]
Rows = pypto.Tensor([pypto.DYNAMIC, ...])


def test_augmented_assignment_gives_one_name_a_new_value():
    def kernel(x, out):
        part = same = x[1:3, :]
        part += 1.0
        out[:] = part * same

    x = integers(4, 3)
    check(INTERP, kernel, (x[1:3] + 1) * x[1:3], x)
    assert (x == integers(4, 3)).all()


def test_augmented_assignment_to_an_argument_is_still_refused():
    def kernel(x, out):
        out += x

    with refused("`+=` on 'out'", at="out +="):
        check(INTERP, kernel, integers(3), integers(3))


def test_only_the_start_of_an_open_slice_counts():
    def kernel(x, out):
        out[1:, 0:] = x

    x = integers(1, 3)
    check(INTERP, kernel, np.vstack([x * 0 + 77, x, x * 0 + 77]), x)


def test_all_of_a_reshape_is_valid_unless_it_says_otherwise():
    def kernel(x, out):
        tile = x[0:4, :]
        assert tile.reshape([8], valid_shape=[6]).valid_shape == [6]
        out[:] = tile.reshape([8]) + 1

    x = integers(3, 2)
    check(INTERP, kernel, np.float32([*x.flat, 0, 0]) + 1, x)


def test_symbolic_integers_divide_as_integers():
    def kernel(x: Rows, n, out):
        out[0], out[1] = (x.shape[0] + 3) / 4 * 4, (n[0] + 3) / 4 * 4
        out[2], out[3] = 1 / x.shape[0], pypto.min(3, 4).max(x.shape[0])
        for i in pypto.loop(2):
            if pypto.cond(~pypto.is_loop_begin(i)):
                out[4 + i] = n[0] / 2.0

    check(INTERP, kernel, np.float32([4, 12, 0.5, 3, 77, 5]), integers(2), np.int32([10]))


def test_an_annotation_with_static_axes_sets_the_least_rank():
    def kernel(x: pypto.Tensor([pypto.STATIC] * 2, format=pypto.TileOpFormat.TILEOP_NZ), absent: pypto.Tensor(), out):
        assert (x.shape, x.format.name, absent.is_empty(), x.is_empty()) == ([2, 3, 4], "TILEOP_NZ", True, False)
        out[:] = x

    x = integers(2, 3, 4)
    check(INTERP, kernel, x, x, np.empty(0, "f"))


def test_npuarch_follows_the_target_and_can_be_set():
    @pypto.jit
    def kernel(out):
        out[:] = int(pypto.platform.npuarch[4:])

    check(INTERP, kernel, np.int32([2201]))
    check(Target("sim", "a5"), kernel, np.int32([3510]))
    with pypto.options():
        pypto.platform.npuarch = "DAV_1001"
        check(INTERP, kernel, np.int32([1001]))
    assert pypto.platform.npuarch == "DAV_2201"


def test_a_foreign_type_can_be_named_but_not_used():
    assert {each: pypto.bytes_of(each) for each in (pypto.DT_DOUBLE, pypto.DT_FP8E4M3)}[pypto.DT_DOUBLE] == 8

    def kernel(x, out):
        out[:] = pypto.cast(x, pypto.DT_HF8)

    with refused("'DT_HF8' is unsupported", at="pypto.cast"):
        check(INTERP, kernel, integers(2), integers(2))


def test_options_that_change_nothing_can_be_read_back():
    key = pypto.PassConfigKey.KEY_DUMP_GRAPH
    with pypto.options():
        pypto.experimental.set_operation_options(combine_axis=True)
        pypto.set_pass_config("strategy", "pass", key, True)
        assert pypto.experimental.get_operation_options() == {"combine_axis": True}
        assert pypto.get_pass_configs("strategy", "pass").dumpGraph
    assert not pypto.get_pass_config("strategy", "pass", key, False)


@pytest.mark.parametrize("name", ["conv", "scaled_mm", "distributed", "uniform", "pypto_impl.Add"])
def test_what_is_missing_is_refused_by_name(name):
    with pytest.raises(pypto.PtoError, match=f"'{name}' is unsupported"):
        eval(f"pypto.{name}")
