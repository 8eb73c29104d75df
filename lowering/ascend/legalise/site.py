"""The place where one op is being replaced: turns handles into views and back, and makes scratch tiles."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import cache
from typing import TypeVar, cast

from xdsl.ir import Block, Operation, SSAValue

from ptoc.dialects import pto
from ptoc.dialects.building import Builder, Index
from ptoc.dialects.elements import ElementType
from ptoc.dialects.elements.types import BOOL, U8
from ptoc.dialects.pto import BLOCK_BYTES, Layout, Tile, tile_of
from ptoc.dialects.pto.analysis.places import Places, is_private
from ptoc.dialects.pto.chips import Chip
from ptoc.dialects.pto.tiles import has_fixed_shape
from ptoc.lowering.ascend.legalise.views import Indices, Shape, TileSlice, is_multiple, padded

T = TypeVar("T")


class TileFacts:
    """What is known about the tile handles of a function."""

    def __init__(self, function: Operation) -> None:
        self.places = Places()
        self._has_fixed_shape = cache(has_fixed_shape)
        # Settled before any op is expanded, since an expansion takes windows of its operands.
        self._private = {op.result for op in function.walk() if isinstance(op, pto.AllocTileOp) and is_private(op)}

    def is_private(self, handle: SSAValue) -> bool:
        """Whether the bytes are only ever reached through this handle's valid region."""
        return handle in self._private

    def distance(self, a: SSAValue, b: SSAValue) -> int | None:
        """How many bytes after `b` the handle `a` starts, if that is known."""
        ours, theirs = self.places.of(a), self.places.of(b)
        if len(ours) != 1 or len(theirs) != 1 or ours[0].base is not theirs[0].base:
            return None
        known, rest = ours[0].distance(theirs[0])
        return known + int(rest.low) if rest.low == rest.high else None

    def known_valid(self, handle: SSAValue) -> tuple[Index | None, Index | None]:
        """The valid extents, or None for one that has to be asked for at run time."""
        if isinstance(made := handle.owner, pto.TileHandleOp) and self._has_fixed_shape(handle):
            return made.valid_shape
        return tile_of(handle).valid


class Site:
    """Builds the ops that replace one op."""

    def __init__(self, builder: Builder, chip: Chip, handles: TileFacts, limit: int | None) -> None:
        self.builder, self.chip, self.handles = builder, chip, handles
        self.limit = limit
        """About how many elements to work on at once, if not all."""
        self.scratch_sizes: list[int] = []
        self._made: dict[Hashable, tuple[Block, object]] = {}

    def view(self, handle: SSAValue) -> TileSlice:
        """What a handle stands for at this point."""
        places = self.handles.places.of(handle)
        view = self._located(handle)
        is_aligned = view.pitch is not None and view.pitch % BLOCK_BYTES == 0 and all(p.is_aligned for p in places)
        view = replace(
            view, valid=self.valid(handle), is_aligned=is_aligned, owns_padding=self.handles.is_private(handle)
        )
        self._once(_key(view), lambda: handle)
        return view

    def valid(self, handle: SSAValue) -> Indices:
        rows, columns = self.handles.known_valid(handle)
        if rows is None or columns is None:
            asked = self._once(("valid", handle), lambda: self.builder.insert(pto.GetValidShapeOp(handle)))
            return asked.valid_row if rows is None else rows, asked.valid_col if columns is None else columns
        return rows, columns

    def scratch(self, element: ElementType, bound: Shape, valid: Indices, *, width: int = 0) -> TileSlice:
        """A new row-major tile without an address, at least `width` elements wide."""
        shape = bound[0], padded(max(bound[1], width), element)
        stored, size = (U8, shape[1] // 8) if element is BOOL else (element, shape[1])
        extents = valid[0], self._scaled(valid[1], element, stored)
        static = [extent if isinstance(extent, int) else None for extent in extents]
        dynamic = [None if isinstance(extent, int) else extent for extent in extents]
        tile = Tile(stored, shape[0], size, static[0], static[1])
        root = self.builder.insert(pto.AllocTileOp(tile.type, *dynamic)).result
        root.name_hint = "mask" if element is BOOL else "tmp"
        self.scratch_sizes.append(tile.bytes)
        view = TileSlice(root, element, True, size * stored.size, (0, 0), shape, valid, owns_padding=True)
        self._once(_key(self.retyped(view, stored)), lambda: root)
        return view

    def scratch_like(self, view: TileSlice, element: ElementType | None = None) -> TileSlice:
        return self.scratch(element or view.element, view.bound, view.valid)

    def part(self, view: TileSlice, origin: Indices, bound: Shape, valid: Indices) -> TileSlice:
        """A rectangle of `view`, of at most `bound` elements."""
        if origin == (0, 0) and valid == view.valid and all(b >= own for b, own in zip(bound, view.bound, strict=True)):
            return view
        row, column = (self.builder.add(a, b) for a, b in zip(view.origin, origin, strict=True))
        is_aligned = view.is_aligned and is_multiple(origin[view.is_row_major], view.element)
        along = int(view.is_row_major)
        owns_padding = view.owns_padding and (origin[along], valid[along]) == (0, view.valid[along])
        return replace(
            view, origin=(row, column), shape=bound, valid=valid, is_aligned=is_aligned, owns_padding=owns_padding
        )

    def retyped(self, view: TileSlice, element: ElementType) -> TileSlice:
        """The same bytes as other elements. The valid region grows to hold a last element that it only touches."""
        if element.bits == view.element.bits:
            return view if element is view.element else replace(view, element=element)
        if not view.is_row_major:
            return self.retyped(view.transposed, element).transposed
        origin, valid = ((pair[0], self._scaled(pair[1], view.element, element)) for pair in (view.origin, view.valid))
        shape = view.shape[0], -(-view.shape[1] * view.element.bits // element.bits)
        return replace(view, element=element, origin=origin, shape=shape, valid=valid)

    def handle(self, view: TileSlice, shape: Shape | None = None) -> SSAValue:
        """A tile handle for `view`, with this physical shape if one is given. A mask becomes bytes."""
        if view.element is BOOL:
            view = self.retyped(view, U8)
        sized = view if shape is None else replace(view, shape=shape)
        handle = self._once(_key(sized), lambda: self._new_handle(sized))
        if handle.name_hint is None and handle is not view.root and view.root.name_hint is not None:
            is_retyped = view.element is not tile_of(view.root).element
            handle.name_hint = f"{view.root.name_hint}_{f'as_{view.element}' if is_retyped else 'part'}"
        return handle

    def element(self, view: TileSlice, row: Index, column: Index) -> tuple[SSAValue, Index]:
        """The operands with which `tgetval` and `tsetval` reach an element."""
        build = self.builder
        line, start = (build.add(a, b) for a, b in zip(view.origin, (row, column), strict=True))
        if not view.is_row_major:
            line, start = start, line
        if view.pitch is not None:
            return self.whole(view), build.add(build.mul(line, view.pitch // view.element.size), start)
        tile = tile_of(view.root)
        origin, shape = ((line, 0), (1, tile.cols)) if tile.is_row_major else ((0, line), (tile.rows, 1))
        only = self._subview(view.root, origin, shape, shape)
        return self.whole(replace(view, root=only)), start

    def whole(self, view: TileSlice) -> SSAValue:
        """The view's root with the view's element type."""
        root = tile_of(view.root)
        if root.element is view.element:
            return view.root
        count = root.bytes // view.element.size
        flat = Tile(view.element, 1, count, 1, count)
        return self._once((view.root, flat), lambda: self.builder.insert(pto.TReshapeOp(view.root, flat.type)).result)

    def _located(self, handle: SSAValue) -> TileSlice:
        tile, made = tile_of(handle), handle.owner
        if isinstance(made, pto.TileAliasOp) and made.keeps_pitch:
            parent = self._located(made.source)
            row, column = map(self.builder.add, parent.origin, made.origin)
            return replace(parent, element=tile.element, origin=(row, column), shape=tile.shape)
        pitch = tile.pitch * tile.element.size
        is_plain = all(place.pitch == pitch for place in self.handles.places.of(handle))
        return TileSlice(
            handle, tile.element, tile.is_row_major, pitch if is_plain else None, (0, 0), tile.shape, tile.shape
        )

    def _new_handle(self, view: TileSlice) -> SSAValue:
        assert view.pitch is not None, "only scalar loops reach a tile of unknown pitch"
        root, build = tile_of(view.root), self.builder
        length, origin = view.pitch // view.element.size, view.origin
        lines = root.bytes // view.pitch
        if view.is_row_major:
            laid_out = Tile(view.element, lines, length, lines, length)
        elif view.shape[1] == 1:
            laid_out = Tile(view.element, lines * length, 1, lines * length, 1, Layout.COL_MAJOR)
            origin = build.add(build.mul(origin[1], length), origin[0]), 0
        else:
            laid_out = Tile(view.element, length, lines, length, lines, Layout.COL_MAJOR)
        rows, columns = view.valid
        if origin == (0, 0) and view.shape == laid_out.shape and isinstance(rows, int) and isinstance(columns, int):
            laid_out = laid_out.replace(valid_rows=rows, valid_cols=columns)
            return view.root if laid_out == root else build.insert(pto.TReshapeOp(view.root, laid_out.type)).result
        parent = view.root
        if (root.element, root.layout, root.shape) != (laid_out.element, laid_out.layout, laid_out.shape):
            parent = self._once(
                (parent, laid_out), lambda: build.insert(pto.TReshapeOp(view.root, laid_out.type)).result
            )
        return self._subview(parent, origin, view.shape, view.valid)

    def _subview(self, parent: SSAValue, origin: Indices, shape: Shape, valid: Indices) -> SSAValue:
        index = self.builder.index
        rows, columns = (extent if isinstance(extent, int) else None for extent in valid)
        tile = tile_of(parent).replace(rows=shape[0], cols=shape[1], valid_rows=rows, valid_cols=columns)
        extents = [index(extent) for extent in valid] if None in tile.valid else []
        return self.builder.insert(pto.SubviewOp(parent, index(origin[0]), index(origin[1]), tile.type, extents)).result

    def _scaled(self, count: Index, source: ElementType, to: ElementType) -> Index:
        """How many elements of type `to` it takes to cover `count` of type `source`."""
        build = self.builder
        if source.bits >= to.bits:
            return self._once((count, source, to), lambda: build.mul(count, source.bits // to.bits))
        return self._once((count, source, to), lambda: build.ceil_div(count, to.bits // source.bits))

    def _once(self, key: Hashable, make: Callable[[], T]) -> T:
        """What `make` gave for this key before, if that is in reach from here; otherwise a new one."""
        here = self.builder.point.block
        if key not in self._made or not self._made[key][0].is_ancestor(here):
            self._made[key] = here, make()
        return cast(T, self._made[key][1])


def _key(view: TileSlice) -> Hashable:
    return view.root, view.element, view.is_row_major, view.pitch, view.origin, view.shape, view.valid
