"""Division and the square root are correctly rounded at high precision, although the plain ones are not."""

import re

import numpy as np
import pytest

from ptoc.embedding import emit, parse
from support.chips import on_both_archs, on_both_models
from support.tile_text import function

DTYPES = {"f32": np.float32, "f16": np.float16}


def root_and_quotient(element):
    tile, pointer = f"!T<16x128x{element}>", f"!pto.ptr<{element}>"
    body = f"""
      %a = pto.alloc_tile : {tile}
      %b = pto.alloc_tile : {tile}
      load %a, %x
      load %b, %y
      tdiv %a, %b -> %b
      tsqrt %a -> %a
      store %a, %x
      store %b, %y"""
    text = function(f"%x: {pointer}, %y: {pointer}", body)
    return re.sub(r"pto\.t(div|sqrt) .*", r"\g<0> {precisionType = #pto<\1_precision high_precision>}", text)


@on_both_archs
@pytest.mark.parametrize("element", DTYPES)
def test_operands_of_every_size(element, arch):
    dtype, limits = DTYPES[element], np.finfo(DTYPES[element])
    operands = np.random.default_rng(0).integers(0, 256, (2, 2048 * limits.bits // 8), np.uint8).view(dtype)
    edges = [0, -0.0, np.inf, limits.max, limits.max / 3, limits.max / 4, limits.tiny, limits.smallest_subnormal]
    operands[0, : len(edges)] = edges
    with np.errstate(all="ignore"):
        expected = np.sqrt(operands[0]), operands[0] / operands[1]
    for kernel in on_both_models([root_and_quotient(element)], arch)[0]:
        kernel(*(found := operands.copy()))
        np.testing.assert_array_equal(found, expected)
        assert np.signbit(found[0, 1])


def test_quotients_of_f16_that_are_ties_or_nearest_to_one():
    significands = np.arange(1024, 2048)
    a, b = (each.ravel() for each in np.meshgrid(significands, significands))
    nearest = np.argsort(abs(np.ldexp(np.frexp(a / b)[0], 11) % 1 - 0.5))[:1024]
    odd = np.arange(1024) * 2 + 1
    operands = np.float16([[*a[nearest], *np.ldexp(odd % 200 * 3.0, -24)], [*b[nearest], *[6] * 1024]])
    expected = np.float16(operands[0].astype(float) / operands[1])
    for kernel in on_both_models([root_and_quotient("f16")], "a5")[0]:
        kernel(*(found := operands.copy()))
        np.testing.assert_array_equal(found[1], expected)


@pytest.mark.parametrize("element", DTYPES)
def test_pto_isa_calls_the_forms_that_keep_subnormals(element):
    source = emit(parse(root_and_quotient(element)), "pto-isa", "a5")
    calls = re.findall(r"(T\w*(?:DIV|SQRT))<\w+::HIGH_PRECISION>\((\w+)", source)
    assert [name for name, _ in calls] == ["TCOLEXPANDDIV", "TSQRT"][element == "f16" :]  # whose quotient is corrected
    assert all(re.search(rf"TileF32_\w+ {dst}\(", source) for _, dst in calls)
