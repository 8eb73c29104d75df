"""What the ops that take indices from data share."""

from typing import ClassVar, Final

from xdsl.dialects.builtin import IndexType, StringAttr
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import irdl_op_definition, opt_attr_def

from ptoc.dialects.pto.base import Access
from ptoc.dialects.pto.builder import TileBuilder
from ptoc.dialects.pto.expectations import called, expect_valid, mismatch
from ptoc.dialects.pto.irregular import IrregularOp
from ptoc.dialects.pto.types import tile_of

REPORTED_AS: Final = "reported_as"


def expect_indices(value: SSAValue, role: str = "the indices") -> None:
    if not (found := tile_of(value).element).is_integer:
        raise mismatch(f"{called(value, role)} to have integer elements", found)


class IndexingOp(IrregularOp):
    """An op that stops at an index that is out of range, where a target can stop. A chip touches no other memory."""

    reported_as = opt_attr_def(StringAttr)
    """What the user wrote, if this op is only a part of it."""

    @property
    def reported_name(self) -> str:
        return self.name if self.reported_as is None else self.reported_as.data

    @property
    def as_reported(self) -> dict[str, Attribute]:
        """The attributes of an op that does some of this one's work."""
        return {REPORTED_AS: StringAttr(self.reported_name)}


@irdl_op_definition
class TCheckIndicesOp(IndexingOp):
    """Copies indices, each of which has to be from 0 to `limit` - 1, into a tile of any integer type that holds them.

    It is not PTOAS's. A chip cannot stop, so there a wrong index becomes one that is in range, or 0 if none is.
    """

    name = "pto.tcheck_indices"
    FORM: ClassVar = (Access.ELEMENT, Access.SCALAR)
    OUT_FORM: ClassVar = (Access.ELEMENT,)

    def verify_(self) -> None:
        super().verify_()
        indices, limit = self.ins
        expect_indices(indices)
        expect_indices(self.dst, "dst")
        expect_valid(indices, tile_of(self.dst).valid, "the indices")
        if not isinstance(limit.type, IndexType):
            raise mismatch("an index as limit", limit.type)

    def expand(self, b: TileBuilder) -> None:
        indices, limit = self.ins
        with b.positions(*b.valid_shape(self.dst)) as (row, col):
            index = b.get_index(indices, row, col)
            b.set_index(self.dst, row, col, b.select(b.check_index(index, limit, self.reported_name), index, 0))
