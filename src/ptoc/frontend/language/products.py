"""Matrix products. Transposes, the bias and the scales are ordinary ops around the product, which fuse with it."""

from collections.abc import Mapping
from typing import Any, Final

import numpy as np

from ptoc.dialects.elements import ElementType
from ptoc.dialects.elements.types import F32, I8, I32, I64, SUM_TYPES, U64
from ptoc.dialects.pto_tensor import MatmulOp
from ptoc.frontend.language.calls import builtin
from ptoc.frontend.language.constants import CastMode, DataType, ReLuType, SaturationMode, TransMode, element_type
from ptoc.frontend.language.elementwise import cast, isnan, relu, where
from ptoc.frontend.language.indexing import view
from ptoc.frontend.language.operands import common_element, is_absent, plain_number, storage_of, value_of, widened
from ptoc.frontend.language.shapes import transpose
from ptoc.frontend.language.tensor import Tensor
from ptoc.frontend.tracing import algebra
from ptoc.frontend.tracing.algebra import Size
from ptoc.frontend.tracing.positions import error
from ptoc.frontend.tracing.subscripts import unsqueezed
from ptoc.frontend.tracing.trace import current_trace
from ptoc.frontend.tracing.values import Value, broadcast, emitted, matches, stretched_to

__all__ = ["matmul"]

_STEPS: Final = ("bias_tensor", "relu_type", "scale", "scale_tensor", "trans_mode")
_DROPPED_BITS: Final = 13
"""What TF32, and a scale, lack of an f32's mantissa."""
_KEPT: Final = -(1 << _DROPPED_BITS)


@builtin()
def matmul(
    input: Tensor,
    mat2: Tensor,
    out_dtype: DataType | None = None,
    *,
    a_trans: bool = False,
    b_trans: bool = False,
    c_matrix_nz: bool = False,
    extend_params: Mapping[str, Any] | None = None,
) -> Tensor:
    """`input @ mat2`, summed in f32 or i32 and rounded once to `out_dtype`. A `_trans` flag swaps the last two axes.

    Of `extend_params`, `trans_mode` rounds the operands, and the bias, the relu and the scale apply in that order.
    """
    for operand in (input, mat2):
        storage_of(operand, "matmul")
    element, steps = common_element([input, mat2], "matmul"), _steps(extend_params)
    if element not in SUM_TYPES:
        raise error(f"matmul takes f32, f16, bf16 and i8, but got {element}: convert the operands with ptoc.cast")
    if c_matrix_nz:
        raise error("matmul cannot give its result in the NZ format; leave c_matrix_nz out")
    if _choice(steps, "trans_mode", TransMode) is not TransMode.CAST_NONE:
        input, mat2 = (_in_tf32(operand, steps["trans_mode"]) for operand in (input, mat2))
    result = Tensor.of(_product(_factor(input, a_trans, "a_trans"), _factor(mat2, b_trans, "b_trans")))
    if "bias_tensor" in steps:
        bias = _per_column(steps, "bias_tensor", result, [I32] if element is I8 else [element, F32])
        result = result + (bias if element is I8 else widened(bias, "matmul"))
    if _choice(steps, "relu_type", ReLuType) is ReLuType.RELU:
        result = relu(result)
    wanted = (I32 if element is I8 else element) if out_dtype is None else element_type(out_dtype)
    return _converted(result, _scale(steps, result), element, wanted)


@builtin()
def transposed_batchmatmul(tensor_a: Tensor, tensor_b: Tensor, out_dtype: DataType) -> Tensor:
    """[M, B, K] by [B, K, N] gives [M, B, N]."""
    trace, what = current_trace(), "transposed_batchmatmul"
    left, right = (storage_of(operand, what).shape for operand in (tensor_a, tensor_b))
    if len(left) != 3 or len(right) != 3:
        found = f"{trace.describe(left)} and {trace.describe(right)}"
        raise error(f"{what} needs the shapes [M, B, K] and [B, K, N], but got {found}")
    return transpose(matmul(transpose(tensor_a, 0, 1), tensor_b, out_dtype), 0, 1)


def _steps(given: Mapping[str, Any] | None) -> dict[str, Any]:
    if not isinstance(given, Mapping | None):  # pyright: ignore[reportUnnecessaryIsInstance]
        raise error(f"the extend_params of matmul must be a dict, but got {given!r}")
    for key in given or ():
        if key not in _STEPS:
            raise error(f"the extend_params of matmul have no key {key!r}; the keys are {', '.join(_STEPS)}")
    return {key: value for key, value in (given or {}).items() if not is_absent(value)}


def _choice(steps: Mapping[str, Any], key: str, kind: type[ReLuType | TransMode]) -> ReLuType | TransMode:
    if not isinstance(choice := steps.get(key, kind(0)), kind):
        raise error(f"the {key} of matmul must be a {kind.__name__} ({', '.join(kind.__members__)}), not {choice!r}")
    return choice


def _in_tf32(operand: Tensor, mode: TransMode) -> Tensor:
    if (element := operand.storage.element) is not F32:
        raise error(f"the trans_mode of matmul rounds operands of f32, but these are of {element}; leave it out")
    bits, half = view(operand, dtype=DataType.DT_INT32), 1 << (_DROPPED_BITS - 1)
    bits = bits + half if mode is TransMode.CAST_ROUND else bits + (half - 1) + ((bits >> _DROPPED_BITS) & 1)
    return where(isnan(operand), operand, view(bits & _KEPT, dtype=DataType.DT_FP32))


def _factor(operand: Tensor, is_transposed: bool, flag: str) -> Value:
    if operand.dim < (2 if is_transposed else 1):
        need = f"two axes for {flag}" if is_transposed else "one axis; to scale by a single number, write *"
        raise error(f"matmul got a tensor of rank {operand.dim}, but needs at least {need}")
    return value_of(transpose(operand, -2, -1) if is_transposed else operand, "matmul")


def _product(left: Value, right: Value) -> Value:
    """As in NumPy, a vector is one row on the left and one column on the right, which the result then lacks."""
    a, b = unsqueezed(left, len(left.shape) == 1, 0), unsqueezed(right, 0, len(right.shape) == 1)
    if (depth := _depth(a, b)) is None:
        describe = current_trace().describe
        raise error(
            f"matmul cannot multiply the shapes {describe(left.sizes)} and {describe(right.sizes)}: "
            "the first needs as many columns as the second has rows"
        )
    a, b = a.cropped([*a.valid[:-1], depth]), b.cropped([*b.valid[:-2], depth, b.valid[-1]])
    shape, valid, (a, b) = broadcast("matmul", [a, b], inner=2)
    sums = emitted(MatmulOp(a.ssa, b.ssa), [*shape, a.shape[-2], b.shape[-1]], [*valid, a.valid[-2], b.valid[-1]], a, b)
    dropped = [len(shape) + at for at, factor in enumerate((left, right)) if len(factor.shape) == 1]
    return sums.reshaped(*([n for at, n in enumerate(ns) if at not in dropped] for ns in (sums.shape, sums.valid)))


def _depth(a: Value, b: Value) -> Size | None:
    """How many terms each sum has: those that are valid in both. None if the two do not fit."""
    trace, columns, rows = current_trace(), a.valid[-1], b.valid[-2]
    if (a.is_padded or b.is_padded) and trace.agree(a.shape[-1], b.shape[-2]):
        return trace.facts.minimum(columns, rows)
    message = "matmul cannot multiply these tensors for these data; slice both alike, or use ptoc.view"
    if not (trace.agree(columns, rows) or trace.ensures(algebra.equal(columns, rows), message)):
        return None
    return rows if isinstance(rows, int) else columns


def _per_column(steps: Mapping[str, Any], key: str, sums: Tensor, types: list[ElementType]) -> Tensor:
    """The tensor `steps[key]`, which has one element for each column of `sums`, and maybe for each batch."""
    trace, value, shape = current_trace(), value_of(steps[key], f"the {key} of matmul"), sums.storage.shape
    if value.element not in types:
        wanted = " or ".join(map(str, dict.fromkeys(types)))
        raise error(f"the {key} of this matmul must be of {wanted}, but is of {value.element}")
    row = (*shape[:-2], 1, *shape[-1:])
    is_fit = 0 < len(value.shape) <= len(shape) and matches(value, sums.storage.read(), -1)
    if not is_fit or stretched_to(value, (*row[:-1], value.shape[-1])) is None:
        found = trace.describe(value.shape)
        raise error(f"the {key} of this matmul needs the shape {trace.describe(row[-2:])}, but has {found}")
    return steps[key]


def _scale(steps: Mapping[str, Any], sums: Tensor) -> Tensor | float | None:
    """The factor that the chip would use."""
    if (number := plain_number(steps.get("scale", 0))) is None:
        raise error(f"the scale of matmul must be a constant, but is {steps['scale']!r}; multiply the result instead")
    if "scale_tensor" not in steps:
        return float((np.float32(number).view(np.int32) & _KEPT).view(np.float32)) if number else None
    if number:
        raise error("matmul takes either a scale or a scale_tensor, but got both")
    words = _per_column(steps, "scale_tensor", sums, [U64, I64])
    return view(cast(words, DataType.DT_INT32) & _KEPT, dtype=DataType.DT_FP32)


def _converted(sums: Tensor, scale: Tensor | float | None, element: ElementType, wanted: ElementType) -> Tensor:
    if scale is None and not (wanted is I32 if element is I8 else wanted.is_float):
        raise error(
            f"a matmul of {element} gives {'i32' if element is I8 else 'floats'}, but was asked for {wanted}; "
            "cast the result, or give extend_params a scale"
        )
    if scale is not None and not (wanted is I8 or wanted.is_float):
        raise error(f"a matmul with a scale gives floats or i8, but was asked for {wanted}")
    result = sums if scale is None else widened(sums, "matmul") * scale
    if wanted is I8:
        return cast(result, DataType.DT_INT8, CastMode.CAST_RINT, SaturationMode.ON)
    return result if result.storage.element is wanted else cast(result, DataType(wanted))
