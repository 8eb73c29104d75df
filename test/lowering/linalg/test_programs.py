"""Functions as other compilers write them give the values of their formulas."""

import pytest

import ptoc
from ptoc.embedding import emit, lower, parse, to_text
from support.foreign import CASES
from support.foreign.contractions import MATRIX_PRODUCTS
from support.ops.case import IS_EXHAUSTIVE

TARGETS = [("interp",), ("cpu",), ("sim", "a3"), ("interp",), ("sim", "a5")]
RUNS = [
    pytest.param(name, target, id=f"{name} on {':'.join(target)}")
    for turn, name in enumerate(CASES)
    for target in (dict.fromkeys(TARGETS) if IS_EXHAUSTIVE else [TARGETS[turn % len(TARGETS)]])
]


@pytest.mark.parametrize(("name", "target"), RUNS)
def test_values(name, target):
    """By way of text, at both levels."""
    case = CASES[name]
    text = to_text(lower(parse(to_text(parse(case.text))), "tensor"))
    case.compare(case.results_of(ptoc.compile(text, *target)), case.expected())


@pytest.mark.parametrize("name", MATRIX_PRODUCTS)
def test_a_contraction_is_a_matmul_of_the_narrow_operands(name):
    case = MATRIX_PRODUCTS[name]
    (matmul,) = (op for op in lower(parse(case.text), "tensor").walk() if op.name == "pto_tensor.matmul")
    assert matmul.lhs.type.element_type.bitwidth == 8 * case.inputs[0].itemsize


@pytest.mark.parametrize("name", [name for name in CASES if "argm" in name or "masked sum" in name])
def test_a_known_reduction_does_not_go_step_by_step(name):
    assert "scf.for" not in to_text(lower(parse(CASES[name].text), "tensor"))


def test_what_torch_mlir_adds_for_dynamic_sizes_costs_nothing():
    text = to_text(lower(parse(CASES["slices: a dynamic broadcast"].text), "tensor"))
    assert "gather" not in text
    assert "assert" not in text


def test_a_table_survives_as_text_and_repeated_calls():
    case = CASES["slices: a table"]
    kernel = ptoc.compile(to_text(lower(parse(case.text), "tiles")))
    (x,), (out,) = case.inputs, case.results_of(kernel)
    for _ in range(3):
        kernel(x, out)
        case.compare([out], case.expected())


@pytest.mark.parametrize("kind", ["ascendc", "pto-isa"])
def test_source_holds_its_tables(kind):
    source = emit(parse(CASES["buffers: a constant global"].text), kind)
    assert "has to hold the 12 bytes of constant0_f" in source
    assert "constant0_f[12] = {\n    0x04, 0x00, 0x00, 0x00, 0xfb, 0xff, 0xff, 0xff, 0x06," in source


def test_loops_over_elements_become_source():
    assert "launch_f" in emit(parse(CASES["buffers: loops over elements"].text), "ascendc")
