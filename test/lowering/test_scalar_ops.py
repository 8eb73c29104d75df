"""Every scalar op of `arith`, in every type, on every target and as emitted C++, against exact arithmetic."""

import pytest
from xdsl.dialects.arith import Arith

import ptoc
from ptoc.embedding import emit, parse
from support.chips import on_both_models
from support.exact_numbers import FLOATS
from support.scalar_ops import INTEGERS, cases_for_chips, kernel_of, mismatches, ops_of


@pytest.mark.parametrize("target", ["cpu", "interp", "sim"])
@pytest.mark.parametrize("type", [*INTEGERS, *FLOATS])
def test_on_the_host(type, target):
    ops = ops_of(type)
    assert mismatches(ptoc.compile(kernel_of(type, ops), target), type, ops) == {}


def test_as_emitted_source():
    """The host model stops at undefined behaviour."""
    cases = cases_for_chips()
    kernels = on_both_models([kernel_of(*case) for case in cases.items()], "a3")
    found = {case[0]: mismatches(kernel, *case) for case, (_, kernel) in zip(cases.items(), kernels, strict=True)}
    assert found == {type: {} for type in cases}


@pytest.mark.parametrize("kind", ["ascendc", "pto-isa"])
def test_a_chip_has_no_f64(kind):
    with pytest.raises(ptoc.PtoError, match=r"<input>:\d+:\d+: error: .*f64"):
        emit(parse(kernel_of("f64", ops_of("f64"))), kind)


def test_no_op_is_left_out():
    text = kernel_of("i32", ops_of("i32")) + kernel_of("f32", ops_of("f32"))
    assert [op.name for op in Arith.operations if f"{op.name} " not in text] == []
