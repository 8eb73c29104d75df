"""The cube's programs as Ascend C on the host model."""

import re
from functools import cache

import numpy as np
import pytest

from ptoc import PtoError
from ptoc.embedding import emit, parse
from support.chips import ARCHS, on_both_archs, on_both_models, on_host_model, scheduled
from support.cube_programs import CASES, LAYOUTS, Program, Text, matmul, numbers, stored
from support.host_model.runner import ChipFault


def names(arch):
    return [name for name, case in CASES.items() if arch in case.archs]


@cache
def built(arch):
    programs = {name: CASES[name].make() for name in names(arch)}
    kernels = on_host_model([scheduled(program.text, arch) for program in programs.values()], arch)
    return {name: pair for name, *pair in zip(programs, programs.values(), kernels, strict=True)}


@pytest.mark.parametrize(("arch", "name"), [(arch, name) for arch in ARCHS for name in names(arch)])
def test_values(arch, name):
    program, kernel = built(arch)[name]
    kernel(*(arguments := program.arguments()), blocks=program.blocks)
    program.check(arguments)


def check_on_both_models(programs, arch):
    for program, kernels in zip(programs, on_both_models([each.text for each in programs], arch), strict=True):
        for kernel in kernels:
            kernel(*(arguments := program.arguments()))
            program.check(arguments)


@on_both_archs
def test_transposing_an_odd_number_of_boxes(arch):
    """A square is two boxes, so the last of each line of squares spills over."""
    sizes = [("i8", 40, 96, 48), ("f32", 48, 40, 48)]
    check_on_both_models([matmul(*each, a_form="dn", tile=(64, 96, 64)) for each in sizes], arch)


@on_both_archs
def test_a_vector_tile_in_boxes_is_loaded_and_stored(arch):
    t = Text("vector", a="f16", c="f16")
    tile = t.op("tload", [t.window("a", (1, 3, 2, 16, 16), layout="nz")], t.tile("vec", (32, 48), "f16"))
    rows = t.op("tmov", [tile], t.tile("vec", (32, 48), "f16", layout=""))
    again = t.op("tmov", [rows], t.tile("vec", (32, 48), "f16"))
    t.op("tstore", [again], t.window("c", (1, 3, 4, 16, 16), sizes=(1, 3, 2, 16, 16), layout="nz"))
    a, expected = numbers("f16", 3, 32, 16, most=1000), np.zeros((3, 64, 16), np.float16)
    expected[:, :32] = a
    check_on_both_models([Program(str(t), [a], np.zeros_like(expected), expected)], arch)


@on_both_archs
def test_unit_flags_are_passed_on(arch):
    program = stored("f16", "f32")
    text = re.sub(r"(pto.tmatmul .*)", r"\1 {accPhase = #pto<acc_phase final>}", program.text)
    text = re.sub(r"(pto.tstore .*)", r"\1 {stPhase = #pto<st_phase final>}", text)
    assert "unitFlag = 3" in emit(parse(text), "ascendc", arch)
    assert "TSTORE<STPhase::Final>" in emit(parse(text), "pto-isa", arch)
    check_on_both_models([program._replace(text=text)], arch)


def narrow_bytes(t):
    t.op("textract", [t.loaded("bytes", (32, 32)), 0, 0], t.tile("right", (32, 16), "i8"))


def short_bias(t):
    t.op("tmov", [t.loaded("halves", (1, 16), "")], t.tile("bias", (1, 16), "f32"))


def bias_of_bf16(t):
    t.op("tmov", [t.loaded("brains", (1, 32), "")], t.tile("bias", (1, 32), "f32"))


def ragged_insert(t):
    sums = t.value("pto.alloc_tile", f"!pto.tile_buf<acc, 16x32xf32, valid=16x20, {LAYOUTS['acc']}>")
    t.op("tinsert", [sums, 0, 0], t.tile("mat", (16, 64), "f16"))


@pytest.mark.parametrize("kind", ["ascendc", "pto-isa"])
@pytest.mark.parametrize(
    ("write", "message"),
    [
        (narrow_bytes, "textract cannot be emitted: it transposes squares of 32x32"),
        (short_bias, "tmov cannot be emitted: a bias of f16 needs a multiple of 32 columns"),
        (bias_of_bf16, "tmov cannot be emitted: a2/a3 cannot take a bias of bf16"),
        (ragged_insert, "tinsert cannot be emitted: .*whole boxes"),
    ],
)
def test_what_a_chip_would_get_wrong_is_refused_at_the_op(write, message, kind):
    write(t := Text(bytes="i8", halves="f16", brains="bf16"))
    emit(parse(str(t)), kind, "a3")  # nothing reads the result yet, so the move is left out
    factors = [
        t.op("tmov", [t.tile("mat", (16, 16), "f16")], t.tile(each, (16, 16), "f16")) for each in ("left", "right")
    ]
    t.op("tmatmul.bias", [*factors, t.tile("bias", (1, 16), "f32")], t.tile("acc", (16, 16), "f32"))
    with pytest.raises(PtoError, match=rf":\d+:\d+: error: pto.{message}"):
        emit(parse(str(t)), kind, "a3")


def test_a_width_that_only_a_run_can_refuse_stops_the_kernel():
    t = Text(a="f32", sizes="i32", c="f32")
    width = t.value(
        f"arith.index_cast {t.value('pto.load_scalar %sizes[%c0]', '!pto.ptr<i32> -> i32')}", "i32 to index"
    )
    tile = t.op("tload", [t.window("a", (4, 16), sizes=(4, width))], t.tile("mat", (4, 16), "f32", (4, width), ""))
    t.op("tstore", [tile], t.window("c", (4, 16), sizes=(4, width)))
    (kernel,) = on_host_model([scheduled(str(t), "a3")], "a3")
    a, c = np.arange(64, dtype=np.float32), np.zeros(64, np.float32)
    kernel(a, np.int32([8]), c)
    np.testing.assert_array_equal(c, np.where(a % 16 < 8, a, 0))
    with pytest.raises(ChipFault, match="stopped itself"):
        kernel(a, np.int32([5]), c)
