"""Builds the tensor function that does what one of a host's functions does."""

from collections.abc import Sequence
from typing import Any, Final, cast

from xdsl.dialects import func
from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType, NoneAttr, StridedLayoutAttr, TensorType, UnrankedMemRefType
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.utils.exceptions import VerifyException

from ptoc.dialects import pto_tensor
from ptoc.dialects.locations import error_at
from ptoc.dialects.pto_tensor import Window
from ptoc.dialects.pto_tensor.deduction import check_shape
from ptoc.lowering.linalg import arithmetic, branches, calls, constants, loop_ops, memref_ops, structured, tensor_ops
from ptoc.lowering.linalg.cleanup import clean_up
from ptoc.lowering.linalg.converter import Converter, Rules, Value
from ptoc.lowering.linalg.memory import View
from ptoc.lowering.linalg.scalars import Scalars
from ptoc.lowering.linalg.tensors import element_type, stated_shape

_RULES: Final = Rules()
for _module in (arithmetic, branches, calls, constants, loop_ops, memref_ops, structured, tensor_ops):
    _RULES.update(_module.RULES)


def convert_function(function: func.FuncOp) -> func.FuncOp:
    """Tensor parameters become buffers, and so do the results, which follow them. Calls are inlined."""
    inputs, outputs = function.function_type.inputs.data, function.function_type.outputs.data
    try:
        types = [*(_buffer_type(x) if hasattr(x, "element_type") else x for x in inputs), *map(_result_type, outputs)]
    except VerifyException as error:
        raise error_at(function, f"{function.name}: {error}") from None
    block = Block(arg_types=types)
    converted = func.FuncOp(function.sym_name.data, (types, ()), Region(block), function.sym_visibility)
    converted.attributes.update(function.attributes)
    converted.location = function.location
    names = [argument.name_hint for argument in function.args]
    names += ["result"] if len(outputs) == 1 else [f"result{position}" for position in range(len(outputs))]
    for argument, name in zip(block.args, names, strict=True):
        argument.name_hint = name
    c = Converter(Scalars(block, function.location), _RULES)
    with c.at(function):
        results = calls.inlined(
            c, function.body.blocks[0], [_argument(c, *pair) for pair in zip(inputs, block.args, strict=False)]
        )
        for value, buffer in zip(results, block.args[len(inputs) :], strict=True):
            c.memory.deliver(c.memory.load(value) if isinstance(value, View) else value, buffer)
    clean_up(converted, c.formulas.with_either_zero)
    if not any(isinstance(op, pto_tensor.TensorOp) for op in converted.walk()):
        zero = Scalars(block, function.location).index(0)
        c.b.insert(pto_tensor.RequireEqualOp(zero, zero))  # a tensor function is known by its ops
    c.b.insert(func.ReturnOp())
    return converted


def _argument(c: Converter, type: Attribute, parameter: SSAValue) -> Value:
    if not hasattr(type, "element_type"):
        return parameter
    view = c.memory.whole(parameter)
    if isinstance(type, MemRefType) and type.layout != cast(MemRefType, parameter.type).layout:
        c.laid_out.add(parameter)
    return c.memory.load(view) if isinstance(type, TensorType) else view


def _buffer_type(type: Attribute) -> MemRefType:
    """A memref of unknown rank is how Triton's adapters write a pointer."""
    if not isinstance(type, TensorType | MemRefType | UnrankedMemRefType):
        raise VerifyException(f"a kernel cannot take or give a {type}")
    shape = [DYNAMIC_INDEX] if type.name == UnrankedMemRefType.name else stated_shape(cast(Any, type))
    check_shape(shape)
    element, layout = element_type(cast(Any, type), holding_doubles=False), getattr(cast(Any, type), "layout", None)
    return MemRefType(element.ir, shape, layout if isinstance(layout, StridedLayoutAttr) else NoneAttr())


def _result_type(type: Attribute) -> MemRefType:
    if hasattr(type, "element_type") and not isinstance(type, TensorType | MemRefType):
        raise VerifyException(f"a kernel cannot give a {type}")
    return _buffer_type(
        TensorType(element_type(cast(Any, type), holding_doubles=False).ir, stated_shape(cast(Any, type)))
    )


@_RULES.of("pto_tensor")
def _own(c: Converter, op: Operation) -> Sequence[Value]:
    operands: dict[SSAValue, SSAValue] = {}
    for old in op.operands:
        new = c.values[old]
        if isinstance(new, View):
            if new.window != Window.whole(c.tensors.sizes(new.buffer)):
                raise VerifyException("expected a whole buffer, found a view")
            c.memory.touch(new.buffer)
        operands[old] = (
            new.buffer if isinstance(new, View) else c.tensor(old) if isinstance(old.type, TensorType) else new
        )
    results = c.b.insert(op.clone(operands)).results
    c.b.from_data.update(results if isinstance(op, pto_tensor.ItemOp) else ())
    return [c.memory.whole(each) if isinstance(each.type, MemRefType) else each for each in results]
