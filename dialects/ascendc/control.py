"""Flags, barriers, the core's control state, and which block it runs."""

from typing import ClassVar

from xdsl.dialects.builtin import IndexType, IntegerAttr, i64
from xdsl.ir import SSAValue
from xdsl.irdl import IRDLOperation, irdl_op_definition, operand_def, prop_def, result_def, traits_def
from xdsl.traits import Pure
from xdsl.utils.exceptions import VerifyException

from ptoc.dialects.ascendc.limits import check_range
from ptoc.dialects.pto.attributes import Pipe, PipeAttr
from ptoc.dialects.pto.hardware import SIGNAL_IDS, VECTOR_CORES, core_of
from ptoc.dialects.pto.signals import SignalMode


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


class CrossCoreFlagOp(IRDLOperation):
    """Its mode is a `SignalMode`. Only a `__mix__` kernel has these flags."""

    CALL: ClassVar[str]

    flag = operand_def(IndexType)
    mode = prop_def(IntegerAttr)
    pipe = prop_def(PipeAttr)
    assembly_format = "$pipe `,` $flag `mode` $mode attr-dict"

    def __init__(self, pipe: Pipe, flag: SSAValue, mode: SignalMode) -> None:
        super().__init__(operands=[flag], properties={"pipe": PipeAttr(pipe), "mode": IntegerAttr(int(mode), i64)})

    def verify_(self) -> None:
        if (mode := self.mode.value.data) not in list(SignalMode):
            raise VerifyException(f"there is no mode {mode}")
        if self.pipe.data is Pipe.S or self.pipe.data not in core_of(self).pipes:
            raise VerifyException(f"this core cannot signal on {self.pipe.data}")
        check_range("a flag id", self.flag, 0, SIGNAL_IDS * (VECTOR_CORES if mode == SignalMode.ONE_VECTOR else 1) - 1)


@irdl_op_definition
class CrossCoreSetFlagOp(CrossCoreFlagOp):
    """Signals other cores once the pipe has finished its earlier work."""

    name = "ascendc.cross_core_set_flag"
    CALL: ClassVar = "CrossCoreSetFlag"


@irdl_op_definition
class CrossCoreWaitFlagOp(CrossCoreFlagOp):
    """Takes a signal from other cores. Until it comes, the pipe stalls or, on A2 and A3, the whole core."""

    name = "ascendc.cross_core_wait_flag"
    CALL: ClassVar = "CrossCoreWaitFlag"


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
    """Which block this is, from 0. The vector cores of a mixed kernel are counted one by one."""

    name = "ascendc.get_block_idx"
    CALL: ClassVar = "GetBlockIdx"


@irdl_op_definition
class GetBlockNumOp(BlockQueryOp):
    """How many blocks were launched."""

    name = "ascendc.get_block_num"
    CALL: ClassVar = "GetBlockNum"


@irdl_op_definition
class GetSubBlockIdxOp(BlockQueryOp):
    """Which of its block's vector cores this is."""

    name = "ascendc.get_sub_block_idx"
    CALL: ClassVar = "GetSubBlockIdx"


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
