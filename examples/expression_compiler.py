"""A little compiler with ptoc as its back end: from a formula over arrays to a native kernel, or to Ascend C.

python examples/expression_compiler.py "tanh(x) * y + 0.5"
"""

import ast
import sys

import numpy as np
from xdsl.dialects import arith, func, math, tensor
from xdsl.dialects.builtin import DYNAMIC_INDEX, FloatAttr, IndexType, ModuleOp, TensorType, f32
from xdsl.ir import Block, Region

import ptoc
from ptoc.embedding import emit

VECTOR = TensorType(f32, [DYNAMIC_INDEX])
OPERATORS = {ast.Add: arith.AddfOp, ast.Sub: arith.SubfOp, ast.Mult: arith.MulfOp, ast.Div: arith.DivfOp}
FUNCTIONS = {"exp": math.ExpOp, "log": math.LogOp, "sqrt": math.SqrtOp, "tanh": math.TanhOp, "abs": math.AbsFOp}


def variables(formula):
    names = {node.id for node in ast.walk(ast.parse(formula, mode="eval")) if isinstance(node, ast.Name)}
    return sorted(names - FUNCTIONS.keys())


def to_module(formula):
    """A function from one vector for each variable, in alphabetical order, to the formula's values."""
    names = variables(formula)
    body = Block(arg_types=[VECTOR] * len(names))

    def add(op):
        body.add_op(op)
        return op.results[0]

    def visit(node):
        match node:
            case ast.Name(name) if name in names:
                return body.args[names.index(name)]
            case ast.Constant(int() | float() as number):
                return add(tensor.SplatOp(add(arith.ConstantOp(FloatAttr(number, f32))), [length], VECTOR))
            case ast.UnaryOp(ast.USub(), operand):
                return add(arith.NegfOp(visit(operand)))
            case ast.BinOp(left, operator, right) if type(operator) in OPERATORS:
                return add(OPERATORS[type(operator)](visit(left), visit(right)))
            case ast.Call(ast.Name(name), [argument], []) if name in FUNCTIONS:
                return add(FUNCTIONS[name](visit(argument)))
        raise ValueError(f"cannot compile '{ast.unparse(node)}'")

    if not names:
        raise ValueError("a formula needs a variable")
    for argument, name in zip(body.args, names, strict=True):
        argument.name_hint = name
    length = add(tensor.DimOp(body.args[0], add(arith.ConstantOp.from_int_and_width(0, IndexType()))))
    body.add_op(func.ReturnOp(visit(ast.parse(formula, mode="eval").body)))
    return ModuleOp([func.FuncOp("formula", ([VECTOR] * len(names), [VECTOR]), Region(body))])


def compile_formula(formula, target="cpu"):
    """A function that takes a float32 vector for each variable, by name."""
    kernel, names = ptoc.compile(to_module(formula), target), variables(formula)

    def evaluate(**vectors):
        inputs = np.broadcast_arrays(*(vectors[name] for name in names))
        result = np.empty_like(inputs[0])
        kernel(*inputs, result)  # ptoc takes a function's results as further arguments
        return result

    return evaluate


if __name__ == "__main__":
    text = sys.argv[1] if len(sys.argv) > 1 else "tanh(x) * y + 0.5"
    samples = {name: np.float32([1, 2, 3]) + offset for offset, name in enumerate(variables(text))}
    print(emit(to_module(text), "ascendc"))
    print(f"// {text} with", ", ".join(f"{name} = {values}" for name, values in samples.items()))
    print("// is", compile_formula(text)(**samples))
