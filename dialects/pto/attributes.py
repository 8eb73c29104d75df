"""The dialect's enumerations, in PTOAS's two spellings: `#pto.pipe<PIPE_V>` and `#pto<cmp lt>`."""

from contextlib import nullcontext
from enum import StrEnum
from typing import Any, ClassVar, TypeVar, cast

from xdsl.ir import Attribute, Data, SpacedOpaqueSyntaxAttribute
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer


class Pipe(StrEnum):
    """One of a core's instruction queues, which run concurrently. `hardware` says which core has which."""

    S = "PIPE_S"
    V = "PIPE_V"
    MTE2 = "PIPE_MTE2"
    MTE3 = "PIPE_MTE3"
    ALL = "PIPE_ALL"
    M = "PIPE_M"
    MTE1 = "PIPE_MTE1"
    FIX = "PIPE_FIX"
    MTE4 = "PIPE_MTE4"
    MTE5 = "PIPE_MTE5"
    V2 = "PIPE_V2"
    MTE2_L1A = "VIRTUAL_PIPE_MTE2_L1A"
    MTE2_L1B = "VIRTUAL_PIPE_MTE2_L1B"


class Event(StrEnum):
    ID0 = "EVENT_ID0"
    ID1 = "EVENT_ID1"
    ID2 = "EVENT_ID2"
    ID3 = "EVENT_ID3"
    ID4 = "EVENT_ID4"
    ID5 = "EVENT_ID5"
    ID6 = "EVENT_ID6"
    ID7 = "EVENT_ID7"

    @property
    def number(self) -> int:
        return int(self[-1])


class OpClass(StrEnum):
    """A kind of op, which stands for the pipe that runs it."""

    TLOAD = "TLOAD"
    TVEC = "TVEC"
    TSTORE_VEC = "TSTORE_VEC"
    TSTORE_ACC = "TSTORE_ACC"
    TMATMUL = "TMATMUL"
    TMOV_M2L = "TMOV_M2L"
    TMOV_M2B = "TMOV_M2B"
    TMOV_M2S = "TMOV_M2S"
    TMOV_M2V = "TMOV_M2V"
    TMOV_V2M = "TMOV_V2M"
    TVECWAIT_EVENT = "TVECWAIT_EVENT"

    @property
    def pipe(self) -> Pipe:
        return next(pipe for pipe, classes in _OP_CLASSES.items() if self in classes)


_OP_CLASSES = {
    Pipe.MTE2: (OpClass.TLOAD,),
    Pipe.V: (OpClass.TVEC, OpClass.TMOV_M2V, OpClass.TVECWAIT_EVENT),
    Pipe.MTE3: (OpClass.TSTORE_VEC,),
    Pipe.MTE1: (OpClass.TMOV_M2L, OpClass.TMOV_M2B),
    Pipe.M: (OpClass.TMATMUL,),
    Pipe.FIX: (OpClass.TSTORE_ACC, OpClass.TMOV_M2S, OpClass.TMOV_V2M),
}


class ViewLayout(StrEnum):
    ND = "nd"
    DN = "dn"
    NZ = "nz"
    MX_A_ZZ = "mx_a_zz"
    MX_B_NN = "mx_b_nn"


class KernelKind(StrEnum):
    VECTOR = "vector"
    CUBE = "cube"


class CmpMode(StrEnum):
    EQ = "eq"
    NE = "ne"
    LT = "lt"
    LE = "le"
    GT = "gt"
    GE = "ge"


class TileRoundMode(StrEnum):
    NONE = "NONE"
    RINT = "RINT"
    ROUND = "ROUND"
    FLOOR = "FLOOR"
    CEIL = "CEIL"
    TRUNC = "TRUNC"
    ODD = "ODD"
    CAST_RINT = "CAST_RINT"


class Saturation(StrEnum):
    ON = "ON"
    OFF = "OFF"


class AtomicType(StrEnum):
    """PTOAS's `tstore` only adds. A maximum or a minimum is what is left of an `mscatter` after scheduling."""

    NONE = "atomic_none"
    ADD = "atomic_add"
    MAX = "atomic_max"
    MIN = "atomic_min"


class Precision(StrEnum):
    DEFAULT = "default"
    HIGH = "high_precision"


class ReluMode(StrEnum):
    NONE = "no_relu"
    NORMAL = "normal_relu"


class Phase(StrEnum):
    """How an op uses the accumulator's unit flags, which can order products and stores in place of flags."""

    NONE = "unspecified"
    PARTIAL = "partial"
    FINAL = "final"


class AccToVecMode(StrEnum):
    """Which of a group's vector cores receive an accumulator: one, or each a half of its rows or its columns."""

    CORE_0 = "single_mode_vec0"
    CORE_1 = "single_mode_vec1"
    SPLIT_ROWS = "dual_mode_split_m"
    SPLIT_COLUMNS = "dual_mode_split_n"


class InsertMode(StrEnum):
    SPLIT_2 = "split2"
    SPLIT_4 = "split4"


EnumT = TypeVar("EnumT", bound=StrEnum)


class EnumAttr(Data[EnumT]):
    """One of `VALUES`, in angle brackets unless the attribute has the spaced spelling."""

    VALUES: ClassVar[type[StrEnum]]

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> EnumT:
        with nullcontext() if issubclass(cls, SpacedOpaqueSyntaxAttribute) else parser.in_angle_brackets():
            return parser.parse_str_enum(cast(Any, cls.VALUES))  # xDSL declares a StrEnum of its own

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(self.data if isinstance(self, SpacedOpaqueSyntaxAttribute) else f"<{self.data}>")


@irdl_attr_definition
class PipeAttr(EnumAttr[Pipe]):
    name = "pto.pipe"
    VALUES = Pipe


@irdl_attr_definition
class EventAttr(EnumAttr[Event]):
    name = "pto.event"
    VALUES = Event


@irdl_attr_definition
class OpClassAttr(EnumAttr[OpClass]):
    name = "pto.sync_op_type"
    VALUES = OpClass


@irdl_attr_definition
class ViewLayoutAttr(EnumAttr[ViewLayout]):
    name = "pto.layout"
    VALUES = ViewLayout


@irdl_attr_definition
class KernelKindAttr(EnumAttr[KernelKind]):
    name = "pto.kernel_kind"
    VALUES = KernelKind


@irdl_attr_definition
class CmpModeAttr(EnumAttr[CmpMode], SpacedOpaqueSyntaxAttribute):
    name = "pto.cmp"
    VALUES = CmpMode


@irdl_attr_definition
class RoundModeAttr(EnumAttr[TileRoundMode], SpacedOpaqueSyntaxAttribute):
    name = "pto.round_mode"
    VALUES = TileRoundMode


@irdl_attr_definition
class SaturationAttr(EnumAttr[Saturation], SpacedOpaqueSyntaxAttribute):
    name = "pto.saturation_mode"
    VALUES = Saturation


@irdl_attr_definition
class AtomicTypeAttr(EnumAttr[AtomicType], SpacedOpaqueSyntaxAttribute):
    name = "pto.atomic_type"
    VALUES = AtomicType


@irdl_attr_definition
class ReluModeAttr(EnumAttr[ReluMode], SpacedOpaqueSyntaxAttribute):
    name = "pto.relu_pre_mode"
    VALUES = ReluMode


@irdl_attr_definition
class AccPhaseAttr(EnumAttr[Phase], SpacedOpaqueSyntaxAttribute):
    name = "pto.acc_phase"
    VALUES = Phase


@irdl_attr_definition
class StorePhaseAttr(EnumAttr[Phase], SpacedOpaqueSyntaxAttribute):
    name = "pto.st_phase"
    VALUES = Phase


@irdl_attr_definition
class AccToVecModeAttr(EnumAttr[AccToVecMode]):
    name = "pto.acc_to_vec_mode"
    VALUES = AccToVecMode


@irdl_attr_definition
class InsertModeAttr(EnumAttr[InsertMode]):
    name = "pto.tinsert_mode"
    VALUES = InsertMode


class PrecisionAttr(EnumAttr[Precision], SpacedOpaqueSyntaxAttribute):
    """A request for accuracy. PTOAS has one attribute for each family of ops; none changes an op's meaning."""

    VALUES = Precision


PRECISION_ATTRS: dict[str, type[PrecisionAttr]] = {
    family: irdl_attr_definition(
        type(f"{family.title()}PrecisionAttr", (PrecisionAttr,), {"name": f"pto.{family}_precision"})
    )
    for family in ("div", "exp", "log", "sqrt", "rsqrt", "recip", "rem", "fmod", "pow")
}

ATTRIBUTES: tuple[type[Attribute], ...] = (
    PipeAttr,
    EventAttr,
    OpClassAttr,
    ViewLayoutAttr,
    KernelKindAttr,
    CmpModeAttr,
    RoundModeAttr,
    SaturationAttr,
    AtomicTypeAttr,
    ReluModeAttr,
    AccPhaseAttr,
    StorePhaseAttr,
    AccToVecModeAttr,
    InsertModeAttr,
    *PRECISION_ATTRS.values(),
)
