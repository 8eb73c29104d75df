"""PyPTO's enumerations, and its typed scalar."""

from dataclasses import dataclass
from enum import Enum, IntEnum
from typing import NamedTuple

import numpy as np

from ptoc.dialects.elements import ElementType, RoundMode
from ptoc.frontend.tracing.positions import error

__all__ = [
    "CAST_CEIL", "CAST_FLOOR", "CAST_NONE", "CAST_ODD", "CAST_RINT", "CAST_ROUND", "CAST_TRUNC", "DT_BF16", "DT_BOOL",
    "DT_BOTTOM", "DT_DOUBLE", "DT_FP4_E1M2", "DT_FP4_E1M2X2", "DT_FP4_E2M1", "DT_FP4_E2M1X2", "DT_FP8", "DT_FP8E4M3",
    "DT_FP8E5M2", "DT_FP8E8M0", "DT_FP16", "DT_FP32", "DT_HF4", "DT_HF8", "DT_INT4", "DT_INT8", "DT_INT16", "DT_INT32",
    "DT_INT64", "DT_UINT8", "DT_UINT16", "DT_UINT32", "DT_UINT64", "DYN", "DYNAMIC", "ROUND_DOWN", "ROUND_UP", "STATIC",
    "AtomicRMWMode", "AtomicType", "CachePolicy", "CastMode", "CompStage", "DataType", "DequantScaleRoundingMode",
    "Element", "LogBaseType", "OpType", "OutType", "PrecisionType", "ReLuType", "ReduceMode", "RunMode",
    "SaturationMode", "ScatterMode", "StatusType", "TileOpFormat", "TransMode", "bytes_of", "element",
]  # fmt: skip


class _Named(Enum):
    def __repr__(self) -> str:
        return str(self)


class _Foreign(NamedTuple):
    """A type that code may name, as in a table, but that no tensor can have."""

    name: str
    bits: int


class DataType(_Named):
    """The type of a tensor's elements."""

    DT_FP32 = ElementType.F32
    DT_FP16 = ElementType.F16
    DT_BF16 = ElementType.BF16
    DT_INT8 = ElementType.I8
    DT_INT16 = ElementType.I16
    DT_INT32 = ElementType.I32
    DT_INT64 = ElementType.I64
    DT_UINT8 = ElementType.U8
    DT_UINT16 = ElementType.U16
    DT_UINT32 = ElementType.U32
    DT_UINT64 = ElementType.U64
    DT_BOOL = ElementType.BOOL
    DT_DOUBLE = _Foreign("double", 64)
    DT_INT4 = _Foreign("int4", 4)
    DT_FP8 = _Foreign("fp8", 8)
    DT_FP8E4M3 = _Foreign("fp8e4m3", 8)
    DT_FP8E5M2 = _Foreign("fp8e5m2", 8)
    DT_FP8E8M0 = _Foreign("fp8e8m0", 8)
    DT_HF4 = _Foreign("hf4", 4)
    DT_HF8 = _Foreign("hf8", 8)
    DT_FP4_E2M1 = _Foreign("fp4_e2m1", 4)
    DT_FP4_E1M2 = _Foreign("fp4_e1m2", 4)
    DT_FP4_E2M1X2 = _Foreign("fp4_e2m1x2", 8)
    DT_FP4_E1M2X2 = _Foreign("fp4_e1m2x2", 8)
    DT_BOTTOM = _Foreign("bottom", 0)


_USABLE = "one of " + ", ".join(each.name for each in DataType if isinstance(each.value, ElementType))


class CastMode(_Named):
    """How `cast` rounds. `CAST_NONE` truncates to integers, and rounds to nearest even otherwise."""

    CAST_NONE = RoundMode.NONE
    CAST_RINT = RoundMode.RINT
    CAST_ROUND = RoundMode.ROUND
    CAST_FLOOR = RoundMode.FLOOR
    CAST_CEIL = RoundMode.CEIL
    CAST_TRUNC = RoundMode.TRUNC
    CAST_ODD = RoundMode.ODD


class SaturationMode(_Named):
    """Whether `cast` clamps a value that does not fit."""

    OFF = False
    ON = True


class ReLuType(_Named):
    """Whether `matmul` sets negative sums to zero."""

    NO_RELU = 0
    RELU = 1


class TransMode(_Named):
    """Whether `matmul` rounds f32 operands to TF32, with ties to even or away from zero."""

    CAST_NONE = 0
    CAST_RINT = 1
    CAST_ROUND = 2


class PrecisionType(_Named):
    """Accepted and ignored: a function has one accuracy."""

    INTRINSIC = 0
    HIGH_PRECISION = 1


class CachePolicy(_Named):
    """Accepted and ignored."""

    PREFETCH = 0
    NONE_CACHEABLE = 1


class TileOpFormat(_Named):
    """Accepted and ignored: tensors are strided arrays, and NZ changes neither their indices nor their values."""

    TILEOP_ND = 0
    TILEOP_NZ = 1


class StatusType(_Named):
    """Says in an annotation whether a new size on an axis compiles a new kernel."""

    DYNAMIC = "dynamic"
    DYN = "dynamic"
    STATIC = "static"


class RunMode(IntEnum):
    """`NPU` is the target `npu`; `SIM` is `cpu`."""

    NPU = 0
    SIM = 1


# No function takes these, but PyPTO's scripts name them.
AtomicRMWMode = _Named("AtomicRMWMode", "ADD MIN MAX", start=0)
AtomicType = _Named("AtomicType", "SET ADD", start=0)
CompStage = _Named(
    "CompStage", "ALL_COMPLETE TENSOR_GRAPH TILE_GRAPH EXECUTE_GRAPH CODEGEN_INSTRUCTION CODEGEN_BINARY", start=0
)
DequantScaleRoundingMode = _Named("DequantScaleRoundingMode", "ROUND_UP ROUND_DOWN", start=0)
LogBaseType = _Named("LogBaseType", "LOG_E LOG_2 LOG_10", start=0)
OpType = _Named("OpType", "EQ NE LT LE GT GE", start=0)
OutType = _Named("OutType", "BOOL BIT", start=0)
ReduceMode = _Named("ReduceMode", "ATOMIC_ADD", start=0)
ScatterMode = _Named("ScatterMode", "NONE ADD MULTIPLY", start=0)


def element_type(dtype: object) -> ElementType:
    """The element type that a `DataType` stands for, or a NumPy or torch type."""
    if isinstance(dtype, DataType):
        if isinstance(dtype.value, _Foreign):
            raise error(f"'{dtype.name}' is unsupported in ptoc: no kernel computes in that type; use {_USABLE}")
        return dtype.value
    is_numpy = isinstance(dtype, np.dtype) or (isinstance(dtype, type) and issubclass(dtype, np.generic))
    spelling = f"torch.{np.dtype(dtype).name}" if is_numpy else repr(dtype)  # type: ignore
    for candidate in ElementType:
        if spelling == f"torch.{candidate.numpy_name}":
            return candidate
    raise error(f"expected a data type, but got {dtype!r}: use {_USABLE}")


def data_type(dtype: object) -> DataType:
    """Like `element_type`, but for naming a type and not for using it."""
    return dtype if isinstance(dtype, DataType) else DataType(element_type(dtype))


def bytes_of(dtype: DataType) -> int:
    """The size of one element."""
    value = data_type(dtype).value
    return -(-value.bits // 8) if isinstance(value, _Foreign) else value.size


@dataclass(frozen=True)
class Element:
    """A number with a type of its own."""

    dtype: DataType
    data: float

    def __post_init__(self) -> None:
        data_type(self.dtype)

    @property
    def value(self) -> float:
        return self.data


element = Element

DT_FP32 = DataType.DT_FP32
DT_FP16 = DataType.DT_FP16
DT_BF16 = DataType.DT_BF16
DT_INT8 = DataType.DT_INT8
DT_INT16 = DataType.DT_INT16
DT_INT32 = DataType.DT_INT32
DT_INT64 = DataType.DT_INT64
DT_UINT8 = DataType.DT_UINT8
DT_UINT16 = DataType.DT_UINT16
DT_UINT32 = DataType.DT_UINT32
DT_UINT64 = DataType.DT_UINT64
DT_BOOL = DataType.DT_BOOL
DT_DOUBLE = DataType.DT_DOUBLE
DT_INT4 = DataType.DT_INT4
DT_FP8 = DataType.DT_FP8
DT_FP8E4M3 = DataType.DT_FP8E4M3
DT_FP8E5M2 = DataType.DT_FP8E5M2
DT_FP8E8M0 = DataType.DT_FP8E8M0
DT_HF4 = DataType.DT_HF4
DT_HF8 = DataType.DT_HF8
DT_FP4_E2M1 = DataType.DT_FP4_E2M1
DT_FP4_E1M2 = DataType.DT_FP4_E1M2
DT_FP4_E2M1X2 = DataType.DT_FP4_E2M1X2
DT_FP4_E1M2X2 = DataType.DT_FP4_E1M2X2
DT_BOTTOM = DataType.DT_BOTTOM

CAST_NONE = CastMode.CAST_NONE
CAST_RINT = CastMode.CAST_RINT
CAST_ROUND = CastMode.CAST_ROUND
CAST_FLOOR = CastMode.CAST_FLOOR
CAST_CEIL = CastMode.CAST_CEIL
CAST_TRUNC = CastMode.CAST_TRUNC
CAST_ODD = CastMode.CAST_ODD

ROUND_UP, ROUND_DOWN = DequantScaleRoundingMode

DYNAMIC = DYN = StatusType.DYNAMIC
STATIC = StatusType.STATIC
