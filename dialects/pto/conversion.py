"""`tcvt`, the conversion between element types."""

from typing import ClassVar, Self

from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import irdl_op_definition, opt_attr_def
from xdsl.utils.exceptions import VerifyException

from ptoc.dialects.elements import Cast, RoundMode
from ptoc.dialects.pto.attributes import RoundModeAttr, Saturation, SaturationAttr, TileRoundMode
from ptoc.dialects.pto.base import Access
from ptoc.dialects.pto.elementwise_op import ElementwiseOp
from ptoc.dialects.pto.types import tile_of


@irdl_op_definition
class TCvtOp(ElementwiseOp):
    """Converts a to the element type of dst. From a float type to itself, it rounds to a whole number."""

    name = "pto.tcvt"
    FORM: ClassVar = (Access.ELEMENT, Access.SCRATCH)
    IN_PLACE: ClassVar = False

    rmode = opt_attr_def(RoundModeAttr)
    satmode = opt_attr_def(SaturationAttr)
    sat_mode = opt_attr_def(SaturationAttr)

    @classmethod
    def of(cls, cast: Cast, source: SSAValue, dst: SSAValue) -> Self:
        attributes: dict[str, Attribute] = {"rmode": RoundModeAttr(TileRoundMode(cast.mode))}
        if cast.saturate:
            attributes["satmode"] = SaturationAttr(Saturation.ON)
        return cls([source], dst, attributes)

    @property
    def function(self) -> Cast:
        to = tile_of(self.dst).element
        stated = TileRoundMode.RINT if self.rmode is None else self.rmode.data
        mode = RoundMode.RINT if stated is TileRoundMode.CAST_RINT else RoundMode(stated)
        if mode is RoundMode.NONE and tile_of(self.ins[0]).element is to:
            mode = RoundMode.RINT
        saturation = self.satmode or self.sat_mode
        return Cast(to, mode, saturation is not None and saturation.data is Saturation.ON)

    @property
    def has_attributes_in_ins(self) -> bool:
        return True

    def verify_(self) -> None:
        super().verify_()
        if self.satmode is not None and self.sat_mode is not None:
            raise VerifyException("expected satmode or sat_mode, found both")
