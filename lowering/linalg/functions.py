"""Builds the tensor function that does what one of a host's functions does."""

from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from typing import Any, Final, cast

from xdsl.dialects import arith, func, memref, tensor
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    DenseIntOrFPElementsAttr,
    FloatAttr,
    IndexType,
    IntegerAttr,
    MemRefType,
    TensorType,
    i64,
)
from xdsl.dialects.linalg import ops as linalg
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.rewriter import InsertPoint
from xdsl.traits import SymbolTable
from xdsl.utils.exceptions import VerifyException

from ptoc.dialects import pto_tensor
from ptoc.dialects.arith_extras import RemfOp
from ptoc.dialects.building import Builder, Index, constant_of
from ptoc.dialects.elements import ElementType
from ptoc.dialects.elements.types import I64
from ptoc.dialects.extras.linalg import IndexOp
from ptoc.dialects.limits import MAX_INLINED_OPS
from ptoc.dialects.locations import error_at
from ptoc.dialects.pto_tensor import Window, element_of, shape_of
from ptoc.dialects.pto_tensor.deduction import static_shape
from ptoc.lowering.linalg.formulas import Formulas
from ptoc.lowering.linalg.nests import Axes, LinalgNest, nest_of

_MOST_LISTED: Final = 64
"""Elements of a constant that are not all equal. Each becomes an op."""
_MOST_CALLS: Final = 1000


def convert_function(function: func.FuncOp) -> func.FuncOp:
    """Tensor parameters become buffers, and so do the results, which follow them. Calls are inlined."""
    inputs, outputs = function.function_type.inputs.data, function.function_type.outputs.data
    if scalars := [type for type in outputs if not isinstance(type, TensorType)]:
        raise error_at(function, f"a kernel can only return tensors, not {scalars[0]}")
    types = [_buffer_type(type) for type in (*inputs, *outputs)]
    block = Block([end := func.ReturnOp()], arg_types=types)
    converted = func.FuncOp(function.sym_name.data, (types, ()), Region(block), function.sym_visibility)
    converted.attributes.update(function.attributes)
    converted.location = end.location = function.location
    names = [argument.name_hint for argument in function.args]
    names += ["result"] if len(outputs) == 1 else [f"result{position}" for position in range(len(outputs))]
    for argument, name in zip(block.args, names, strict=True):
        argument.name_hint = name
    converter = _Converter(Builder(InsertPoint.before(end), function.location))
    try:
        converter.run(function, block.args)
    except VerifyException as error:
        raise error_at(function, str(error)) from None
    return converted


class _Converter:
    """Maps each old value to a new one: a buffer, a scalar, or a tensor that knows its sizes."""

    def __init__(self, builder: Builder) -> None:
        self._b, self._formulas = builder, Formulas(builder)
        self._values: dict[SSAValue, SSAValue] = {}
        self._sizes: dict[SSAValue, Sequence[Index]] = {}
        self._loops: Sequence[Index] | None = None
        """The sizes of the loops, within the body of a linalg op."""
        self._callers: list[func.FuncOp] = []
        self._calls = self._added_ops = 0
        self._called: set[func.FuncOp] = set()
        self._required: set[frozenset[Index]] = set()

    def run(self, function: func.FuncOp, parameters: Sequence[SSAValue]) -> None:
        pairs = zip(function.args, parameters, strict=False)
        arguments = [self._load(new) if isinstance(old.type, TensorType) else new for old, new in pairs]
        for value, buffer in zip(self._inline(function, arguments), parameters[len(arguments) :], strict=True):
            self._store(value, buffer)

    def _inline(self, function: func.FuncOp, arguments: Sequence[SSAValue]) -> list[SSAValue]:
        if len(function.body.blocks) != 1:
            raise error_at(function, "a kernel cannot branch between blocks")
        self._callers.append(function)
        results = self._block(function.body.block, arguments)
        self._callers.pop()
        return results

    def _block(self, block: Block, arguments: Sequence[SSAValue]) -> list[SSAValue]:
        """Gives what the block ends with."""
        self._values.update(zip(block.args, arguments, strict=False))
        *ops, end = block.ops
        for op in ops:
            with self._b.at(op.location):
                try:
                    results = self._op(op, [self._values[operand] for operand in op.operands])
                except VerifyException as error:
                    raise error_at(op, f"{op.name}: {error}") from None
            for old, new in zip(op.results, results, strict=True):
                self._values[old] = new
                new.name_hint = new.name_hint or old.name_hint
        return [self._values[operand] for operand in end.operands]

    def _op(self, op: Operation, operands: Sequence[SSAValue]) -> Sequence[SSAValue]:
        b = self._b
        match op:
            case arith.ConstantOp(value=DenseIntOrFPElementsAttr() as literal):
                return [self._constant(literal, op.result)]
            case arith.TruncFOp() if (number := _float_constant(operands[0])) is not None:
                return [b.constant(number, op.result.type)]  # Front ends write Python's floats as f64.
            case _ if op.dialect_name() == "pto_tensor" or _is_scalar_arithmetic(op, operands):
                return b.insert(op.clone(dict(zip(op.operands, operands, strict=True)))).results
            case _ if op.dialect_name() in ("arith", "math") and len(op.results) == 1:
                return [self._elementwise(op, operands)]
            case IndexOp() if self._loops is not None and 0 <= op.dim.value.data < len(self._loops):
                size = self._loops[op.dim.value.data]
                positions = self._sized(pto_tensor.ArangeOp(I64, size), [size])
                return [self._aligned(positions, (op.dim.value.data,), len(self._loops))]
            case _ if self._loops is not None:
                raise VerifyException("the body of a linalg op may only hold arith and math ops, and linalg.index")
            case func.CallOp():
                return self._call(op, operands)
            case _ if op.dialect_name() == "linalg":
                return self._structured(op, nest_of(op), operands)
            case _:
                return self._shape_op(op, operands)

    def _call(self, op: func.CallOp, operands: Sequence[SSAValue]) -> Sequence[SSAValue]:
        callee, self._calls = SymbolTable.lookup_symbol(op, op.callee), self._calls + 1
        if not isinstance(callee, func.FuncOp) or callee.is_declaration or callee in self._callers:
            raise VerifyException("a kernel can only call a function that has a body and does not call itself")
        if self._calls > _MOST_CALLS:
            raise VerifyException(f"a kernel makes more calls than the limit of {_MOST_CALLS}")
        if callee in self._called:
            self._added_ops += sum(1 for _ in callee.walk())
        if self._added_ops > MAX_INLINED_OPS:
            raise VerifyException(f"inlining the calls would add more than the limit of {MAX_INLINED_OPS} ops")
        self._called.add(callee)
        return self._inline(callee, operands)

    def _shape_op(self, op: Operation, operands: Sequence[SSAValue]) -> Sequence[SSAValue]:
        b = self._b
        match op:
            case tensor.DimOp() | memref.DimOp():
                sizes = self._sizes_of(operands[0])
                if (axis := constant_of(operands[1])) is None or not 0 <= axis < len(sizes):
                    raise VerifyException(f"expected a constant axis below {len(sizes)}")
                return [b.index(sizes[axis])]
            case tensor.EmptyOp():
                sizes = _stated_sizes(op.tensor, operands)
                return [self._stretched(self._formulas.literal(0, _element(op.tensor.type)), sizes)]
            case tensor.SplatOp():
                return [self._stretched(self._tensor(operands[0]), _stated_sizes(op.result, operands[1:]))]
            case tensor.CastOp():
                if isinstance(op.dest.type, TensorType):
                    for size, stated in zip(self._sizes_of(operands[0]), shape_of(op.dest), strict=False):
                        self._agreed(size, size if stated == DYNAMIC_INDEX else stated)
                return [operands[0]]
            case tensor.ExpandShapeOp():
                sizes = _stated_sizes(op.result, operands[1:])
                for pair in zip(self._merged(sizes, op.reassociation), self._sizes_of(operands[0]), strict=True):
                    self._agreed(*pair)
                return [self._reshaped(operands[0], sizes)]
            case tensor.CollapseShapeOp():
                return [self._reshaped(operands[0], self._merged(self._sizes_of(operands[0]), op.reassociation))]
            case memref.AllocOp() | memref.AllocaOp():
                sizes = _stated_sizes(op.memref, operands[: len(op.dynamic_sizes)])
                return b.insert(pto_tensor.AllocOp(_element(op.memref.type), sizes)).results
            case memref.DeallocOp():
                return []
            case memref.CopyOp():
                self._store(self._load(operands[0]), operands[1])
                return []
            case _:
                raise VerifyException("only elementwise linalg, arith and math ops can become a kernel")

    def _elementwise(self, op: Operation, operands: Sequence[SSAValue]) -> SSAValue:
        tensors = [*map(self._tensor, operands)]
        if (result := self._formulas.apply(op, tensors, _element(op.results[0].type))) is None:
            raise VerifyException("this op has no counterpart in pto_tensor")
        if not isinstance(op.results[0].type, TensorType):
            return result
        sizes = self._sizes_of(tensors[-1])
        for each in filter(shape_of, tensors):  # the condition of a select may be a scalar
            sizes = [*map(self._agreed, sizes, self._sizes_of(each))]
        return self._stretched(result, sizes)

    def _structured(self, op: Operation, nest: LinalgNest, operands: Sequence[SSAValue]) -> Sequence[SSAValue]:
        """The body runs once, on whole tensors with an axis for each loop."""
        pairs = list(zip(operands, nest.axes, strict=True))
        found: dict[int, Index] = {}
        for operand, axes in pairs:
            for axis, size in zip(axes, self._sizes_of(operand), strict=True):
                if axis is not None:
                    found[axis] = self._agreed(found.get(axis, size), size)
        loops = [found[axis] for axis in range(nest.loops)]
        arguments = [
            self._aligned(self._load(operand) if isinstance(operand.type, MemRefType) else operand, axes, nest.loops)
            if argument.first_use is not None
            else operand
            for (operand, axes), argument in zip(pairs, nest.body.args, strict=False)
        ]
        self._loops = loops
        yielded = self._block(nest.body, arguments)
        self._loops = None
        if len(yielded) != nest.outputs:
            raise VerifyException(f"expected the body to yield {nest.outputs} values, found {len(yielded)}")
        results: list[SSAValue] = []
        for value, (output, axes) in zip(yielded, pairs[len(pairs) - nest.outputs :], strict=True):
            result = self._tensor(value)
            if isinstance(op, linalg.CopyOp | linalg.FillOp):  # xDSL leaves the conversion out of their bodies
                result = self._formulas.converted(result, element_of(output))
            result = self._stretched(result, loops)
            result = self._transposed(result, [axis for axis in axes if axis is not None])
            result = self._reshaped(result, [1 if axis is None else loops[axis] for axis in axes])
            if element_of(result) is not element_of(output):
                raise VerifyException(f"expected the body to yield {element_of(output)}, found {element_of(result)}")
            if isinstance(output.type, MemRefType):
                self._store(result, output)
            else:
                results.append(result)
        if len(results) != len(op.results):
            raise VerifyException(f"expected a result for each of the {len(results)} tensors among the outputs")
        return results

    def _aligned(self, value: SSAValue, axes: Axes, loops: int) -> SSAValue:
        """An operand with its axes in the order of the loops, and of size 1 for each later loop that it ignores."""
        if not isinstance(value.type, TensorType):
            return value
        sizes = [1 if axis is None else size for axis, size in zip(axes, self._sizes_of(value), strict=True)]
        if static_shape(sizes) != shape_of(value):
            value = self._sized(pto_tensor.SliceOp(value, Window.whole(sizes)), sizes)
        used = {axis: size for axis, size in zip(axes, sizes, strict=True) if axis is not None}
        if list(used) != sorted(used):
            value = self._transposed(self._reshaped(value, [*used.values()]), [*map(list(used).index, sorted(used))])
        return self._reshaped(value, [used.get(axis, 1) for axis in range(min(used, default=loops), loops)])

    # Tensors and their sizes

    def _tensor(self, value: SSAValue) -> SSAValue:
        """A scalar becomes a tensor of rank 0."""
        if isinstance(value.type, TensorType):
            return value
        element = _element(value.type)
        if isinstance(value.type, IndexType):
            value = self._b.insert(arith.IndexCastOp(value, i64)).result
        return self._b.insert(pto_tensor.FullOp(value, element)).result

    def _constant(self, literal: DenseIntOrFPElementsAttr[Any], old: SSAValue) -> SSAValue:
        element, sizes = _element(old.type), _stated_sizes(old, ())
        numbers = cast(Iterator[float], literal.iter_values())
        data, width = literal.data.data, literal.get_element_type().compile_time_size
        if data[width:] == data[:-width]:  # by their bytes, since -0.0 == 0.0
            return self._stretched(self._formulas.literal(next(numbers, 0), element), sizes)
        if len(literal) > _MOST_LISTED:
            raise VerifyException(f"pass a constant of more than {_MOST_LISTED} differing elements as an argument")
        parts = [self._stretched(self._formulas.literal(number, element), [1]) for number in numbers]
        return self._reshaped(self._b.insert(pto_tensor.ConcatOp(parts, 0)).result, sizes)

    def _sizes_of(self, value: SSAValue) -> Sequence[Index]:
        if value.type.name not in (TensorType.name, MemRefType.name):
            return ()
        if value not in self._sizes:
            if value.type.name == TensorType.name and DYNAMIC_INDEX in shape_of(value):
                raise VerifyException("linalg cannot take a pto_tensor result that has dynamic sizes")
            self._sizes[value] = [
                self._b.insert(pto_tensor.DimOp(value, axis)).result if size == DYNAMIC_INDEX else size
                for axis, size in enumerate(shape_of(value))
            ]
        return self._sizes[value]

    def _merged(self, sizes: Sequence[Index], groups: Iterable[Iterable[IntegerAttr]]) -> list[Index]:
        """The number of elements along each group of axes."""
        return [reduce(self._b.mul, (sizes[axis.value.data] for axis in group), 1) for group in groups]

    def _agreed(self, first: Index, second: Index) -> Index:
        """One of two sizes that have to be equal. Where the arguments decide that, each call is checked."""
        first, second = (second, first) if isinstance(second, int) else (first, second)
        if isinstance(second, int) and first != second:
            raise VerifyException(f"expected equal sizes, found {second} and {first}")
        if first != second and (pair := frozenset((first, second))) not in self._required:
            self._required.add(pair)
            self._b.insert(pto_tensor.RequireEqualOp(self._b.index(first), self._b.index(second)))
        return first

    def _sized(self, op: Operation, sizes: Sequence[Index]) -> SSAValue:
        self._sizes[op.results[0]] = sizes
        return self._b.insert(op).results[0]

    def _stretched(self, value: SSAValue, sizes: Sequence[Index]) -> SSAValue:
        if shape_of(value) != static_shape(sizes):
            return self._sized(pto_tensor.BroadcastOp(value, sizes), sizes)
        self._sizes.setdefault(value, sizes)
        return value

    def _reshaped(self, value: SSAValue, sizes: Sequence[Index]) -> SSAValue:
        is_same = shape_of(value) == static_shape(sizes) and self._sizes.get(value, sizes) == sizes
        return self._stretched(value, sizes) if is_same else self._sized(pto_tensor.ReshapeOp(value, sizes), sizes)

    def _transposed(self, value: SSAValue, order: Sequence[int]) -> SSAValue:
        if list(order) == sorted(order):
            return value
        return self._sized(pto_tensor.TransposeOp(value, order), [self._sizes_of(value)[axis] for axis in order])

    def _load(self, buffer: SSAValue) -> SSAValue:
        sizes = self._sizes_of(buffer)
        return self._sized(pto_tensor.LoadOp(buffer, Window.whole(sizes)), sizes)

    def _store(self, value: SSAValue, buffer: SSAValue) -> None:
        sizes = self._sizes_of(buffer)
        self._b.insert(pto_tensor.StoreOp(value, buffer, Window.whole(sizes))).deduce()
        for pair in zip(self._sizes.get(value, ()), sizes, strict=False):
            self._agreed(*pair)


def _element(type: Attribute) -> ElementType:
    """Of a scalar, a tensor or a buffer. An index is an i64."""
    if isinstance(type, TensorType | MemRefType):
        type = cast(TensorType[Any], type).element_type
    if (element := I64 if isinstance(type, IndexType) else ElementType.find(type)) is None:
        raise VerifyException(f"a kernel cannot compute in {type}: expected f32, f16, bf16 or 1 to 64 bits of integer")
    return element


def _buffer_type(type: Attribute) -> Attribute:
    if not isinstance(type, TensorType):
        return type
    shaped = cast(TensorType[Any], type)
    return MemRefType(i64 if isinstance(shaped.element_type, IndexType) else shaped.element_type, shaped.get_shape())


def _stated_sizes(old: SSAValue, dynamic: Sequence[SSAValue]) -> list[Index]:
    shape, remaining = shape_of(old), iter(dynamic)
    if shape.count(DYNAMIC_INDEX) != len(dynamic) or any(size.type != IndexType() for size in dynamic):
        raise VerifyException(f"expected an index for each dynamic size of {old.type}")
    return [next(remaining) if size == DYNAMIC_INDEX else size for size in shape]


def _is_scalar_arithmetic(op: Operation, operands: Sequence[SSAValue]) -> bool:
    is_known = op.dialect_name() == "arith" and not isinstance(op, RemfOp)
    return is_known and not any(isinstance(value.type, TensorType) for value in operands)


def _float_constant(value: SSAValue) -> float | None:
    owner = value.owner
    is_float = isinstance(owner, arith.ConstantOp) and isinstance(owner.value, FloatAttr)
    return cast(Any, owner).value.value.data if is_float else None
