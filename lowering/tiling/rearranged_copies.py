"""Emits the loads and stores of the operands that a chip rearranges in tile memory."""

from collections.abc import Mapping, Sequence

from xdsl.ir import SSAValue

from ptoc.dialects import pto
from ptoc.dialects.elements import ElementType
from ptoc.dialects.elements.arithmetic import Identity
from ptoc.dialects.pto.builder import TileBuilder
from ptoc.dialects.pto.types import round_up
from ptoc.lowering.tiling import shuffles
from ptoc.lowering.tiling.dependence import GlobalAccess
from ptoc.lowering.tiling.fusion import Write
from ptoc.lowering.tiling.geometry import Cursor, Geometry
from ptoc.lowering.tiling.graph import Axes, Read, TileNode
from ptoc.lowering.tiling.indices import ONE, Index
from ptoc.lowering.tiling.rearranged import Copied, Interleaved, Rearrangement


class RearrangedCopies:
    def __init__(self, builder: TileBuilder, geometry: Geometry, plan: Mapping[Copied, Rearrangement]) -> None:
        self._builder, self._geometry, self._plan = builder, geometry, plan

    def load(self, read: Read, cursor: Cursor) -> SSAValue:
        b, geometry, how = self._builder, self._geometry, self._plan[read]
        if isinstance(how, Interleaved):
            if how not in cursor.woven:
                woven, window = self._woven(how, read, cursor)
                cursor.woven[how] = b.compute(pto.TLoadOp, [window], woven)
            tile = geometry.allocate(read.type, read.axes, cursor)
            shuffles.pick(b, cursor.woven[how], how.step, how.phases[read], tile)
            return tile
        turned, window = self._turned(read.access, read, cursor)
        b.insert(pto.TLoadOp([window], turned))
        shuffles.transpose(b, turned, tile := self._tile(read.type, read.axes, self._square_shape(read), cursor))
        return tile

    def store(self, writes: Sequence[Write], cursor: Cursor) -> None:
        """`writes` has all of any group of which it has one."""
        b, geometry = self._builder, self._geometry
        for how, write in {self._plan[write]: write for write in writes}.items():
            node = write.value
            with b.at(write.store.op.location):
                if isinstance(how, Interleaved):
                    parts = {
                        how.phases[each]: self._in_shape(each.value, geometry.shape(node.axes), cursor)
                        for each in writes
                        if each in how.phases
                    }
                    tile, window = self._woven(how, node, cursor)
                    shuffles.interleave(b, parts, tile)
                else:
                    source = self._in_shape(node, self._square_shape(node), cursor)
                    tile, window = self._turned(write.access, node, cursor)
                    shuffles.transpose(b, source, tile)
                b.insert(pto.TStoreOp([tile], window))

    def _woven(self, group: Interleaved, node: TileNode, cursor: Cursor) -> tuple[SSAValue, SSAValue]:
        """A tile for all of a group, and its window. That ends at the last element that the group needs."""
        geometry = self._geometry
        (height, width), (rows, columns) = geometry.shape(node.axes), geometry.valid(node.axes, cursor)
        valid = rows, (columns - 1) * group.step + max(group.phases.values()) + 1
        down = Index.of(width * group.step) if height == 1 else geometry.strides(group.first, node.axes)[0]
        tile = geometry.tile(node.type, (height, width * group.step), valid)
        return tile, geometry.view(group.first, cursor, valid, (down, ONE))

    def _turned(self, access: GlobalAccess, node: TileNode, cursor: Cursor) -> tuple[SSAValue, SSAValue]:
        """A tile with a row for each column of the node's, and its window."""
        geometry, (height, width) = self._geometry, self._square_shape(node)
        valid, (_, along) = geometry.valid(node.axes, cursor)[::-1], geometry.strides(access, node.axes)
        return geometry.tile(node.type, (width, height), valid), geometry.view(access, cursor, valid, (along, ONE))

    def _square_shape(self, node: TileNode) -> tuple[int, int]:
        height, width = self._geometry.shape(node.axes)
        return round_up(height, shuffles.side_of_square(node.type.size)), width

    def _in_shape(self, node: TileNode, shape: tuple[int, int], cursor: Cursor) -> SSAValue:
        if pto.tile_of(tile := cursor.values[node]).shape == shape:
            return tile
        copy = self._tile(node.type, node.axes, shape, cursor)
        return self._builder.insert(pto.elementwise(Identity(), [pto.Input(tile, pto.Access.ELEMENT)], copy)).dst

    def _tile(self, type: ElementType, axes: Axes, shape: tuple[int, int], cursor: Cursor) -> SSAValue:
        return self._geometry.tile(type, shape, self._geometry.valid(axes, cursor))
