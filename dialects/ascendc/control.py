"""Flags, barriers, the core's control state, and which block it runs."""

from typing import ClassVar

from xdsl.dialects.builtin import IndexType, i64
from xdsl.ir import SSAValue
from xdsl.irdl import IRDLOperation, irdl_op_definition, operand_def, prop_def, result_def, traits_def
from xdsl.traits import Pure
from xdsl.utils.exceptions import VerifyException

from ptoc.dialects.ascendc.limits import check_range
from ptoc.dialects.pto.attributes import Pipe, PipeAttr
from ptoc.dialects.pto.hardware import core_of


class FlagOp(IRDLOperation):
    CALL: ClassVar[str]

    event = operand_def(IndexType)
    source = prop_def(PipeAttr)
    target = prop_def(PipeAttr)
    assembly_format = "$source `->` $target `,` $event attr-dict"

    def __init__(self, source: Pipe, target: Pipe, event: SSAValue) -> None:
        super().__init__(operands=[event], properties={"source": PipeAttr(source), "target": PipeAttr(target)})

    def verify_(self) -> None:
        source, target, core = self.source.data, self.target.data, core_of(self)
        if (source, target) not in core.events:
            raise VerifyException(f"this core has no event from {source} to {target}")
        check_range("an event id", self.event, 0, core.event_ids - 1)


@irdl_op_definition
class SetFlagOp(FlagOp):
    """Sets a flag once the source pipe has finished its earlier work."""

    name = "ascendc.set_flag"
    CALL: ClassVar = "SetFlag"


@irdl_op_definition
class WaitFlagOp(FlagOp):
    """Stalls the target pipe until a flag is set, and clears it."""

    name = "ascendc.wait_flag"
    CALL: ClassVar = "WaitFlag"


@irdl_op_definition
class PipeBarrierOp(IRDLOperation):
    """Drains one pipe, or all."""

    name = "ascendc.pipe_barrier"

    pipe = prop_def(PipeAttr)
    assembly_format = "$pipe attr-dict"

    def __init__(self, pipe: Pipe) -> None:
        super().__init__(properties={"pipe": PipeAttr(pipe)})

    def verify_(self) -> None:
        if self.pipe.data is Pipe.S or self.pipe.data not in (*core_of(self).pipes, Pipe.ALL):
            raise VerifyException(f"this core has no barrier for {self.pipe.data}")


@irdl_op_definition
class InitSocStateOp(IRDLOperation):
    """Resets the masks and the atomic mode that an earlier kernel may have left behind."""

    name = "ascendc.init_soc_state"

    assembly_format = "attr-dict"


@irdl_op_definition
class DisableSaturationOp(IRDLOperation):
    """Has f16 and bf16 results overflow to infinity and keep their NaNs, which the chip's default may not."""

    name = "ascendc.disable_saturation"

    assembly_format = "attr-dict"


@irdl_op_definition
class TrapOp(IRDLOperation):
    """Stops the kernel, and makes its launch fail."""

    name = "ascendc.trap"

    assembly_format = "attr-dict"


class BlockQueryOp(IRDLOperation):
    CALL: ClassVar[str]

    result = result_def(i64)
    traits = traits_def(Pure())
    assembly_format = "attr-dict"

    def __init__(self) -> None:
        super().__init__(result_types=[i64])


@irdl_op_definition
class GetBlockIdxOp(BlockQueryOp):
    """Which block this is, from 0."""

    name = "ascendc.get_block_idx"
    CALL: ClassVar = "GetBlockIdx"


@irdl_op_definition
class GetBlockNumOp(BlockQueryOp):
    """How many blocks were launched."""

    name = "ascendc.get_block_num"
    CALL: ClassVar = "GetBlockNum"


@irdl_op_definition
class InvalidateWholeCacheOp(IRDLOperation):
    """Writes back and drops every line of the scalar cache."""

    name = "ascendc.invalidate_whole_cache"

    assembly_format = "attr-dict"


@irdl_op_definition
class DataSyncBarrierOp(IRDLOperation):
    """Waits until every access to global memory so far has finished."""

    name = "ascendc.data_sync_barrier"

    assembly_format = "attr-dict"
