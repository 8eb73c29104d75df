"""What the C++ emitters need to know about the tiles that control flow and calls pass on."""

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import BlockArgument, Operation, OpResult, SSAValue

from ptoc.dialects import pto
from ptoc.dialects.locations import error_at
from ptoc.dialects.pto import tile_of
from ptoc.dialects.pto.analysis.flow import HandleFlow, Holder, Port, source_of
from ptoc.dialects.pto.hardware import REPEAT_BYTES


class TileFlow(HandleFlow):
    def __init__(self, module: ModuleOp) -> None:
        super().__init__(module)
        compared = (tile for op in module.walk() if isinstance(op, pto.CompareOp) for tile in op.reads())
        self._overread = self.sources(filter(self._may_end_within_repeat, compared))
        self._check_lifetimes()

    def is_overread(self, tile: SSAValue) -> bool:
        """Whether a comparison, which reads whole repeats, may run past the tile's end."""
        return tile in self._overread

    def _may_end_within_repeat(self, value: SSAValue) -> bool:
        tile, is_alias = tile_of(value), any(source_of(origin) is not None for origin in self.origins(value))
        return is_alias or tile.pitch * tile.element.size % REPEAT_BYTES != 0

    def _check_lifetimes(self) -> None:
        """An op's handles share one pair of variables, so an older one must not outlive the next, or the function."""
        outlived: set[tuple[Holder, Operation | None]] = set()
        for _, holder in self.edges:
            if isinstance(holder, BlockArgument) and not isinstance(holder.block.parent_op(), func.FuncOp):
                outlived.add((self.group[holder], holder.block.parent_op()))
            elif isinstance(holder, Port) and holder.is_result:
                outlived.add((self.group[holder], None))
        for tile in self.made:
            if not isinstance(tile, OpResult) or (reshaping := self.reshaped_by(tile)) is None:
                continue
            group, around = self.group[tile], tile.op.parent_op()
            while around is not None and (group, around) not in outlived:
                around = around.parent_op()
            if (group, around) in outlived:
                raise error_at(
                    reshaping,
                    "this tile is returned, or kept from an earlier iteration of a loop, so Ascend C needs its valid"
                    " shape to be set in the block that makes it, before it is passed on",
                )
