"""Where a chip takes a shorter formula or a plain instruction, and where it must not."""

import re

import ml_dtypes
import numpy as np
import pytest

import ptoc
from ptoc.dialects.parsing import parse
from ptoc.lowering.pipelines import emit
from support import half_kernels
from support.chips import on_both_archs
from support.cube_programs import Text

INTRINSIC = ptoc.PrecisionType.INTRINSIC


@pytest.mark.parametrize("function", half_kernels.SCALES)
@pytest.mark.parametrize(("dtype", "arch"), [*zip(half_kernels.HALVES, ("a3", "a5"), strict=True)])
def test_every_half_is_within_one_ulp(function, dtype, arch):
    x, out = half_kernels.arguments_of(dtype)
    ptoc.jit(function).on("sim", arch)(x, out)
    half_kernels.assert_within_one_ulp(x, out, half_kernels.SCALES[function])


def source_of(formula, dtype=np.float32, to="ascendc", arch="a5", result=None):
    def kernel(x, y, out):
        out[:] = formula(x, y)

    x = np.ones((8, 512), dtype)
    return ptoc.jit(kernel).emit(x, x.copy(), x.astype(result or dtype), to=to, arch=arch)


@pytest.mark.parametrize(
    ("formula", "is_shortened"),
    [
        (lambda x, y: ptoc.gelu(x), True),
        (lambda x, y: ptoc.gelu(x) * y / 3, True),
        (lambda x, y: ptoc.gelu(x) - y, False),
        (lambda x, y: ptoc.where(ptoc.gelu(x) > y, x, y), False),
        (lambda x, y: ptoc.sum(ptoc.gelu(x), 1, keepdim=True) * y, False),
        (lambda x, y: (g := ptoc.gelu(x)) * g * g * g, False),
    ],
)
def test_a_bf16_formula_is_shortened_only_if_nothing_magnifies_its_error(formula, is_shortened):
    assert ("pto.rounded_to" in source_of(formula, ml_dtypes.bfloat16, "tiles")) == is_shortened


@on_both_archs
def test_an_f32_gelu_takes_a_third_of_the_calls_if_it_is_cast_to_f16(arch):
    whole = source_of(lambda x, y: ptoc.gelu(x), to="scheduled", arch=arch)
    half = source_of(lambda x, y: ptoc.cast(ptoc.gelu(x), ptoc.DT_FP16), to="scheduled", arch=arch, result=np.float16)
    assert half.count(" outs(") <= 22 < 55 < whole.count(" outs(")


def divisions(source):
    """The mode of each, or "" for a plain one."""
    return {"precise" * (bracket == "<") for bracket in re.findall(r"\b(?:Div|T\w*DIV)([<(])", source)}


@pytest.mark.parametrize("to", ["ascendc", "pto-isa"])
@pytest.mark.parametrize(
    ("formula", "mode"),
    [
        (lambda x, y: x / y, "precise"),
        (lambda x, y: ptoc.reciprocal(x), "precise"),
        (lambda x, y: ptoc.div(x, y, ptoc.PrecisionType.HIGH_PRECISION), "precise"),
        (lambda x, y: ptoc.div(x, y, INTRINSIC) + ptoc.div(x, 3, INTRINSIC) + ptoc.reciprocal(x, INTRINSIC), ""),
        (lambda x, y: ptoc.softmax(ptoc.rms_norm(ptoc.tanh(ptoc.silu(x))), -1), ""),
    ],
)
def test_a5_divides_plainly_except_for_a_users_own_division(formula, mode, to):
    assert divisions(source_of(formula, to=to)) == {mode}


def test_only_an_intrinsic_quotient_is_flushed():
    @ptoc.jit
    def both(x, y, own, plain):
        own[:], plain[:] = x / y, ptoc.div(x, y, INTRINSIC)

    x, y, own, plain = np.full((4, 64), 4, np.float32)
    x[:2] = 2.0**-126, -(2.0**-130)
    both.on("sim", "a5")(x, y, own, plain)
    np.testing.assert_array_equal(own, x / y)
    assert plain.tobytes() == np.float32([0, -0.0, *[1] * 62]).tobytes()


@pytest.mark.parametrize(
    ("attributes", "mode"), [("", ""), ("{precisionType = #pto<div_precision high_precision>}", "precise")]
)
def test_a_tile_program_gets_what_it_asks_for(attributes, mode):
    text = Text("vector", x="f32")
    tile = text.tile("vec", (8, 64), "f32", layout="")
    text.op("tdiv", [tile, tile], tile, attributes)
    assert divisions(emit(parse(str(text)), "ascendc", "a5")) == {mode}
