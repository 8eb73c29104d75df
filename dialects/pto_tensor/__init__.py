"""The `pto_tensor` dialect: whole tensors, broadcasting and type deduction.

Buffers are `memref`s and values are `tensor`s. Only `load`, `store` and `scatter` touch memory.
"""

from xdsl.ir import Dialect

from ptoc.dialects.limits import MAX_RANK
from ptoc.dialects.pto_tensor.axes import ConcatOp, DimOp, ReduceOp, TransposeOp
from ptoc.dialects.pto_tensor.creation import AllocOp, ArangeOp, BroadcastOp, ConstantOp, FullOp, ReshapeOp
from ptoc.dialects.pto_tensor.deduction import Index, element_of, shape_of
from ptoc.dialects.pto_tensor.functions import FUNCTION_OPS, BitcastOp, CarryOp, CastOp, ElementwiseOp, elementwise
from ptoc.dialects.pto_tensor.indexing import CheckIndicesOp, GatherOp, IndexingOp, ScatterOp, SubscriptedOp
from ptoc.dialects.pto_tensor.lines import ArgReduceOp, ScanOp, SortOp
from ptoc.dialects.pto_tensor.matmul import MatmulOp
from ptoc.dialects.pto_tensor.output import TensorPrintOp
from ptoc.dialects.pto_tensor.requirements import RequireEqualOp
from ptoc.dialects.pto_tensor.scalars import AssertOp, CheckIndexOp, CheckOp, ItemOp
from ptoc.dialects.pto_tensor.syntax import TensorOp
from ptoc.dialects.pto_tensor.windows import LoadOp, SliceOp, StoreOp, Window, WindowOp, WriteOp

__all__ = [
    "FUNCTION_OPS", "MAX_RANK", "AllocOp", "ArangeOp", "BroadcastOp", "CarryOp", "CastOp", "ConcatOp", "DimOp",
    "ElementwiseOp", "FullOp", "Index", "LoadOp", "PtoTensor", "ReduceOp", "RequireEqualOp", "ReshapeOp",
    "SliceOp", "StoreOp", "TensorOp", "TransposeOp", "Window", "WindowOp", "element_of", "elementwise", "shape_of",
]  # fmt: skip
__all__ += ["BitcastOp", "CheckIndicesOp", "GatherOp", "IndexingOp", "ScatterOp", "SubscriptedOp", "WriteOp"]
__all__ += ["ArgReduceOp", "MatmulOp", "ScanOp", "SortOp"]
__all__ += ["AssertOp", "CheckIndexOp", "CheckOp", "ConstantOp", "ItemOp", "TensorPrintOp"]

PtoTensor = Dialect(
    "pto_tensor",
    [
        *(AllocOp, ConstantOp, DimOp, RequireEqualOp, LoadOp, StoreOp, FullOp, ArangeOp),
        *(CastOp, BitcastOp, CarryOp, *FUNCTION_OPS.values()),
        *(ReduceOp, ReshapeOp, BroadcastOp, SliceOp, ConcatOp, TransposeOp),
        *(ItemOp, CheckIndexOp, AssertOp, TensorPrintOp),
        *(GatherOp, ScatterOp, CheckIndicesOp),
        *(ScanOp, ArgReduceOp, SortOp, MatmulOp),
    ],
)
