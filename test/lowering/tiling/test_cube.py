"""On a chip, products run on the cube core, and what surrounds them in its store or on the vector cores."""

import re

import numpy as np
import pytest

import ptoc
from support.chips import ARCHS, on_both_archs
from support.ops.case import IS_EXHAUSTIVE
from support.product_kernels import CASES, F16, Matrix, numbers


def stages_of(text):
    kinds = re.findall(r"func\.func .*", text)
    return "".join("m" if "pto.group_stage" in line else "c" if "kind<cube>" in line else "v" for line in kinds)


@pytest.mark.parametrize(
    ("name", "arch"),
    [(name, arch) for n, name in enumerate(CASES) for arch in (ARCHS if IS_EXHAUSTIVE else [ARCHS[n % 2]])],
)
def test_values_and_stages(name, arch):
    kernel, calls = ptoc.jit(CASES[name].function), CASES[name].calls()
    for call in calls:
        call.check(kernel.on("sim", arch))
    assert stages_of(kernel.emit(*calls[0].arguments, to="tiles", arch=arch)) == CASES[name].stages


@pytest.mark.parametrize("name", ["quantised", "loop_over_depth"])
def test_the_chips_tiles_also_run_on_a_host(name):
    call = CASES[name].calls()[0]
    call.check(ptoc.compile(ptoc.jit(CASES[name].function).emit(*call.arguments, to="tiles"), "interp"))


def test_any_number_of_blocks_and_no_undefined_value():
    call = CASES["loop_over_rows"].calls()[0]
    kernel = ptoc.compile(
        ptoc.jit(CASES["loop_over_rows"].function).emit(*call.arguments, to="tensor"), "sim", strict=True
    )
    for blocks in 1, 5, 100:
        call.check(kernel, blocks=blocks)


def test_the_cube_reads_no_stale_copy_of_what_a_vector_core_wrote():
    case = CASES["chosen_expert"]
    source = ptoc.jit(case.function).emit(*case.calls()[0].arguments, to="ascendc")
    cube = source[source.index("ASCEND_IS_AIC") : source.index("ASCEND_IS_AIV")]
    assert cube.index("CrossCoreWaitFlag") < cube.index("DataCacheCleanAndInvalid") < cube.index(".GetValue(")


def test_a_factor_may_be_the_result():
    @ptoc.jit(target="sim")
    def square(a, b, out):
        out[:] = a @ b

    (a,) = numbers(np.float32, (150, 150))
    want = a @ a
    square(a, a, a)
    np.testing.assert_array_equal(a, want)


@ptoc.jit
def large(a: Matrix, b: Matrix, out: Matrix):
    out[:] = a @ b


@pytest.mark.parametrize(("arch", "rows", "tiles", "least"), [("a3", 128, 3, 0.8), ("a5", 256, 2, 0.95)])
def test_a_core_multiplies_most_of_the_time(arch, rows, tiles, least):
    """A few of the tiles that one core has of a product of 8192 x 8192 x 8192."""
    a, b, out = (np.zeros(shape, F16) for shape in ((rows * tiles, 8192), (8192, 256), (rows * tiles, 256)))
    profile = ptoc.compile(large.emit(a, b, out, to="tensor"), "sim", arch).profile(a, b, out, blocks=1)
    assert profile.bytes_loaded == a.nbytes + tiles * b.nbytes
    assert profile.pipe_cycles["M"] > least * profile.cycles


@on_both_archs
def test_few_rows_read_the_weights_once(arch):
    @ptoc.jit
    def decode(x, weights, out):
        out[:] = x @ weights.T

    x, weights, out = (np.zeros(shape, F16) for shape in ((16, 2048), (4096, 2048), (16, 4096)))
    profile = decode.on("sim", arch).profile(x, weights, out)
    assert profile.bytes_loaded == weights.nbytes + 4096 // 256 * x.nbytes
    assert profile.pipe_cycles["MTE2"] >= 0.9 * profile.cycles
