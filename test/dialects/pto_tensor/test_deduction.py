"""The result types that the tensor dialect deduces, and what it says of wrong operands."""

import pytest

from ptoc import PtoError
from ptoc.dialects.elements import FUNCTIONS
from ptoc.dialects.parsing import parse
from ptoc.driver import emit

PARAMETERS = "%f: tensor<4x8xf32>, %h: tensor<8xf16>, %i: tensor<?x1xi32>, %m: tensor<4x1xi1>, %k: f32"


def module_with(op):
    return parse(f"func.func @f({PARAMETERS}) {{\n  %r = pto_tensor.{op}\n  return\n}}", "<test>")


@pytest.mark.parametrize(
    ("op", "result"),
    [
        ("exp %i : tensor<?x1xi32>", "tensor<?x1xf32>"),
        ("exp %h : tensor<8xf16>", "tensor<8xf16>"),
        ("div %i, %i : tensor<?x1xi32>", "tensor<?x1xf32>"),
        ("lt %i, %i : tensor<?x1xi32>", "tensor<?x1xi1>"),
        ("where %m, %h, %h : tensor<4x1xi1>, tensor<8xf16>, tensor<8xf16>", "tensor<4x8xf16>"),
        ("cast %f to ui8 FLOOR saturate : tensor<4x8xf32>", "tensor<4x8xui8>"),
        ("bitcast %h to bf16 : tensor<8xf16>", "tensor<8xbf16>"),
        ("reduce add %f axis 1 keepdim : tensor<4x8xf32>", "tensor<4x1xf32>"),
    ],
)
def test_result_types(op, result):
    deduced = next(each for each in module_with(op).walk() if each.results)
    assert str(deduced.results[0].type) == result


@pytest.mark.parametrize(
    ("op", "words"),
    [
        ("exp %f, %f : tensor<4x8xf32>", "exactly 1 operand, but got 2"),
        ("add %f : tensor<4x8xf32>", "exactly 2 operands, but got 1"),
        ("exp %k : f32", "needs a tensor"),
        ("add %f, %h : tensor<4x8xf32>, tensor<8xf16>", "both f32 and f16"),
        ("gcd %f, %f : tensor<4x8xf32>", "does not take f32"),
        ("where %f, %f, %f : tensor<4x8xf32>", "bool condition"),
        ("cast %f : tensor<4x8xf32>", "needs a target type"),
        ("bitcast %f to i16 : tensor<4x8xf32>", "of one width, but got f32 and i16"),
        ("cast %f to f64 : tensor<4x8xf32>", "not an element type"),
        ("cast %f to i8 NEAR : tensor<4x8xf32>", "not a mode of cast"),
        ("exp %i : tensor<?x1xi32> -> tensor<?x1xi32>", "gives tensor<?x1xf32> here"),
        ("reduce add %f axis 2 : tensor<4x8xf32>", "rank 2"),
    ],
)
def test_wrong_operands(op, words):
    with pytest.raises(PtoError) as caught:
        module_with(op)
    assert words in caught.value.message and caught.value.location.line == 2


@pytest.mark.parametrize("function", FUNCTIONS.values(), ids=list(FUNCTIONS))
def test_every_function_prints_and_parses_back(function):
    element = min(function.types, key=str)
    types = [f"tensor<4x{each.ir}>" for each in function.operand_types(element)]
    names = [f"%x{position}" for position in range(function.arity)]
    parameters = ", ".join(map("{}: {}".format, names, types))
    op = f"pto_tensor.{function.name} {', '.join(names)} : {', '.join(types)}"
    module = parse(f"func.func @f({parameters}) {{\n  %r = {op}\n  return\n}}", "<test>")
    assert parse(emit(module.clone(), "tensor"), "<again>").is_structurally_equivalent(module)
